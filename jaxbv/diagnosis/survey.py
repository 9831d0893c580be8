"""Cross-validate a grid that is wide enough to hold the best model, keeping what paired comparisons need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.study import axes, copies, folds
from jaxbv.study.errors import SweepErrors
from jaxbv.study.problem import Models, Problem
from jaxbv.study.running import run

BUCKETS = 200
TIME_BUCKETS = 20  # long runs of rows, since neighbours in time are alike
WIDENINGS = 6
NEGLIGIBLE = 1e-4  # a relative gain that is not worth a wider grid
Z_90 = 1.645  # standard errors to either end of a 90% interval
Cell = tuple[int, int]


def check_loss(problem: Problem, function: str) -> None:
    if problem.target.loss not in (SQUARED, LOGISTIC, SOFTMAX):
        raise ValueError(
            f"{function} splits an error into noise, bias and variance, which it can do soundly only for squared and "
            f"logistic loss, not {problem.target.loss.name} loss. Use learning_curve and lambda_curve for this loss."
        )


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
        rows = np.concatenate([splits.val(fold) for fold in range(len(splits))])
        if folds.is_time_ordered(splits):
            bucket = np.maximum(np.arange(len(w)) - rows.min(), 0) * TIME_BUCKETS // (len(w) - rows.min())
        else:
            units = groups if problem.validation else copies.joined(groups, problem.copies)
            bucket = (np.arange(len(w)) if units is None else units) % BUCKETS
        weights = np.bincount(bucket[rows], w[rows], bucket.max() + 1)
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


@dataclass(frozen=True)
class Survey:
    """Arrays are (degree, lam), both rising."""

    sweep: SweepErrors
    groups: np.ndarray | None
    tally: Tally
    own: Cell  # the model under diagnosis
    predictions: dict[int, np.ndarray]  # that model's linear predictions, by fold

    @property
    def val(self) -> np.ndarray:
        return self.sweep.mean_val[..., 0]

    @cached_property
    def usable(self) -> np.ndarray:
        return ~self.sweep.failed[..., 0] & np.isfinite(self.val)

    @cached_property
    def best(self) -> Cell:
        return self.sweep.best_index()[:2]

    def lowest(self, values: np.ndarray, among: Any = True) -> Cell:
        """The usable cell `among` those marked where `values` is least."""
        values = np.where(self.usable & among & ~np.isnan(values), values, np.inf)
        row, column = np.unravel_index(np.argmin(values), values.shape)
        return int(row), int(column)

    def gain(self, cell: Cell) -> tuple[float, float]:
        """How far `cell`'s error lies below that of the model under diagnosis, and the standard error of that."""
        return self.tally.mean(self.tally.sums[self.own] - self.tally.sums[cell])


def survey(problem: Problem, splits: Splits, groups: np.ndarray | None, own: Models, lam: float) -> Survey:
    """A grid chosen for the data, with the cell (`own`, `lam`) in it.

    If the family does not grow, `own` is the whole first axis.
    """
    values, lams = own.values, np.union1d(axes.lams(problem), lam)
    if own.family.grows:
        above = [degree for degree in (values[0] + 1, values[0] + 2) if axes.affordable(problem, int(degree))]
        values = np.concatenate([axes.models(problem).values, [max(values[0] - 1, 1)], values, above]).astype(int)
    if lam > 0 and lam in (lams[0], lams[-1]):  # a remedy needs somewhere to go
        lams = axes.widened(lams, upward=lam == lams[-1], rungs=2)
    models = Models(own.family, np.unique(values))
    for _ in range(WIDENINGS):
        cell = (int(np.searchsorted(models.values, own.values[0])), int(np.searchsorted(lams, lam)))
        found = _run(problem, splits, groups, models, lams, cell)
        if found.val[found.best] <= found.sweep.resolution:
            break
        higher, wider = _more_degrees(found), _more_lams(found)
        if not higher and len(wider) == len(lams):
            break
        models, lams = Models(own.family, np.union1d(models.values, higher).astype(int)), wider
    return found


def _run(
    problem: Problem, splits: Splits, groups: np.ndarray | None, models: Models, lams: np.ndarray, own: Cell
) -> Survey:
    tally, predictions = Tally.empty(problem, splits, groups, (len(models.values), len(lams))), {}

    def observe(scored: Scored) -> None:
        tally.add(scored.cells, splits.val(scored.fold), scored.losses)
        if own[0] in scored.models and own[1] in scored.lams:
            place = np.argmax(scored.models == own[0]), np.argmax(scored.lams == own[1])
            predictions[scored.fold] = scored.linear[place].copy()

    return Survey(run(problem, splits, models, lams, observer=observe), groups, tally, own, predictions)


def _more_degrees(found: Survey) -> list[int]:
    problem, models = found.sweep.problem, found.sweep.models
    if not models.family.grows:
        return []
    best, tried = int(models.values[found.best[0]]), set(models.values.tolist())
    # An odd or even signal gains only at every second degree, so look two ahead where that is cheap.
    ahead = [best + 1] if axes.affordable(problem, best + 1, comfort=3) else []
    ahead += [best + 2] if axes.affordable(problem, best + 2) else []
    if not tried.issuperset(ahead):
        ahead += [degree for degree in range(best + 3, best + best // 2 + 1) if axes.affordable(problem, degree)]
    return sorted({*ahead, max(best - 1, 1)} - tried)


def _more_lams(found: Survey) -> np.ndarray:
    lams, (row, column) = found.sweep.lams, found.best
    val, least = found.val[row], int(np.argmax(found.sweep.lams > 0))

    def still_falling(edge: int, inner: int) -> bool:
        return bool(abs(val[inner] - val[edge]) > NEGLIGIBLE * val[edge] + found.sweep.resolution)

    if column == len(lams) - 1 and still_falling(-1, -2):
        return axes.widened(lams, upward=True, rungs=6)
    lowest = (1e-14 if found.sweep.loss == "squared" else 1e-7) * found.sweep.problem.data.w.mean()
    if column <= least and lams[least] > lowest and still_falling(column, column + 1):
        return axes.widened(lams, upward=False, rungs=8)
    return lams
