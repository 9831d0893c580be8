"""Pseudo-random numbers that depend on the rows' values alone, and not on their order, their units or any padding.

A key is a uint32. Fits to the same rows draw the same numbers, and nobody can repeat the draws without the rows.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

LEVELS = 4096 * math.sqrt(2)  # a column is rounded to this many. No round number then lies on the edge between two
UNIFORM_BITS = 23  # what float32 holds exactly, after adding a half


class RowKeys(NamedTuple):
    """Rows with equal values have equal keys."""

    of_row: Array  # (row,)
    of_table: Array  # ()
    is_distinct: Array  # (row,): whether the row is the first with its values, and no padding


def row_keys(scaled: Array, is_real: Array) -> RowKeys:
    """The keys of (input, row) values from 0 to 1. An input that is 0 in every row has no say."""
    levels = jnp.round(scaled * LEVELS).astype(jnp.uint32)
    hashes = jnp.where(levels > 0, fold_in(number_used(levels.any(axis=1))[:, None], levels), 0)
    of_row = hashes.sum(axis=0, dtype=jnp.uint32)
    has_earlier_copy = jnp.tril((of_row[:, None] == of_row) & is_real, k=-1).any(axis=1)
    is_distinct = is_real & ~has_earlier_copy
    of_table = jnp.where(is_distinct, _scramble(of_row), 0).sum(dtype=jnp.uint32)
    return RowKeys(fold_in(of_table, of_row), of_table, is_distinct)


def number_used(is_used: Array) -> Array:
    """(input,): 1, 2, 3... for the inputs in use, so that a category which a subset lacks renumbers nothing."""
    return jnp.cumsum(is_used, dtype=jnp.uint32)


def fold_in(key: Array, data: Array | np.ndarray | int) -> Array:
    """New keys from keys and whole numbers, which broadcast. `jax.random` takes far longer to compile."""
    return _scramble(_scramble(key) + jnp.asarray(data, jnp.uint32))


def uniform(key: Array, like: Array) -> Array:
    """A number strictly between 0 and 1 for each key, with the dtype of `like`."""
    return ((key >> (32 - UNIFORM_BITS)).astype(like.dtype) + 0.5) / 2**UNIFORM_BITS


def _scramble(key: Array) -> Array:
    """The last step of MurmurHash3: each bit of the key flips half of the result's."""
    key = (key ^ (key >> 16)) * np.uint32(0x85EBCA6B)
    key = (key ^ (key >> 13)) * np.uint32(0xC2B2AE35)
    return key ^ (key >> 16)
