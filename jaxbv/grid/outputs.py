"""Turn what a compiled program returns into `Fitted` batches: fetch it, and drop the padding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import Origin
from jaxbv.grid.job import Job
from jaxbv.grid.predictor import Predictor
from jaxbv.runtime import programs
from jaxbv.solvers.solution import Solution


class Fits(NamedTuple):
    """What a program gives for one subset. Arrays are (model, lam, ...), but for the basis."""

    solution: Solution
    train_error: Any
    basis: Any


class Scores(NamedTuple):
    """On one subset's validation rows: (model, lam, ...). All but the error may be None without an observer."""

    error: Any
    square: Any = None  # the mean squared loss
    linear: Any = None  # (..., row) or (..., class, row)
    losses: Any = None  # (..., row)
    by_target: Any = None  # by name, arrays of (model, lam, target) that are kept for each cell


class Batch(NamedTuple):
    """The cells that one call of a program fits."""

    subsets: np.ndarray  # padded with repeats
    real: int  # the number of subsets that are not padding
    origin: Origin
    models: np.ndarray  # indices on the job's first axis
    lams: np.ndarray  # and on its second. The program may have more, as padding
    counts: np.ndarray  # the length of each model's θ
    inputs: np.ndarray | None = None  # (subset, input): the columns that each network sees. None is all


class Output(NamedTuple):
    """Of one call."""

    batch: Batch
    fits: Fits
    scores: Scores | None  # None without validation rows
    is_accurate: Any = True  # (subset,). The others are left for the next fitter

    @property
    def items(self) -> np.ndarray:
        """The indices in the batch of the subsets to keep."""
        is_real = np.arange(len(self.batch.subsets)) < self.batch.real
        return np.flatnonzero(is_real & programs.fetch(self.is_accurate))


def fitted(job: Job, route: str, output: Output) -> Iterator[Fitted]:
    """One batch, or none if no subset is accurate."""
    batch, items, solution = output.batch, output.items, output.fits.solution
    if not len(items):
        return
    scores = output.scores if output.scores and job.splits.val_rows.any() else Scores(None)

    def kept(values: Any) -> Any:
        return None if values is None else programs.fetch(values)[items, :, : len(batch.lams)]

    theta = predictors = history = None
    if job.keep_theta or job.keep_predictors:
        weights = kept(solution.theta)[..., : job.theta_shape[-1]].astype(np.float64)
        weights[..., 0] += batch.origin.y[items].reshape(len(items), 1, 1, *[-1] * (weights.ndim - 4))
        basis = programs.fetch(output.fits.basis)
        bases = [tuple(np.asarray(part[item], np.float64) for part in basis) for item in items]
        if job.keep_theta:
            theta = np.array(list(map(job.published_theta, weights, bases)))
        if job.keep_predictors:
            predictors = _predictors(job, batch, items, weights, bases)
    if job.keep_history:
        history = programs.fetch(solution.history)[0, 0, :, :, 0].astype(np.float64)
    yield Fitted(
        route=route,
        subsets=batch.subsets[items],
        models=batch.models,
        lams=batch.lams,
        train_error=kept(output.fits.train_error),
        val_error=kept(scores.error),
        status=kept(solution.status),
        grad_norm=kept(solution.grad_norm),
        val_square=kept(scores.square),
        by_row=() if scores.linear is None else _by_row(job, batch, items, scores),
        predictors=predictors,
        theta=theta,
        history=history,
        extras={name: kept(values) for name, values in ((solution.extras or {}) | (scores.by_target or {})).items()},
    )


def _by_row(job: Job, batch: Batch, items: np.ndarray, scores: Scores) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    linear, losses = programs.fetch((scores.linear, scores.losses))
    for item, fold in zip(items, job.locate(batch.subsets[items])[0], strict=True):
        real = (item, slice(None), slice(len(batch.lams)), ..., slice(job.splits.val_rows[fold]))
        yield linear[real] + batch.origin.y[item], losses[real]


def _predictors(job: Job, batch: Batch, items: np.ndarray, weights: np.ndarray, bases: list[Any]) -> np.ndarray:
    assert job.builder_of is not None
    predictors = np.empty(weights.shape[:3], object)
    for subset, model, lam in np.ndindex(predictors.shape):
        item = items[subset]
        inputs = None if batch.inputs is None else batch.inputs[item]
        data_shape = job.data_shape if inputs is None else job.data_shape._replace(layout=(0,) * len(inputs))
        predictors[subset, model, lam] = Predictor(
            builder=job.builder_of(job.values[batch.models[model]].item(), data_shape),
            data_shape=data_shape,
            origin=batch.origin.x[item],
            basis=bases[subset],
            weights=weights[subset, model, lam, ..., : batch.counts[model]].copy(),
            filling=batch.origin.fillings[item] if batch.origin.fillings else None,
            inputs=inputs,
            pairs=tuple(job.pairs.get(batch.subsets[item], ())),
        )
    return predictors
