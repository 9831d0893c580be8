"""Name the larger removable part of the error, and give the evidence in plain sentences."""

from dataclasses import dataclass

import numpy as np

from jaxbv.analysis.diagnosis.parts import Z_90, Parts
from jaxbv.analysis.diagnosis.survey import Survey
from jaxbv.analysis.metrics import NAMED
from jaxbv.analysis.problem import Problem
from jaxbv.solvers.solution import Status
from jaxbv.tables.text import printable

# Shares of the error that can be removed: clearly little, clearly much, and the line midway between.
LITTLE, MUCH = 0.05, 0.20
LINE = (LITTLE + MUCH) / 2
FEWEST_ROWS = 15
HEADLINES = {
    "high_bias": "High bias: the model underfits",
    "high_variance": "High variance: the model overfits",
    "good_fit": "Good fit: little of the error can be removed",
    "inconclusive": "Inconclusive: the data cannot tell",
}
FLOOR_CAVEAT = (
    "That floor is only the best that these columns and polynomials allow: a missing feature looks like noise."
)


@dataclass(frozen=True)
class Verdict:
    name: str
    evidence: str
    scores: dict[str, float]
    baseline: dict[str, float]


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"


def in_plain_terms(problem: Problem, error: float) -> str:
    return f"RMSE {figure(np.sqrt(2 * error))}" if problem.target.classes is None else f"log loss {figure(error)}"


def judge(survey: Survey, parts: Parts) -> Verdict:
    own, problem = survey.own, survey.sweep.problem
    val, bias, variance = float(survey.val[own]), parts.bias(own), float(parts.variance[own])
    scores, baseline = _scores(survey), _constant_scores(problem)
    status = Status(survey.sweep.status[own].max())
    name, doubt = _name(survey, bias, variance, status)

    if problem.target.classes is None:
        told = [f"RMSE {figure(s['rmse'])}" for s in (scores, baseline)]
        told[0] += f" (in units of {printable(problem.target.name)})"
        constant = "always predicting the mean"
    else:
        told = [f"accuracy {s['accuracy']:.1%} and AUC {s['auc']:.3f}" for s in (scores, baseline)]
        constant = "always predicting the commonest class"
    sentences = [f"On rows it was not trained on, the model has {told[0]}, against {told[1]} for {constant}."]
    if val <= survey.sweep.resolution:
        sentences.append("That is an exact fit, to within rounding.")
    elif np.isfinite(val):
        sentences.append(
            f"Of its error, {bias / val:.0%} is bias, {variance / val:.0%} is variance and {parts.floor / val:.0%} is "
            f"the noise floor ({in_plain_terms(problem, parts.floor)})."
        )
    return Verdict(name, " ".join([*sentences, doubt or FLOOR_CAVEAT]), scores, baseline)


def _name(survey: Survey, bias: float, variance: float, status: Status) -> tuple[str, str]:
    """The verdict, and a sentence on what stands in its way."""
    problem, val = survey.sweep.problem, survey.val[survey.own]
    failure = "" if status == Status.CONVERGED else f"In some folds the model did not converge: {status.reason}."
    rows = np.count_nonzero(problem.data.w) + (np.count_nonzero(problem.validation.w) if problem.validation else 0)
    if status in (Status.STOPPED, Status.OVERFLOW, Status.FAILED):
        return "inconclusive", failure
    if val <= survey.sweep.resolution:
        return "good_fit", failure
    gain, se = survey.gain(survey.best)
    share, margin = (bias + variance) / val, Z_90 * se / val
    plain = gain / val > 0.9 and gain > se  # another model is ten times better
    if (rows < FEWEST_ROWS and not plain) or not np.isfinite(se):
        wanted = f"At least {2 * FEWEST_ROWS} rows" if np.isfinite(se) else "More validation rows or groups"
        return "inconclusive", f"There is too little data to tell bias from variance. {wanted} would settle it."
    if LINE <= share < MUCH and share - margin < 0:
        needed = rows * (margin / (LINE - LITTLE)) ** 2
        return "inconclusive", (
            f"Anything up to {min(share + margin, 1):.0%} of the error may be removable, or none of it: about "
            f"{figure(float(f'{needed:.2g}'))} rows would settle it."
        )
    if share < LINE:
        return "inconclusive" if failure else "good_fit", failure
    return "high_bias" if bias > variance else "high_variance", failure


def _scores(survey: Survey) -> dict[str, float]:
    sweep, error = survey.sweep, float(survey.val[survey.own])
    target, (_, y, w) = sweep.problem.target, sweep.problem.scored
    if target.classes is None:
        return {"error": error, "rmse": float(np.sqrt(2 * error))}
    scored = [(linear, sweep.splits.val(fold)) for fold, linear in survey.predictions.items()]
    pooled = [tuple(np.concatenate(part, axis=-1) for part in zip(*scored, strict=True))]
    scores = {"error": error}
    with np.errstate(all="ignore"):
        for name in ("accuracy", "auc"):
            # Folds' intercepts differ, which blurs a pooled AUC, so pool only where a fold lacks a class.
            for sets in (scored if name == "auc" and not sweep.splits.leaves_one_out else pooled, pooled):
                values = [NAMED[name].score(target, linear, y[rows], w[rows]) for linear, rows in sets]
                scores[name] = float(np.average(values, weights=[w[rows].sum() for _, rows in sets]))
                if np.isfinite(scores[name]):
                    break
    return scores


def _constant_scores(problem: Problem) -> dict[str, float]:
    (_, y, w), (_, held, weights) = problem.data, problem.scored
    if problem.target.classes is None:
        error = float(np.average((held - np.average(y, weights=w)) ** 2, weights=weights) / 2)
        return {"error": error, "rmse": float(np.sqrt(2 * error))}
    shares = np.bincount(y.astype(int), w) / w.sum()
    error = float(np.average(-np.log(shares[held.astype(int)]), weights=weights))
    return {"error": error, "accuracy": float(np.average(held == shares.argmax(), weights=weights)), "auc": 0.5}
