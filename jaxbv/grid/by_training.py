"""The fitter of networks: one program a width, in which optax trains every λ of a subset under `vmap`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design, cost, error, one_hot
from jaxbv.core.learner import Forward
from jaxbv.core.losses import Loss
from jaxbv.features.family import Rows
from jaxbv.features.network import Network, Networks
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import origin_of
from jaxbv.grid.job import Job
from jaxbv.grid.outputs import Batch, Fits, Output, Scores, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, buckets, chunk_length, chunks, equal_length, padded, waves
from jaxbv.solvers import optax_step, training
from jaxbv.solvers.solution import Solution

FLOPS_A_PRODUCT, FLOPS_A_UNIT, STEP_FLOPS = 6, 150, 2e5  # in one step: for each row and parameter, each row and unit
VALUES_A_UNIT, COPIES_OF_PARAMS = 8, 8  # that one fit holds at once
SHARED_ROWS = 1024  # up to here, padding a subset costs less than compiling for its size
UNOPTIMISED_FLOPS = 2e9  # below this much work, unoptimised loops are done before optimised ones would have compiled
CALLS_A_CORE = 4
TRIAL_ROWS = 7
OTHER_ROWS, OTHERS_SPREAD = 4, 100  # rows that join the trial's in a second batch, and how far out they lie
MIXING_TOLERANCE = 1e-3  # of the largest output. It allows for an `apply` that works in single precision


@dataclass(frozen=True)
class _Settings:
    """The user's functions are told apart by what they compute, since they may be made afresh or read a variable."""

    network: Network = field(compare=False)
    optimiser: Any = field(compare=False)  # None for the default
    loss: Loss
    centred: bool
    with_history: bool
    with_theta: bool
    by_row: bool
    fingerprint: Hashable = None


class _Subset(NamedTuple):
    train: Rows
    val: Rows
    inputs: Any  # the columns of x that the network sees. None is all
    start: Any  # θ


class _Shared(NamedTuple):
    lams: Any
    marks: Any
    tol: Any


class _Shape(NamedTuple):
    subsets: np.ndarray
    rows: int
    val_rows: int
    lams: int  # in one call
    length: int  # subsets in one call
    unoptimised: bool = False  # whether its program need not be optimised


def _objective(params: Any, lam: Array, design: Design, basis: Any, settings: _Settings) -> tuple[Array, Array]:
    """The cost and the error. The cost weighs the loss in y's standard units, so that a learning rate suits any y."""
    model, y_spread = settings.network.hypothesis(basis), basis[-1]
    in_standard_units = design._replace(share=design.share / y_spread**2)
    return cost(params, lam, in_standard_units, settings.loss, model), error(params, design, settings.loss, model)


def _train_subset(subset: _Subset, shared: _Shared, settings: _Settings) -> tuple[Fits, Scores]:
    network, train, val = settings.network, subset.train, subset.val
    if subset.inputs is not None:
        train, val = (rows._replace(x=rows.x[..., subset.inputs]) for rows in (train, val))
    design, basis = network.design(train, settings.centred)
    x, y, w = (part[0] for part in val)
    val_columns, y = jnp.where(w > 0, network.expand(x, basis), 0), one_hot(y, network.family.classes)
    optimiser = settings.optimiser or training.usual_optimiser(shared.marks[-1].astype(x.dtype))

    def scores(params: Any) -> Scores:
        linear = network.hypothesis(basis).predict(params, val_columns)
        losses = jnp.where(w > 0, settings.loss.fn(linear, y), 0)
        return Scores(losses @ w / w.sum(), losses**2 @ w / w.sum(), linear, losses)

    def train_at(lam: Array) -> tuple[Fits, Scores]:
        objective = partial(_objective, lam=lam, design=design, basis=basis, settings=settings)
        start = network.trainable(subset.start)
        params, trace = training.train(optimiser, objective, lambda at: scores(at).error, start, shared.marks)
        train_errors, val_errors = trace.seen
        theta = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(params)]) if settings.with_theta else None
        history = jnp.stack([trace.cost, trace.grad_norm], axis=1) * basis[-1] ** 2  # in y's units
        extras = {"train_error_by_step": train_errors, "val_error_by_step": val_errors}
        solution = Solution(theta, history[-1, 1], training.status_after(trace, shared.tol), history, extras=extras)
        return Fits(solution, train_errors[-1], None), scores(params) if settings.by_row else Scores(val_errors[-1])

    fits, scored = jax.tree.map(lambda array: array[None], jax.vmap(train_at)(shared.lams))  # (model, lam, ...)
    history = jnp.moveaxis(fits.solution.history, 1, -1) if settings.with_history else None
    return fits._replace(solution=fits.solution._replace(history=history), basis=basis), scored


