"""One step of L-BFGS for classes, for a caller that must read all the rows again to evaluate each trial.

It is preconditioned by the terms' Gram matrix, and follows the rules of `lbfgs`. Every λ must be positive.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design
from jaxbv.solvers.lbfgs.memory import PAIRS, Memory, dot
from jaxbv.solvers.lbfgs.search import ARMIJO, BACKTRACK, LEAST_CURVATURE, WOLFE

EPS = np.finfo(np.float64).eps


class Point(NamedTuple):
    theta: Any  # (lam, parameter): the classes' θ, end to end
    value: Any  # (lam,)
    error: Any
    gradient: Any


class Gram(NamedTuple):
    """The terms' Gram matrix, in the directions that make it diagonal. The first is the intercept's."""

    vectors: Array  # (term, direction)
    values: Array
    penalised: Array  # 1/m, or 0 for the intercept

    @classmethod
    def of(cls, design: Design) -> "Gram":
        terms = design.columns[1:, 1:]
        vectors, s, _ = jnp.linalg.svd(terms, full_matrices=False)
        vectors = jnp.where(terms.any(1)[:, None], vectors, 0)
        with_intercept = jnp.pad(vectors, ((1, 0), (1, 0))).at[0, 0].set(1)
        return cls(with_intercept, jnp.append(1, s**2), (jnp.arange(len(s) + 1) > 0) / design.m)

    def along(self, vector: Array) -> Array:
        """(lam, parameter) -> (lam, class, direction)."""
        return vector.reshape(len(vector), -1, len(self.vectors)) @ self.vectors

    def hessian(self, scale: Array, lams: Array) -> Array:
        """(lam, 1, direction), where the loss's second derivative is `scale` in every row."""
        return scale[:, None, None] * self.values + lams[:, None, None] * self.penalised


class State(NamedTuple):
    point: Point
    trial: Any  # the θ to evaluate next
    length: Any  # the part of the direction that leads there; 1 after a step that was taken
    memory: Memory
    scale: Any  # (lam,): the loss's typical second derivative
    converged: Any
    active: Any


def start(theta: np.ndarray, classes: int) -> State:
    """`theta` is (lam, parameter). Its first trial is itself, and beats a cost of infinity."""
    ones, pairs = np.ones(len(theta)), np.zeros((PAIRS, *theta.shape))
    memory = Memory(np.zeros((), np.int32), pairs, pairs, np.zeros((PAIRS, len(theta))))  # type: ignore[arg-type]
    point = Point(theta, np.inf * ones, ones, np.zeros_like(theta))
    return State(point, theta, ones, memory, ones / (classes or 4), ones == 0, ones == 1)


def step(s: State, trial: Point, gram: Gram, lams: Array, tol: Array) -> State:
    """Take or shorten each λ's step, stop those that are done, and propose the next trial."""
    theta_diff, grad_diff = trial.theta - s.point.theta, trial.gradient - s.point.gradient
    slope, new_slope = dot(s.point.gradient, theta_diff), dot(trial.gradient, theta_diff)
    rise = trial.value - s.point.value
    is_flat = rise <= EPS**0.75 * (s.point.value + 1)  # so that the cost's change is lost in rounding
    is_good = (rise <= ARMIJO * slope) | (is_flat & (new_slope <= -WOLFE * slope))
    taken = s.active & is_good & jnp.isfinite(new_slope)
    usable = taken & (new_slope - slope > -LEAST_CURVATURE * slope)
    point = jax.tree.map(lambda new, old: jnp.where(taken, new.T, old.T).T, trial, s.point)
    memory = s.memory.with_pair(theta_diff, grad_diff, usable)
    scale = _rescaled(s.scale, gram, lams, theta_diff, grad_diff, usable)

    def precondition(vector: Array) -> Array:
        return ((gram.along(vector) / gram.hessian(scale, lams)) @ gram.vectors.T).reshape(vector.shape)

    by_class = -memory.apply(point.gradient, precondition).reshape(len(lams), -1, len(gram.vectors))
    if by_class.shape[1] > 1:  # adding one vector to every class changes no probability
        by_class -= by_class.mean(1, keepdims=True)
    direction = by_class.reshape(theta_diff.shape)
    decrement = jnp.abs(dot(point.gradient, direction))

    shorter = jnp.where(jnp.isfinite(rise), jnp.clip(slope / (2 * (slope - rise)), *BACKTRACK), BACKTRACK[0])
    length = jnp.where(taken, 1, s.length * shorter)
    converged = s.converged | (taken & (decrement <= tol**2 * (point.value + tol)))
    active = s.active & ~converged & jnp.isfinite(point.value + decrement) & (length > EPS**2)
    move = jnp.where(taken[:, None], direction, shorter[:, None] * theta_diff)
    return State(point, point.theta + jnp.where(active[:, None], move, 0), length, memory, scale, converged, active)


def _rescaled(scale: Array, gram: Gram, lams: Array, theta_diff: Array, grad_diff: Array, usable: Array) -> Array:
    """Barzilai and Borwein's scaling from the last step, for the loss's part of the Hessian."""
    moved = gram.along(theta_diff)
    of_loss = gram.along(grad_diff) - lams[:, None, None] * gram.penalised * moved
    weighed = of_loss / gram.hessian(scale, lams)
    found = jnp.sum(of_loss * weighed, (1, 2)) / jnp.sum(gram.values * moved * weighed, (1, 2))
    return jnp.where(usable & (found > 0), jnp.minimum(found, 1), scale)
