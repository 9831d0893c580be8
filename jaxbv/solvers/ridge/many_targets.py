"""Ridge for many targets and every λ, from one factorisation.

`factorise` and `errors` need not form θ. They use sums of products, which lose digits, so each result says whether
enough are left. `linear_in_y` is safe at any conditioning.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Norms
from jaxbv.solvers.protocol import Conditions, Task
from jaxbv.solvers.ridge.direct import Direct
from jaxbv.solvers.solution import Solution

ACCURACY = {"float64": 1e-9, "float32": 2e-3}  # the estimated relative error allowed
NOISE = 16  # eigenvalues under this many roundings of the largest are 0
CONSTANT = 256  # likewise a variance, of the mean square
CORRELATION_SLACK = 100  # a correlation may have this many times the error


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


def errors(factors: Factors, b: Array, y: Array, val_y: Array) -> tuple[Array, Array, Array]:
    """The training and validation errors, (lam, target), and whether all are accurate.

    `y` and `val_y` are (row, target): less the training mean, and times the root of each row's share. `b` is
    `factors.along(y)`, so that θ along the directions is gain · b.
    """
    _, _, values, val, gain, _, spans_rows, _ = factors
    squares, val_squares = jnp.sum(y**2, axis=0), jnp.sum(val_y**2, axis=0)
    explained = jnp.where(values[:, None] > 0, b**2 / values[:, None], 0)
    unexplained = jnp.where(spans_rows, 0, squares - explained.sum(0))
    train_error = (unexplained + (1 - gain * values) ** 2 @ explained) / 2

    predicted, size = _squared_predictions(factors, b)
    val_error = (val_squares + predicted) / 2 - gain @ (b * (val @ val_y))

    allowed = ACCURACY[y.dtype.name] / jnp.finfo(y.dtype).eps
    is_accurate = (val_squares + size <= allowed * val_error) & (spans_rows | (squares <= allowed * train_error))
    return train_error, val_error, is_accurate.all()


def correlations(factors: Factors, b: Array, val_y: Array, val_root: Array) -> tuple[Array, Array]:
    """Of the predictions with `val_y`, (lam, target), and whether all are accurate. See `errors` for the arguments."""
    val, gain = factors.val, factors.gain
    predicted, size = _squared_predictions(factors, b)
    mean, product = gain @ (b * (val @ val_root)[:, None]), gain @ (b * (val @ val_y))
    is_accurate = size * jnp.finfo(b.dtype).eps <= CORRELATION_SLACK * ACCURACY[b.dtype.name] * (predicted - mean**2)
    return correlation(mean, predicted, product, val_root @ val_y, jnp.sum(val_y**2, axis=0)), is_accurate.all()


def correlation(p: Any, pp: Any, py: Any, y: Any, yy: Any) -> Any:
    """Pearson's, from the means of predictions p, of y and of their products. NaN where either is constant."""
    xp, noise = p.__array_namespace__(), CONSTANT * np.finfo(p.dtype).eps
    p_variance, y_variance = pp - p**2, yy - y**2
    varies = (p_variance > noise * pp) & (y_variance > noise * yy)
    spreads = xp.sqrt(xp.where(varies, p_variance, np.nan)) * xp.sqrt(xp.abs(y_variance))
    return xp.clip((py - p * y) / spreads, -1, 1)


def linear_in_y(task: Task) -> tuple[Solution, Callable[[Array], Array]]:
    """The task's solution, and the function from any other y to its θ, (lam, term), which factorises nothing again."""

    def solve(y: Array) -> tuple[Array, Solution]:
        of_y = task._replace(design=task.design._replace(y=y), conditions=Conditions(linear=True))
        solution = Direct().solve(of_y) if task.penalty is None else _with_free_terms(of_y)
        return solution.theta, solution

    _, theta_of, solution = jax.linearize(solve, task.design.y, has_aux=True)
    return solution, theta_of


def _with_free_terms(task: Task) -> Solution:
    """Where some terms have no penalty: regress the others and y on those, and fit ridge to what is left."""
    assert task.penalty is not None
    design, factors = task.design, task.penalty.l2
    is_free, root = factors == 0, jnp.sqrt(design.share)
    free = jnp.where(is_free[:, None], design.columns, 0)
    norm = jnp.linalg.norm(free * root, axis=1)
    inverse_norm = jnp.where(norm > 0, 1 / norm, 0)
    regress = root[:, None] * jnp.linalg.pinv(inverse_norm[:, None] * free * root) * inverse_norm  # (row, term)

    shrink = jnp.where(is_free, 0, 1 / jnp.sqrt(factors))
    left = design.columns - design.columns @ regress @ free
    is_explained = left**2 @ design.share <= jnp.finfo(root.dtype).eps ** 1.5 * (design.columns**2 @ design.share)
    shrink = jnp.where(is_explained, 0, shrink)
    ridge = task._replace(
        design=design._replace(columns=shrink[:, None] * left, y=design.y - design.y @ regress @ free),
        norms=Norms.UNEQUAL,
        rounding=shrink[:, None] * task.rounding,
        most_rank=task.most_rank - jnp.linalg.matrix_rank(inverse_norm[1:, None] * free[1:] * root),
        penalty=None,
    )
    solution = Direct().solve(ridge)
    theta = solution.theta * shrink
    theta += (design.y - theta @ design.columns) @ regress
    # At λ = 0 no term is penalised, and the least norm counts them all alike.
    unpenalised = Direct().solve(task._replace(lams=task.lams[:1], penalty=None)).theta
    return solution._replace(theta=jnp.where(task.lams[:, None] == 0, unpenalised, theta))
