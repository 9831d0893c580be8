"""Paired comparisons of validation losses."""

from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis.case import Case

Z_90 = 1.645  # standard errors to either end of a 90% interval
SURE = 2  # standard errors


class Losses(NamedTuple):
    """Of one model."""

    error: float
    by_row: np.ndarray  # (scored row,): NaN for a row that no fold scores


class Gain(NamedTuple):
    """A fall in validation error, and its standard error."""

    value: float
    se: float

    def is_sure(self, error: float) -> bool:
        """A few huge losses make a fall to under half of `error` uncertain in size, but not in sign."""
        return self.value > SURE * self.se or self.value > error / 2


def gain(case: Case, before: Losses, after: Losses) -> Gain:
    with np.errstate(invalid="ignore"):
        return Gain(before.error - after.error, standard_error(case, before.by_row - after.by_row))


def standard_error(case: Case, by_row: np.ndarray) -> float:
    """Of the weighted mean of the values that are not NaN, from the spread between blocks of rows."""
    w = np.where(np.isnan(by_row), 0, case.weights)
    with np.errstate(all="ignore"):
        sums, weights = np.bincount(case.blocks, np.where(w > 0, w * by_row, 0)), np.bincount(case.blocks, w)
        count, total = np.count_nonzero(weights), weights.sum()
        deviations = sums - weights * sums.sum() / total
        return float(np.linalg.norm(deviations) / total * np.sqrt(np.divide(count, count - 1)))


def correction(case: Case, by_row: np.ndarray, reference: Losses) -> np.ndarray:
    """What to add to errors that were measured on some of the rows, for those rows being easier or harder than all.

    It is the regression estimator of survey sampling, with the losses of `reference` as the auxiliary variable.
    `by_row` is (..., row).
    """
    rows = np.flatnonzero(~np.isnan(by_row).all(tuple(range(by_row.ndim - 1))) & np.isfinite(reference.by_row))
    share = case.weights[rows] / case.weights[rows].sum()
    with np.errstate(all="ignore"):
        mean = reference.by_row[rows] @ share
        centred = reference.by_row[rows] - mean
        slope = by_row[..., rows] @ (centred * share) / (centred**2 @ share)
        # Beyond this slope, the correction could exceed the error itself.
        steepest = by_row[..., rows] @ share / mean
        return np.nan_to_num(np.clip(slope, 0, steepest) * (reference.error - mean))
