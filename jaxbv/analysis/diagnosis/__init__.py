"""From a sweep to a verdict: survey the grid, split each error into its parts, forecast, and try the remedies."""
