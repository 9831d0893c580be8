"""What a user's loss is like: whether it mixes rows, and whether a kink or a plateau explains a fit that failed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.losses import Loss
from jaxbv.core.mixing import OTHER_ROWS, OTHERS_SPREAD, Batches, mixes_rows
from jaxbv.runtime import programs
from jaxbv.runtime.fingerprints import TRIAL_ROWS
from jaxbv.runtime.scope import precision
from jaxbv.solvers.solution import Status

# A loss may be defined, or look at other rows, only for some kinds of y: shares, events, and times with a sign.
TRIAL_TARGETS = ((0.2, 0.7, 0.4, 0.9, 0.1), (1, 0, 1), (3, -1, 2, -5, 1))
PROBED_ROWS = 16
BISECTIONS = 64
NARROW, WIDE = 1e-11, 1e-9  # steps to each side of a possible kink, as shares of the largest y
FAR = 1e6  # times the largest y
SAME_LOSS = 1e-6  # relative


class _Shape(NamedTuple):
    has_kink: Any
    plateau: Any  # the height at which the loss levels off far from y. Infinite if it does not


def reads_tracers(loss: Loss) -> bool:
    """Whether it closes over a value that the user's `jit`, `grad` or `vmap` is tracing, and so gives no numbers."""
    if loss.is_built_in:
        return False
    rows = np.ones(TRIAL_ROWS)
    return any(isinstance(value, jax.core.Tracer) for value in jax.make_jaxpr(partial(loss.fn))(rows, rows).consts)


def refuse_mixed_rows(loss: Loss) -> None:
    if loss.is_built_in:
        return
    count = TRIAL_ROWS + OTHER_ROWS
    predictions = np.random.default_rng(0).uniform(0.1, 1, count)
    for targets in TRIAL_TARGETS:
        rows = np.column_stack([predictions, np.resize(targets, count)])
        if mixes_rows(partial(_call, _on_batches, loss), rows[:TRIAL_ROWS], OTHERS_SPREAD * rows[TRIAL_ROWS:]):
            raise ValueError(
                "The loss must treat each row on its own, but a row's loss changed with the other rows, as under Cox's "
                "partial likelihood or a ranking loss. To minimise such a loss, give jax.grad(jaxbv.cost) to optax."
            )


def with_causes(status: np.ndarray, train_error: np.ndarray, loss: Loss, y: np.ndarray) -> np.ndarray:
    """The statuses of some fits to `y`, with KINK or FLAT where the loss's own shape is at fault."""
    if loss.is_built_in:
        return status
    shape = _call(_shape, loss, np.quantile(y, np.linspace(0, 1, PROBED_ROWS), method="lower"))
    is_undetermined = (status == Status.NO_MINIMUM) & np.isfinite(shape.plateau)
    is_all_flat = np.isfinite(train_error) & np.isclose(train_error, shape.plateau, rtol=SAME_LOSS, atol=0)
    status = np.where(shape.has_kink & (status == Status.STOPPED), Status.KINK, status)
    return np.where(is_undetermined | is_all_flat, Status.FLAT, status).astype(np.int8)


def _call(function: Callable[..., Any], loss: Loss, argument: Any) -> Any:
    with precision(np.float64), jax.core.eval_context():
        return programs.call(function, argument, loss=loss)


def _on_batches(batches: Batches, loss: Loss) -> list[Array]:
    return [loss.fn(*batch.T) for batch in batches]


def _shape(y: Array, loss: Loss) -> _Shape:
    return _Shape(_has_kink(loss, y), _plateau(loss, y))


def _has_kink(loss: Loss, y: Array) -> Array:
    """Whether the slope jumps where a fit pulls a prediction: at y, or at either end of where its loss is least."""
    reach = 2 * jnp.abs(y).max() + 2
    slope = jax.vmap(jax.grad(lambda prediction: loss.fn(prediction, y).sum()))  # of (place, row)

    def bisect(step: Array, places: Array) -> Array:
        at_start, at_end = slope(places)
        is_too_low = jnp.stack([at_start < 0, at_end <= 0])
        return places + jnp.where(is_too_low, reach, -reach) * 0.5 ** (step + 1)

    places = jnp.vstack([y, lax.fori_loop(0, BISECTIONS, bisect, jnp.zeros((2, len(y))))])
    narrow, wide = (slope(places + step * reach) - slope(places - step * reach) for step in (NARROW, WIDE))
    is_beyond_rounding = narrow > WIDE * jnp.abs(slope(places))
    return (is_beyond_rounding & (narrow > wide / 2)).any()  # on a smooth curve, it shrinks with the step


def _plateau(loss: Loss, y: Array) -> Array:
    far = FAR * (jnp.abs(y).max() + 1)
    heights = jnp.stack([loss.fn(y + times * far, y) for times in (-2, -1, 1, 2)])
    levels_off = jnp.isclose(heights, heights[0, 0], rtol=SAME_LOSS, atol=0).all() & (heights > loss.fn(y, y)).all()
    return jnp.where(levels_off, heights[0, 0], jnp.inf)
