"""Families that JAX does not fit, such as scikit-learn's: one cell at a time, on the host."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.grid import by_effects, by_trend
from jaxbv.grid.fitter import Fitted, Fitter
from jaxbv.grid.job import Grid, Job
from jaxbv.grid.predictor import HostPredictor
from jaxbv.grid.run import Run
from jaxbv.models.family import Family, Predict
from jaxbv.solvers.solution import Status


class Cell(NamedTuple):
    """What to fit."""

    rows: Rows  # in time order, if they have one. Some may have weight 0, and `job.gaps` marks the stand-ins for gaps
    value: Any
    lam: float
    job: Job
    fold: int
    numbers: np.ndarray  # of `rows`, among the job's


class HostFamily(Family):
    @abstractmethod
    def fit(self, cell: Cell) -> Predict:
        """Learn from `cell.rows` alone. Predictions are values or log-odds, or above two classes logits."""

    def job(self, problem: Problem, grid: Grid) -> tuple[Job, list[Fitter]]:
        job = Job.of(problem, grid, kind=self.name)
        return job, by_trend.around(self.trend_input(problem), by_effects.around(job, [self.fit_cells]))

    def fit_cells(self, run: Run[Job], pending: np.ndarray) -> Iterator[Fitted]:
        for subset, model in np.argwhere(pending.T).tolist():
            for lam in range(len(run.job.lams)):
                yield self._fitted(run.job, np.array([subset]), model, lam)

    def _fitted(self, job: Job, subset: np.ndarray, model: int, lam: int) -> Fitted:
        (numbers,), (val_numbers,), fold = job.train_sets(subset), job.val_sets(subset), int(job.locate(subset[0])[0])
        numbers = np.sort(numbers) if job.rows.is_time_ordered else numbers
        train = job.rows.take(numbers)
        if job.columns is not None:
            train = train.with_source(DenseRows(train.source.take() * job.columns[fold]))
        predictor = self.fit(Cell(train, job.values[model].item(), float(job.lams[lam]), job, fold, numbers))
        batch = Fitted(
            route="host",
            subsets=subset,
            models=np.array([model]),
            lams=np.array([lam]),
            train_error=_mean(self._scored(job, predictor, train)[1], train),
            val_error=None,
            status=_as_batch(Status.CONVERGED),
            predictors=_as_batch(HostPredictor(predictor)) if job.keep_predictors else None,
        )
        if not len(val_numbers):
            return batch
        val = job.rows.take(val_numbers)
        linear, losses = self._scored(job, predictor, val)
        by_row = [(linear[None, None], losses[None, None])]
        return batch._replace(val_error=_mean(losses, val), val_square=_mean(losses**2, val), by_row=by_row)

    def _scored(self, job: Job, predictor: Predict, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows' linear predictions, and their losses."""
        linear = np.asarray(self.predict(predictor, rows.source), np.float64)
        expected = (job.classes, len(rows)) if job.classes else (len(rows),)
        if linear.shape != expected:
            raise ValueError(f"The model's predictions must have shape {expected}, but have shape {linear.shape}.")
        return linear, np.where(rows.w > 0, job.row_losses(linear, rows.y), 0)


def _mean(values: np.ndarray, rows: Rows) -> np.ndarray:
    return _as_batch(values @ rows.w / rows.w.sum() if rows.w.any() else np.nan)


def _as_batch(value: Any) -> np.ndarray:
    """(subset, model, lam), for one cell."""
    return np.full((1, 1, 1), value)
