"""Fit a whole grid: the quickest route that is exact takes each subset."""

import numpy as np

from jaxbv.grid import by_leverage, by_moments, by_rows, planning
from jaxbv.grid.job import Cells, Job
from jaxbv.grid.run import Run
from jaxbv.runtime import devices, progress
from jaxbv.runtime.scope import lean_threads, precision
from jaxbv.solvers.solution import Status

# Below this much work, the general route is done before a second one would have compiled.
SMALL_JOB_FLOPS = 1e9
SMALL_IN_A_ROOM = 8e10  # there, the general route's programs serve many jobs


def evaluate(job: Job) -> Cells:
    cells, left = Cells.empty(job), np.arange(job.subset_rows.size)
    placement = devices.place(job.X, len(left))
    cells.devices = placement.names
    work = planning.flops(job, job.subset_rows.mean(), float(job.counts[-1]), 1)
    # Subsets that run side by side keep the cores busier than threads inside one factorisation would.
    side = min(job.counts[-1], job.subset_rows.max()) if len(left) < placement.cores or job.monomials else 0
    with precision(np.float64), lean_threads(placement, side), progress.showing() as display:
        display.expect(cells.status.size)
        run = Run(job, cells, placement, display)
        if job.route is not None:
            job.route.fit(run)
            left = left[:0]
        if by_leverage.suits(job):
            left = by_leverage.fit(run)
        if by_moments.suits(job) and len(left) * work > (SMALL_IN_A_ROOM if job.room else SMALL_JOB_FLOPS):
            special = np.isin(left, list(run.pairs))
            left = np.union1d(by_moments.fit(run, left[~special]), left[special])
        if len(left):
            by_rows.fit(run, left)
    scored = np.array([job.w[job.splits.val(fold) + job.val_start].any() for fold in range(len(job.splits))])
    unfinished = ~np.isfinite(cells.train_error) | (~np.isfinite(cells.val_error) & scored)
    cells.status[unfinished & (cells.status < Status.FAILED)] = Status.OVERFLOW
    return cells
