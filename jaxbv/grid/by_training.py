"""The route for a user's own model: one program a width, in which each λ of each subset is a lane."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design, mean_loss, one_hot, ridge
from jaxbv.core.losses import Loss
from jaxbv.features.family import Rows, Treatment
from jaxbv.features.network import Network
from jaxbv.grid.run import Batch, Done, Fits, Run
from jaxbv.grid.scoring import Scores
from jaxbv.grid.whole_subsets import batches, waves
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, buckets, chunk_length, chunks, equal_length, padded
from jaxbv.solvers import training
from jaxbv.solvers.solution import Solution

FLOPS_A_PRODUCT, FLOPS_A_UNIT, STEP_FLOPS = 6, 150, 2e5  # in one step: for each row and parameter, each row and unit
VALUES_A_UNIT, COPIES_OF_PARAMS = 8, 8  # that a lane holds at once
SHARED_ROWS = 1024  # up to here, filling a subset up costs less than compiling for its own size
LIGHT_FLOPS = 2e9  # below this much work, unoptimised loops are done before optimised ones would have compiled
CALLS_A_CORE = 4
TRIAL_ROWS = 7


class _Method(NamedTuple):
    """A job's method without its steps, which need no program of their own."""

    loss: Loss
    treatment: Treatment
    classes: int
    record: bool


@dataclass(frozen=True)
class _Settings:
    """The user's functions are told apart by what they compute, since they may be made afresh or read a variable."""

    network: Network = field(compare=False)
    transform: Any = field(compare=False)  # None for the usual one
    method: _Method
    with_theta: bool
    by_row: bool
    fingerprint: Hashable = None


class _Subset(NamedTuple):
    train: Rows
    val: Rows
    start: Any  # θ


class _Shared(NamedTuple):
    lams: Any
    marks: Any
    tol: Any


def _objective(params: Any, lam: Array, design: Design, basis: Any, settings: _Settings) -> tuple[Array, Array]:
    """The cost and the error. The cost is in y's standard units, so that a learning rate suits any y."""
    network, spread = settings.network, basis[-1]
    arrays = jax.tree.leaves(params)
    prediction = network.forward(network.skeleton.filled(arrays), design.columns[1:].T, basis)
    error = mean_loss(prediction, design, settings.method.loss)
    weighed = (array for array, is_penalised in zip(arrays, network.skeleton.is_penalised, strict=True) if is_penalised)
    return error / spread**2 + sum(ridge(array, lam, design.m) for array in weighed), error


def _trained_part(network: Network, theta: Array) -> Any:
    """The user's own pytree, as an optimiser with masks expects, but with None for each leaf that is no array."""
    arrays = network.skeleton.cut(theta)
    trained = set(map(id, arrays))
    return jax.tree.map(lambda leaf: leaf if id(leaf) in trained else None, network.skeleton.filled(arrays))


def _train_subset(subset: _Subset, shared: _Shared, settings: _Settings) -> tuple[Fits, Scores]:
    network, method = settings.network, settings.method
    design, basis = network.design(subset.train, method.treatment)
    x, y, w = (part[0] for part in subset.val)
    held, y = jnp.where(w > 0, network.expand(x, basis)[1:], 0).T, one_hot(y, method.classes)
    transform = settings.transform or training.usual_optimiser(shared.marks[-1].astype(x.dtype))

    def scores(params: Any) -> Scores:
        linear = network.forward(network.skeleton.filled(jax.tree.leaves(params)), held, basis)
        losses = jnp.where(w > 0, method.loss.fn(linear, y), 0)
        return Scores(losses @ w / w.sum(), losses**2 @ w / w.sum(), linear, losses)

    def lane(lam: Array) -> tuple[Fits, Scores]:
        objective = partial(_objective, lam=lam, design=design, basis=basis, settings=settings)
        start = _trained_part(network, subset.start)
        params, trace = training.train(transform, objective, lambda at: scores(at).error, start, shared.marks)
        train_errors, val_errors = trace.seen
        theta = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(params)]) if settings.with_theta else None
        history = jnp.stack([trace.cost, trace.grad_norm], axis=1) * basis[-1] ** 2  # in y's own units
        extras = {"train_error_by_step": train_errors, "val_error_by_step": val_errors}
        solution = Solution(theta, history[-1, 1], training.status_after(trace, shared.tol), history, extras=extras)
        return Fits(solution, train_errors[-1], None), scores(params) if settings.by_row else Scores(val_errors[-1])

    fits, scored = jax.tree.map(lambda array: array[None], jax.vmap(lane)(shared.lams))  # (model, lam, ...)
    history = jnp.moveaxis(fits.solution.history, 1, -1) if method.record else None
    return fits._replace(solution=fits.solution._replace(history=history), basis=basis), scored


