"""Squared loss from a Gram matrix: the fastest way, and right only where `is_safe` says so."""

import jax.numpy as jnp
from jax import Array, lax


def solve(bordered: Array, penalty: Array, tridiagonal: bool) -> Array:
    """Solve (C + penalty · I) θ = b for every penalty, where `bordered` is [[0, bᵀ], [b, C]]. Returns (lam, term)."""
    if not tridiagonal:
        values, vectors = jnp.linalg.eigh(bordered[1:, 1:])
        return (bordered[0, 1:] @ vectors / (values + penalty[:, None])) @ vectors.T
    # Reduction to tridiagonal form is the cheap quarter of `eigh`, and all that a solve needs. The border makes its
    # first reflection turn b into a multiple of the first unit vector.
    reflectors, diagonal, beside, taus = lax.linalg.tridiagonal(bordered, lower=True)
    first = jnp.arange(len(beside)) == 0
    lower = jnp.where(first, 0, beside)
    lower, upper, b, diagonal = jnp.broadcast_arrays(
        lower, jnp.roll(lower, -1), jnp.where(first, beside, 0), diagonal[1:] + penalty[:, None]
    )
    # One long system, not a batch: batched LAPACK calls wait on the threads that they run in, and several can hang.
    z = lax.linalg.tridiagonal_solve(lower.ravel(), diagonal.ravel(), upper.ravel(), b.reshape(-1, 1)).reshape(b.shape)
    return lax.linalg.ormqr(reflectors[1:, :-1], taus, z.T).T


def is_safe(gram: Array, penalty: Array, needed: Array) -> Array:
    """Whether the least eigenvalue of gram + penalty · I exceeds `needed`. If so, that of each leading block does."""
    shifted = gram + (penalty - needed) * jnp.eye(len(gram), dtype=gram.dtype)
    return jnp.isfinite(lax.linalg.cholesky(shifted, symmetrize_input=False)[-1, -1])
