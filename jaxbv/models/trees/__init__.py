"""Boosted trees: scikit-learn fits them, and plain arrays predict."""
