"""Colours, figures and text that every plot shares."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from jaxbv.tables.text import printable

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
AXIS_NAMES = {"size": "training rows", "lam": "λ", "degree": "polynomial degree", "width": "columns used"}


def new_figure(rows: int = 1, columns: int = 1) -> Figure:
    """A figure that pyplot knows nothing of, so it needs no screen and no closing."""
    figure = Figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
    figure.subplots(rows, columns)
    return figure


def shown_axes() -> Axes:
    """Axes that `pyplot.show` and notebooks will display."""
    from matplotlib import pyplot

    return pyplot.subplots(figsize=PANEL, layout="constrained")[1]


def prepared(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    ax = shown_axes() if ax is None else ax
    ax.set(xlabel=literal(x_label), ylabel=literal(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, longest: int = 60) -> str:
    """A user's text, which matplotlib would read as maths between dollar signs, or hide from a legend after a _."""
    text = printable(text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(**{"fontsize": "small", "framealpha": 0.85, "edgecolor": "none"} | options)


def plain_log(axis: Any, span: float) -> None:
    """Ticks such as 0.3 and 20 on a log axis whose ends differ by the factor `span`."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)) if span > 4 else MaxNLocator(5))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axis.set_minor_formatter(NullFormatter())


def scale_x(ax: Axes, name: str, values: np.ndarray) -> None:
    positive = values[values > 0]
    if name != "lam":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif len(positive) == len(values):
        ax.set_xscale("log")
    elif len(positive):
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())))
        ax.set_xlim(-0.3 * positive.min(), 2 * positive.max())
        ax.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]


def scale_errors(ax: Axes, train: np.ndarray, val: np.ndarray) -> None:
    """From zero, unless a few huge errors would flatten the rest."""
    train, val = train[np.isfinite(train)], val[np.isfinite(val) & (val > 0)]
    if not len(val):
        return
    top = max(val.max(), train.max(initial=0))
    if top > 30 * val.min():
        bottom = max(min(train.min(initial=np.inf), val.min()), val.min() / 30) / 1.5
        top = min(top, 1e5 * val.min()) * 2
        ax.set(yscale="log", ylim=(bottom, top))
        plain_log(ax.yaxis, top / bottom)
    elif train.min(initial=0) >= 0:
        ax.set_ylim(0, max(1.3 * top, 0 if ax.get_autoscaley_on() else ax.get_ylim()[1]))  # the axes may be shared
