"""The verdict, and the evidence for it, in plain sentences."""

import numpy as np

from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.verdict import Judgement
from jaxbv.solvers.solution import Status
from jaxbv.text.messages import printable
from jaxbv.views.words import figure, in_plain_terms

HEADLINES = {
    "high_bias": "High bias: the model underfits",
    "high_variance": "High variance: the model overfits",
    "good_fit": "Good fit: little of the error can be removed",
    "inconclusive": "Inconclusive: the data cannot tell",
}
FLOOR_CAVEAT = (
    "That floor is only the best that these columns and polynomials allow: a missing feature looks like noise."
)


def headline(found: Findings) -> str:
    return f"{HEADLINES[found.verdict]} (degree {found.degree}, λ = {found.lam:g})"


def evidence(found: Findings) -> str:
    return " ".join(filter(None, [_beside_a_constant(found), _shares(found), _doubt(found.judgement) or FLOOR_CAVEAT]))


def _beside_a_constant(found: Findings) -> str:
    target = found.problem.target
    if target.classes is None:
        own, constant = (f"RMSE {figure(scores['rmse'])}" for scores in (found.scores, found.baseline))
        own, guess = f"{own} (in units of {printable(target.name)})", "the mean"
    else:
        own, constant = (f"accuracy {s['accuracy']:.1%} and AUC {s['auc']:.3f}" for s in (found.scores, found.baseline))
        guess = "the commonest class"
    return f"On rows it was not trained on, the model has {own}, against {constant} for always predicting {guess}."


def _shares(found: Findings) -> str:
    error = found.val_error
    if error <= found.survey.sweep.resolution:
        return "That is an exact fit, to within rounding."
    if not np.isfinite(error):
        return ""
    return (
        f"Of its error, {found.bias2 / error:.0%} is bias, {found.variance / error:.0%} is variance and "
        f"{found.noise / error:.0%} is the noise floor ({in_plain_terms(found.problem, found.noise)})."
    )


def _doubt(judgement: Judgement) -> str:
    """What stands in the verdict's way."""
    rows = figure(float(f"{judgement.rows_needed:.2g}"))
    too_little = "There is too little data to tell bias from variance."
    if judgement.doubt == "few rows":
        return f"{too_little} At least {rows} rows would settle it."
    if judgement.doubt == "few validation rows":
        return f"{too_little} More validation rows or groups would settle it."
    if judgement.doubt == "wide margin":
        return (
            f"Anything up to {judgement.most_removable:.0%} of the error may be removable, or none of it: about "
            f"{rows} rows would settle it."
        )
    if judgement.status != Status.CONVERGED:
        return f"In some folds the model did not converge: {judgement.status.reason}."
    return ""
