"""Validation scores other than the error itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.grid.splits import Splits
from jaxbv.inputs.target import Target
from jaxbv.models.fitting import Outcome
from jaxbv.solvers.ridge.moments import correlation
from jaxbv.sweeps import scorers
from jaxbv.text.messages import quoted


class Reading(NamedTuple):
    """How to read a metric's scores."""

    higher_is_better: bool
    is_root: bool = False  # of a mean, so that folds are averaged by their squares


@dataclass(frozen=True)
class Metric:
    score: Callable[[Outcome], np.ndarray]  # one for each model
    for_classes: bool | None  # None for a user's function, which may be either
    reading: Reading
    needs_two_rows: bool = False  # in a fold
    of_targets: Callable[[np.ndarray, Rows, Splits], np.ndarray] | None = None  # from `extra`, (..., fold, target)
    extra: str = "target_val_error"


def _mse(outcome: Outcome) -> np.ndarray:
    return (outcome.target.response(outcome.linear) - outcome.y) ** 2 @ outcome.w / outcome.w.sum()


def _rmse(outcome: Outcome) -> np.ndarray:
    return np.sqrt(_mse(outcome))


def _mae(outcome: Outcome) -> np.ndarray:
    return np.abs(outcome.target.response(outcome.linear) - outcome.y) @ outcome.w / outcome.w.sum()


