"""Minimise a quadratic plus Σ l1 |x| exactly, by an active-set method: one entry enters or leaves at a time.

Among the entries in use, with their signs held, the minimum is one Newton step away. The inverse Hessian of those
entries follows each change by a rank-one update, so correlated terms cost no more than independent ones.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array, lax

PIVOTS_AN_ENTRY = 4


class Quadratic(NamedTuple):
    """About the point `x`. Vectors are (entry,)."""

    x: Array
    gradient: Array
    hessian: Array  # without `ridge`
    ridge: Array  # added to its diagonal. It must be positive, and may be tiny
    l1: Array
    tolerance: Array  # how far a gradient may pass `l1` before its entry comes in


class _State(NamedTuple):
    x: Array
    gradient: Array
    sign: Array  # 0 for an entry that is out
    inverse: Array
    entered: Array  # by the last pivot, or −1
    pivots: Array
    running: Array


def inverse_among(is_in: Array, hessian: Array, ridge: Array) -> Array:
    """The inverse of the marked entries' block, with zeros around it."""
    block = is_in[:, None] & is_in
    factor = lax.linalg.cholesky(
        jnp.where(block, hessian, 0) + jnp.diag(jnp.where(is_in, ridge, 1)), symmetrize_input=False
    )
    root = jax.scipy.linalg.solve_triangular(factor, jnp.eye(len(is_in), dtype=factor.dtype), lower=True)
    return jnp.where(block, root.T @ root, 0)


def minimise(problem: Quadratic, inverse: Array) -> tuple[Array, Array]:
    """The minimum and its `inverse_among`, given that of `problem.x`'s nonzero entries."""
    _, _, hessian, ridge, l1, tolerance = problem
    entries = jnp.arange(len(l1), dtype=jnp.int32)

    def pivot(s: _State) -> _State:
        newton = s.inverse @ -(s.gradient + l1 * s.sign)
        to_zero = jnp.where((s.sign * newton < 0) & (l1 > 0), jnp.abs(s.x / newton), jnp.inf)  # in Newton steps
        leaving = jnp.argmin(to_zero)
        is_blocked = to_zero[leaving] <= 1
        move = jnp.minimum(to_zero[leaving], 1) * newton
        gradient = s.gradient + hessian @ move + ridge * move

        excess = jnp.where(s.sign == 0, (jnp.abs(gradient) - l1) / tolerance, 0)
        entering = jnp.argmax(excess)
        is_wanted = ~is_blocked & (excess[entering] > 1)
        chosen = jnp.where(is_blocked, leaving, entering).astype(entries.dtype)
        is_chosen = entries == chosen

        # The inverse of a bordered matrix, or the same formula backwards.
        column = jnp.where(is_blocked, is_chosen, hessian[chosen])
        along = s.inverse @ column
        schur = jnp.maximum(column[chosen] - column @ along, 0) + ridge[chosen]
        weight = jnp.where(is_blocked, -1 / along[chosen], jnp.where(is_wanted, 1 / schur, 0))
        along = jnp.where(is_chosen & ~is_blocked, -1, along)
        is_leaving = is_chosen & is_blocked
        inverse = s.inverse + weight * along[:, None] * along
        inverse = inverse.at[chosen].multiply(~is_blocked).at[:, chosen].multiply(~is_blocked)  # exact zeros

        is_stuck = is_blocked & (chosen == s.entered) & (to_zero[leaving] == 0)  # only rounding turns an entry back
        return _State(
            x=jnp.where(is_leaving, 0, s.x + move),
            gradient=gradient,
            sign=jnp.where(is_leaving, 0, jnp.where(is_chosen & is_wanted, -jnp.sign(gradient), s.sign)),
            inverse=inverse,
            entered=jnp.where(is_wanted, chosen, -1),
            pivots=s.pivots + 1,
            running=(is_blocked | is_wanted) & ~is_stuck & (s.pivots < PIVOTS_AN_ENTRY * len(l1)),
        )

    none, count = jnp.array(-1, entries.dtype), jnp.array(0, entries.dtype)
    first = _State(problem.x, problem.gradient, jnp.sign(problem.x), inverse, none, count, jnp.array(True))
    last = lax.while_loop(lambda s: s.running, pivot, first)
    return last.x, last.inverse
