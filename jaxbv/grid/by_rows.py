"""The general route: make each subset's design from its own rows, and hand it to a solver. It suits every job."""

import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import error, one_hot
from jaxbv.features.family import Recipe, Rows
from jaxbv.grid import planning, scoring
from jaxbv.grid.gathering import origin_of
from jaxbv.grid.job import Job, Method
from jaxbv.grid.planning import Plan
from jaxbv.grid.run import Batch, Done, Fits, Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import chunks
from jaxbv.solvers.protocol import Conditions, Task
from jaxbv.solvers.solution import Solution, Status


class _Shared(NamedTuple):
    recipe: Recipe
    counts: Any
    lams: Any
    tol: Any
    course_mean: Any
    rounding: Any
    penalty: Any


class _Call(NamedTuple):
    item: Any  # the rows to fit and, in a shared plan, those to score
    shared: _Shared
    batch: Batch
    real: int  # how many of the batch's subsets are no filling


def _fit_subset(rows: Rows, shared: _Shared, method: Method) -> Fits:
    recipe = shared.recipe
    treatment = method.treatment
    if method.conditions.first_try and len(rows.w) == 1:  # an accelerator takes tall QRs one at a time
        treatment = treatment._replace(compress=False)
    whole, basis = recipe.design(rows, treatment)
    whole = whole._replace(y=one_hot(whole.y, method.classes))
    most_rank = jnp.sum(rows.w > 0) - method.intercept
    rounding = recipe.rounding(rows, basis, shared.rounding)

    def fit_model(count: Array) -> tuple[Solution, Array]:
        used = jnp.arange(recipe.size) < count
        design = whole._replace(columns=jnp.where(used[:, None], whole.columns, 0))
        sound = jnp.isfinite(jnp.sum(design.columns**2))  # LAPACK may never return from NaN
        design = design._replace(columns=jnp.where(sound, design.columns, 0), y=jnp.where(sound, design.y, jnp.nan))
        offset = None
        if shared.course_mean is not None:
            offset = jnp.where(used, basis.mean * basis.gain - shared.course_mean, 0)[1:]
        task = Task(design, shared.lams, method.loss, shared.tol, recipe.norms, most_rank, rounding, offset)
        task = task._replace(record=method.record, conditions=method.conditions, penalty=shared.penalty)
        solution = method.solver.solve(task)
        train_error = solution.error
        if train_error is None:
            train_error = jax.vmap(lambda theta: error(theta, design, method.loss))(solution.theta)
        return solution._replace(history=solution.history if method.record else None, error=None), train_error

    if len(shared.counts) == 1:
        solution, train_error = jax.tree.map(lambda array: array[None], fit_model(shared.counts[0]))
    else:
        solution, train_error = lax.map(fit_model, shared.counts)
    return Fits(solution, train_error, basis)


def _fit_and_score(item: tuple[Rows, Rows], shared: _Shared, method: Method) -> tuple[Fits, scoring.Scores]:
    """A small job's time goes into compiling, so one program does both."""
    rows, held = item
    fits = _fit_subset(rows, shared, method)
    settings = scoring.Settings(method.loss, method.classes, by_row=True)
    return fits, scoring.score((held, fits.solution.theta, fits.basis), (shared.recipe, shared.counts), settings)


def fit(run: Run, subsets: np.ndarray) -> None:
    """Fit `subsets`. Shapes follow from the whole job, so fitting only some of its subsets compiles nothing new."""
    job, accelerated = run.job, run.placement.accelerated
    run.cells.routes.add(job.method.solver.route)
    penalised = job.is_penalised and not job.method.solver.closed_form
    conditions = Conditions(penalised, accelerated, first_try=accelerated and job.method.solver.exact)
    left = np.zeros((len(job.counts), job.subset_rows.size), bool)  # (model, subset)
    left[:, subsets] = True
    for plan in planning.plans(job, run.placement):
        _follow(run, plan, conditions, left)
    for model in np.flatnonzero(left.any(1)):
        plan = planning.again(job, run.placement, np.flatnonzero(left[model]), int(model))
        _follow(run, plan, conditions._replace(first_try=False), left)


