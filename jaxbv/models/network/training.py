"""The fitter of networks: which cells share a program and a call. `program.py` has the program itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxbv.core.learner import Forward
from jaxbv.core.mixing import OTHER_ROWS, OTHERS_SPREAD, Batches, mixes_rows
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import origin_of
from jaxbv.grid.job import Job
from jaxbv.grid.outputs import Batch, Output, fitted
from jaxbv.grid.run import Run
from jaxbv.models.network.network import Architecture, Network
from jaxbv.models.network.program import Settings, Shared, Subset, fingerprint, state_size, train_subset
from jaxbv.runtime import programs, shapes
from jaxbv.runtime.chunks import FLOAT_BYTES, chunk_length, chunks, equal_length, waves
from jaxbv.runtime.fingerprints import TRIAL_ROWS
from jaxbv.runtime.shapes import buckets, padded
from jaxbv.solvers import training

FLOPS_A_PRODUCT, FLOPS_A_UNIT, STEP_FLOPS = 6, 150, 2e5  # in one step: for each row and parameter, each row and unit
VALUES_A_UNIT, COPIES_OF_PARAMS = 8, 8  # that one fit holds at once
SHARED_ROWS = 1024  # up to here, padding a subset costs less than compiling for its size
UNOPTIMISED_FLOPS = 2e9  # below this much work, unoptimised loops are done before optimised ones would have compiled
CALLS_A_CORE = 4


class _Shape(NamedTuple):
    subsets: np.ndarray
    rows: int
    val_rows: int
    rates: int  # in one call. It divides their number, so none is padding
    lams: int  # in one call
    length: int  # subsets in one call
    unoptimised: bool = False  # whether its program need not be optimised


def _on_two_batches(theta: Array, batches: tuple[Array, Array], settings: Settings) -> list[Array]:
    network = settings.network
    return [network.forward(network.with_arrays(network.trainable(theta)), x, (0, 1)) for x in batches]


def _refuse_mixed_rows(run: Run[Job], settings: Settings) -> None:
    network, rng = settings.network, np.random.default_rng(0)
    if isinstance(network.architecture.learner.apply, Forward):
        return
    theta = rng.uniform(0.1, 0.5, (1, network.size))  # initial zeros could hide the mixing
    rows, others = (rng.normal(size=(count, network.inputs)) for count in (TRIAL_ROWS, OTHER_ROWS))
    placement = run.job.source.placement(1)._replace(unoptimised=True)

    def on_batches(batches: Batches) -> list[np.ndarray]:
        return programs.fetch(programs.run(_on_two_batches, settings, theta, batches, placement, np.float64))

    if mixes_rows(on_batches, rows, OTHERS_SPREAD * others):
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


def _units(network: Network) -> float:
    """About how many values a row has on its way through. A kernel of a convolution acts at every input."""
    shapes = [shape for shape in network.skeleton.shapes if len(shape) > 1]
    is_image = bool(network.architecture.row_shape)
    hidden = ((shape[0] + shape[-1]) / 2 * (network.inputs if is_image and len(shape) > 2 else 1) for shape in shapes)
    return network.inputs + sum(hidden)


def _key_data(seed: int, repeat: int) -> np.ndarray:
    """Each of the splits' repeats draws its own batches and dropout."""
    return np.random.SeedSequence([seed, repeat]).generate_state(2)


