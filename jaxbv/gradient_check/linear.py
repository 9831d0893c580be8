"""Check a formula for the linear model: its cost, and the points where no mistake can hide."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core import gradients
from jaxbv.core.cost import Design, cost
from jaxbv.core.losses import LOGISTIC, POISSON, SOFTMAX, Loss, is_huber
from jaxbv.gradient_check import finite_differences, linear_hints, verdict
from jaxbv.gradient_check.result import GradientCheck
from jaxbv.gradient_check.trials import SEED, Neighbourhood, Trial, against_autodiff
from jaxbv.gradient_check.user_function import one_number, with_shape
from jaxbv.runtime import programs

TOLERANCE = 1e-8  # of the size of the terms that an entry sums. Those are known here, so it is finer than a pytree's
ROUNDING = 1e-14  # what a few float64 operations lose
LEAST_SLOPE = 1e-7  # counted for every row, since a saturated sigmoid − y rounds to 0 in a plain formula

SPREAD = (1.1, 1.9)  # of the random factors. None is 0, 1 or 2, where different formulas coincide
NUDGE = 0.01  # of the given θ, where no other θ can be trusted
FAR_BEYOND = 100  # times Huber's δ

Function = Callable[..., Any] | None


class LinearModel:
    """The cost on the user's rows, which are checked float64, and the user's formulas for it and for its gradient."""

    def __init__(self, X: np.ndarray, y: np.ndarray, loss: Loss, cost: Function, gradient: Function) -> None:
        self.X1, self.y = np.column_stack([np.ones(len(X)), X]), y
        self.loss = SOFTMAX if y.ndim == 2 else loss
        self.formulas = {name: own for name, own in (("gradient", gradient), ("cost", cost)) if own is not None}
        reach = np.abs(self.X1).max(0)
        self.reach = np.where(reach > 0, reach, 1)  # (term,): the most that 1 in θ adds to a prediction
        labels = np.maximum(y, 0) if loss == LOGISTIC else y  # which may be ±1
        self.design = Design(*jax.device_put((self.X1.T, labels.T, np.full(len(y), 1 / len(y)), np.float64(len(y)))))
        self.programs: dict[Callable[..., Array], Any] = {}  # θ and λ keep their shapes

    def apply(self, function: Callable[..., Array], theta: np.ndarray, lam: np.ndarray) -> np.ndarray:
        if function not in self.programs:
            self.programs[function] = programs.compiled(function, theta.T, lam, self.design, loss=self.loss)
        return np.asarray(self.programs[function](theta.T, lam, self.design)).T

    def formula(self, theta: np.ndarray, lam: np.ndarray) -> tuple[float | None, np.ndarray | None]:
        """The cost and the gradient, as far as the user gives them. With neither, jaxbv's formula if it has one."""
        if not self.formulas and self.loss.is_built_in:
            return None, self.apply(gradients.gradient, theta, lam)
        own_cost, own_gradient = None, None
        for name, function in self.formulas.items():
            result = function(theta.copy(), self.X1.copy(), self.y.copy(), lam.copy()[()])  # it may change them
            is_pair = isinstance(result, tuple | list) and len(result) == 2 and np.size(result[1]) > 1
            is_pair = is_pair and np.size(result[0]) == 1
            if is_pair or name == "cost":
                own_cost = one_number(result[0] if is_pair else result)
            if own_gradient is None and (is_pair or name == "gradient"):
                own_gradient = with_shape(result[1] if is_pair else result, "θ", theta.shape)
        return own_cost, own_gradient

    def trial(self, theta: np.ndarray, lam: np.ndarray) -> Trial:
        value, (autodiff, size) = float(self.apply(cost, theta, lam)), self.apply(_autodiff_and_size, theta, lam)
        own_cost, analytic = self.formula(theta, lam)
        # A right formula may penalise every θ and then take the intercept's part back, which leaves its rounding.
        taken_back = np.max(lam) * np.abs(theta[0]) / len(self.y)
        tolerance = TOLERANCE * size
        tolerance[0] += ROUNDING * taken_back
        cost_tolerance = TOLERANCE * abs(value) + ROUNDING * (1 + np.sum(taken_back * np.abs(theta[0])))
        costs = None if own_cost is None else against_autodiff("cost", value, own_cost, cost_tolerance)
        return Trial([theta], value, [against_autodiff("θ", autodiff, analytic, tolerance)], lam, costs)


def _autodiff_and_size(theta: Array, lam: Array, design: Design, loss: Loss) -> Array:
    """The gradient, and the size of the terms that it sums, along a last axis."""
    gradient = jax.grad(cost)(theta, lam, design, loss)
    magnitudes = jnp.abs(design.columns)
    # Near a minimum the slopes are tiny, but still carry the rounding of the predictions.
    prediction_error = ROUNDING / TOLERANCE * jnp.abs(theta) @ magnitudes
    row_slopes = jax.grad(lambda prediction: loss.fn(prediction, design.y).sum())
    slope, slope_error = jax.jvp(row_slopes, (theta @ design.columns,), (prediction_error,))
    row_sizes = jnp.abs(slope) + jnp.abs(slope_error) + LEAST_SLOPE
    size = (design.share * row_sizes) @ magnitudes.T + jnp.abs(gradient)
    return jnp.stack([gradient, size], axis=-1)


