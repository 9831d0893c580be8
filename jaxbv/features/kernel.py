"""The kernel family: Nyström features of a Laplace kernel whose columns are weighed by how much they matter.

The weights are the diagonal form of Radhakrishnan et al.'s recursive feature machines.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular

from jaxbv.features.blurring import blurred_knots, blurred_rows
from jaxbv.features.hashing import row_keys
from jaxbv.features.layout import Layout
from jaxbv.features.sample import centred, covering_sample, reciprocal, variance
from jaxbv.features.spline import INDICATOR_SIZE, LINE_SIZE, Spline, SplineBasis

MOST_CENTRES = 1000
MOST_DIRECTIONS = 300  # an iterative solver pays for each term at every step

# A numeric column's coordinate mixes its z-score with its rank, which spreads out the crowded end of a long tail.
RANK_SHARE = 0.4
INDICATOR_STEP = 0.7  # in standard deviations of a numeric column

# Distances are in units of their root mean square over pairs of centres.
BANDWIDTH = 3.0
# Added to a squared distance, this rounds off the kernel's peak, where a square root would magnify rounding errors.
SOFTENING = 1e-3

ROUNDS = 4
PILOT_SOFTENING = 0.03  # under a sharp peak, a gradient mostly tells of the noise in the nearest row
PILOT_RIDGE = 2e-6  # λ/m of the fits that the column weights come from
WEIGHT_POWER = 0.95  # below 1, so that a weak column is not lost for good
ROWS_A_WEIGHT = 2.0  # with this many rows for each input, that power is halved: the gradients are mostly chance

SPLINE_PIECES = 31  # they add no terms here, so each day of a month can have a knot
SPLINE_SHARE = 0.01
SPLINE_WEIGHT_POWER = 0.4  # how far a column's spline terms follow its weight

TERM_SIZE = 10.0  # brings the useful λ into the range of the other families
JITTER = 1e-9  # as a share of the kernel matrix's trace
JITTER_IN_EPS = 30  # what a Cholesky factor needs in low precision
EIGENVALUE_TIE = 1e-6


class KernelBasis(NamedTuple):
    """The fields of a `SplineBasis`, and then the kernel's own. Inputs are in the order of `Spline.order`."""

    lower: Any
    upper: Any
    origin: Any
    gain: Any
    knots: Any
    slope: Any
    height: Any
    term_mean: Any  # (spline term,)
    rank_gain: Any  # (number,)
    weight: Any  # (input,)
    points: Any  # (input, centre): the centres' weighted coordinates
    loadings: Any  # (spline term, centre): the centres' spline terms, times their share of the kernel
    whitening: Any  # (term, centre)


