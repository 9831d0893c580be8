"""The error at other numbers of rows. A share of it falls as a power of the rows, unless the model has its own law."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.diagnosis.table import Candidate
from jaxbv.diagnosis.thresholds import Z_90
from jaxbv.models.wide_line import NoisePosterior

GROWTH = 2 ** (np.arange(-80, 121) / 4)  # the multiples of the present rows at which a forecast is kept
AMPLE_GROWTH = 4  # where laws are compared. On so many more rows, a model has lost most of its variance

PACES = np.array([0.4, 1.0, 1.3])  # times the power that the gap gives, for a slow, the usual and a fast decline
MOST_POWER = 3

SHARES, POWERS = np.meshgrid(np.linspace(0, 0.99, 100), np.linspace(0.1, 1.1, 21))  # weighed against a measured curve
MISFIT = 0.15  # of a fall in the error, by which a true curve may depart from a power law
QUANTILES = np.array([0.05, 0.5, 0.99])  # of the gain. The last allows for another family taking over

Z_UP = 2.75  # standard errors to the upper end: a sample that lacks the rare large losses also looks too sure
OUTLYING_SHARE = 0.5  # of the error that rows past the inputs' range are reckoned to add, which errs high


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


class Curve(NamedTuple):
    """A measured learning curve. Arrays are (size,)."""

    rows: np.ndarray
    train_error: np.ndarray
    val_error: np.ndarray
    se: np.ndarray


@dataclass(frozen=True, eq=False)
class Forecaster:
    """Forecasts at rising numbers of rows, to interpolate."""

    known: Forecast
    trained_on: float  # rows, in one fold
    gain_se: float  # the standard error of a forecast gain, as a share of it
    curve: Curve | None = None  # that the law was fitted to

    def __call__(self, rows: Any) -> Forecast:
        given = np.asarray(rows)
        if given.dtype.kind not in "iuf" or not np.all(given >= 1):
            raise ValueError(f"rows must be a number of at least 1, but is {rows!r}.")
        values = self._at(given)
        return Forecast(rows, *(values if given.ndim else values.tolist()))

    def rows_for(self, error: float) -> int | None:
        """The fewest rows from which the forecast stays at or below `error`, or None if no number would do."""
        if not isinstance(error, numbers.Real) or not error >= 0:
            raise ValueError(f"error must be a number of at least 0, but is {error!r}.")
        rows, errors = self.known.rows, self.known.error
        if not errors[-1] <= error:
            return None
        last_above = np.flatnonzero(errors > error).max(initial=0)
        around = [last_above + 1, last_above]
        return max(int(np.ceil(np.exp(np.interp(float(error), errors[around], np.log(rows[around]))))), 2)

    def or_else(self, other: "Forecaster") -> "Forecaster":
        """For the better of two models at each size. The other may fail to overtake, so the upper end stays."""
        rows = np.union1d(self.known.rows, other.known.rows)
        first, second = self._at(rows), other._at(rows)
        is_overtaken = second[0] < first[0]
        error, low = np.where(is_overtaken, np.fmin(first, second), first)[:2]
        return replace(self, known=Forecast(rows, error, low, first[2]))

    def allowing_for(self, added_error: float) -> "Forecaster":
        """With room for what rows past the inputs' range may add. With more rows, fewer fall outside it."""
        outlying = OUTLYING_SHARE * np.nan_to_num(added_error, posinf=0) * self.trained_on / self.known.rows
        return replace(self, known=replace(self.known, high=np.fmax(self.known.high, outlying)))

    def _at(self, rows: np.ndarray) -> np.ndarray:
        """The error and the ends of its interval."""
        at, known = np.log(rows, dtype=float), self.known
        return np.array([np.interp(at, np.log(known.rows), each) for each in (known.error, known.low, known.high)])


def decline(share: Any, power: Any, growth: Any) -> Any:
    """The law: the factor on an error, with `growth` times the rows."""
    return 1 - share + share * growth**-power


def from_gap(model: Candidate, mean_fit_error: np.ndarray, tuned: bool) -> Forecaster:
    """A smoother's gap is what closes. `tuned` takes the best λ and degree, up to one more, at each size."""
    table, (row, column) = model.table, model.cell
    with np.errstate(all="ignore"):
        share = np.nan_to_num(1 - mean_fit_error / table.val).clip(0, 1)
        # A variance falls as d / (m − d), for d degrees of freedom on m rows. That is steeper where d is near m.
        power = np.fmin(np.log((AMPLE_GROWTH - share) / (1 - share)) / np.log(AMPLE_GROWTH), MOST_POWER)
    # The floor may hold bias that was too small to pay for the variance of removing it.
    with_hidden_bias = 1 - (1 - share) * (1 - share[table.best.cell])
    shares, powers = np.array([share, share, with_hidden_bias]), PACES[:, None, None] * power
    errors = table.val[..., None] * decline(shares[..., None], powers[..., None], GROWTH)  # (pace, model, lam, size)

    if model.case.is_time_ordered or not table.usable[row].any():  # the other cells' gaps hold drift
        by_pace = errors[:, row, column]
    elif tuned:
        by_pace = errors[:, : row + 2][:, table.usable[: row + 2]].min(1)
    else:
        usable = table.usable[row]
        by_pace = _as_lam_fades(errors[:, row, usable], table.grid.lams[usable], model.lam)
    by_pace[1] = np.fmin(by_pace[1], np.where(GROWTH >= 1, model.val_error, np.inf))
    return _with_interval(by_pace, model, float(model.case.train_rows.mean()))


