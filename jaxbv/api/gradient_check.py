"""`check_gradient`: autodiff, a hand-derived formula and finite differences, side by side."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

import jaxbv.results  # noqa: F401  It registers how results are pickled.
from jaxbv.api import functions
from jaxbv.core.losses import LossLike
from jaxbv.gradient_check import linear, pytree
from jaxbv.gradient_check.result import GradientCheck
from jaxbv.gradient_check.user_function import UserFunction
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.target import checked, loss_of
from jaxbv.runtime.scope import precision

PyTree = object  # an array, or dictionaries, lists and other JAX containers of them


def check_gradient(
    theta: PyTree,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    cost: Callable[..., Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    random_points: bool = True,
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
        random_points: False judges `theta` alone, as a formula needs that holds only on a set of points, such as the
            symmetric matrices.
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
    if (X is None) != (y is None) or (X is None and cost is None):
        raise ValueError("Pass X and y to check the linear model, or cost= alone for a function of your own.")
    if X is None and (np.any(lam) or loss != "squared"):
        raise ValueError("lam= and loss= belong to the linear model, which needs X and y. Put them inside your cost.")
    with precision(np.float64), jax.core.eval_context(), np.errstate(all="ignore"):  # a step may leave the domain
        if X is None and cost is not None:
            return pytree.check(UserFunction.of(theta, cost, gradient), random_points)
        start, inputs, target, penalty = _checked_arrays(theta, X, y, lam, loss)
        model = linear.LinearModel(inputs, target, checked(loss_of(loss)), cost, gradient)
        return linear.check(model, start, penalty, random_points)


def _checked_arrays(theta: Any, X: Any, y: Any, lam: Any, loss: LossLike) -> list[np.ndarray]:
    frames.check_row_order({"X": X, "y": y})
    theta, X, y, lam = (arrays.as_array(a, name) for a, name in ((theta, "theta"), (X, "X"), (y, "y"), (lam, "lam")))
    functions.cost(theta, X, y, lam, loss)  # checks the arguments
    theta, y, lam = (np.squeeze(a, 1) if a.shape[1:] == (1,) else a for a in (theta, y, lam))
    return [a.astype(np.float64) for a in (theta, X, y, lam)]
