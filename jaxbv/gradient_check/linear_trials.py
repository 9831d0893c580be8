"""Measure the linear model's gradient, and try a formula against it at points where no mistake can hide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.api import evaluation
from jaxbv.core.cost import Design, cost
from jaxbv.core.losses import POISSON, Loss

# Tolerances, as shares of the size of the terms that a component sums.
FORMULA_TOLERANCE = 1e-8
NUMERIC_TOLERANCE = 1e-6
ROUNDING = 1e-14  # what a few float64 operations lose

LEAST_SLOPE = 1e-7  # counted for every row, since a saturated sigmoid − y rounds to 0 in a plain formula
STEP = 1e-5  # of finite differences, in the predictions
LONGER_STEP = 4  # times STEP. The two differences part by about their own error
COST_ROUNDINGS = 16

SEED = 0
SPREAD = (1.1, 1.9)  # of the random factors. None is 0, 1 or 2, where different formulas coincide
NUDGE = 0.01  # of the given θ, where no other θ can be trusted
FAR_BEYOND = 100  # times Huber's δ

# (θ, λ) -> the gradient and the cost, as far as the formula gives them
Formula = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray | None, float | None]]


@dataclass(frozen=True)
class Objective:
    """The cost on the user's rows, which are checked float64."""

    X: np.ndarray  # (row, input)
    y: np.ndarray
    loss: Loss

    @property
    def with_ones(self) -> np.ndarray:
        return np.column_stack([np.ones(len(self.X)), self.X])

    def apply(self, function: Callable[..., Array], theta: np.ndarray, lam: np.ndarray) -> np.ndarray:
        return evaluation.apply(function, theta, self.X, self.y, lam, self.loss, None)

    def cost(self, theta: np.ndarray, lam: np.ndarray) -> float:
        return float(self.apply(cost, theta, lam))

    def autodiff(self, theta: np.ndarray, lam: np.ndarray) -> np.ndarray:
        """The gradient, and the size of the terms that it sums."""
        return np.moveaxis(self.apply(_autodiff, theta, lam), -1, 0)

    def numeric(self, theta: np.ndarray, lam: np.ndarray) -> np.ndarray:
        """Central differences, and a bound on their error."""
        return np.moveaxis(self.apply(_differences, theta, lam), -1, 0)


def _autodiff(theta: Array, lam: Array, design: Design, loss: Loss) -> Array:
    gradient = jax.grad(cost)(theta, lam, design, loss)
    magnitudes = jnp.abs(design.columns)
    # Near a minimum the slopes are tiny, but still carry the rounding of the predictions.
    prediction_error = ROUNDING / FORMULA_TOLERANCE * jnp.abs(theta) @ magnitudes
    row_slopes = jax.grad(lambda prediction: loss.fn(prediction, design.y).sum())
    slope, slope_error = jax.jvp(row_slopes, (theta @ design.columns,), (prediction_error,))
    row_sizes = jnp.abs(slope) + jnp.abs(slope_error) + LEAST_SLOPE
    size = (design.share * row_sizes) @ magnitudes.T + jnp.abs(gradient)
    return jnp.stack([gradient, size])


def _differences(theta: Array, lam: Array, design: Design, loss: Loss) -> Array:
    def at(theta: Array) -> Array:
        return cost(theta, lam, design, loss)

    size = _autodiff(theta, lam, design, loss)[1]
    cost_error = COST_ROUNDINGS * jnp.finfo(theta.dtype).eps * (jnp.abs(at(theta)) + jnp.sum(size * jnp.abs(theta)))
    # A step for each component that moves the predictions alike, whatever its column's units.
    reach = jnp.abs(design.columns).max(1)
    unit = 1 + jnp.abs(theta @ design.columns).mean() if loss.location else 1
    steps = jnp.broadcast_to(STEP * unit / jnp.where(reach > 0, reach, 1), theta.shape).ravel()

    def along(i: Array) -> tuple[Array, Array]:
        move = jnp.zeros(theta.size).at[i].set(steps[i]).reshape(theta.shape)
        near, far = ((at(theta + k * move) - at(theta - k * move)) / (2 * k * steps[i]) for k in (1, LONGER_STEP))
        return near, jnp.abs(near - far) + cost_error / steps[i]

    return jnp.stack(lax.map(along, jnp.arange(theta.size))).reshape(2, *theta.shape)


