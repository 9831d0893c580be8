"""A model beside its data."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from jaxbv.views.plots import style
from jaxbv.views.plots.style import BLUE, CYCLE, GREY, ORANGE, literal, prepared

UPRIGHT_LABELS, TILT = 4, 35  # more labels than that are turned by these degrees
NUMBER_TICKS = 7
CROWDED, MOST_POINTS = 200, 2000
Function = Callable[[np.ndarray], np.ndarray]


def _points(ax: Axes, x: np.ndarray, y: np.ndarray, colour: str = BLUE, marker: str = "o", label: str = "") -> None:
    step = max(math.ceil(len(x) / MOST_POINTS), 1)
    size, alpha = (3, 0.4) if len(x) > CROWDED else (5, 0.8)
    ax.plot(x[::step], y[::step], marker, color=colour, markersize=size, alpha=alpha, label=label)


def _span(values: np.ndarray, margin: float) -> tuple[float, float]:
    pad = margin * (np.ptp(values) or 1)
    return values.min() - pad, values.max() + pad


def line(x: np.ndarray, y: np.ndarray, predict: Function | None, names: Sequence[str], ax: Axes | None) -> Axes:
    """One input: the rows, and the fitted curve if there is one."""
    ax = prepared(ax, *names)
    _points(ax, x, y, label="rows")
    if predict is not None:
        grid = np.linspace(*_span(x, 0.08), 300)
        ax.plot(grid, predict(grid[:, None]), color=ORANGE, linewidth=2, label="fit")
        ax.set_ylim(*_span(y, 0.3))
        style.legend(ax)
    return ax


def residuals(predicted: np.ndarray, y: np.ndarray, name: str, ax: Axes | None) -> Axes:
    ax = prepared(ax, f"predicted {name}", "residual (actual − predicted)")
    _points(ax, predicted, y - predicted)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def against_actual(predicted: np.ndarray, y: np.ndarray, name: str, ax: Axes | None) -> Axes:
    ax = prepared(ax, f"predicted {name}", f"actual {name}")
    _points(ax, predicted, y)
    ax.axline((np.median(y), np.median(y)), slope=1, color=GREY, linestyle=":", linewidth=1)
    return ax


def over_time(predicted: np.ndarray, y: np.ndarray, name: str, ax: Axes | None) -> Axes:
    ax = prepared(ax, "row, in time order", name)
    ax.plot(y, color=BLUE, linewidth=1, label="actual")
    ax.plot(predicted, color=ORANGE, linewidth=1, label="predicted")
    style.legend(ax, loc="best")
    return ax


def boundary(
    X: np.ndarray, codes: np.ndarray, classes: Sequence[str], chances: Function, names: Sequence[str], ax: Axes | None
) -> Axes:
    """Two inputs: the rows by class, and where the likeliest class changes. `chances` gives (class, row)."""
    ax = prepared(ax, *names)
    a, b = np.meshgrid(*(np.linspace(*_span(column, 0.05), 250) for column in X.T))
    p = chances(np.column_stack([a.ravel(), b.ravel()]))
    for k, label in enumerate(classes):
        _points(ax, X[codes == k, 0], X[codes == k, 1], CYCLE[k % len(CYCLE)], "o^sDvP"[k % 6], literal(label, 20))
        lead = p[k] - np.delete(p, k, axis=0).max(0)
        if lead.min() < 0 < lead.max():
            ax.contour(a, b, lead.reshape(a.shape), [0], colors="black", linewidths=1.2)
    style.legend(ax)
    return ax


def calibration(chance: np.ndarray, happened: np.ndarray, w: np.ndarray, what: str, ax: Axes | None) -> Axes:
    """The residuals of a classifier: how often the rows given each probability turned out so."""
    ax = prepared(ax, f"predicted probability of {what}", "share of rows where it was so")
    order = np.flatnonzero(w)[np.argsort(chance[w > 0])]
    bins = np.array_split(order, max(min(10, len(order) // 10), 2))
    ax.plot([0, 1], [0, 1], ":", color=GREY, label="perfectly calibrated")
    means = ([np.average(values[b], weights=w[b]) for b in bins if len(b)] for values in (chance, happened))
    ax.plot(*means, "-o", color=BLUE, label="fit")
    style.legend(ax)
    return ax


def effect(places: np.ndarray | list[str], means: dict[str, np.ndarray], names: Sequence[str], ax: Axes | None) -> Axes:
    """Mean predictions at some of a column's numbers, as a line, or at its categories, as points."""
    ax = prepared(ax, *names)
    x, marks = (np.arange(len(places)), "o") if isinstance(places, list) else (places, "-o")
    for k, (name, values) in enumerate(means.items()):
        ax.plot(
            x, values, marks, color=CYCLE[k % len(CYCLE)], markersize=3 if marks == "-o" else 7, label=literal(name, 20)
        )
    if isinstance(places, list):
        rotation, side = (TILT, "right") if len(places) > UPRIGHT_LABELS else (0, "center")
        ax.set_xticks(x, [literal(place, 16) for place in places], rotation=rotation, ha=side)
        ax.margins(x=0.2 if len(places) <= UPRIGHT_LABELS else 0.05)
    elif places.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(NUMBER_TICKS, integer=not (places % 1).any(), steps=[1, 2, 5, 10]))
    if len(means) > 1:
        style.legend(ax)
    return ax


def around_truth(x: np.ndarray, truth: np.ndarray, mean: np.ndarray, rounds: np.ndarray, ax: Axes | None) -> Axes:
    """Fits to fresh training sets, (round, point). Their spread is the variance, and their mean's miss the bias."""
    ax = prepared(ax, "x", "y")
    lines = ax.plot(x, rounds.T, color=ORANGE, linewidth=0.8, alpha=0.45)
    lines[0].set_label(f"{len(rounds)} of the fits")
    ax.plot(x, mean, color=BLUE, linewidth=2.2, label="mean of all the fits")
    ax.plot(x, truth, "--", color="black", linewidth=1.4, label="truth")
    ax.set_ylim(*_span(truth, 0.45))
    style.legend(ax)
    return ax
