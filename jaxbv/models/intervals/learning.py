"""Summarise a model's out-of-fold residuals, and what its rows cannot show: far values and new categories."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.structure import joint_codes
from jaxbv.models.intervals.factors import Residuals
from jaxbv.models.intervals.summary import NORMAL, NewValue, Reach

QUANTILES = 49
PROBED_ROWS = 500  # that are predicted as if their category were new
SMALL_COUNT = 10  # a mean. Larger counts are as good as any amount


def are_whole(y: np.ndarray) -> bool:
    return bool(y.min() >= 0 and not (y % 1).any())


def are_small_counts(y: np.ndarray) -> bool:
    return bool(are_whole(y) and 0 < y.mean() <= SMALL_COUNT)


def quantiles_of(residuals: Residuals, is_symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """Normal scores, and the quantiles there.

    The kth lowest of n independent values is put at k / (n + 1), which is the chance that a new value is lower still.
    """
    values, w = residuals.values, residuals.w
    count = len(values) / max(residuals.design_effect(values), residuals.design_effect(residuals.sizes - 1))
    if is_symmetric:
        values, w = np.append(values, -values), np.append(w, w)
    order = np.argsort(values)
    levels = (count * (np.cumsum(w[order]) - w[order] / 2) / w.sum() + 0.5) / (count + 1)
    reach = NORMAL.inv_cdf((count + 0.5) / (count + 1.5))
    scores = np.linspace(-reach, reach, QUANTILES)
    return scores, np.interp([NORMAL.cdf(score) for score in scores], levels, values[order])


def reaches(problem: Problem, columns: Sequence[str]) -> Iterator[Reach]:
    """Of these columns of numbers."""
    for name in columns:
        values = problem.data.source.take(np.flatnonzero(problem.data.w), problem.encoder.value_inputs([name]))
        if span := float(np.ptp(values)):
            mean, deviation = float(values.mean()), span * float((values / span).std())  # no square overflows
            below, above = (float(np.ceil(abs(end - mean) / deviation)) for end in (values.min(), values.max()))
            yield Reach(name, mean - below * deviation, mean + above * deviation, deviation)


def new_values(
    problem: Problem, columns: Sequence[str], predict: Callable[[np.ndarray], np.ndarray]
) -> Iterator[NewValue]:
    """A new category's effect is one more draw from those of the known ones. `predict` is on the residuals' scale."""
    if not columns:
        return
    encoder, data = problem.encoder, problem.data.take(np.flatnonzero(problem.data.w))
    units = np.arange(len(data)) if data.units is None or data.is_time_ordered else data.units
    rows = np.random.default_rng(0).permutation(len(data))[:PROBED_ROWS]
    predicted = predict(data.source.stored(rows))
    for name in columns:
        entry, inputs = encoder.names.index(name), encoder.value_inputs([name])
        codes = encoder.category_codes(entry, data.source.take(columns=inputs)) + 1
        first_rows = np.unique(joint_codes(codes, units), return_index=True)[1]
        is_shared = np.bincount(codes[first_rows]) > 1  # one unit's own value was new in its fold already
        as_new = data.source.stored(rows)  # a copy
        np.asarray(as_new)[:, inputs] = encoder.new_value(entry)
        variance = np.mean(is_shared[codes[rows]] * (predict(as_new) - predicted) ** 2)
        count = len(np.unique(codes))  # of few effects, the mean and the spread are unsure, as in Student's t
        yield NewValue(name, float(np.sqrt(variance * (count + 1) / max(count - 3, 1 / 2))))
