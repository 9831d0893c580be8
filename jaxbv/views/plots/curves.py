"""Errors, costs and coefficients along one axis."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from jaxbv.views.plots import style
from jaxbv.views.plots.style import AXIS_NAMES, BLUE, CYCLE, GREEN, GREY, ORANGE, RED, literal, prepared

NAMED_PATHS = 7
COUNTS_SHOWN, BARS_SHOWN = 10, 12
WILD, HEADROOM = 6, 1.4  # times the lowest error, and the highest of the others


class Band(NamedTuple):
    mean: np.ndarray
    se: np.ndarray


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
    ax = prepared(ax, AXIS_NAMES.get(name, name), f"error ({label})")
    order = np.argsort(values, kind="stable")
    x, failed = values[order], failed[order]
    drawn = []
    for band, colour, text, marker in ((train, BLUE, "training", "s"), (val, ORANGE, "validation ± 1 s.e.", "o")):
        mean, se = np.where(failed, np.nan, band.mean[order]), band.se[order]
        ax.plot(x, mean, color=colour, marker=marker if len(x) <= 40 else "", markersize=4, label=text)
        low = np.where(mean >= 0, np.maximum(mean - se, 0), mean - se)  # a loss that is never negative stops at 0
        ax.fill_between(x, low, mean + se, color=colour, alpha=0.18, linewidth=0)
        drawn += [mean, mean + se]
    _mark_failures(ax, x[failed])
    style.scale_x(ax, "lam" if name == "step" else name, x)  # both are logarithmic
    usable = np.where(failed, np.inf, val.mean[order])
    style.scale_errors(ax, usable, np.concatenate(drawn))
    if name != "size" and np.isfinite(usable).sum() > 2:
        _mark_sides(ax, x, int(np.nanargmin(usable)), ("high variance", "high bias")[:: 1 if name == "lam" else -1])
    style.legend(ax, loc="best", bbox_to_anchor=(0, 0, 1, 0.93))
    return ax


def _mark_failures(ax: Axes, x: np.ndarray) -> None:
    if len(x):
        ax.plot(x, np.full(len(x), 0.9), "x", color=RED, label="did not converge", transform=ax.get_xaxis_transform())


def _mark_sides(ax: Axes, x: np.ndarray, best: int, sides: tuple[str, ...]) -> None:
    ax.axvline(x[best], color=GREY, linestyle=":", linewidth=1, label="lowest validation error")
    words = {"transform": ax.transAxes, "va": "top", "color": GREY, "fontsize": "small"}
    if best > 0:
        ax.text(0.01, 1, f"← {sides[0]}", **words)  # type: ignore[arg-type]
    if best < len(x) - 1:
        ax.text(0.99, 1, f"{sides[1]} →", ha="right", **words)  # type: ignore[arg-type]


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
    style.legend(ax, loc="best")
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
    _mark_failures(ax, values[failed])
    style.scale_x(ax, name, values)
    style.scale_errors(ax, parts["error"], parts["error"])
    style.legend(ax)
    return ax


def history(costs: dict[str, np.ndarray], minimum: float | None, ax: Axes | None) -> Axes:
    ax = prepared(ax, "step", "cost" if minimum is None else "cost above the exact minimum")
    for i, (name, cost) in enumerate(costs.items()):
        values = cost if minimum is None else np.maximum(cost - minimum, 1e-16 * abs(cost[0]))
        ax.plot(values, color=CYCLE[i % len(CYCLE)], marker="o" if len(cost) < 30 else "", label=literal(name))
    if minimum is not None:
        ax.set_yscale("log")
    style.legend(ax)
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
    style.legend(ax)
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


def terms_along_top(ax: Axes, lams: np.ndarray, counts: np.ndarray) -> None:
    """Say above a plot against λ how many terms are in use."""
    shown = np.argsort(lams)[np.unique(np.linspace(0, len(lams) - 1, COUNTS_SHOWN).round().astype(int))]
    top = ax.secondary_xaxis("top")
    top.set_xticks(lams[shown], [f"{count:.0f}" for count in counts[shown]])
    top.set_xticks([], minor=True)
    top.set_xlabel("terms in use")


def without_wild(ax: Axes, values: np.ndarray, errors: np.ndarray) -> Axes:
    """Fit the axis of a plot of `errors` against `values` to the ordinary ones, and mark the others at its top."""
    finite = np.isfinite(errors)
    wild = finite & (errors > WILD * errors[finite].min(initial=np.inf))
    if wild.any():
        ax.set(yscale="linear", ylim=(0, HEADROOM * errors[finite & ~wild].max()))
        at_top: dict = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        ax.plot(values[wild], np.ones(wild.sum()), "^", color=ORANGE, label="off the scale", **at_top)
        style.legend(ax, loc="best", bbox_to_anchor=(0, 0, 1, 0.93))
    return ax
