"""Ridge for every λ from sums of products: the fastest way. They lose digits, so each result says if enough are left.

`solve` gives one target's θ. For many targets, `factorise` and `errors` need not form θ.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

ACCURACY = {"float64": 1e-9, "float32": 2e-3}  # the estimated relative error allowed
NOISE = 16  # eigenvalues under this many roundings of the largest are 0
CONSTANT = 256  # likewise a variance, of the mean square
CORRELATION_SLACK = 100  # a correlation may have this many times the error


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


class Factors(NamedTuple):
    """One subset's terms and their principal directions. Each row is multiplied by the root of its share."""

    train: Array  # (term, row)
    vectors: Array  # (direction, term), or with more terms than rows (direction, row)
    values: Array  # (direction,): eigenvalues; 0 for a direction that is dropped
    val: Array  # (direction, validation row)
    gain: Array  # (lam, direction): 1 / (value + λ/m)
    coupling: Array  # (direction, direction): the validation rows' products over the gap between the two values
    spans_rows: Array  # whether any y can be fitted exactly
    is_safe: Array

    @property
    def is_wide(self) -> bool:
        return len(self.train) > self.train.shape[1]

    def along(self, y: Array) -> Array:
        """(row, target) -> (direction, target): the products of y with the terms along each direction."""
        if self.is_wide:
            return jnp.sqrt(self.values)[:, None] * (self.vectors @ y)
        return self.vectors @ (self.train @ y)

    def theta(self, along: Array) -> Array:
        """(lam, target, term), without the intercept."""
        z = self.gain[:, None] * along.T
        return (z * _inverse_root(self.values)) @ self.vectors @ self.train.T if self.is_wide else z @ self.vectors


def _inverse_root(values: Array) -> Array:
    return jnp.where(values > 0, 1 / jnp.sqrt(values), 0)


def factorise(train: Array, val: Array, penalty: Array, most_rank: Array, rounding: Array) -> Factors:
    """`train` and `val` are (term, row), `penalty` is λ/m, rising, and `rounding` is the terms' squared error."""
    is_wide = len(train) > train.shape[1]
    rows = lax.optimization_barrier(train.T)  # a product is far slower where its first factor is to be transposed
    values, vectors = jnp.linalg.eigh(rows @ train if is_wide else train @ rows)
    eps = jnp.finfo(values.dtype).eps
    kept = values > NOISE * eps * values[-1]
    values, vectors = jnp.where(kept, values, 0), lax.optimization_barrier(jnp.where(kept, vectors, 0).T)
    projected = _inverse_root(values)[:, None] * (vectors @ (rows @ val)) if is_wide else vectors @ val

    has_full_rank = kept.sum() == jnp.minimum(train.any(1).sum(), most_rank)
    least = jnp.where(has_full_rank, jnp.where(kept, values, jnp.inf).min(), 0)
    is_safe = least + penalty[0] > eps * values[-1] / ACCURACY[values.dtype.name] + rounding

    products = projected @ projected.T
    is_pair = (products != 0) & ~jnp.eye(len(kept), dtype=bool)
    coupling = jnp.where(is_pair, products / (values - values[:, None]), 0)
    gain = jnp.where(kept, 1 / (values + penalty[:, None]), 0)
    return Factors(train, vectors, values, projected, gain, coupling, kept.sum() == most_rank, is_safe)


def _squared_predictions(factors: Factors, b: Array) -> tuple[Array, Array]:
    """Their mean on the validation rows, (lam, target), and the size of what was summed to find it.

    They hold gainᵢ gainⱼ, which is (gainᵢ − gainⱼ) / (valueⱼ − valueᵢ). So one product with `coupling` serves every λ,
    where the predictions themselves would take one each.
    """
    gain, coupling = factors.gain, factors.coupling
    diagonal_part = gain**2 @ (jnp.sum(factors.val**2, axis=1)[:, None] * b**2)
    coupling_bound = gain @ (jnp.linalg.norm(coupling, axis=1)[:, None] * jnp.abs(b)) * jnp.linalg.norm(b, axis=0)
    return diagonal_part + 2 * gain @ (b * (coupling @ b)), diagonal_part + coupling_bound


def errors(factors: Factors, b: Array, y: Array, val_y: Array, val_root: Array | None) -> tuple[Array, Any, Array]:
    """The training errors and, by name, the validation scores, all (lam, target); and whether they are accurate.

    `y` and `val_y` are (row, target): less the training mean, and times the root of each row's share. `b` is
    `factors.along(y)`, so that θ along the directions is gain · b. With those roots, it gives correlations too.
    """
    _, _, values, val, gain, _, spans_rows, _ = factors
    squares, val_squares = jnp.sum(y**2, axis=0), jnp.sum(val_y**2, axis=0)
    explained = jnp.where(values[:, None] > 0, b**2 / values[:, None], 0)
    unexplained = jnp.where(spans_rows, 0, squares - explained.sum(0))
    train_error = (unexplained + (1 - gain * values) ** 2 @ explained) / 2

    (predicted, size), product = _squared_predictions(factors, b), gain @ (b * (val @ val_y))
    val_error = (val_squares + predicted) / 2 - product
    allowed = ACCURACY[y.dtype.name] / jnp.finfo(y.dtype).eps
    is_accurate = (val_squares + size <= allowed * val_error) & (spans_rows | (squares <= allowed * train_error))
    scores = {"target_val_error": val_error}
    if val_root is not None:
        mean = gain @ (b * (val @ val_root)[:, None])
        is_accurate &= size <= CORRELATION_SLACK * allowed * (predicted - mean**2)
        scores["target_correlation"] = correlation(mean, predicted, product, val_root @ val_y, val_squares)
    return train_error, scores, is_accurate.all()


def correlation(p: Any, pp: Any, py: Any, y: Any, yy: Any) -> Any:
    """Pearson's, from the means of predictions p, of y and of their products. NaN where either is constant."""
    xp, noise = p.__array_namespace__(), CONSTANT * np.finfo(p.dtype).eps
    p_variance, y_variance = pp - p**2, yy - y**2
    varies = (p_variance > noise * pp) & (y_variance > noise * yy)
    spreads = xp.sqrt(xp.where(varies, p_variance, np.nan)) * xp.sqrt(xp.abs(y_variance))
    return xp.clip((py - p * y) / spreads, -1, 1)
