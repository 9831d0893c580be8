"""Cross-validate a grid, and keep each row's losses for paired comparisons."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.diagnosis import paired
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.few_folds import MOST_FOLDS, on_few_folds
from jaxbv.diagnosis.paired import Gain, Losses
from jaxbv.grid.job import Scored
from jaxbv.models.family import Family, Models
from jaxbv.models.fitting import Choice
from jaxbv.models.linear import LinearFamily
from jaxbv.sweeps import widening
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.running import run

TRIFLE = 0.01  # of the error: a smaller gain is not worth having
# Among a sweep's extras, so that they follow a grid that widens.
OWN_EXTRAS = ROW_LOSSES, LEAST_PREDICTION, PREDICTORS = "row_losses", "least_prediction", "predictors"

Cell = tuple[int, int]  # places on the axes of models and of λ


@dataclass(frozen=True, eq=False)
class CVResult:
    """One family's grid. Arrays are (model, lam), and both axes rise."""

    case: Case
    grid: SweepErrors  # with its row losses
    predictions: dict[int, np.ndarray]  # by fold: the linear predictions of the case's own model
    columns: np.ndarray | None = None  # (fold, input): which inputs each fold may use
    dropped: tuple[str, ...] = ()  # the columns that a fit to all the rows would leave out
    correction: Any = 0.0  # to its errors, where it was validated on only some of the rows

    @cached_property
    def sweep(self) -> SweepErrors:
        """The grid without what is too large to keep in a result."""
        extras = self.grid.extras or {}
        return replace(self.grid, extras={name: extras[name] for name in extras.keys() - OWN_EXTRAS})

    @property
    def family(self) -> Family:
        return self.grid.models.family

    @property
    def has_hat_matrix(self) -> bool:
        """Whether its models are linear in their coefficients, with dense terms that hold no category's mean of y."""
        return isinstance(self.family, LinearFamily) and not (
            bool(self.case.problem.encoder.coded) or not self.case.problem.data.source.can_be_dense
        )

    @property
    def row_losses(self) -> np.ndarray:
        """(model, lam, row): NaN for a row that no fold scores."""
        return (self.grid.extras or {})[ROW_LOSSES]

    @cached_property
    def val(self) -> np.ndarray:
        return self.grid.mean_val[..., 0] + self.correction

    @cached_property
    def usable(self) -> np.ndarray:
        return ~self.grid.failed[..., 0] & np.isfinite(self.val)

    @cached_property
    def best(self) -> "Candidate":
        return Candidate(self, self.grid.best_index()[:2])

    @property
    def own(self) -> "Candidate":
        """The case's own degree or width, and λ."""
        row = np.searchsorted(self.grid.models.values, self.case.models.top)
        return Candidate(self, (int(row), int(np.searchsorted(self.grid.lams, self.case.lam))))

    def lowest(self, values: np.ndarray, among: Any = True) -> "Candidate":
        """The usable cell `among` those marked where `values` is least."""
        values = np.where(self.usable & among & ~np.isnan(values), values, np.inf)
        row, column = np.unravel_index(np.argmin(values), values.shape)
        return Candidate(self, (int(row), int(column)))

    def widened(self, propose: widening.Proposer) -> "CVResult":
        return replace(self, grid=widening.widened(self.grid, partial(_run, self.case, None, {}), propose))

    def comparable_with(self, reference: Losses) -> "CVResult":
        """With its errors corrected to the rows that `reference` was validated on."""
        return replace(self, correction=paired.correction(self.case, self.row_losses, reference))


class Candidate(NamedTuple):
    """One cell of a cross-validated grid."""

    cv: CVResult
    cell: Cell

    @property
    def models(self) -> Models:
        return self.cv.grid.models.one(self.cell[0])

    @property
    def lam(self) -> float:
        return float(self.cv.grid.lams[self.cell[1]])

    @property
    def val_error(self) -> float:
        return float(self.cv.val[self.cell])

    @property
    def losses(self) -> Losses:
        return Losses(self.val_error, self.cv.row_losses[self.cell])

    @property
    def least_prediction(self) -> float:
        """Out of fold."""
        return float((self.cv.grid.extras or {})[LEAST_PREDICTION][self.cell])

    @property
    def predictors(self) -> list[Any] | None:
        """Each fold's fit, if those were kept."""
        kept = self.cv.grid.extra(PREDICTORS)
        return None if kept is None else kept[self.cell]

    @property
    def choice(self) -> Choice:
        return replace(self.cv.grid.choice(*self.cell), val_error=self.val_error)

    @property
    def negligible(self) -> float:
        """A change in its error that is not worth having."""
        return TRIFLE * self.val_error + self.cv.grid.resolution

    def gain_over(self, other: "Candidate") -> Gain:
        return paired.gain(other.cv.case, other.losses, self.losses)

    def is_clearly_ahead_of(self, other: "Candidate", margin: float) -> bool:
        """By a standard error or by `margin` of the error, and by more than a trifle."""
        lead, se = self.gain_over(other)
        return bool(lead > max(other.negligible, np.fmin(se, margin * other.val_error)))


def cross_validate(case: Case, models: Models, lams: np.ndarray, columns: np.ndarray | None = None) -> CVResult:
    predictions: dict[int, np.ndarray] = {}
    return CVResult(case, _run(case, columns, predictions, models, lams), predictions, columns)


def with_predictors(model: Candidate) -> Candidate:
    """The model with each fold's fit. If those were not kept, it is refitted on a few folds."""
    if model.predictors is not None:
        return model
    case = on_few_folds(model.cv.case)
    grid = _run(case, model.cv.columns, {}, model.models, np.array([model.lam]), keeps_predictors=True)
    return Candidate(CVResult(case, grid, {}, model.cv.columns), (0, 0))


def _run(
    case: Case,
    columns: np.ndarray | None,
    predictions: dict[int, np.ndarray],
    models: Models,
    lams: np.ndarray,
    keeps_predictors: bool = False,
) -> SweepErrors:
    """The grid, with its row losses. `predictions` is filled if the grid holds the case's own model."""
    problem, splits, times_scored = case.problem, case.splits, case.times_scored
    row_losses = np.zeros((len(models.values), len(lams), len(times_scored)))
    is_own = (models.values == case.models.top)[:, None] & (lams == case.lam)
    least = np.full(is_own.shape, np.inf)

    def observe(scored: Scored) -> None:
        rows = splits.val(scored.fold)
        row_losses[scored.models[:, None, None], scored.lams[:, None], rows] += scored.losses / times_scored[rows]
        lowest = scored.linear.min(
            tuple(range(2, scored.linear.ndim)), initial=np.inf, where=problem.scored.w[rows] > 0
        )
        least[scored.cells] = np.fmin(least[scored.cells], lowest)
        for linear in scored.linear[is_own[scored.cells]]:
            predictions[scored.fold] = linear

    is_costly = models.family.monomials(1, problem.encoder.layout) is None and len(splits) <= MOST_FOLDS
    predictors: dict[Cell, list[Any]] | None = {} if is_costly or keeps_predictors else None
    grid = run(problem, splits, models, lams, observer=observe, columns=columns, predictors=predictors)
    row_losses[..., times_scored == 0] = np.nan
    extras = (grid.extras or {}) | {ROW_LOSSES: row_losses, LEAST_PREDICTION: least}
    if predictors is not None:
        by_cell: Any = np.empty(is_own.shape, object)
        for cell, by_fold in predictors.items():
            by_cell[cell] = by_fold
        extras[PREDICTORS] = by_cell
    return replace(grid, extras=extras)
