"""Values to plots, pages and sentences. Nothing here fits a model."""