@dataclass(frozen=True)
class Kernel:
    """Up to `centres` rows are blurred into centres. There is a term for each, or for the leading `directions`."""

    layout: Layout
    centres: int
    directions: int | None = None

    basis_type: ClassVar[Callable[..., Any]] = KernelBasis

    @property
    def count(self) -> int:
        """The number of terms, without the intercept."""
        return self.centres if self.directions is None else min(self.directions, self.centres)

    @property
    def spline(self) -> Spline:
        return Spline(self.layout, SPLINE_PIECES)

    def learn(self, x: Array, y: Array, w: Array) -> KernelBasis:
        """The basis for the rows of x (row, input) with w > 0. y is (row,), or one-hot (class, row)."""
        w = w.astype(x.dtype)
        rows, share = covering_sample(x, w, self.centres)
        sampled = x[rows]  # (centre, input)
        targets = jnp.atleast_2d(y)[:, rows].astype(x.dtype)  # (target, centre)

        spline = self.spline
        spline_basis = spline.learn(x, y, w)
        lower, width = spline_basis.lower[:, None], (spline_basis.upper - spline_basis.lower)[:, None]
        scaled = jnp.clip((sampled.T[spline.order] - lower) * reciprocal(width), 0, 1)  # (input, centre)
        keys = row_keys(scaled, share > 0)
        spline_basis = blurred_knots(spline_basis, keys.of_table)

        row_terms = spline.expand(sampled, spline_basis)  # (spline term, centre)
        term_mean = row_terms @ share
        row_terms -= term_mean[:, None]
        rank_gain = reciprocal(jnp.sqrt(variance(self._ranks(row_terms), share)))
        coordinates = self._coordinates(row_terms, rank_gain)

        m = jnp.where(share > 0, w[rows], 0).sum()
        varying_inputs = (spline_basis.gain > 0).sum().astype(x.dtype)
        power = WEIGHT_POWER * m * reciprocal(m + ROWS_A_WEIGHT * varying_inputs)
        weight = column_weights(coordinates, targets, share, power)
        relative_weight = weight * jnp.sqrt(2 * variance(coordinates, share).sum())  # 1 if all are equal
        term_share = SPLINE_SHARE * relative_weight[self._input_of_term] ** (2 * SPLINE_WEIGHT_POWER)

        # The basis is saved with a model, so whatever it holds for each centre comes from the blurred rows.
        row_points = coordinates * weight[:, None]
        centres = lower + width * blurred_rows(scaled, _squared_distances(row_points, row_points, SOFTENING), keys)
        terms = spline.expand_columns(centres, spline_basis) - term_mean[:, None]
        points = self._coordinates(terms, rank_gain) * weight[:, None]
        loadings = terms * term_share[:, None]

        matrix = laplace(points, points, SOFTENING) + loadings.T @ terms  # (centre, centre)
        whitening = TERM_SIZE * _whitening(matrix, share, self.directions)
        return KernelBasis(*spline_basis, term_mean, rank_gain, weight, points, loadings, whitening)

    def expand(self, x: Any, basis: KernelBasis) -> Any:
        """(row, input) -> (term, row), for NumPy and JAX arrays alike."""
        similarity, terms = self._kernel_and_terms(x, basis)
        return basis.whitening @ (similarity + basis.loadings.T @ terms)

    def combine(self, x: Any, basis: KernelBasis, weights: Any) -> Any:
        similarity, terms = self._kernel_and_terms(x, basis)
        by_centre = weights @ basis.whitening
        return by_centre @ similarity + (by_centre @ basis.loadings.T) @ terms

    def middle(self, basis: KernelBasis) -> np.ndarray:
        return self.spline.middle(basis)

    def shifted(self, basis: KernelBasis, shift: np.ndarray) -> KernelBasis:
        return self.spline.shifted(basis, shift)

    def _kernel_and_terms(self, x: Any, basis: KernelBasis) -> tuple[Any, Any]:
        """The Laplace kernel, (centre, row), and the centred spline terms, (spline term, row)."""
        spline_basis = SplineBasis(*basis[: len(SplineBasis._fields)])
        terms = self.spline.expand(x, spline_basis) - basis.term_mean[:, None]
        points = self._coordinates(terms, basis.rank_gain) * basis.weight[:, None]
        return laplace(basis.points, points, SOFTENING), terms

    @property
    def _input_of_term(self) -> np.ndarray:
        """(spline term,): the input that each is made from."""
        spline = self.spline
        return np.concatenate([np.arange(spline.inputs), np.repeat(np.arange(spline.numbers), spline.pieces)])

    def _ranks(self, terms: Any) -> Any:
        """(spline term, row) -> (number, row). Knots are evenly spread, so the sum of the ramps gives a rank."""
        spline = self.spline
        return terms[spline.inputs :].reshape(spline.numbers, spline.pieces, terms.shape[1]).sum(axis=1)

    def _coordinates(self, terms: Any, rank_gain: Any) -> Any:
        """(spline term, row) -> (input, row): where the rows lie, before the columns are weighed."""
        spline = self.spline
        z_scores = terms[: spline.numbers] / LINE_SIZE
        ranks = self._ranks(terms) * rank_gain[:, None]
        numbers = (1 - RANK_SHARE) * z_scores + RANK_SHARE * ranks
        indicators = terms[spline.numbers : spline.inputs] * (INDICATOR_STEP / INDICATOR_SIZE)
        return terms.__array_namespace__().concat([numbers, indicators])


def kernel_for(layout: Layout, rows: int, *, squared: bool) -> Kernel:
    """The kernel for subsets of up to `rows` rows. A larger `rows` adds only terms that are 0: the fit is the same."""
    centres = min(rows, MOST_CENTRES)
    keeps_all = squared or centres <= MOST_DIRECTIONS
    return Kernel(layout, centres, None if keeps_all else MOST_DIRECTIONS)


def laplace(centres: Any, points: Any, softening: float) -> Any:
    """exp(−√(distance² + softening) / bandwidth): (input, centre), (input, row) -> (centre, row)."""
    xp = points.__array_namespace__()
    return xp.exp(-xp.sqrt(_squared_distances(centres, points, softening)))


