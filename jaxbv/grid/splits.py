"""Which rows train and which validate in each fold, and the order in which training rows join the subsets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.data.strata import Strata

Split = tuple[np.ndarray, np.ndarray]


class Splits(Sequence[Split]):
    """`splits[fold]` is (train, val). The subset of size s is `train[:s]`."""

    def __init__(self, pairs: Sequence[Split], repeats: int = 1, kind: str = "folds") -> None:
        self._pairs, self.repeats, self.kind = pairs, repeats, kind
        if isinstance(pairs, LeaveOneOut):
            self.val_rows = np.ones(len(pairs), int)
            self.train_rows = self.val_rows * (pairs.rows - 1)
        else:
            self.train_rows, self.val_rows = (np.array([len(pair[side]) for pair in pairs]) for side in (0, 1))

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, fold: Any) -> Any:
        if isinstance(fold, slice):
            return [self._pairs[i] for i in range(len(self))[fold]]
        return self._pairs[range(len(self))[fold]]

    def val(self, fold: int) -> np.ndarray:
        """`splits[fold][1]`, without the work of listing the training rows."""
        return np.array([fold % self._pairs.rows]) if isinstance(self._pairs, LeaveOneOut) else self._pairs[fold][1]

    def times_scored(self, rows: int) -> np.ndarray:
        """(row,): how many folds validate on each of so many."""
        return np.bincount(np.concatenate([self.val(fold) for fold in range(len(self))]), minlength=rows)

    @property
    def leaves_one_out(self) -> bool:
        return isinstance(self._pairs, LeaveOneOut)

    @property
    def resamples(self) -> bool:
        """Whether a training set may hold a row more than once."""
        return self.kind == "given folds"

    @cached_property
    def overlap(self) -> float:
        """How many folds a validation row is in, on average over the folds' rows."""
        if self.leaves_one_out:
            return self.repeats
        uses = np.bincount(np.concatenate([val for _, val in self._pairs]))
        return float(uses @ uses / uses.sum())

    @property
    def shares_one_validation_set(self) -> bool:
        return self.overlap >= len(self)

    def __repr__(self) -> str:
        each = len(self) // self.repeats
        text = {"validation": "a validation set", "loo": "leave-one-out"}.get(self.kind, f"{each} {self.kind}")
        return text + (f", repeated {self.repeats} times" if self.repeats > 1 else "")


@dataclass(frozen=True)
class LeaveOneOut(Sequence[Split]):
    """Made on demand, since n folds of n − 1 rows would not fit in memory."""

    orders: np.ndarray  # (repeat, row)
    strata: Strata | None  # None keeps the order of the file

    @property
    def rows(self) -> int:
        return self.orders.shape[1]

    def __len__(self) -> int:
        return self.orders.size

    def __getitem__(self, fold: Any) -> Any:
        repeat, row = divmod(fold, self.rows)
        order = self.orders[repeat]
        at = int(np.argmax(order == row))
        if self.strata is None:
            return np.delete(order, at), np.array([row])
        return self.strata.order(np.concatenate([order[at + 1 :], order[:at]])), np.array([row])


def k_fold(rows: int, k: int, strata: Strata, rng: np.random.Generator | None) -> list[Split]:
    """Folds on a ring: each trains on the folds after it, in turn.

    Small subsets of different folds then overlap as little as they can, and all are made of a few shared runs of rows.
    """
    order = np.arange(rows) if rng is None else rng.permutation(rows)
    if strata.labels is None:
        folds = np.array_split(order, k)
    else:
        by_class = np.argsort(strata.labels[order], kind="stable")
        folds = [order[np.sort(by_class[i::k])] for i in range(k)]
    trains = [np.concatenate(folds[i + 1 :] + folds[:i]) for i in range(k)]
    arrange: Callable[[np.ndarray], np.ndarray] = np.sort if rng is None else strata.order
    return [(arrange(train), np.sort(val)) for train, val in zip(trains, folds, strict=True)]


def deal_groups(
    groups: np.ndarray, shares: np.ndarray, labels: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """A part for each row: whole groups, with about `shares` of the rows and of each class in each part."""
    counts = np.zeros((groups.max() + 1, 1 if labels is None else labels.max() + 1))
    np.add.at(counts, (groups, 0 * groups if labels is None else labels), 1)
    counts /= np.maximum(counts.sum(0), 1)
    taken, empty = np.zeros((len(shares), counts.shape[1])), np.ones(len(shares), bool)
    part = np.empty(len(counts), int)
    # Large groups first, for balance, but in a noisy order so that the seed matters.
    for dealt, group in enumerate(np.argsort(-counts.sum(1) * rng.uniform(0.5, 1.5, len(counts)))):
        fullness = (taken + counts[group] / 2) @ counts[group] / shares + 1e-9 * taken.sum(1)
        part[group] = np.argmin(np.where(empty | (len(counts) - dealt > empty.sum()), fullness, np.inf))
        taken[part[group]] += counts[group]
        empty[part[group]] = False
    return part[groups]


def group_fold(groups: np.ndarray, k: int, strata: Strata, rng: np.random.Generator) -> list[Split]:
    part = groups if k == groups.max() + 1 else deal_groups(groups, np.ones(k), strata.labels, rng)
    return [(np.flatnonzero(part != i), np.flatnonzero(part == i)) for i in range(k)]


def clean_cuts(rows: int, groups: np.ndarray | None) -> np.ndarray:
    """The indices at which rows in time order can be cut with no group on both sides."""
    if groups is None:
        return np.arange(1, rows)
    last = np.zeros(groups.max() + 1, int)
    np.maximum.at(last, groups, np.arange(rows))
    return np.flatnonzero(np.maximum.accumulate(last[groups])[:-1] == np.arange(rows - 1)) + 1


def time_cuts(rows: int, shares: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The edges of consecutive parts with about `shares` of the rows."""
    allowed = clean_cuts(rows, groups)
    wanted = np.cumsum(shares)[:-1] / shares.sum() * rows
    cuts = np.unique([allowed[np.argmin(np.abs(allowed - at))] for at in wanted if len(allowed)]).astype(int)
    if len(cuts) < len(wanted):
        cause = "there are too few rows" if groups is None else "the groups overlap in time or are too few"
        raise ValueError(f"The rows cannot be cut into {len(shares)} parts in time order: {cause}.")
    return np.concatenate([[0], cuts, [rows]])


def forward_chain(rows: int, k: int, groups: np.ndarray | None) -> list[Split]:
    """k validation blocks over the later half of the rows, each trained on all that comes before it."""
    edges = time_cuts(rows, np.array([k] + [1] * k), groups)
    return [(np.arange(start), np.arange(start, stop)) for start, stop in zip(edges[1:-1], edges[2:], strict=True)]
