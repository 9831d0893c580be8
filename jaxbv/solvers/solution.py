"""What every solver returns."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class ConvergenceWarning(UserWarning):
    """A fit did not reach a minimum."""


class Status(IntEnum):
    CONVERGED = 0
    STOPPED = 1
    NO_MINIMUM = 2
    OVERFLOW = 3
    FAILED = 4
    DIVERGED = 5
    KINK = 6
    FLAT = 7
    TRAINED = -1  # no failure, so that the greatest of some statuses is the worst

    @property
    def reason(self) -> str:
        return (
            "converged",
            "the solver stopped before the gradient was small; try a larger λ, a lower degree, or more optax steps",
            "no minimum exists: the loss falls for ever in some direction, as when the classes are separated or a "
            "category's counts are all 0; use λ > 0, and for classes rows of every class",
            "the numbers overflowed; use a lower degree, scale=True, or look for extreme values",
            "a matrix factorisation failed; try another degree, or look for extreme values",
            "training diverged; use a smaller learning rate, or clip the gradients",
            "the loss has a kink, where its gradient jumps and never gets small, so θ may be short of the minimum; "
            "round the kink off, as Huber's loss does",
            "the loss is flat at so many rows' residuals that the rest do not fix θ; widen its threshold to suit y's "
            "units, and keep the intercept",
            "it took the steps that were asked for",
        )[self]


class Solution(NamedTuple):
    theta: Any  # (lam, term), or (lam, class, term)
    grad_norm: Any  # (lam,)
    status: Any  # (lam,)
    history: Any = None  # (step, 2, lam): cost and gradient norm, of the first λ at least; NaN after the last step
    error: Any = None  # (lam,): the mean loss on the design's rows, if the solver has it at hand
    extras: Any = None  # by name, arrays of (lam, ...) that are kept for each cell


def status_of(small_gradient: Array, value: Array) -> Array:
    status = jnp.where(small_gradient, Status.CONVERGED.value, Status.STOPPED.value)
    return jnp.where(jnp.isfinite(value), status, Status.OVERFLOW.value).astype(jnp.int8)


def norms(gradient: Array) -> Array:
    """One norm for each λ."""
    return jnp.sqrt(jnp.sum(gradient.reshape(len(gradient), -1) ** 2, axis=1))
