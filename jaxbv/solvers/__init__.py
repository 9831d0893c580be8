"""Pure JAX: minimise the cost on one set of rows, for every λ at once."""
