"""Gradients side by side, as tables and as a plot."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jaxbv.text.messages import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS_SHOWN, ENTRIES_A_LEAF = 30, 5
MOST_POINTS, MOST_LABELS = 400, 20  # of each marker in a plot's row, and of its rows
LEAST, GREATEST = 1e-17, 2.0  # where a difference of 0 is drawn, and one that is not a number
ROW_HEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class Comparison:
    """The gradients of one leaf at one point. Arrays have its shape. A result holds these fields, as a dictionary."""

    name: str
    gradients: dict[str, np.ndarray]  # those of "autodiff", "analytic" and "numeric" that there are
    reference: str  # which of them the tested one is held to
    wrong: np.ndarray
    fails: bool  # it can fail along a direction, with no one entry wrong

    @property
    def tested(self) -> str:
        return "analytic" if "analytic" in self.gradients else "autodiff"

    @property
    def pair(self) -> tuple[np.ndarray, np.ndarray]:
        """The tested gradient, and its reference."""
        return self.gradients[self.tested], self.gradients[self.reference]

    def differences(self, gradient: str) -> np.ndarray:
        """(entry,): from the reference, as shares of the largest entry of either. NaN where one was not measured."""
        both = np.stack([self.gradients[gradient].ravel(), self.gradients[self.reference].ravel()])
        with np.errstate(invalid="ignore"):
            return np.abs(both[0] - both[1]) / (np.abs(both[np.isfinite(both)]).max(initial=0) or 1)

    def entry_name(self, entry: int) -> str:
        index = ", ".join(map(str, np.unravel_index(entry, self.wrong.shape)))
        return f"{self.name}[{index}]" if index else self.name


def agreement(leaves: list[Comparison], resolution: float | None) -> str:
    if resolution is None:
        return "The gradients agree."
    typical = np.median(np.abs(np.concatenate([leaf.pair[0].ravel() for leaf in leaves])))
    return (
        f"The gradients agree. An entry that is off by less than {resolution:.2g} could have passed, "
        f"where the median entry's size is {typical:.2g}."
    )


def tables(leaves: list[Comparison]) -> list[str]:
    """One array entry by entry. Several leaf by leaf, and then their worst entries."""
    if len(leaves) == 1:
        rows = [_entry_row(leaves[0], entry) for entry in _worst_entries(leaves[0], ROWS_SHOWN)]
        return _table(list(leaves[0].gradients), rows, leaves[0].wrong.size, "entries")
    failing_first = sorted(leaves, key=lambda leaf: not leaf.fails)[:ROWS_SHOWN]
    shown = [leaf for leaf in leaves if leaf in failing_first]
    lines = _table(["shape", "relative difference"], [_leaf_row(leaf) for leaf in shown], len(leaves), "leaves")
    worst = [(leaf, entry) for leaf in shown for entry in _worst_entries(leaf, ENTRIES_A_LEAF)]
    if rows := [_entry_row(leaf, entry) for leaf, entry in worst if leaf.wrong.flat[entry]]:
        lines += ["The worst entries:", *_table(list(leaves[0].gradients), rows, len(rows), "entries")]
    return lines


Row = tuple[str, list[str], bool]  # its name, its cells, and whether it is wrong


def _worst_entries(leaf: Comparison, count: int) -> np.ndarray:
    """The wrong entries that differ most, filled up with the first of the others that were compared."""
    differences = leaf.differences(leaf.tested)
    badness = np.where(leaf.wrong.ravel(), np.nan_to_num(differences, nan=np.inf), -1 - np.isnan(differences))
    return np.sort(np.argsort(-badness, kind="stable")[:count])


def _entry_row(leaf: Comparison, entry: int) -> Row:
    cells = {name: f"{gradient.flat[entry]:.9g}" for name, gradient in leaf.gradients.items()}
    if cells.get("numeric") == "nan":
        cells["numeric"] = "not measured"
    return leaf.entry_name(entry), list(cells.values()), leaf.wrong.flat[entry]


def _leaf_row(leaf: Comparison) -> Row:
    compared = (np.isfinite(leaf.pair[1]) | leaf.wrong).ravel()
    largest = leaf.differences(leaf.tested)[compared].max(initial=0)
    return leaf.name, [str(leaf.wrong.shape), f"{largest:.1e}"], leaf.fails


def _table(header: list[str], rows: list[Row], total: int, what: str) -> list[str]:
    width = max(len(printable(name)) for name, _, _ in rows)
    lines = [
        f"{printable(name):{width}}" + "".join(f"{cell:>21}" for cell in cells) + ("  <- wrong" if is_wrong else "")
        for name, cells, is_wrong in [("", header, False), *rows]
    ]
    return lines if total == len(rows) else [*lines, f"... and {total - len(rows):,} more {what}"]


def plot(leaves: list[Comparison], ax: "Axes | None") -> "Axes":
    """A row for each leaf or, for one array, for each gradient."""
    from jaxbv.views.plots import style

    rows = [(leaf.name, leaf, leaf.tested) for leaf in leaves]
    if len(leaves) == 1:
        rows = [(name, leaves[0], name) for name in leaves[0].gradients if name != leaves[0].reference]
    against = "finite differences" if any(leaf.reference == "numeric" for leaf in leaves) else "autodiff"
    ax = style.prepared(ax, f"relative difference from {against}", "")
    for is_wrong, colour, marker, label in ((False, style.BLUE, "o", "agrees"), (True, style.RED, "x", "wrong")):
        points = np.hstack([_points(leaf, gradient, row, is_wrong) for row, (_, leaf, gradient) in enumerate(rows)])
        if points.size:
            ax.plot(*points, marker, color=colour, markersize=5, alpha=0.7, label=label)
    labelled = np.arange(len(rows))[:: math.ceil(len(rows) / MOST_LABELS)]
    ax.set_yticks(labelled, [style.literal(rows[row][0], 30) for row in labelled], fontsize="small")
    ax.set(xscale="log", xlim=(LEAST / 5, 5 * GREATEST), ylim=(len(rows) - 0.5, -0.5))
    style.legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _points(leaf: Comparison, gradient: str, row: int, is_wrong: bool) -> np.ndarray:
    """(2, point). Entries run down their row in order."""
    differences, wrong = leaf.differences(gradient), leaf.wrong.ravel() & (gradient == leaf.tested)
    entries = np.flatnonzero(wrong if is_wrong else ~wrong & np.isfinite(differences))
    entries = entries[:: max(math.ceil(len(entries) / MOST_POINTS), 1)]
    x = np.clip(np.nan_to_num(differences[entries], nan=GREATEST), LEAST, GREATEST)
    return np.stack([x, row + ROW_HEIGHT * ((entries + 0.5) / len(wrong) - 0.5)])
