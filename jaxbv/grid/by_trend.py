"""Let a flexible family fit what a trend in time leaves. None of them carries a trend far past its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxbv.grid.by_effects import fit_alone, with_predictors_changed
from jaxbv.grid.fitter import Fitted, Fitter
from jaxbv.grid.predictor import Trend
from jaxbv.grid.run import Run
from jaxbv.grid.splits import Splits


def around(time: int | None, fitters: list[Fitter]) -> list[Fitter]:
    """`time` is the input that the trend follows, if there is to be one. The loss is squared."""
    return fitters if time is None else [partial(_fit, time, fitters)]


def _fit(time: int, fitters: Sequence[Fitter], run: Run[Any], pending: np.ndarray) -> Iterator[Fitted]:
    """Each subset learns its own trend, and so has targets of its own."""
    job = run.job
    times = job.source.take(columns=np.array([time]))[:, 0]
    for subset in np.flatnonzero(pending.any(0))[:, None]:
        (train,), (val,) = job.train_sets(subset), job.val_sets(subset)
        middle, w = float(np.average(times[train], weights=job.w[train])), job.w[train]
        centred = times[train] - middle
        trend = Trend(time, middle, float((w * centred) @ job.y[train] / ((w * centred) @ centred or np.inf)))
        alone = replace(
            job,
            rows=replace(job.rows, y=job.y - trend.at(times)),
            sizes=None,
            splits=Splits([(train, val - job.val_start)]),
            columns=None if job.columns is None else job.columns[job.locate(subset)[0]],
        )
        for batch in fit_alone(alone, fitters, pending, subset):
            by_row = [(linear + trend.at(times[val]), losses) for linear, losses in batch.by_row]
            yield with_predictors_changed(batch, trend=trend)._replace(by_row=by_row)
