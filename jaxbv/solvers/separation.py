"""The test that a minimum exists."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.losses import SOFTMAX
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.constant import Constant
from jaxbv.solvers.curvature import class_gram, derivatives, grams
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.rowspace import RowSpace, whitened
from jaxbv.solvers.solution import Status


def mark_unbounded(status: Array, theta: Array, task: Task, space: RowSpace, start: Constant) -> Array:
    """Mark λ = 0, which can only come first, if it has no minimum.

    Along a direction that separates the classes, the gradient vanishes without any minimum being near. The rows that
    such a direction moves add nothing more to the gradient, so it exists when the other rows do not determine θ.
    """
    design, lams, loss, tol = task.design, task.lams, task.loss, task.tol
    if loss.location or task.conditions.penalised:
        return status

    def unbounded() -> Array:
        whitened_design = whitened(design, space)
        prediction, negligible = theta[0] @ design.columns, jnp.clip(10 * tol, 1e-7, 1e-3)
        if loss == SOFTMAX:
            active = (jax.nn.softmax(prediction, axis=0) > negligible) * (1 - design.y)
            gram = class_gram(whitened_design, active + design.y * active.sum(0), active, design.y)
        else:
            constant = jnp.full_like(prediction, start.value)
            now, first = (jnp.abs(jnp.stack(derivatives(p, design.y, loss))) for p in (prediction, constant))
            typical = jnp.minimum(first @ design.share, 1)
            gram = grams(whitened_design, (now > negligible * typical[:, None]).any(0)[None])
        empty = jnp.tile(~whitened_design.columns.any(1), gram.shape[1] // len(whitened_design.columns))
        gram += jnp.diag(empty - jnp.finfo(gram.dtype).eps ** 0.75)
        return ~jnp.isfinite(lax.map(jnp.linalg.cholesky, gram)).all()

    is_in_doubt = (lams[0] == 0) & (status[0] != Status.OVERFLOW.value)
    missing = is_in_doubt & lax.cond(anywhere(is_in_doubt), unbounded, lambda: False)
    return status.at[0].set(jnp.where(missing, Status.NO_MINIMUM.value, status[0]))
