"""Rows in time order, with a line for each of a few units."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.timeline import timeline_of
from jaxbv.inputs.arrays import DATES
from jaxbv.models.intervals.summary import Inputs
from jaxbv.views.plots import style
from jaxbv.views.plots.effects import as_dates
from jaxbv.views.plots.style import BLUE, CYCLE, GREY, ORANGE, literal, prepared

UNITS_SHOWN = 4
FEW_POINTS = 30  # on a line, which are then marked


def over_time(problem: Problem, rows: Rows, predicted: np.ndarray, ax: Axes | None) -> Axes:
    """`rows` have the problem's columns."""
    timeline, encoder, name = timeline_of(problem), problem.encoder, problem.target.name
    times, along = np.arange(len(rows)), "row, in time order"
    if timeline.time:
        times, along = timeline.times(problem, rows), timeline.time
        times = as_dates(times) if encoder.kinds[encoder.names.index(along)] == DATES else times
    if timeline.keys:
        inputs = Inputs(rows.source.take(), encoder)
        units = [", ".join(names) for names in zip(*(_named(inputs, key) for key in timeline.keys), strict=True)]
        return plot_units(times, np.array(units), rows.y, predicted, (along, name), ax)
    ax = prepared(ax, along, name)
    ax.plot(times, rows.y, color=BLUE, linewidth=1, label="actual")
    ax.plot(times, predicted, color=ORANGE, linewidth=1, label="predicted")
    return _finished(ax, times)


def _named(inputs: Inputs, column: str) -> list[str]:
    if categories := inputs.categories(column):
        return [f"{column} {(*categories, '(new)')[code]}" for code in inputs.codes(column)]
    return [f"{column} {number:g}" for number in inputs.numbers(column)]


def plot_units(
    times: np.ndarray, units: np.ndarray, y: np.ndarray, predicted: np.ndarray, names: Sequence[str], ax: Axes | None
) -> Axes:
    """Every array is (row,). The units shown have predictions, which may be NaN, and range from low to high."""
    ax = prepared(ax, *names)
    labels, unit = np.unique(units, return_inverse=True)
    has_predictions = np.bincount(unit, ~np.isnan(predicted)) > 0
    by_level = np.flatnonzero(has_predictions)[np.argsort((np.bincount(unit, y) / np.bincount(unit))[has_predictions])]
    places = np.unique(((np.arange(UNITS_SHOWN) + 0.5) / UNITS_SHOWN * len(by_level)).astype(int))
    for colour, shown in zip(CYCLE, by_level[places][::-1], strict=False):
        at = np.flatnonzero(unit == shown)
        at = at[np.argsort(times[at], kind="stable")]
        draw = partial(ax.plot, times[at], color=colour, markersize=4 * (len(at) <= FEW_POINTS), linewidth=1)
        draw(y[at], "-o", label=literal(labels[shown], 24))
        draw(predicted[at], "--x")
    ax.plot([], [], "--", color=GREY, linewidth=1, label="predicted")
    return _finished(ax, times)


def _finished(ax: Axes, times: np.ndarray) -> Axes:
    if times.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    style.legend(ax, loc="best")
    return ax
