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

REWEIGHTINGS = 20
SMALLEST_MISS = 0.05  # of the mean one, so that no row's weight is infinite


def around(time: int | None, fitters: list[Fitter]) -> list[Fitter]:
    """`time` is the input that the trend follows, if there is to be one. The loss is squared."""
    return fitters if time is None else [partial(_fit, time, fitters)]


def _fit(time: int, fitters: Sequence[Fitter], run: Run[Any], pending: np.ndarray) -> Iterator[Fitted]:
    """Each subset learns its own trend, and so has targets of its own."""
    job = run.job
    times = job.source.take(columns=np.array([time]))[:, 0]
    for subset in np.flatnonzero(pending.any(0))[:, None]:
        (train,), (val,) = job.train_sets(subset), job.val_sets(subset)
        trend = _trend(time, times[train], job.y[train], job.w[train])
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


def _trend(time: int, times: np.ndarray, y: np.ndarray, w: np.ndarray) -> Trend:
    """By least absolute deviations, since the large effects of other columns would tilt least squares."""
    middle, weights = float(np.average(times, weights=w)), w
    for _ in range(REWEIGHTINGS):
        centred, deviations = (each - np.average(each, weights=weights) for each in (times, y))
        slope = (weights * centred) @ deviations / ((weights * centred) @ centred or np.inf)
        misses = np.abs(deviations - slope * centred)
        weights = w / np.maximum(misses / (np.average(misses, weights=w) or 1), SMALLEST_MISS)
    return Trend(time, middle, float(slope))
