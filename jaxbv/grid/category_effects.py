"""Target encoding: a column of many categories as one number, the shrunken mean of y in each category."""

from typing import NamedTuple

import numpy as np

from jaxbv.features.layout import Coded
from jaxbv.text.contents import MOST_CATEGORIES

INNER_FOLDS, SEED = 10, 0
PRIOR_ROWS = 3.0  # a category with so many rows is shrunk halfway to the mean
SWEEPS = 5  # over several columns, each of which is fitted to what the others leave
LEAST_SHARED_WEIGHT = 0.1  # of a table of counts, in rows whose inputs another row has too
MOST_COUNTED_ROWS = 50_000  # that it is spread into, or one for each row and fold. Beyond, each row stands for several


class CategoryEffects(NamedTuple):
    """What takes the place of codes. Where the training rows hold only a few of a column's categories, indicators do.

    Those are always MOST_CATEGORIES, of which the last may be unused, so that all such fits share a program.
    """

    inputs: np.ndarray  # the columns of codes
    effects: tuple[np.ndarray, ...]  # for each, (category + 1,). The last is for the code −1 of a new value
    indicated: tuple[int, ...] = ()  # the inputs whose entry in `effects` is the number of an indicator, or −1

    def widths(self, inputs: int) -> np.ndarray:
        """How many columns each input becomes."""
        return np.where(np.isin(np.arange(inputs), self.indicated), MOST_CATEGORIES, 1)

    def applied(self, X: np.ndarray) -> np.ndarray:
        """A copy of (row, input), with effects or indicators in place of the codes."""
        x = np.array(X, np.float64)
        for column, effect in zip(self.inputs, self.effects, strict=True):
            x[:, column] = effect[x[:, column].astype(int)]
        for column in self.indicated[::-1]:
            x = np.hstack([x[:, :column], x[:, [column]] == np.arange(MOST_CATEGORIES), x[:, column + 1 :]])
        return x


def are_counts(X: np.ndarray, y: np.ndarray, w: np.ndarray) -> bool:
    """Whether the weights count equal rows, as in a table of successes and failures by shop.

    Held out whole, a shop's successes would get their effect from its failures alone.
    """
    if w.max() <= 1 or (w % 1).any() or len(np.unique(y)) > MOST_CATEGORIES:
        return False
    _, kind, rows = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    are_distinct = len(np.unique(np.c_[kind, y], axis=0)) == len(y)
    return bool(are_distinct and np.average(rows[kind.ravel()] > 1, weights=w) >= LEAST_SHARED_WEIGHT)


def one_by_one(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers that come as often as they are counted, and a weight for each."""
    most = max(MOST_COUNTED_ROWS, INNER_FOLDS * len(counts))
    repeats = np.ceil(counts * min(1, most / counts.sum())).astype(int)
    rows = np.repeat(np.arange(len(counts)), repeats)
    return rows, counts[rows] / repeats[rows]


def cross_fitted(
    X: np.ndarray, y: np.ndarray, w: np.ndarray, coded: Coded, classes: int, units: np.ndarray
) -> tuple[CategoryEffects, np.ndarray]:
    """The effects for new rows, and X with each row's effects learned without it or the other rows of its unit.

    Every weight is positive.
    """
    is_held = {column: np.bincount(X[:, column].astype(int), minlength=size + 1) > 0 for column, size in coded}
    many = {column: size for column, size in coded if is_held[column].sum() > MOST_CATEGORIES}
    few = tuple(column for column in is_held if column not in many)
    places = tuple(np.where(is_held[column], np.cumsum(is_held[column]) - 1, -1) for column in few)
    codes, inputs = X[:, list(many)].astype(int).T, np.array([*many, *few])

    folds, distinct_rows = _inner_folds(X, y, units)
    w = w * distinct_rows / w.sum()
    target = _telling_contrast(codes, y, w, classes) if classes else y

    def learned(w: np.ndarray) -> CategoryEffects:
        return CategoryEffects(inputs, _effects(codes, list(many.values()), target, w) + places, few)

    of_all = learned(w)
    x = np.empty((len(X), of_all.widths(X.shape[1]).sum()))
    for fold in range(INNER_FOLDS):
        x[folds == fold] = learned(w * (folds != fold)).applied(X[folds == fold])
    return of_all, x


def _inner_folds(X: np.ndarray, y: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's fold, and the number of rows. Equal rows of one unit count once, as a row of twice the weight does.

    The folds follow from the rows' values, and not from their order.
    """
    order = np.lexsort([y, *X.T])
    differs = np.diff(y[order]) != 0
    for column in X.T:
        differs |= np.diff(column[order]) != 0
    _, first, unit = np.unique(units[order], return_index=True, return_inverse=True)
    _, distinct = np.unique(np.append(0, np.cumsum(differs)) * len(first) + unit, return_index=True)
    dealt, folds = np.zeros((2, len(y)), int)
    dealt[order[np.sort(distinct)]] = np.random.default_rng(SEED).permutation(len(distinct)) % INNER_FOLDS
    folds[order] = dealt[order[first]][unit]
    return folds, len(distinct)


def _telling_contrast(codes: np.ndarray, y: np.ndarray, w: np.ndarray, classes: int) -> np.ndarray:
    """A score for each row's class, along the direction in which the categories' shares of the classes differ most."""
    labels = y.astype(int)
    shares, scatter = np.bincount(labels, w, classes) / w.sum(), np.zeros((classes, classes))
    for column in codes:
        counts = np.zeros((column.max() + 2, classes))
        np.add.at(counts, (column, labels), w)
        totals = counts.sum(1, keepdims=True)
        excess = (counts - totals * shares) / np.sqrt(totals + PRIOR_ROWS)
        scatter += excess.T @ excess
    direction = np.linalg.eigh(scatter)[1][:, -1]
    return (direction * np.sign(direction[np.argmax(np.abs(direction))]))[labels]


def _effects(codes: np.ndarray, sizes: list[int], y: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, ...]:
    """Ridge on the indicators, by backfitting."""
    effects = [np.zeros(size + 1) for size in sizes]
    if not w.any():
        return tuple(effects)
    residuals = y - np.average(y, weights=w)
    for _ in range(SWEEPS if len(sizes) > 1 else 1):
        for column, effect, size in zip(codes, effects, sizes, strict=True):
            residuals += effect[column]
            effect[:size] = np.bincount(column, w * residuals, size) / (np.bincount(column, w, size) + PRIOR_ROWS)
            residuals -= effect[column]
    return tuple(effects)