def check(model: LinearModel, theta: np.ndarray, lam: np.ndarray, random_points: bool) -> GradientCheck:
    given = _with_differences(model, model.trial(theta, lam))
    probes = _probes(model, given)  # they name a slip, even if they may not judge
    (leaf,) = given.leaves
    deciding = verdict.deciding_trial(given, probes if random_points and leaf.tested == "analytic" else [])
    hints = [linear_hints.NOT_SMOOTH] if leaf.autodiff_is_refuted else []
    if deciding.fails and leaf.tested == "analytic":
        hints += linear_hints.for_gradient(model.X1, model.y, model.loss, probes)
    if given.own_cost and (random_points or given.own_cost.fails):
        if not any(probe.own_cost and probe.own_cost.fails for probe in probes):
            probes = _probes(model, given, alike=True)
        hints += linear_hints.for_cost(len(model.y), given, probes)
    notes = [] if deciding is given else [linear_hints.where_it_shows(deciding)]
    return verdict.result(given, deciding, itemgetter(0), loss=model.loss.name, hint=" ".join(hints), notes=notes)


def _with_differences(model: LinearModel, given: Trial) -> Trial:
    """Every entry is measured, by a step that moves the predictions alike, whatever its column's units."""
    (theta,), (leaf,), rng = given.point, given.leaves, np.random.default_rng(SEED)

    def cost_at(point: list[np.ndarray]) -> float:
        return float(model.apply(cost, point[0], given.lam))

    unit = 1 + np.abs(model.X1 @ theta).mean() if model.loss.location else 1
    units = np.broadcast_to(unit / model.reach, theta.T.shape).T
    noise = finite_differences.noise_bound(given.cost, finite_differences.measured_noise(cost_at, [theta], rng))
    around = Neighbourhood(cost_at, [theta], given.cost, noise, [units], [leaf.gradients["autodiff"]], rng)
    leaf = around.against_differences(0, leaf, np.arange(theta.size))
    # No probe is measured, so none can stand in for a point where the loss has a kink or overflows.
    is_rough = np.isnan(leaf.gradients["numeric"])
    is_rough.flat[list(leaf.kinks)] = True
    if is_rough.any():
        leaf = replace(leaf, wrong=leaf.wrong | is_rough, fails=True, autodiff_is_refuted=True)
    return given._replace(leaves=[leaf])


def _probes(model: LinearModel, given: Trial, alike: bool = False) -> list[Trial]:
    """At one random θ: with λ = 0, a moderate λ, and one whose penalty outweighs the data's term in every entry.

    The rows stay the user's, and λ keeps its shape, since a formula may be written for them. With `alike`, θ's entries
    are of one size, so that none is lost in the sum of their squares.
    """
    (start,), rng, no_lam = given.point, np.random.default_rng(SEED), np.zeros_like(given.lam)
    theta = _random_theta(model, start.shape, rng)
    if alike:
        theta = np.sign(theta) * np.abs(theta).min() * rng.uniform(*SPREAD, theta.shape)
    if not np.isfinite(model.apply(cost, theta, no_lam)):  # a custom loss need not be defined for every prediction
        theta = start + NUDGE * rng.random(theta.shape) * (np.abs(start) + NUDGE * np.abs(theta))
    unpenalised = model.trial(theta, no_lam)

    rows, factors = len(model.y), np.asarray(rng.uniform(*SPREAD, given.lam.shape))
    size = unpenalised.leaves[0].tolerance / TOLERANCE
    matching_gradient = rows * np.max(size / np.abs(theta))  # (λ/m) θ = size
    matching_cost = 2 * rows * abs(unpenalised.cost) / np.sum(theta[1:] ** 2)  # (λ/2m) Σθ² = cost
    heavy = max(matching_gradient, matching_cost)
    heavy_lam = np.asarray(factors * heavy) if np.isfinite(heavy) else factors
    return [unpenalised, model.trial(theta, factors), model.trial(theta, heavy_lam)]


def _random_theta(model: LinearModel, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Every column counts in the predictions, and those neither saturate the link nor vanish beside y."""
    y, loss = model.y, model.loss
    signs = rng.permuted(np.resize([1, -1], shape))  # both, so that |θ| is told from θ
    draws = signs * rng.uniform(*SPREAD, shape)
    theta = (draws.T / model.reach).T / np.sqrt(len(model.reach))
    if loss == POISSON:
        theta[0] += np.log1p(np.abs(y).mean())
    elif is_huber(loss) and isinstance(loss.key, float):
        # Residuals on both sides of δ: most far beyond it, and the first row's within.
        theta *= np.abs(y).max() + FAR_BEYOND * loss.key
        theta[0] += y[0] - model.X1[0] @ theta + loss.key / rng.uniform(*SPREAD)
    elif loss.location:
        theta *= np.abs(y).max() or 1
    return theta
