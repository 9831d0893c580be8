"""The scores that people quote: RMSE, or accuracy and AUC."""

from collections.abc import Iterable

import numpy as np

from jaxbv.grid.splits import Splits
from jaxbv.study.metrics import METRICS, Outcome
from jaxbv.study.problem import Problem


def scores_of(seen: Outcome) -> dict[str, float]:
    """Of one model."""
    names = ("rmse",) if seen.target.classes is None else ("accuracy", "auc")
    with np.errstate(all="ignore"):
        named = {name: float(METRICS[name].score(seen)) for name in names}
    return {"error": float(np.average(seen.losses, weights=seen.w))} | named


def validated_scores(problem: Problem, splits: Splits, error: float, linear: dict[int, np.ndarray]) -> dict[str, float]:
    """Of one model, from its validation error and each fold's linear predictions."""
    if problem.target.classes is None:
        return {"error": error, "rmse": float(np.sqrt(2 * error))}
    _, y, w = problem.scored

    def score(name: str, among: Iterable[int]) -> float:
        rows = np.concatenate([splits.val(fold) for fold in among])
        pooled = np.concatenate([linear[fold] for fold in among], axis=-1)
        with np.errstate(all="ignore"):
            return float(METRICS[name].score(Outcome(problem.target, pooled, np.zeros(0), y[rows], w[rows])))

    # Folds' intercepts differ, which blurs a pooled AUC, so pool only where a fold lacks a class.
    auc = np.nan
    if not splits.leaves_one_out:
        weights = [w[splits.val(fold)].sum() for fold in linear]
        auc = float(np.average([score("auc", [fold]) for fold in linear], weights=weights))
    return {
        "error": error,
        "accuracy": score("accuracy", linear),
        "auc": auc if np.isfinite(auc) else score("auc", linear),
    }


def constant_scores(problem: Problem) -> dict[str, float]:
    (_, y, w), (_, held, weights) = problem.data, problem.scored
    if problem.target.classes is None:
        error = float(np.average((held - np.average(y, weights=w)) ** 2, weights=weights) / 2)
        return {"error": error, "rmse": float(np.sqrt(2 * error))}
    shares = np.bincount(y.astype(int), w) / w.sum()
    error = float(np.average(-np.log(shares[held.astype(int)]), weights=weights))
    return {"error": error, "accuracy": float(np.average(held == shares.argmax(), weights=weights)), "auc": 0.5}
