"""The spline family: a sum of one broken line for each numeric column, and of the indicators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.features.layout import Layout
from jaxbv.features.sample import even_sample, extremes, inner_range, reciprocal, tie_tolerance, variance

SAMPLE_ROWS = 4096  # knots need no more, and sorting is slow
PIECES = 12
RAMPS_A_PIECE = 40  # beyond this many numeric columns, each gets fewer pieces
TAIL = 0.01  # the share of rows beyond each end knot
REACH = 1.5  # how far a line runs past the end knots, in units of the distance between them
LEAST_SPREAD = 0.1  # in the same units; without it a rare value would get a huge term

# A term's size sets its penalty: twice the size is a quarter of the λ.
LINE_SIZE = 1.3  # a line's standard deviation
INDICATOR_SIZE = 1.5
RAMP_ENERGY = 12.0  # the sum of a column's squared ramp heights, so that more pieces do not make a freer curve


class SplineBasis(NamedTuple):
    """A line is (x, clipped to its limits, less `origin`) · gain. A ramp rises by `height` between two knots."""

    lower: Any  # (input,), in the order of `Spline.order`
    upper: Any  # (input,)
    origin: Any  # (input,)
    gain: Any  # (input,): 0 for an input that does not vary
    knots: Any  # (number, piece + 1): a column with few values repeats its last
    slope: Any  # (number, piece): 1 / the piece's width, or 0 if it has none
    height: Any  # (number,)


@dataclass(frozen=True)
class Spline:
    """The terms are a line for each numeric column, then the indicators, then each numeric column's ramps."""

    layout: Layout
    most_pieces: int = PIECES

    basis_type: ClassVar[Callable[..., Any]] = SplineBasis

    @property
    def numbers(self) -> int:
        return self.layout.count(0)

    @property
    def inputs(self) -> int:
        return self.numbers + sum(self.layout)

    @property
    def pieces(self) -> int:
        """The ramps of each numeric column."""
        most_ramps = RAMPS_A_PIECE * self.most_pieces
        return min(self.most_pieces, most_ramps // max(self.numbers, 1))

    @property
    def count(self) -> int:
        """The number of terms, without the intercept."""
        return self.inputs + self.numbers * self.pieces

    @property
    def order(self) -> np.ndarray:
        """(input,): the positions in x of the numeric columns, then of the indicators."""
        sizes = np.array(self.layout, int)
        is_indicator = np.repeat(sizes > 0, np.maximum(sizes, 1))
        return np.argsort(is_indicator, kind="stable")

    def learn(self, x: Array, y: Array, w: Array) -> SplineBasis:
        """The basis for the rows of x (row, input) with w > 0. The target has no say."""
        rows, share = even_sample(w.astype(x.dtype), min(len(w), SAMPLE_ROWS))
        least, greatest = extremes(x, w)  # (input,): from every row, so that a rare value counts
        numbers, indicators = self.order[: self.numbers], self.order[self.numbers :]
        sampled = x[rows].T[numbers]  # (number, slot)
        ordered, ordered_share = lax.sort((sampled, jnp.broadcast_to(share, sampled.shape)), num_keys=1)
        low, high = inner_range(ordered, ordered_share, TAIL)
        # A column that varies only in its tails has nothing else to offer.
        has_middle = high > low
        low = jnp.where(has_middle, low, least[numbers])
        high = jnp.where(has_middle, high, greatest[numbers])
        span = high - low
        clipped = jnp.clip(ordered, low[:, None], high[:, None])

        scaled = (clipped - low[:, None]) * reciprocal(span)[:, None]  # from 0 to 1, so no square overflows
        spread = jnp.sqrt(jax.vmap(variance)(scaled, ordered_share))
        line_gain = LINE_SIZE * reciprocal(span * jnp.maximum(spread, LEAST_SPREAD))
        indicator_gain = INDICATOR_SIZE * reciprocal(greatest[indicators] - least[indicators])

        knots = _knots(clipped, span, self.pieces)
        slope = reciprocal(jnp.diff(knots, axis=1))
        used_pieces = (slope > 0).sum(axis=1).astype(x.dtype)
        return SplineBasis(
            lower=jnp.concatenate([low - REACH * span, least[indicators]]),
            upper=jnp.concatenate([high + REACH * span, greatest[indicators]]),
            origin=jnp.concatenate([low, least[indicators]]),
            gain=jnp.concatenate([line_gain, indicator_gain]),
            knots=knots,
            slope=slope,
            height=jnp.sqrt(RAMP_ENERGY * reciprocal(used_pieces)),
        )

    def expand(self, x: Any, basis: SplineBasis) -> Any:
        """(row, input) -> (term, row), for NumPy and JAX arrays alike."""
        return self.expand_columns(x.T[self.order], basis)

    def expand_columns(self, columns: Any, basis: SplineBasis) -> Any:
        """(input, row), with the inputs in `order` -> (term, row)."""
        xp = columns.__array_namespace__()
        columns = xp.clip(columns, basis.lower[:, None], basis.upper[:, None])
        lines = (columns - basis.origin[:, None]) * basis.gain[:, None]

        past_knot = columns[: self.numbers, None] - basis.knots[:, :-1, None]  # (number, piece, row)
        ramps = xp.clip(past_knot * basis.slope[:, :, None], 0, 1) * basis.height[:, None, None]
        return xp.concat([lines, ramps.reshape(self.numbers * self.pieces, columns.shape[1])])

    def combine(self, x: Any, basis: SplineBasis, weights: Any) -> Any:
        return weights @ self.expand(x, basis)

    def middle(self, basis: Any) -> np.ndarray:
        return (basis.lower / 2 + basis.upper / 2)[np.argsort(self.order)]

    def shifted(self, basis: Any, shift: np.ndarray) -> Any:
        shift = shift[self.order]
        return basis._replace(
            lower=basis.lower + shift,
            upper=basis.upper + shift,
            origin=basis.origin + shift,
            knots=basis.knots + shift[: self.numbers, None],
        )


def _knots(ordered: Array, span: Array, pieces: int) -> Array:
    """(number, slot) sorted values -> (number, piece + 1), spread evenly through each column's distinct values.

    So a common value wastes no knots, and a column with few values has a knot at each, as if it were a category.
    """
    tolerance = tie_tolerance(span)[:, None]
    is_new = jnp.diff(ordered, axis=1, prepend=ordered[:, :1]) > tolerance
    rank = jnp.cumsum(is_new, axis=1)  # (number, slot): how many distinct values lie below
    top = rank[:, -1:]
    knot = jnp.arange(pieces + 1, dtype=rank.dtype)
    evenly = (knot * top + pieces // 2) // max(pieces, 1)
    wanted = jnp.where(top > pieces, evenly, jnp.minimum(knot, top))  # (number, piece + 1)
    is_reached = rank[:, None] >= wanted[:, :, None]  # (number, piece + 1, slot)
    return jnp.where(is_reached, ordered[:, None], jnp.inf).min(axis=2)
