"""Open each kind of file, as a grid of text or as columns that have their types."""
