"""A job under way: map a program over a batch of subsets, score their fits, and file the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.features.family import Recipe, Rows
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
    recipe: Recipe
    light: bool = False  # whether its programs need not be optimised


class Done(NamedTuple):
    fits: Fits
    batch: Batch
    good: np.ndarray  # the items to keep
    scores: scoring.Scores | None = None  # if the program that fitted them scored them too


@dataclass
class Run:
    job: Job
    cells: Cells
    placement: Placement
    display: Display

    @cached_property
    def pairs(self) -> dict[int, list[indicators.Couple]]:
        return indicators.lone_pairs(self.job)

    @cached_property
    def _uploaded(self) -> Rows:
        return gathering.upload(self.job, self.placement)

    def rows(self, sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin) -> Rows:
        """(item, tile, row, ...): on the devices, if they are accelerators and there is no gap to fill."""
        if self.placement.accelerated and not origin.fillings:
            return gathering.gather_there(self._uploaded, sets, shape, origin, self.placement)
        return gathering.gather(self.job, sets, shape, origin)

    def gather(self, subsets: np.ndarray, sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin) -> Rows:
        """A set of rows for each of `subsets`, with their categories as that subset knows them."""
        special = [item for item, subset in enumerate(subsets) if subset in self.pairs]
        if not special:
            return self.rows(sets, shape, origin)
        rows = gathering.gather(self.job, sets, shape, origin)
        for item in special:
            indicators.merge(rows.x[item], origin.x[item], self.pairs[subsets[item]])
        return rows

    def validation_rows(self, subsets: np.ndarray, shape: tuple[int, int], origin: Origin) -> Rows:
        job = self.job
        sets = [job.splits.val(fold) + job.val_start for fold in subsets // job.subset_rows.shape[1]]
        return self.gather(subsets, sets, shape, origin)

    def map(self, kernel: Any, settings: Any, batch: Any, shared: Any) -> Any:
        return programs.run(kernel, settings, batch, shared, self.placement, self.job.method.dtype)

    def map_each(self, kernel: Any, settings: Any, calls: Sequence[tuple[Any, Any]], light: bool = False) -> list[Any]:
        return programs.run_each(kernel, settings, calls, self.placement._replace(light=light), self.job.method.dtype)

    def file(self, calls: Sequence[Done]) -> None:
        """Store what some calls of one program gave, once they are scored."""
        job, calls = self.job, [done for done in calls if len(done.good)]
        if not calls:
            return
        first, scores = calls[0], [done.scores or scoring.Scores(done.fits.val_error) for done in calls]
        if job.splits.val_rows.any() and first.scores is None and (first.fits.val_error is None or job.observer):
            settings = scoring.Settings(job.method.loss, job.method.classes, by_row=job.observer is not None)
            scores = self.map_each(scoring.score, settings, [self._to_score(done) for done in calls], first.batch.light)
        for done, own in zip(calls, scores, strict=True):
            self._store(done, own)

    def _store(self, done: Done, scores: scoring.Scores) -> None:
        (fits, batch, good, _), job, cells = done, self.job, self.cells
        solution = fits.solution
        folds, sizes = np.divmod(batch.subsets, job.subset_rows.shape[1])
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
        for name, values in programs.fetch(solution.extras or {}).items():
            if name not in cells.extras:
                cells.extras[name] = np.zeros(cells.status.shape + values.shape[3:], values.dtype)
            cells.extras[name][index] = values[good, :, : len(batch.lams)]
        if cells.theta is not None:
            theta, bases = programs.fetch((solution.theta, fits.basis))
            theta = theta[good, :, : len(batch.lams), ..., : cells.theta.shape[-1]].astype(np.float64)
            theta[..., 0] += batch.origin.y[good].reshape(-1, *(1,) * (theta.ndim - 2))
            cells.theta[..., : theta.shape[-1]][index] = theta
            for i in good:
                cells.bases[sizes[i], folds[i]] = tuple(np.asarray(part[i], np.float64) for part in bases)
                cells.origins[sizes[i], folds[i]] = batch.origin.x[i]
                if batch.origin.fillings:
                    cells.fillings[sizes[i], folds[i]] = batch.origin.fillings[i]
        if job.monomials is None and solution.spectrum is not None and batch.subsets[0] == 0:
            cells.spectrum = programs.fetch(solution.spectrum)[0, -1].astype(np.float64)
        if job.method.record:
            cells.history = programs.fetch(solution.history)[0, 0, :, :, 0].astype(np.float64)
        if job.observer and scores.linear is not None:
            linear, losses = programs.fetch((scores.linear, scores.losses))
            for i in good:
                real = (slice(None), slice(len(batch.lams)), ..., slice(job.splits.val_rows[folds[i]]))
                rows = (linear[i][real] + batch.origin.y[i], losses[i][real])
                job.observer(Scored(batch.models, batch.lams, int(sizes[i]), int(folds[i]), *rows))
        self.display.advance(len(good) * len(batch.models) * len(batch.lams))

    def _to_score(self, done: Done) -> tuple[Any, Any]:
        fits, batch, theta = done.fits, done.batch, done.fits.solution.theta
        shape = scoring.tile_shape(self.job.splits.val_rows.max(), theta.shape[1:])
        items = (self.validation_rows(batch.subsets, shape, batch.origin), theta, fits.basis)
        return items, (batch.recipe, self.job.counts[batch.models])
