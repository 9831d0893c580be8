"""Turn the splitting arguments into folds, and refuse folds that would leak or could not be fitted."""

import numbers
from typing import Any

import numpy as np

from jaxbv.data import copies, limits
from jaxbv.data.problem import Problem
from jaxbv.data.strata import Strata
from jaxbv.grid import splits as build
from jaxbv.grid.splits import LeaveOneOut, Split, Splits
from jaxbv.inputs import arrays
from jaxbv.inputs.options import Splitting
from jaxbv.text.messages import quoted, warn

TIME_FOLDS = 5


def whole(problem: Problem) -> Splits:
    """One fold that trains on everything and validates on nothing."""
    return Splits([(np.arange(problem.rows), np.arange(0))])


def with_units(problem: Problem, groups: Any, copied: Any) -> Problem:
    """The problem with its rows labelled, as `groups=` and `copies=` say. Warns if the validation set holds copies."""
    problem = problem.with_labels(groups=arrays.codes_of(groups, problem.rows))
    if copied is not True:
        return problem.with_labels(copies=None if copied is False else arrays.codes_of(copied, problem.rows))
    if problem.validation is not None:
        labels = problem.copies_among(problem.data.followed_by(problem.validation))
        if labels is not None:
            _warn_of_copies(int(np.isin(labels[problem.rows :], labels[: problem.rows]).sum()), "validation=")
    return problem.with_labels(copies=problem.copies_among(problem.data))


def _warn_of_copies(count: int, source: str) -> None:
    if count:
        warn(
            f"With {source}, {count:,} validation row(s) are copies of training rows, so the validation error is too "
            "low. Remove the copies, or give cv a number of folds, which keeps them together."
        )


def _leaked(labels: np.ndarray | None, pairs: list[Split]) -> int:
    """How many rows are validated in a fold that trains on a copy of them."""
    if labels is None:
        return 0
    leaked = np.zeros(len(labels), bool)
    for train, val in pairs:
        leaked[val] |= np.isin(labels[val], labels[np.setdiff1d(train, val)])
    return int(leaked.sum())


def make(problem: Problem, splitting: Splitting, with_sizes: bool = False, given: tuple[Any, ...] = ()) -> Splits:
    """`with_sizes` says that subsets will be taken, so the order of a splitter's rows must not be the file's.

    `given` is the user's own X and y, for a splitter to see.
    """
    cv, repeats, rows, strata = splitting.cv, int(splitting.repeats), problem.rows, problem.strata
    groups, rng = problem.data.groups, np.random.default_rng(splitting.seed)
    shuffle = repeats > 1 or not problem.fitting.course
    named = cv if isinstance(cv, str) else None

    def check_size(folds: int) -> None:
        limits.check_values(folds * repeats * rows, "The folds' row numbers", "Use fewer folds or repeats.")

    check_size(1)
    kind = "folds"
    if problem.validation is not None:
        kind, pairs = "validation", [(np.arange(rows), np.arange(len(problem.validation.y)))] * repeats
    elif named == "loo" and groups is None:
        _check_count(2, rows, "rows")
        if problem.data.copies is not None:
            _warn_of_copies(int(np.sum(np.bincount(problem.data.copies)[problem.data.copies] > 1)), "leave-one-out")
        orders = np.array([rng.permutation(rows) if shuffle else np.arange(rows) for _ in range(repeats)])
        return _checked(problem, Splits(LeaveOneOut(orders, strata if shuffle else None), repeats, "loo"))
    elif named == "time":
        kind, pairs = "time-ordered folds", forward_chain(rows, TIME_FOLDS, groups, problem.data.copies) * repeats
    elif named == "loo" or isinstance(cv, numbers.Real):
        units = rows if groups is None else int(groups.max()) + 1
        k = max(units, 2) if named else arrays.whole_number(cv, "cv", 2)
        _check_count(k, units, "rows" if groups is None else "groups")
        check_size(k)
        if groups is not None:
            whole_groups = groups if named else _groups_with_copies(groups, problem.data.copies)
            k = min(k, int(whole_groups.max()) + 1)
            kind = "folds of whole groups"
            pairs = [p for _ in range(repeats) for p in build.group_fold(whole_groups, k, strata, rng)]
            _warn_of_copies(_leaked(problem.data.copies, pairs) if named else 0, "leave-one-out")
        elif problem.data.copies is not None:
            original = copies.originals(problem.data.copies)
            pairs = [p for _ in range(repeats) for p in _k_fold_of(original, k, strata, rng if shuffle else None)]
        else:
            pairs = [p for _ in range(repeats) for p in build.k_fold(rows, k, strata, rng if shuffle else None)]
            shuffle = False  # already in a random order
    elif named or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(
            f"Unknown cv {cv!r}. Use a number of folds, 'loo', 'time', a scikit-learn splitter, or (train, val) pairs."
        )
    else:
        pairs = []
        given_groups = splitting.groups if np.ndim(splitting.groups) == 1 else groups  # a splitter takes one column
        for pair in cv.split(*given, given_groups) if hasattr(cv, "split") else cv:
            pairs.append(_given(pair, len(pairs), rows, groups))
            check_size(len(pairs))
        if not pairs:
            raise ValueError("cv holds no splits. If it is a generator, it may have been used up: pass a list.")
        _warn_of_copies(_leaked(problem.data.copies, pairs), "these folds")
        kind, pairs = "given folds", pairs * repeats
        shuffle = repeats > 1 or (shuffle and with_sizes and hasattr(cv, "split"))
    if shuffle:
        pairs = [(strata.order(rng.permutation(train)), val) for train, val in pairs]
    return _checked(problem, Splits(pairs, repeats, kind))


