"""Files in and out, and progress on the terminal."""
