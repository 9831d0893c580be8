"""Forecasts, the parts of an error, costs and coefficients, each along one axis."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from jaxbv.views.plots import along, style
from jaxbv.views.plots.along import Band as Band
from jaxbv.views.plots.style import AXIS_NAMES, BLUE, CYCLE, GREEN, GREY, ORANGE, RED, literal, prepared

NAMED_PATHS = 7
BARS_SHOWN = 12
WILD, HEADROOM = 6, 1.4  # times the lowest error, and the highest of the others


class Projection(NamedTuple):
    label: str
    rows: np.ndarray
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray


def errors(
    name: str, values: np.ndarray, train: Band, val: Band, failed: np.ndarray, label: str, ax: Axes | None
) -> Axes:
    """Training and validation error, each within one standard error, against the axis `name`."""
    return along.draw(name, values, [along.Curve(train, val, failed)], f"error ({label})", ax)


def forecast(ax: Axes, projections: list[Projection], floor: float) -> Axes:
    """Carry on the learning curve that is already on `ax`."""
    for projection, colour in zip(projections, (RED, GREEN), strict=False):
        ax.plot(projection.rows, projection.error, "--", color=colour, label=projection.label)
        ax.fill_between(projection.rows, projection.low, projection.high, color=colour, alpha=0.15, linewidth=0)
        if not ax.get_autoscaley_on():
            style.raise_top(ax, np.max(projection.high, initial=0, where=np.isfinite(projection.high)))
    ax.axhline(floor, color=GREY, linestyle=":", linewidth=1, label="noise floor")
    ax.set_xscale("log")
    low, high = ax.dataLim.intervalx
    ax.set_xlim(low / 1.1, high * 1.05)
    style.plain_log(ax.xaxis, high / low)
    style.legend_below(ax)
    return ax


def decomposition(
    name: str, values: np.ndarray, parts: dict[str, np.ndarray], failed: np.ndarray, label: str, ax: Axes | None
) -> Axes:
    """`parts` holds "error", "bias²", "variance" and "noise"."""
    ax = prepared(ax, AXIS_NAMES[name], f"error ({label})")
    order = np.argsort(values, kind="stable")
    looks = zip(("black", BLUE, ORANGE, GREY), ("-o", "-s", "-^", ":"), strict=True)
    for (text, part), (colour, line) in zip(parts.items(), looks, strict=True):
        ax.plot(values[order], part[order], line, color=colour, markersize=4, label=text)
    along.mark_failures(ax, values[failed])
    style.scale_x(ax, name, values)
    style.scale_errors(ax, parts["error"], parts["error"])
    style.legend_below(ax)
    return ax


def history(costs: dict[str, np.ndarray], minimum: float | None, ax: Axes | None) -> Axes:
    ax = prepared(ax, "step", "cost" if minimum is None else "cost above the exact minimum")
    for i, (name, cost) in enumerate(costs.items()):
        values = cost if minimum is None else np.maximum(cost - minimum, 1e-16 * abs(cost[0]))
        ax.plot(values, color=CYCLE[i % len(CYCLE)], marker="o" if len(cost) < 30 else "", label=literal(name))
    if minimum is not None:
        ax.set_yscale("log")
    style.legend_below(ax)
    return ax


def paths(lams: np.ndarray, theta: np.ndarray, names: list[str], ax: Axes | None) -> Axes:
    """`theta` is (lam, term). The largest terms are named."""
    ax = prepared(ax, "λ", "θ")
    order = np.argsort(lams)
    ranked = np.argsort(-np.abs(np.nan_to_num(theta)).mean(0))
    ax.plot(lams[order], theta[order][:, ranked[NAMED_PATHS:]], color="#cccccc", linewidth=0.8)
    for term, colour in zip(ranked[:NAMED_PATHS], CYCLE, strict=False):
        ax.plot(lams[order], theta[order, term], color=colour, label=literal(names[term], 30))
    style.scale_x(ax, "lam", lams)
    style.legend_below(ax)
    return ax


def coefficients(theta: np.ndarray, names: list[str], label: str, ax: Axes | None) -> Axes:
    """A bar for each of the largest."""
    ax = prepared(ax, label, "")
    largest = np.argsort(np.abs(np.nan_to_num(theta)), kind="stable")[-BARS_SHOWN:]
    largest = largest[theta[largest] != 0]
    ax.barh(np.arange(len(largest)), theta[largest], color=np.where(theta[largest] > 0, BLUE, ORANGE))
    ax.set_yticks(np.arange(len(largest)), [literal(names[term], 24) for term in largest])
    ax.axvline(0, color=GREY, linewidth=1)
    return ax


def without_wild(ax: Axes, values: np.ndarray, errors: np.ndarray) -> Axes:
    """Fit the axis of a plot of `errors` against `values` to the ordinary ones, and mark the others at its top."""
    finite = np.isfinite(errors)
    wild = finite & (errors > WILD * errors[finite].min(initial=np.inf))
    if wild.any():
        ax.set(yscale="linear", ylim=(0, HEADROOM * errors[finite & ~wild].max()))
        at_top: dict = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        ax.plot(values[wild], np.ones(wild.sum()), "^", color=ORANGE, label="off the scale", **at_top)
        style.legend_below(ax)
    return ax
