"""Colours, figures and text that every plot shares."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter
from matplotlib.transforms import ScaledTranslation

from jaxbv.models.family import Family
from jaxbv.text.messages import as_typed, printable

# Okabe and Ito's palette, which survives colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#767676",
)
CYCLE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "black")
PANEL = (5.6, 3.9)  # inches
Y_LABEL_LETTERS = 38  # that fit along a panel's height
HEADROOM = 1.2  # above the highest band, for the words on bias and variance
LOG_HEADROOM = 2.0
WIDEST_LINEAR = 30  # the highest error over the lowest validation error
WIDEST_LOG = 1e5  # errors beyond this have blown up, and leave the plot so that the rest can be read
LEAST_GROUPED, MOST_GROUPED = 1e4, 1e8  # ticks with thousands marks. Years have none, and longer ones would crowd
GROUPED_TICKS = 6
FONT_POINTS = 10  # the size of text for which these lengths are given
LEGEND_DROP, LEGEND_ROW, TITLE, TOP_AXIS = 0.5, 0.18, 0.3, 0.45  # inches of height: down to the legend, and of each
MOST_MARGIN = 0.75  # of a panel's height
LEGEND_KEY, LEGEND_LETTER, LEGEND_OVERHANG = 0.45, 0.062, 0.3  # inches of width
DOUBLING, MOST_TICKS = 1.9, 9  # counts that each grow by this factor lie on a log axis
WIDE_RANGE, TICK_LETTERS = 1000, 16  # a parameter that spans this factor lies on a log axis
COUNTS = ("degree", "width", "size")
AXIS_NAMES = {"size": "training rows", "lam": "λ", "degree": "polynomial degree", "rate": "learning rate"}


def new_figure(rows: int = 1, columns: int = 1) -> Figure:
    """A figure that pyplot knows nothing of, so it needs no screen and no closing."""
    figure = Figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
    figure.subplots(rows, columns)
    return figure


def prepared(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """Without `ax`, new axes that `pyplot.show` and notebooks will display."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=PANEL, layout="constrained")[1]
    ax.set(xlabel=literal(x_label), ylabel=textwrap.fill(literal(y_label), Y_LABEL_LETTERS, break_long_words=False))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def axis_label(family: Family, name: str) -> str:
    return (name == family.axis and family.axis_label) or AXIS_NAMES.get(name, name)


