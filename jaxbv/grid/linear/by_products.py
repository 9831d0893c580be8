"""Fit lines whose terms stay sparse: those of a sparse X, or of a table with a column of many categories or of text."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.penalty import Penalty
from jaxbv.data import gaps
from jaxbv.data.gaps import Filling
from jaxbv.features.layout import Pair, owners, pairs_among
from jaxbv.features.standardise import Basis, Monomials
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear import sparse_path
from jaxbv.grid.linear.sparse_path import Shapes, Step
from jaxbv.grid.run import Run
from jaxbv.grid.sparse_line import SparseLine, sparse_terms
from jaxbv.grid.text import tfidf
from jaxbv.grid.text.tfidf import TfIdf
from jaxbv.inputs.words import counts_in
from jaxbv.runtime.chunks import even_wave, waves
from jaxbv.runtime.devices import DEVICE_SHARE
from jaxbv.runtime.shapes import STEPS_A_POWER, padded
from jaxbv.solvers.newton_cg import SparseTask
from jaxbv.text.contents import MOST_CATEGORIES

TEXT_STEPS = 4  # of padding, up to each power of two. No two texts have as many words, and they should share programs


class _Subset(NamedTuple):
    task: SparseTask
    matrix: Any  # its terms after the intercept, as a `csc_array`
    used: np.ndarray  # the terms that vary, after the intercept, which are the task's first ones
    basis: Basis
    filling: Filling | None
    weightings: tuple[TfIdf, ...]
    origin: float  # of y
    pairs: tuple[Pair, ...]  # of terms after the intercept. Only the second of each is used


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    job, placement = run.job, run.placement
    most = min(placement.host_cores, DEVICE_SHARE) if placement.accelerated else placement.cores
    cores = even_wave(int(pending.sum()), most)
    shapes = _shapes_of(job)
    with ThreadPoolExecutor(cores) as pool:
        for wave in waves(iter(np.argwhere(pending).tolist()), cores):
            # Scoring takes the lock that this thread holds, so it cannot be left to the pool.
            for (model, number), solved in zip(wave, pool.map(lambda at: _solved(job, shapes, *at), wave), strict=True):
                yield from _batches(job, model, number, *solved)


def _shapes_of(job: LinearJob) -> Shapes:
    stored = job.source.stored()
    everything = sparse_terms(stored, job.coded, None, tfidf.of_every_word(stored))
    rows, entries = max(len(job.y), int(job.subset_rows.max())), everything.nnz
    if job.splits.resamples:
        entries = max(entries, *(int(np.diff(everything.indptr)[train].sum()) for train, _ in job.splits))
    entries += rows * (0 if job.gaps is None else len(job.gaps))  # filling a gap may turn a 0 into an entry
    terms = 1 + (np.count_nonzero(np.bincount(everything.indices)) if job.gaps is None else everything.shape[1])
    steps = TEXT_STEPS if counts_in(stored) else STEPS_A_POWER
    return Shapes(padded(rows), padded(int(terms) + 1, steps), padded(entries + 1, steps))


def _solved(job: LinearJob, shapes: Shapes, model: int, number: int) -> tuple[_Subset, list[Step]]:
    train = job.train_sets(np.array([number]))[0]
    is_allowed = np.arange(1, job.builder.size) < job.counts[model]
    if job.columns is not None:
        is_allowed &= job.columns[job.locate(number)[0], _inputs_of_terms(job)]
    subset = _prepared(job, shapes, train[job.w[train] > 0], is_allowed)
    return subset, list(sparse_path.steps(job, subset.task, subset.matrix, shapes))


def _batches(job: LinearJob, model: int, number: int, subset: _Subset, path: list[Step]) -> Iterator[Fitted]:
    numbers = np.array([number])
    val = job.val_sets(numbers)[0]
    line = partial(SparseLine, subset.basis, filling=subset.filling, coded=job.coded, weightings=subset.weightings)
    val_matrix = sparse_terms(job.source.stored(val), job.coded, subset.filling, subset.weightings)
    for lams, solution in path:
        weights: np.ndarray = np.zeros((len(lams), max(job.classes, 1), job.builder.size))  # (lam, class, term)
        weights[..., subset.used] = solution.theta.T[..., : len(subset.used)]
        weights[..., 0] += subset.origin
        for first, second in subset.pairs:  # so that a row in neither category lies halfway
            weights[..., 1 + second] /= 2
            weights[..., 1 + first] = -weights[..., 1 + second]
        weights = weights if job.classes else weights[:, 0]
        batch = Fitted(
            route="sparse",
            subsets=numbers,
            models=np.array([model]),
            lams=lams,
            train_error=solution.error[None, None],
            val_error=None,
            status=solution.status[None, None],
            grad_norm=solution.grad_norm[None, None],
            history=solution.history[..., 0] if job.keep_history else None,
            extras={name: values[None, None] for name, values in solution.extras.items() if job.penalty},
        )
        if job.keep_theta:
            batch = batch._replace(theta=job.published_theta(weights, subset.basis)[None, None])
        if job.keep_predictors:
            predictors = np.empty((1, 1, len(lams)), object)
            predictors[0, 0] = [line(each) for each in weights]
            batch = batch._replace(predictors=predictors)
        linear = line(weights).of_prepared(val_matrix)
        yield _scored(job, batch, linear, val) if len(val) else batch


def _scored(job: LinearJob, batch: Fitted, linear: np.ndarray, val: np.ndarray) -> Fitted:
    w = job.w[val]
    with np.errstate(all="ignore"):
        losses = np.where(w > 0, job.row_losses(linear, job.y[val]), 0)  # (lam, row)
        error, square = ((values @ w / w.sum())[None, None] for values in (losses, losses**2))
    return batch._replace(val_error=error, val_square=square, by_row=[(linear[None], losses[None])])


def _prepared(job: LinearJob, shapes: Shapes, rows: np.ndarray, is_allowed: np.ndarray) -> _Subset:
    """Learn the filling, the words' weights, the means and the scales from `rows`, which all have some weight."""
    filling = None if job.gaps is None else gaps.learn(job.source, job.w, job.gaps, rows)
    m, stored = job.w[rows].sum(), job.source.stored(rows)
    weightings = tfidf.learned(stored, job.w[rows])
    matrix, share = sparse_terms(stored, job.coded, filling, weightings).tocsc(), job.w[rows] / m
    mean, spread = _mean_and_spread(matrix, share, job.intercept)
    is_word = np.isin(_inputs_of_terms(job), [weighting.input for weighting in weightings])
    is_of_many, pairs = _categories(job, is_held=(np.diff(matrix.indptr) > 0) & ~is_word)
    gain = _gain(job, spread, is_of_many | is_word) * is_allowed
    used = np.flatnonzero(gain * spread)
    for first, second in pairs:
        used, gain[first], mean[first] = used[used != first], gain[second], 1 - mean[second]

    matrix = matrix[:, used]
    entries = np.diff(matrix.indptr)
    # A full column is centred here, since it may lie so far from 0 that the product would lose its digits.
    taken_off = np.where(entries == len(rows), mean[used], 0)
    matrix.data = (matrix.data - np.repeat(taken_off, entries)) * np.repeat(gain[used], entries)

    def of_terms(first: float, values: np.ndarray, padding: float) -> np.ndarray:
        return np.concatenate([[first], values, np.full(shapes.terms - 1 - len(used), padding)])

    def of_rows(values: np.ndarray, mode: Any) -> np.ndarray:
        return np.pad(values, (0, shapes.rows - len(rows)), mode)

    means = of_terms(-float(job.intercept), (mean[used] - taken_off) * gain[used], 0)
    origin = float(job.y[rows] @ share) if job.loss.location and job.intercept else 0.0
    y = of_rows(job.y[rows] - origin, "edge")
    penalty = job.penalty or Penalty.of(0, np.ones(job.builder.size))
    square = (spread * gain)[used] ** 2
    task = SparseTask(
        terms=sparse_path.stored(matrix, means, shapes, job.source.placement(1)),
        y=1.0 * (np.arange(job.classes)[:, None] == y) if job.classes else y,
        share=of_rows(share, "constant"),
        m=np.asarray(m),
        square=of_terms(1, square, square.mean() if len(used) else 1),
        penalty=Penalty(*(of_terms(0, part[1:][used], part.max()) for part in penalty)),
        tol=np.asarray(job.tol),
    )
    basis = Basis(np.zeros(len(mean)), np.ones(len(mean)), np.append(0, mean), np.append(job.intercept, gain))
    return _Subset(task, matrix, np.append(0, 1 + used), basis, filling, weightings, origin, pairs)


