"""The compiled program of a network: optax trains it on one subset, at every learning rate and λ under `vmap`."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, Hypothesis, cost, error, one_hot
from jaxbv.core.learner import Forward, Layers
from jaxbv.core.losses import Loss
from jaxbv.features.design import TiledRows
from jaxbv.grid.outputs import Fits, Scores
from jaxbv.models.network.network import Network
from jaxbv.runtime import fingerprints
from jaxbv.runtime.fingerprints import TRIAL_ROWS
from jaxbv.solvers import minibatches, optax_step, training
from jaxbv.solvers.constant import best_constant
from jaxbv.solvers.solution import Solution
from jaxbv.solvers.training import Trace

SHORTEST_BLOCK = 256  # of rows to evaluate at once, however small the batches
KEY_KIND = "threefry2x32"  # whose first draws do not depend on how many follow, so padding changes no row's dropout


@dataclass(frozen=True)
class Settings:
    """The user's functions are told apart by what they compute, since they may be made afresh or read a variable."""

    network: Network = field(compare=False)
    optimiser: Any = field(compare=False)  # optax's, a function from the rate to one, or None for the default
    loss: Loss
    centred: bool
    batch_size: int | None
    with_history: bool
    with_theta: bool
    by_row: bool
    fingerprint: Hashable = None


class Subset(NamedTuple):
    train: TiledRows
    val: TiledRows
    inputs: Any  # the columns of x that the network sees. None is all
    start: Any  # θ
    key_data: Any  # for its batches and dropout


class Shared(NamedTuple):
    rates: Any
    lams: Any
    checkpoints: Any
    tol: Any


def train_subset(subset: Subset, shared: Shared, settings: Settings) -> tuple[Fits, Scores]:
    """Arrays are (rate, lam, ...). All those fits see the same batches and the same dropout."""
    network, train, val = settings.network, subset.train, subset.val
    if subset.inputs is not None:
        train, val = (rows._replace(x=rows.x[..., subset.inputs]) for rows in (train, val))
    design, basis = network.design(train, settings.centred)
    if not settings.loss.is_built_in:  # the network's output is added to this, in place of y's centre
        basis = (*basis[:-2], best_constant(design.y, design.share, settings.loss, settings.centred).value, basis[-1])
    x, y, w = (part[0] for part in val)
    val_columns, y = jnp.where(w > 0, network.expand(x, basis), 0), one_hot(y, network.architecture.classes)
    y_spread, steps = basis[-1], shared.checkpoints[-1]
    model = network.hypothesis(basis)
    if settings.batch_size:
        model = minibatches.in_blocks(model, max(settings.batch_size, SHORTEST_BLOCK))
    draw = minibatches.sampler(design, settings.batch_size or len(design.share))
    key = jax.random.wrap_key_data(subset.key_data, impl=KEY_KIND)

    def on_all_rows(params: Any, lam: Array) -> tuple[Array, Array]:
        return _objective(params, lam, design, model, y_spread, settings.loss)

    def on_a_batch(params: Any, lam: Array, step: Array) -> tuple[Array, Array]:
        if not (settings.batch_size or network.architecture.learner.stochastic):
            return on_all_rows(params, lam)
        for_rows, for_apply = jax.random.split(jax.random.fold_in(key, step))
        return _objective(params, lam, draw(for_rows), network.hypothesis(basis, for_apply), y_spread, settings.loss)

    def scores(params: Any) -> Scores:
        linear = model.predict(params, val_columns)
        losses = jnp.where(w > 0, settings.loss.fn(linear, y), 0)
        return Scores(losses @ w / w.sum(), losses**2 @ w / w.sum(), linear, losses)

    def measure(params: Any, step: Array, lam: Array) -> Trace:
        """With batches, only the first and the last checkpoint pay for a gradient on all the rows."""

        def exactly() -> tuple[Array, Array, Array]:
            return training.value_and_norm(partial(on_all_rows, lam=lam), params)

        def cheaply() -> tuple[Array, Array, Array]:
            if settings.with_history:  # of one fit, whose every step is a checkpoint
                return training.value_and_norm(partial(on_a_batch, lam=lam, step=step), params)
            value, train_error = on_all_rows(params, lam)
            return value, jnp.full_like(value, jnp.nan), train_error

        is_end = (step == 0) | (step == steps)
        value, norm, train_error = lax.cond(is_end, exactly, cheaply) if settings.batch_size else exactly()
        return Trace(value, norm, train_error, scores(params).error)

    def train_at(rate: Array, lam: Array) -> tuple[Fits, Scores]:
        params, trace = training.train(
            _optimiser(settings.optimiser, rate, steps.astype(x.dtype)),
            lambda params, step: on_a_batch(params, lam, step)[0],
            partial(measure, lam=lam),
            network.trainable(subset.start),
            shared.checkpoints,
        )
        theta = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(params)]) if settings.with_theta else None
        history = jnp.stack([trace.cost, trace.grad_norm], axis=1) * y_spread**2  # in y's units
        extras = {"train_error_by_step": trace.train_error, "val_error_by_step": trace.val_error}
        solution = Solution(theta, history[-1, 1], training.status_after(trace, shared.tol), history, extras=extras)
        scored = scores(params) if settings.by_row else Scores(trace.val_error[-1])
        return Fits(solution, trace.train_error[-1], None), scored

    rates, lams = jnp.meshgrid(shared.rates, shared.lams, indexing="ij")
    by_cell = jax.vmap(train_at)(rates.ravel(), lams.ravel())
    fits, scored = jax.tree.map(lambda array: array.reshape(rates.shape + array.shape[1:]), by_cell)
    history = jnp.moveaxis(fits.solution.history, 1, -1) if settings.with_history else None
    return fits._replace(solution=fits.solution._replace(history=history), basis=basis), scored


