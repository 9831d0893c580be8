"""The scores that people quote: RMSE; or accuracy, AUC, and how well the rarest class is found."""

from collections.abc import Iterable

import numpy as np

from jaxbv.core.losses import LOGISTIC, POISSON, SQUARED
from jaxbv.data.problem import Problem
from jaxbv.grid.splits import Splits
from jaxbv.inputs.target import Target
from jaxbv.models.fitting import Outcome
from jaxbv.sweeps.metrics import METRICS

TOP_SHARES = {"recall_top_5": 0.05, "recall_top_10": 0.1, "recall_top_20": 0.2}  # of the rows, by probability


def scores_of(problem: Problem, seen: Outcome) -> dict[str, float]:
    """Of one model."""
    names = ("rmse",) if seen.target.classes is None else ("accuracy", "auc")
    with np.errstate(all="ignore"):
        named = {name: float(METRICS[name].score(seen)) for name in names}
    if seen.target.classes is not None:
        named |= _of_the_rarest(problem, seen)
    if seen.target.loss == LOGISTIC:
        named |= top_recalls(problem, seen.linear, seen.y, seen.w)
    return {"error": float(np.average(seen.losses, weights=seen.w))} | named


def validated_scores(problem: Problem, splits: Splits, error: float, linear: dict[int, np.ndarray]) -> dict[str, float]:
    """Of one model, from its validation error and each fold's linear predictions."""
    if problem.target.loss == SQUARED:
        return {"error": error, "rmse": float(np.sqrt(2 * error))}
    y, w = problem.scored.y, problem.scored.w

    def pooled(among: Iterable[int]) -> Outcome:
        rows = np.concatenate([splits.val(fold) for fold in among])
        predictions = np.concatenate([linear[fold] for fold in among], axis=-1)
        return Outcome(problem.target, predictions, np.full(len(rows), error), y[rows], w[rows])

    scores = scores_of(problem, pooled(linear)) | {"error": error}
    if splits.leaves_one_out or problem.target.classes is None:
        return scores
    # Folds' intercepts differ, which blurs a pooled AUC, so pool only where a fold lacks a class.
    by_fold = [pooled([fold]) for fold in linear]
    with np.errstate(all="ignore"):
        areas = [METRICS["auc"].score(seen) for seen in by_fold]
    auc = float(np.average(areas, weights=[seen.w.sum() for seen in by_fold]))
    return scores | {"auc": auc} if np.isfinite(auc) else scores


def constant_losses(target: Target, y: np.ndarray, w: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The losses on `held` of the best constant for y."""
    if target.loss == POISSON:
        log_mean = np.log(max(np.average(y, weights=w), np.finfo(float).tiny))
        return target.losses(np.full(len(held), log_mean), held)
    if target.classes is None:
        return (held - np.average(y, weights=w)) ** 2 / 2
    shares = np.bincount(y.astype(int), w, len(target.classes)) / w.sum()
    return -np.log(shares[held.astype(int)])


def constant_scores(problem: Problem, splits: Splits | None = None) -> dict[str, float]:
    """Of the best constant for all the rows or, given `splits`, for each fold's training rows."""
    losses, misses, weights = [], [], []
    for train, val in [(slice(None), slice(None))] if splits is None else splits:
        y, w, held = problem.data.y[train], problem.data.w[train], problem.scored.y[val]
        losses.append(constant_losses(problem.target, y, w, held))
        weights.append(problem.scored.w[val])
        if problem.target.classes is None:
            misses.append((held - np.average(y, weights=w)) ** 2)
        else:
            misses.append(held != np.bincount(y.astype(int), w).argmax())
    error, miss = (float(np.average(np.hstack(each), weights=np.hstack(weights))) for each in (losses, misses))
    if problem.target.classes is None:
        return {"error": error, "rmse": float(np.sqrt(miss))}
    return {"error": error, "accuracy": 1 - miss, "auc": 0.5}


def rarest_class(problem: Problem) -> int:
    return int(np.bincount(problem.data.y.astype(int), problem.data.w).argmin())


def top_recalls(problem: Problem, log_odds: np.ndarray, y: np.ndarray, w: np.ndarray) -> dict[str, float]:
    """Of two classes, the share of the rarer that is among the rows likeliest to be in it. Tied rows count in part."""
    rare = rarest_class(problem)
    rank = np.unique(-log_odds if rare else log_odds, return_inverse=True)[1]
    taken, caught = (np.append(0, np.bincount(rank, weights).cumsum()) for weights in (w, w * (y == rare)))
    if not caught[-1] or np.isnan(log_odds).any():
        return dict.fromkeys(TOP_SHARES, np.nan)
    return {name: float(np.interp(share * taken[-1], taken, caught) / caught[-1]) for name, share in TOP_SHARES.items()}


def most_surprising_first(seen: Outcome) -> np.ndarray:
    """The rows that have a prediction, by their loss. Under Poisson loss a weight is an exposure, and so counts too."""
    surprise = seen.losses * seen.w if seen.target.loss == POISSON else seen.losses
    rows = np.flatnonzero(~np.isnan(surprise) & (seen.w > 0))
    return rows[np.argsort(-surprise[rows], kind="stable")]


def confusion(seen: Outcome) -> np.ndarray:
    """(actual, predicted): the rows' weight."""
    assert seen.target.classes is not None
    table = np.zeros((len(seen.target.classes),) * 2)
    np.add.at(table, (seen.y.astype(int), seen.target.codes(seen.linear)), seen.w)
    return table


def _of_the_rarest(problem: Problem, seen: Outcome) -> dict[str, float]:
    """Precision is NaN where that class is never predicted."""
    table, rare = confusion(seen), rarest_class(problem)
    with np.errstate(all="ignore"):
        return {
            "recall": float(table[rare, rare] / table[rare].sum()),
            "precision": float(table[rare, rare] / table[:, rare].sum()),
        }
