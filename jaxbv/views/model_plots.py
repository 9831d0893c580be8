"""Choose the picture that shows a model best beside its data."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbv.data.rows import Rows
from jaxbv.data.sparse_rows import SparseRows
from jaxbv.models.fitting import Fit, Outcome
from jaxbv.views.page import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def title(model: Fit) -> str:
    if model.lam is None:
        return model.models.label()
    lam = f"one λ a {'target' if model.target.names else 'term'}" if np.ndim(model.lam) else f"λ = {model.lam:g}"
    return ", ".join(filter(None, [model.models.label(), penalty_name(model.l1_ratio), lam]))


def penalty_name(l1_ratio: float) -> str:
    """Nothing for ridge, which goes without saying."""
    return {0: "", 1: "lasso"}.get(l1_ratio, f"elastic net (l1_ratio {l1_ratio:g})")  # type: ignore[call-overload]


def plot_costs(models: Mapping[str, Fit], exact: Fit | None, ax: "Axes | None") -> "Axes":
    from jaxbv.views.plots import curves

    minimum = None if exact is None else float(exact.history.cost[-1])
    return curves.history({name: model.history.cost for name, model in models.items()}, minimum, ax)


def portrait(model: Fit, terms: list[str] | None) -> Figure:
    """What a model can show without its rows: its largest coefficients if its `terms` have names, or else its cost."""
    from jaxbv.views.plots import curves

    if not terms:
        return Figure("The cost by step", lambda ax: plot_costs({"this fit": model}, None, ax))
    theta = model.theta[1:]
    if theta.ndim == 1:
        return Figure("The largest coefficients, as optimised", partial(curves.coefficients, theta, terms, "θ"))
    over = "targets" if model.target.names else "classes"
    sizes, label = np.sqrt(np.mean(theta**2, axis=1)), f"root mean square of θ over the {over}"
    return Figure("The largest coefficients, as optimised", partial(curves.coefficients, sizes, terms, label))


def plot_fit(model: Fit, data: Rows, ax: "Axes | None") -> "Axes":
    """The curve for one input, the boundary for two, and otherwise the residuals or the calibration."""
    from jaxbv.views.plots import fits

    y, target, names = data.y, model.target, model.encoder.inputs
    X: Any = data.source.matrix if isinstance(data.source, SparseRows) and len(names) > 2 else data.source.take()
    numeric = not any(model.encoder.categories)

    def chances(X: np.ndarray) -> np.ndarray:
        return target.probabilities(model.predictor(X))

    if target.names:
        ax = fits.residuals(model.response(X).ravel(), y.T.ravel(), "value, of every target", ax)
    elif target.classes is None and numeric and len(names) == 1:
        ax = fits.line(X[:, 0], y, model.response, (names[0], target.name), ax)
    elif target.classes is None:
        ax = fits.residuals(model.response(X), y, target.name, ax)
    elif numeric and len(names) == 2:
        ax = fits.boundary(X, y, [f"{target.name} = {label}" for label in target.classes], chances, names, ax)
    else:
        ax = plot_calibration(model.outcome(data), ax)
    ax.set_title(title(model))
    return ax


def plot_calibration(outcome: Outcome, ax: "Axes | None") -> "Axes":
    from jaxbv.views.plots import fits

    target, y, w = outcome.target, outcome.y, outcome.w
    assert target.classes is not None
    p = target.probabilities(outcome.linear)
    if len(target.classes) == 2:
        return fits.calibration(p[1], y, w, f"{target.name} = {target.classes[1]}", ax)
    return fits.calibration(p.max(0), p.argmax(0) == y, w, "the likeliest class", ax)
