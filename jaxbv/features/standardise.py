"""From one subset's inputs to its design: centre, take monomials, standardise. Only that subset's rows are used."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Design, Norms
from jaxbv.features import rounding
from jaxbv.features.design import DesignOptions, TiledRows
from jaxbv.features.monomials import monomials

FACTORS_STEP = 8


class Basis(NamedTuple):
    """Term j is (monomial j of (x − centre) / unit, less mean[j]) · gain[j]."""

    centre: Any  # (input,)
    unit: Any  # (input,)
    mean: Any  # (term,)
    gain: Any  # (term,): 0 for a term that does not vary


class Monomials(NamedTuple):
    """A builder: which monomials to make, and the units in which their coefficients are penalised."""

    factors: Any  # (term, factor)
    scale: Any = None  # (term,): divide raw monomials by this, in place of each subset's own spread
    stretch: Any = None  # (term,): divide further by this, which multiplies a term's λ by its square

    @property
    def size(self) -> int:
        return len(self.factors)

    @property
    def norms(self) -> Norms:
        return Norms.EQUAL if self.scale is None and self.stretch is None else Norms.UNEQUAL

    def leading(self, count: int) -> "Monomials":
        return jax.tree.map(lambda part: part[:count], self)

    def padded(self, count: int) -> "Monomials":
        more = (0, count - self.size)
        factors = np.pad(self.factors, (more, (0, -self.factors.shape[1] % FACTORS_STEP)))  # 0 stands for the factor 1
        scale, stretch = (None if part is None else np.pad(part, more, constant_values=1) for part in self[1:])
        return Monomials(factors, scale, stretch)

    def design(self, rows: TiledRows, design_options: DesignOptions) -> tuple[Design, Basis]:
        return _standardise(rows, self, design_options)

    def expand(self, x: Any, basis: Any) -> Any:
        centre, unit, mean, gain = basis
        mean, gain = mean[: self.size, None], gain[: self.size, None]
        values = monomials(((x - centre) / unit).T, self.factors)
        return x.__array_namespace__().where(gain == 0, 0, (values - mean) * gain)

    def predict(self, x: Any, basis: Any, weights: Any) -> Any:
        if isinstance(x, np.ndarray):  # one model, with no weights for terms that it lacks
            return weights @ self.leading(weights.shape[-1]).expand(x, basis)
        return _product_despite_overflow(weights, self.expand(x, basis))

    def rounding(self, rows: TiledRows, basis: Basis, error: Array) -> Array:
        error = jnp.minimum(error, rounding.LARGEST_ERROR * basis.unit)
        x, w = rows.x.reshape(rows.w.size, -1), rows.w.ravel()
        return rounding.of_terms(lambda x: self.expand(x, basis), x, w, error)


def _product_despite_overflow(weights: Array, columns: Array) -> Array:
    """`weights @ columns`, where a term that overflows spoils no model of a lower degree, although 0 · ∞ is NaN."""
    is_finite, terms = jnp.isfinite(columns), jnp.arange(len(columns))
    first_overflow = jnp.where(is_finite, len(terms), terms[:, None]).min(0)  # (row,)
    last_used = jnp.where(weights != 0, terms, -1).max(-1, keepdims=True)
    return jnp.where(last_used >= first_overflow, jnp.inf, weights @ jnp.where(is_finite, columns, 0))


def gain_of(spread: Array, unit: Array, builder: Monomials, intercept: bool) -> Array:
    """`Basis.gain`, from the spread of each monomial, which is 0 where it does not vary."""
    if builder.scale is None:
        gain = jnp.where(spread > 0, 1 / spread, 0)
    else:
        gain = monomials(unit, builder.factors) / builder.scale
    if builder.stretch is not None:
        gain /= builder.stretch
    return jnp.where(jnp.arange(len(gain)) == 0, intercept, gain)


def _standardise(rows: TiledRows, builder: Monomials, design_options: DesignOptions) -> tuple[Design, Basis]:
    centred, intercept, compress, _ = design_options
    m = rows.w.sum()
    share = rows.w / m  # (tile, row)
    dtype = rows.x.dtype
    centre, unit, size = _centre_and_unit(rows.x, share, centred)

    def scaled(x: Array, share: Array) -> Array:
        return jnp.where(share[..., None] > 0, x - centre, 0) / unit

    if compress and share.size > len(builder.factors) + 1:
        columns, y, mean = _triangular_factor(rows._replace(w=share), scaled, builder.factors, intercept)
        weight = jnp.ones_like(y)
    else:
        x = scaled(rows.x, share).reshape(share.size, -1)
        columns, y, weight = monomials(x.T, builder.factors), rows.y.ravel(), share.ravel()
        mean = jnp.where((jnp.arange(len(columns)) > 0) & intercept, columns @ weight, 0)
        columns -= mean[:, None]

    spread = jnp.sqrt(columns**2 @ weight)
    typical = monomials(size, builder.factors)
    constant = spread <= jnp.finfo(dtype).eps ** 0.75 * jnp.maximum(jnp.abs(mean), typical if centred else 0)
    gain = gain_of(jnp.where(constant, 0, spread), unit, builder, intercept)
    columns = jnp.where(constant[:, None], 0, columns * gain[:, None])
    return Design(columns, y, weight, m), Basis(centre, unit, mean, gain)


def as_a_whole(rows: TiledRows, builder: Monomials, centred: bool) -> tuple[Design, Basis]:
    """The design of the inputs themselves, with one centre and one spread for them all, as for an image's pixels."""
    m, inputs = rows.w.sum(), rows.x.shape[-1]
    share = rows.w.ravel() / m
    x = jnp.where(share[:, None] > 0, rows.x.reshape(-1, inputs), 0)
    centre = share @ x.mean(1) * centred
    spread = jnp.sqrt(share @ jnp.mean((x - centre) ** 2, axis=1))
    unit = jnp.where(spread > jnp.finfo(x.dtype).eps ** 0.75 * jnp.abs(centre), spread, 1)
    ones = jnp.ones(inputs + 1, x.dtype)
    basis = Basis(centre * ones[1:], unit * ones[1:], mean=0 * ones, gain=ones)
    return Design(builder.expand(x, basis), rows.y.ravel(), share, m), basis


