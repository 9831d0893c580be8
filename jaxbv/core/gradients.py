"""The hand-derived gradient of the cost. No solver uses it: it exists to be compared with autodiff."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbv.core.cost import Design
from jaxbv.core.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, Loss


def _slope(prediction: Array, y: Array, loss: Loss) -> Array:
    """∂loss/∂prediction."""
    if loss == SQUARED:
        return prediction - y
    if loss == LOGISTIC:
        return jax.nn.sigmoid(prediction) - y
    if loss == SOFTMAX:
        return jax.nn.softmax(prediction, axis=0) - y
    if loss == POISSON:
        return jnp.exp(prediction) - y
    delta = jnp.asarray(loss.key, prediction.dtype)
    return jnp.clip(prediction - y, -delta, delta)


def gradient(theta: Array, lam: Array, design: Design, loss: Loss) -> Array:
    """∂J/∂θⱼ = (1/m) Σ (h(xᵢ) − yᵢ) xᵢⱼ + (λ/m) θⱼ, without the second part for j = 0."""
    slope = _slope(theta @ design.columns, design.y, loss)
    return ((design.share * slope) @ design.columns.T).at[..., 1:].add(lam * theta[..., 1:] / design.m)
