"""Name the slip in a wrong formula for the linear model, from its data term and its penalty taken apart."""

from typing import Any

import numpy as np

from jaxbv.core.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, Loss
from jaxbv.gradient_check.trials import LeafTrial, Trial, against_autodiff

SAME = 1e-6  # two values within this share come from the same slip
INVERSE_LINKS = {LOGISTIC: "sigmoid", SOFTMAX: "softmax", POISSON: "exponential"}
NOT_SMOOTH = "Autodiff differs from finite differences, so the loss is not smooth here, or it overflows."


def _is_like(term: LeafTrial, slipped: Any) -> bool:
    return bool(np.all(np.abs(term.pair[0] - slipped) <= term.tolerance + SAME * np.abs(slipped)))


def _slip(term: LeafTrial, slips: dict[str, Any], otherwise: str) -> str:
    """`slips` has the value that each would give the term."""
    return next((words for words, slipped in slips.items() if _is_like(term, slipped)), otherwise)


def _penalty(unpenalised: LeafTrial, heavy: LeafTrial) -> LeafTrial:
    """What λ added to a gradient, or to a cost."""
    own, right = np.subtract(heavy.pair, unpenalised.pair)
    return against_autodiff("penalty", right, own, unpenalised.tolerance + heavy.tolerance)


def where_it_shows(probe: Trial) -> str:
    lam = "one λ a column" if probe.lam.ndim else f"λ = {probe.lam:.6g}"
    theta = np.array2string(probe.point[0].ravel(), precision=4, separator=", ", threshold=8)
    return f"The given point passed, but it hides a mistake, which shows with {lam} at the random θ = {theta}:"


def for_gradient(X1: np.ndarray, y: np.ndarray, loss: Loss, probes: list[Trial]) -> list[str]:
    """A sentence for each slip that is recognised."""
    if not any(probe.fails for probe in probes):
        return [
            "The formula is right at a random θ, so look for an overflow, a lost digit or a special case at this one."
        ]
    (data,), heavy, m = probes[0].leaves, probes[-1], len(y)
    (theta,), penalty = heavy.point, _penalty(data, heavy.leaves[0])
    for words, factor in _whole_slips(m).items():
        if all(_is_like(term, factor * term.pair[1]) for term in (data, penalty)):
            return [words]
    hints = []
    if data.fails:
        hints.append(
            _slip(data, _data_slips(X1, y, loss, theta, data.pair[1]), "The data's term is wrong even at λ = 0.")
        )
    if penalty.fails and np.isfinite(data.pair[0]).all():
        right, of_intercept = penalty.pair[1], np.mean(heavy.lam) * theta[:1] / m
        slips = {
            "The formula penalises the intercept: θ[0] takes no λ term.": np.concatenate([of_intercept, right[1:]]),
            "The formula leaves out the penalty's term, (λ/m) θ.": 0,
            "The penalty's term is off by a factor of 2.": 2 * right,
            "The penalty's term is halved: the 2 of λ/2m cancels.": right / 2,
            "The penalty's term is not divided by m.": m * right,
            "The penalty's term is subtracted, but should be added.": -right,
        }
        hints.append(_slip(penalty, slips, "The penalty's term is wrong: it should be (λ/m) θ, without θ[0]."))
    return hints


def _whole_slips(m: int) -> dict[str, float]:
    """The factor that each puts on the whole gradient."""
    return {
        "The formula is twice the gradient: the cost has a factor of 1/2.": 2,
        "The formula is half the gradient: it has 1/(2m) where 1/m belongs, since the 2 cancels.": 1 / 2,
        "The formula is not divided by m.": m,
        "The sign is reversed: the residual is h − y, not y − h, and the penalty's term is added.": -1,
    }


def _data_slips(X1: np.ndarray, y: np.ndarray, loss: Loss, theta: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """The gradient at λ = 0 that each slip would give."""
    m = len(y)
    slips = {
        "The residual is reversed: it is h − y, not y − h.": -right,
        "The data's term is halved: it has 1/(2m) where 1/m belongs, since the 2 cancels.": right / 2,
        "The data's term is doubled: the cost has a factor of 1/2.": 2 * right,
        "The data's term is not divided by m.": m * right,
    }
    linear = X1 @ theta
    if link := INVERSE_LINKS.get(loss):
        slips[f"The formula leaves out the {link}: h is the {link} of Xθ, not Xθ itself."] = X1.T @ (linear - y) / m
    if loss == SQUARED and np.isin(y, (0, 1)).all():
        sigmoid = (1 + np.tanh(linear / 2)) / 2
        words = 'The formula applies a sigmoid, but the loss is squared. Pass loss="logistic" if that was meant.'
        slips[words] = X1.T @ (sigmoid - y) / m
    return slips


def for_cost(m: int, given: Trial, probes: list[Trial]) -> list[str]:
    """Empty unless the user's cost is wrong somewhere."""
    here, *elsewhere = costs = [trial.own_cost for trial in (given, *probes) if trial.own_cost]
    failed = next((cost for cost in costs if cost.fails), None)
    if failed is None:
        return []
    start = "The" if failed is here else "At a random θ the"
    hints = [f"{start} function's cost is {failed.pair[0]:.9g}, but should be {failed.pair[1]:.9g}."]
    if not any(cost.fails for cost in elsewhere):
        return [*hints, "It is right at a random θ, so look for an overflow or a log of 0 at this one."]
    data, penalty, heavy = elsewhere[0], _penalty(elsewhere[0], elsewhere[-1]), probes[-1]
    if data.fails:
        right, offset = data.pair[1], np.subtract(*here.pair)
        slips = {
            "Its data's term is doubled: it lacks a factor of 1/2.": 2 * right,
            "Its data's term is halved: only the squared error takes a factor of 1/2.": right / 2,
            "Its data's term is not divided by m.": m * right,
            "Its data's term has the wrong sign.": -right,
            "It is off by a constant, which moves neither the gradient nor the minimum.": right + offset,
        }
        hints.append(_slip(data, slips, "Its data's term is wrong even at λ = 0."))
    if np.isfinite(data.pair[0]) and not _is_like(penalty, penalty.pair[1]):
        right, of_intercept = penalty.pair[1], np.mean(heavy.lam) * np.sum(heavy.point[0][0] ** 2) / (2 * m)
        slips = {
            "It leaves out the penalty. ": 0,
            "It penalises the intercept. ": right + of_intercept,
            "Its penalty is doubled. ": 2 * right,
            "Its penalty is not divided by m. ": m * right,
        }
        hints.append(_slip(penalty, slips, "") + "Its penalty should be (λ/2m) Σ θ², without θ[0].")
    return hints
