"""Validation scores other than the error itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxbv.grid.splits import Splits
from jaxbv.inputs.target import Target
from jaxbv.study.problem import Data, Problem
from jaxbv.text.messages import quoted


class Outcome(NamedTuple):
    """Some models' predictions for some rows, beside the truth."""

    target: Target
    linear: np.ndarray  # (..., row) or (..., class, row)
    losses: np.ndarray  # (..., row)
    y: np.ndarray  # encoded
    w: np.ndarray


class Reading(NamedTuple):
    """How to read a metric's scores."""

    higher_is_better: bool
    is_root: bool = False  # of a mean, so that folds are averaged by their squares


@dataclass(frozen=True)
class Metric:
    score: Callable[[Outcome], np.ndarray]  # one for each model
    for_classes: bool | None  # None for a user's function, which may be either
    reading: Reading
    needs_spread: bool = False  # undefined on a fold of one row
    of_targets: Callable[[np.ndarray, Data, Splits], np.ndarray] | None = None  # from the errors, (..., fold, target)


def _mse(seen: Outcome) -> np.ndarray:
    return (seen.target.response(seen.linear) - seen.y) ** 2 @ seen.w / seen.w.sum()


def _rmse(seen: Outcome) -> np.ndarray:
    return np.sqrt(_mse(seen))


def _mae(seen: Outcome) -> np.ndarray:
    return np.abs(seen.target.response(seen.linear) - seen.y) @ seen.w / seen.w.sum()


def _r2(seen: Outcome) -> np.ndarray:
    y, w = seen.y, seen.w
    variance = np.average((y - np.average(y, weights=w)) ** 2, weights=w) if np.ptp(y) else np.nan
    return 1 - _mse(seen) / variance


def _accuracy(seen: Outcome) -> np.ndarray:
    return (seen.target.codes(seen.linear) == seen.y) @ seen.w / seen.w.sum()


def _log_loss(seen: Outcome) -> np.ndarray:
    return seen.losses @ seen.w / seen.w.sum()


def _area(score: np.ndarray, positive: np.ndarray, w: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, with ties counted as half."""
    rank = np.unique(score, return_inverse=True)[1]
    wins, losses = np.bincount(rank, w * positive), np.bincount(rank, w * ~positive)
    return wins @ (np.cumsum(losses) - losses / 2) / (wins.sum() * losses.sum())


def _auc(seen: Outcome) -> np.ndarray:
    """Above two classes, the mean of each class against the rest."""
    target, linear, _, y, w = seen
    assert target.classes is not None
    if len(target.classes) == 2:
        return np.apply_along_axis(_area, -1, linear, y == 1, w)
    p = target.probabilities(linear)
    return np.mean([np.apply_along_axis(_area, -1, p[..., k, :], y == k, w) for k in np.unique(y).astype(int)], axis=0)


def _mse_of_targets(errors: np.ndarray, scored: Data, splits: Splits) -> np.ndarray:
    return 2 * errors.mean(-1)


def _rmse_of_targets(errors: np.ndarray, scored: Data, splits: Splits) -> np.ndarray:
    return np.sqrt(2 * errors.mean(-1))


def _r2_of_targets(errors: np.ndarray, scored: Data, splits: Splits) -> np.ndarray:
    """The mean of each target's own."""

    def variance(rows: np.ndarray) -> np.ndarray:
        share, y = scored.w[rows] / scored.w[rows].sum(), scored.y[rows] - scored.y[rows[0]]
        return share @ (y - share @ y) ** 2

    with np.errstate(all="ignore"):
        variances = np.array([variance(splits.val(fold)) for fold in range(len(splits))])
        return 1 - np.mean(2 * errors / np.where(variances > 0, variances, np.nan), axis=-1)


LOWER, HIGHER = Reading(higher_is_better=False), Reading(higher_is_better=True)
METRICS = {
    "mse": Metric(_mse, for_classes=False, reading=LOWER, of_targets=_mse_of_targets),
    "rmse": Metric(_rmse, for_classes=False, reading=LOWER._replace(is_root=True), of_targets=_rmse_of_targets),
    "mae": Metric(_mae, for_classes=False, reading=LOWER),
    "r2": Metric(_r2, for_classes=False, reading=HIGHER, needs_spread=True, of_targets=_r2_of_targets),
    "accuracy": Metric(_accuracy, for_classes=True, reading=HIGHER),
    "auc": Metric(_auc, for_classes=True, reading=HIGHER, needs_spread=True),
    "log_loss": Metric(_log_loss, for_classes=True, reading=LOWER),
}


def _users_metric(function: Callable[..., float], problem: Problem) -> Metric:
    classes, weighted = problem.target.classes, bool(np.ptp(problem.scored.w))

    def labelled(y: np.ndarray) -> np.ndarray:
        return y if classes is None else classes[y.astype(int)]

    def score(seen: Outcome) -> np.ndarray:
        target, linear, _, y, w = seen
        predictions, extra = target.response(linear), {"sample_weight": w} if weighted else {}
        sound = np.isfinite(linear).reshape(*predictions.shape[:-1], -1).all(-1)
        scores = np.full(sound.shape, np.nan)
        for cell in map(tuple, np.argwhere(sound)):
            scores[cell] = function(labelled(y), predictions[cell], **extra)
        return scores

    # Which way is better shows in what it gives a perfect prediction.
    y = labelled(np.sort(problem.scored.y))
    extra = {"sample_weight": np.ones(len(y))} if weighted else {}
    try:
        return Metric(score, None, Reading(bool(function(y, y, **extra) > function(y, y[::-1], **extra))))
    except TypeError as error:
        wanted = "(y, prediction, sample_weight=...), since the rows have weights" if weighted else "(y, prediction)"
        raise ValueError(f"A metric must be a function {wanted}. Calling it gave: {error}") from error


def name_of(metric: Any) -> str:
    return metric if isinstance(metric, str) else getattr(metric, "__name__", type(metric).__name__)


def resolve(metrics: Any, problem: Problem, splits: Splits) -> dict[str, Metric]:
    """From names, functions (y, prediction) -> number, or a dictionary of either."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if not isinstance(metrics, Mapping):
        listed = list(dict.fromkeys(metrics or ()))
        metrics = {name_of(metric): metric for metric in listed}
        if len(metrics) < len(listed):
            raise ValueError("Two metrics have the same name. Pass a dictionary from names to functions.")
    for_classes, resolved = problem.target.classes is not None, {}
    suitable = [name for name, metric in METRICS.items() if metric.for_classes == for_classes]
    of_targets = [name for name, metric in METRICS.items() if metric.of_targets]
    for name, metric in metrics.items():
        if problem.target.names and metric not in of_targets:
            raise ValueError(
                f"With several targets, the metrics are {quoted(of_targets)}. For others, sweep one target."
            )
        if not callable(metric) and metric not in suitable:
            loss = problem.target.loss.name
            raise ValueError(f"The metric {metric!r} is unknown for {loss} loss. Use {quoted(suitable)} or a function.")
        resolved[name] = _users_metric(metric, problem) if callable(metric) else METRICS[metric]
        if resolved[name].needs_spread and splits.val_rows.max() == 1:
            raise ValueError(
                f"The metric {metric!r} has no meaning on a fold of one row. Use larger folds, as in cv=5."
            )
    return resolved
