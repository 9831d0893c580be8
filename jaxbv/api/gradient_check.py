"""`check_gradient`: autodiff, a hand-derived formula and finite differences, side by side."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api import functions
from jaxbv.core import gradients
from jaxbv.core.losses import LOGISTIC, SOFTMAX, LossLike
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.target import loss_of
from jaxbv.results.gradient_check import Counterexample, GradientCheck, places
from jaxbv.study.gradient_trials import NUMERIC_TOLERANCE, Formula, Objective, probe, trial
from jaxbv.views import gradient_hints

NOT_SMOOTH = "Autodiff differs from finite differences, so the loss is not smooth here, or it overflows."


def check_gradient(
    theta: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    *,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    gradient: Callable[..., Any] | None = None,
) -> GradientCheck:
    """Compare three gradients of `cost` at `theta`, in float64. Print the result to see them side by side.

    A mistake can vanish at one point, as a wrong penalty does at λ = 0. So the formula must also be right at a random
    θ: with λ = 0, with λ > 0, and with a λ so large that the penalty outweighs the data.

    Args:
        theta, X, y, lam, loss: as for `cost`.
        gradient: the user's own formula, `gradient(theta, X1, y, lam)`, checked in place of jaxbv's. It gets NumPy
            float64, with a first column of ones in X1, and returns the gradient or (cost, gradient).

    Returns:
        A `GradientCheck`, which is true if the gradients agree.

    Example:
        >>> assert jaxbv.check_gradient([1, 1, 1], X, y, lam=1)
    """
    frames.check_row_order({"X": X, "y": y})
    theta, X, y, lam = (arrays.as_array(a, name) for a, name in ((theta, "theta"), (X, "X"), (y, "y"), (lam, "lam")))
    value = float(functions.cost(theta, X, y, lam, loss))  # which also checks the arguments
    theta, y, lam = (np.squeeze(a, 1) if a.shape[1:] == (1,) else a for a in (theta, y, lam))
    theta, X, y, lam = (a.astype(np.float64) for a in (theta, X, y, lam))
    chosen = loss_of(loss)
    objective = Objective(X, y, SOFTMAX if chosen == LOGISTIC and y.ndim == 2 else chosen)

    autodiff, size = objective.autodiff(theta, lam)
    numeric, numeric_error = objective.numeric(theta, lam)
    rough = places(~(np.abs(numeric - autodiff) <= NUMERIC_TOLERANCE * size + numeric_error))
    check = GradientCheck(value, autodiff, None, numeric, rough, NOT_SMOOTH if rough else "", chosen.name)
    if gradient is not None:
        return _with_formula(check, objective, _users_formula(gradient, objective), theta, lam)
    if gradients.has_formula(chosen):
        return _with_formula(check, objective, _own_formula(objective), theta, lam)
    return check


def _with_formula(
    check: GradientCheck, objective: Objective, formula: Formula, theta: np.ndarray, lam: np.ndarray
) -> GradientCheck:
    given = trial(objective, formula, theta, lam)
    probes = probe(objective, formula, given)
    failed = next((found for found in (given, *probes) if found.wrong.any()), None)
    if failed is not None:
        check = replace(check, wrong=places(failed.wrong), hint=gradient_hints.for_gradient(objective, probes))
    if failed is not None and failed is not given:
        check = replace(
            check, counterexample=Counterexample(failed.theta, failed.lam, failed.autodiff, failed.analytic)
        )
    hint = f"{check.hint} {gradient_hints.for_cost(given, probes)}".strip()
    return replace(check, analytic=given.analytic, hint=hint)


def _own_formula(objective: Objective) -> Formula:
    return lambda theta, lam: (functions.analytic_gradient(theta, objective.X, objective.y, lam, objective.loss), None)


def _users_formula(gradient: Callable[..., Any], objective: Objective) -> Formula:
    def formula(theta: np.ndarray, lam: np.ndarray) -> tuple[np.ndarray, float | None]:
        # It may be written with jax.numpy, and may change its arguments in place.
        with jax.enable_x64(True):
            result = gradient(theta.copy(), objective.with_ones, objective.y.copy(), lam.copy()[()])
        own_cost = None
        if isinstance(result, tuple | list) and len(result) == 2 and np.size(result[0]) == 1 < np.size(result[1]):
            own_cost, result = float(np.ravel(result[0])[0]), result[1]
        if result is None or np.squeeze(result).shape != theta.shape:
            got = "None" if result is None else f"shape {np.shape(result)}"
            raise ValueError(f"The gradient function must return θ's shape, {theta.shape}, but returned {got}.")
        return np.array(result, np.float64).reshape(theta.shape), own_cost

    return formula