def _fingerprint(settings: _Settings) -> Hashable:
    network = settings.network

    def one_step(theta: Array, columns: Array, y: Array, share: Array, number: Array) -> Any:
        design = Design(columns, one_hot(y, network.family.classes), share, number)
        objective = partial(_objective, lam=number, design=design, basis=(number, number), settings=settings)
        optimiser, params = settings.optimiser or training.usual_optimiser(number), network.trainable(theta)
        return optax_step.first_step(optimiser, lambda params: objective(params)[0], params)

    shapes = ((network.size,), (network.inputs + 1, TRIAL_ROWS), (TRIAL_ROWS,), (TRIAL_ROWS,), ())
    step = programs.fingerprint(one_step, *(jax.ShapeDtypeStruct(shape, jnp.float64) for shape in shapes))
    return step, network.family.scales_inputs, network.family.scales_y


def _on_two_batches(theta: Array, batches: tuple[Array, Array], settings: _Settings) -> list[Array]:
    network = settings.network
    return [network.forward(network.with_arrays(network.trainable(theta)), x, (0, 1)) for x in batches]


def _refuse_mixed_rows(run: Run[Job], settings: _Settings) -> None:
    """A row's output must not change with the other rows of its batch, or with its place among them."""
    network, rng = settings.network, np.random.default_rng(0)
    if isinstance(network.family.learner.apply, Forward):
        return
    theta = rng.uniform(0.1, 0.5, (1, network.size))  # initial zeros could hide the mixing
    rows, others = (rng.normal(size=(count, network.inputs)) for count in (TRIAL_ROWS, OTHER_ROWS))
    batches = rows, np.concatenate([OTHERS_SPREAD * others, rows[::-1]])
    placement = run.job.source.placement(1)._replace(light=True)
    alone, joined = programs.fetch(programs.run(_on_two_batches, settings, theta, batches, placement, np.float64))
    change = np.abs(alone - joined[..., OTHER_ROWS:][..., ::-1])
    if (change > MIXING_TOLERANCE * np.abs(alone).max()).any():
        raise ValueError(
            "apply must treat each row on its own, but a row's output changed with the other rows of its batch, as "
            "under batch normalisation. Normalise each row by itself, as layer normalisation does, or leave it out."
        )


def _inputs_seen(run: Run[Job], subset: int) -> np.ndarray:
    """All inputs but the indicators that are constant in the subset, which `fit` on its rows would not have."""
    job, subsets = run.job, np.array([subset])
    is_seen = np.repeat(np.array(job.layout) == 0, np.maximum(job.layout, 1))
    if not is_seen.all():
        sets = [rows[job.w[rows] > 0] for rows in job.train_sets(subsets)]
        x = run.rows_on_host(subsets, sets, (1, len(sets[0])), origin_of(job, sets)).x[0, 0]
        is_seen |= np.ptp(x, axis=0) > 0
    return np.flatnonzero(is_seen) if is_seen.any() else np.arange(1)


