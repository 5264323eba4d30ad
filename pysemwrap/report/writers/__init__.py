"""A writer per format. Each turns a Document into an Output, and keeps all text as text."""
