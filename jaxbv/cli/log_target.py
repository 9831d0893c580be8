"""`--log-target`: check that the target has a logarithm, and suggest one where it clearly helps."""

import math

import numpy as np
import pandas as pd

from jaxbv.core.losses import POISSON
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.target import Target
from jaxbv.runtime import programs
from jaxbv.runtime.scope import precision
from jaxbv.solvers.ridge import moments
from jaxbv.tables.notices import rows_named
from jaxbv.text.messages import quoted
from jaxbv.views.words import figure

LEAST_SKEW = 1
LEAST_GAIN = 0.1  # of the mean absolute error, in the target's own units
FEWEST_ROWS, MOST_ROWS, MOST_INPUTS = 50, 4000, 1000  # of the trial, which must cost next to nothing
TRIAL_LAM = 10
TRIAL_FOLDS = 5
LEAST_FACTOR = 1.5  # from there on, a miss is told as a factor, not in percent


def check(y: pd.Series, target: Target) -> None:
    if target.classes is not None:
        raise ValueError(f"{quoted([y.name])} holds classes, which have no logarithm. Leave out --log-target.")
    if target.loss == POISSON:
        raise ValueError("Poisson loss fits the logarithm of the mean already. Leave out --log-target.")
    if (y <= 0).any():
        raise ValueError(
            f"--log-target needs a positive target, but {quoted([y.name])} is 0 or less in "
            f"{rows_named(y.index[y <= 0])}. Leave the option out. For counts, pass --loss poisson."
        )


def explanation(name: str, error: float) -> str:
    """What the best model's error, half the MSE of the logarithm, means in the target's own units."""
    rmse = math.sqrt(2 * error)
    factor = math.exp(rmse)
    miss = (
        f"about {figure(100 * (factor - 1), 2)}%" if factor < LEAST_FACTOR else f"a factor of about {figure(factor, 2)}"
    )
    return (
        f"Every error here is of the logarithm of {quoted([name])}: RMSE {figure(rmse)} is a typical miss of {miss}. "
        "Predictions are written in its own units."
    )


def suggestion(X: pd.DataFrame, y: pd.Series) -> list[str]:
    """A note, if the target has a long tail and a line for its logarithm predicts the target itself clearly better."""
    if len(y) < FEWEST_ROWS or y.min() <= 0 or not y.skew() > LEAST_SKEW:
        return []
    step = math.ceil(len(y) / MOST_ROWS)
    sample, values = X.iloc[::step], y.to_numpy(float)[::step]
    encoder = Encoder.learn(sample, fills=True).with_gaps(sample, np.ones(len(sample)))
    if len(encoder.owners) > MOST_INPUTS:
        return []
    matrix = encoder.matrix(sample)
    plain, logged = _held_out_line(matrix, values), _held_out_line(matrix, np.log(values))
    with np.errstate(all="ignore"):  # an exact line leaves nothing to gain
        gain = 1 - np.abs(np.exp(logged) - values).mean() / np.abs(plain - values).mean()
    if not gain >= LEAST_GAIN:
        return []
    return [
        f"Try --log-target: {quoted([y.name])} has a long tail, and a line for its logarithm misses by {gain:.0%} less "
        "on average."
    ]


def _held_out_line(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's ridge prediction from the other folds. `fit` would add most of a second of compiling to a hint."""
    table = np.column_stack([y, X / np.where(X.std(0) > 0, X.std(0), 1)])
    fold_of, predictions = np.arange(len(y)) % TRIAL_FOLDS, np.empty_like(y)
    for fold in range(TRIAL_FOLDS):
        is_held = fold_of == fold
        mean = table[~is_held].mean(0)
        train = table[~is_held] - mean
        with precision(np.float64):
            (slopes,) = programs.call(moments.solve, train.T @ train, np.array([TRIAL_LAM], float), tridiagonal=False)
        predictions[is_held] = mean[0] + (table[is_held] - mean)[:, 1:] @ slopes
    # Within the target's range, or one outlying input would decide the matter through the exponential.
    return predictions.clip(y.min(), y.max())
