"""The validation error, or a score, over a sweep's first axis and λ."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from jaxbv.views.plots import style
from jaxbv.views.plots.style import AXIS_NAMES, MOST_TICKS, RED, prepared

WIDEST = 5  # the colours span at most this factor


class Star(NamedTuple):
    """The cell to mark. The sweep chooses it, since cells that tie would leave the map to choose another."""

    value: float
    lam: float
    label: str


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


def _number(value: float) -> str:
    return str(value) if isinstance(value, np.integer) else f"{float(f'{value:.3g}'):g}"


def heat_map(
    name: str,
    values: np.ndarray,
    lams: np.ndarray,
    errors: np.ndarray,
    failed: np.ndarray,
    star: Star | None,
    label: str,
    ax: Axes | None,
    higher_is_better: bool = False,
) -> Axes:
    """`errors` and `failed` are (value, lam)."""
    ax = prepared(ax, "λ", AXIS_NAMES[name])
    (values, rows), (lams, columns) = (np.unique(axis, return_index=True) for axis in (values, lams))
    figure: Any = ax.figure
    cells = np.ma.masked_invalid(np.where(failed, np.nan, errors)[np.ix_(rows, columns)])
    norm, beyond = _colours(cells.compressed(), higher_is_better)
    image = ax.imshow(cells, cmap="viridis" if higher_is_better else "viridis_r", norm=norm, origin="lower")
    bar = figure.colorbar(image, ax=ax, label=style.literal(label), extend=beyond)
    if isinstance(norm, LogNorm):
        style.plain_log(bar.ax.yaxis, np.divide(*image.get_clim()[::-1]))
    if star:
        place = (np.searchsorted(lams, star.lam), np.searchsorted(values, star.value))
        words = f"{star.label}: {name} {_number(star.value)}, λ = {star.lam:g}"
        ax.plot(*place, "*", color="black", markersize=11, label=words)
    if cells.count() < cells.size:
        ax.plot(*np.nonzero(np.ma.getmaskarray(cells))[::-1], "x", color=RED, label="did not converge")
    for axis, ticks in ((ax.xaxis, lams), (ax.yaxis, values)):
        at = np.arange(len(ticks))[:: math.ceil(len(ticks) / MOST_TICKS)]
        axis.set_ticks(at, list(map(_number, ticks[at])), fontsize="small")
    ax.set_aspect("auto")
    style.legend_below(ax)
    return ax
