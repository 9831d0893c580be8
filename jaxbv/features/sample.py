"""A bounded sample of a subset's rows, and weighted summaries of it. Padding has no say in any of them."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Sample(NamedTuple):
    """Which rows were taken. A slot that is left over repeats the first row, with share 0."""

    rows: Array  # (slot,)
    share: Array  # (slot,): the rows' weights, scaled to sum to 1


def even_sample(w: Array, slots: int) -> Sample:
    """All rows with w > 0 if they fit in `slots`, or else one from each of `slots` runs of nearly equal length."""
    is_real = w > 0
    real = is_real.sum()
    seen = jnp.cumsum(is_real)
    # The real rows' numbers, moved to the front. The others are sent past the end, and dropped.
    destination = jnp.where(is_real, seen - 1, len(w))
    real_rows = jnp.zeros(len(w), int).at[destination].set(jnp.arange(len(w)), mode="drop")

    length, extra = jnp.divmod(jnp.maximum(real, slots), slots)
    edge = jnp.arange(slots + 1)
    bounds = edge * length + edge * extra // slots  # edge · real / slots, whose product could overflow
    # The same place in every run would take only Mondays from daily rows in runs of seven.
    place = (np.arange(slots) * GOLDEN_RATIO % 1).astype(np.float32)
    position = bounds[:-1] + (place * jnp.diff(bounds)).astype(bounds.dtype)
    filled = position < real
    rows = real_rows[jnp.where(filled, position, 0)]
    weight = jnp.where(filled, w[rows], 0)
    return Sample(rows, weight * reciprocal(weight.sum()))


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
