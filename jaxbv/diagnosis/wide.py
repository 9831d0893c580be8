"""A line with about as many terms as rows, or more. Its residuals cannot tell noise from signal, but its spectrum can.

If the coefficients are like independent draws, y varies more along the directions in which the terms vary more, by an
amount that gives the signal's share. The error at any λ and number of rows then follows from the terms' spectrum
(Hastie, Montanari, Rosset and Tibshirani, "Surprises in high-dimensional ridgeless least squares interpolation").
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis.cross_validation import CVResult
from jaxbv.diagnosis.noise_bound import rows_are_related
from jaxbv.diagnosis.paired import Z_90
from jaxbv.grid import folds
from jaxbv.grid.linear.spectrum import directions
from jaxbv.models.linear import linear_job
from jaxbv.models.polynomial import terms_at

WIDE = 0.5  # terms a row
SHARES = np.concatenate([np.linspace(0.01, 0.99, 50), [0.997, 0.999, 0.9999]])  # of y's variance that is signal
FEWEST_ROWS = 10
BANDS = 64  # the spectrum is kept as this many typical values
BISECTIONS, LOG_RANGE = 50, 30


class NoisePosterior(NamedTuple):
    """The posterior probability of each split of y's variance into signal and noise. Errors are half the MSE."""

    probability: np.ndarray  # (share,)
    signal: np.ndarray  # (share,)
    noise: np.ndarray  # (share,)
    spectrum: np.ndarray  # (band,): eigenvalues of the terms' covariance over all possible rows
    terms: np.ndarray  # (band,): how many each stands for
    row_weight: float  # the mean one
    rows: int

    def errors(self, lam: Any, rows: float) -> tuple[np.ndarray, np.ndarray]:
        """(share,): the error of the mean fit, and of one fit. `lam` may be one for each share."""
        rows = max(rows - 1, 1)  # the intercept takes one
        penalty = self._effective_penalty(np.reshape(lam, (-1, 1)) / self.row_weight, rows)
        kept = self.spectrum / (self.spectrum + penalty)
        missed = (self.spectrum * (1 - kept) ** 2) @ self.terms / (self.spectrum @ self.terms)
        mean_fit = self.noise + self.signal * missed
        return mean_fit, mean_fit / np.maximum(1 - kept**2 @ self.terms / rows, 1 / rows)

    def _effective_penalty(self, lam: np.ndarray, rows: float) -> np.ndarray:
        """The κ at which λ/κ + Σ t/(t + κ) is the rows. Too few rows shrink a fit as a penalty would."""
        low, high = np.full(lam.shape, -LOG_RANGE, float), np.full(lam.shape, LOG_RANGE, float)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            penalty = np.exp(middle)
            too_small = lam / penalty + (self.spectrum / (self.spectrum + penalty) @ self.terms)[:, None] > rows
            low, high = np.where(too_small, middle, low), np.where(too_small, high, middle)
        return np.exp(high)

    @property
    def best_lams(self) -> np.ndarray:
        """(share,): the same at any number of rows."""
        return self.row_weight * self.noise / self.signal * (self.spectrum @ self.terms)

    def interval(self, values: np.ndarray) -> tuple[float, float, float]:
        """The median of one value for each share, and a 90% interval that allows for y's variance being unsure."""
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], weights=self.probability, method="inverted_cdf")
        margin = Z_90 * np.sqrt(2 / self.rows)
        below, above = (np.hypot(np.log(end / middle), margin) for end in (low, high))
        return float(middle), float(middle / np.exp(below)), float(middle * np.exp(above))


def noise_posterior(cv: CVResult, fold_rows: float) -> NoisePosterior | None:
    """None unless the best model is a wide, standardised line, under squared loss, on independent rows."""
    sweep, problem = cv.sweep, cv.case.problem
    terms = terms_at(problem, 1) - 1
    is_plain = problem.target.loss == SQUARED and problem.fitting.scale and not problem.fitting.course
    is_plain &= problem.fitting.is_plain_ridge
    is_line = sweep.models.family.grows and cv.best.models.top == 1
    if not (is_plain and is_line and terms >= WIDE * fold_rows) or rows_are_related(cv.case):
        return None
    if cv.best.val_error <= sweep.resolution or fold_rows < FEWEST_ROWS:
        return None
    (found,) = directions(
        linear_job(replace(problem, validation=None), cv.best.models, sweep.lams, folds.whole(problem))
    )
    rows, w = len(found.y), problem.data.w
    unseen = max(rows - int(problem.fitting.intercept) - len(found.values), 0)  # directions that no term reaches
    along = (found.along_rows @ found.y) ** 2
    squares = np.append(along, np.full(unseen, max(found.y @ found.y - along.sum(), 0) / max(unseen, 1)))
    sizes = np.pad(found.values, (0, unseen)) / found.values.sum()

    expected = (1 - SHARES[:, None]) / rows + SHARES[:, None] * sizes  # (share, direction), for a variance of 1
    variance = np.mean(squares / expected, axis=1)
    log_probability = -(np.log(expected).sum(1) + len(squares) * np.log(variance)) / 2
    probability = np.exp(log_probability - log_probability.max()) * np.gradient(SHARES)
    bands = np.array_split(_population_spectrum(found.values, terms, rows), min(BANDS, terms))
    spectrum, counts = np.array([band.mean() for band in bands]), np.array([len(band) for band in bands])
    signal, noise = SHARES * variance / 2, (1 - SHARES) * variance / 2
    return NoisePosterior(
        probability / probability.sum(), signal, noise, spectrum, counts, float(w[w > 0].mean()), rows
    )


def _population_spectrum(values: np.ndarray, terms: int, rows: int) -> np.ndarray:
    """A sample's eigenvalues are spread too wide, by a known amount, so draw them toward their mean."""
    values = np.pad(values, (0, max(terms - len(values), 0)))
    mean, spread = values.mean(), values.var()
    from_sampling = terms / rows * mean**2
    return mean + (values - mean) * np.sqrt(1 - from_sampling / max(spread, from_sampling))
