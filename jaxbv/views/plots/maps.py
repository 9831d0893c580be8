"""The validation error over degree and λ."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from jaxbv.views.plots import style
from jaxbv.views.plots.style import AXIS_NAMES, RED, prepared

MOST_TICKS = 9
WIDEST = 5  # the colours span at most this factor


class Star(NamedTuple):
    """The cell to mark. The sweep chooses it, since cells that tie would leave the map to choose another."""

    value: int
    lam: float
    label: str


def _fence(errors: np.ndarray) -> float:
    """Where the wild cells begin: twice as far above the median as the best cell is below it."""
    return float(3 * np.median(errors) - 2 * errors.min()) if len(errors) else np.inf


def heat_map(
    name: str,
    values: np.ndarray,
    lams: np.ndarray,
    errors: np.ndarray,
    failed: np.ndarray,
    star: Star | None,
    label: str,
    ax: Axes | None,
) -> Axes:
    """`errors` and `failed` are (value, lam)."""
    ax = prepared(ax, "λ", AXIS_NAMES[name])
    (values, rows), (lams, columns) = (np.unique(axis, return_index=True) for axis in (values, lams))
    errors = np.ma.masked_invalid(np.where(failed, np.nan, errors)[np.ix_(rows, columns)])
    low, high = (errors.min(), errors.max()) if errors.count() else (1, 1)
    # Colours are spent near the best, where the choice is made.
    top = max(min(high, WIDEST * low, _fence(errors.compressed())), 1.001 * low)
    image = ax.imshow(errors, cmap="viridis_r", norm=LogNorm(low, top) if low > 0 else Normalize(), origin="lower")
    bar = ax.figure.colorbar(image, ax=ax, label=f"validation error ({label})", extend="max" if high > top else None)
    if low > 0:
        style.plain_log(bar.ax.yaxis, top / low)
    if star:
        place = (np.searchsorted(lams, star.lam), np.searchsorted(values, star.value))
        words = f"{star.label}: {name} {star.value}, λ = {star.lam:g}"
        ax.plot(*place, "*", color="black", markersize=11, label=words)
    if errors.count() < errors.size:
        ax.plot(*np.nonzero(np.ma.getmaskarray(errors))[::-1], "x", color=RED, label="did not converge")
    for axis, ticks in ((ax.xaxis, lams), (ax.yaxis, values)):
        at = np.arange(len(ticks))[:: math.ceil(len(ticks) / MOST_TICKS)]
        axis.set_ticks(
            at, [f"{float(f'{tick:.3g}'):g}" if ticks is lams else str(tick) for tick in ticks[at]], fontsize="small"
        )
    ax.set_aspect("auto")
    if ax.lines:
        below = {"loc": "upper left", "bbox_to_anchor": (0, -0.14), "borderaxespad": 0}
        style.legend(ax, **below, ncols=2, frameon=False, columnspacing=0.3, handletextpad=0)
    return ax
