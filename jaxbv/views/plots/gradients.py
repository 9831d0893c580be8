"""How far one gradient is from another, entry by entry."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from jaxbv.views.plots import style
from jaxbv.views.plots.style import BLUE, RED, literal, prepared

MOST_POINTS, MOST_LABELS = 400, 20  # of each kind in a group, and of the groups
LEAST, GREATEST = 1e-17, 2.0  # where a difference of 0 is drawn, and one that is no number
SPREAD = 0.7  # of a group's row


class Group(NamedTuple):
    """Arrays are (entry,)."""

    name: str
    differences: np.ndarray  # NaN for an entry that was not compared
    wrong: np.ndarray


def differences(groups: list[Group], against: str, ax: Axes | None) -> Axes:
    """A row for each group, the first on top."""
    ax = prepared(ax, f"relative difference from {against}", "")
    for is_wrong, colour, marker, label in ((False, BLUE, "o", "agrees"), (True, RED, "x", "wrong")):
        points = np.concatenate([_points(group, row, is_wrong) for row, group in enumerate(groups)], axis=1)
        if points.size:
            ax.plot(*points, marker, color=colour, markersize=5, alpha=0.7, label=label)
    rows = np.arange(len(groups))[:: math.ceil(len(groups) / MOST_LABELS)]
    ax.set_yticks(rows, [literal(groups[row].name, 30) for row in rows], fontsize="small")
    ax.set(xscale="log", xlim=(LEAST / 5, 5 * GREATEST), ylim=(len(groups) - 0.5, -0.5))
    style.legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _points(group: Group, row: int, is_wrong: bool) -> np.ndarray:
    """(2, point). Entries run down their row in order."""
    entries = np.flatnonzero(group.wrong if is_wrong else ~group.wrong & np.isfinite(group.differences))
    entries = entries[:: max(math.ceil(len(entries) / MOST_POINTS), 1)]
    x = np.clip(np.nan_to_num(group.differences[entries], nan=GREATEST), LEAST, GREATEST)
    return np.stack([x, row + SPREAD * ((entries + 0.5) / len(group.wrong) - 0.5)])