def _as_lam_fades(errors: np.ndarray, lams: np.ndarray, lam: float) -> np.ndarray:
    """(pace, lam, size) -> (pace, size). With k times the rows, λ acts as λ / k does now."""
    unit = lams[lams > 0].min(initial=1)  # the scale is logarithmic above it, and linear down to 0
    places = np.interp(np.arcsinh(lam / GROWTH / unit), np.arcsinh(lams / unit), np.arange(len(lams)))
    nearness = np.maximum(1 - np.abs(np.arange(len(lams))[:, None] - places), 0)
    return (errors**nearness).prod(1)


def from_curve(model: Candidate, smaller: list[Candidate], least: float = 0.0) -> Forecaster:
    """Weigh each share and power by how well it fits the errors of the same model on fewer rows.

    No number of rows takes the error below `least`, however steep the curve.
    """
    points = [*smaller, model]
    rows = np.array([model.table.family.rows_fitted(point.case.train_rows.mean()) for point in points])
    log_posterior = np.zeros(SHARES.shape)
    for point, fraction in zip(smaller, rows / rows[-1], strict=False):
        fall, se = model.gain_over(point)
        expected = model.val_error * (decline(SHARES, POWERS, fraction) - 1)
        with np.errstate(all="ignore"):
            log_posterior -= np.nan_to_num(((fall - expected) / np.hypot(se, MISFIT * fall)) ** 2) / 2

    slowest_first = np.argsort(-decline(SHARES, POWERS, AMPLE_GROWTH), axis=None)
    cumulative = np.cumsum(np.exp(log_posterior - log_posterior.max()).ravel()[slowest_first])
    chosen = slowest_first[np.searchsorted(cumulative, QUANTILES * cumulative[-1]), None]
    by_pace = np.maximum(model.val_error * decline(SHARES.ravel()[chosen], POWERS.ravel()[chosen], GROWTH), least)
    measured = [(each.table.train[each.cell], each.val_error, each.case.standard_error(each.losses)) for each in points]
    return _with_interval(by_pace, model, float(rows[-1]), Curve(rows, *np.transpose(measured)))


def level(model: Candidate) -> Forecaster:
    """For a model that gains nothing from more rows."""
    return _with_interval(np.full((len(PACES), len(GROWTH)), model.val_error), model, model.case.train_rows.mean())


def from_spectrum(model: Candidate, posterior: NoisePosterior, tuned: bool) -> Forecaster:
    """With about as many terms as rows, the error follows no power law. It may even rise, in a double descent."""
    rows, lam = float(model.case.train_rows.mean()), None if tuned else model.lam
    least, usual, most = posterior.quantiles(posterior.errors(lam, rows * GROWTH))
    # Near these rows, trust the folds over the theory.
    factor = (model.val_error / np.interp(1, GROWTH, usual)) ** np.minimum(1 / GROWTH, 1)
    by_pace = np.array([most * np.fmax(factor, 1), usual * factor, least * np.fmin(factor, 1)])
    return _with_interval(by_pace, model, rows)


def _with_interval(by_pace: np.ndarray, model: Candidate, rows: float, curve: Curve | None = None) -> Forecaster:
    """`by_pace` is (pace, size). The interval spans the paces, and allows for the error itself being unsure."""
    slow, usual, fast = model.val_error - by_pace[:, np.searchsorted(GROWTH, AMPLE_GROWTH)]
    with np.errstate(all="ignore"):
        gain_se = np.fmin(abs(np.divide(fast - slow, 2 * Z_90 * usual)), 1)
        doubt = np.fmin(np.divide(model.case.standard_error(model.losses), model.val_error), 1)
        # The two doubts are independent, so they add in squares.
        down, up = np.nan_to_num(np.log(np.array([by_pace.min(0), by_pace.max(0)]) / by_pace[1]))
        low, high = by_pace[1] * np.exp([-np.hypot(down, Z_90 * doubt), np.hypot(up, Z_UP * doubt)])
    return Forecaster(Forecast(rows * GROWTH, by_pace[1], low, high), rows, float(gain_se), curve)
