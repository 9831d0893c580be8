"""The errors of a grid's cells, their means over the folds, and which cell is best."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.data.problem import Problem
from jaxbv.grid.splits import Splits
from jaxbv.models.family import Models
from jaxbv.models.fitting import Choice
from jaxbv.solvers.solution import Status
from jaxbv.solvers.training import checkpoints
from jaxbv.sweeps.metrics import Reading, name_of
from jaxbv.sweeps.predictions import PREDICTIONS
from jaxbv.text.messages import quoted

# How many roundings an exact fit may leave in a residual: of y's spread, and of y's size.
FIT_ROUNDINGS, STORED_ROUNDINGS = 100, 4
TIE = 1e-13  # errors closer than this share are equal


@dataclass(frozen=True, eq=False, repr=False)
class SweepErrors:
    """Arrays are (model, lam, size, fold), in the order that the axes were given."""

    problem: Problem
    models: Models
    lams: np.ndarray
    sizes: np.ndarray
    splits: Splits
    train_error: np.ndarray
    val_error: np.ndarray
    val_square: np.ndarray | None
    status: np.ndarray
    grad_norm: np.ndarray
    scores: dict[str, np.ndarray]
    readings: dict[str, Reading]
    theta: np.ndarray | None
    devices: tuple[str, ...]
    routes: tuple[str, ...]
    extras: dict[str, np.ndarray] | None = None  # what the solver or the route adds for each cell, by name

    def extra(self, name: str) -> np.ndarray | None:
        return (self.extras or {}).get(name)

    @property
    def predictions(self) -> np.ndarray | None:
        """With `keep_predictions`, out of fold: (degree, lam, size, row), then class or target. Otherwise None."""
        return self.extra(PREDICTIONS)

    @property
    def params(self) -> dict[str, list[Any]]:
        """With `params=`, the values along the first axis or two."""
        return dict(self.models.family.params)

    @property
    def terms_in_use(self) -> np.ndarray | None:
        """Under an L1 penalty, how many terms besides the intercept are not zero. Otherwise None."""
        return self.extra("terms_in_use")

    @property
    def target_val_error(self) -> np.ndarray | None:
        """With several targets, (degree, lam, size, fold, target). Otherwise None."""
        return self.extra("target_val_error")

    @property
    def target_correlation(self) -> np.ndarray | None:
        """Like `target_val_error`, with the metric "correlation"."""
        return self.extra("target_correlation")

    @property
    def train_error_by_step(self) -> np.ndarray | None:
        """With `model=`, (width, lam, size, fold, step), after each number of `steps`. Otherwise None."""
        return self.extra("train_error_by_step")

    @property
    def val_error_by_step(self) -> np.ndarray | None:
        """Like `train_error_by_step`."""
        return self.extra("val_error_by_step")

    @property
    def steps(self) -> np.ndarray | None:
        return None if self.val_error_by_step is None else checkpoints(int(self.problem.fitting.optax_steps))

    def over_folds(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and its standard error, along the last axis."""
        return self._mean(values), self.standard_error(values)

    @property
    def degrees(self) -> np.ndarray:
        return np.asarray(self.models.along("degree"))

    @property
    def widths(self) -> np.ndarray | None:
        return self.models.along("width")

    @property
    def rates(self) -> np.ndarray | None:
        return self.models.along("rate")

    @property
    def loss(self) -> str:
        return self.problem.target.loss.name

    @property
    def device(self) -> str:
        return ", ".join(self.devices)

    @property
    def converged(self) -> np.ndarray:
        return self.status == Status.CONVERGED

    @property
    def failed(self) -> np.ndarray:
        """(degree, lam, size): whether any fold did not converge. A network that took its steps has not failed."""
        return self.status.max(-1) > Status.CONVERGED

    def worst_status(self, cell: tuple[int, ...]) -> Status:
        """Over a cell's folds. It is CONVERGED unless one failed."""
        return Status(self.status[cell].max(initial=Status.CONVERGED))

    @property
    def failures(self) -> str:
        """How many cells did not converge, and why. Empty if all did."""
        counts = np.bincount(np.maximum(self.status, 0).ravel(), minlength=len(Status))
        return " ".join(
            f"{counts[status]:,} of {counts.sum():,} fits did not converge: {status.reason}."
            for status in Status
            if status > Status.CONVERGED and counts[status]
        )

    @cached_property
    def fold_weights(self) -> np.ndarray:
        w = self.problem.scored.w
        return np.array([w[self.splits.val(fold)].sum() for fold in range(len(self.splits))])

    def _mean(self, values: np.ndarray, skip_undefined: bool = False) -> np.ndarray:
        counted = (self.fold_weights > 0) & ~(np.isnan(values) & skip_undefined)
        with np.errstate(all="ignore"):
            return np.where(counted, values, 0) @ self.fold_weights / (counted @ self.fold_weights)

    def standard_error(self, values: np.ndarray) -> np.ndarray:
        """Folds that overlap reuse rows, so they steady this estimate without shrinking it."""
        count = np.count_nonzero(self.fold_weights)
        if count == 1:
            return np.zeros(values.shape[:-1])
        with np.errstate(all="ignore"):
            deviation = values - self._mean(values, True)[..., None]
            variance = self._mean(deviation**2, True) * count / (count - 1)
        return np.sqrt(variance / (count / self.splits.overlap if count > self.splits.overlap else count))

    @cached_property
    def mean_train(self) -> np.ndarray:
        return self._mean(self.train_error)

    @cached_property
    def mean_val(self) -> np.ndarray:
        return self._mean(self.val_error)

    @cached_property
    def mean_scores(self) -> dict[str, np.ndarray]:
        """Folds where a score is undefined are passed over. RMSE is the root of the mean MSE."""
        return {
            name: np.sqrt(self._mean(values**2)) if self.readings[name].is_root else self._mean(values, True)
            for name, values in self.scores.items()
        }

    @cached_property
    def se(self) -> np.ndarray:
        """The standard error of `mean_val`: across the folds or, with one validation set, across its rows."""
        across_folds = self.standard_error(self.val_error)
        if not self.splits.shares_one_validation_set or self.val_square is None:
            return across_folds
        rows = np.count_nonzero(self.problem.scored.w[self.splits.val(0)])
        with np.errstate(all="ignore"):
            variance = np.maximum(self._mean(self.val_square - self.val_error**2), 0)
        return np.hypot(across_folds, np.sqrt(variance / max(rows - 1, 1)))

    @cached_property
    def resolution(self) -> float:
        """Errors closer than this differ only by rounding."""
        y, eps = self.problem.data.y, np.finfo(self.problem.fitting.precision).eps
        squares = FIT_ROUNDINGS**2 * y.var(0).mean() + STORED_ROUNDINGS**2 * np.mean(y**2)
        return float(eps**2 * squares) if self.problem.target.loss == SQUARED else 0.0

    def metric_name(self, metric: Any) -> str:
        """Its key in `scores`."""
        name = name_of(metric)
        if name not in self.scores:
            has = f"It has {quoted(self.scores)}. " if self.scores else ""
            raise ValueError(f"This sweep has no metric {name!r}. {has}Pass it to sweep in metrics=.")
        return name

    def best_index(self, rule: str = "min", metric: Any = None) -> tuple[int, int, int]:
        """Where `best` lies on the first three axes."""
        if rule not in ("min", "1se"):
            raise ValueError(f"Unknown rule {rule!r}. Use 'min' or '1se'.")
        size = int(np.argmax(self.sizes))
        values, se = self.mean_val, self.se
        if metric is not None:
            name = self.metric_name(metric)
            values = self.mean_scores[name] * (-1 if self.readings[name].higher_is_better else 1)
            se = self.standard_error(self.scores[name])
        usable = ~self.failed[:, :, size] & np.isfinite(values[:, :, size])
        if not usable.any():
            cause = self.failures or "The metric is undefined on every fold."
            raise ValueError(f"No cell converged in every fold at the largest size, so none is best. {cause}")
        values = np.where(usable, values[:, :, size], np.inf)
        lowest = np.unravel_index(np.argmin(values), values.shape)
        slack = se[*lowest, size] if rule == "1se" else 0
        near = np.argwhere(values <= values[lowest] + slack + TIE * abs(values[lowest]) + self.resolution)
        return *self._simplest(near.tolist(), size), size

    def _simplest(self, cells: list[list[int]], size: int) -> tuple[int, int]:
        """The lowest degree at its largest λ or, under an L1 penalty, the degree that then has the fewest terms."""
        axes = self.models.family.axes(self.models.values, self.lams)
        first, second = (np.zeros(len(axis.values)) if axis.richness is None else axis.richness for axis in axes)
        by_lam = sorted(cells, key=lambda at: (-second[at[1]], -at[1]))
        largest = {at[0]: at[1] for at in by_lam}  # for each row, its last column
        in_use = np.zeros(self.status.shape) if self.terms_in_use is None else self.terms_in_use
        return min(largest.items(), key=lambda at: (in_use[*at, size].mean(), first[at[0]], at[0]))

    def choice(self, row: int, column: int) -> Choice:
        """The cell at these places on the first two axes, at the largest size."""
        error = self.mean_val[row, column, np.argmax(self.sizes)]
        return Choice(
            self.problem,
            self.models.at(row, self.lams[column]),
            float(self.lams[column]) if self.models.family.has_lam else None,
            float(error),
        )