@dataclass(frozen=True)
class Training:
    family: Networks
    optimiser: Any  # optax's, or None for the default
    steps: int
    seed: int  # each of the splits' repeats draws its initial parameters from it

    def __call__(self, run: Run[Job], pending: np.ndarray) -> Iterator[Fitted]:
        inputs = {subset: _inputs_seen(run, subset) for subset in np.flatnonzero(pending.any(0)).tolist()}
        for model, width in enumerate(run.job.models.values.tolist()):
            by_count = defaultdict(list)
            for subset in np.flatnonzero(pending[model]).tolist():
                by_count[len(inputs[subset])].append(subset)
            for count, subsets in by_count.items():
                for output in self._outputs(run, model, Network(self.family, count, width), np.array(subsets), inputs):
                    yield from fitted(run.job, "training", output)

    def _outputs(
        self, run: Run[Job], model: int, network: Network, subsets: np.ndarray, inputs: dict[int, np.ndarray]
    ) -> Iterator[Output]:
        job, settings = run.job, self._settings(run.job, network)
        _refuse_mixed_rows(run, settings)
        marks = np.arange(self.steps + 1) if job.keep_history else training.marks(self.steps)
        start_of = cache(partial(network.initial_theta, self.seed))

        def calls(shape: _Shape) -> Iterator[tuple[Batch, tuple[_Subset, _Shared]]]:
            for chunk, real in chunks(shape.subsets, shape.length):
                train, origin = run.train_rows(chunk, (1, shape.rows))
                val = run.val_rows(chunk, (1, shape.val_rows), origin)
                seen = None if network.inputs == job.source.inputs else np.array([inputs[subset] for subset in chunk])
                repeats = chunk * job.splits.repeats // job.subset_rows.size
                item = _Subset(train, val, seen, np.array([start_of(repeat) for repeat in repeats.tolist()]))
                for lams, real_lams in chunks(np.arange(len(job.lams)), shape.lams):
                    models, counts = np.array([model]), np.array([network.size])
                    batch = Batch(chunk, real, origin, models, lams[:real_lams], counts, seen)
                    yield batch, (item, _Shared(job.lams[lams], marks, np.array(job.tol)))

        for shape in self._shapes(run, network, subsets):
            for wave in waves(calls(shape), CALLS_A_CORE * run.placement.cores if shape.length == 1 else 1):
                results = run.map_each(_train_subset, settings, [arguments for _, arguments in wave], shape.unoptimised)
                yield from (Output(batch, *result) for (batch, _), result in zip(wave, results, strict=True))

    def _settings(self, job: Job, network: Network) -> _Settings:
        is_shared = job.shapes is not None  # one program then returns all that any job needs
        settings = _Settings(
            network=network,
            optimiser=self.optimiser,
            loss=job.loss,
            centred=job.centred,
            with_history=job.keep_history,
            with_theta=job.keep_theta or job.keep_predictors or is_shared,
            by_row=job.observer is not None or is_shared,
        )
        return replace(settings, fingerprint=_fingerprint(settings))

    def _shapes(self, run: Run[Job], network: Network, subsets: np.ndarray) -> Iterator[_Shape]:
        job, placement = run.job, run.placement
        sizes, val_rows = job.subset_rows.ravel()[subsets], padded(max(int(job.splits.val_rows.max()), 1))
        is_one_cpu = not placement.accelerated and len(placement.devices) == 1
        if is_one_cpu and job.shapes is not None and job.shapes.rows <= SHARED_ROWS:
            # With one λ a call, all the small jobs of a diagnosis share a program.
            rows = padded(max(job.shapes.rows, int(sizes.max())))
            yield _Shape(subsets, rows, max(job.shapes.val_rows, val_rows), lams=1, length=1)
            return
        units = sum(shape[-1] + shape[0] for shape in network.skeleton.shapes if len(shape) > 1) / 2 + network.inputs

        def flops(rows: Any) -> Any:
            a_row = FLOPS_A_PRODUCT * network.size + FLOPS_A_UNIT * units
            return self.steps * (len(job.lams) * rows * a_row + STEP_FLOPS)

        for group in buckets(sizes, flops, placement):
            rows = padded(int(sizes[group].max()))
            fit_bytes = FLOAT_BYTES * (VALUES_A_UNIT * (rows + val_rows) * units + COPIES_OF_PARAMS * network.size)
            lams = equal_length(len(job.lams), placement.budget / fit_bytes)
            length = 1 if is_one_cpu else chunk_length(len(group), flops(rows), lams * fit_bytes, placement)
            yield _Shape(subsets[group], rows, val_rows, lams, length, len(group) * flops(rows) < UNOPTIMISED_FLOPS)
