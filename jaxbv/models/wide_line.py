"""A line with about as many terms as rows, or more. Its residuals cannot tell noise from signal, but its spectrum can.

If the coefficients are like independent draws, y varies more along the directions in which the terms vary more, by an
amount that gives the signal's share. The error at any λ and number of rows then follows from the terms' spectrum
(Hastie, Montanari, Rosset and Tibshirani, "Surprises in high-dimensional ridgeless least squares interpolation").
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.data.rows import Rows

WIDE = 0.5  # terms a row
SHARES = np.concatenate([np.linspace(0.01, 0.99, 50), [0.997, 0.999, 0.9999]])  # of y's variance that is signal
FEWEST_ROWS = 10
BANDS = 64  # the spectrum is kept as this many typical values
PENALTIES = np.exp(np.linspace(30, -30, 2401))  # effective ones, falling, to interpolate between
RANK_CUT = 1e-11  # of the largest eigenvalue


@dataclass(frozen=True, eq=False)
class NoisePosterior:
    """The posterior probability of each split of y's variance into signal and noise. Errors are half the MSE."""

    probability: np.ndarray  # (share,)
    signal: np.ndarray  # (share,)
    noise: np.ndarray  # (share,)
    spectrum: np.ndarray  # (band,): eigenvalues of the terms' covariance over all possible rows
    terms: np.ndarray  # (band,): how many each stands for
    row_weight: float  # the mean one
    rows: int

    @property
    def floor(self) -> float:
        return float(self.probability @ self.noise)

    def errors(self, lam: float | None, rows: Any) -> np.ndarray:
        """(..., share): the error of one fit. A λ of None is each share's best, which is the same at any size."""
        return self._errors(lam, rows)[1]

    def bias_share(self, lam: float, rows: float) -> float:
        """Of the error above the noise. The directions that so few rows leave out are bias, which no gap shows."""
        bias, removable = (self._errors(lam, rows) - self.noise) @ self.probability
        return float(bias / removable)

    @cached_property
    def _freedom(self) -> np.ndarray:
        """(penalty,): the degrees of freedom, Σ t/(t + κ), under each of `PENALTIES`."""
        return self.spectrum / (self.spectrum + PENALTIES[:, None]) @ self.terms

    def _errors(self, lam: float | None, rows: Any) -> np.ndarray:
        """(2, ..., share): of the mean fit, and of one fit."""
        rows = np.maximum(rows - 1, 1)  # the intercept takes one
        best = self.noise / self.signal * (self.spectrum @ self.terms)
        lams = best if lam is None else np.full(len(best), lam / self.row_weight)
        # Too few rows shrink a fit as a penalty would: as the κ at which λ/κ + Σ t/(t + κ) is the rows.
        penalty = np.transpose([np.interp(rows, each / PENALTIES + self._freedom, PENALTIES) for each in lams])
        kept = self.spectrum / (self.spectrum + penalty[..., None])
        missed = (self.spectrum * (1 - kept) ** 2) @ self.terms / (self.spectrum @ self.terms)
        mean_fit, rows = self.noise + self.signal * missed, rows[..., None]
        return np.array([mean_fit, mean_fit / np.maximum(1 - kept**2 @ self.terms / rows, 1 / rows)])

    def quantiles(self, values: np.ndarray) -> np.ndarray:
        """The 5%, 50% and 95% points of (..., share), along a first axis."""
        return np.quantile(values, [0.05, 0.5, 0.95], axis=-1, weights=self.probability, method="inverted_cdf")


def noise_posterior(data: Rows, intercept: bool) -> NoisePosterior:
    """For ridge on the standardised columns of independent rows."""
    used = np.flatnonzero(data.w)
    X, y, w = data.source.take(used), data.y[used], data.w[used]
    X, share, rows = X[:, np.ptp(X, axis=0) > 0], w / w.sum(), len(used)
    X, y = (X - intercept * (share @ X)) * np.sqrt(share)[:, None], (y - intercept * (share @ y)) * np.sqrt(share)
    values, along = _directions(X / np.linalg.norm(X, axis=0), y)

    unseen = max(rows - intercept - len(values), 0)  # directions that no term reaches
    squares = np.append(along, np.full(unseen, max(y @ y - along.sum(), 0) / max(unseen, 1)))
    sizes = np.pad(values, (0, unseen)) / values.sum()
    expected = (1 - SHARES[:, None]) / rows + SHARES[:, None] * sizes  # (share, direction), for a variance of 1
    variance = np.mean(squares / expected, axis=1)
    log_probability = -(np.log(expected).sum(1) + len(squares) * np.log(variance)) / 2
    probability = np.exp(log_probability - log_probability.max()) * np.gradient(SHARES)

    bands = np.array_split(_population_spectrum(values, X.shape[1], rows), min(BANDS, X.shape[1]))
    spectrum, counts = np.array([band.mean() for band in bands]), np.array([len(band) for band in bands])
    signal, noise = SHARES * variance / 2, (1 - SHARES) * variance / 2
    return NoisePosterior(probability / probability.sum(), signal, noise, spectrum, counts, float(w.mean()), rows)


def _directions(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X's squared singular values, falling, and the square of y along each. The smaller Gram matrix gives both."""
    is_wide = len(X) < X.shape[1]
    values, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    real = np.flatnonzero(values > RANK_CUT * values[-1])[::-1]
    values, vectors = values[real], vectors[:, real]
    return values, (y @ vectors) ** 2 if is_wide else (y @ X @ vectors) ** 2 / values


def _population_spectrum(values: np.ndarray, terms: int, rows: int) -> np.ndarray:
    """A sample's eigenvalues are spread too wide, by a known amount, so draw them toward their mean."""
    values = np.pad(values, (0, max(terms - len(values), 0)))
    mean, spread = values.mean(), values.var()
    from_sampling = terms / rows * mean**2
    return mean + (values - mean) * np.sqrt(1 - from_sampling / max(spread, from_sampling))
