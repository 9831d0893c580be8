"""Turn the splitting arguments into folds, and refuse folds that would leak or could not be fitted."""

import numbers
import warnings
from typing import Any

import numpy as np

from jaxbv.analysis import arrays, frames, limits
from jaxbv.analysis.options import Splitting
from jaxbv.analysis.problem import Problem
from jaxbv.analysis.target import holds_classes
from jaxbv.grid import splits as build
from jaxbv.grid.splits import LeaveOneOut, Split, Splits
from jaxbv.tables.text import quoted

TIME_FOLDS = 5


def whole(problem: Problem) -> Splits:
    """One fold that trains on everything and validates on nothing."""
    return Splits([(np.arange(problem.rows), np.arange(0))])


def make(problem: Problem, splitting: Splitting, with_sizes: bool = False) -> Splits:
    """`with_sizes` says that subsets will be taken, so the order of a splitter's rows must not be the file's."""
    cv, repeats, rows, strata = splitting.cv, int(splitting.repeats), problem.rows, problem.strata
    groups = arrays.codes_of(splitting.groups, rows)
    rng = np.random.default_rng(splitting.seed)
    shuffle = repeats > 1 or not problem.fitting.course
    named = cv if isinstance(cv, str) else None

    def check_size(folds: int) -> None:
        limits.check_values(folds * repeats * rows, "The folds' row numbers", "Use fewer folds or repeats.")

    check_size(1)
    kind = "folds"
    if problem.validation is not None:
        if groups is not None:
            raise ValueError(
                "groups= shapes the folds of cv=, but validation= replaces them. Pass only one of the two."
            )
        kind, pairs = "validation", [(np.arange(rows), np.arange(len(problem.validation.y)))] * repeats
    elif named == "loo" and groups is None:
        _check_count(2, rows, "rows")
        orders = np.array([rng.permutation(rows) if shuffle else np.arange(rows) for _ in range(repeats)])
        return _checked(problem, Splits(LeaveOneOut(orders, strata if shuffle else None), repeats, "loo"))
    elif named == "time":
        kind, pairs = "time-ordered folds", build.forward_chain(rows, TIME_FOLDS, groups) * repeats
    elif named == "loo" or isinstance(cv, numbers.Real):
        units = rows if groups is None else int(groups.max()) + 1
        k = max(units, 2) if named else arrays.whole_number(cv, "cv", 2)
        _check_count(k, units, "rows" if groups is None else "groups")
        check_size(k)
        if groups is None:
            pairs = [p for _ in range(repeats) for p in build.k_fold(rows, k, strata, rng if shuffle else None)]
            shuffle = False  # already in a random order
        else:
            kind = "folds of whole groups"
            pairs = [p for _ in range(repeats) for p in build.group_fold(groups, k, strata, rng)]
    elif named or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(
            f"Unknown cv {cv!r}. Use a number of folds, 'loo', 'time', a scikit-learn splitter, or (train, val) pairs."
        )
    else:
        pairs = []
        for pair in _from_splitter(cv, problem, groups) if hasattr(cv, "split") else cv:
            pairs.append(_given(pair, len(pairs), rows, groups))
            check_size(len(pairs))
        if not pairs:
            raise ValueError("cv holds no splits. If it is a generator, it may have been used up: pass a list.")
        kind, pairs = "given folds", pairs * repeats
        shuffle = repeats > 1 or (shuffle and with_sizes and hasattr(cv, "split"))
    if shuffle:
        pairs = [(strata.order(rng.permutation(train)), val) for train, val in pairs]
    return _checked(problem, Splits(pairs, repeats, kind))


def is_time_ordered(splits: Splits) -> bool:
    """Whether every fold validates only on rows that come after those it trains on."""
    return splits.kind not in ("validation", "loo") and all(train.max() < val.min() for train, val in splits)


def _check_count(folds: int, units: int, what: str) -> None:
    if folds > units:
        remedy = f"Use cv={units} or less, or more {what}." if units > 1 else f"Cross-validation needs more {what}."
        raise ValueError(f"{folds} folds need at least {folds} {what}, but the data has {units}. {remedy}")


def _from_splitter(splitter: Any, problem: Problem, groups: np.ndarray | None) -> Any:
    labels = problem.strata.labels
    return splitter.split(problem.data.X, problem.data.y if labels is None else labels, groups)


