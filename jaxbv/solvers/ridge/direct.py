"""Squared loss by one SVD, which serves every λ. Safe at any conditioning and any rank."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Norms, error
from jaxbv.core.losses import SQUARED, Loss
from jaxbv.solvers import rowspace
from jaxbv.solvers.protocol import Conditions, Task, costs_and_gradients
from jaxbv.solvers.rowspace import RowSpace, from_directions, intercept_alone
from jaxbv.solvers.solution import Solution, norms, status_of


@dataclass(frozen=True)
class Direct:
    route: ClassVar[str] = "qr"
    exact: ClassVar[bool] = True
    closed_form: ClassVar[bool] = True

    def suits(self, loss: Loss) -> bool:
        return loss == SQUARED

    def solve(self, task: Task) -> Solution:
        space, target = rowspace.decompose(task)
        solution = rowspace.least_norm_with_intercept(_ridge(task, space, target), space, task)
        return rowspace.finished(solution, space)

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        return 4 * rows * terms * lanes  # for the gradient


def _ridge(task: Task, space: RowSpace, target: Array) -> Solution:
    design, penalty = task.design, task.lams / task.design.m
    if task.norms != Norms.UNEQUAL:
        z = jnp.where(space.s > 0, space.s * target / (space.s**2 + penalty[:, None]), 0)  # (lam, direction)
    else:
        z = _unequal_columns(space, target, penalty, task.conditions.linear)
    theta = from_directions(jnp.concatenate([jnp.full_like(z[:, :1], intercept_alone(design)), z], axis=1), space)
    return judged(theta, task, space.norm, space.s.max(), space.ignored)


def judged(theta: Array, task: Task, norm: Array, largest: Array, ignored: Any) -> Solution:
    """A closed form's θ, with its gradient checked. The last three are as in a `RowSpace`, where `largest` bounds s."""
    design, lams, tol = task.design, task.lams, task.tol
    value, gradient = lax.optimization_barrier(costs_and_gradients(theta, task))  # fused with a norm, it is slower
    # A backward error: the gradient against the sizes of the terms whose difference it is.
    norm = jnp.concatenate([jnp.ones_like(norm[:1]), jnp.where(norm > 0, norm, 1)])
    y_norm = jnp.sqrt(design.share @ design.y**2)
    allowed = tol * (norms(theta * norm) + y_norm) * jnp.maximum(largest, 1)
    small = norms(gradient / norm) <= allowed + ignored * y_norm  # the ignored directions keep their slope
    at_zero = jnp.stack([y_norm**2 / 2, jnp.linalg.norm(design.columns @ (design.share * design.y))])
    history = jnp.stack([jnp.broadcast_to(at_zero[:, None], (2, len(lams))), jnp.stack([value, norms(gradient)])])
    return Solution(theta, norms(gradient), status_of(small, value), history)


def _unequal_columns(space: RowSpace, target: Array, penalty: Array, linear: bool) -> Array:
    """An SVD would lose the small columns beside the large ones, so take a QR for each λ, which scale cannot harm."""
    kept = space.s > 0
    rows, target = space.s[:, None] * ((space.norm[:, None] * space.v).T @ space.q), (kept * target)[:, None]

    def one(penalty: Array) -> Array:
        ridge = jnp.diag(jnp.where(kept, jnp.sqrt(penalty), 1))
        # Each column's larger entry goes on the diagonal, or a huge λ would round the data away.
        heavy = (jnp.sqrt(penalty) > jnp.abs(rows).max(0))[:, None]
        left = jnp.concatenate([jnp.where(heavy, ridge, rows), jnp.where(heavy, rows, ridge)])
        right = jnp.concatenate([jnp.where(heavy, 0, target), jnp.where(heavy, target, 0)])
        if linear:
            q, r = jnp.linalg.qr(left)
            return lax.linalg.triangular_solve(r, q.T @ right, left_side=True)[:, 0]
        r = jnp.linalg.qr(jnp.concatenate([left, right], axis=1), mode="r")
        return lax.linalg.triangular_solve(r[:-1, :-1], r[:-1, -1:], left_side=True)[:, 0]

    return lax.map(one, penalty)


def for_targets(task: Task) -> tuple[Solution, Callable[[Array], tuple[Array, Array]]]:
    """The task's solution, and a function that fits any other targets without factorising again, as θ is linear in y.

    It takes (target, row), and gives θ, (lam, target, term), and the training errors, (lam, target).
    """

    def solve(y: Array) -> tuple[Array, Solution]:
        of_y = task._replace(design=task.design._replace(y=y), conditions=Conditions(linear=True))
        solution = Direct().solve(of_y) if task.penalty is None else _with_free_terms(of_y)
        return solution.theta, solution

    _, theta_of, solution = jax.linearize(solve, task.design.y, has_aux=True)

    def fit(y: Array) -> tuple[Array, Array]:
        theta = theta_of(y)
        errors = jax.vmap(error, (0, None, None))(theta, task.design._replace(y=y), SQUARED)
        return theta, jnp.where(jnp.isfinite(task.design.y).all(), errors, jnp.nan)

    return solution, jax.vmap(fit, out_axes=1)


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
