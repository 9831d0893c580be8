"""Cross-validate a grid that is wide enough to hold the best model, keeping what paired comparisons need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED
from jaxbv.diagnosis.tally import Tally
from jaxbv.grid import planning
from jaxbv.grid.job import Room, Scored
from jaxbv.grid.splits import Splits
from jaxbv.runtime.chunks import padded
from jaxbv.study import axes, widening
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Predictor
from jaxbv.study.problem import Models, Problem
from jaxbv.study.running import run

LEAST_RIDGE = 1e-14  # times the mean weight
RUNGS_DOWN = 8
FEW_FOLDS = 10
ROOM_STEPS = 8  # so few numbers of rows up to each power of two that similar files share their programs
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


class Details(NamedTuple):
    """What a survey saw that is too large to keep."""

    row_losses: np.ndarray  # (model, lam, row): NaN for a row that no fold scores
    predictors: dict[Cell, list[Predictor]]  # each fold's fit, where fitting it again would be dear


def survey(
    problem: Problem, splits: Splits, groups: np.ndarray | None, own: Models, lam: float
) -> tuple[Survey, Details]:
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
    for _ in range(widening.MOST_ROUNDS):
        problem = with_room(problem, splits, models, lams)
        cell = (int(np.searchsorted(models.values, own.values[0])), int(np.searchsorted(lams, lam)))
        tally = Tally.empty(problem, splits, groups, (len(models.values), len(lams)))
        found, details = cross_validate(tally, splits, groups, models, lams, cell)
        if found.val[found.best] <= found.sweep.resolution:
            break
        higher, wider = _more_degrees(found), _more_lams(found)
        if not higher and len(wider) == len(lams):
            break
        models, lams = Models(own.family, np.union1d(models.values, higher).astype(int)), wider
    return found, details


def with_room(problem: Problem, splits: Splits, models: Models, lams: np.ndarray) -> Problem:
    """The problem, with shapes for this grid and for every smaller job that follows it."""
    terms = int(problem.counts(models).max()) if models.family.monomials(1, problem.encoder.layout) else 0
    rows = padded(problem.rows, ROOM_STEPS)
    scored = max(int(splits.val_rows.max()), planning.scored_rows(rows))
    return replace(problem, room=Room(rows, terms, len(lams), padded(scored, ROOM_STEPS)))


def cross_validate(
    tally: Tally, splits: Splits, groups: np.ndarray | None, models: Models, lams: np.ndarray, own: Cell
) -> tuple[Survey, Details]:
    """Run one grid on the problem of the empty `tally`."""
    problem, predictions = tally.problem, {}
    uses = np.bincount(np.concatenate([splits.val(fold) for fold in range(len(splits))]), minlength=len(tally.bucket))
    details = Details(np.zeros((len(models.values), len(lams), len(uses)), np.float32), {})

    def observe(scored: Scored) -> None:
        rows = splits.val(scored.fold)
        tally.add(scored.cells, rows, scored.losses)
        with np.errstate(over="ignore"):
            details.row_losses[scored.models[:, None, None], scored.lams[:, None], rows] += scored.losses / uses[rows]
        if own[0] in scored.models and own[1] in scored.lams:
            place = np.argmax(scored.models == own[0]), np.argmax(scored.lams == own[1])
            predictions[scored.fold] = scored.linear[place].copy()

    is_dear = models.family.monomials(1, problem.encoder.layout) is None and len(splits) <= FEW_FOLDS
    sweep = run(problem, splits, models, lams, observer=observe, predictors=details.predictors if is_dear else None)
    details.row_losses[..., uses == 0] = np.nan
    return Survey(sweep, groups, tally, own, predictions), details


def _more_degrees(found: Survey) -> list[int]:
    problem, models = found.sweep.problem, found.sweep.models
    if not models.family.grows:
        return []
    best, tried = int(models.values[found.best[0]]), set(models.values.tolist())
    # An odd or even signal gains only at every second degree, so look two ahead where that is cheap.
    ahead = [best + 1] if axes.affordable(problem, best + 1, widening.COMFORT) else []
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
        return axes.widened(lams, upward=True, rungs=widening.RUNGS)
    lowest = (LEAST_RIDGE if found.sweep.loss == "squared" else widening.LEAST_LAM) * found.sweep.problem.data.w.mean()
    if column <= least and lams[least] > lowest and still_falling(column, column + 1):
        return axes.widened(lams, upward=False, rungs=RUNGS_DOWN)
    return lams
