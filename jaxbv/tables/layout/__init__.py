"""Find the table in a grid of text."""