def _objective(
    params: Any, lam: Array, design: Design, model: Hypothesis, y_spread: Array, loss: Loss
) -> tuple[Array, Array]:
    """The cost and the error. The cost weighs the loss in y's standard units, so that a learning rate suits any y."""
    linear = model.predict(params, design.columns)
    known = model._replace(predict=lambda *_: linear)  # so that the network runs once for both
    in_standard_units = design._replace(share=design.share / y_spread**2)
    return cost(params, lam, in_standard_units, loss, known), error(params, design, loss, known)


def _optimiser(given: Any, rate: Array, steps: Array) -> Any:
    if given is None:
        return training.default_optimiser(rate, steps)
    if not callable(given):
        return given
    try:
        optimiser = given(rate)
    except TypeError as error:  # JAX's errors on tracers are among these
        raise ValueError(
            "With rates, solver must take the rate alone, as a JAX tracer. For a schedule, scale its steps, as in "
            "lambda rate: optax.chain(optax.adam(schedule), optax.scale(rate)). "
            f"It gave: {str(error).splitlines()[0]}"
        ) from error
    if not training.is_optimiser(optimiser):
        raise ValueError(f"solver(rate) must return an optax optimiser, but returned a {type(optimiser).__name__}.")
    return optimiser


def state_size(network: Network, optimiser: Any) -> int:
    """How many numbers the optimiser keeps between steps. Nothing is allocated."""

    def state(theta: Array, number: Array) -> Any:
        return optax_step.init(_optimiser(optimiser, number, number), network.trainable(theta)).opt_state

    with jax.enable_x64(True):
        shapes = jax.eval_shape(state, *(jax.ShapeDtypeStruct(shape, jnp.float64) for shape in ((network.size,), ())))
    return sum(leaf.size for leaf in jax.tree.leaves(shapes))


def fingerprint(settings: Settings) -> Hashable:
    """Of all that the user's functions compute. It also brings out their faults, before anything is compiled."""
    network, (learner, *told) = settings.network, settings.network.architecture
    is_mlp = isinstance(learner.init, Layers) and isinstance(learner.apply, Forward) and learner.penalised is None
    if is_mlp and settings.optimiser is None and settings.loss.is_built_in:  # all are jaxbv's own
        return learner.init, learner.apply, network.inputs, network.width, *told, learner.stochastic

    def one_step(theta: Array, columns: Array, y: Array, share: Array, number: Array) -> Any:
        design, basis = Design(columns, one_hot(y, network.architecture.classes), share, number), (number, number)
        params, model = network.trainable(theta), network.hypothesis(basis, jax.random.key(0, impl=KEY_KIND))
        objective = partial(_objective, lam=number, design=design, model=model, y_spread=number, loss=settings.loss)
        optimiser = _optimiser(settings.optimiser, number, number)
        stepped = optax_step.first_step(optimiser, lambda params: objective(params)[0], params)
        try:
            return stepped, network.hypothesis(basis).predict(params, columns)
        except (TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise ValueError(
                "apply must also take key=None, for scoring and predicting, and then draw nothing. "
                f"It gave: {str(error).splitlines()[0]}"
            ) from error

    shapes = ((network.size,), (network.inputs + 1, TRIAL_ROWS), (TRIAL_ROWS,), (TRIAL_ROWS,), ())
    step = fingerprints.fingerprint(one_step, *(jax.ShapeDtypeStruct(shape, jnp.float64) for shape in shapes))
    return step, *told, learner.stochastic
