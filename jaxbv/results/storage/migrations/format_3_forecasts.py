"""The forecasts of formats 1 to 3, frozen, so that a stored diagnosis forecasts exactly as it did.

They are read into these classes, and stored again as they are. Each law is plain numbers, and fits nothing.
"""

import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxbv.diagnosis.forecast import Forecast
from jaxbv.results.storage.codecs import VALUE, Record, one_of

Z_90 = 1.645  # standard errors to either end of a 90% interval
LOG_LOSS_A_PARAMETER = 0.5  # times the rows: what fitting one more parameter to noise costs
BISECTIONS, LOG_RANGE = 50, 30
MOST_ROWS = 1e9
SEARCHED_ROWS = 120
LARGEST_NUMBER = 1e300

Interval = tuple[float, float, float]  # an error, and the ends of its 90% interval


def expected_variance(mean_fit_error: Any, dof: Any, rows: float, is_regression: bool) -> Any:
    """What so many degrees of freedom bring, if no row has much more leverage than another."""
    per_row = np.minimum(dof, rows) / np.maximum(np.abs(rows - dof), 1)
    return per_row * (mean_fit_error if is_regression else LOG_LOSS_A_PARAMETER)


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


class PowerLaw(NamedTuple):
    """A share of the error falls as a power of the rows. Arrays hold a slow, the expected and a fast decline."""

    error: float
    shares: np.ndarray
    powers: np.ndarray
    margin: float  # a factor on either end of the interval, for the uncertainty in `error`

    def at(self, rows: float, trained_on: float) -> Interval:
        errors = self.error * (1 + self.shares * ((rows / trained_on) ** -self.powers - 1))
        return float(errors[1]), float(errors.min() / self.margin), float(errors.max() * self.margin)


class WideLine(NamedTuple):
    """A line with about as many terms as rows, by its spectrum."""

    error: float
    posterior: NoisePosterior
    lam: float | None  # None for the best at each number of rows

    def at(self, rows: float, trained_on: float) -> Interval:
        posterior, lam = self.posterior, self.posterior.best_lams if self.lam is None else self.lam
        error, low, high = posterior.interval(posterior.errors(lam, rows)[1])
        # Near these rows, trust the folds over the theory.
        measured = self.error / posterior.interval(posterior.errors(lam, trained_on)[1])[0]
        factor = float(measured ** min(trained_on / rows, 1))
        return error * factor, low * min(factor, 1), high * max(factor, 1)


class BestCell(NamedTuple):
    """The best of some polynomials at each number of rows. Their bias stays, and their variance falls."""

    mean_fit_error: Any  # (cell,)
    dof: Any
    excess: Any  # the measured variance over the expected
    hidden_bias: float  # what the floor may hold that was too small to pay for the variance of removing it
    margin: float
    is_regression: bool

    def at(self, rows: float, trained_on: float) -> Interval:
        mean_fit, excess, shrink = self.mean_fit_error, self.excess, trained_on / rows
        # What extreme rows add fades as rows fill the inputs' range: as 1/m, within a power either way.
        slow, usual, fast = (1 + (excess - 1) * np.where(excess > 1, shrink**p, min(shrink, 1)) for p in (0, 1, 2))
        variance = expected_variance(mean_fit, self.dof, rows, self.is_regression)
        revealed = self.hidden_bias * max(1 - shrink, 0)
        lowest = mean_fit * (mean_fit / (mean_fit + revealed + np.finfo(float).tiny))
        error = mean_fit + variance * usual
        low = (lowest + variance * np.minimum(usual, fast) / 2) / self.margin
        high = (mean_fit + 2 * variance * np.maximum(np.maximum(slow, usual), 1)) * self.margin
        return float(np.min(error)), float(np.min(low)), float(np.min(high))


