"""Validation losses in a form that allows paired comparisons."""

from dataclasses import dataclass

import numpy as np

from jaxbv.grid.splits import Splits
from jaxbv.study import copies, folds
from jaxbv.study.problem import Problem

BUCKETS = 200
TIME_BUCKETS = 20  # long runs of rows, since neighbours in time are alike


@dataclass(frozen=True)
class Tally:
    """Validation losses, summed in buckets of rows that are independent of one another."""

    problem: Problem
    bucket: np.ndarray  # for each scored row
    sums: np.ndarray  # (..., bucket)
    weights: np.ndarray  # (bucket,)

    @classmethod
    def empty(cls, problem: Problem, splits: Splits, groups: np.ndarray | None, shape: tuple[int, ...]) -> "Tally":
        w = problem.scored.w
        if folds.is_time_ordered(splits):
            first = min(val.min() for _, val in splits)
            bucket = np.maximum(np.arange(len(w)) - first, 0) * TIME_BUCKETS // (len(w) - first)
        else:
            units = groups if problem.validation else copies.joined(groups, problem.copies)
            bucket = (np.arange(len(w)) if units is None else units) % BUCKETS
        return cls.in_buckets(problem, splits, bucket, shape)

    @classmethod
    def in_buckets(cls, problem: Problem, splits: Splits, bucket: np.ndarray, shape: tuple[int, ...]) -> "Tally":
        rows = np.concatenate([splits.val(fold) for fold in range(len(splits))])
        weights = np.bincount(bucket[rows], problem.scored.w[rows], bucket.max() + 1)
        return cls(problem, bucket, np.zeros((*shape, len(weights))), weights)

    def add(self, index: tuple, rows: np.ndarray, losses: np.ndarray) -> None:
        """`losses` is (..., row), for the cells at `index`."""
        losses = losses * self.problem.scored.w[rows]
        order = np.argsort(self.bucket[rows], kind="stable")
        buckets, starts = np.unique(self.bucket[rows][order], return_index=True)
        sums = np.add.reduceat(losses[..., order], starts, axis=-1)
        self.sums[(*(np.asarray(i)[..., None] for i in index), buckets)] += sums

    def mean(self, sums: np.ndarray) -> tuple[float, float]:
        """The mean and standard error of one line of `self.sums`, or of a difference between two."""
        count, total = np.count_nonzero(self.weights), self.weights.sum()
        with np.errstate(all="ignore"):
            mean = sums.sum() / total
            return float(mean), float(np.linalg.norm(sums - mean * self.weights) / total * np.sqrt(count / (count - 1)))

    def aligned(self, other: "Tally", sums: np.ndarray) -> np.ndarray:
        """One line of `other.sums`, from other folds, as if it came from these. A bucket that it lacks is typical."""
        with np.errstate(all="ignore"):
            return self.weights * np.where(other.weights > 0, sums / other.weights, other.mean(sums)[0])
