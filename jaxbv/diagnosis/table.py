"""What a diagnosis reads: for each candidate, its training error and its loss on each row that it did not train on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.thresholds import SURE, TRIFLE
from jaxbv.models.family import Family, Models
from jaxbv.models.fitting import Choice
from jaxbv.models.wide_line import NoisePosterior
from jaxbv.sweeps.errors import SweepErrors

# Among a sweep's extras, so that they follow a grid that widens.
BY_CELL = ROW_LOSSES, LEAST_PREDICTION, PREDICTORS = "row_losses", "least_prediction", "predictors"

Cell = tuple[int, int]  # places on the axes of models and of λ


class Gain(NamedTuple):
    """A fall in validation error, and its standard error."""

    value: float
    se: float

    def is_sure(self, error: float) -> bool:
        """A few huge losses make a fall to under half of `error` uncertain in size, but not in sign."""
        return self.value > SURE * self.se or self.value > error / 2


@dataclass(frozen=True, eq=False)
class Table:
    """One family's cross-validated grid. Arrays are (model, lam), and both axes rise."""

    case: Case
    grid: SweepErrors
    predictions: dict[int, np.ndarray] = field(default_factory=dict)  # by fold: those of the case's own model
    columns: np.ndarray | None = None  # (fold, input): which inputs each fold may use
    dropped: tuple[str, ...] = ()  # the columns that a fit to all the rows would leave out
    correction: Any = 0.0  # to its errors, where it was validated on only some of the rows
    variance_by_halves: dict[Cell, float] = field(default_factory=dict)  # of the cells that were refitted

    @cached_property
    def sweep(self) -> SweepErrors:
        """The grid without what is too large to keep in a result."""
        extras = self.grid.extras or {}
        return replace(self.grid, extras={name: extras[name] for name in extras.keys() - BY_CELL})

    @property
    def family(self) -> Family:
        return self.grid.models.family

    @property
    def is_smoother(self) -> bool:
        return self.family.is_smoother(self.case.problem)

    @property
    def has_monomials(self) -> bool:
        return self.family.monomials(1, self.case.problem.encoder.layout) is not None

    @property
    def row_losses(self) -> np.ndarray:
        """(model, lam, row): NaN for a row that no fold scores."""
        return (self.grid.extras or {})[ROW_LOSSES]

    @property
    def train(self) -> np.ndarray:
        return self.grid.mean_train[..., 0]

    @cached_property
    def val(self) -> np.ndarray:
        return self.grid.mean_val[..., 0] + self.correction

    @cached_property
    def usable(self) -> np.ndarray:
        return ~self.grid.failed[..., 0] & np.isfinite(self.val)

    @cached_property
    def best(self) -> "Candidate":
        return Candidate(self, self.grid.best_index()[:2])

    @cached_property
    def posterior(self) -> NoisePosterior | None:
        """Where its best model has terms enough to hide the noise from the residuals."""
        if self.best.is_exact:
            return None
        return self.family.noise_posterior(self.case.problem, self.best.models.top, self.case.train_rows.mean())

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

    def comparable_with(self, error: float, losses: np.ndarray) -> "Table":
        """With its errors corrected for its rows being easier or harder than those of a model with these `losses`.

        It is the regression estimator of survey sampling, with those losses as the auxiliary variable.
        """
        rows = np.flatnonzero(~np.isnan(self.row_losses).all((0, 1)) & np.isfinite(losses))
        share = self.case.weights[rows] / self.case.weights[rows].sum()
        with np.errstate(all="ignore"):
            mean = losses[rows] @ share
            centred = losses[rows] - mean
            slope = self.row_losses[..., rows] @ (centred * share) / (centred**2 @ share)
            # Beyond this slope, the correction could exceed the error itself.
            steepest = self.row_losses[..., rows] @ share / mean
            return replace(self, correction=np.nan_to_num(np.clip(slope, 0, steepest) * (error - mean)))


class Candidate(NamedTuple):
    """One cell of a table."""

    table: Table
    cell: Cell

    @property
    def case(self) -> Case:
        return self.table.case

    @property
    def models(self) -> Models:
        return self.table.grid.models.one(self.cell[0])

    @property
    def lam(self) -> float:
        return float(self.table.grid.lams[self.cell[1]])

    @property
    def val_error(self) -> float:
        return float(self.table.val[self.cell])

    @property
    def losses(self) -> np.ndarray:
        return self.table.row_losses[self.cell]

    @property
    def choice(self) -> Choice:
        return replace(self.table.grid.choice(*self.cell), val_error=self.val_error)

    @property
    def negligible(self) -> float:
        """A change in its error that is not worth having."""
        return TRIFLE * self.val_error + self.table.grid.resolution

    @property
    def is_overconfident(self) -> np.ndarray:
        """(row,): whether it counts, and got a probability of 0 for its class."""
        return self.table.family.is_overconfident(self.case.problem, self.losses) & (self.case.weights > 0)

    @property
    def overconfidence(self) -> float:
        """The part of its error that is from those rows."""
        return float(np.average(np.where(self.is_overconfident, self.losses, 0), weights=self.case.weights))

    @property
    def is_exact(self) -> bool:
        return self.val_error <= self.table.grid.resolution

    def kept(self, name: str) -> Any:
        """One of `BY_CELL`, or None if it was not kept."""
        values = self.table.grid.extra(name)
        return None if values is None else values[self.cell]

    def gain_over(self, other: "Candidate") -> Gain:
        with np.errstate(invalid="ignore"):
            return Gain(other.val_error - self.val_error, other.case.standard_error(other.losses - self.losses))

    def is_clearly_ahead_of(self, other: "Candidate", margin: float) -> bool:
        """By a standard error or by `margin` of the error, and by more than a trifle."""
        lead, se = self.gain_over(other)
        return bool(lead > max(other.negligible, np.fmin(se, margin * other.val_error)))


def least(*models: Candidate | None) -> Any:
    """The one with the least validation error, or None if there is none."""
    return min(filter(None, models), key=lambda model: model.val_error, default=None)
