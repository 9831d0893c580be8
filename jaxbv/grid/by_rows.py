"""The general route: make each subset's design from its own rows, and hand it to a solver. It suits every job."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import error, one_hot
from jaxbv.features.family import Recipe, Rows
from jaxbv.grid import planning
from jaxbv.grid.gathering import origin_of
from jaxbv.grid.job import Method
from jaxbv.grid.planning import Plan
from jaxbv.grid.run import Batch, Done, Fits, Run
from jaxbv.runtime.chunks import chunks
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.solution import Solution


class _Shared(NamedTuple):
    recipe: Recipe
    counts: Any
    lams: Any
    tol: Any
    course_mean: Any
    rounding: Any
    penalty: Any


class _Call(NamedTuple):
    rows: Rows
    shared: _Shared
    batch: Batch
    real: int  # how many of the batch's subsets are no filling


def _fit_subset(rows: Rows, shared: _Shared, method: Method) -> Fits:
    recipe = shared.recipe
    whole, basis = recipe.design(rows, method.treatment)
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
        task = Task(
            design, shared.lams, method.loss, shared.tol, recipe.norms, most_rank, rounding, offset, method.record
        )
        solution = method.solver.solve(task._replace(penalty=shared.penalty))
        train_error = jax.vmap(lambda theta: error(theta, design, method.loss))(solution.theta)
        return solution._replace(history=solution.history if method.record else None), train_error

    solution, train_error = lax.map(fit_model, shared.counts)
    return Fits(solution, train_error, basis)


def fit(run: Run, subsets: np.ndarray) -> None:
    """Fit `subsets`. Shapes follow from the whole job, so fitting only some of its subsets compiles nothing new."""
    run.cells.routes.add(run.job.method.solver.route)
    for plan in planning.plans(run.job, run.placement):
        # A history costs an exact solver nothing, so a sweep's program can serve `fit` too.
        method = run.job.method
        method = method._replace(record=method.record or (plan.shared and method.solver.exact))
        calls = _calls(run, np.intersect1d(plan.subsets, subsets), plan)
        while wave := list(itertools.islice(calls, plan.calls_at_once)):
            fits = run.map_each(_fit_subset, method, [(call.rows, call.shared) for call in wave])
            run.file([Done(own, call.batch, np.arange(call.real)) for own, call in zip(fits, wave, strict=True)])


def _calls(run: Run, subsets: np.ndarray, plan: Plan) -> Iterator[_Call]:
    job, recipe = run.job, plan.recipe
    course_mean = None if job.course_mean is None else np.pad(job.course_mean, (0, recipe.size))[: recipe.size]
    penalty = job.penalty and job.penalty.sized(recipe.size)
    for batch, real in chunks(subsets, plan.length):
        folds, sizes = np.divmod(batch, job.subset_rows.shape[1])
        trains = {fold: job.splits[fold][0] for fold in set(folds)}
        sets = [trains[fold][:count] for fold, count in zip(folds, job.subset_rows[folds, sizes], strict=True)]
        origin = origin_of(job, sets)
        rows = run.gather(batch, sets, plan.tiles, origin)
        if job.columns is not None:
            rows = rows._replace(x=rows.x * job.columns[folds, None, None])
        for models in plan.models[:, None] if plan.shared else [plan.models]:
            for lams, real_lams in chunks(np.arange(len(job.lams)), plan.lanes):
                tol = np.array(job.tol)
                shared = _Shared(recipe, job.counts[models], job.lams[lams], tol, course_mean, job.rounding, penalty)
                yield _Call(rows, shared, Batch(batch, origin, models, lams[:real_lams], recipe, plan.val_rows), real)
