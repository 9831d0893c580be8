"""A user's `Learner`, trained by optax."""
