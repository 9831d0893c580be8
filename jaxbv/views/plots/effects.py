"""How a model's prediction moves along one column, or one group of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from jaxbv.data.rows import Rows
from jaxbv.diagnosis.columns.groups import Group, are_indicators
from jaxbv.inputs.arrays import DATES
from jaxbv.inputs.encoding import Encoder
from jaxbv.models.fitting import Fit
from jaxbv.views.plots import style
from jaxbv.views.plots.style import CYCLE, literal, prepared
from jaxbv.views.report.columns import group_name

AVERAGED_ROWS, POINTS = 100, 25
ENDS = (0.01, 0.99)
MOST_CATEGORIES, MOST_CLASSES = 12, 7
SECONDS_A_DAY = 86_400
SEED = 0
UPRIGHT_LABELS, TILT = 4, 35  # more labels than that are turned by these degrees
NUMBER_TICKS = 7
NO_INDICATOR = "none of these"


def plot_effect(model: Fit, data: Rows, group: Group, ax: Axes | None) -> Axes:
    """The mean prediction over some rows, with the group's columns set to the values of a few real rows in turn.

    A number's effect is that on the rows where it is known.
    """
    stored, encoder, target = data.source.stored(np.flatnonzero(data.w)), model.encoder, model.target
    inputs = encoder.value_inputs(group)
    for values, flag in () if encoder.gap_inputs is None else encoder.gap_inputs:
        if values in inputs and not stored[:, flag].all():
            stored = stored[stored[:, flag] == 0]
    X = np.asarray(stored)
    if len(group) > 1 and are_indicators(X[:, inputs]):
        codes = (X[:, inputs] @ np.arange(1, len(group) + 1)).astype(int)
        along, (places, examples) = group_name(group), _commonest(codes, [NO_INDICATOR, *group])
    else:
        along, (places, examples) = group[0], _values_of(group[0], X, encoder)
    settings = X[np.ix_(examples, inputs)]

    rows = np.random.default_rng(SEED).permutation(len(X))[:AVERAGED_ROWS]  # even steps could hit one weekday
    moved = stored[np.tile(rows, len(settings))]
    np.asarray(moved)[:, inputs] = np.repeat(settings, len(rows), axis=0)
    linear = model.clipped(model.predictor(moved))
    if target.classes is None:
        shown, label = {"": target.response(linear)}, f"predicted {target.name}"
    else:
        shown = dict(zip(map(str, target.classes), target.probabilities(linear), strict=True))
        label = f"probability of each {target.name}"
        if len(shown) == 2:
            last = str(target.classes[-1])
            shown, label = {"": shown[last]}, f"probability of {target.name} = {last}"
    means = {name: values.reshape(len(settings), -1).mean(1) for name, values in shown.items()}
    if len(means) > MOST_CLASSES:
        most_moved = sorted(means, key=lambda name: -np.ptp(means[name]))[:MOST_CLASSES]
        means, label = {name: means[name] for name in most_moved}, f"probability, of the {MOST_CLASSES} that move most"
    return _draw(places, means, (along, label), ax)


def _draw(places: np.ndarray | list[str], means: dict[str, np.ndarray], names: Sequence[str], ax: Axes | None) -> Axes:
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


def _values_of(column: str, X: np.ndarray, encoder: Encoder) -> tuple[Any, np.ndarray]:
    """Some of the column's values, and a row that has each."""
    entry, values = encoder.names.index(column), X[:, encoder.value_inputs([column])]
    if (categories := encoder.categories[entry]) is not None:
        return _commonest(encoder.category_codes(entry, values) + 1, [NO_INDICATOR, *categories])
    places = np.unique(np.quantile(values, np.linspace(*ENDS, POINTS), method="nearest"))
    examples = np.argmax(values == places, axis=0)
    if encoder.kinds and encoder.kinds[entry] == DATES:
        places = as_dates(places)
    return places, examples


def as_dates(days: np.ndarray) -> np.ndarray:
    return np.datetime64(0, "s") + (days * SECONDS_A_DAY).astype("timedelta64[s]")


def _commonest(codes: np.ndarray, names: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The commonest categories, and a row that has each."""
    present, examples, counts = np.unique(codes, return_index=True, return_counts=True)
    commonest = np.sort(np.argsort(counts)[-MOST_CATEGORIES:])
    return [names[code] for code in present[commonest]], examples[commonest]
