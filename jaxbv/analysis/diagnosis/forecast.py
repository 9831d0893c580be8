"""The error at other numbers of rows: the level stays or falls with λ/m, and the variance falls with the rows."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.analysis.diagnosis.parts import Parts
from jaxbv.analysis.diagnosis.survey import Survey

Z_90 = 1.645
MOST_ROWS = 1e9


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
        grid = np.unique(np.geomspace(2, MOST_ROWS, 120).astype(int))
        above = np.flatnonzero(~(self(grid).error <= error))
        if not len(above) or above[-1] == len(grid) - 1:
            return None if len(above) else int(grid[0])
        low, high = grid[above[-1] : above[-1] + 2].tolist()
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._at(middle)[0] <= error else (middle, high)
        return high

    def _at(self, rows: float) -> tuple[float, float, float]:
        parts, survey, shrink = self.parts, self.survey, self.parts.rows / rows
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(parts.variance / parts.theory(parts.level, parts.freedom, parts.rows), nan=1)
        # Where no minimum exists, the error says only where the solver stopped, so ask the next λ that has one.
        excess = np.where(survey.usable, excess, excess[np.arange(len(excess)), survey.usable.argmax(1)][:, None])

        def inflation(excess: Any, power: float) -> Any:
            # What extreme rows add to the theory fades as the rows fill the inputs' range.
            return 1 + (excess - 1) * np.where(excess > 1, shrink**power, min(shrink, 1))

        if self.retuned:
            errors = parts.level + parts.theory(parts.level, parts.freedom, rows) * inflation(excess, 1)
            row, column = survey.lowest(errors)
            level, freedom = parts.level[row, column], parts.freedom[row, column]
        else:
            row, column = survey.own
            level, freedom = (self._along_lam(values[row], shrink) for values in (parts.level, parts.freedom))
        theory, excess = parts.theory(level, freedom, rows), excess[row, column]
        variance = theory * inflation(excess, 1)

        # The level is as uncertain as a mean loss, on the rows that the fit leaves free.
        typical = survey.best if level < 2 * parts.floor else (row, column)
        mean, se = survey.tally.mean(survey.tally.sums[typical])
        free = np.sqrt(parts.rows / np.clip(parts.residual_freedom[typical], parts.rows / 4, parts.rows))
        doubt = Z_90 * free * (se / mean if np.isfinite(se) and mean > 0 else 1)
        # The floor may hold bias that is too small to have paid for the variance of removing it.
        price = max(parts.variance[survey.best], min(parts.variance[row, column], level) / 2)
        unseen_bias = price * max(1 - shrink, 0)
        least = theory * min(inflation(excess, 2), inflation(excess, 1))
        most = theory * max(inflation(excess, 0), inflation(excess, 1), 1)
        low = (level**2 / (level + unseen_bias) if level else 0) + least / 2
        return float(level + variance), float(low * np.exp(-doubt)), float((level + 2 * most) * np.exp(doubt))

    def _along_lam(self, values: np.ndarray, shrink: float) -> float:
        """With more rows, the same λ acts like a smaller one."""
        lams = self.survey.sweep.lams
        lam, least = lams[self.survey.own[1]] * shrink, int(np.argmax(lams > 0))
        if lam < lams[least]:
            return float(np.interp(lam, [0, lams[least]], values[[0, least]]))
        return float(np.interp(np.log(lam), np.log(lams[least:]), values[least:]))
