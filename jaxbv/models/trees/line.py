"""The ridge line that trees start from. It follows a trend past the range of the rows, which trees cannot."""

from dataclasses import dataclass

import numpy as np

from jaxbv.features.layout import Layout

LAM = 10.0
MOST_DEVIATIONS = 6.0  # a number is clipped this far from its mean, so that a wild value does bounded harm


@dataclass(frozen=True, eq=False)
class Line:
    mean: np.ndarray  # (input,): also what fills a gap
    gain: np.ndarray  # (input,): 1 / a number's standard deviation, 1 for an indicator, and 0 if it does not vary
    coef: np.ndarray  # (input,)
    intercept: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(row, input), with NaN in the gaps -> (row,)."""
        return _standardised(x, self.mean, self.gain) @ self.coef + self.intercept


def fit_line(x: np.ndarray, y: np.ndarray, w: np.ndarray, layout: Layout) -> Line:
    """x is (row, input), with NaN in the gaps."""
    from sklearn.linear_model import Ridge

    is_number = np.repeat(np.equal(layout, 0), np.maximum(layout, 1))
    mean, gain = np.zeros((2, x.shape[1]))
    for column, values in enumerate(x.T):
        is_known = ~np.isnan(values)
        known = values[is_known]
        if len(known) and (span := np.ptp(known)):
            mean[column] = np.average(known, weights=w[is_known])
            variance = np.average(((known - mean[column]) / span) ** 2, weights=w[is_known])  # no square overflows
            gain[column] = 1 / (span * np.sqrt(variance)) if is_number[column] else 1
    ridge = Ridge(alpha=LAM, copy_X=False).fit(_standardised(x, mean, gain), y, sample_weight=w)
    return Line(mean, gain, ridge.coef_, float(ridge.intercept_))


def _standardised(x: np.ndarray, mean: np.ndarray, gain: np.ndarray) -> np.ndarray:
    z_scores = x - mean
    z_scores *= gain
    z_scores[np.isnan(z_scores)] = 0
    return np.clip(z_scores, -MOST_DEVIATIONS, MOST_DEVIATIONS, out=z_scores)
