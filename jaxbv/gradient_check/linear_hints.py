"""Name the slip in a wrong formula for the linear model, from its data term and its penalty taken apart."""

import math

import numpy as np

from jaxbv.core.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED
from jaxbv.gradient_check.linear_trials import Objective, Probes, Trial

SAME = 1e-6  # two costs within this share come from the same slip
INVERSE_LINKS = {LOGISTIC: "sigmoid", SOFTMAX: "softmax", POISSON: "exponential"}


def for_gradient(objective: Objective, probes: Probes) -> str:
    """A sentence for each slip that is recognised."""
    plain, heavy, m = probes.unpenalised, probes.heavy, len(objective.y)
    data_term, whole = plain.analytic, heavy.analytic
    if data_term is None or whole is None or not any(trial.wrong.any() for trial in probes):
        return (
            "The formula is right at a random θ, so look for an overflow, a lost digit or a special case at this one."
        )

    def data_term_is(expected: np.ndarray, factor: float = 1) -> bool:
        return bool(np.all(np.abs(data_term / factor - expected) <= plain.tolerance))

    def penalty_is(expected: np.ndarray, factor: float = 1) -> bool:
        penalty = (whole - data_term) / factor
        return bool(np.all(np.abs(penalty - expected) <= plain.tolerance + heavy.tolerance))

    penalty = heavy.autodiff - plain.autodiff
    for words, factor in _whole_slips(m).items():
        if data_term_is(plain.autodiff, factor) and penalty_is(penalty, factor):
            return words
    hints = []
    if not data_term_is(plain.autodiff):
        known = (words for words, slipped in _data_slips(objective, plain).items() if data_term_is(slipped))
        hints.append(next(known, "The data's term is wrong even at λ = 0."))
    if np.isfinite(data_term).all() and not penalty_is(penalty):
        known = (words for words, slipped in _penalty_slips(penalty, heavy, m).items() if penalty_is(slipped))
        hints.append(next(known, "The penalty's term is wrong: it should be (λ/m) θ, without θ[0]."))
    return " ".join(hints)


def _whole_slips(m: int) -> dict[str, float]:
    """The factor that each puts on the whole gradient."""
    return {
        "The formula is twice the gradient: the cost has a factor of 1/2.": 2,
        "The formula is half the gradient: it has 1/(2m) where 1/m belongs, since the 2 cancels.": 1 / 2,
        "The formula is not divided by m.": m,
        "The sign is reversed: the residual is h − y, not y − h, and the penalty's term is added.": -1,
    }


def _data_slips(objective: Objective, plain: Trial) -> dict[str, np.ndarray]:
    """The gradient at λ = 0 that each slip would give."""
    X1, y, m, right = objective.with_ones, objective.y, len(objective.y), plain.autodiff
    slips = {
        "The residual is reversed: it is h − y, not y − h.": -right,
        "The data's term is halved: it has 1/(2m) where 1/m belongs, since the 2 cancels.": right / 2,
        "The data's term is doubled: the cost has a factor of 1/2.": 2 * right,
        "The data's term is not divided by m.": m * right,
    }
    linear = X1 @ plain.theta
    if link := INVERSE_LINKS.get(objective.loss):
        slips[f"The formula leaves out the {link}: h is the {link} of Xθ, not Xθ itself."] = X1.T @ (linear - y) / m
    if objective.loss == SQUARED and np.isin(y, (0, 1)).all():
        sigmoid = (1 + np.tanh(linear / 2)) / 2
        words = 'The formula applies a sigmoid, but the loss is squared. Pass loss="logistic" if that was meant.'
        slips[words] = X1.T @ (sigmoid - y) / m
    return slips


def _penalty_slips(right: np.ndarray, heavy: Trial, m: int) -> dict[str, np.ndarray]:
    """The penalty's term that each slip would give."""
    with_intercept = right.copy()
    with_intercept[0] = np.mean(heavy.lam) * heavy.theta[0] / m
    return {
        "The formula penalises the intercept: θ[0] takes no λ term.": with_intercept,
        "The formula leaves out the penalty's term, (λ/m) θ.": 0 * right,
        "The penalty's term is off by a factor of 2.": 2 * right,
        "The penalty's term is halved: the 2 of λ/2m cancels.": right / 2,
        "The penalty's term is not divided by m.": m * right,
        "The penalty's term is subtracted, but should be added.": -right,
    }


def for_cost(objective: Objective, given: Trial, probes: Probes) -> str:
    """Empty unless the user gave a cost, and that is wrong somewhere."""
    failed = next((trial for trial in (given, *probes) if trial.cost_is_wrong), None)
    if failed is None:
        return ""
    start = "The" if failed is given else "At a random θ the"
    found = f"{start} function's cost is {failed.own_cost:.9g}, but should be {failed.cost:.9g}."
    return " ".join([found, *_cost_slips(objective, given, probes)])


def _cost_slips(objective: Objective, given: Trial, probes: Probes) -> list[str]:
    plain, heavy, m = probes.unpenalised, probes.heavy, len(objective.y)
    assert plain.own_cost is not None and heavy.own_cost is not None and given.own_cost is not None
    if not any(trial.cost_is_wrong for trial in probes):
        return ["It is right at a random θ, so look for an overflow or a log of 0 at this one."]

    def named(slips: dict[str, float], own: float, otherwise: str) -> str:
        return next((words for words, slipped in slips.items() if math.isclose(own, slipped, rel_tol=SAME)), otherwise)

    hints = []
    if plain.cost_is_wrong:
        offset = given.own_cost - given.cost
        data_slips = {
            "Its data's term is doubled: it lacks a factor of 1/2.": 2 * plain.cost,
            "Its data's term is halved: only the squared error takes a factor of 1/2.": plain.cost / 2,
            "Its data's term is not divided by m.": m * plain.cost,
            "Its data's term has the wrong sign.": -plain.cost,
            "It is off by a constant, which moves neither the gradient nor the minimum.": plain.cost + offset,
        }
        hints.append(named(data_slips, plain.own_cost, "Its data's term is wrong even at λ = 0."))
    penalty, own_penalty = heavy.cost - plain.cost, heavy.own_cost - plain.own_cost
    if math.isfinite(plain.own_cost) and not math.isclose(own_penalty, penalty, rel_tol=SAME):
        of_intercept = np.mean(heavy.lam) * np.sum(heavy.theta[0] ** 2) / (2 * m)
        penalty_slips = {
            "It leaves out the penalty. ": 0,
            "It penalises the intercept. ": penalty + of_intercept,
            "Its penalty is doubled. ": 2 * penalty,
            "Its penalty is not divided by m. ": m * penalty,
        }
        hints.append(named(penalty_slips, own_penalty, "") + "Its penalty should be (λ/2m) Σ θ², without θ[0].")
    return hints