def literal(text: Any, longest: int = 60) -> str:
    """A user's text, which matplotlib would read as maths between dollar signs, or hide from a legend after a _."""
    text = printable(text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(**{"fontsize": "small", "framealpha": 0.85, "edgecolor": "none"} | options)


def legend_below(ax: Axes) -> None:
    """Under the x axis's label, where it can cover no curve, in as many columns as fit. With no room there, inside."""
    labels, figure = ax.get_legend_handles_labels()[1], ax.figure
    if not labels or figure is None:
        return
    scale = rcParams["font.size"] / FONT_POINTS
    width = ax.bbox.width / figure.dpi / scale + LEGEND_OVERHANG
    columns = max(n for n in range(1, len(labels) + 1) if n == 1 or _legend_width(labels, n) <= width)
    below = LEGEND_DROP + LEGEND_ROW * (math.ceil(len(labels) / columns) + 0.5)
    if not _make_room(ax, scale * below, scale * (TITLE + TOP_AXIS * bool(ax.child_axes))):
        return legend(ax, loc="best")
    anchor = ax.transAxes + ScaledTranslation(0, -scale * LEGEND_DROP, figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": anchor, "borderaxespad": 0}
    legend(ax, **place, ncols=columns, frameon=False, columnspacing=1.2)


def _make_room(ax: Axes, below: float, above: float) -> bool:
    """Widen the figure's margins to so many inches, and say whether there is now that much below the axes.

    `tight_layout` measures from the margins, so it would undo any room that the axes alone gave up.
    """
    figure: Any = ax.figure
    spec, engine, height = ax.get_subplotspec(), figure.get_layout_engine(), figure.bbox.height / figure.dpi
    if spec is not None:
        cell, gap = height / spec.get_topmost_subplotspec().get_gridspec().nrows, below + above
        if gap > MOST_MARGIN * cell:
            return False
        if isinstance(engine, ConstrainedLayoutEngine):
            return True
        if engine is None or engine.adjust_compatible:
            now = figure.subplotpars
            bottom, top = max(now.bottom, below / height), min(now.top, 1 - above / height)
            figure.subplots_adjust(bottom=bottom, top=top, hspace=max(now.hspace, gap / (cell - gap)))
    return round(ax.bbox.y0 - figure.bbox.y0) >= math.floor(below * figure.dpi)


def _legend_width(labels: list[str], columns: int) -> float:
    """In inches, roughly."""
    longest = [lengths.max() for lengths in np.array_split(list(map(len, labels)), columns)]
    return LEGEND_KEY * columns + LEGEND_LETTER * sum(longest)


def one_legend(panels: Sequence[Axes]) -> None:
    """Replace the legends of panels that show the same things by one below them, where it covers nothing."""
    handles, labels = panels[0].get_legend_handles_labels()
    for ax in panels:
        ax.legend().remove()
    figure: Any = panels[0].figure
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def _plain(value: float, _: int | None) -> str:
    return f"{value:,.6g}"


def plain_ticks(ax: Axes) -> None:
    """1,500,000 in place of 1.5 and a 1e6 in the corner, on each linear axis of numbers that are large."""
    for axis in (ax.xaxis, ax.yaxis):
        is_large = LEAST_GROUPED <= np.abs(axis.get_view_interval()).max() < MOST_GROUPED
        if is_large and isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_locator(MaxNLocator(GROUPED_TICKS, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))


def plain_log(axis: Any, span: float) -> None:
    """Ticks such as 0.3 and 20 on a log axis whose ends differ by the factor `span`."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)) if span > 4 else MaxNLocator(5))
    axis.set_major_formatter(FuncFormatter(_plain))
    axis.set_minor_formatter(NullFormatter())


def positions(values: np.ndarray) -> np.ndarray:
    """Values that are not all numbers stand evenly spaced, in the order given."""
    return np.arange(len(values)) if values.dtype == object else values


def name_ticks(ax: Axes, values: np.ndarray) -> None:
    if values.dtype == object:
        ax.set_xticks(positions(values), [literal(as_typed(value), TICK_LETTERS) for value in values])


def scale_x(ax: Axes, name: str, values: np.ndarray) -> None:
    positive = values[values > 0]
    distinct = np.unique(values)
    doubles = len(distinct) > 2 and distinct[0] > 0 and (distinct[1:] >= DOUBLING * distinct[:-1]).all()
    is_wide = len(positive) and positive.max() >= WIDE_RANGE * positive.min()
    is_logarithmic = name in ("lam", "rate", "step") or (is_wide and name not in COUNTS)
    if doubles and not is_logarithmic and name != "degree":
        ticks = distinct[:: math.ceil(len(distinct) / MOST_TICKS)]
        ax.set_xscale("log")
        ax.set_xticks(ticks, [f"{tick:,.12g}" for tick in ticks])
        ax.set_xticks([], minor=True)
    elif not is_logarithmic:
        ax.xaxis.set_major_locator(MaxNLocator(integer=not (values % 1).any()))
    elif len(positive) == len(values):
        ax.set_xscale("log")
    elif len(positive):
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())))
        ax.set_xlim(-0.3 * positive.min(), 2 * positive.max())
        ax.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]


def scale_errors(ax: Axes, val: np.ndarray, drawn: np.ndarray) -> None:
    """From zero to above all that is `drawn`: linear, unless a few huge errors would flatten the rest of `val`."""
    val, drawn = val[np.isfinite(val) & (val > 0)], drawn[np.isfinite(drawn)]
    if not len(val) or drawn.min() < 0:  # a custom loss may be negative, and is left to matplotlib
        return
    if drawn.max() > WIDEST_LINEAR * val.min():
        _log_from_zero(ax, 10 ** np.floor(np.log10(val.min())))
    raise_top(ax, min(drawn.max(), WIDEST_LOG * val.min()))


def raise_top(ax: Axes, highest: float) -> None:
    """Make room for `highest`. A top that was set before is never lowered, since the axes may be shared."""
    top = highest * (HEADROOM if ax.get_yscale() == "linear" else LOG_HEADROOM)
    ax.set_ylim(0, top if ax.get_autoscaley_on() else max(top, ax.get_ylim()[1]))


def _log_from_zero(ax: Axes, linear_below: float) -> None:
    """A plain log axis would lose a training error of 0, and any band that reaches down to 0."""
    ax.set_yscale("symlog", linthresh=linear_below, linscale=0.5)
    ax.yaxis.set_major_formatter(FuncFormatter(_plain))


def same_error_axes(panels: Sequence[Axes]) -> None:
    """Give plots of errors one y axis that holds them all, so that they can be compared by eye."""
    top = max(ax.get_ylim()[1] for ax in panels)
    transforms = [ax.yaxis.get_transform() for ax in panels]
    thresholds = [scale.linthresh for scale in transforms if isinstance(scale, SymmetricalLogTransform)]
    for ax in panels:
        if thresholds:
            _log_from_zero(ax, min(thresholds))
        ax.set_ylim(0, top)