def _mean_and_spread(matrix: Any, share: np.ndarray, is_centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """Of each column of a `csc_array`. The spread is 0 where it differs only by rounding."""
    count, entries = matrix.shape[1], np.diff(matrix.indptr)
    column, weight = np.repeat(np.arange(count), entries), share[matrix.indices]
    mean = np.bincount(column, weight * matrix.data, count) * is_centred
    share_of_zeros = np.where(entries == len(share), 0, np.maximum(1 - np.bincount(column, weight, count), 0))
    spread = np.sqrt(np.bincount(column, weight * (matrix.data - mean[column]) ** 2, count) + share_of_zeros * mean**2)
    return mean, np.where(spread > np.finfo(float).eps ** 0.75 * np.abs(mean), spread, 0)


def _inputs_of_terms(job: LinearJob) -> np.ndarray:
    assert isinstance(job.builder, Monomials)
    return job.builder.factors[1:, 0] - 1


def _categories(job: LinearJob, is_held: np.ndarray) -> tuple[np.ndarray, tuple[Pair, ...]]:
    """From the terms that a subset's rows hold: which belong to a column of many categories there, and its pairs."""
    if not (job.source.can_be_dense and len(is_held)):  # a sparse X has no categories
        return np.zeros(len(is_held), bool), ()
    columns = owners(job.layout)[_inputs_of_terms(job)]
    return np.bincount(columns, is_held)[columns] > MOST_CATEGORIES, pairs_among(is_held, np.bincount(columns))


def _gain(job: LinearJob, spread: np.ndarray, is_of_many: np.ndarray) -> np.ndarray:
    """What multiplies each centred term. Words and many categories are not scaled, so rare ones shrink most."""
    builder = job.builder
    assert isinstance(builder, Monomials)
    is_scaled = ~is_of_many & (builder.scale is None)
    gain = np.where(is_scaled, 1 / np.where(spread > 0, spread, np.inf), 1)
    return gain if builder.stretch is None else gain / builder.stretch[1:]
