"""Neutral blocks of text, tables and figures, and how terminals and notebooks show them."""
