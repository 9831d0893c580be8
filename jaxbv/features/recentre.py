"""A subset's standardised moments from raw ones. A new centre is a linear map on the monomials, so needs no rows."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.features.design import TiledRows
from jaxbv.features.monomials import Terms, monomials
from jaxbv.features.standardise import Basis, Monomials, gain_of


class ShiftTable(NamedTuple):
    """`Terms.shift` as dense (part, term) matrices, with y as one more term that no shift touches."""

    rest: Any
    binomial: Any


class Recentred(NamedTuple):
    """Terms and then y, along every axis."""

    moments: Array  # means of products of the standardised terms and centred y
    transform: Array  # column j holds standardised term j in the raw terms
    magnitude: Array  # the size of what was summed to make each term: its rounding error is eps times this
    basis: Basis
    y_mean: Array


def shift_table(terms: Terms) -> ShiftTable:
    size, shift = len(terms.factors) + 1, terms.shift
    rest, binomial = np.zeros((size, size), np.int32), np.eye(size)
    rest[shift.part, shift.term], binomial[shift.part, shift.term] = shift.rest, shift.binomial
    return ShiftTable(rest, binomial)


def raw_sums(rows: TiledRows, factors: Array) -> Array:
    """Σ w · v vᵀ for v = [monomials, y]."""

    def tile(rows: TiledRows) -> Array:
        values = jnp.concatenate([monomials(rows.x.T, factors), rows.y[None]]) * jnp.sqrt(rows.w)
        return values @ values.T

    if len(rows.x) == 1:
        return tile(TiledRows(*(part[0] for part in rows)))
    zero = jnp.zeros((len(factors) + 1,) * 2, rows.x.dtype)
    return lax.scan(lambda total, rows: (total + tile(rows), None), zero, rows)[0]


def recentre(
    raw: Array, raw_size: Array, unit: Array, builder: Monomials, table: ShiftTable | None, intercept: bool
) -> Recentred:
    """`raw` holds means of products, summed from values of size `raw_size`. Without `table`, nothing is centred."""
    first = jnp.arange(len(raw)) == 0
    centre, transform = jnp.zeros_like(unit), jnp.eye(len(raw), dtype=raw.dtype)
    if table is not None:
        centre = raw[0, 1 : 1 + len(unit)]
        transform = table.binomial * monomials(-centre, builder.factors)[table.rest]
    mean = jnp.where(first | (not intercept), 0, raw[0] @ transform)
    transform -= first[:, None] * mean
    moments = transform.T @ (raw @ transform)
    gain = gain_of(jnp.sqrt(jnp.diag(moments)[:-1]), unit, builder, intercept)
    magnitude = raw_size @ jnp.abs(transform)
    # A term that cancelled to nothing may be constant, or may have lost all its digits.
    magnitude = jnp.where((magnitude > 0) & ~(jnp.diag(moments) > 0), jnp.inf, magnitude)
    both = jnp.append(gain, 1)
    basis = Basis(centre * unit, unit, mean[:-1], gain)
    return Recentred(moments * both * both[:, None], transform * both, magnitude * both, basis, mean[-1])
