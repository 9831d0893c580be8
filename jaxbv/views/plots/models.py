"""What a model can show without its rows: its cost by step, and its coefficients."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from jaxbv.models.fitting import Fit
from jaxbv.views.page import Figure
from jaxbv.views.plots import style
from jaxbv.views.plots.style import BLUE, CYCLE, GREY, ORANGE, literal, prepared

BARS_SHOWN = 12


def portrait(model: Fit, terms: list[str] | None) -> Figure:
    """Its largest coefficients if its `terms` have names, or else its cost."""
    if not terms:
        return Figure("The cost by step", partial(plot_costs, {"this fit": model}, None))
    return Figure("The largest coefficients, as optimised", partial(_plot_coefficients, model, terms))


def plot_costs(models: Mapping[str, Fit], exact: Fit | None, ax: Axes | None) -> Axes:
    ax = prepared(ax, "step", "cost" if exact is None else "cost above the exact minimum")
    for i, (name, model) in enumerate(models.items()):
        cost = model.history.cost
        values = cost if exact is None else np.maximum(cost - exact.history.cost[-1], 1e-16 * abs(cost[0]))
        ax.plot(values, color=CYCLE[i % len(CYCLE)], marker="o" if len(cost) < 30 else "", label=literal(name))
    if exact is not None:
        ax.set_yscale("log")
    style.legend_below(ax)
    return ax


def _plot_coefficients(model: Fit, names: list[str], ax: Axes | None) -> Axes:
    theta, label = model.theta[1:], "θ"
    if theta.ndim > 1:
        theta = np.sqrt(np.mean(theta**2, axis=1))
        label = f"root mean square of θ over the {'targets' if model.target.names else 'classes'}"
    ax = prepared(ax, label, "")
    largest = np.argsort(np.abs(np.nan_to_num(theta)), kind="stable")[-BARS_SHOWN:]
    largest = largest[theta[largest] != 0]
    ax.barh(np.arange(len(largest)), theta[largest], color=np.where(theta[largest] > 0, BLUE, ORANGE))
    ax.set_yticks(np.arange(len(largest)), [literal(names[term], 24) for term in largest])
    ax.axvline(0, color=GREY, linewidth=1)
    return ax
