"""A class per analysis: its numbers, and how it words, tabulates and plots them."""
