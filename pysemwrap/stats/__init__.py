"""Statistics on arrays: numbers in, numbers out."""
