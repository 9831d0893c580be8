"""The general route: standardise each subset's own rows and hand them to a solver. It suits every loss and rank."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import error
from jaxbv.core.features import Recipe, Rows, rounding_of, standardise
from jaxbv.core.losses import SQUARED
from jaxbv.grid.chunks import buckets, chunk_length, chunks, equal_length, padded, tiles
from jaxbv.grid.job import Job, Method
from jaxbv.grid.scoring import Fits, Run, one_hot, origin_at
from jaxbv.solvers import descent, direct, lbfgs, rowspace


class _Shared(NamedTuple):
    recipe: Recipe
    levels: Any
    lams: Any
    tol: Any
    origin: Any
    rounding: Any


def _fit_subset(rows: Rows, shared: _Shared, method: Method) -> Fits:
    recipe, levels, lams, tol, origin, input_error = shared
    loss, solver = method.loss, method.solver
    whole, basis = standardise(
        rows, recipe, centred=method.centred, intercept=method.intercept, compress=loss == SQUARED
    )
    whole = whole._replace(y=one_hot(whole.y, method.classes))
    most_rank = jnp.sum(rows.w > 0) - method.intercept
    moved = rounding_of(rows, basis, recipe.factors, input_error)
    standardised = recipe.scale is None and recipe.stretch is None

    def fit_level(level: Array) -> tuple[Any, Array]:
        used = jnp.arange(len(whole.columns)) < level
        design = whole._replace(columns=jnp.where(used[:, None], whole.columns, 0))
        sound = jnp.isfinite(jnp.sum(design.columns**2))  # LAPACK may never return from NaN
        design = design._replace(columns=jnp.where(sound, design.columns, 0), y=jnp.where(sound, design.y, jnp.nan))
        if solver == "direct":
            space, target = rowspace.decompose(design, most_rank, standardised, moved)
            solution = direct.solve(design, space, target, lams, tol, standardised)
        else:
            space = rowspace.row_space(design, most_rank, standardised, moved)
            if isinstance(solver, descent.Optimiser):
                solution = descent.solve(design, space, lams, loss, tol, solver, method.record)
            else:
                solution = lbfgs.solve(design, space, lams, loss, tol)
        solution = rowspace.unless_failed(solution, space)
        theta = solution.theta
        train_error = jax.vmap(lambda theta: error(theta, design, loss))(theta)
        if origin is not None and isinstance(solver, str):
            offset = jnp.where(used, basis.mean * basis.gain - origin, 0)[1:]
            least = rowspace.least_norm_with_intercept(theta[0], space, offset)
            theta = theta.at[0].set(jnp.where(lams[0] == 0, least, theta[0]))
        return solution._replace(theta=theta, history=solution.history if method.record else None), train_error

    solution, train_error = lax.map(fit_level, levels)
    return Fits(solution, train_error, basis)


def flops(job: Job, rows: Any, terms: Any, levels: int) -> Any:
    """A rough count of the work in one subset, with factorisations weighted by how slowly they run."""
    method, rank = job.method, np.minimum(rows, terms)
    lanes = len(job.lams) * max(method.classes, 1)
    scoring = job.splits.val_rows.max() * (terms + 20) * 2 * lanes * levels
    factoring = 6 * rows * terms * rank + levels * (30 * terms * rank**2 + 1e6)
    if method.solver == "direct":
        return factoring + scoring
    steps = method.solver.steps if isinstance(method.solver, descent.Optimiser) else 30
    rows = rank if method.loss == SQUARED else rows
    hessians = 12 * rows * (rank * max(method.classes, 1)) ** 2
    return factoring + scoring + levels * (steps * (rows * (4 * terms + 200) * lanes + 1e6) + hessians)


def fit(run: Run, subsets: np.ndarray) -> None:
    """Fit `subsets`. Shapes follow from the whole job, so fitting only some of its subsets compiles nothing new."""
    job = run.job
    run.cells.routes.add({"direct": "qr", "lbfgs": "lbfgs"}.get(job.method.solver, "optax"))  # type: ignore[arg-type]
    counts = job.subset_rows.ravel()
    for levels in buckets(job.levels, lambda terms: len(counts) * flops(job, counts.mean(), terms, 1), run.placement):
        terms = max(int(job.levels[levels[-1]]), 2)
        groups = [np.arange(len(counts))]
        if job.method.loss != SQUARED or counts.min() <= terms:  # otherwise empty tiles are skipped anyway
            work = lambda rows, terms=terms, levels=levels: flops(job, rows, terms, len(levels))  # noqa: E731
            groups = buckets(counts, work, run.placement)
        for group in groups:
            _fit_bucket(run, np.intersect1d(group, subsets), len(group), int(counts[group].max()), terms, levels)


def _fit_bucket(run: Run, subsets: np.ndarray, planned: int, rows: int, terms: int, levels: np.ndarray) -> None:
    job, method = run.job, run.job.method
    streamed = method.loss == SQUARED and rows > terms
    shape = tiles(rows, max(2048, 8 * terms)) if streamed else (1, padded(rows))
    held = shape[1] + terms if streamed else shape[1]  # rows of monomials in memory at once
    scored = job.splits.val_rows.max() * len(levels) * 3 if job.observer else 0
    lane_bytes = 8 * max(method.classes, 1) * (6 * (terms if streamed else rows) + (20 + len(levels)) * terms + scored)
    lanes = equal_length(len(job.lams), run.placement.budget / lane_bytes)
    size = 8 * (3 * rows * (job.X.shape[1] + 2) + 6 * held * terms) + lanes * lane_bytes
    length = chunk_length(planned, flops(job, rows, terms, len(levels)), size, run.placement)
    recipe = jax.tree.map(lambda part: part[:terms], job.recipe)
    course_origin = None if job.origin is None else job.origin[:terms]

    for batch, real in chunks(subsets, length):
        folds, sizes = np.divmod(batch, job.subset_rows.shape[1])
        trains = {fold: job.splits[fold][0] for fold in set(folds)}
        row_sets = [trains[fold][:count] for fold, count in zip(folds, job.subset_rows[folds, sizes], strict=True)]
        origin = origin_at(job, np.array([s[0] if job.w[s[0]] else s[np.argmax(job.w[s] > 0)] for s in row_sets]))
        data = run.gather(batch, row_sets, shape, origin)
        if job.columns is not None:
            data = data._replace(x=data.x * job.columns[folds, None, None])
        for lams, real_lams in chunks(np.arange(len(job.lams)), lanes):
            shared = _Shared(recipe, job.levels[levels], job.lams[lams], np.array(job.tol), course_origin, job.rounding)
            fits = run.map(_fit_subset, method, data, shared)
            run.file(fits, batch, np.arange(real), levels, lams[:real_lams], origin)
