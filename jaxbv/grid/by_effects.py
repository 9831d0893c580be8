"""Give splines, kernels, trees and networks a column of many categories or text, as numbers that a subset learns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.grid import category_effects
from jaxbv.grid.category_effects import CategoryEffects, are_counts, inner_folds, one_by_one, targets_of
from jaxbv.grid.fitter import Fitted, Fitter
from jaxbv.grid.job import Job
from jaxbv.grid.run import Run
from jaxbv.grid.splits import Splits
from jaxbv.grid.text import tfidf, word_scores
from jaxbv.grid.text.tfidf import TfIdf
from jaxbv.grid.text.word_scores import WordScore


def around(job: Job, fitters: list[Fitter]) -> list[Fitter]:
    """The fitters of a family that cannot take codes."""
    return [partial(_fit, fitters)] if job.coded else fitters


def _fit(fitters: Sequence[Fitter], run: Run[Any], pending: np.ndarray) -> Iterator[Fitted]:
    """Each subset is a job of its own for `fitters`, since its rows hold other numbers than any other subset's."""
    for subset in np.flatnonzero(pending.any(0))[:, None]:
        job, effects = _job_of(run.job, subset)
        for batch in fit_alone(job, fitters, pending, subset):
            yield with_predictors_changed(batch, effects=effects)


def fit_alone(job: Job, fitters: Sequence[Fitter], pending: np.ndarray, subset: np.ndarray) -> Iterator[Fitted]:
    """The batches of a job that stands for one subset of another."""
    alone, left = Run(job, job.source.placement(1)), pending[:, subset]
    for fitter in fitters:
        for batch in fitter(alone, left.copy()) if left.any() else ():
            left[batch.models] = False
            yield batch._replace(subsets=subset)


def with_predictors_changed(batch: Fitted, **changes: Any) -> Fitted:
    if batch.predictors is None:
        return batch
    return batch._replace(predictors=np.frompyfunc(lambda each: replace(each, **changes), 1, 1)(batch.predictors))


def _job_of(job: Job, subset: np.ndarray) -> tuple[Job, CategoryEffects]:
    train, val = job.train_sets(subset)[0], job.val_sets(subset)[0]
    train = train[job.w[train] > 0]  # even the rounding of a sum would move the trees' bins
    train = np.sort(train) if job.rows.is_time_ordered else train
    stored, w = job.source.stored(train), job.w[train]
    x, weightings = np.array(stored), tfidf.learned(stored, w)
    texts = [weighting(stored) for weighting in weightings]
    for weighting, text in zip(weightings, texts, strict=True):
        x[:, weighting.input] = text.sum(1)  # which tells rows apart
    for column, flag in () if job.gaps is None else job.gaps:
        x[x[:, flag] == 1, column] = 0  # the stand-in comes from other rows too, so it must not sway the inner folds
    units = train if job.rows.units is None else job.rows.units[train]
    is_counted = job.rows.units is None and are_counts(x, job.y[train], w)
    if is_counted:
        rows, w = one_by_one(w)
        train, x, units, texts = train[rows], x[rows], np.arange(len(rows)), [text[rows] for text in texts]
    effects, x = _cross_fitted(job, Rows(DenseRows(x), job.y[train], w, units), weightings, texts)
    groups = None if job.rows.units is None else units
    trained = Rows(DenseRows(x), job.y[train], w, groups, is_time_ordered=job.rows.is_time_ordered)
    alone = replace(
        job,
        rows=trained.followed_by(Rows(DenseRows(effects.applied(job.source.stored(val))), job.y[val], job.w[val])),
        val_start=len(train),
        coded=(),
        sizes=None,
        splits=Splits([(np.arange(len(train)), np.arange(len(val)))]),
        columns=None if job.columns is None else job.columns[job.locate(subset)[0]],
    )
    widths = effects.widths(job.source.inputs)
    if widths.max() > 1 or is_counted:
        alone = alone.reshaped(widths, effects.layout(job.layout))
    return alone, effects


def _cross_fitted(
    job: Job, rows: Rows, weightings: Sequence[TfIdf], texts: Sequence[Any]
) -> tuple[CategoryEffects, np.ndarray]:
    """What is to replace codes and text in new rows, and the numbers of these rows, learned without their groups."""
    assert rows.groups is not None
    folds, distinct_rows = inner_folds(rows.source.take(), rows.y, rows.groups)
    w, targets = rows.w * distinct_rows / rows.w.sum(), targets_of(rows.y, job.classes)
    of_text = [weighting.input for weighting in weightings]
    coded = tuple(each for each in job.coded if each[0] not in of_text)
    effects, x = category_effects.cross_fitted(rows.source.take(), targets, w, coded, folds)
    if not texts:
        return effects, x

    places = np.cumsum(effects.widths(rows.source.inputs))[of_text] - 1
    weights, scores = word_scores.cross_fitted(texts, np.delete(x, places, axis=1), targets, w, folds)
    columns = list(x.T)
    for place, score in zip(places, scores, strict=True):
        columns[place] = score
    return effects._replace(scores=tuple(map(WordScore, weightings, weights))), np.column_stack(columns)
