"""`cost`, `analytic_gradient` and `solve`: pure functions of a design matrix, for jit, grad and vmap."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxbv.api import evaluation
from jaxbv.core import cost as core
from jaxbv.core import gradients
from jaxbv.core.cost import Design
from jaxbv.core.losses import Loss, LossLike
from jaxbv.grid import loss_checks
from jaxbv.inputs.target import checked, loss_of
from jaxbv.solvers.lbfgs.implicit import minimiser, search
from jaxbv.solvers.solution import ConvergenceWarning, Status
from jaxbv.text.messages import warn


def cost(
    theta: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """J(θ) = (1/m) Σ loss(θ₀ + xᵢ·θ₁:, yᵢ) + (λ/2m) Σ θ₁:², with m = Σw.

    Args:
        theta: (1 + inputs,), the intercept first. Above two classes, (1 + inputs, classes).
        X: (rows, inputs) or (rows,), used as it is, without a column of ones.
        y: (rows,). Under logistic loss 0 or 1, and above two classes one-hot, (rows, classes).
        lam: a scalar, or one for each column of X.
        loss: a name, a function (prediction, y), or a `Loss`.
        sample_weight: one for each row.

    Returns:
        A JAX scalar in JAX's dtype or, given no JAX array, a NumPy float64.

    Example:
        >>> value = jaxbv.cost([1, 1, 1], X, y, lam=1)
    """
    return evaluation.apply(core.cost, theta, X, y, lam, loss, sample_weight)


def analytic_gradient(
    theta: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The gradient of `cost` from the hand-derived formula.

    Args:
        theta, X, y, lam, loss, sample_weight: as for `cost`. The loss must be one that has a name.

    Returns:
        An array in the shape of `theta`: JAX's if any argument is, and otherwise NumPy's.

    Example:
        >>> gradient = jaxbv.analytic_gradient([1, 1, 1], X, y, lam=1)
    """
    if not loss_of(loss).is_built_in:
        raise ValueError("There is no hand-derived gradient for a custom loss. Use jax.grad(jaxbv.cost).")
    return evaluation.apply(gradients.gradient, theta, X, y, lam, loss, sample_weight)


def solve(
    X: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike = 0.0,
    loss: LossLike = "squared",
    sample_weight: ArrayLike | None = None,
    *,
    l1_ratio: float = 0.0,
) -> Any:
    """The θ that minimises `cost`, differentiable in X, y, `lam` and the weights by the implicit function theorem.

    Args:
        X: (rows, inputs) or (rows,), used as it is, without a column of ones.
        y: (rows,). Under logistic loss 0 or 1, and above two classes one-hot, (rows, classes).
        lam: a scalar, or one for each column of X.
        loss: a name, a function (prediction, y), or a `Loss`.
        sample_weight: one for each row.
        l1_ratio: must be 0. For the lasso or the elastic net, use `fit`.

    Returns:
        θ, the intercept first. Where no minimum is found, θ and its derivatives are NaN. Where θ is not unique, it is
        the one of least norm, and its derivatives are NaN.

    Example:
        >>> theta = jaxbv.solve(X, y, lam=1)
    """
    refuse_l1(l1_ratio, "solve differentiates the minimum through its zero gradient")
    loss = checked(loss_of(loss))
    if not loss_checks.reads_tracers(loss):
        loss_checks.refuse_mixed_rows(loss)
    theta = evaluation.apply(_minimise, None, X, y, lam, loss, sample_weight)
    if isinstance(theta, np.ndarray) and np.isnan(theta).any():
        status = evaluation.apply(_status, None, X, y, lam, loss, sample_weight)
        cause = Status(loss_checks.with_causes(status, np.array(np.nan), loss, np.asarray(y, float)).item())
        warn(f"θ is NaN, since the fit did not converge: {cause.reason}.", ConvergenceWarning)
    return theta


def refuse_l1(l1_ratio: float, need: str) -> None:
    """`need` says why the caller needs a smooth cost."""
    if l1_ratio != 0:
        raise ValueError(
            f"{need}, but an L1 penalty has no gradient where a term is 0. Leave out l1_ratio, or use "
            "fit(X, y, lam=..., l1_ratio=...), whose .converged says that the optimality conditions hold."
        )


def _minimise(_: None, lam: Array, design: Design, loss: Loss) -> Array:
    return minimiser(jnp.broadcast_to(lam, len(design.columns) - 1), design, loss)


def _status(_: None, lam: Array, design: Design, loss: Loss) -> Array:
    return search(jnp.broadcast_to(lam, len(design.columns) - 1), design, loss)[1]
