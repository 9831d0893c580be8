"""The words of a column of text, as each subset learns to use them."""
