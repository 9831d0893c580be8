"""Run the grid of checked axes, and put its cells in the order that the axes were given."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.grid.cells import Cells
from jaxbv.grid.engine import evaluate
from jaxbv.grid.job import Grid, Job, LinearJob, Observer, Scored
from jaxbv.grid.splits import Splits
from jaxbv.models.family import Models
from jaxbv.models.fitting import Outcome
from jaxbv.runtime import shapes
from jaxbv.solvers.solution import Status
from jaxbv.sweeps import metrics
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.metrics import Metric
from jaxbv.sweeps.predictions import PREDICTIONS, OutOfFoldSums


class _Order(NamedTuple):
    """A job has each axis sorted and without repeats. These are the indices there of the values as they were given."""

    models: np.ndarray
    lams: np.ndarray
    sizes: np.ndarray

    def as_given(self, values: np.ndarray) -> np.ndarray:
        return values[np.ix_(*self)]

    def observing(self, observers: Sequence[Observer]) -> Observer:
        """An observer of the job, which shows `observers` the same cells at their given indices."""

        def observe(scored: Scored) -> None:
            models, from_models = np.nonzero(self.models[:, None] == scored.models)
            lams, from_lams = np.nonzero(self.lams[:, None] == scored.lams)
            is_whole = [from_models.tolist(), from_lams.tolist()] == [list(range(n)) for n in scored.losses.shape[:2]]
            source: Any = slice(None) if is_whole else np.ix_(from_models, from_lams)  # a slice makes no copy
            for size in np.flatnonzero(self.sizes == scored.size):
                for observer in observers:
                    observer(Scored(models, lams, int(size), scored.fold, scored.linear[source], scored.losses[source]))

        return observe


def run(
    problem: Problem,
    splits: Splits,
    models: Models,
    lams: np.ndarray,
    sizes: np.ndarray | None = None,
    *,
    wanted: Any = (),
    keep_theta: bool = False,
    keep_predictions: bool = False,
    observer: Observer | None = None,
    columns: np.ndarray | None = None,
    predictors: dict[tuple[int, int], list[Any]] | None = None,
) -> SweepErrors:
    """`wanted` names the metrics. `columns` is (fold, input): which inputs each fold may use.

    `predictors` is filled with each fold's predictor, at the largest size, by (model, lam).
    """
    shape = (len(models.values), len(lams), 1 if sizes is None else len(sizes), len(splits))
    limits.check_cells(*shape)
    limits.check_values(math.prod(shape) * len(problem.target.names), "The targets' errors", "Use a smaller grid.")
    job, fitters = models.family.job(problem, Grid(models.values, lams, splits, sizes))
    shapes.reserve(problem.data.source, job.kind, job.shared_terms, len(lams), int(splits.val_rows.max()))
    if keep_theta:
        values = math.prod(shape) * math.prod(job.theta_shape)
        limits.check_values(values, "Every cell's θ", "Use a smaller grid, or keep_theta=False.")
    if predictors is not None:
        what = f"The {math.prod(shape):,} fits that a diagnosis keeps, up to {models.family.label(models.top)},"
        limits.check_memory(math.prod(shape) * math.prod(job.theta_shape), what, "Use a smaller model or fewer folds.")
    # A job keeps the least of the values that give the same model.
    of_models = np.searchsorted(job.values, models.values, side="right") - 1
    of_sizes = np.zeros(1, int) if job.sizes is None or sizes is None else np.searchsorted(job.sizes, sizes)
    order = _Order(of_models, np.searchsorted(job.lams, lams), of_sizes)

    chosen = metrics.resolve(wanted, problem, splits)
    scores = {name: np.full(shape, np.nan) for name in chosen}
    by_row = {} if problem.target.names else chosen
    observers: list[Observer] = [partial(_score, problem, splits, chosen[name], scores[name]) for name in by_row]
    if observer is not None:
        observers.append(observer)
    sums = OutOfFoldSums(problem, splits, shape[:3]) if keep_predictions else None
    if sums and not problem.target.names:
        observers.append(sums.observe)
    # With one validation set, the standard error must come from its rows, which only an observed job tells apart.
    observed = bool(observers) or splits.shares_one_validation_set
    job = replace(
        job,
        shapes=shapes.find(problem.data.source, job.kind),
        columns=columns,
        keep_theta=keep_theta,
        keep_predictors=predictors is not None or bool(sums and problem.target.names),
        keep_correlation=metrics.CORRELATION in chosen.values(),
        observer=order.observing(observers) if observed else None,
    )
    if columns is not None and isinstance(job, LinearJob):
        job = replace(job, course_mean=None)
    cells = evaluate(job, fitters)
    _mark_missing_classes(problem, job, cells)
    for name in chosen.keys() - by_row.keys():
        of_targets = chosen[name].of_targets
        assert of_targets is not None
        scores[name] = of_targets(order.as_given(cells.extras[chosen[name].extra]), problem.scored, splits)
    if predictors is not None:
        for row, column in np.ndindex(shape[:2]):
            predictors[row, column] = list(cells.predictors[order.models[row], order.lams[column], -1])
    if sums and problem.target.names:
        sums.predict(models.family, order.as_given(cells.predictors))
    extras = {name: order.as_given(values) for name, values in cells.extras.items()}

    return SweepErrors(
        problem=problem,
        models=models,
        lams=lams,
        sizes=splits.train_rows.min(keepdims=True) if sizes is None else sizes,
        splits=splits,
        train_error=order.as_given(cells.train_error),
        val_error=order.as_given(cells.val_error),
        val_square=order.as_given(cells.val_square) if observed else None,
        status=order.as_given(cells.status),
        grad_norm=order.as_given(cells.grad_norm),
        scores=scores,
        readings={name: metric.reading for name, metric in chosen.items()},
        theta=order.as_given(_outputs_last(job, cells.theta)) if keep_theta else None,
        devices=cells.devices,
        routes=tuple(sorted(cells.routes)),
        extras=extras | ({PREDICTIONS: sums.means()} if sums else {}),
    )


def _score(problem: Problem, splits: Splits, metric: Metric, scores: np.ndarray, scored: Scored) -> None:
    y, w = problem.scored.y, problem.scored.w
    rows = splits.val(scored.fold)
    counted = w[rows] > 0
    if counted.any():
        seen = (scored.linear[..., counted], scored.losses[..., counted], y[rows[counted]], w[rows[counted]])
        with np.errstate(all="ignore"):
            scores[*scored.cells, scored.size, scored.fold] = metric.score(Outcome(problem.target, *seen))


def _mark_missing_classes(problem: Problem, job: Job, cells: Cells) -> None:
    """With no row of some class, its intercept falls for ever, at any λ."""
    classes = problem.target.classes
    if classes is None or job.sizes is None or not (isinstance(job, LinearJob) and job.intercept):
        return
    for fold, (train, _) in enumerate(job.splits):
        counted = np.flatnonzero(job.w[train] > 0)
        needed = counted[np.unique(job.y[train[counted]], return_index=True)[1]].max() + 1
        cells.status[:, :, job.sizes < needed, fold] = Status.NO_MINIMUM


def _outputs_last(job: Job, theta: np.ndarray) -> np.ndarray:
    """With classes or targets after the terms."""
    return theta.swapaxes(-1, -2) if len(job.theta_shape) > 1 else theta
