"""The constant prediction that a fit starts from. A user's loss may be flat, or overflow, far from y."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Design, error
from jaxbv.core.losses import Loss
from jaxbv.solvers.rowspace import intercept_alone

QUANTILES = np.linspace(0.02, 0.98, 13)


class Constant(NamedTuple):
    value: Array
    cost_scale: Array  # the size of its mean loss, and of what rounding the predictions can add to that

    def theta(self, design: Design, terms: int) -> Array:
        return jnp.zeros((*design.y.shape[:-1], terms), design.columns.dtype).at[..., 0].set(self.value)


def start_of(design: Design, loss: Loss) -> Constant:
    """A built-in loss is convex, so any start will do."""
    if not loss.is_built_in:
        return best_constant(design.y, design.share, loss, design.columns[0].any())
    zero = jnp.zeros_like(design.m)
    start = Constant(intercept_alone(design) if loss.location else zero, zero)
    mean_loss = error(start.theta(design, 1), design._replace(columns=design.columns[:1]), loss)
    return start._replace(cost_scale=jnp.abs(mean_loss))


def best_constant(y: Array, share: Array, loss: Loss, has_intercept: Array | bool) -> Constant:
    """Of 0, y's mean and quantiles, and their logarithms, the one with the least mean loss. Without an intercept, 0."""
    order = jnp.argsort(y)
    places = jnp.searchsorted(jnp.cumsum(share[order]), QUANTILES.astype(y.dtype), method="compare_all")
    values = jnp.append(y @ share, y[order[places]])
    candidates = jnp.where(has_intercept, jnp.concatenate([jnp.zeros(1, y.dtype), values, jnp.log(values)]), 0)

    def mean_loss(constant: Array) -> Array:
        return jnp.where(share > 0, loss.fn(jnp.full_like(y, constant), y), 0) @ share

    errors = lax.map(mean_loss, candidates)
    best = jnp.argmin(jnp.where(jnp.isfinite(errors + candidates), errors, jnp.inf))
    value = candidates[best]
    slopes = jax.grad(lambda prediction: loss.fn(prediction, y).sum())(jnp.full_like(y, value))
    return Constant(value, jnp.abs(errors[best]) + jnp.abs(value) * (jnp.abs(slopes) @ share))
