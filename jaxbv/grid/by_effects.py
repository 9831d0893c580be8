"""Give splines, kernels, trees and networks a column of many categories, as effects that each subset learns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.grid.category_effects import CategoryEffects, cross_fitted
from jaxbv.grid.fitter import Fitted, Fitter
from jaxbv.grid.job import Job
from jaxbv.grid.run import Run
from jaxbv.grid.source import DenseRows
from jaxbv.grid.splits import Splits


def fit(fitters: Sequence[Fitter], run: Run[Any], pending: np.ndarray) -> Iterator[Fitted]:
    """Each subset is a job of its own for `fitters`, since its rows hold other numbers than any other subset's."""
    for subset in np.flatnonzero(pending.any(0)):
        job, effects = _job_of(run.job, np.array([subset]))
        alone, left = Run(job, job.source.placement(1)), pending[:, [subset]]
        for fitter in fitters:
            for batch in fitter(alone, left.copy()) if left.any() else ():
                left[batch.models] = False
                yield batch._replace(
                    subsets=np.array([subset]),
                    predictors=None if batch.predictors is None else _with_effects(batch.predictors, effects),
                    spectrum=batch.spectrum if subset == 0 else None,
                )


def _job_of(job: Job, subset: np.ndarray) -> tuple[Job, CategoryEffects]:
    train, val = job.train_sets(subset)[0], job.val_sets(subset)[0]
    train = np.sort(train) if job.is_time_ordered else train
    units, rows = None if job.units is None else job.units[train], np.append(train, val).astype(int)
    effects, x = cross_fitted(job.source.take(train), job.y[train], job.w[train], job.coded, job.classes, units)
    alone = replace(
        job,
        source=DenseRows(np.concatenate([x, effects.applied(job.source.take(rows[len(train) :]))])),
        y=job.y[rows],
        w=job.w[rows],
        val_start=len(train),
        coded=(),
        units=units,
        sizes=None,
        splits=Splits([(np.arange(len(train)), np.arange(len(val)))]),
        columns=None if job.columns is None else job.columns[job.locate(subset)[0]],
    )
    return alone, effects


def _with_effects(predictors: np.ndarray, effects: CategoryEffects) -> np.ndarray:
    return np.frompyfunc(lambda predictor: replace(predictor, effects=effects), 1, 1)(predictors)
