"""Models that JAX does not fit, such as scikit-learn's: one subset at a time, on the host."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.features.layout import Layout
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import Job
from jaxbv.grid.predictor import HostPredictor
from jaxbv.grid.run import Run
from jaxbv.solvers.solution import Status


@dataclass(frozen=True)
class HostRows:
    """A subset's training rows or its validation rows. Some may have weight 0."""

    job: Job
    index: np.ndarray  # in the job's source, where the rows of a validation set start at `job.val_start`

    @cached_property
    def X(self) -> np.ndarray:
        """(row, input), encoded. Gaps are not filled: `job.gaps` names the flags that mark them."""
        return self.job.source.take(self.index)

    @property
    def y(self) -> np.ndarray:
        """Values, or the number of each row's class."""
        return self.job.y[self.index]

    @property
    def w(self) -> np.ndarray:
        return self.job.w[self.index]

    @property
    def units(self) -> np.ndarray | None:
        """Of training rows: equal for those of one group, and for copies."""
        return None if self.job.units is None else self.job.units[self.index]


class HostCell(NamedTuple):
    """What to fit."""

    job: Job
    train: HostRows  # in time order, if the job has one
    val: HostRows  # empty in a plain fit
    value: int  # on the first axis
    lam: float
    fold: int


class HostFit(NamedTuple):
    """Linear predictions are (row,): values or log-odds. Above two classes they are logits, as (class, row)."""

    predictor: Callable[[Any], np.ndarray]  # from rows to linear predictions
    train_linear: np.ndarray | None = None  # None asks for `predictor(train.X)`
    val_linear: np.ndarray | None = None  # likewise
    status: Status = Status.CONVERGED


class HostFitter(ABC):
    """Both a family and its `Fitter`. A subclass sets `name` and writes `fit`. By default it has one model, 1."""

    name: str
    axis = "degree"
    grows = False
    default_lam: float | None = None

    @abstractmethod
    def fit(self, cell: HostCell) -> HostFit:
        """Learn from `cell.train` alone, and only from the inputs that `job.columns` allows the fold, if it is set."""

    def __call__(self, run: Run[Job], pending: np.ndarray) -> Iterator[Fitted]:
        for subset, model in np.argwhere(pending.T):
            for lam in range(len(run.job.lams)):
                yield self._fitted(run.job, np.array([subset]), model, lam)

    def _fitted(self, job: Job, subset: np.ndarray, model: int, lam: int) -> Fitted:
        rows = job.train_sets(subset)[0]
        train = HostRows(job, np.sort(rows) if job.is_time_ordered else rows)
        val = HostRows(job, job.val_sets(subset)[0])
        models, fold = job.models.one(model), int(job.locate(subset[0])[0])
        fit = self.fit(HostCell(job, train, val, models.top, float(job.lams[lam]), fold))
        _, train_losses = _scored(fit.predictor, fit.train_linear, train)
        batch = Fitted(
            route="host",
            subsets=subset,
            models=np.array([model]),
            lams=np.array([lam]),
            train_error=_mean(train_losses, train),
            val_error=None,
            status=_as_batch(fit.status),
            predictors=_as_batch(HostPredictor(models, fit.predictor)) if job.keep_predictors else None,
        )
        if not len(val.index):
            return batch
        linear, losses = _scored(fit.predictor, fit.val_linear, val)
        by_row = [(linear[None, None], losses[None, None])]
        return batch._replace(val_error=_mean(losses, val), val_square=_mean(losses**2, val), by_row=by_row)

    def bounds(self, layout: Layout) -> tuple[int, float]:
        return 1, 1

    def monomials(self, value: int, layout: Layout) -> None:
        return None

    def degree(self, value: int) -> int:
        return 1

    def width(self, value: int) -> int | None:
        return None

    def label(self, value: int) -> str:
        return self.name


def _scored(predictor: Callable[[Any], np.ndarray], given: np.ndarray | None, rows: HostRows) -> tuple[Any, Any]:
    """The rows' linear predictions, and their losses."""
    linear = np.asarray(predictor(rows.X) if given is None else given, np.float64)
    expected = (rows.job.classes, len(rows.index)) if rows.job.classes else (len(rows.index),)
    if linear.shape != expected:
        raise ValueError(f"The model's predictions must have shape {expected}, but have shape {linear.shape}.")
    return linear, np.where(rows.w > 0, rows.job.row_losses(linear, rows.y), 0)


def _mean(values: np.ndarray, rows: HostRows) -> np.ndarray:
    return _as_batch(np.average(values, weights=rows.w) if rows.w.any() else np.nan)


def _as_batch(value: Any) -> np.ndarray:
    """(subset, model, lam), for one cell."""
    return np.full((1, 1, 1), value)
