"""Where a new row may fall when it lies past the end of an input."""

import numpy as np

TAIL = 8  # rows at each end of an input, whose spacing tells how far out the next row may fall
STEPS = -np.log((np.arange(TAIL) + 0.5) / TAIL)  # quantiles of the exponential distribution
LONG = 4  # a tail is long where its end lies this many interquartile ranges from the median: 5.4 normal deviations
TREND_CORRELATION = 0.9  # of an input with time
HORIZON = 0.25  # of the time that the rows span
MOST_POWER = 1.0  # of a power tail. Beyond it the input would have no mean


def probes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outermost rows, moved past each input's end, (probe, input); and which are on a long tail, (probe,)."""
    found, is_far = [X[:0]], []
    for j, column in enumerate(X.T if len(X) > 2 * TAIL else ()):
        order = np.argsort(column, kind="stable")
        lower, median, upper = np.quantile(column, [0.25, 0.5, 0.75])
        for outer in (order[: TAIL + 1], order[: -TAIL - 2 : -1]):
            if len(np.unique(column[outer])) <= 2:  # a few fixed values have no tail
                continue
            reach = column[outer] - median
            is_long = abs(reach[0]) > LONG * (upper - lower)
            rows = X[outer[:-1]]
            rows[:, j] = median + (_power_tail(reach) if is_long else _exponential_tail(reach))
            found.append(rows)
            is_far += [is_long] * TAIL
    return np.concatenate(found), np.array(is_far, bool)


def later_rows(X: np.ndarray) -> np.ndarray:
    """For rows in time order: the last few, with each input that follows time carried on. Empty if none does."""
    time = np.linspace(-0.5, 0.5, len(X))
    rise = time @ X / (time @ time)  # over all the rows
    follows_time = np.abs(rise) * time.std() > TREND_CORRELATION * X.std(0)
    return X[-TAIL:] + HORIZON * rise * follows_time if follows_time.any() else X[:0]


def _exponential_tail(reach: np.ndarray) -> np.ndarray:
    return reach[0] + np.mean(reach[:-1] - reach[-1]) * STEPS


def _power_tail(reach: np.ndarray) -> np.ndarray:
    """Hill's estimate of the power."""
    logs = np.log(np.abs(reach[reach != 0]))
    return reach[0] * np.exp(min(np.mean(logs[:-1] - logs[-1]), MOST_POWER) * STEPS)
