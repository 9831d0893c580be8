"""Find a unit by what it does: with its column left out, the others still give its rows away."""

from collections.abc import Iterable, Sequence

import numpy as np

from jaxbv.data import structure
from jaxbv.data.structure import Column, Panel
from jaxbv.inputs.arrays import DATES, TEXT

FEWEST_UNITS = 20
LEAST_ROWS_A_UNIT = 3  # on average
MOST_SHARE = 0.2  # of the rows, in any one unit
MOST_UNITS, MOST_ROWS = 150, 1500  # that are sampled
LEAST_SHARED = 0.4  # of a variance lies between the units, for their rows to count as alike
SCREENED_ROWS = 5000
MOST_TRIED = 3  # columns
TREES, FOLDS = 15, 4
LEAST_RATIO = 2.5  # of the squared error on new units to that on known ones


def find_by_effect(columns: Sequence[Column], inputs: Iterable[Column], y: np.ndarray) -> Panel | None:
    """One of `columns`, whose rows the other `inputs` give away. `y` is (row,), and may have NaN."""
    candidates = list(filter(_could_be_unit, columns))
    # In one series, a slow column marks runs of neighbours.
    if not candidates or np.isnan(y).all() or any(map(_is_one_series, columns)):
        return None
    suspects, inputs = [], list(inputs)
    for unit in _with_shared_misses(candidates, inputs, y):
        others = [each for each in inputs if each.name != unit.name and not _is_alias(each, unit)]
        rows = _without_copies(_sample(unit, y), [y, *(each.codes for each in others)])
        if len(np.unique(unit.codes[rows])) >= FEWEST_UNITS and _is_worth_trees(unit, others, y, rows):
            suspects.append((unit, others, rows))
    # A column that the unit fixes, such as a weight, does the same. The unit is the finest.
    suspects.sort(key=lambda suspect: (-len(suspect[0].distinct), not structure.is_label(suspect[0])))
    for unit, others, rows in suspects[:MOST_TRIED]:
        if _is_given_away(unit, others, y, rows):
            aliases = (each.name for each in columns if each is not unit and _is_alias(each, unit))
            return Panel(unit.name, None, tuple(aliases))
    return None


def _is_one_series(column: Column) -> bool:
    is_once_each = structure.could_be_time(column) and len(column.distinct) == column.is_known.sum()
    return is_once_each and structure.is_evenly_spaced(column)


def _could_be_unit(column: Column) -> bool:
    if not structure.could_be_unit(column):
        return False
    counts = np.bincount(column.codes[column.is_known])
    has_enough = FEWEST_UNITS <= len(counts) <= counts.sum() / LEAST_ROWS_A_UNIT
    return bool(has_enough and counts.max() <= MOST_SHARE * counts.sum())


def _with_shared_misses(candidates: list[Column], inputs: list[Column], y: np.ndarray) -> list[Column]:
    """A first screen, with one line for them all. Indicators of many values could stand for a unit in it."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(y)))[:SCREENED_ROWS]
    plain = [each for each in inputs if each.kind != TEXT or len(each.distinct) < FEWEST_UNITS]
    misses = structure.line_residuals(structure.line_terms(plain, rows), y[rows])
    most = (1 - LEAST_SHARED / 2) * misses.var()
    return [each for each in candidates if structure.variance_within(each.codes[rows], misses) < most]


def _is_alias(column: Column, unit: Column) -> bool:
    """Whether it only names the same units."""
    is_alike = len(column.distinct) == len(unit.distinct) and structure.is_label(column)
    return is_alike and structure.fixes(unit, column)


def _sample(unit: Column, y: np.ndarray) -> np.ndarray:
    """Rows of a few units, so that each still has several."""
    rng = np.random.default_rng(0)
    is_chosen = np.isin(unit.codes, rng.permutation(len(unit.distinct))[:MOST_UNITS])
    return rng.permutation(np.flatnonzero(is_chosen & ~np.isnan(y)))[:MOST_ROWS]


def _without_copies(rows: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """Copies give each other away whatever the column."""
    return rows[np.sort(np.unique(np.column_stack([each[rows] for each in columns]), axis=0, return_index=True)[1])]


def _is_worth_trees(unit: Column, others: list[Column], y: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a unit's rows are alike in some other column, and in what a line misses."""

    def are_alike(values: np.ndarray) -> bool:
        return structure.variance_within(unit.codes[rows], values) < (1 - LEAST_SHARED) * values.var()

    sampled = [Column(each.name, each.kind, each.values[rows]) for each in (unit, *others)]
    if not any(are_alike(each.codes) for each in sampled[1:]):
        return False
    # What a unit fixes could stand for it in a line, and the line may bend along its numbers, as along a dose.
    varying = [each for each in sampled[1:] if not structure.fixes(sampled[0], each)]
    bends = [Column("", unit.kind, sampled[0].codes ** power) for power in (1.0, 2.0, 3.0) if unit.kind != TEXT]
    return are_alike(structure.line_residuals(structure.line_terms([*varying, *bends], np.arange(len(rows))), y[rows]))


def _is_given_away(unit: Column, others: list[Column], y: np.ndarray, rows: np.ndarray) -> bool:
    """Unless its own numbers serve as well on new values, as those of an amount do."""
    from sklearn.ensemble import ExtraTreesRegressor

    def error(columns: list[Column], fold_of: np.ndarray) -> float:
        ranks, misses = np.column_stack([each.codes[rows] for each in columns]), []
        for is_held in (fold_of == fold for fold in range(FOLDS)):
            trees = ExtraTreesRegressor(TREES, random_state=0).fit(ranks[~is_held], y[rows[~is_held]])
            misses.append(trees.predict(ranks[is_held]) - y[rows[is_held]])
        return float(np.mean(np.concatenate(misses) ** 2))

    rng, numbered = np.random.default_rng(0), np.unique(unit.codes[rows], return_inverse=True)[1]
    by_unit = rng.permutation(numbered.max() + 1)[numbered] % FOLDS
    on_new = error(others, by_unit)
    if not on_new > LEAST_RATIO * error(others, rng.permutation(len(rows)) % FOLDS):
        return False
    return unit.kind == TEXT or on_new < LEAST_RATIO * error([*others, unit], by_unit)


def time_within(unit: Column, columns: Sequence[Column], y: np.ndarray) -> str | None:
    """The column that puts each unit's rows in order. A `response_time` is named like one, but orders nothing."""

    def orders(time: Column) -> bool:
        if time.kind == DATES or set(time.words) <= set(structure.TIME_WORDS):
            return True
        rows = np.lexsort([time.values, unit.codes])
        rows = rows[time.is_known[rows] & ~np.isnan(y[rows])]
        times, targets = (structure.deviations(unit.codes[rows], values[rows]) for values in (time.values, y))
        return len(rows) > FEWEST_UNITS and structure.is_autocorrelated(times[:, None], targets)

    times = [each for each in columns if structure.could_be_time(each) and not structure.fixes(unit, each)]
    return next((each.name for each in sorted(times, key=structure.precedence) if orders(each)), None)