@dataclass(frozen=True)
class Training:
    widths: np.ndarray  # of each of the job's models
    rates: np.ndarray  # likewise
    architecture: Architecture
    optimiser: Any  # optax's, a function from the rate to one, or None for the default
    steps: int
    batch_size: int | None
    centred: bool

    def __call__(self, run: Run[Job], pending: np.ndarray) -> Iterator[Fitted]:
        inputs = {subset: _inputs_seen(run, subset) for subset in np.flatnonzero(pending.any(0)).tolist()}
        for width in np.unique(self.widths).tolist():
            models, by_count = np.flatnonzero(self.widths == width), defaultdict(list)
            for subset in np.flatnonzero(pending[models].any(0)).tolist():
                by_count[len(inputs[subset])].append(subset)
            for count, subsets in by_count.items():
                network = Network(self.architecture, count, width)
                for output in self._outputs(run, models, network, np.array(subsets), inputs):
                    yield from fitted(run.job, "training", output)

    def values_held(self, network: Network) -> int:
        """About how many numbers one fit holds for its parameters and its optimiser's state."""
        return COPIES_OF_PARAMS * network.size + state_size(network, self.optimiser)

    def _outputs(
        self, run: Run[Job], models: np.ndarray, network: Network, subsets: np.ndarray, inputs: dict[int, np.ndarray]
    ) -> Iterator[Output]:
        """`models` are the indices on the first axis that have this network's width."""
        job, settings = run.job, self._settings(run.job, network)
        _refuse_mixed_rows(run, settings)
        checkpoints = np.arange(self.steps + 1) if job.keep_history else training.checkpoints(self.steps)
        start_of, key_of = cache(partial(network.initial_theta, job.seed)), partial(_key_data, job.seed)

        def calls(shape: _Shape) -> Iterator[tuple[Batch, tuple[Subset, Shared]]]:
            for chunk, real in chunks(shape.subsets, shape.length):
                train, origin = run.train_rows(chunk, (1, shape.rows))
                val = run.val_rows(chunk, (1, shape.val_rows), origin)
                seen = None if network.inputs == job.source.inputs else np.array([inputs[subset] for subset in chunk])
                repeats = (chunk * job.splits.repeats // job.subset_rows.size).tolist()
                starts, keys = (np.array(list(map(of_repeat, repeats))) for of_repeat in (start_of, key_of))
                parts = product(chunks(models, shape.rates), chunks(np.arange(len(job.lams)), shape.lams))
                for (some, _), (lams, real_lams) in parts:
                    batch = Batch(chunk, real, origin, some, lams[:real_lams], np.full(len(some), network.size), seen)
                    shared = Shared(self.rates[some], job.lams[lams], checkpoints, np.array(job.tol))
                    yield batch, (Subset(train, val, seen, starts, keys), shared)

        for shape in self._shapes(run, network, subsets, len(models)):
            for wave in waves(calls(shape), CALLS_A_CORE * run.placement.cores if shape.length == 1 else 1):
                results = run.map_each(train_subset, settings, [arguments for _, arguments in wave], shape.unoptimised)
                yield from (Output(batch, *result) for (batch, _), result in zip(wave, results, strict=True))

    def _settings(self, job: Job, network: Network) -> Settings:
        is_shared = job.shapes is not None  # one program then returns all that any job needs
        settings = Settings(
            network=network,
            optimiser=self.optimiser,
            loss=job.loss,
            centred=self.centred,
            batch_size=self.batch_size,
            with_history=job.keep_history,
            with_theta=job.keep_theta or job.keep_predictors or is_shared,
            by_row=job.observer is not None or is_shared,
        )
        return replace(settings, fingerprint=fingerprint(settings))

    def _shapes(self, run: Run[Job], network: Network, subsets: np.ndarray, rate_count: int) -> Iterator[_Shape]:
        job, placement = run.job, run.placement
        sizes, val_rows = job.subset_rows.ravel()[subsets], padded(max(int(job.splits.val_rows.max()), 1))
        is_one_cpu = not placement.accelerated and len(placement.devices) == 1
        if is_one_cpu and job.shapes is not None and job.shapes.rows <= SHARED_ROWS:
            # With one λ a call, all the small jobs of a diagnosis share a program.
            shape = next(shapes.shared(shapes.Shape(int(sizes.max()), network.size, 1, val_rows), job.shapes))
            yield _Shape(subsets, shape.rows, shape.val_rows, rates=1, lams=1, length=1)
            return
        units, at_once = _units(network), self.batch_size or np.inf  # rows

        def flops(rows: Any) -> Any:
            a_row = FLOPS_A_PRODUCT * network.size + FLOPS_A_UNIT * units
            rows_seen = self.steps * np.minimum(rows, at_once) + training.CHECKPOINTS * rows
            return rate_count * len(job.lams) * rows_seen * a_row + self.steps * STEP_FLOPS

        for group in buckets(sizes, flops, placement):
            rows = padded(int(sizes[group].max()))
            by_row = units * min(rows + val_rows, at_once) + network.outputs * (rows + val_rows)
            fit_bytes = FLOAT_BYTES * (VALUES_A_UNIT * by_row + COPIES_OF_PARAMS * network.size)
            lams = equal_length(len(job.lams), placement.budget / fit_bytes)
            most_rates = placement.budget / (lams * fit_bytes)
            rates = max(n for n in range(1, rate_count + 1) if rate_count % n == 0 and (n == 1 or n <= most_rates))
            call_bytes = rates * lams * fit_bytes + FLOAT_BYTES * VALUES_A_UNIT * (rows + val_rows) * network.inputs
            length = 1 if is_one_cpu else chunk_length(len(group), flops(rows), call_bytes, placement)
            is_small = len(group) * flops(rows) < UNOPTIMISED_FLOPS
            yield _Shape(subsets[group], rows, val_rows, rates, lams, length, is_small)
