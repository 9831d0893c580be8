"""The test that a minimum exists."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.losses import SOFTMAX
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.curvature import class_gram, derivatives, grams
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.rowspace import RowSpace, whitened
from jaxbv.solvers.solution import Status


def mark_unbounded(status: Array, theta: Array, task: Task, space: RowSpace) -> Array:
    """Mark λ = 0, which can only be the first lane, if it has no minimum.

    Along a direction that separates the classes, the gradient vanishes without any minimum being near. The rows that
    such a direction moves have stopped pulling on θ, so it exists when the rows that still pull do not fix θ.
    """
    design, lams, loss, tol = task.design, task.lams, task.loss, task.tol
    if loss.location or task.conditions.penalised:
        return status

    def unbounded() -> Array:
        white = whitened(design, space)
        prediction, faint = theta[0] @ design.columns, jnp.clip(10 * tol, 1e-7, 1e-3)
        if loss == SOFTMAX:
            pulls = (jax.nn.softmax(prediction, axis=0) > faint) * (1 - design.y)
            gram = class_gram(white, pulls + design.y * pulls.sum(0), pulls, design.y)
        else:
            now, first = (jnp.abs(jnp.stack(derivatives(p, design.y, loss))) for p in (prediction, 0 * prediction))
            typical = jnp.minimum(first @ design.share, 1)
            gram = grams(white, (now > faint * typical[:, None]).any(0)[None])
        empty = jnp.tile(~white.columns.any(1), gram.shape[1] // len(white.columns))
        gram += jnp.diag(empty - jnp.finfo(gram.dtype).eps ** 0.75)
        return ~jnp.isfinite(lax.map(jnp.linalg.cholesky, gram)).all()

    is_in_doubt = (lams[0] == 0) & (status[0] != Status.OVERFLOW.value)
    missing = is_in_doubt & lax.cond(anywhere(is_in_doubt), unbounded, lambda: False)
    return status.at[0].set(jnp.where(missing, Status.NO_MINIMUM.value, status[0]))
