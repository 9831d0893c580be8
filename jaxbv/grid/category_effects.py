"""Target encoding: a column of many categories as one number, the shrunken mean of y in each category."""

from typing import NamedTuple

import numpy as np

from jaxbv.features.layout import Coded

INNER_FOLDS, SEED = 10, 0
PRIOR_ROWS = 3.0  # a category with so many rows is shrunk halfway to the mean
SWEEPS = 5  # over several columns, each of which is fitted to what the others leave


class CategoryEffects(NamedTuple):
    inputs: np.ndarray  # the columns of codes
    effects: tuple[np.ndarray, ...]  # for each, (category + 1,). The last is 0, for the code −1 of a new value

    def applied(self, X: np.ndarray) -> np.ndarray:
        """A copy of (row, input), with effects in place of the codes."""
        x = np.array(X, np.float64)
        for column, effect in zip(self.inputs, self.effects, strict=True):
            x[:, column] = effect[x[:, column].astype(int)]
        return x


def cross_fitted(
    X: np.ndarray, y: np.ndarray, w: np.ndarray, coded: Coded, classes: int, units: np.ndarray | None
) -> tuple[CategoryEffects, np.ndarray]:
    """The effects for new rows, and X with each row's effects learned without it or the other rows of its unit."""
    inputs = np.array([column for column, _ in coded])
    codes, sizes = X[:, inputs].astype(int).T, [size for _, size in coded]
    w = w / w[w > 0].mean()
    folds = _inner_folds(X, y, w, units)
    target = _telling_contrast(codes, y, w, classes) if classes else y
    x = np.empty(X.shape)
    for fold in range(INNER_FOLDS):
        effects = CategoryEffects(inputs, _effects(codes, sizes, target, w * (folds != fold)))
        x[folds == fold] = effects.applied(X[folds == fold])
    return CategoryEffects(inputs, _effects(codes, sizes, target, w)), x


def _inner_folds(X: np.ndarray, y: np.ndarray, w: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """They follow from the rows that count, and not from their order."""
    order = np.lexsort([y, *X.T])
    order = order[w[order] > 0]
    folds = np.zeros(len(y), int)
    folds[order] = np.random.default_rng(SEED).permutation(len(order)) % INNER_FOLDS
    if units is None:
        return folds
    _, first, unit = np.unique(units[order], return_index=True, return_inverse=True)
    folds[order] = folds[order[first]][unit]
    return folds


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
