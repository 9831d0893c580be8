"""A user's scikit-learn estimator."""
