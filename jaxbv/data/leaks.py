"""Find target leakage: a column that alone nearly gives the target or one class away, by its values or its gaps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import structure
from jaxbv.data.problem import Problem
from jaxbv.data.ranks import midranks
from jaxbv.data.structure import Column
from jaxbv.data.timeline import timeline_of
from jaxbv.inputs.arrays import TEXT
from jaxbv.text.contents import MOST_CATEGORIES

MOST_ROWS, MOST_COLUMNS = 5000, 1000  # rows are sampled, and a wider table is not searched
FEWEST_ROWS = 20
LEAST_KNOWN = 0.25  # of a column's rows. A few known values can agree with the target by chance
LEFT_OF_AN_AMOUNT = 0.01  # of its variance
LEFT_OF_A_CLASS = 0.1  # likewise, of its indicator's
MOST_LEVELS = 10  # a column of numbers with no more is compared with the classes as categories
LEAST_RECALL = 0.5  # of a class that is not the commonest, by rows that are all but purely of it
MOST_STRAYS = 0.03  # rows of other classes among those, as a share of what chance would put there
FEWEST_BY_CHANCE = 10  # such rows, for their absence to be no accident


class Clue(NamedTuple):
    column: str
    label: Any = None  # of the one class that it gives away. None is the whole target
    is_by_gaps: bool = False


def find(problem: Problem, names: Sequence[str]) -> list[Clue]:
    """Among these columns. A model's only column is meant to give the target, and a time or a unit is known before."""
    data, classes = problem.data, problem.target.classes
    if not (1 < len(problem.encoder.columns) <= MOST_COLUMNS and data.source.can_be_dense):
        return []
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(data.w))[:MOST_ROWS])
    y, timeline = data.y[rows], timeline_of(problem)
    columns = structure.columns_of(problem.encoder, data.source.take(rows))
    suspects = [each for each in columns if each.name in names and each.name not in (timeline.time, *timeline.keys)]
    if len(rows) < FEWEST_ROWS or not np.ptp(y):
        return []
    if classes is None:
        ranks = midranks(y)
        found = (_of_an_amount(column, y, ranks) for column in suspects)
    else:
        members = {label: y == place for place, label in enumerate(classes.tolist()) if place in y}
        found = (_of_classes(column, members) for column in suspects)
    return list(filter(None, found))


def _are_values_suspect(column: Column) -> bool:
    """A trend is no leak, nor is a label of many units. Their gaps may be, as those of a date of cancelling are."""
    has_many_labels = column.kind == TEXT and len(column.distinct) > MOST_CATEGORIES
    return column.is_known.mean() > LEAST_KNOWN and not has_many_labels and not structure.is_time_axis(column)


def _of_an_amount(column: Column, y: np.ndarray, ranks: np.ndarray) -> Clue | None:
    is_known = column.is_known
    if not is_known.all():
        if _left(is_known.astype(int), y) < LEFT_OF_A_CLASS:
            return Clue(column.name, is_by_gaps=True)
        y, ranks = y[is_known], midranks(y[is_known])
    x = column.values[is_known]
    if not _are_values_suspect(column) or len(x) < FEWEST_ROWS or not np.ptp(x) or not np.ptp(y):
        return None
    if column.kind == TEXT:
        left = _left(column.codes[is_known], y)
    else:
        left = 1 - max(np.corrcoef(x / np.ptp(x), y / np.ptp(y))[0, 1] ** 2, np.corrcoef(midranks(x), ranks)[0, 1] ** 2)
    return Clue(column.name) if left < LEFT_OF_AN_AMOUNT else None


def _left(codes: np.ndarray, y: np.ndarray) -> float:
    """The share of the variance of y that the categories leave."""
    y = y / np.ptp(y)
    return structure.variance_within(codes, y) / y.var(ddof=1)


def _of_classes(column: Column, members: dict[Any, np.ndarray]) -> Clue | None:
    """`members` marks the rows of each class. The commonest value may stand for a gap, as a refund of 0 does."""
    is_usual = column.codes == np.bincount(column.codes).argmax()
    order = np.random.default_rng(0).permutation(np.flatnonzero(column.is_known))
    order = order[np.argsort(column.codes[order], kind="stable")]
    by_gaps = [label for label, rows in members.items() if len(order) < len(rows) and _marks(column.is_known, rows)]
    could_part = _are_values_suspect(column)
    labels = by_gaps or [
        label
        for label, rows in members.items()
        if _marks(is_usual, rows) or (could_part and _parts(column, order, rows[order]))
    ]
    return Clue(column.name, None if len(labels) == len(members) else labels[0], bool(by_gaps)) if labels else None


def _marks(is_marked: np.ndarray, is_member: np.ndarray) -> bool:
    """Whether the marked rows, or the others, are much of a class and hardly any row else."""
    marked, members, both = map(np.count_nonzero, (is_marked, is_member, is_marked & is_member))
    share = members / len(is_member)
    for rows, hits in ((marked, both), (len(is_member) - marked, members - both)):
        by_chance = rows * (1 - share)
        is_pure = by_chance >= FEWEST_BY_CHANCE and rows - hits <= MOST_STRAYS * by_chance
        if is_pure and hits / members >= (LEAST_RECALL if share <= 1 / 2 else 1 - LEFT_OF_A_CLASS):
            return True
    return False


def _parts(column: Column, order: np.ndarray, is_member: np.ndarray) -> bool:
    """Whether categories or a range hold the class. The rows with a value are in its `order`, and ties at random."""
    members = np.count_nonzero(is_member)
    others = len(order) - members
    changes_by_chance = 2 * members * others / max(len(order), 1)
    if changes_by_chance < FEWEST_BY_CHANCE:
        return False
    if column.kind == TEXT or len(column.distinct) <= MOST_LEVELS:
        return _left(column.codes[order], 1.0 * is_member) < LEFT_OF_A_CLASS
    strays = np.count_nonzero(np.diff(is_member)) - 2  # a range begins and ends
    return bool(strays < MOST_STRAYS * changes_by_chance)
