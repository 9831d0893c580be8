"""A job under way: map a program over a batch of subsets, score their fits, and file the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.features.family import Rows
from jaxbv.grid import gathering, indicators, scoring
from jaxbv.grid.gathering import Origin
from jaxbv.grid.job import Cells, Job, Scored
from jaxbv.runtime import programs
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.progress import Display
from jaxbv.solvers.solution import Solution


class Fits(NamedTuple):
    """One subset's cells: (model, lam, ...)."""

    solution: Solution
    train_error: Any
    basis: Any
    val_error: Any = None


class Batch(NamedTuple):
    """The cells that one call of a program fits."""

    subsets: np.ndarray  # filled up with repeats
    origin: Origin
    models: np.ndarray  # places on the job's first axis
    lams: np.ndarray  # and on its second. The program's lanes may be more, since they are filled up


@dataclass
class Run:
    job: Job
    cells: Cells
    placement: Placement
    display: Display

    @cached_property
    def pairs(self) -> dict[int, list[indicators.Couple]]:
        return indicators.lone_pairs(self.job)

    def gather(self, subsets: np.ndarray, sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin) -> Rows:
        """A set of rows for each of `subsets`, with their categories as that subset knows them."""
        rows = gathering.gather(self.job, sets, shape, origin)
        for item in np.flatnonzero(np.isin(subsets, list(self.pairs))):
            indicators.merge(rows.x[item], origin.x[item], self.pairs[subsets[item]])
        return rows

    def map(self, kernel: Any, settings: Any, batch: Any, shared: Any) -> Any:
        return programs.run(kernel, settings, batch, shared, self.placement, self.job.method.dtype)

    def file(self, fits: Fits, batch: Batch, good: np.ndarray) -> None:
        """Store the items `good` of a batch."""
        job, cells, solution = self.job, self.cells, fits.solution
        folds, sizes = np.divmod(batch.subsets, job.subset_rows.shape[1])
        scores = scoring.Scores(fits.val_error)
        if job.splits.val_rows.any() and len(good) and (fits.val_error is None or job.observer):
            scores = self._validate(fits, batch, folds)

        index = (batch.models[:, None], batch.lams, sizes[good, None, None], folds[good, None, None])
        for target, values in (
            (cells.train_error, fits.train_error),
            (cells.val_error, scores.error),
            (cells.val_square, scores.square),
            (cells.grad_norm, solution.grad_norm),
            (cells.status, solution.status),
        ):
            if values is not None:
                target[index] = programs.fetch(values)[good, :, : len(batch.lams)]
        if cells.theta is not None:
            theta, bases = programs.fetch((solution.theta, fits.basis))
            theta = theta[good, :, : len(batch.lams)].astype(np.float64)
            theta[..., 0] += batch.origin.y[good].reshape(-1, *(1,) * (theta.ndim - 2))
            cells.theta[..., : theta.shape[-1]][index] = theta
            for i in good:
                cells.bases[sizes[i], folds[i]] = type(bases)(*(part[i].astype(np.float64) for part in bases))
                cells.origins[sizes[i], folds[i]] = batch.origin.x[i]
        if solution.history is not None:
            cells.history = programs.fetch(solution.history)[0, 0, :, :, 0].astype(np.float64)
        if job.observer and scores.linear is not None:
            linear, losses = programs.fetch((scores.linear, scores.losses))
            for i in good:
                real = (slice(None), slice(len(batch.lams)), ..., slice(job.splits.val_rows[folds[i]]))
                rows = (linear[i][real] + batch.origin.y[i], losses[i][real])
                job.observer(Scored(batch.models, batch.lams, int(sizes[i]), int(folds[i]), *rows))
        self.display.advance(len(good) * len(batch.models) * len(batch.lams))

    def _validate(self, fits: Fits, batch: Batch, folds: np.ndarray) -> scoring.Scores:
        job, theta = self.job, fits.solution.theta
        shape = scoring.tile_shape(job.splits.val_rows.max(), theta.shape[1:])
        sets = [job.splits.val(fold) + job.val_start for fold in folds]
        items = (self.gather(batch.subsets, sets, shape, batch.origin), theta, fits.basis)
        shared = (job.recipe.leading(theta.shape[-1]), job.counts[batch.models])
        settings = scoring.Settings(job.method.loss, job.method.classes, by_row=job.observer is not None)
        return self.map(scoring.score, settings, items, shared)
