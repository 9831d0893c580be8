"""A problem with its axes, folds, metrics and limits, and the grids that are run on it."""