def _fingerprint(settings: _Settings) -> str:
    network, method = settings.network, settings.method

    def one_step(theta: Array, columns: Array, y: Array, share: Array, number: Array) -> Any:
        design = Design(columns, one_hot(y, method.classes), share, number)
        objective = partial(_objective, lam=number, design=design, basis=(number, number), settings=settings)
        transform, params = settings.transform or training.usual_optimiser(number), _trained_part(network, theta)
        return training.step(transform, objective, params, transform.init(params))

    shapes = ((network.size,), (network.inputs + 1, TRIAL_ROWS), (TRIAL_ROWS,), (TRIAL_ROWS,), ())
    return programs.fingerprint(one_step, *(jax.ShapeDtypeStruct(shape, jnp.float64) for shape in shapes))


class _Shape(NamedTuple):
    subsets: np.ndarray
    rows: int
    val_rows: int
    lanes: int
    length: int  # subsets in one call
    light: bool = False  # whether its program need not be optimised


@dataclass(frozen=True)
class Training:
    transform: Any  # an optax optimiser, or None for the usual one
    steps: int
    seed: int

    def fit(self, run: Run) -> None:
        job, cells = run.job, run.cells
        networks: list[Any] = [job.recipe.leading(width) for width in job.counts.tolist()]
        if job.keep_theta:
            cells.theta = np.zeros((*cells.status.shape, max(network.size for network in networks)))
        cells.routes.add("training")
        for model, network in enumerate(networks):
            self._fit_model(run, model, network)

    def _fit_model(self, run: Run, model: int, network: Network) -> None:
        job = run.job
        method = _Method(job.method.loss, job.method.treatment, job.method.classes, job.method.record)
        own = (network, self.transform, method, job.keep_theta or job.room is not None, bool(job.observer or job.room))
        settings = _Settings(*own, (_fingerprint(_Settings(*own)), network.family.scales_y, network.norms))
        marks = np.arange(self.steps + 1) if method.record else training.marks(self.steps)
        starts = np.array([network.drawn(self.seed, repeat) for repeat in range(job.splits.repeats)])

        def calls(shape: _Shape) -> Iterator[tuple[Any, ...]]:
            for own in batches(run, shape.subsets, shape.length, shape.rows, shape.val_rows):
                repeats = own.numbers * len(starts) // job.subset_rows.size
                item = _Subset(own.train.rows, own.val.rows, starts[repeats])
                for lams, real in chunks(np.arange(len(job.lams)), shape.lanes):
                    batch = Batch(own.numbers, own.origin, np.array([model]), lams[:real], network)
                    yield item, _Shared(job.lams[lams], marks, np.array(job.tol)), batch, np.arange(own.real)

        for shape in self._shapes(run, network):
            for wave in waves(calls(shape), CALLS_A_CORE * run.placement.cores if shape.length == 1 else 1):
                results = run.map_each(_train_subset, settings, [call[:2] for call in wave], shape.light)
                for (*_, batch, good), (fits, scores) in zip(wave, results, strict=True):
                    run.file([Done(fits, batch, good, scores)])

    def _shapes(self, run: Run, network: Network) -> Iterator[_Shape]:
        job, placement = run.job, run.placement
        sizes, val_rows = job.subset_rows.ravel(), padded(max(int(job.splits.val_rows.max()), 1))
        is_plain_cpu = not placement.accelerated and len(placement.devices) == 1
        if is_plain_cpu and job.room is not None and job.room.rows <= SHARED_ROWS:
            # A diagnosis runs many small jobs, and with one lane a call they all share a program.
            rows = padded(max(job.room.rows, int(sizes.max())))
            yield _Shape(np.arange(len(sizes)), rows, max(job.room.scored, val_rows), 1, 1)
            return
        units = sum(shape[-1] + shape[0] for shape in network.skeleton.shapes if len(shape) > 1) / 2 + network.inputs

        def flops(rows: Any) -> Any:
            a_row = FLOPS_A_PRODUCT * network.size + FLOPS_A_UNIT * units
            return self.steps * (len(job.lams) * rows * a_row + STEP_FLOPS)

        for subsets in buckets(sizes, flops, placement):
            rows = padded(int(sizes[subsets].max()))
            lane_bytes = FLOAT_BYTES * (VALUES_A_UNIT * (rows + val_rows) * units + COPIES_OF_PARAMS * network.size)
            lanes = equal_length(len(job.lams), placement.budget / lane_bytes)
            length = chunk_length(len(subsets), flops(rows), lanes * lane_bytes, placement)
            light = len(subsets) * flops(rows) < LIGHT_FLOPS
            yield _Shape(subsets, rows, val_rows, lanes, 1 if is_plain_cpu else length, light)