def is_time_ordered(splits: Splits) -> bool:
    """Whether every fold validates only on rows that come after those it trains on."""
    return splits.kind not in ("validation", "loo") and all(train.max() < val.min() for train, val in splits)


def at_most(splits: Splits, most: int) -> Splits:
    """The first few folds or, in time order, where those are the smallest, some from the first to the last."""
    if not is_time_ordered(splits):
        return Splits(splits[:most], kind=splits.kind)
    runs = np.array_split(np.arange(len(splits) // splits.repeats), most)
    return Splits([splits[run[-1]] for run in runs if len(run)], kind=splits.kind)


def _check_count(folds: int, units: int, what: str) -> None:
    if folds > units:
        remedy = f"Use cv={units} or less, or more {what}." if units > 1 else f"Cross-validation needs more {what}."
        raise ValueError(f"{folds} folds need at least {folds} {what}, but the data has {units}. {remedy}")


def _groups_with_copies(groups: np.ndarray, copied: np.ndarray | None) -> np.ndarray:
    merged = copies.joined(groups, copied)
    if merged is None or merged.max() == 0 < groups.max():
        raise ValueError("Copies of rows link every group to the others, so no split keeps both whole. Remove them.")
    return merged


def _k_fold_of(original: np.ndarray, k: int, strata: Strata, rng: np.random.Generator | None) -> list[Split]:
    """Folds of the distinct rows, each with its copies."""
    distinct = np.unique(original)
    _check_count(2, len(distinct), "distinct rows")
    folds = build.k_fold(len(distinct), min(k, len(distinct)), Strata(copies.renumbered(strata.labels, distinct)), rng)
    is_val = [np.isin(original, distinct[val]) for _, val in folds]
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in is_val]


def forward_chain(rows: int, k: int, groups: np.ndarray | None, copied: np.ndarray | None) -> list[Split]:
    """Folds in time order, which validate on no copy of a row that they train on."""
    if copied is None:
        return build.forward_chain(rows, k, groups)
    original = copies.originals(copied)
    distinct = np.unique(original)
    blocks = [distinct[val] for _, val in build.forward_chain(len(distinct), k, copies.renumbered(groups, distinct))]
    return [(np.arange(block[0]), np.flatnonzero(np.isin(original, block))) for block in blocks]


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
        warn(f"Fold {fold} validates on rows that it trains on, so its error is too low.")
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


def divide_rows(
    rows: int,
    fractions: Any,
    labels: np.ndarray | None,
    groups: np.ndarray | None,
    ordered: bool,
    seed: int | None,
    copied: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The row numbers of each part. `copied` labels the copies, which go where the first of them does."""
    if copied is not None:
        original = copies.originals(copied)
        distinct = np.unique(original)
        whole_groups = groups if ordered or groups is None else _groups_with_copies(groups, copied)
        distinct_labels, distinct_groups = (copies.renumbered(values, distinct) for values in (labels, whole_groups))
        parts = divide_rows(len(distinct), fractions, distinct_labels, distinct_groups, ordered, seed)
        order = np.arange(rows) if ordered else np.random.default_rng(seed).permutation(rows)
        return [order[np.isin(original[order], distinct[part])] for part in parts]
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
        parts = np.split(Strata(labels).order(rng.permutation(rows)), cuts)
    if not all(map(len, parts)):
        units = f"{rows} rows" if groups is None else f"{groups.max() + 1} groups"
        raise ValueError(f"With {units}, the fractions {fractions} leave a part empty. Use more data or fewer parts.")
    return parts
