"""Kernel centres and knots that lie among the training rows but are none of them, so a saved model shows no row."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.features.hashing import RowKeys, fold_in, number_used, uniform
from jaxbv.features.sample import centred, reciprocal, variance
from jaxbv.features.spline import SplineBasis

NEIGHBOURS = 8
LEAST_DRAW = 0.25  # added to uniform weights, so that no row outweighs the rest and shows its categories
# Squared distances grow at random by up to this share. That breaks ties, and with many columns of categories it keeps
# the vote of the neighbours from spelling out the row.
DISTANCE_JITTER = 1.0
# In standard deviations of a column. It hides a value that all the neighbours share, and a mix whose weights show.
NOISE = 0.05
KNOT_SHIFT = 0.2  # the most that a knot moves, as a share of the way to the next
LIMIT_SHIFT = 0.01  # likewise for a line's origin and limits, as a share of the distance between the limits


def blurred_rows(values: Array, squared_distance: Array, keys: RowKeys) -> Array:
    """(input, row) -> (input, row): for each row, a random mix of its nearest distinct rows, plus noise."""
    neighbours, mixing = _mixing(squared_distance, keys)
    distinct_share = (keys.is_distinct / jnp.maximum(keys.is_distinct.sum(), 1)).astype(values.dtype)
    mixes = (centred(values, distinct_share)[:, neighbours] * mixing).sum(axis=2)

    # Mixing shrinks the columns toward their means, so they are stretched back.
    spread = jnp.sqrt(variance(values, distinct_share))
    z_scores = centred(mixes, distinct_share) * reciprocal(jnp.sqrt(variance(mixes, distinct_share)))[:, None]
    noise = math.sqrt(12) * (uniform(fold_in(keys.of_row, number_used(spread > 0)[:, None]), values) - 0.5)
    z_scores = math.sqrt(1 - NOISE**2) * z_scores + NOISE * noise
    return (values @ distinct_share)[:, None] + spread[:, None] * z_scores


def _mixing(squared_distance: Array, keys: RowKeys) -> tuple[Array, Array]:
    """(row, neighbour) twice: each row's nearest distinct rows, itself among them, and random weights for them."""
    pair_keys = fold_in(keys.of_row[:, None], keys.of_row)  # (row, row)
    distance = squared_distance * (1 + DISTANCE_JITTER * uniform(pair_keys, squared_distance))
    nearness = jnp.where(keys.is_distinct, -distance, -jnp.inf).astype(jnp.float32)  # top_k is slow in float64
    _, neighbours = lax.top_k(nearness, min(NEIGHBOURS, len(nearness)))

    weight_keys = fold_in(fold_in(keys.of_row[:, None], keys.of_row[neighbours]), 0)
    draws = jnp.where(keys.is_distinct[neighbours], LEAST_DRAW + uniform(weight_keys, squared_distance), 0)
    return neighbours, draws * reciprocal(draws.sum(axis=1, keepdims=True))


def blurred_knots(basis: SplineBasis, key: Array) -> SplineBasis:
    """The basis with each knot and limit of a number moved a little. Beside the centres, exact ones would give rows."""
    knots, numbers = basis.knots, len(basis.knots)
    column_keys = fold_in(key, number_used(basis.gain[:numbers] > 0))[:, None]
    draws = uniform(fold_in(column_keys, np.arange(3 + knots.shape[1])), knots)
    limit_draws, knot_draws = draws[:, :3].T, draws[:, 3:]

    limits = jnp.stack([basis.lower, basis.upper, basis.origin])
    width = (basis.upper - basis.lower)[:numbers]
    lower, upper, origin = limits.at[:, :numbers].add(LIMIT_SHIFT * width * (limit_draws - 0.5))

    # Each knot moves up, but the last and its repeats move down together.
    last = knots[:, -1:]
    is_last = knots == last
    before_last = jnp.where(is_last, knots[:, :1], knots).max(axis=1, keepdims=True)
    up = knot_draws * jnp.diff(knots, axis=1, append=last)
    down = knot_draws[:, -1:] * (before_last - last)
    knots += KNOT_SHIFT * jnp.where(is_last, down, up)
    slope = jnp.where(basis.slope > 0, reciprocal(jnp.diff(knots, axis=1)), 0)
    return basis._replace(lower=lower, upper=upper, origin=origin, knots=knots, slope=slope)
