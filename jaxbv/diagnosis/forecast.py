"""The error at other numbers of rows: bias stays or falls with λ/m, and variance falls with the rows."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.rivals import Contender
from jaxbv.diagnosis.survey import Z_90, Cell, Survey
from jaxbv.diagnosis.wide import Wide
from jaxbv.study.fitting import Choice

MOST_ROWS = 1e9
SEARCHED_ROWS = 120
LEAST_FREE = 1 / 4
# For a slow, a usual and a fast decline: how many times tr H / m of the error can fall, and as what power of the rows.
DECLINES = ((0.5, 0.25), (1.5, 0.5), (3.0, 0.8))
MOST_SHARE = 0.95


@dataclass(frozen=True)
class Forecast:
    """The expected error after training on `rows`, and a 90% interval. Arrays, if `rows` was one."""

    rows: Any
    error: Any
    low: Any
    high: Any

    def __repr__(self) -> str:
        if np.ndim(self.rows):
            return f"Forecast(rows={self.rows}, error={self.error}, low={self.low}, high={self.high})"
        return f"At {self.rows:,.0f} rows: error {self.error:.4g}, 90% interval {self.low:.4g} to {self.high:.4g}"


@dataclass(frozen=True)
class Forecaster:
    """For the model under diagnosis or, if `retuned`, for the best degree and λ at each number of rows."""

    survey: Survey
    parts: Parts
    retuned: bool

    def __call__(self, rows: Any) -> Forecast:
        given = np.asarray(rows)
        if given.dtype.kind not in "iuf" or not np.all(given >= 1):
            raise ValueError(f"rows must be a number of at least 1, but is {rows!r}.")
        values = np.array([self._at(float(min(n, 1e300))) for n in given.ravel()]).T.reshape(3, *given.shape)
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

    @cached_property
    def _excess(self) -> np.ndarray:
        """Each cell's variance over what theory gives it."""
        parts, usable = self.parts, self.survey.usable
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(
                parts.variance / parts.theory(parts.mean_fit_error, parts.freedom, parts.rows), nan=1
            )
        # Where no minimum exists, the error says only where the solver stopped, so ask the next λ that has one.
        return np.where(usable, excess, excess[np.arange(len(excess)), usable.argmax(1)][:, None])

    def _doubt(self, cell: Cell, rows_spent: bool = True) -> float:
        """The log of the interval's factor on an error: that of a mean loss, on the rows that the fit leaves free."""
        mean, se = self.survey.tally.mean(self.survey.tally.sums[cell])
        free = np.clip(self.parts.residual_freedom[cell] / self.parts.rows, LEAST_FREE, 1) if rows_spent else 1
        return float(Z_90 * (se / mean if np.isfinite(se) and mean > 0 else 1) / np.sqrt(free))

    def _at(self, rows: float) -> tuple[float, float, float]:
        """The error, and the ends of its interval."""
        cell, spectral = self.survey.best if self.retuned else self.survey.own, self.parts.wide
        if self.survey.sweep.spectrum is not None:
            return self._of_learned_terms(cell, rows)
        if spectral is not None and cell[0] == self.survey.best[0]:
            return self._of_a_wide_line(spectral, cell, rows)
        return self._of_fixed_terms(rows)

    def _of_learned_terms(self, cell: Cell, rows: float) -> tuple[float, float, float]:
        """A flexible fit resolves more as rows come, so its error falls as a power of them.

        The share that can fall is about the share of the rows that the fit spends: tr H / m.
        """
        parts, error, growth = self.parts, self.survey.val[cell], rows / self.parts.rows
        spent = (parts.rows + parts.freedom[cell] - parts.residual_freedom[cell]) / (2 * parts.rows)
        share = min(spent if parts.squared else spent / (2 * error), 1)
        slow, usual, fast = (
            error * (1 + min(times * share, MOST_SHARE) * (growth**-power - 1)) for times, power in DECLINES
        )
        doubt = np.exp(self._doubt(cell, rows_spent=False))
        return float(usual), float(min(slow, fast) / doubt), float(max(slow, fast) * doubt)

    def _of_a_wide_line(self, spectral: Wide, cell: Cell, rows: float) -> tuple[float, float, float]:
        lam = spectral.best_lams if self.retuned else self.survey.sweep.lams[cell[1]]
        error, low, high = spectral.interval(spectral.errors(lam, rows)[1])
        # Near these rows, trust the folds over the theory.
        measured = self.survey.val[cell] / spectral.interval(spectral.errors(lam, self.parts.rows)[1])[0]
        factor = float(measured ** min(self.parts.rows / rows, 1))
        return error * factor, low * min(factor, 1), high * max(factor, 1)

    def _of_fixed_terms(self, rows: float) -> tuple[float, float, float]:
        parts, survey, shrink = self.parts, self.survey, self.parts.rows / rows
        # The floor may hold bias that was too small to pay for the variance of removing it.
        unseen, typical = parts.variance[survey.best], survey.best
        mean_fit: Any
        if self.retuned:
            mean_fit, freedom, excess = (
                values[survey.usable] for values in (parts.mean_fit_error, parts.freedom, self._excess)
            )
        else:
            mean_fit, freedom = (
                self._along_lam(v[survey.own[0]], shrink) for v in (parts.mean_fit_error, parts.freedom)
            )
            excess, unseen = self._excess[survey.own], max(unseen, min(parts.variance[survey.own], mean_fit) / 2)
            typical = survey.best if mean_fit < 2 * parts.floor else survey.own

        # What extreme rows add to the theory fades as rows fill the inputs' range: as 1/m, within a power either way.
        fading = [1 + (excess - 1) * np.where(excess > 1, shrink**power, min(shrink, 1)) for power in (0, 1, 2)]
        theory, doubt = parts.theory(mean_fit, freedom, rows), np.exp(self._doubt(typical))
        lowest = mean_fit * (mean_fit / (mean_fit + unseen * max(1 - shrink, 0) + np.finfo(float).tiny))
        error = mean_fit + theory * fading[1]
        low = (lowest + theory * np.minimum(fading[1], fading[2]) / 2) / doubt
        high = (mean_fit + 2 * theory * np.maximum(np.maximum(fading[0], fading[1]), 1)) * doubt
        return float(np.min(error)), float(np.min(low)), float(np.min(high))

    def _along_lam(self, values: np.ndarray, shrink: float) -> float:
        """With more rows, the same λ acts like a smaller one."""
        lams = self.survey.sweep.lams
        lam, least = lams[self.survey.own[1]] * shrink, int(np.argmax(lams > 0))
        if lam < lams[least]:
            return float(np.interp(lam, [0, lams[least]], values[[0, least]]))
        return float(np.interp(np.log(lam), np.log(lams[least:]), values[least:]))


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Choice):
    """A model to use. Its forecasts let its degree and λ follow the rows."""

    forecaster: Forecaster
    test_scores: dict[str, float] | None = None

    @property
    def test_error(self) -> float | None:
        """On the test rows, if there are any."""
        return None if self.test_scores is None else self.test_scores["error"]

    @property
    def contender(self) -> Contender:
        sweep = self.forecaster.survey.sweep
        row, column = np.argmax(sweep.models.values == self.models.top), np.argmax(sweep.lams == self.lam)
        return Contender(self.forecaster.survey, (int(row), int(column)))

    def forecast(self, rows: ArrayLike) -> Forecast:
        """The error after training on so many rows, with a 90% interval."""
        return self.forecaster(rows)

    def rows_for(self, error: float) -> int | None:
        """About how many rows would reach `error`, or None if no number would do."""
        return self.forecaster.rows_for(error)
