"""The general route: make each subset's design from its own rows, and hand it to a solver. It suits every job."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import error
from jaxbv.features.family import FEWEST_TERMS, Recipe, Rows
from jaxbv.grid.gathering import origin_of
from jaxbv.grid.job import Job, Method
from jaxbv.grid.run import Batch, Fits, Run
from jaxbv.grid.scoring import one_hot
from jaxbv.runtime.chunks import FLOAT_BYTES, buckets, chunk_length, chunks, equal_length, padded, streamed_tiles
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.solution import Solution

# Work, with factorisations weighted by how slowly they run:
QR_FLOPS, SVD_FLOPS = 6, 30  # for each multiplication that their sizes imply
CALL_FLOPS = 1e6  # what any call costs
LOSS_FLOPS = 20  # for one row

# How many arrays of each shape are alive at once:
COPIES_OF_ROWS = 3
COPIES_OF_DESIGN = 6
PREDICTIONS_A_LANE = 6
THETAS_A_LANE = 20  # L-BFGS's memory and state
SCORES_A_CELL = 4


class _Shared(NamedTuple):
    recipe: Recipe
    counts: Any
    lams: Any
    tol: Any
    course_mean: Any
    rounding: Any


class _Plan(NamedTuple):
    """The shapes of one program."""

    tiles: tuple[int, int]
    lanes: int  # λ values in one call
    length: int  # subsets in one call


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
        solution = method.solver.solve(task)
        train_error = jax.vmap(lambda theta: error(theta, design, method.loss))(solution.theta)
        return solution._replace(history=solution.history if method.record else None), train_error

    solution, train_error = lax.map(fit_model, shared.counts)
    return Fits(solution, train_error, basis)


def flops(job: Job, rows: Any, terms: Any, models: int) -> Any:
    """A rough count of the work in one subset."""
    method, rank = job.method, np.minimum(rows, terms)
    classes = max(method.classes, 1)
    lanes = len(job.lams) * classes
    designing = QR_FLOPS * rows * terms * rank
    factoring = SVD_FLOPS * terms * rank**2 + CALL_FLOPS
    solving = method.solver.flops(rank if method.treatment.compress else rows, terms, lanes, classes)
    scoring = 2 * job.splits.val_rows.max() * (terms + LOSS_FLOPS) * lanes
    return designing + models * (factoring + solving + scoring)


def fit(run: Run, subsets: np.ndarray) -> None:
    """Fit `subsets`. Shapes follow from the whole job, so fitting only some of its subsets compiles nothing new."""
    job = run.job
    run.cells.routes.add(job.method.solver.route)
    rows = job.subset_rows.ravel()
    for models in buckets(job.counts, lambda terms: len(rows) * flops(job, rows.mean(), terms, 1), run.placement):
        terms = max(int(job.counts[models[-1]]), FEWEST_TERMS)
        if job.method.treatment.compress and rows.min() > terms:
            groups = [np.arange(len(rows))]  # empty tiles are skipped, so padding costs nothing
        else:
            groups = buckets(rows, partial(flops, job, terms=terms, models=len(models)), run.placement)
        for group in groups:
            plan = _plan(run, len(group), int(rows[group].max()), terms, len(models))
            _fit_bucket(run, np.intersect1d(group, subsets), models, job.recipe.leading(terms), plan)


def _plan(run: Run, subsets: int, rows: int, terms: int, models: int) -> _Plan:
    job = run.job
    streamed = job.method.treatment.compress and rows > terms
    shape = streamed_tiles(rows, terms) if streamed else (1, padded(rows))
    expanded_rows = shape[1] + terms if streamed else shape[1]  # in memory at once, as terms
    design_rows = terms if streamed else rows
    observed_rows = job.splits.val_rows.max() if job.observer else 0

    predictions = PREDICTIONS_A_LANE * design_rows + SCORES_A_CELL * models * observed_rows
    thetas = (THETAS_A_LANE + models) * terms
    lane_bytes = FLOAT_BYTES * max(job.method.classes, 1) * (predictions + thetas)
    lanes = equal_length(len(job.lams), run.placement.budget / lane_bytes)

    inputs = COPIES_OF_ROWS * rows * (job.X.shape[1] + 2)  # with y and w
    design = COPIES_OF_DESIGN * expanded_rows * terms
    subset_bytes = FLOAT_BYTES * (inputs + design) + lanes * lane_bytes
    return _Plan(shape, lanes, chunk_length(subsets, flops(job, rows, terms, models), subset_bytes, run.placement))


def _fit_bucket(run: Run, subsets: np.ndarray, models: np.ndarray, recipe: Recipe, plan: _Plan) -> None:
    job = run.job
    course_mean = None if job.course_mean is None else job.course_mean[: recipe.size]
    for batch, real in chunks(subsets, plan.length):
        folds, sizes = np.divmod(batch, job.subset_rows.shape[1])
        trains = {fold: job.splits[fold][0] for fold in set(folds)}
        sets = [trains[fold][:count] for fold, count in zip(folds, job.subset_rows[folds, sizes], strict=True)]
        origin = origin_of(job, sets)
        data = run.gather(batch, sets, plan.tiles, origin)
        if job.columns is not None:
            data = data._replace(x=data.x * job.columns[folds, None, None])
        for lams, real_lams in chunks(np.arange(len(job.lams)), plan.lanes):
            shared = _Shared(recipe, job.counts[models], job.lams[lams], np.array(job.tol), course_mean, job.rounding)
            fits = run.map(_fit_subset, job.method, data, shared)
            run.file(fits, Batch(batch, origin, models, lams[:real_lams]), np.arange(real))
