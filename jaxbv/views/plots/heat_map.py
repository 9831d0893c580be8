"""The validation error, or a score, over a sweep's first axis and λ."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from jaxbv.sweeps.errors import SweepErrors
from jaxbv.text.messages import as_typed
from jaxbv.views.cells import axes_of, describe_cell
from jaxbv.views.plots import style
from jaxbv.views.plots.style import MOST_TICKS, RED
from jaxbv.views.words import Unit

WIDEST = 5  # the colours span at most this factor


def _fence(errors: np.ndarray) -> float:
    """Where the wild cells begin: twice as far above the median as the best cell is below it."""
    return float(3 * np.median(errors) - 2 * errors.min()) if len(errors) else np.inf


def _colours(errors: np.ndarray, higher_is_better: bool) -> tuple[Normalize, str]:
    """The scale of finite `errors`, and which end of it some lie beyond. It is spent near the best."""
    low, high = (errors.min(), errors.max()) if len(errors) else (1, 1)
    if higher_is_better:
        bottom = max(low, -_fence(-errors))
        bottom = bottom if bottom < high else low
        return Normalize(bottom, high), "min" if low < bottom else "neither"
    if low <= 0:
        return Normalize(), "neither"
    top = max(min(high, WIDEST * low, _fence(errors)), 1.001 * low)
    return LogNorm(low, top), "max" if high > top else "neither"


def _tick(value: Any) -> str:
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):g}"
    return style.literal(as_typed(value), style.TICK_LETTERS)


def heat_map(sweep: SweepErrors, size: int, metric: str | None, unit: Unit, ax: Axes | None) -> Axes:
    """At that place on the axis of sizes."""
    family, higher_is_better = sweep.models.family, metric is not None and sweep.readings[metric].higher_is_better
    means = unit.of(sweep.mean_val) if metric is None else sweep.mean_scores[metric]
    label = f"validation error ({unit.name})" if metric is None else f"validation {metric}"
    first, second, _ = axes_of(sweep).values()
    (_, rows, row_places), (_, columns, column_places) = (
        np.unique(style.positions(axis.values), return_index=True, return_inverse=True) for axis in (first, second)
    )
    cells = np.ma.masked_invalid(np.where(sweep.failed, np.nan, means)[..., size][np.ix_(rows, columns)])

    ax = style.prepared(ax, style.axis_label(family, second.name), style.axis_label(family, first.name))
    figure: Any = ax.figure
    norm, beyond = _colours(cells.compressed(), higher_is_better)
    image = ax.imshow(cells, cmap="viridis" if higher_is_better else "viridis_r", norm=norm, origin="lower")
    bar = figure.colorbar(image, ax=ax, label=style.literal(label), extend=beyond)
    if isinstance(norm, LogNorm):
        style.plain_log(bar.ax.yaxis, np.divide(*image.get_clim()[::-1]))
    if cells.count():
        if sweep.sizes[size] == sweep.sizes.max():  # `best` looks only there, and has its own rule for ties
            row, column, _ = sweep.best_index("min", metric)
            up, across = row_places[row], column_places[column]
            star = "best"
        else:
            star = f"{'highest' if higher_is_better else 'lowest'} at this size"
            up, across = np.unravel_index(cells.argmax() if higher_is_better else cells.argmin(), cells.shape)
        words = style.literal(
            f"{star}: {describe_cell(sweep, {first.name: rows[up], second.name: columns[across]})}", 90
        )
        ax.plot(across, up, "*", color="black", markersize=11, label=words)
    if cells.count() < cells.size:
        ax.plot(*np.nonzero(np.ma.getmaskarray(cells))[::-1], "x", color=RED, label="did not converge")
    for axis, ticks in ((ax.xaxis, second.values[columns]), (ax.yaxis, first.values[rows])):
        at = np.arange(len(ticks))[:: math.ceil(len(ticks) / MOST_TICKS)]
        axis.set_ticks(at, list(map(_tick, ticks[at].tolist())), fontsize="small")
    ax.set_aspect("auto")
    style.legend_below(ax)
    ax.set_title(describe_cell(sweep, {"size": size}))
    return ax
