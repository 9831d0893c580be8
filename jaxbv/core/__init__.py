"""Pure JAX: losses, the cost, its hand-derived gradient, and polynomial features."""
