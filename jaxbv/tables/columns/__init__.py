"""What the cells of a column mean, and what the column is for."""
