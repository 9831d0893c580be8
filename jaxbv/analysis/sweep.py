"""`sweep` and the three curves: fit the grid degree × λ × size × fold."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.analysis import arrays, axes, folds, frames, limits, metrics, widening
from jaxbv.analysis.fitted import published_theta
from jaxbv.analysis.model import ConvergenceWarning
from jaxbv.analysis.options import Splitting, divide
from jaxbv.analysis.problem import Models, Problem
from jaxbv.analysis.sweep_result import Sweep
from jaxbv.analysis.target import Target
from jaxbv.grid.engine import evaluate
from jaxbv.grid.job import Block, Cells, Job, Observer
from jaxbv.grid.splits import Splits
from jaxbv.solvers.solution import Status


def sweep(
    X: Any,
    y: Any,
    *,
    degrees: Any = None,
    lams: Any = None,
    sizes: Any = None,
    widths: Any = None,
    metrics: Any = (),
    keep_theta: bool = False,
    **options: Any,
) -> Sweep:
    """Fit every combination of degree, λ, training size and fold. Each cell equals `fit` on that cell's rows.

    Args:
        degrees, lams: kept in the order given. Left out, they are chosen to suit the data.
        sizes: integers are rows and floats are fractions of the smallest training fold. None is each whole fold.
        widths: in place of `degrees`, how many leading columns of X each model uses.
        metrics: names such as "rmse", "r2", "accuracy" and "auc", or functions (y, prediction) -> number.
        keep_theta: whether to keep every cell's θ.
        options: cv, validation, repeats, groups, seed; loss, solver, steps, scale, intercept, convention,
            sample_weight, tol, dtype.
    """
    problem, splitting = prepare(X, y, options)
    models, splits = axes.models(problem, degrees, widths), folds.make(problem, splitting, sizes is not None, (X, y))
    rows = None if sizes is None else axes.sizes(sizes, int(splits.train_rows.min()))
    result = run(problem, splits, models, axes.lams(problem, lams), rows, metrics, keep_theta)
    for _ in range(widening.MOST_ROUNDS):
        wider = widening.wider_axes(result, own_degrees=degrees is None and widths is None, own_lams=lams is None)
        if wider is None:
            break
        result = run(problem, splits, *wider, rows, metrics, keep_theta)
    return _reported(result)


def learning_curve(
    X: Any,
    y: Any,
    *,
    degree: int = 1,
    lam: float | None = None,
    sizes: Any = None,
    metrics: Any = (),
    keep_theta: bool = False,
    **options: Any,
) -> Sweep:
    """A sweep over training sizes: every size on tiny data, otherwise ten."""
    problem, splitting = prepare(X, y, options)
    models, splits = axes.models(problem, axes.one(degree, "degree")), folds.make(problem, splitting, True, (X, y))
    most = int(splits.train_rows.min())
    rows = axes.curve_sizes(problem, most) if sizes is None else axes.sizes(sizes, most)
    return _reported(run(problem, splits, models, axes.lam(problem, lam), rows, metrics, keep_theta))


def lambda_curve(X: Any, y: Any, *, degree: int = 1, **options: Any) -> Sweep:
    """A sweep over `lams` at one degree."""
    return sweep(X, y, degrees=axes.one(degree, "degree"), **options)


def degree_curve(X: Any, y: Any, *, lam: float | None = None, **options: Any) -> Sweep:
    """A sweep over `degrees` at one λ."""
    if lam is None:
        target = Target.learn(y, options.get("loss", "auto"))
        lam = axes.default_lam(target, arrays.weights_of(options.get("sample_weight"), len(y)))
        options["loss"] = target.loss  # settled, so that no warning comes twice
    return sweep(X, y, lams=axes.one(lam, "lam"), **options)


def prepare(X: Any, y: Any, options: dict[str, Any]) -> tuple[Problem, Splitting]:
    splitting, fitting = divide(options)
    frames.check_row_order({"X": X, "y": y, "groups": splitting.groups})
    return folds.with_copies(Problem.of(X, y, fitting, splitting.validation), splitting.copies), splitting


def _reported(result: Sweep) -> Sweep:
    if result.failures:
        warnings.warn(result.failures, ConvergenceWarning, stacklevel=3)
    return result


def run(
    problem: Problem,
    splits: Splits,
    models: Models,
    lams: np.ndarray,
    sizes: np.ndarray | None = None,
    wanted: Any = (),
    keep_theta: bool = False,
    observer: Observer | None = None,
) -> Sweep:
    """The sweep of checked axes. `observer` sees the axes sorted and without repeats."""
    shape = (len(models.values), len(lams), 1 if sizes is None else len(sizes), len(splits))
    limits.check_cells(*shape)
    levels = problem.levels(models)
    if keep_theta:
        count = int(np.prod(shape)) * int(levels.max()) * max(problem.classes, 1)
        limits.check_values(count, "Every cell's θ", "Use a smaller grid, or keep_theta=False.")
    job = problem.job(models, lams, splits, sizes)
    scorers = metrics.resolve(wanted, problem, splits)
    scores = {name: np.full((len(job.levels), len(job.lams), *job.subset_rows.shape[::-1]), np.nan) for name in scorers}

    def observe(block: Block, linear: np.ndarray) -> None:
        val = splits.val(block.fold)
        counted = problem.scored.w[val] > 0
        with np.errstate(all="ignore"):
            for name, metric in scorers.items() if counted.any() else ():
                rows = (problem.scored.y[val[counted]], problem.scored.w[val[counted]])
                scores[name][block.cells] = metric.score(problem.target, linear[..., counted], *rows)
        if observer:
            observer(block, linear)

    # With one fold, the standard error must come from its rows, which only an observed job looks at one by one.
    observed = scorers or observer or splits.shares_one_validation_set
    job = replace(job, keep_theta=keep_theta, observer=observe if observed else None)
    cells = evaluate(job)
    _mark_missing_classes(problem, job, cells)

    places = [np.searchsorted(job.levels, levels), np.searchsorted(job.lams, lams)]
    places.append(np.zeros(1, int) if job.sizes is None or sizes is None else np.searchsorted(job.sizes, sizes))
    index = np.ix_(*places)
    return Sweep(
        problem=problem,
        models=models,
        lams=lams,
        sizes=splits.train_rows.min(keepdims=True) if sizes is None else sizes,
        splits=splits,
        train_error=cells.train_error[index],
        val_error=cells.val_error[index],
        val_square=cells.val_square[index] if observed else None,
        status=cells.status[index],
        grad_norm=cells.grad_norm[index],
        scores={name: values[index] for name, values in scores.items()},
        metrics=scorers,
        theta=_thetas(job, cells)[index] if keep_theta else None,
        devices=cells.devices,
        routes=tuple(sorted(cells.routes)),
    )


def _mark_missing_classes(problem: Problem, job: Job, cells: Cells) -> None:
    """With no row of some class, its intercept falls for ever, at any λ."""
    classes = problem.target.classes
    if classes is None or job.sizes is None or not job.method.intercept:
        return
    for fold, (train, _) in enumerate(job.splits):
        counted = np.flatnonzero(job.w[train] > 0)
        needed = counted[np.unique(job.y[train[counted]], return_index=True)[1]].max() + 1
        cells.status[:, :, job.sizes < needed, fold] = Status.NO_MINIMUM


def _thetas(job: Job, cells: Cells) -> np.ndarray:
    assert cells.theta is not None
    for (size, fold), basis in cells.bases.items():
        cells.theta[:, :, size, fold] = published_theta(cells.theta[:, :, size, fold], basis, job)
    theta = cells.theta[..., : job.levels[-1]]
    return theta.swapaxes(-1, -2) if job.method.classes else theta
