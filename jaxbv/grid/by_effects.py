"""Give splines, kernels, trees and networks a column of many categories, as effects that each subset learns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.core.penalty import Penalty
from jaxbv.data.source import DenseRows
from jaxbv.features.layout import first_inputs
from jaxbv.grid.category_effects import CategoryEffects, are_counts, cross_fitted, one_by_one
from jaxbv.grid.fitter import Fitted, Fitter
from jaxbv.grid.job import Job, LinearJob
from jaxbv.grid.run import Run
from jaxbv.grid.splits import Splits
from jaxbv.models.on_host import HostFitter
from jaxbv.runtime.chunks import padded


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
    train = train[job.w[train] > 0]  # even the rounding of a sum would move the trees' bins
    train = np.sort(train) if job.is_time_ordered else train
    x, w = np.array(job.source.take(train)), job.w[train]
    for column, flag in () if job.gaps is None else job.gaps:
        x[x[:, flag] == 1, column] = 0  # the stand-in comes from other rows too, so it must not sway the inner folds
    units = train if job.units is None else job.units[train]
    is_counted = job.units is None and are_counts(x, job.y[train], w)
    if is_counted:
        rows, w = one_by_one(w)
        train, x, units = train[rows], x[rows], np.arange(len(rows))
    effects, x = cross_fitted(x, job.y[train], w, job.coded, job.classes, units)
    alone = replace(
        job,
        source=DenseRows(np.concatenate([x, effects.applied(job.source.take(val))])),
        y=job.y[np.append(train, val)],
        w=np.append(w, job.w[val]),
        val_start=len(train),
        coded=(),
        units=None if job.units is None else units,
        sizes=None,
        splits=Splits([(np.arange(len(train)), np.arange(len(val)))]),
        columns=None if job.columns is None else job.columns[job.locate(subset)[0]],
    )
    if effects.indicated or is_counted:
        alone = _reshaped(alone, effects.widths(job.source.inputs))
    return alone, effects


def _reshaped(job: Job, widths: np.ndarray) -> Job:
    """To suit its own rows, in which each input has become `widths` columns."""
    entries = first_inputs(job.layout)
    layout = np.where(widths[entries] > 1, widths[entries], job.layout)
    rows = max(job.data_shape.rows, padded(job.val_start))
    data_shape = job.data_shape._replace(layout=tuple(layout.tolist()), rows=rows)
    job = replace(
        job,
        data_shape=data_shape,
        gaps=None if job.gaps is None else (np.cumsum(widths) - widths)[job.gaps],
        columns=None if job.columns is None else np.repeat(job.columns, widths, axis=1),
    )
    if isinstance(job.models.family, HostFitter):
        return job
    family: Any = job.models.family
    builder = family.builder(job.models.top, data_shape)
    job = replace(job, theta_shape=(*job.theta_shape[:-1], builder.size))
    if not isinstance(job, LinearJob):
        return job
    terms = np.minimum(np.arange(builder.size), 1)  # learned terms share one penalty
    penalty = job.penalty and Penalty(*(part[terms] for part in job.penalty))
    rounding = np.repeat(job.rounding, widths)
    return replace(job, builder=builder, counts=np.array([builder.size]), penalty=penalty, rounding=rounding)


def _with_effects(predictors: np.ndarray, effects: CategoryEffects) -> np.ndarray:
    return np.frompyfunc(lambda predictor: replace(predictor, effects=effects), 1, 1)(predictors)
