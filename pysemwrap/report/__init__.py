"""One neutral document, and a writer for each format."""
