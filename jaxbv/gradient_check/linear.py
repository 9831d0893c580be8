"""The verdict on a formula for the linear model's gradient or cost."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxbv.core import gradients
from jaxbv.gradient_check import linear_hints
from jaxbv.gradient_check.linear_trials import NUMERIC_TOLERANCE, Formula, Objective, probe, trial
from jaxbv.gradient_check.result import Counterexample, GradientCheck
from jaxbv.gradient_check.user_function import one_number, with_shape
from jaxbv.gradient_check.view import Comparison, indices

NOT_SMOOTH = "Autodiff differs from finite differences, so the loss is not smooth here, or it overflows."
Function = Callable[..., Any] | None


def check(
    objective: Objective, theta: np.ndarray, lam: np.ndarray, cost: Function, gradient: Function, random_points: bool
) -> GradientCheck:
    """`cost` and `gradient` are the user's. With neither, jaxbv's own formula is checked, if the loss has one."""
    autodiff, size = objective.autodiff(theta, lam)
    numeric, numeric_error = objective.numeric(theta, lam)
    allowed = NUMERIC_TOLERANCE * size + numeric_error
    wrong = ~(np.abs(numeric - autodiff) <= allowed)
    hint, resolution = NOT_SMOOTH if wrong.any() else "", allowed.max()
    analytic = own_cost = counterexample = None
    if cost or gradient or objective.loss.is_built_in:
        formula = _formula(objective, cost, gradient)
        given = trial(objective, formula, theta, lam)
        probes = probe(objective, formula, given)
        analytic, own_cost, resolution = given.analytic, given.own_cost, given.tolerance.max()
        judged = (given, *probes) if random_points else (given,)  # the probes still name a slip
        if failed := next((found for found in judged if found.wrong.any()), None):
            wrong, hint = failed.wrong, linear_hints.for_gradient(objective, probes)
            if failed is not given:
                counterexample = Counterexample(failed.theta, failed.lam, failed.autodiff, failed.analytic)
        if own_cost is not None and not any(found.cost_is_wrong for found in probes):
            probes = probe(objective, formula, given, alike=True)
        if random_points or given.cost_is_wrong:
            hint = f"{hint} {linear_hints.for_cost(objective, given, probes)}".strip()
    value = objective.cost(theta, lam)
    found = GradientCheck(value, autodiff, analytic, numeric, indices(wrong), hint, objective.loss.name, [], [])
    return with_comparison(
        replace(found, counterexample=counterexample, own_cost=own_cost, resolution=float(resolution))
    )


def with_comparison(found: GradientCheck) -> GradientCheck:
    """With its gradients side by side, at the counterexample if there is one."""
    shown, notes = {"autodiff": found.autodiff, "analytic": found.analytic, "numeric": found.numeric}, []
    if other := found.counterexample:
        shown = {"autodiff": other.autodiff, "analytic": other.analytic}
        lam = "one λ a column" if np.ndim(other.lam) else f"λ = {other.lam:.6g}"
        theta = np.array2string(other.theta.ravel(), precision=4, separator=", ", threshold=8)
        notes = [f"The given point passed, but it hides a mistake, which shows with {lam} at the random θ = {theta}:"]
    wrong = np.zeros(found.autodiff.shape, bool)
    for index in found.wrong:
        wrong[index] = True
    shown = {name: gradient for name, gradient in shown.items() if gradient is not None}
    reference = "numeric" if found.analytic is None else "autodiff"
    return replace(found, comparisons=[Comparison("θ", shown, reference, wrong, bool(found.wrong))], notes=notes)


def _formula(objective: Objective, cost: Function, gradient: Function) -> Formula:
    if cost is None and gradient is None:
        return lambda theta, lam: (objective.apply(gradients.gradient, theta, lam), None)

    def formula(theta: np.ndarray, lam: np.ndarray) -> tuple[np.ndarray | None, float | None]:
        own_cost, own_gradient = None, None
        for name, function in (("gradient", gradient), ("cost", cost)):
            if function is None:
                continue
            with jax.enable_x64(True):  # it may use jax.numpy, and may change its arguments in place
                result = function(theta.copy(), objective.with_ones, objective.y.copy(), lam.copy()[()])
            is_pair = isinstance(result, tuple | list) and len(result) == 2 and np.size(result[1]) > 1
            is_pair = is_pair and np.size(result[0]) == 1
            if is_pair or name == "cost":
                own_cost = one_number(result[0] if is_pair else result)
            if own_gradient is None and (is_pair or name == "gradient"):
                own_gradient = with_shape(result[1] if is_pair else result, "θ", theta.shape).astype(np.float64)
        return own_gradient, own_cost

    return formula