@dataclass(frozen=True)
class Trial:
    """A formula beside autodiff at one point. The tolerances are absolute."""

    theta: np.ndarray
    lam: np.ndarray
    autodiff: np.ndarray
    analytic: np.ndarray | None
    tolerance: np.ndarray
    cost: float
    own_cost: float | None
    cost_tolerance: float

    @property
    def wrong(self) -> np.ndarray:
        tested = self.autodiff if self.analytic is None else self.analytic
        return ~(np.abs(tested - self.autodiff) <= self.tolerance)  # so that NaN is wrong

    @property
    def cost_is_wrong(self) -> bool:
        return self.own_cost is not None and not abs(self.own_cost - self.cost) <= self.cost_tolerance


class Probes(NamedTuple):
    """Trials at one random θ."""

    unpenalised: Trial  # λ = 0: the data's term alone
    moderate: Trial
    heavy: Trial  # the penalty outweighs the data's term in every component


def trial(objective: Objective, formula: Formula, theta: np.ndarray, lam: np.ndarray) -> Trial:
    autodiff, size = objective.autodiff(theta, lam)
    analytic, own_cost = formula(theta, lam)
    value = objective.cost(theta, lam)
    # A right formula may penalise every θ and then take the intercept's part back, which leaves its rounding.
    taken_back = np.max(lam) * np.abs(theta[0]) / len(objective.y)
    tolerance = FORMULA_TOLERANCE * size
    tolerance[0] += ROUNDING * taken_back
    cost_tolerance = FORMULA_TOLERANCE * abs(value) + ROUNDING * (1 + np.sum(taken_back * np.abs(theta[0])))
    return Trial(theta, lam, autodiff, analytic, tolerance, value, own_cost, cost_tolerance)


def probe(objective: Objective, formula: Formula, given: Trial, alike: bool = False) -> Probes:
    """The rows stay the user's, and λ keeps its shape, since a formula may be written for them.

    With `alike`, θ's components are of one size, so that none is lost in the sum of their squares.
    """
    rng, no_lam = np.random.default_rng(SEED), np.zeros_like(given.lam)
    theta = _random_theta(objective, given.theta.shape, rng)
    if alike:
        theta = np.sign(theta) * np.abs(theta).min() * rng.uniform(*SPREAD, theta.shape)
    if not np.isfinite(objective.cost(theta, no_lam)):  # a custom loss need not be defined for every prediction
        theta = given.theta + NUDGE * rng.random(theta.shape) * (np.abs(given.theta) + NUDGE * np.abs(theta))
    unpenalised = trial(objective, formula, theta, no_lam)

    rows, factors = len(objective.y), np.asarray(rng.uniform(*SPREAD, given.lam.shape))
    size = unpenalised.tolerance / FORMULA_TOLERANCE
    matching_gradient = rows * np.max(size / np.abs(theta))  # (λ/m) θ = size
    matching_cost = 2 * rows * abs(unpenalised.cost) / np.sum(theta[1:] ** 2)  # (λ/2m) Σθ² = cost
    heavy = max(matching_gradient, matching_cost)
    heavy_lam = np.asarray(factors * heavy) if np.isfinite(heavy) else factors
    return Probes(unpenalised, *(trial(objective, formula, theta, lam) for lam in (factors, heavy_lam)))


def _random_theta(objective: Objective, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Every column counts in the predictions, and those neither saturate the link nor vanish beside y."""
    X1, y, loss = objective.with_ones, objective.y, objective.loss
    reach = np.abs(X1).max(0)
    signs = rng.permuted(np.resize([1, -1], shape))  # both, so that |θ| is told from θ
    draws = signs * rng.uniform(*SPREAD, shape)
    theta = (draws.T / np.where(reach > 0, reach, 1)).T / np.sqrt(len(reach))
    if loss == POISSON:
        theta[0] += np.log1p(np.abs(y).mean())
    elif loss.name == "huber" and isinstance(loss.key, float):
        # Residuals on both sides of δ: most far beyond it, and the first row's within.
        theta *= np.abs(y).max() + FAR_BEYOND * loss.key
        theta[0] += y[0] - X1[0] @ theta + loss.key / rng.uniform(*SPREAD)
    elif loss.location:
        theta *= np.abs(y).max() or 1
    return theta
