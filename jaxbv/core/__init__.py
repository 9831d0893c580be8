"""Pure JAX: losses, the cost and its hand-derived gradient."""
