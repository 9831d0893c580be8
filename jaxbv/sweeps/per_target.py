"""The best λ for each of several targets."""

from dataclasses import replace

import numpy as np

from jaxbv.models.fitting import Choice
from jaxbv.sweeps.errors import SweepErrors


def best(sweep: SweepErrors, rule: str) -> tuple[Choice, np.ndarray]:
    """The one degree that does best when each target has its own λ; those λ; and each target's error there."""
    errors, squares = sweep.target_val_error, sweep.extra("target_val_square")
    if errors is None:
        raise ValueError("per_target=True is for a sweep of several targets, whose y is (rows, targets).")
    size = sweep.best_index(rule)[2]
    # With the targets as its third axis, a sweep averages their folds and finds their standard errors.
    by_target = replace(
        sweep,
        val_error=np.moveaxis(errors[:, :, size], -1, 2),
        val_square=None if squares is None or sweep.val_square is None else np.moveaxis(squares[:, :, size], -1, 2),
    )
    is_usable = ~sweep.failed[:, :, size, None] & np.isfinite(by_target.mean_val)
    values = np.where(is_usable, by_target.mean_val, np.inf)  # (model, lam, target)
    lowest = values.argmin(1)[:, None]
    slack = np.take_along_axis(by_target.se, lowest, 1) if rule == "1se" else np.zeros(lowest.shape)
    least = values.min(1, keepdims=True)

    of_models = least.mean((1, 2))
    winner = int(np.argmin(of_models))
    near = np.flatnonzero(of_models <= of_models[winner] + slack[winner].mean() + sweep.resolution)
    row = int(near[np.argmin(sweep.models.values[near])])
    is_near = values[row] <= np.maximum(least[winner] + slack[winner], least[row])
    columns = np.where(is_near, sweep.lams[:, None], -1).argmax(0)  # (target,)
    chosen = np.take_along_axis(values[row], columns[None], 0)[0]
    return Choice(sweep.problem, sweep.models.one(row), sweep.lams[columns], float(chosen.mean())), chosen
