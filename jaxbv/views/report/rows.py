"""The rows that the best model finds most surprising, as parts of a page."""

from collections.abc import Sequence

import numpy as np

from jaxbv.models.fitting import Outcome
from jaxbv.sweeps.scores import most_surprising_first
from jaxbv.views.page import Part, Table
from jaxbv.views.words import figure

ROWS_SHOWN = 10
DIGITS = 4
INTRODUCTION = (
    "The rows that the best model predicts worst, by a fit that did not train on them. Look for a wrong value, or for "
    "something they share that no column holds."
)

Labelled = tuple[str, int, np.ndarray | None]  # a set of rows: its name, their number, and what the user calls each


def rows_to_check(seen: Outcome, sets: Sequence[Labelled]) -> list[Part]:
    """`seen` has the rows of `sets`, end to end."""
    target, ends = seen.target, np.cumsum([count for _, count, _ in sets])
    rows = most_surprising_first(seen)[:ROWS_SHOWN]

    def named(row: int) -> list[str]:
        place = int(np.searchsorted(ends, row, "right"))
        name, count, labels = sets[place]
        row -= ends[place] - count
        return [f"{row} (counting from 0)" if labels is None else str(labels[row]), name]

    header = ["Row", "Set", target.name, "Predicted"]
    predicted = target.response(seen.linear[..., rows])
    if target.classes is None:
        columns = [[figure(value, DIGITS) for value in values] for values in (seen.y[rows], predicted)]
    else:
        header.append("Probability of the actual class")
        chances = [f"{chance:.1%}" for chance in np.exp(-seen.losses[rows])]
        columns = [list(map(str, target.classes[seen.y[rows].astype(int)])), list(map(str, predicted)), chances]
    return [INTRODUCTION, Table(header, [[*named(row), *cells] for row, *cells in zip(rows, *columns, strict=True)])]
