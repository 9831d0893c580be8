"""Cross-validate a grid, keeping what paired comparisons need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED
from jaxbv.diagnosis.tally import Tally
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.study.errors import SweepErrors
from jaxbv.study.fitting import Predictor
from jaxbv.study.problem import Models, Problem
from jaxbv.study.running import run

FEW_FOLDS = 10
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
