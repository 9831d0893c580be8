"""`check_gradient`: autodiff, a hand-derived formula and finite differences, side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.analysis import arrays, frames, functions
from jaxbv.analysis.target import loss_of
from jaxbv.core import gradients
from jaxbv.core.cost import Design, cost
from jaxbv.core.losses import Loss, LossLike

ROWS_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck:
    """Each gradient has the shape of θ.

    Attributes:
        analytic: the user's formula, or jaxbv's. None for a custom loss with no formula given.
        wrong: the indices of the components that disagree with autodiff.
        hint: what the disagreement suggests.
    """

    cost: float
    autodiff: np.ndarray
    analytic: np.ndarray | None
    numeric: np.ndarray
    wrong: list[Any]
    hint: str
    loss: str

    @property
    def ok(self) -> bool:
        return not self.wrong and not self.hint

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"Cost {self.cost:.9g} ({self.loss} loss)", f"{'':10}{'autodiff':>18}{'analytic':>18}{'numeric':>18}"]
        places: list[Any] = [at[0] if len(at) == 1 else at for at in np.ndindex(self.autodiff.shape)]
        shown = sorted(sorted(places, key=lambda at: at not in self.wrong)[:ROWS_SHOWN])
        for at in shown:
            analytic = "-" if self.analytic is None else f"{self.analytic[at]:.9g}"
            mark = "  <- wrong" if at in self.wrong else ""
            lines.append(f"{_name(at):10}{self.autodiff[at]:18.9g}{analytic:>18}{self.numeric[at]:18.9g}{mark}")
        if len(places) > len(shown):
            lines.append(f"... and {len(places) - len(shown)} more components")
        if self.wrong:
            more = f" and {len(self.wrong) - 8} more" if len(self.wrong) > 8 else ""
            lines.append(f"The gradients disagree at {', '.join(map(_name, self.wrong[:8]))}{more}.")
        return "\n".join([*lines, "The gradients agree." if self.ok else self.hint]).strip()


def _name(at: Any) -> str:
    return f"θ[{str(at).strip('()')}]"


def _measurements(theta: Array, lam: Array, design: Design, loss: Loss) -> Array:
    """Autodiff, the size of the terms that it sums, finite differences, and the error of those."""

    def at(theta: Array) -> Array:
        return cost(theta, lam, design, loss)

    value, autodiff = jax.value_and_grad(at)(theta)
    prediction, columns = theta @ design.columns, jnp.abs(design.columns)
    row_slopes = jax.grad(lambda p: loss.fn(p, design.y).sum())
    slope, rounding = jax.jvp(row_slopes, (prediction,), (1e-6 * jnp.abs(theta) @ columns,))
    size = (design.share * (jnp.abs(slope) + jnp.abs(rounding) + 1e-7)) @ columns.T + jnp.abs(autodiff)

    # A step for each component that moves the predictions alike, whatever its column's units.
    reach = columns.max(1)
    steps = 1e-5 * (1 + jnp.abs(prediction).mean() * loss.location) / jnp.where(reach > 0, reach, 1)

    def differences(i: Array) -> tuple[Array, Array]:
        step = jnp.broadcast_to(steps, theta.shape).ravel()[i]
        move = jnp.zeros(theta.size).at[i].set(step).reshape(theta.shape)
        near, far = ((at(theta + k * move) - at(theta - k * move)) / (2 * k * step) for k in (1, 4))
        noise = 16 * jnp.finfo(theta.dtype).eps * (jnp.abs(value) + jnp.sum(size * jnp.abs(theta))) / step
        return near, jnp.abs(near - far) + noise

    numeric, doubt = (part.reshape(theta.shape) for part in lax.map(differences, jnp.arange(theta.size)))
    return jnp.stack([autodiff, size, numeric, doubt])


def check_gradient(
    theta: Any,
    X: Any,
    y: Any,
    *,
    lam: Any = 0.0,
    loss: LossLike = "squared",
    gradient: Callable[..., Any] | None = None,
) -> GradientCheck:
    """Compare three gradients of `cost` at `theta`, in float64. Print the result to see them side by side.

    Args:
        gradient: the user's own formula, `gradient(theta, X1, y, lam)`, checked in place of jaxbv's. It gets NumPy
            float64, with a first column of ones in X1, and returns the gradient or (cost, gradient).
    """
    frames.check_row_order({"X": X, "y": y})
    theta, X, y, lam = (arrays.as_array(a, name) for a, name in ((theta, "theta"), (X, "X"), (y, "y"), (lam, "lam")))
    value = float(functions.cost(theta, X, y, lam, loss))
    theta, X, y, lam = (np.squeeze(a, 1) if a.shape[1:] == (1,) else a for a in (theta, X, y, lam))
    theta, X, y, lam = (a.astype(np.float64) for a in (theta, X, y, lam))
    measured = functions.apply(_measurements, theta, X, y, lam, loss, None)
    autodiff, size, numeric, doubt = np.moveaxis(measured, -1, 0)

    analytic, own_cost = None, None
    if gradient is not None:
        analytic, own_cost = _call(gradient, theta, X, y, lam)
    elif gradients.has_formula(loss_of(loss)):
        analytic = functions.analytic_gradient(theta, X, y, lam, loss)

    def agrees(other: np.ndarray) -> np.ndarray:
        return np.abs(other - autodiff) <= 1e-8 * size

    unsmooth = ~(np.abs(numeric - autodiff) <= 1e-6 * size + doubt)
    bad, hint = unsmooth, ""
    if analytic is not None and not agrees(analytic).all():
        bad = ~agrees(analytic)
        penalty = (lam * theta.T[..., 1:] / len(y)).T
        penalty, intercept = np.concatenate([0 * theta[:1], penalty]), np.zeros_like(theta)
        intercept[0] = np.mean(lam) * theta[0] / len(y)
        slips = {
            "The formula penalises the intercept: θ[0] takes no λ term.": analytic - intercept,
            "The formula leaves out the penalty's term, (λ/m) θ.": analytic + penalty,
            "The penalty's term is not divided by m.": analytic - (len(y) - 1) * penalty,
            "The penalty's term is off by a factor of 2.": analytic - penalty,
            "The penalty's term is halved: the 2 of λ/2m cancels.": analytic + penalty / 2,
            "The formula is not divided by m.": analytic / len(y),
            "The formula is twice the gradient: the cost has a factor of 1/2.": analytic / 2,
            "The sign is reversed.": -analytic,
        }
        hint = next((words for words, mended in slips.items() if agrees(mended).all()), "")
    elif unsmooth.any():
        hint = "Autodiff differs from finite differences, so the loss is not smooth here, or it overflows."
    if own_cost is not None and not abs(own_cost - value) <= 1e-8 * abs(value) + 1e-14:
        hint = f"{hint} The function's cost is {own_cost:.9g}, but should be {value:.9g}.".strip()
    wrong = [at[0] if len(at) == 1 else tuple(at) for at in np.argwhere(bad).tolist()]
    return GradientCheck(value, autodiff, analytic, numeric, wrong, hint, loss_of(loss).name)


def _call(gradient: Callable[..., Any], theta: Any, X: Any, y: Any, lam: Any) -> tuple[np.ndarray, float | None]:
    with jax.enable_x64(True):  # the formula may itself be written with jax.numpy
        result = gradient(theta.copy(), np.column_stack([np.ones(len(X)), X]), y.copy(), lam.copy()[()])
    own_cost = None
    if isinstance(result, tuple | list) and len(result) == 2 and np.size(result[0]) == 1 < np.size(result[1]):
        own_cost, result = float(np.ravel(result[0])[0]), result[1]
    if result is None or np.squeeze(result).shape != theta.shape:
        got = "None" if result is None else f"shape {np.shape(result)}"
        raise ValueError(f"The gradient function must return θ's shape, {theta.shape}, but returned {got}.")
    return np.asarray(result, np.float64).reshape(theta.shape), own_cost
