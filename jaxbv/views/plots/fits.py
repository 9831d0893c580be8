"""A model beside its data."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from jaxbv.data.rows import Rows
from jaxbv.models.fitting import Fit, Outcome
from jaxbv.views.plots import style
from jaxbv.views.plots.style import BLUE, CYCLE, GREY, ORANGE, literal, prepared
from jaxbv.views.summaries import title

CROWDED, MOST_POINTS = 200, 2000
Function = Callable[[np.ndarray], np.ndarray]


def plot_fit(model: Fit, data: Rows, ax: Axes | None) -> Axes:
    """The curve for one input, the boundary for two, and otherwise the residuals or the calibration."""
    target, names, is_numeric = model.target, model.encoder.inputs, not any(model.encoder.categories)
    if target.classes is None and is_numeric and len(names) == 1 and not target.names:
        ax = line(data.source.take()[:, 0], data.y, model.response, (names[0], target.name), ax)
    elif target.classes is None:
        predicted = np.concatenate([model.response(block) for block in data.source.blocks()], axis=-1)
        ax = _residuals(
            predicted.ravel(), data.y.T.ravel(), "value, of every target" if target.names else target.name, ax
        )
    elif is_numeric and len(names) == 2:
        ax = _boundary(model, data.source.take(), data.y, ax)
    else:
        ax = calibration(model.outcome(data), ax)
    ax.set_title(title(model))
    return ax


def plot_outcome(outcome: Outcome, ax: Axes | None) -> Axes:
    """The residuals, or the calibration."""
    if outcome.target.classes is not None:
        return calibration(outcome, ax)
    return _residuals(outcome.target.response(outcome.linear), outcome.y, outcome.target.name, ax)


def _points(ax: Axes, x: np.ndarray, y: np.ndarray, colour: str = BLUE, marker: str = "o", label: str = "") -> None:
    step = max(math.ceil(len(x) / MOST_POINTS), 1)
    size, alpha = (3, 0.4) if len(x) > CROWDED else (5, 0.8)
    ax.plot(x[::step], y[::step], marker, color=colour, markersize=size, alpha=alpha, label=label)


def span(values: np.ndarray, margin: float) -> tuple[float, float]:
    pad = margin * (np.ptp(values) or 1)
    return values.min() - pad, values.max() + pad


def line(x: np.ndarray, y: np.ndarray, predict: Function | None, names: Sequence[str], ax: Axes | None) -> Axes:
    """One input: the rows, and the fitted curve if there is one."""
    ax = prepared(ax, *names)
    _points(ax, x, y, label="rows")
    if predict is not None:
        grid = np.linspace(*span(x, 0.08), 300)
        ax.plot(grid, predict(grid[:, None]), color=ORANGE, linewidth=2, label="fit")
        ax.set_ylim(*span(y, 0.3))
        style.legend(ax)
    return ax


def _residuals(predicted: np.ndarray, y: np.ndarray, name: str, ax: Axes | None) -> Axes:
    ax = prepared(ax, f"predicted {name}", "residual (actual − predicted)")
    _points(ax, predicted, y - predicted)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


def against_actual(predicted: np.ndarray, y: np.ndarray, name: str, ax: Axes | None) -> Axes:
    ax = prepared(ax, f"predicted {name}", f"actual {name}")
    _points(ax, predicted, y)
    ax.axline((np.median(y), np.median(y)), slope=1, color=GREY, linestyle=":", linewidth=1)
    return ax


def _boundary(model: Fit, X: np.ndarray, codes: np.ndarray, ax: Axes | None) -> Axes:
    """Two inputs: the rows by class, and where the likeliest class changes."""
    ax, target = prepared(ax, *model.encoder.inputs), model.target
    assert target.classes is not None
    a, b = np.meshgrid(*(np.linspace(*span(column, 0.05), 250) for column in X.T))
    p = target.probabilities(model.predictor(np.column_stack([a.ravel(), b.ravel()])))  # (class, point)
    for k, label in enumerate(f"{target.name} = {name}" for name in target.classes):
        _points(ax, X[codes == k, 0], X[codes == k, 1], CYCLE[k % len(CYCLE)], "o^sDvP"[k % 6], literal(label, 20))
        lead = p[k] - np.delete(p, k, axis=0).max(0)
        if lead.min() < 0 < lead.max():
            ax.contour(a, b, lead.reshape(a.shape), [0], colors="black", linewidths=1.2)
    style.legend(ax)
    return ax


def calibration(outcome: Outcome, ax: Axes | None) -> Axes:
    """The residuals of a classifier: how often the rows given each probability turned out so."""
    target, y, w = outcome.target, outcome.y, outcome.w
    assert target.classes is not None
    p = target.probabilities(outcome.linear)
    if len(target.classes) == 2:
        chance, happened, what = p[1], y, f"{target.name} = {target.classes[1]}"
    else:
        chance, happened, what = p.max(0), p.argmax(0) == y, "the likeliest class"
    ax = prepared(ax, f"predicted probability of {what}", "share of rows where it was so")
    order = np.flatnonzero(w)[np.argsort(chance[w > 0])]
    bins = np.array_split(order, max(min(10, len(order) // 10), 2))
    ax.plot([0, 1], [0, 1], ":", color=GREY, label="perfectly calibrated")
    means = ([np.average(values[b], weights=w[b]) for b in bins if len(b)] for values in (chance, happened))
    ax.plot(*means, "-o", color=BLUE, label="fit")
    style.legend(ax)
    return ax


def by_threshold(outcome: Outcome, label: int, ax: Axes | None) -> Axes:
    """Precision and recall, if each row with at least that probability of the class is taken to be in it."""
    target, w = outcome.target, outcome.w
    assert target.classes is not None
    thresholds, rank = np.unique(-target.probabilities(outcome.linear)[label][w > 0], return_inverse=True)
    taken, caught = (np.bincount(rank, weights[w > 0]).cumsum() for weights in (w, w * (outcome.y == label)))
    ax = prepared(ax, f"threshold on the probability of {target.name} = {target.classes[label]}", "share")
    ax.plot(-thresholds, caught / taken, color=BLUE, label="precision", drawstyle="steps-pre")
    ax.plot(-thresholds, caught / caught[-1], "--", color=ORANGE, label="recall", drawstyle="steps-pre")
    ax.set_ylim(-0.02, 1.02)
    style.legend(ax)
    return ax
