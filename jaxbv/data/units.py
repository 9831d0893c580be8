"""Find a unit by what it does: with its column left out, the others still give its rows away."""

from collections.abc import Iterable, Sequence

import numpy as np

from jaxbv.data import structure
from jaxbv.data.structure import Column, Panel
from jaxbv.inputs.arrays import TEXT

FEWEST_UNITS, LEAST_ROWS_A_UNIT, MOST_SHARE = 20, 3, 0.2  # the last is of the rows, in any one unit
MOST_UNITS, MOST_ROWS = 150, 1500  # that are sampled
LEAST_SHARED = 0.4  # of the variance of a line's residuals lies between the units, or else no trees are grown
MOST_TRIED = 3  # columns
TREES, FOLDS = 15, 4
LEAST_RATIO = 4  # of the squared error on new units to that on known ones


def find_by_effect(columns: Sequence[Column], inputs: Iterable[Column], y: np.ndarray) -> Panel | None:
    """One of `columns`, whose rows the other `inputs` give away. `y` is (row,), and may have NaN."""
    candidates = list(filter(_could_be_unit, columns))
    if not candidates or any(map(_is_one_series, columns)):  # where a slow column marks runs of neighbours
        return None
    suspects, inputs = [], list(inputs)
    for unit in candidates:
        rows = _sample(unit, y)
        others = [each for each in inputs if each.name != unit.name and not _is_alias(each, unit)]
        rows = _without_copies(rows, [y, *(each.codes for each in others)])
        if others and len(np.unique(unit.codes[rows])) >= FEWEST_UNITS and _shares_misses(unit, others, y, rows):
            suspects.append((unit, others, rows))
    # A column that the unit fixes, such as a weight, does the same. The unit is the finest.
    suspects.sort(key=lambda suspect: (-len(suspect[0].distinct), not structure.is_label(suspect[0])))
    for unit, others, rows in suspects[:MOST_TRIED]:
        if _is_given_away(unit.codes[rows], _as_matrix(others, rows), y[rows]):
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
    return bool(
        FEWEST_UNITS <= len(counts) <= counts.sum() / LEAST_ROWS_A_UNIT and counts.max() <= MOST_SHARE * counts.sum()
    )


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


def _shares_misses(unit: Column, others: list[Column], y: np.ndarray, rows: np.ndarray) -> bool:
    """A quick screen. The line may bend along the unit's own numbers, as it would along a dose."""
    terms = structure.line_terms([each for each in others if not structure.fixes(unit, each)], rows)
    if unit.kind != TEXT:
        ranks = unit.codes[rows] / len(unit.distinct) - 1 / 2
        terms = np.column_stack([terms, *(power - power.mean() for power in (ranks, ranks**2, ranks**3))])
    residuals = structure.line_residuals(terms, y[rows])
    return structure.variance_within(unit.codes[rows], residuals) < (1 - LEAST_SHARED) * residuals.var()


def _as_matrix(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """(row, column): ranks, on which trees split as on the values. A gap comes last."""
    return np.column_stack([each.codes[rows] for each in columns])


def _is_given_away(units: np.ndarray, X: np.ndarray, y: np.ndarray) -> bool:
    from sklearn.ensemble import ExtraTreesRegressor

    def error(fold_of: np.ndarray) -> float:
        misses = []
        for is_held in (fold_of == fold for fold in range(FOLDS)):
            trees = ExtraTreesRegressor(TREES, random_state=0).fit(X[~is_held], y[~is_held])
            misses.append(trees.predict(X[is_held]) - y[is_held])
        return float(np.mean(np.concatenate(misses) ** 2))

    rng, numbered = np.random.default_rng(0), np.unique(units, return_inverse=True)[1]
    on_new = error(rng.permutation(numbered.max() + 1)[numbered] % FOLDS)
    return on_new > LEAST_RATIO * error(rng.permutation(len(y)) % FOLDS)
