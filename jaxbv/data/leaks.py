"""Find target leakage: a column that alone nearly gives the target or one class away, by its values or its gaps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import structure
from jaxbv.data.problem import Problem
from jaxbv.data.ranks import midranks
from jaxbv.data.structure import Column
from jaxbv.data.timeline import timeline_of
from jaxbv.inputs.arrays import TEXT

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
    columns, y, timeline = (
        structure.columns_of(problem.encoder, data.source.take(rows)),
        data.y[rows],
        timeline_of(problem),
    )
    suspects = [each for each in columns if each.name in names and each.name not in (timeline.time, *timeline.keys)]
    clues = []
    for column in suspects if len(rows) >= FEWEST_ROWS and np.ptp(y) else ():
        found = _of_an_amount(column, y) if classes is None else _of_classes(column, y.astype(int), classes.tolist())
        clues += [clue for clue in [next(found, None)] if clue and not structure.is_time_axis(column)]
    return clues


def _of_an_amount(column: Column, y: np.ndarray) -> Iterator[Clue]:
    if _left(column.is_known.astype(int), y) < LEFT_OF_A_CLASS:
        yield Clue(column.name, is_by_gaps=True)
    x, y = column.values[column.is_known], y[column.is_known]
    if column.is_known.mean() <= LEAST_KNOWN or len(x) < FEWEST_ROWS or not np.ptp(x) or not np.ptp(y):
        return
    if column.kind == TEXT:
        left = _left(column.codes[column.is_known], y)
    else:
        left = 1 - max(
            np.corrcoef(*pair)[0, 1] ** 2 for pair in ((x / np.ptp(x), y / np.ptp(y)), map(midranks, (x, y)))
        )
    if left < LEFT_OF_AN_AMOUNT:
        yield Clue(column.name)


def _left(codes: np.ndarray, y: np.ndarray) -> float:
    """The share of the variance of y that the categories leave."""
    y = y / np.ptp(y)
    return structure.variance_within(codes, y) / y.var(ddof=1)


def _of_classes(column: Column, y: np.ndarray, labels: list[Any]) -> Iterator[Clue]:
    members = {label: y == place for place, label in enumerate(labels) if 0 < np.mean(y == place) < 1}
    by_gaps = [label for label, is_member in members.items() if _marks(column.is_known, is_member)]
    given_away = by_gaps or [label for label, is_member in members.items() if _values_mark(column, is_member)]
    if given_away:
        yield Clue(column.name, None if len(given_away) == len(members) else given_away[0], bool(by_gaps))


def _marks(is_marked: np.ndarray, is_member: np.ndarray) -> bool:
    """Whether the marked rows, or the others, are much of a class and hardly any row else."""
    for side in (is_marked, ~is_marked):
        by_chance, recall = side.sum() * (1 - is_member.mean()), side[is_member].mean()
        is_pure = by_chance >= FEWEST_BY_CHANCE and np.sum(side & ~is_member) <= MOST_STRAYS * by_chance
        if is_pure and recall >= (LEAST_RECALL if is_member.mean() <= 1 / 2 else 1 - LEFT_OF_A_CLASS):
            return True
    return False


def _values_mark(column: Column, is_member: np.ndarray) -> bool:
    """By the commonest value, which may stand for a gap as a refund of 0 does; by categories; or by a threshold."""
    counts = np.bincount(column.codes)
    if _marks(column.codes == counts.argmax(), is_member):
        return True
    codes, is_member = column.codes[column.is_known], is_member[column.is_known]
    share = is_member.mean() if column.is_known.mean() > LEAST_KNOWN else 0
    if len(codes) * share * (1 - share) < FEWEST_BY_CHANCE / 2:
        return False
    if column.kind == TEXT or len(column.distinct) <= MOST_LEVELS:
        return _left(codes, 1.0 * is_member) < LEFT_OF_A_CLASS
    # Along the column, the class hardly ever begins or ends. Ties come in a random order.
    order = np.lexsort([np.random.default_rng(0).random(len(codes)), codes])
    changes = np.count_nonzero(np.diff(is_member[order]))
    is_one_run = changes - 2 < MOST_STRAYS * 2 * len(codes) * share * (1 - share)
    return bool(is_one_run and changes <= 2 + LEFT_OF_A_CLASS * min(is_member.sum(), (~is_member).sum()))
