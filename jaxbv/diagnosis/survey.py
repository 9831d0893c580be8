"""Cross-validate a grid, keeping what paired comparisons need."""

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
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Predictor
from jaxbv.study.problem import Models, Problem
from jaxbv.study.running import run

FEW_FOLDS = 10
CHEAP_TERMS = 64
ROOM_STEPS = 8  # so few numbers of rows up to each power of two that similar files share their programs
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


def with_room(problem: Problem, splits: Splits, models: Models, lams: np.ndarray) -> Problem:
    """The problem, with shapes for this grid and for every smaller job that follows it. It keeps those that it had."""
    has_monomials = models.family.monomials(1, problem.encoder.layout) is not None
    counts = problem.counts(models).tolist() if has_monomials else []
    if problem.room is not None:
        return replace(problem, room=problem.room._replace(terms=tuple(sorted({*problem.room.terms, *counts[-1:]}))))
    terms = counts[-1:]
    if len(counts) > 1 and counts[-1] > 2 * CHEAP_TERMS:  # most later jobs fit the small models alone
        terms.insert(0, max(count for count in counts if count <= max(CHEAP_TERMS, counts[0])))
    rows = padded(problem.rows, ROOM_STEPS)
    scored = max(int(splits.val_rows.max()), planning.scored_rows(rows))
    return replace(problem, room=Room(rows, tuple(terms), len(lams), padded(scored, ROOM_STEPS)))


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
