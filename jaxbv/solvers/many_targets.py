"""The errors of ridge for many targets and every λ, from one eigendecomposition and with no need to form θ.

Sums of products lose digits, so each result says whether enough are left.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

ACCURACY = {"float64": 1e-9, "float32": 2e-3}  # the estimated relative error allowed
NOISE = 16  # eigenvalues under this many roundings of the largest are 0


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


def errors(factors: Factors, b: Array, y: Array, val_y: Array) -> tuple[Array, Array, Array]:
    """The training and validation errors, (lam, target), and whether all are accurate.

    `y` and `val_y` are (row, target): less the training mean, and times the root of each row's share. `b` is
    `factors.along(y)`, so that θ along the directions is gain · b.
    """
    _, _, values, val, gain, coupling, spans_rows, _ = factors
    squares, val_squares = jnp.sum(y**2, axis=0), jnp.sum(val_y**2, axis=0)
    explained = jnp.where(values[:, None] > 0, b**2 / values[:, None], 0)
    unexplained = jnp.where(spans_rows, 0, squares - explained.sum(0))
    train_error = (unexplained + (1 - gain * values) ** 2 @ explained) / 2

    # The squared predictions hold gainᵢ gainⱼ, which is (gainᵢ − gainⱼ) / (valueⱼ − valueᵢ). So one product with
    # `coupling` serves every λ, where the predictions themselves would take one each.
    diagonal_part = gain**2 @ (jnp.sum(val**2, axis=1)[:, None] * b**2)
    val_error = (val_squares + diagonal_part) / 2 + gain @ (b * (coupling @ b - val @ val_y))

    coupling_bound = gain @ (jnp.linalg.norm(coupling, axis=1)[:, None] * jnp.abs(b)) * jnp.linalg.norm(b, axis=0)
    allowed = ACCURACY[y.dtype.name] / jnp.finfo(y.dtype).eps
    is_accurate = (val_squares + diagonal_part + coupling_bound <= allowed * val_error) & (
        spans_rows | (squares <= allowed * train_error)
    )
    return train_error, val_error, is_accurate.all()
