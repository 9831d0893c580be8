"""Numbers and phrases as people read them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import POISSON, SQUARED
from jaxbv.data.problem import Problem
from jaxbv.models.family import Models
from jaxbv.models.fitting import Choice
from jaxbv.text.messages import quoted

DIGITS = 3
NAMES_SHOWN = 5


class Unit(NamedTuple):
    """How errors are shown."""

    name: str
    is_root: bool = False  # whether it is RMSE, made from half the MSE

    def of(self, error: Any) -> Any:
        return np.sqrt(2 * np.maximum(error, 0)) if self.is_root else error

    def told(self, error: float) -> str:
        return f"{self.name} {figure(self.of(error))}"

    def change(self, before: float, after: float) -> str:
        """With digits enough to tell the two apart."""
        first, second = self.of(before), self.of(after)
        digits = DIGITS if figure(first) != figure(second) else DIGITS + 1
        return f"{self.name} {figure(first, digits)} → {figure(second, digits)}"

    def share_changed(self, before: float, after: float) -> str:
        """Such as "about 12% less error"."""
        with np.errstate(all="ignore"):
            share = np.round(100 * (np.divide(self.of(after), self.of(before)) - 1))
        if not share or not np.isfinite(share):
            return "about the same error" if np.isfinite(share) else "another error"
        return f"{'over 99' if share == -100 else f'about {abs(share):,.0f}'}% {'less' if share < 0 else 'more'} error"


def plain_unit(problem: Problem) -> Unit:
    """RMSE, log loss or the half deviance."""
    if problem.target.loss == POISSON:
        return Unit("half deviance")
    return Unit("RMSE", is_root=True) if problem.target.loss == SQUARED else Unit(problem.target.error_name)


def figure(value: float, digits: int = DIGITS) -> str:
    """With its trailing zeros, so that 4.00 beside 5.27 does not look like a guess."""
    if value == 0 or 999.5 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def percentages(parts: Sequence[float]) -> list[int]:
    """Whole numbers that sum to 100."""
    exact = 100 * np.array(parts) / sum(parts)
    whole = np.floor(exact).astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: 100 - whole.sum()]] += 1
    return whole.tolist()


def capitalised(phrase: str) -> str:
    """For the start of a sentence. λ stays as it is."""
    return phrase[0].upper() + phrase[1:] if phrase[0].isascii() else phrase


def listed(phrases: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def about_terms(mean: float) -> str:
    """A mean count of terms over the folds."""
    count = round(mean)
    return {0: "hardly any term" if mean else "no term", 1: "about 1 term"}.get(count, f"about {count:,} terms")


def penalty_name(l1_ratio: float) -> str:
    """Nothing for ridge, which goes without saying."""
    return {0: "", 1: "lasso"}.get(l1_ratio, f"elastic net (l1_ratio {l1_ratio:g})")  # type: ignore[call-overload]


def lam_of(problem: Problem, lam: float) -> str:
    """Such as "λ = 1", or "lasso λ = 1" where the penalty is no ridge."""
    return f"{penalty_name(problem.fitting.l1_ratio)} λ = {lam:g}".strip()


def model_name(choice: Choice) -> str:
    """Such as "degree 2 with λ = 1"."""
    label = choice.models.label()
    if choice.lam is not None:
        is_family = label == choice.family  # such as "spline", which has only one model
        label = f"{f'the {label} model' if is_family else label} with {lam_of(choice.problem, choice.lam)}"
    return label + after_a_trend(choice.models)


def after_a_trend(models: Models) -> str:
    return f" on what the trend in {quoted([models.family.trend])} leaves" if models.family.trend else ""


def columns_changed(kept: Sequence[str], dropped: Sequence[str], only: str, without: str) -> str:
    """By the shorter of the two lists."""
    is_kept_shorter = len(kept) < len(dropped)
    return f"{only if is_kept_shorter else without} {quoted(kept if is_kept_shorter else dropped, NAMES_SHOWN)}"
