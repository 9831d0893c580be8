"""The public functions: check the input, call down, and wrap the result."""
