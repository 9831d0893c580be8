"""The public functions and their results: check the input, call down, return NumPy."""
