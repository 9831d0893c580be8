"""Fit a whole grid: the one loop over fitters and their batches, and the order in which linear fitters are tried."""

from collections.abc import Sequence

import numpy as np

from jaxbv.grid.cells import Cells
from jaxbv.grid.fitter import Fitted, Fitter
from jaxbv.grid.job import Job, LinearJob, Scored
from jaxbv.grid.linear import by_blocks, by_columns, by_leverage, by_moments, by_rows, by_targets
from jaxbv.grid.loss_checks import refuse_mixed_rows, with_causes
from jaxbv.grid.run import Run
from jaxbv.runtime import progress
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import one_blas_thread, precision
from jaxbv.solvers.solution import Status


def evaluate(job: Job, fitters: Sequence[Fitter]) -> Cells:
    """Each of `fitters` in turn takes what those before it left."""
    refuse_mixed_rows(job.loss)
    placement = job.source.placement(job.subset_rows.size)
    run, cells = Run(job, placement), Cells(job, placement.names)
    pending = np.ones((len(job.values), job.subset_rows.size), bool)  # (model, subset)
    with precision(np.float64), one_blas_thread(placement, _matrix_side(job, placement)), progress.showing() as display:
        display.expect(cells.status.size)
        for fitter in fitters:
            for batch in fitter(run, pending.copy()):
                cells.store(batch)
                _show_observer(job, batch)
                pending[np.ix_(batch.models, batch.subsets)] = False
                display.advance(batch.train_error.size)
            if not pending.any():
                break
    _mark_overflows(job, cells)
    # Without centring, a fit may start at 0. Where the loss is flat there, it seems to have converged.
    if (cells.status > Status.CONVERGED).any() or not job.centred:
        cells.status[...] = with_causes(cells.status, cells.train_error, job.loss, job.y)
    return cells


def linear_fitters(job: LinearJob) -> list[Fitter]:
    """The quickest first. The last can fit any subset."""
    if job.y.ndim == 2:
        return [by_leverage.fit, by_blocks.fit, by_targets.from_moments, by_targets.directly]
    return [by_leverage.fit, by_moments.fit, by_blocks.fit, by_columns.fit, by_rows.fit, by_rows.refit]


def _matrix_side(job: Job, placement: Placement) -> int:
    """Of the largest factorisation. It is 0 where subsets in parallel keep the cores busier than BLAS threads would."""
    if not isinstance(job, LinearJob):
        return 0
    if job.monomials is None and job.subset_rows.size >= placement.cores:
        return 0
    return min(job.counts[-1], job.subset_rows.max())


def _show_observer(job: Job, batch: Fitted) -> None:
    if job.observer is not None:
        for fold, size, (linear, losses) in zip(*job.locate(batch.subsets), batch.by_row, strict=False):
            job.observer(Scored(batch.models, batch.lams, int(size), int(fold), linear, losses))


def _mark_overflows(job: Job, cells: Cells) -> None:
    """A cell without a finite error has failed, whatever its fitter said."""
    is_scored = job.splits.val_rows > 0
    if not job.w.all():
        is_scored = np.array([job.w[job.splits.val(fold) + job.val_start].any() for fold in range(len(job.splits))])
    unfinished = ~np.isfinite(cells.train_error) | (~np.isfinite(cells.val_error) & is_scored)
    cells.status[unfinished & (cells.status < Status.FAILED)] = Status.OVERFLOW
