"""Second derivatives of the cost: one Hessian shared by every λ, and the test that a minimum exists."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, error, zero_theta
from jaxbv.core.losses import LOGISTIC, SOFTMAX, Loss
from jaxbv.solvers.rowspace import RowSpace, intercept_alone, whitened
from jaxbv.solvers.solution import Status

# Above this many parameters, softmax's Hessian keeps only each class's own block.
MOST_COUPLED = 1200


class Curvature(NamedTuple):
    """The inverse Hessian of lane l is vectors · diag(gain[l]) · vectorsᵀ."""

    vectors: Array  # (block, parameter, direction)
    gain: Array  # (lam, block, direction)

    def apply(self, gradient: Array) -> Array:
        """(lam, parameter) -> (lam, parameter)."""
        along = jnp.einsum("lbp,bpd->lbd", gradient.reshape(self.gain.shape), self.vectors)
        return jnp.einsum("lbd,bpd->lbp", along * self.gain, self.vectors).reshape(gradient.shape)


def empty_curvature(theta: Array) -> Curvature:
    lanes, size = len(theta), theta[0].size
    blocks = theta.shape[1] if theta.ndim == 3 and size > MOST_COUPLED else 1
    size //= blocks
    return Curvature(jnp.zeros((blocks, size, size), theta.dtype), jnp.zeros((lanes, blocks, size), theta.dtype))


def _derivatives(prediction: Array, y: Array, loss: Loss) -> tuple[Array, Array]:
    """Each row's slope and curvature."""
    return jax.jvp(jax.grad(lambda p: loss.fn(p, y).sum()), (prediction,), (jnp.ones_like(prediction),))


def _grams(design: Design, weights: Array) -> Array:
    """(block, row) -> (block, term, term)."""
    return lax.map(lambda w: (design.columns * (w * design.share)) @ design.columns.T, weights)


def _class_gram(design: Design, diagonal: Array, left: Array, right: Array) -> Array:
    """Σ share · (diag(diagonal) − left rightᵀ − right leftᵀ) ⊗ x xᵀ over the rows. Each argument is (class, row)."""
    classes, terms = len(diagonal), len(design.columns)
    if classes * terms > MOST_COUPLED:
        return _grams(design, diagonal - 2 * left * right)
    j, k = jnp.triu_indices(classes)
    pairs = _grams(design, (j == k)[:, None] * diagonal[j] - left[j] * right[k] - right[j] * left[k])
    blocks = jnp.zeros((classes, classes, terms, terms), pairs.dtype).at[j, k].set(pairs).at[k, j].set(pairs)
    # Adding one vector to every class changes no probability. Give that direction a curvature: no step takes it.
    blocks += jnp.trace(blocks) / classes**2
    return blocks.transpose(0, 2, 1, 3).reshape(1, classes * terms, classes * terms)


def _hessian(theta: Array, design: Design, loss: Loss) -> Array:
    """A positive semidefinite Hessian of the mean loss: (block, parameter, parameter)."""
    prediction = theta @ design.columns
    if loss == SOFTMAX:
        p = jax.nn.softmax(prediction, axis=0)
        return _class_gram(design, p, p, p / 2)
    slope, bend = _derivatives(prediction, design.y, loss)
    if loss != LOGISTIC:
        # Where the loss is straight or concave, fall back on a parabola with the row's slope and height.
        height = jnp.abs(loss.fn(prediction, design.y))
        bend = jnp.fmax(bend, 0.1 * slope**2 / (height + design.share @ height))
    return _grams(design, bend[None])


def shared_curvature(theta: Array, lams: Array, lane: Array, design: Design, loss: Loss) -> Curvature:
    """The Hessian at `theta[lane]`, inverted with each lane's own λ by one eigendecomposition."""
    hessian = _hessian(theta[lane], design, loss)
    eps, size = jnp.finfo(theta.dtype).eps, hessian.shape[1]
    penalised = (jnp.arange(size) % len(design.columns) > 0) / design.m
    empty = jnp.tile(~design.columns.any(1), size // len(design.columns))

    def invert(block: Array) -> tuple[Array, Array]:
        block += jnp.diag(lams[lane] * penalised + empty + 64 * eps * jnp.diag(block))
        factor = lax.linalg.cholesky(block, symmetrize_input=False)
        inverse = lax.linalg.triangular_solve(factor, jnp.eye(size, dtype=block.dtype), left_side=True, lower=True)
        if len(lams) == 1:
            return inverse.T, jnp.zeros(size, block.dtype)
        values, vectors = lax.linalg.eigh((inverse * penalised) @ inverse.T, symmetrize_input=False)[::-1]
        return inverse.T @ vectors, jnp.maximum(values, 0)

    vectors, values = lax.map(invert, hessian)
    return Curvature(vectors, 1 / jnp.maximum(1 + (lams - lams[lane])[:, None, None] * values, 64 * eps))


def start(design: Design, loss: Loss) -> Array:
    theta = zero_theta(design)
    return theta.at[0].set(intercept_alone(design)) if loss.location else theta


def cost_floor(design: Design, loss: Loss, tol: Array) -> Array:
    """What stands in for the cost's size as that nears 0. Convergence is gᵀH⁻¹g ≤ tol² (|cost| + this)."""
    return tol * jnp.abs(error(start(design, loss), design, loss))


def mark_unbounded(
    status: Array, theta: Array, lams: Array, design: Design, space: RowSpace, loss: Loss, tol: Array
) -> Array:
    """Mark λ = 0, which can only be the first lane, if it has no minimum.

    Along a direction that separates the classes, the gradient vanishes without any minimum being near. The rows that
    such a direction moves have stopped pulling on θ, so it exists when the rows that still pull do not fix θ.
    """

    def unbounded() -> Array:
        white = whitened(design, space)
        prediction, faint = theta[0] @ design.columns, jnp.clip(10 * tol, 1e-7, 1e-3)
        if loss == SOFTMAX:
            pulls = (jax.nn.softmax(prediction, axis=0) > faint) * (1 - design.y)
            gram = _class_gram(white, pulls + design.y * pulls.sum(0), pulls, design.y)
        else:
            now, first = (jnp.abs(jnp.stack(_derivatives(p, design.y, loss))) for p in (prediction, 0 * prediction))
            typical = jnp.minimum(first @ design.share, 1)
            gram = _grams(white, (now > faint * typical[:, None]).any(0)[None])
        empty = jnp.tile(~white.columns.any(1), gram.shape[1] // len(white.columns))
        gram += jnp.diag(empty - jnp.finfo(gram.dtype).eps ** 0.75)
        return ~jnp.isfinite(lax.map(jnp.linalg.cholesky, gram)).all()

    missing = lax.cond((lams[0] == 0) & (status[0] != Status.OVERFLOW.value), unbounded, lambda: False)
    return status.at[0].set(jnp.where(missing, Status.NO_MINIMUM.value, status[0]))
