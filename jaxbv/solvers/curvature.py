"""Second derivatives of the cost: one Hessian, shared by every λ."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Design
from jaxbv.core.losses import LOGISTIC, SOFTMAX, Loss
from jaxbv.solvers.constant import Constant
from jaxbv.solvers.tiling import Tiles

# Above this many parameters, softmax's Hessian keeps only its diagonal blocks, one for each class.
MOST_COUPLED = 1200
JITTER = 64  # roundings of the diagonal, which let a singular Hessian be factorised
SINGLE_JITTER = 3e-5  # likewise for one that was summed in float32
LEAST_CURVATURE = 0.1  # as a share of the parabola's in `with_least_curvature`


class Curvature(NamedTuple):
    """The inverse Hessian at λ is vectors · diag(1 / (1 + (λ − lam) · penalty)) · vectorsᵀ."""

    vectors: Array  # (block, parameter, direction)
    penalty: Array  # (block, direction)
    lam: Array  # where it was taken

    def apply(self, gradient: Array, lams: Array) -> Array:
        """(lam, parameter) -> (lam, parameter)."""
        least = JITTER * jnp.finfo(gradient.dtype).eps
        values = jnp.maximum(1 + (lams - self.lam)[:, None, None] * self.penalty, least)  # (lam, block, direction)
        if len(self.vectors) == 1:  # XLA would copy the matrix for a batched product
            return (gradient @ self.vectors[0] / values[:, 0]) @ self.vectors[0].T
        along = jnp.einsum("lbp,bpd->lbd", gradient.reshape(values.shape), self.vectors)
        return jnp.einsum("lbd,bpd->lbp", along / values, self.vectors).reshape(gradient.shape)


def _hessian_shape(theta_shape: tuple[int, ...]) -> tuple[int, int, int]:
    size = math.prod(theta_shape)
    blocks = size // theta_shape[-1] if size > MOST_COUPLED else 1
    return blocks, size // blocks, size // blocks


def empty_curvature(theta: Array) -> Curvature:
    shape = _hessian_shape(theta.shape)
    return Curvature(*(jnp.zeros(part, theta.dtype) for part in (shape, shape[:2], ())))


def derivatives(prediction: Array, y: Array, loss: Loss) -> tuple[Array, Array]:
    """The first and second derivative of each row's loss."""
    return jax.jvp(jax.grad(lambda p: loss.fn(p, y).sum()), (prediction,), (jnp.ones_like(prediction),))


def with_least_curvature(second: Array, slope: Array, prediction: Array, design: Design, loss: Loss) -> Array:
    """Where the loss is straight or concave, fall back on a parabola with the row's slope and height."""
    height = jnp.abs(loss.fn(prediction, design.y))
    return jnp.fmax(second, LEAST_CURVATURE * slope**2 / (height + jnp.average(height, weights=design.share)))


def grams(design: Design, weights: Array) -> Array:
    """(block, row) -> (block, term, term)."""

    def gram(w: Array) -> Array:
        return (design.columns * (w * design.share)) @ design.columns.T

    return gram(weights[0])[None] if len(weights) == 1 else lax.map(gram, weights)


def class_gram(design: Design, diagonal: Array, left: Array, right: Array) -> Array:
    """Σ share · (diag(diagonal) − left rightᵀ − right leftᵀ) ⊗ x xᵀ over the rows. Each argument is (class, row)."""
    classes, terms = len(diagonal), len(design.columns)
    if classes * terms > MOST_COUPLED:
        return grams(design, diagonal - 2 * left * right)
    j, k = jnp.triu_indices(classes)
    pairs = grams(design, (j == k)[:, None] * diagonal[j] - left[j] * right[k] - right[j] * left[k])
    blocks = jnp.zeros((classes, classes, terms, terms), pairs.dtype).at[j, k].set(pairs).at[k, j].set(pairs)
    # Adding one vector to every class changes no probability. Give that direction a curvature: no step takes it.
    blocks += jnp.trace(blocks) / classes**2
    return blocks.transpose(0, 2, 1, 3).reshape(1, classes * terms, classes * terms)


def _hessian(theta: Array, design: Design, loss: Loss) -> Array:
    """A positive semidefinite Hessian of the mean loss: (block, parameter, parameter)."""
    prediction = theta @ design.columns
    if loss == SOFTMAX:
        p = jax.nn.softmax(prediction, axis=0)
        return class_gram(design, p, p, p / 2)
    slope, second = derivatives(prediction, design.y, loss)
    if loss != LOGISTIC:
        second = with_least_curvature(second, slope, prediction, design, loss)
    return grams(design, second[None])


def hessian(theta: Array, tiles: Tiles, loss: Loss) -> Array:
    """Of the mean loss at one θ, summed in the precision of the tiles: (block, parameter, parameter)."""
    dtype = tiles.stack.columns.dtype
    zero = jnp.zeros(_hessian_shape(theta.shape), theta.dtype)
    summed = tiles.total(lambda tile: _hessian(theta.astype(dtype), tile, loss), zero)
    return summed if dtype == theta.dtype else summed * (1 + SINGLE_JITTER * jnp.eye(zero.shape[1], dtype=theta.dtype))


def inverted(blocks: Array, lam: Array, m: Array, is_empty: Array, is_shared: bool) -> Curvature:
    """The curvature of a `hessian` with this λ. If it `is_shared`, one eigendecomposition lets it serve the others."""
    eps, size, terms = jnp.finfo(blocks.dtype).eps, blocks.shape[1], len(is_empty)
    penalised = (np.arange(size) % terms > 0) / m
    empty = jnp.tile(is_empty, size // terms)

    def invert(block: Array) -> tuple[Array, Array]:
        block += jnp.diag(lam * penalised + empty + JITTER * eps * jnp.diag(block))
        factor = lax.linalg.cholesky(block, symmetrize_input=False)
        inverse = lax.linalg.triangular_solve(factor, jnp.eye(size, dtype=block.dtype), left_side=True, lower=True)
        if not is_shared:
            return inverse.T, jnp.zeros(size, block.dtype)
        vectors, values = lax.linalg.eigh((inverse * penalised) @ inverse.T, symmetrize_input=False)
        return inverse.T @ vectors, jnp.maximum(values, 0)

    if len(blocks) == 1:
        vectors, values = invert(blocks[0])
        return Curvature(vectors[None], values[None], lam)
    vectors, values = lax.map(invert, blocks)
    return Curvature(vectors, values, lam)


def cost_floor(start: Constant, tol: Array) -> Array:
    """What stands in for the cost's size as that nears 0. Convergence is gᵀH⁻¹g ≤ tol² (|cost| + this)."""
    return tol * start.cost_scale
