"""The route for several targets: each subset is factorised once, and the targets then pass in chunks.

The quick way needs only sums of products. Subsets that it cannot vouch for go to the direct solver.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Design, cost, error
from jaxbv.core.losses import SQUARED
from jaxbv.features.family import FEWEST_TERMS, Rows
from jaxbv.grid.job import Method
from jaxbv.grid.run import Batch, Done, Fits, Run
from jaxbv.grid.scoring import Scores
from jaxbv.grid.whole_subsets import Side, batches, waves
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, buckets, chunk_length, equal_length, even_wave, padded, round_up
from jaxbv.runtime.scope import lean_threads
from jaxbv.solvers import many_targets
from jaxbv.solvers.protocol import Conditions, Task
from jaxbv.solvers.solution import Solution, norms, status_of

ARRAYS_ALIVE = 4  # of each shape
FACTORING_FLOPS = 30  # for each multiplication that the sizes imply
LIGHT_FLOPS = 1e8  # below this much work, unoptimised loops are done before optimised ones would have compiled
QUICK_FLOPS = 1e9  # below this much work, the direct solver is done before a second program would have compiled


class _Settings(NamedTuple):
    method: Method
    targets: int
    with_theta: bool


class _Shared(NamedTuple):
    recipe: Any
    count: Any
    lams: Any
    tol: Any
    rounding: Any
    course_mean: Any
    y: Any  # (chunk, row, target)


class _Prepared(NamedTuple):
    task: Task
    val: Design
    basis: Any


def _prepared(train: Rows, val: Rows, shared: _Shared, method: Method) -> _Prepared:
    recipe, used = shared.recipe, jnp.arange(shared.recipe.size) < shared.count
    design, basis = recipe.design(train, method.treatment._replace(compress=False))
    columns = jnp.where(used[:, None], design.columns, 0)
    is_sound = jnp.isfinite(jnp.sum(columns**2))  # LAPACK may never return from NaN
    design = design._replace(columns=jnp.where(is_sound, columns, 0))
    offset = None
    if shared.course_mean is not None:
        offset = jnp.where(used, basis.mean * basis.gain - shared.course_mean, 0)[1:]
    most_rank, moved = jnp.sum(train.w > 0) - method.intercept, recipe.rounding(train, basis, shared.rounding)
    task = Task(design, shared.lams, SQUARED, shared.tol, recipe.norms, most_rank, moved, offset, method.record)
    x, y, w = (part[0] for part in val)
    held = jnp.where(used[:, None] & (w > 0), recipe.expand(x, basis), 0)
    return _Prepared(
        task._replace(tol=jnp.where(is_sound, task.tol, jnp.nan)), Design(held, y, w / w.sum(), w.sum()), basis
    )


def _by_target(by_chunk: Array, settings: _Settings) -> Array:
    """(chunk, lam, target, ...) -> (lam, target, ...)."""
    joined = jnp.moveaxis(by_chunk, 0, 1)
    return joined.reshape(len(joined), -1, *joined.shape[3:])[:, : settings.targets]


def _quickly(item: tuple[Side, Side], shared: _Shared, settings: _Settings) -> tuple[Fits, Scores, Array]:
    train, val = item
    task, held, basis = _prepared(train.rows, val.rows, shared, settings.method)
    design = task.design
    root, held_root = jnp.sqrt(design.share), jnp.sqrt(jnp.where(held.m > 0, held.share, 0))
    moved = jnp.sum(jnp.where(design.columns.any(1)[:, None], task.rounding, 0) ** 2)
    terms = design.columns[1:] * root, held.columns[1:] * held_root
    factors = many_targets.factorise(*terms, task.lams / design.m, task.most_rank, moved)

    def of_chunk(y: Array, with_theta: bool) -> tuple[Any, Array, Array, Array]:
        mean = (design.share * design.columns[0]) @ y[train.numbers]
        own, other = (y[train.numbers] - mean) * root[:, None], (y[val.numbers] - mean) * held_root[:, None]
        along, theta = factors.along(own), None
        if with_theta:
            theta = jnp.insert(factors.theta(along), 0, mean, axis=-1)
        return theta, *many_targets.errors(factors, along, own, other)

    *by_chunk, is_accurate = lax.map(lambda y: of_chunk(y, settings.with_theta), shared.y)
    theta, train_error, val_error = jax.tree.map(lambda part: _by_target(part, settings), by_chunk)
    val_error = jnp.where(held.m > 0, val_error, jnp.nan)
    is_safe = factors.is_safe & is_accurate.all() & jnp.isfinite(task.tol)

    mean = _mean_target(shared, settings)
    checked = of_chunk(mean[:, None], with_theta=True)[0][:, 0], task.lams, design._replace(y=mean[train.numbers])
    value, gradient = jax.vmap(jax.value_and_grad(cost), (0, 0, None, None))(*checked, SQUARED)
    history, extras = jnp.stack([value, norms(gradient)])[None], {"target_val_error": val_error}
    solution = Solution(theta, norms(gradient), status_of(is_safe, value), history, extras=extras)
    fits, scores = _one_model((Fits(solution, train_error.mean(1), None), Scores(val_error.mean(1))))
    return fits._replace(basis=basis), scores, is_safe


def _mean_target(shared: _Shared, settings: _Settings) -> Array:
    """θ is linear in y, so the fit to this one shows how the solver fares on them all."""
    return shared.y.sum((0, 2)) / settings.targets


def _directly(item: tuple[Side, Side], shared: _Shared, settings: _Settings) -> tuple[Fits, Scores, Array]:
    train, val = item
    task, held, basis = _prepared(train.rows, val.rows, shared, settings.method)
    design = task.design

    def solve(y: Array) -> tuple[Array, Solution]:
        solution = settings.method.solver.solve(
            task._replace(design=design._replace(y=y), conditions=Conditions(linear=True))
        )
        return solution.theta, solution

    mean = _mean_target(shared, settings)[train.numbers]
    _, theta_of, solution = jax.linearize(solve, mean, has_aux=True)  # which keeps the factorisation for every chunk

    def of_target(y: Array) -> tuple[Array, Array, Array]:
        theta = theta_of(y[train.numbers])  # (lam, term)
        train_error = jax.vmap(error, (0, None, None))(theta, design._replace(y=y[train.numbers]), SQUARED)
        return theta, train_error, SQUARED.fn(theta @ held.columns, y[val.numbers])

    def of_chunk(y: Array) -> tuple[Any, ...]:
        theta, train_error, losses = jax.vmap(of_target, 1, 1)(y)  # (lam, target, ...)
        by_target = theta if settings.with_theta else None, train_error, losses @ held.share, losses**2 @ held.share
        return by_target, losses.sum(1)

    by_chunk, losses = lax.map(of_chunk, shared.y)
    theta, train_error, val_error, square = jax.tree.map(lambda part: _by_target(part, settings), by_chunk)
    train_error = jnp.where(jnp.isnan(task.tol), jnp.nan, train_error.mean(1))
    extras = {"target_val_error": val_error, "target_val_square": square}
    solution = Solution(theta, solution.grad_norm, solution.status, solution.history, extras=extras)
    scores = Scores(val_error.mean(1), (losses.sum(0) / settings.targets) ** 2 @ held.share)
    fits, scores = _one_model((Fits(solution, train_error, None), scores))
    return fits._replace(basis=basis), scores, jnp.array(True)


def _one_model(tree: Any) -> Any:
    return jax.tree.map(lambda array: array[None], tree)


@dataclass(frozen=True)
class ManyTargets:
    y: np.ndarray  # (row, target)

    def fit(self, run: Run) -> None:
        job, cells, targets = run.job, run.cells, self.y.shape[1]
        if job.keep_theta:
            cells.theta = np.zeros((*cells.status.shape, targets, job.recipe.size))
        origin = self.y[np.argmax(job.w > 0)] * job.moves_y
        # One validation set takes its standard error from each row's loss, which the quick way never sees.
        is_special = job.observer is not None or job.course_mean is not None
        for model, terms in enumerate(job.counts.tolist()):
            left = np.arange(job.subset_rows.size)
            work = len(left) * len(job.lams) * targets * terms * job.subset_rows.mean()
            if work > QUICK_FLOPS and not is_special:
                left = self._fit_model(run, _quickly, model, left, origin)
            self._fit_model(run, _directly, model, left, origin)
        if cells.theta is not None:
            cells.theta[..., 0] += origin

    def _fit_model(self, run: Run, kernel: Any, model: int, subsets: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Returns the subsets that `kernel` could not vouch for."""
        job, placement, targets = run.job, run.placement, self.y.shape[1]
        if not len(subsets):
            return subsets
        sizes, val_rows = job.subset_rows.ravel()[subsets], padded(max(int(job.splits.val_rows.max()), 1))
        lanes = 1 if kernel is _quickly and not job.keep_theta else len(job.lams)

        def flops(rows: Any, terms: Any) -> Any:
            return (rows + val_rows) * terms * (FACTORING_FLOPS * np.minimum(rows, terms) + 4 * lanes * targets)

        # Small models share the program of a larger one.
        alike = buckets(job.counts, lambda terms: len(subsets) * flops(sizes.mean(), terms), placement)
        terms = max(int(job.counts[next(group for group in alike if model in group)].max()), FEWEST_TERMS)
        recipe, course_mean = job.recipe.leading(terms), None if job.course_mean is None else job.course_mean[:terms]
        target_bytes = ARRAYS_ALIVE * FLOAT_BYTES * lanes * (sizes.max() + val_rows + terms)
        y = _in_chunks(self.y - origin, placement.budget / target_bytes)
        shared = _Shared(recipe, np.array(job.counts[model]), job.lams, np.array(job.tol), job.rounding, course_mean, y)
        settings, left = _Settings(job.method, targets, job.keep_theta), [subsets[:0]]

        for group in buckets(sizes, lambda rows: flops(rows, terms), placement):
            rows = padded(int(sizes[group].max()))
            size = ARRAYS_ALIVE * FLOAT_BYTES * (rows + val_rows) * terms + target_bytes * y.shape[-1]
            length = chunk_length(len(group), flops(rows, terms), size, placement)
            light = len(group) * flops(rows, terms) < LIGHT_FLOPS
            at_once = even_wave(len(group), placement.cores) if length == 1 else 1
            for wave in waves(batches(run, subsets[group], length, rows, val_rows), at_once):
                with lean_threads(placement, 0 if len(group) >= placement.cores else min(rows, terms)):
                    results = run.map_each(kernel, settings, [((own.train, own.val), shared) for own in wave], light)
                for own, (fits, scores, is_safe) in zip(wave, results, strict=True):
                    is_safe = programs.fetch(is_safe)[: own.real]
                    batch = Batch(own.numbers, own.origin, np.array([model]), np.arange(len(job.lams)), recipe)
                    run.file([Done(fits, batch, np.flatnonzero(is_safe), scores)])
                    left.append(own.numbers[: own.real][~is_safe])
        unsafe = np.concatenate(left)
        if len(unsafe) < len(subsets):
            run.cells.routes.add("gram" if kernel is _quickly else job.method.solver.route)
        return unsafe


def _in_chunks(y: np.ndarray, most: float) -> np.ndarray:
    """(row, target) -> (chunk, row, target), filled up with targets that are 0."""
    length = equal_length(y.shape[1], most)
    filled = np.pad(y, ((0, 0), (0, round_up(y.shape[1], length) - y.shape[1])))
    return np.moveaxis(filled.reshape(len(y), -1, length), 1, 0)