def _squared_distances(centres: Any, points: Any, softening: float) -> Any:
    """(distance² + softening) / bandwidth², as (centre, row)."""
    xp = points.__array_namespace__()
    # One product gives |centre|² + softening − 2 centre · point + |point|², which spares passes over the result.
    by_centre, by_point = ((side**2).sum(axis=0, keepdims=True) for side in (centres, points))
    left = xp.concat([-2 * centres, by_centre + softening, xp.ones_like(by_centre)]) / BANDWIDTH**2
    right = xp.concat([points, xp.ones_like(by_point), by_point])
    return xp.abs(left.T @ right)


def column_weights(coordinates: Array, targets: Array, share: Array, power: Array) -> Array:
    """(input,): fit the targets, weigh each column by a power of the fit's gradient along it, and repeat."""
    column_variance = variance(coordinates, share)
    targets = centred(targets, share)
    targets *= reciprocal(jnp.abs(targets).max())

    def normalised(weight: Array) -> Array:
        mean_squared_distance = 2 * weight**2 @ column_variance
        return weight * reciprocal(jnp.sqrt(mean_squared_distance))

    def reweigh(_: Array, weight: Array) -> Array:
        energy = gradient_energy(coordinates, weight, targets, share)
        energy *= reciprocal(energy.max())
        # A constant target has no gradient, so the weights stay.
        return jnp.where(energy.any(), normalised(energy ** (power / 2)), weight)

    equal = normalised((column_variance > 0).astype(coordinates.dtype))
    return lax.fori_loop(0, ROUNDS, reweigh, equal)


def gradient_energy(coordinates: Array, weight: Array, targets: Array, share: Array) -> Array:
    """(input,): the mean squared gradient of a kernel ridge fit along each coordinate, summed over the targets."""
    centres = coordinates * weight[:, None]

    def similarity(at: Array) -> Array:
        return laplace(centres, at * weight[:, None], PILOT_SOFTENING)

    matrix, pull_back = jax.vjp(similarity, coordinates)
    root = jnp.sqrt(share)
    factor = _cholesky(root[:, None] * matrix * root, max(PILOT_RIDGE, _jitter(share)))
    coefficients = cho_solve((factor, True), (targets * root).T).T * root  # (target, centre)

    def energy_of(coefficient: Array) -> Array:
        # A row's fitted value depends on that row alone, so the gradient of their sum holds each row's own.
        (gradient,) = pull_back(jnp.broadcast_to(coefficient[:, None], matrix.shape))  # (input, centre)
        return gradient**2 @ share

    return lax.map(energy_of, coefficients).sum(axis=0)


def _whitening(matrix: Array, share: Array, directions: int | None) -> Array:
    """(term, centre): W with WᵀW the inverse of the kernel matrix, so that ridge on the terms is kernel ridge."""
    # Scaled by their shares, a centre of weight 2 acts as two, and an empty slot as none.
    root = jnp.sqrt(share)
    matrix = root[:, None] * matrix * root
    jitter = _jitter(share) * jnp.maximum(jnp.trace(matrix), 1)
    if directions is None or directions >= len(share):
        return solve_triangular(_cholesky(matrix, jitter), jnp.diag(root), lower=True)

    values, vectors = jnp.linalg.eigh(matrix, symmetrize_input=False)  # ascending
    first_dropped = values[-directions - 1]
    values, vectors = values[::-1][:directions], vectors.T[::-1][:directions]
    # Rounding would choose among equal eigenvalues, so those tied at the cut all go, as do those that are really 0.
    rounding = JITTER_IN_EPS * jnp.finfo(share.dtype).eps * values[0]
    kept = values > jnp.maximum(first_dropped * (1 + EIGENVALUE_TIE), rounding)
    return jnp.where(kept, lax.rsqrt(values + jitter), 0)[:, None] * vectors * root


def _jitter(like: Array) -> float:
    return max(JITTER, JITTER_IN_EPS * float(jnp.finfo(like.dtype).eps))


def _cholesky(matrix: Array, ridge: Array | float) -> Array:
    shifted = matrix + ridge * jnp.eye(len(matrix), dtype=matrix.dtype)
    return jnp.linalg.cholesky(shifted, symmetrize_input=False)