class FixedLam(NamedTuple):
    """One polynomial at one λ, which acts like a smaller λ as the rows grow."""

    lam: float
    lams: np.ndarray
    mean_fit_error: np.ndarray  # (lam,)
    dof: np.ndarray  # (lam,)
    excess: float
    variance: float
    best_variance: float  # that of the best cell
    floor: float
    margins: np.ndarray  # that of the best cell, which holds near the floor, and its own
    is_regression: bool

    def at(self, rows: float, trained_on: float) -> Interval:
        lam = self.lam * trained_on / rows
        mean_fit, dof = self._interpolated(self.mean_fit_error, lam), self._interpolated(self.dof, lam)
        hidden_bias = max(self.best_variance, min(self.variance, mean_fit) / 2)
        margin = self.margins[0 if mean_fit < 2 * self.floor else 1]
        return BestCell(mean_fit, dof, self.excess, hidden_bias, margin, self.is_regression).at(rows, trained_on)

    def _interpolated(self, values: np.ndarray, lam: float) -> float:
        least = int(np.argmax(self.lams > 0))
        if lam < self.lams[least]:
            return float(np.interp(lam, [0, self.lams[least]], values[[0, least]]))
        return float(np.interp(np.log(lam), np.log(self.lams[least:]), values[least:]))


class Curve(NamedTuple):
    """A measured learning curve. Arrays are (size,)."""

    rows: np.ndarray
    train_error: np.ndarray
    val_error: np.ndarray
    se: np.ndarray


@dataclass(frozen=True)
class Forecaster:
    law: PowerLaw | WideLine | BestCell | FixedLam
    trained_on: float  # rows, in one fold
    gain_se: float  # the standard error of a forecast gain, as a share of it
    ceiling: float = np.inf  # the error that more rows than those are not expected to exceed
    curve: Curve | None = None  # that the law was fitted to

    def __call__(self, rows: Any) -> Forecast:
        given = np.asarray(rows)
        if given.dtype.kind not in "iuf" or not np.all(given >= 1):
            raise ValueError(f"rows must be a number of at least 1, but is {rows!r}.")
        values = np.array([self._at(float(min(n, LARGEST_NUMBER))) for n in given.ravel()]).T.reshape(3, *given.shape)
        return Forecast(rows, *(values if given.ndim else values.tolist()))

    def rows_for(self, error: float) -> int | None:
        """The fewest rows from which the forecast stays at or below `error`, or None if no number would do."""
        if not isinstance(error, numbers.Real) or not error >= 0:
            raise ValueError(f"error must be a number of at least 0, but is {error!r}.")
        grid = np.unique(np.geomspace(2, MOST_ROWS, SEARCHED_ROWS).astype(int))
        above = np.flatnonzero(~(self(grid).error <= error))
        if not len(above) or above[-1] == len(grid) - 1:
            return None if len(above) else int(grid[0])
        low, high = grid[above[-1] : above[-1] + 2].tolist()
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._at(middle)[0] <= error else (middle, high)
        return high

    def _at(self, rows: float) -> Interval:
        error, low, high = self.law.at(rows, self.trained_on)
        if rows < self.trained_on or not error > self.ceiling:
            return error, low, high
        return self.ceiling, low * self.ceiling / error, high


FORECAST_LAW = one_of(
    power_law=Record(PowerLaw, error=VALUE, shares=VALUE, powers=VALUE, margin=VALUE),
    wide_line=Record(
        WideLine,
        error=VALUE,
        lam=VALUE,
        posterior=Record(
            NoisePosterior,
            probability=VALUE,
            signal=VALUE,
            noise=VALUE,
            spectrum=VALUE,
            terms=VALUE,
            row_weight=VALUE,
            rows=VALUE,
        ),
    ),
    best_cell=Record(
        BestCell, mean_fit_error=VALUE, dof=VALUE, excess=VALUE, hidden_bias=VALUE, margin=VALUE, is_regression=VALUE
    ),
    fixed_lam=Record(
        FixedLam,
        lam=VALUE,
        lams=VALUE,
        mean_fit_error=VALUE,
        dof=VALUE,
        excess=VALUE,
        variance=VALUE,
        best_variance=VALUE,
        floor=VALUE,
        margins=VALUE,
        is_regression=VALUE,
    ),
)
LEARNING_CURVE = Record(Curve, rows=VALUE, train_error=VALUE, val_error=VALUE, se=VALUE)
FORECASTER = Record(Forecaster, law=FORECAST_LAW, trained_on=VALUE, gain_se=VALUE, ceiling=VALUE, curve=LEARNING_CURVE)
