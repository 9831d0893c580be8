"""`check_gradient`: autodiff, a hand-derived formula and finite differences, side by side."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, overload

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api import functions
from jaxbv.core import gradients
from jaxbv.core.losses import LOGISTIC, SOFTMAX, LossLike
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.target import loss_of
from jaxbv.results.gradient_check import Counterexample, GradientCheck, places
from jaxbv.results.promotion import promoted
from jaxbv.results.tree_check import TreeCheck
from jaxbv.runtime.scope import precision
from jaxbv.study import tree_trials
from jaxbv.study.gradient_trials import NUMERIC_TOLERANCE, Formula, Objective, probe, trial
from jaxbv.study.tree_function import TreeFunction
from jaxbv.views import gradient_hints

PyTree = object  # an array, or dictionaries, lists and other JAX containers of them

NOT_SMOOTH = "Autodiff differs from finite differences, so the loss is not smooth here, or it overflows."


@overload
def check_gradient(
    theta: PyTree, *, cost: Callable[[Any], Any], gradient: Callable[[Any], Any] | None = None
) -> TreeCheck: ...


@overload
def check_gradient(
    theta: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    *,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    cost: Callable[..., Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    l1_ratio: float = 0.0,
) -> GradientCheck: ...


def check_gradient(
    theta: PyTree,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    cost: Callable[..., Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    l1_ratio: float = 0.0,
) -> GradientCheck:
    """Compare a gradient with autodiff and finite differences, in float64. Print the result to see where they part.

    With X and y, the function is the linear model's, `jaxbv.cost`. A mistake can vanish at one point, as a wrong
    penalty does at λ = 0. So a formula must also be right at a random θ: with λ = 0, with λ > 0, and with a λ so large
    that the penalty outweighs the data.

    Without them, the function is `cost`, of any pytree. The gradient must also be right at a random point nearby, which
    alone decides if the given one is at a kink. Plain NumPy is checked by finite differences alone.

    Args:
        theta: where to check. With X and y, as for `jaxbv.cost`. Otherwise an array, or any pytree of arrays.
        X, y, lam, loss: as for `jaxbv.cost`.
        cost: the user's own. With X and y, `cost(theta, X1, y, lam)`, which is checked against jaxbv's, and returns the
            cost or (cost, gradient). Without them, `cost(params)`, which returns a number.
        gradient: the user's own, with the same arguments. It returns the gradient, in the shape of `theta`, or (cost,
            gradient). X1 has a first column of ones. None checks jaxbv's formula or, without X and y, autodiff.
        l1_ratio: must be 0, since an L1 penalty has no gradient to check.

    Returns:
        A `GradientCheck`, which is true if all agree. `.wrong` names the entries that do not.

    Example:
        >>> assert jaxbv.check_gradient([1, 1, 1], X, y, lam=1)
        >>> params = {"w": X[0], "b": 0.5}
        >>> def cost(p):
        ...     return p["b"] * (p["w"] ** 2).sum()
        >>> def gradient(p):
        ...     return {"w": p["b"] * p["w"], "b": (p["w"] ** 2).sum()}
        >>> assert jaxbv.check_gradient(params, cost=cost, gradient=gradient).wrong_leaves == ["params['w']"]
    """
    functions.refuse_l1(l1_ratio, "check_gradient compares gradients")
    for name, function in (("cost", cost), ("gradient", gradient)):
        if function is not None and not callable(function):
            raise ValueError(f"{name}= must be a function, since it is tried at several points.")
    if X is not None and y is not None:
        return _of_linear_model(theta, X, y, lam, loss, cost, gradient)
    if X is not None or y is not None or cost is None:
        raise ValueError("Pass X and y to check the linear model, or cost= alone for a function of your own.")
    if np.any(lam) or loss != "squared":
        raise ValueError("lam= and loss= belong to the linear model, which needs X and y. Put them inside your cost.")
    with precision(np.float64):
        return promoted(TreeCheck, tree_trials.run(TreeFunction.of(theta, cost, gradient)))


def _of_linear_model(
    theta: Any, X: Any, y: Any, lam: Any, loss: LossLike, cost: Callable[..., Any] | None, gradient: Any
) -> GradientCheck:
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
    if gradient is not None or cost is not None:
        check = _with_formula(check, objective, _users_formula(cost, gradient, objective), theta, lam)
        is_only_a_cost = gradient is None and not _is_pair(_called(cost, objective, theta, lam))
        return replace(check, analytic=None) if is_only_a_cost else check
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
    if given.own_cost is not None and not any(found.cost_is_wrong for found in probes):
        probes = probe(objective, formula, given, alike=True)
    hint = f"{check.hint} {gradient_hints.for_cost(objective, given, probes)}".strip()
    return replace(check, analytic=given.analytic, hint=hint, own_cost=given.own_cost)


def _own_formula(objective: Objective) -> Formula:
    return lambda theta, lam: (functions.analytic_gradient(theta, objective.X, objective.y, lam, objective.loss), None)


def _called(function: Any, objective: Objective, theta: np.ndarray, lam: np.ndarray) -> Any:
    # It may be written with jax.numpy, and may change its arguments in place.
    with jax.enable_x64(True):
        return function(theta.copy(), objective.with_ones, objective.y.copy(), lam.copy()[()])


def _is_pair(result: Any) -> bool:
    """Whether it is (cost, gradient)."""
    return isinstance(result, tuple | list) and len(result) == 2 and np.size(result[0]) == 1 < np.size(result[1])


def _users_formula(cost: Any, gradient: Any, objective: Objective) -> Formula:
    """Where the user gives only a cost, autodiff stands in for the gradient."""

    def formula(theta: np.ndarray, lam: np.ndarray) -> tuple[np.ndarray, float | None]:
        own_cost, own_gradient = None, None
        if cost is not None:
            result = _called(cost, objective, theta, lam)
            value, own_gradient = result if _is_pair(result) else (result, objective.autodiff(theta, lam)[0])
            own_cost = _one_number(value)
        if gradient is not None:
            result = _called(gradient, objective, theta, lam)
            value, own_gradient = result if _is_pair(result) else (None, result)
            own_cost = _one_number(value) if own_cost is None and value is not None else own_cost
        if own_gradient is None or np.squeeze(own_gradient).shape != theta.shape:
            raise ValueError(
                f"The gradient function must return θ's shape, {theta.shape}, but returned {_shown(own_gradient)}."
            )
        return np.array(own_gradient, np.float64).reshape(theta.shape), own_cost

    return formula


def _one_number(cost: Any) -> float:
    if cost is None or np.size(cost) != 1:
        raise ValueError(f"The cost function must return one number, but returned {_shown(cost)}.")
    return float(np.ravel(cost)[0])


def _shown(result: Any) -> str:
    return "None" if result is None else f"shape {np.shape(result)}"
