"""The cost that every solver minimises, and that networks are trained on."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbv.core.losses import Loss


class Design(NamedTuple):
    """The rows of one problem. Rows run along the last axis, which is the layout that products are fastest in."""

    columns: Array  # (term, row); term 0 belongs to the intercept
    y: Array  # (row,), or one-hot (class, row)
    share: Array  # (row,): w / m
    m: Array  # Σw


class Norms(Enum):
    """How the sizes of a design's penalised terms compare, which decides how a solver may factorise it."""

    EQUAL = "standardised, but perhaps nearly dependent"
    SIMILAR = "of like sizes, and meant to be penalised, so that a Gram matrix holds all that matters"
    UNEQUAL = "in any units"


class Moments(NamedTuple):
    """All that squared loss needs of a `Design`: its means of products, weighted by `share`."""

    xx: Array  # (term, term)
    xy: Array  # (term,)
    yy: Array
    m: Array


class Hypothesis(NamedTuple):
    """How a model uses its θ, which may be any pytree."""

    predict: Callable[[Any, Array], Array]  # (θ, a design's columns) -> (row,), or (class, row)
    penalised: Callable[[Any], list[Array]]  # θ -> the weights that λ shrinks


LINEAR = Hypothesis(predict=lambda theta, columns: theta @ columns, penalised=lambda theta: [theta[..., 1:]])


def error(theta: Any, data: Design | Moments, loss: Loss, model: Hypothesis = LINEAR) -> Array:
    """The mean loss. A linear model's `theta` is (term,), or (class, term)."""
    if isinstance(data, Moments):
        return theta @ (theta @ data.xx / 2 - data.xy) + data.yy / 2
    return loss.fn(model.predict(theta, data.columns), data.y) @ data.share


def ridge(weights: Array, lam: Array, m: Array) -> Array:
    """(λ/2m) Σ weights²."""
    return jnp.sum(lam * weights**2) / (2 * m)


def cost(theta: Any, lam: Array, data: Design | Moments, loss: Loss, model: Hypothesis = LINEAR) -> Array:
    """J(θ) = (1/m) Σ loss(θ₀ + xᵢ·θ₁:, yᵢ) + (λ/2m) Σ θ₁:². `lam` is a scalar, or one for each of θ₁:.

    For a network, `model` puts its output in place of θ₀ + xᵢ·θ₁:, and its weights in place of θ₁:.
    """
    penalties = (ridge(weights, lam, data.m) for weights in model.penalised(theta))
    return sum(penalties, start=error(theta, data, loss, model))


def one_hot(y: Array, classes: int) -> Array:
    """Class numbers as a design's y. With `classes` 0, y stays as it is."""
    return jax.nn.one_hot(y.astype(jnp.int32), classes, dtype=y.dtype, axis=0) if classes else y


def zero_theta(design: Design) -> Array:
    return jnp.zeros(design.y.shape[:-1] + design.columns.shape[:1], design.columns.dtype)