def _variance(y: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Along axis 0. Exactly 0 for a constant, and NaN for fewer than two rows that count."""
    y, w = y[w > 0], w[w > 0]
    if len(w) < 2:
        return np.full(y.shape[1:], np.nan)
    share, shifted = w / w.sum(), y - y[0]
    return share @ (shifted - share @ shifted) ** 2


def _explained(mse: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """R². As in scikit-learn, a constant target gets 1 if it is predicted exactly, and otherwise 0."""
    with np.errstate(all="ignore"):
        return 1 - np.where(variance == 0, np.sign(np.abs(mse)), mse / variance)


def _r2(outcome: Outcome) -> np.ndarray:
    return _explained(_mse(outcome), _variance(outcome.y, outcome.w))


def _correlation(outcome: Outcome) -> np.ndarray:
    """Pearson's, of the predictions with y."""
    share, p = outcome.w / outcome.w.sum(), outcome.target.response(outcome.linear)
    p, y = p - p[..., :1], outcome.y - outcome.y[0]  # so that a constant is exactly 0
    return correlation(*(values @ share for values in (p, p**2, p * y, y, y**2)))


def _accuracy(outcome: Outcome) -> np.ndarray:
    return (outcome.target.codes(outcome.linear) == outcome.y) @ outcome.w / outcome.w.sum()


def _log_loss(outcome: Outcome) -> np.ndarray:
    return outcome.losses @ outcome.w / outcome.w.sum()


def _brier(outcome: Outcome) -> np.ndarray:
    """The squared error of the probabilities: of the second class, or above two classes summed over them all."""
    target, linear, _, y, w = outcome
    probabilities = target.probabilities(linear)
    classes = probabilities.shape[-2]
    squares = (probabilities - (y == np.arange(classes)[:, None])) ** 2
    return (squares[..., 1, :] if classes == 2 else squares.sum(-2)) @ w / w.sum()


def _roc_area(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, with ties counted as half."""
    return positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum())


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The precision at each threshold, weighted by the recall that is gained there."""
    positives, negatives = positives[::-1], negatives[::-1]
    precision = np.cumsum(positives) / np.cumsum(positives + negatives)
    return precision @ positives / positives.sum()


def _of_ranking(summary: Callable[[np.ndarray, np.ndarray], float], outcome: Outcome) -> np.ndarray:
    """`summary` of the weights of the positive and the negative rows at each distinct score, lowest first.

    Above two classes, it is the mean of each class against the rest.
    """
    target, linear, _, y, w = outcome
    assert target.classes is not None

    def of_class(scores: np.ndarray, label: int) -> float:
        if np.isnan(scores).any():
            return np.nan
        rank = np.unique(scores, return_inverse=True)[1]
        return summary(np.bincount(rank, w * (y == label)), np.bincount(rank, w * (y != label)))

    if len(target.classes) == 2:
        return np.apply_along_axis(of_class, -1, linear, 1)
    probabilities, labels = target.probabilities(linear), np.unique(y).astype(int)
    return np.mean([np.apply_along_axis(of_class, -1, probabilities[..., k, :], k) for k in labels], axis=0)


def _mse_of_targets(errors: np.ndarray, scored: Rows, splits: Splits) -> np.ndarray:
    return 2 * errors.mean(-1)


def _rmse_of_targets(errors: np.ndarray, scored: Rows, splits: Splits) -> np.ndarray:
    return np.sqrt(2 * errors.mean(-1))


def _r2_of_targets(errors: np.ndarray, scored: Rows, splits: Splits) -> np.ndarray:
    """The mean of the targets' R²."""
    variances = [_variance(scored.y[rows], scored.w[rows]) for rows in map(splits.val, range(len(splits)))]
    return _explained(2 * errors, np.array(variances)).mean(-1)


def _correlation_of_targets(correlations: np.ndarray, scored: Rows, splits: Splits) -> np.ndarray:
    """The mean over the targets that have one. A constant target has none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(correlations, -1) / np.isfinite(correlations).sum(-1)


LOWER, HIGHER = Reading(higher_is_better=False), Reading(higher_is_better=True)
CORRELATION = Metric(
    _correlation,
    for_classes=False,
    reading=HIGHER,
    needs_two_rows=True,
    of_targets=_correlation_of_targets,
    extra="target_correlation",
)
METRICS = {
    "mse": Metric(_mse, for_classes=False, reading=LOWER, of_targets=_mse_of_targets),
    "rmse": Metric(_rmse, for_classes=False, reading=LOWER._replace(is_root=True), of_targets=_rmse_of_targets),
    "mae": Metric(_mae, for_classes=False, reading=LOWER),
    "r2": Metric(_r2, for_classes=False, reading=HIGHER, needs_two_rows=True, of_targets=_r2_of_targets),
    "correlation": CORRELATION,
    "accuracy": Metric(_accuracy, for_classes=True, reading=HIGHER),
    "auc": Metric(partial(_of_ranking, _roc_area), for_classes=True, reading=HIGHER, needs_two_rows=True),
    "average_precision": Metric(
        partial(_of_ranking, _average_precision), for_classes=True, reading=HIGHER, needs_two_rows=True
    ),
    "brier": Metric(_brier, for_classes=True, reading=LOWER),
    "log_loss": Metric(_log_loss, for_classes=True, reading=LOWER),
}


def _users_metric(function: Callable[..., float], problem: Problem) -> Metric:
    """From a metric (y, prediction) or a scorer (estimator, X, y)."""
    target, is_weighted = problem.target, bool(np.ptp(problem.scored.w))
    scorer = function if scorers.is_scorer(function) else scorers.scorer_of(function, target)
    estimator = scorers.estimator_for(target)

    def labels(y: np.ndarray) -> np.ndarray:
        return y if target.classes is None else target.classes[y.astype(int)]

    def call(function: Callable[..., float], *arguments: Any, w: np.ndarray) -> float:
        try:
            return function(*arguments, **({"sample_weight": w} if is_weighted else {}))
        except (TypeError, AttributeError) as error:
            weights = " It must take sample_weight= too, since the rows have weights." if is_weighted else ""
            raise ValueError(
                f"A metric must be a function (y, prediction), or a scorer (estimator, X, y) that suits "
                f"{target.loss.name} loss.{weights} Calling it gave: {error}"
            ) from error

    def score(outcome: Outcome) -> np.ndarray:
        y, scores = labels(outcome.y), np.full(outcome.losses.shape[:-1], np.nan)
        for cell in np.ndindex(scores.shape):
            if np.isfinite(outcome.linear[cell]).all():
                scores[cell] = call(scorer, estimator, scorers.ValidationRows(outcome.linear[cell]), y, w=outcome.w)
        return scores

    if scorer is function:
        higher_is_better = True
    elif name := scorers.sklearn_name(function):
        higher_is_better = not name.endswith(scorers.LOWER_IS_BETTER)
    else:  # which way is better shows in what it gives a perfect prediction
        y, w = labels(np.sort(problem.scored.y)), np.ones_like(problem.scored.w)
        higher_is_better = bool(call(function, y, y, w=w) > call(function, y, y[::-1], w=w))
    return Metric(score, None, Reading(higher_is_better))


def name_of(metric: Any) -> str:
    if isinstance(metric, str):
        return metric
    if hasattr(metric, "_score_func"):  # scikit-learn's scorers have no name but their metric's
        return ("neg_" if metric._sign < 0 else "") + name_of(metric._score_func)
    return getattr(metric, "__name__", type(metric).__name__)


def check_names(names: list[Any], target: Target) -> None:
    suitable = [name for name, metric in METRICS.items() if metric.for_classes == (target.classes is not None)]
    for name in (name for name in names if name not in suitable):
        loss = target.loss.name
        raise ValueError(
            f"The metric {name!r} is unknown for {loss} loss. Use {quoted(suitable)} or, in Python, a function."
        )


def resolve(metrics: Any, problem: Problem, splits: Splits) -> dict[str, Metric]:
    """From names, functions (y, prediction) -> number and scorers, or a dictionary of them."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if not isinstance(metrics, Mapping):
        listed = list(dict.fromkeys(metrics or ()))
        metrics = {name_of(metric): metric for metric in listed}
        if len(metrics) < len(listed):
            raise ValueError("Two metrics have the same name. Pass a dictionary from names to functions.")
    resolved = {}
    of_targets = [name for name, metric in METRICS.items() if metric.of_targets]
    for name, metric in metrics.items():
        if problem.target.names and metric not in of_targets:
            raise ValueError(
                f"With several targets, the metrics are {quoted(of_targets)}. For others, sweep one target."
            )
        check_names([] if callable(metric) else [metric], problem.target)
        resolved[name] = _users_metric(metric, problem) if callable(metric) else METRICS[metric]
        if resolved[name].needs_two_rows and splits.val_rows.max() == 1:
            raise ValueError(
                f"The metric {metric!r} has no meaning on a fold of one row. Use larger folds, as in cv=5."
            )
    return resolved
