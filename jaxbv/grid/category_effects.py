"""Target encoding: a column of many categories as the shrunken mean of y in each, or of each class's indicator."""

from typing import Any, NamedTuple

import numpy as np

from jaxbv.features.layout import Coded, Layout, count_inputs, first_inputs
from jaxbv.grid.text.word_scores import WordScore
from jaxbv.text.contents import MOST_CATEGORIES

INNER_FOLDS, SEED = 10, 0
PRIOR_ROWS = 3.0  # a category with so many rows is shrunk halfway to the mean
SWEEPS = 5  # over several columns, each of which is fitted to what the others leave
MOST_TARGETS = 12  # numbers that take the place of one column
LEAST_SHARED_WEIGHT = 0.1  # of a table of counts, in rows whose inputs another row has too
MOST_COUNTED_ROWS = 50_000  # that it is spread into, or one for each row and fold. Beyond, each row stands for several


class CategoryEffects(NamedTuple):
    """What takes the place of codes. Where the training rows hold only a few of a column's categories, indicators do.

    Those are always MOST_CATEGORIES, of which the last may be unused, so that all such fits share a program.
    """

    inputs: np.ndarray  # the columns of codes
    effects: tuple[np.ndarray, ...]  # for each, (category + 1,) or (category + 1, target). The last is a new value's
    indicated: tuple[int, ...] = ()  # the inputs whose entry in `effects` is the number of an indicator, or −1
    scores: tuple[WordScore, ...] = ()  # in place of each column of text

    def widths(self, inputs: int) -> np.ndarray:
        """How many columns each input becomes."""
        widths = np.ones(inputs, int)
        for column, effect in zip(self.inputs, self.effects, strict=True):
            widths[column] = MOST_CATEGORIES if column in self.indicated else effect[0].size
        for score in self.scores:
            widths[score.tfidf.input] = score.weights.shape[1]
        return widths

    def layout(self, before: Layout) -> Layout:
        """Of what `applied` gives."""
        widths, after = self.widths(count_inputs(before)), []
        for first, size in zip(first_inputs(before), before, strict=True):
            after += [MOST_CATEGORIES] if first in self.indicated else [size] * widths[first]
        return tuple(after)

    def applied(self, X: Any) -> np.ndarray:
        """A copy of (row, input), with effects, indicators or scores in place of the codes and the text."""
        columns = list(np.asarray(X, np.float64).T)
        for column, effect in zip(self.inputs, self.effects, strict=True):
            columns[column] = effect[columns[column].astype(int)]
        for column in self.indicated:
            columns[column] = columns[column][:, None] == np.arange(MOST_CATEGORIES)
        for score in self.scores:
            columns[score.tfidf.input] = score(X)
        return np.column_stack(columns).astype(np.float64, copy=False)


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


def targets_of(y: np.ndarray, classes: int) -> np.ndarray:
    """(row, target): y, or the indicator of each class. Of very many classes, random mixtures that keep them apart."""
    if not classes:
        return y[:, None]
    if classes <= MOST_TARGETS:
        return np.eye(classes)[y.astype(int)]
    mixtures = np.linalg.qr(np.random.default_rng(SEED).normal(size=(classes, MOST_TARGETS)))[0]
    return mixtures[y.astype(int)]


def cross_fitted(
    X: np.ndarray, targets: np.ndarray, w: np.ndarray, coded: Coded, folds: np.ndarray
) -> tuple[CategoryEffects, np.ndarray]:
    """The effects for new rows, and X with each row's effects learned without its fold. Every weight is positive."""
    is_held = {column: np.bincount(X[:, column].astype(int), minlength=size + 1) > 0 for column, size in coded}
    many = {column: size for column, size in coded if is_held[column].sum() > MOST_CATEGORIES}
    few = tuple(column for column in is_held if column not in many)
    places = tuple(np.where(is_held[column], np.cumsum(is_held[column]) - 1, -1) for column in few)
    codes, inputs = X[:, list(many)].astype(int).T, np.array([*many, *few], int)

    def learned(w: np.ndarray) -> CategoryEffects:
        by_target = (_effects(codes, list(many.values()), target, w) for target in targets.T)
        return CategoryEffects(inputs, (*map(np.column_stack, zip(*by_target, strict=True)), *places), few)

    of_all = learned(w)
    x = np.empty((len(X), of_all.widths(X.shape[1]).sum()))
    for fold in range(INNER_FOLDS):
        x[folds == fold] = learned(w * (folds != fold)).applied(X[folds == fold])
    return of_all, x


def inner_folds(X: np.ndarray, y: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, int]:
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
