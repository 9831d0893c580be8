"""Say how the gradient of any function was checked, and what is wrong with it."""

import math

import numpy as np

from jaxbv.gradient_check.trials import LeafTrial, Trial
from jaxbv.gradient_check.verdict import is_at_a_kink
from jaxbv.gradient_check.view import ROWS_SHOWN
from jaxbv.text.messages import printable

COARSEST = 0.05  # of the largest entry. With a larger error, finite differences would pass anything
SAME, EXPLAINED = 1e-3, 0.05  # a slip is named if it leaves this share of the gradient, and this share of the error
TOO_ROUGH = "The cost is too rough for finite differences to tell anything. Work it out in float64."

KINK = "The cost has a kink at this point, where no one gradient is right."
PASSES_ONLY_HERE = (
    "The given point passed, but a random one nearby did not. Either the given point hides a mistake, or the function "
    "ignores its params, or it holds only on a set of points, such as the symmetric matrices. In that last case, pass "
    "random_points=False to judge the given point alone."
)
HIDES_A_MISTAKE = "This point hides a mistake, or the function ignores its params."


def notes(given: Trial, deciding: Trial) -> list[str]:
    if deciding is given:
        return _method(given.leaves)
    reason = HIDES_A_MISTAKE if given.fails else PASSES_ONLY_HERE
    return [*_method(deciding.leaves), f"{KINK if is_at_a_kink(given, deciding) else reason} At a random point nearby:"]


def _method(leaves: list[LeafTrial]) -> list[str]:
    if "autodiff" not in leaves[0].gradients:
        lines = ["JAX cannot differentiate this cost, so it is checked by finite differences alone."]
    elif leaves[0].tested == "autodiff":
        lines = ["Autodiff is compared with finite differences."]
    else:
        lines = ["Your gradient is compared with autodiff and with finite differences."]
        if names := printable(", ".join(leaf.name for leaf in leaves if leaf.reference == "numeric")):
            lines.append(f"Autodiff itself differs from finite differences in {names}, so they decide.")
    measured, total = sum(len(leaf.numeric_errors) for leaf in leaves), sum(leaf.wrong.size for leaf in leaves)
    if measured < total:
        lines.append(f"Finite differences took {measured:,} of {total:,} entries, and random directions through all.")
    return lines


def hint(deciding: Trial, nearby: Trial | None) -> str:
    failing = [leaf for leaf in deciding.leaves if leaf.fails]
    if not failing:
        return TOO_ROUGH if _is_too_rough((nearby or deciding).leaves) else ""
    sentences = [f"The gradient of {printable(leaf.name)} {_slip(leaf)}." for leaf in failing[:ROWS_SHOWN]]
    if failing[0].tested == "autodiff":
        sentences.append("That gradient is autodiff's, so look for a custom derivative, a stop_gradient or a where.")
    if not nearby and any(leaf.kinks for leaf in failing):
        sentences.append(KINK)
    if nearby and not nearby.fails:
        sentences.append("It is right at a random point nearby, so look for a special case at this one.")
    return "\n".join(sentences)


def _is_too_rough(leaves: list[LeafTrial]) -> bool:
    """Whether finite differences were the only reference, and could tell nothing."""
    if {"analytic", "autodiff"} <= set(leaves[0].gradients):
        return False
    errors = np.concatenate([leaf.numeric_errors for leaf in leaves])
    largest = max(np.abs(np.nan_to_num(leaf.pair)).max() for leaf in leaves)
    return bool(largest) and bool(np.median(errors) > COARSEST * largest)


def _slip(leaf: LeafTrial) -> str:
    (tested, reference), wrong = leaf.pair, leaf.wrong
    if not wrong.any():
        return "is wrong along a random direction, by too little in any one entry to name it"
    if not np.isfinite(tested).all():
        return "holds NaN or infinity"
    known, count = np.isfinite(reference), int(wrong.sum())
    where = f"in {count:,} of its {wrong.size:,} entries" if count < wrong.size else "throughout"
    if not known.all():
        where = f"in {count:,} of the {known.sum():,} entries that were measured"
    allowed = min(SAME * np.abs(tested[known]).max(), EXPLAINED * np.abs(tested - reference)[wrong].max())

    def is_like(slipped: np.ndarray, entries: np.ndarray) -> bool:
        return bool(np.abs(tested - slipped)[entries].max() <= allowed)

    if tested.ndim == 2 and tested.shape == tested.T.shape and is_like(reference.T, known.T):
        return "is transposed"
    if not tested[wrong].any():
        return f"is 0 {where}, but should not be"
    if is_like(-reference, wrong):
        return f"has the wrong sign {where}"
    with np.errstate(all="ignore"):
        factor = float(np.median(tested[wrong] / reference[wrong]))
    if count > 1 and math.isfinite(factor) and is_like(factor * reference, wrong):
        digits = 4 + max(0, -math.ceil(math.log10(abs(factor - 1))))  # so that 1.0004 is not shown as 1
        return f"is {factor:.{digits}g} times what it should be {where}"
    return f"is wrong {where}"
