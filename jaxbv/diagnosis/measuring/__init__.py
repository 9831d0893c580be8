"""The fits of a diagnosis, which fill its tables."""
