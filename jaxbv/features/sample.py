"""A bounded sample of a subset's rows, and weighted summaries of it. Padding has no say in any of them."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
TIE_POWER = 0.6

# A covering sample takes this many rows of each category. It takes fewer, down to one, to stay in a share of its slots.
ROWS_AN_EXTREME = 8
EXTREMES_SHARE = 0.5


class Sample(NamedTuple):
    """Which rows were taken. A slot that is left over repeats the first row, with share 0."""

    rows: Array  # (slot,)
    share: Array  # (slot,): the rows' weights, scaled to sum to 1


def even_sample(w: Array, slots: int) -> Sample:
    """All rows with w > 0 if they fit in `slots`, or else one from each of `slots` runs of nearly equal length."""
    return _sample_of(_spread_evenly(w > 0, slots, slots), w, slots)


def covering_sample(x: Array, w: Array, slots: int) -> Sample:
    """An even sample of x (row, input) that also holds each input's least and greatest value, and so every category."""
    is_real = w > 0
    if len(w) <= slots:
        return _sample_of(is_real, w, slots)
    least, greatest = extremes(x, w)
    tolerance = tie_tolerance(greatest - least)
    at_extreme = jnp.stack([x - least < tolerance, greatest - x < tolerance]) & is_real[:, None]  # (2, row, input)
    # A row's turn is 1 if it is the first to hold some extreme, 2 if it is the second, and so on.
    turn = jnp.where(at_extreme, jnp.cumsum(at_extreme, axis=1, dtype=jnp.int32), ROWS_AN_EXTREME + 1).min(axis=(0, 2))
    rows_by_turn = (turn <= jnp.arange(1, ROWS_AN_EXTREME + 1)[:, None]).sum(axis=1)
    turns = jnp.maximum((rows_by_turn <= EXTREMES_SHARE * slots).sum(), 1)

    covering = _spread_evenly(turn <= turns, slots, slots)
    others = _spread_evenly(is_real & ~covering, slots - covering.sum(), slots)
    return _sample_of(covering | others, w, slots)


def _spread_evenly(is_candidate: Array, count: Array | int, slots: int) -> Array:
    """(row,): a mask of one candidate from each of `count` runs, or of all if they are fewer. `count` ≤ `slots`."""
    rows, runs = len(is_candidate), jnp.maximum(count, 1)
    length, extra = jnp.divmod(jnp.maximum(is_candidate.sum(), runs), runs)
    edge = jnp.arange(slots + 1)
    bounds = edge * length + edge * extra // runs  # edge · candidates / runs, whose product could overflow
    # The same place in every run would take only Mondays from daily rows in runs of seven.
    place = (np.arange(slots) * GOLDEN_RATIO % 1).astype(np.float32)
    position = bounds[:-1] + (place * jnp.diff(bounds)).astype(bounds.dtype)  # among the candidates
    is_taken = jnp.zeros(rows, bool).at[jnp.where(edge[:-1] < count, position, rows)].set(True, mode="drop")
    return is_candidate & is_taken[jnp.cumsum(is_candidate) - 1]


def _sample_of(is_taken: Array, w: Array, slots: int) -> Sample:
    # The rows that are not taken are sent past the last slot, and dropped.
    slot = jnp.where(is_taken, jnp.cumsum(is_taken) - 1, slots)
    rows = jnp.full(slots, jnp.argmax(is_taken)).at[slot].set(jnp.arange(len(w)), mode="drop")
    weight = jnp.where(jnp.arange(slots) < is_taken.sum(), w[rows], 0)
    return Sample(rows, weight * reciprocal(weight.sum()))


def extremes(x: Array, w: Array) -> tuple[Array, Array]:
    """(input,) twice: the least and the greatest of x (row, input), among the rows with w > 0."""
    x = jnp.where(w[:, None] > 0, x, x[jnp.argmax(w > 0)])
    return x.min(axis=0), x.max(axis=0)


def tie_tolerance(span: Array) -> Array:
    """Values of a column that are closer than this differ only by rounding."""
    return jnp.finfo(span.dtype).eps ** TIE_POWER * span


def reciprocal(value: Array) -> Array:
    """1 / value, or 0 where the value is 0, so that what does not vary drops out."""
    return jnp.where(value > 0, 1 / value, 0)


def centred(values: Array, share: Array) -> Array:
    """(..., slot) less its mean. It is exactly 0 where all the values are equal."""
    values = values - values[..., :1]
    return values - (values @ share)[..., None]


def variance(values: Array, share: Array) -> Array:
    """(..., slot) -> (...)."""
    return centred(values, share) ** 2 @ share


def inner_range(ordered: Array, share: Array, tail: float) -> tuple[Array, Array]:
    """The least and greatest of (column, slot) sorted values, without the share `tail` at each end."""
    # Whether exactly `tail` lies beyond a value must not hang on the rounding of a sum.
    tail = tail + 0.01 * math.sqrt(jnp.finfo(share.dtype).eps)
    up_to = jnp.cumsum(share, axis=1)  # (column, slot)
    onwards = 1 - up_to + share
    low = jnp.where(up_to > tail, ordered, ordered[:, -1:]).min(axis=1)
    high = jnp.where(onwards > tail, ordered, ordered[:, :1]).max(axis=1)
    return low, high