def _centre_and_unit(x: Array, share: Array, centred: bool) -> tuple[Array, Array, Array]:
    """Each input's centre, its unit, and its root mean square in that unit. A tile at a time, to copy no more."""

    def by_tile(function: Callable[[Array, Array], Array], centre: Array) -> Array:
        def one(x: Array, share: Array) -> Array:
            return function(jnp.where(share[:, None] > 0, x - centre, 0), share)

        return one(x[0], share[0])[None] if len(x) == 1 else lax.map(lambda tile: one(*tile), (x, share))

    centre = jnp.zeros(x.shape[-1], x.dtype)
    for _ in range(2 if centred else 0):  # the second pass corrects the first one's rounding
        centre += by_tile(lambda x, share: share @ x, centre).sum(0)
    # In a unit just above its largest value no power of an input overflows, and a power of two costs no digit.
    unit = _power_of_two(by_tile(lambda x, _: jnp.maximum(x.max(0), -x.min(0)), centre).max(0))  # abs would copy x
    return centre, unit, jnp.sqrt(by_tile(lambda x, share: share @ (x / unit) ** 2, centre).sum(0))


def _power_of_two(size: Array) -> Array:
    bits = jnp.int64 if size.dtype == jnp.float64 else jnp.int32
    places = jnp.finfo(size.dtype).nmant
    above = ((lax.bitcast_convert_type(size, bits) >> places) + 1) << places
    return jnp.where(size > 0, lax.bitcast_convert_type(above, size.dtype), 1)


def _triangular_factor(
    rows: TiledRows, scaled: Callable[[Array, Array], Array], factors: Array, intercept: bool
) -> tuple[Array, Array, Array]:
    """QR of [monomials, y], a tile at a time: the factor's centred columns, its y, and the monomials' means."""
    (x, y, share), width = rows, len(factors) + 1

    def tile(i: Any) -> Array:
        return jnp.concatenate([monomials(scaled(x[i], share[i]).T, factors), y[i][None]]) * jnp.sqrt(share[i])

    def absorb(i: Array, factor: Array) -> Array:
        return jnp.linalg.qr(jnp.concatenate([factor, tile(i)], axis=1).T, mode="r").T

    if len(x) == 1:
        factor = jnp.linalg.qr(tile(0).T, mode="r").T
    else:
        used = jnp.max(jnp.where(share.any(1), jnp.arange(len(x)) + 1, 0))
        factor = lax.fori_loop(0, used, absorb, jnp.zeros((width, width), x.dtype))
    columns = factor[:-1]
    if not intercept:
        return columns, factor[-1], jnp.zeros_like(columns[:, 0])
    # The factor's first row is the part of each term along the column of ones.
    mean = (columns[:, 0] / columns[0, 0]).at[0].set(0)
    return columns.at[1:, 0].set(0), factor[-1], mean