def _follow(run: Run, plan: Plan, conditions: Conditions, left: np.ndarray) -> None:
    """Fit the plan's cells that are `left`, and strike out those that are done."""
    method = run.job.method
    # A history costs an exact solver nothing, so a sweep's program can serve `fit` too.
    method = method._replace(record=method.record or (plan.shared and method.solver.exact), conditions=conditions)
    calls = _calls(run, plan.subsets[left[plan.models[0], plan.subsets]], plan)
    while wave := list(itertools.islice(calls, plan.calls_at_once)):
        kernel = _fit_and_score if plan.shared else _fit_subset
        results = run.map_each(kernel, method, [(call.item, call.shared) for call in wave], plan.light)
        done = []
        for result, call in zip(results, wave, strict=True):
            fits, scores = result if plan.shared else (result, None)
            whole = Done(fits, call.batch, np.arange(call.real), scores if _is_scored(run.job, plan) else None)
            done += _trusted(whole) if conditions.first_try else [whole]
        run.file(done)
        for _, batch, good, _ in done:
            left[np.ix_(batch.models, batch.subsets[good])] = False


def _trusted(done: Done) -> list[Done]:
    """For each model, the subsets in which no factorisation failed."""
    (solution, train_error, basis, _), batch = done.fits, done.batch
    failed = (programs.fetch(solution.status)[done.good] == Status.FAILED).any(-1)  # (item, model)
    parts = []
    for place in range(len(batch.models)):
        of_model = itemgetter((slice(None), slice(place, place + 1)))
        fits = Fits(jax.tree.map(of_model, solution), of_model(train_error), basis)
        parts.append(Done(fits, batch._replace(models=batch.models[[place]]), done.good[~failed[:, place]]))
    return parts


def _is_scored(job: Job, plan: Plan) -> bool:
    """Whether the program that fits can score the job's validation rows too."""
    return plan.val_rows is not None and job.splits.val_rows.min() > 0 and job.splits.val_rows.max() <= plan.val_rows


def _calls(run: Run, subsets: np.ndarray, plan: Plan) -> Iterator[_Call]:
    job, recipe = run.job, plan.recipe
    course_mean = None if job.course_mean is None else np.pad(job.course_mean, (0, recipe.size))[: recipe.size]
    penalty = job.penalty and job.penalty.sized(recipe.size)
    for batch, real in chunks(subsets, plan.length):
        folds, sizes = np.divmod(batch, job.subset_rows.shape[1])
        trains = {fold: job.splits[fold][0] for fold in set(folds)}
        sets = [trains[fold][:count] for fold, count in zip(folds, job.subset_rows[folds, sizes], strict=True)]
        origin = origin_of(job, sets)
        item: Any = run.gather(batch, sets, plan.tiles, origin)
        if job.columns is not None:
            item = item._replace(x=item.x * job.columns[folds, None, None])
        if plan.val_rows is not None:
            shape = scoring.tile_shape(plan.val_rows, (plan.lanes * max(job.method.classes, 1), recipe.size))
            if _is_scored(job, plan):
                item = (item, run.validation_rows(batch, shape, origin))
            else:
                item = (item, run.rows([sets[0][:1]], shape, origin))  # any row will do
        for models in plan.models[:, None] if plan.shared else [plan.models]:
            for lams, real_lams in chunks(np.arange(len(job.lams)), plan.lanes):
                tol = np.array(job.tol)
                shared = _Shared(recipe, job.counts[models], job.lams[lams], tol, course_mean, job.rounding, penalty)
                yield _Call(item, shared, Batch(batch, origin, models, lams[:real_lams], recipe, plan.light), real)