def _given(pair: Any, fold: int, rows: int, groups: np.ndarray | None) -> Split:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"Each entry of cv must be a pair (train, val) of row numbers, but entry {fold} is not.")
    train, val = (np.flatnonzero(a) if a.dtype == bool and a.shape == (rows,) else a for a in map(np.array, pair))
    for name, index in (("training", train), ("validation", val)):
        if index.ndim != 1 or not len(index) or index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= rows:
            raise ValueError(f"The {name} rows of fold {fold} must be one or more row numbers from 0 to {rows - 1}.")
    if groups is not None and np.isin(groups[val], groups[train]).any():
        raise ValueError(f"Fold {fold} has a group on both sides. Use a number for cv, or a splitter for groups.")
    if np.isin(val, train).any():
        warnings.warn(f"Fold {fold} validates on rows that it trains on, so its error is too low.", stacklevel=2)
    return train.astype(np.intp), val.astype(np.intp)


def _checked(problem: Problem, splits: Splits) -> Splits:
    classes, w = problem.target.classes, problem.data.w
    if classes is None and w.all():
        return splits
    labels = np.zeros(problem.rows, int) if classes is None else problem.data.y.astype(int)
    total = np.bincount(labels, w > 0)
    for fold in range(len(splits)):
        rows = splits.val(fold) if splits.leaves_one_out else splits[fold][0]
        counts = np.bincount(labels[rows], w[rows] > 0, len(total))
        counts = total - counts if splits.leaves_one_out else counts
        if classes is None and not counts.all():
            raise ValueError(f"Every training row of fold {fold} has weight zero. Drop the rows of weight zero.")
        if classes is not None and not counts.all():
            lacking = int(np.argmin(counts))
            raise ValueError(
                f"The training rows of fold {fold} lack the class {quoted([classes[lacking]])}, which has "
                f"{total[lacking]:.0f} row(s) in all. Merge or drop that class, collect more of it, or use other folds."
            )
    if not any(problem.scored.w[splits.val(fold)].any() for fold in range(len(splits))):
        raise ValueError("Every validation row has weight zero, so there is nothing to score.")
    return splits


def split(
    X: Any,
    y: Any,
    *,
    fractions: tuple[float, ...] = (0.6, 0.2, 0.2),
    groups: Any = None,
    ordered: bool = False,
    seed: int | None = 0,
) -> tuple[tuple[Any, Any], ...]:
    """Cut the rows at random into one (X, y) for each of `fractions`: by default training, validation and test.

    Classes are spread in proportion, and `groups` stay whole. With `ordered`, the rows are in time order, and each
    part follows the one before. Frames and series come back as such.
    """
    column = arrays.column_of(y, "y")
    frames.check_row_order({"X": X, "y": y, "groups": groups})
    X, y = (data if hasattr(data, "shape") or frames.is_series(data) else arrays.as_array(data, "X") for data in (X, y))
    arrays.same_rows(len(X), column.values, "y")
    arrays.refuse_rows(arrays.missing(column.values), "y", "a missing value (NaN)")
    labels = None
    if len(X) and holds_classes(column):
        labels = np.unique(column.values.astype(str), return_inverse=True)[1]
    parts = divide_rows(len(X), fractions, labels, arrays.codes_of(groups, len(X)), ordered, seed)
    return tuple((frames.take(X, rows), frames.take(y, rows)) for rows in parts)


def divide_rows(
    rows: int, fractions: Any, labels: np.ndarray | None, groups: np.ndarray | None, ordered: bool, seed: int | None
) -> list[np.ndarray]:
    """The row numbers of each part."""
    shares = np.asarray(fractions, float)
    if shares.ndim != 1 or len(shares) < 2 or not (shares > 0).all() or abs(shares.sum() - 1) > 1e-6:
        raise ValueError(f"fractions must be two or more positive numbers that sum to 1, but are {fractions}.")
    rng = np.random.default_rng(seed)
    cuts = np.round(np.cumsum(shares)[:-1] * rows).astype(int)
    if ordered:
        parts = np.split(np.arange(rows), build.time_cuts(rows, shares, groups)[1:-1])
    elif groups is not None:
        part = build.deal_groups(groups, shares, labels, rng)
        parts = [rng.permutation(np.flatnonzero(part == i)) for i in range(len(shares))]
    else:
        parts = np.split(build.Strata(labels).order(rng.permutation(rows)), cuts)
    if not all(map(len, parts)):
        units = f"{rows} rows" if groups is None else f"{groups.max() + 1} groups"
        raise ValueError(f"With {units}, the fractions {fractions} leave a part empty. Use more data or fewer parts.")
    return parts
