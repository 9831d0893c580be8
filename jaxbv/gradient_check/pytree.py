"""The verdict on the gradient of any function, from its trials at the given point and at a random one nearby."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxbv.gradient_check.pytree_trials import LeafTrial
from jaxbv.gradient_check.result import Counterexample, GradientCheck
from jaxbv.gradient_check.user_function import ROOT, Point
from jaxbv.gradient_check.view import ROWS_SHOWN, indices
from jaxbv.text.messages import printable

MOST_NAMED = 1000  # wrong entries of one leaf
COARSEST = 0.05  # of the largest entry. With a larger error, finite differences would pass anything
SAME, EXPLAINED = 1e-3, 0.05  # a slip is named if it leaves this share of the gradient, and this share of the error
TOO_ROUGH = "The cost is too rough for finite differences to tell anything. Work it out in float64."

KINK = "The cost has a kink at this point, where no one gradient is right."
PASSES_ONLY_HERE = (
    "The given point passed, but a random one nearby did not. Either the given point hides a mistake, or the function "
    "ignores its params, or it holds only on a set of points, such as the symmetric matrices. In that last case, pass "
    "random_points=False to judge the given point alone."
)

Leaves = list[LeafTrial]


def judge(
    cost: float, given: Leaves, nearby: Leaves, nearby_point: Point, rebuild: Callable[[list[Any]], Any]
) -> GradientCheck:
    """`nearby` is empty if no point nearby was tried. `rebuild` makes a pytree like the user's."""

    def tree(leaves: Leaves, name: str) -> Any:
        return rebuild([leaf.gradients[name] for leaf in leaves]) if name in leaves[0].gradients else None

    deciding, reason = given, _why_nearby_decides(given, nearby)
    counterexample = None
    if reason:
        deciding = nearby
    if reason and _fails(nearby):
        gradients = tree(nearby, "autodiff"), tree(nearby, "analytic")
        counterexample = Counterexample(rebuild(nearby_point), np.zeros(()), *gradients)
    resolutions = [leaf.resolution for leaf in deciding if leaf.resolution is not None]
    return GradientCheck(
        cost=cost,
        autodiff=tree(given, "autodiff"),
        analytic=tree(given, "analytic"),
        numeric=tree(given, "numeric"),
        wrong=_wrong_entries(deciding),
        hint=_hint(deciding, nearby),
        loss="custom",
        comparisons=list(deciding),
        notes=[*_method(deciding), *([f"{reason} At a random point nearby:"] if reason else [])],
        counterexample=counterexample,
        resolution=max(resolutions, default=None),
    )


def _fails(leaves: Leaves) -> bool:
    return any(leaf.fails for leaf in leaves)


def _why_nearby_decides(given: Leaves, nearby: Leaves) -> str:
    """Empty if the verdict rests on the given point."""
    if not nearby or not all(np.isfinite(leaf.pair[0]).all() for leaf in given):
        return ""
    # Kinks can cancel, as in relu(x) − relu(−x). One then shows only in autodiff and finite differences disagreeing.
    is_disputed = _fails(given) and not _fails(nearby) and not any(leaf.fails_both_checks for leaf in given)
    if is_disputed or any(leaf.has_kink for leaf in given):
        return KINK
    if _fails(nearby) and not _fails(given):
        return PASSES_ONLY_HERE
    if any(there.fails and not here.fails for here, there in zip(given, nearby, strict=True)):
        return "This point hides a mistake, or the function ignores its params."
    return ""


def _wrong_entries(leaves: Leaves) -> list[Any]:
    if leaves[0].name == ROOT and leaves[0].wrong.ndim and leaves[0].wrong.any():
        return indices(leaves[0].wrong)
    names = []
    for leaf in filter(lambda leaf: leaf.fails, leaves):
        names += [leaf.entry_name(entry) for entry in np.flatnonzero(leaf.wrong)[:MOST_NAMED]] or [leaf.name]
    return names


def _method(leaves: Leaves) -> list[str]:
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


def _hint(deciding: Leaves, nearby: Leaves) -> str:
    failing = [leaf for leaf in deciding if leaf.fails]
    if not failing:
        return TOO_ROUGH if _is_too_rough(nearby or deciding) else ""
    sentences = [f"The gradient of {printable(leaf.name)} {_slip(leaf)}." for leaf in failing[:ROWS_SHOWN]]
    if failing[0].tested == "autodiff":
        sentences.append("That gradient is autodiff's, so look for a custom derivative, a stop_gradient or a where.")
    if not nearby and any(leaf.has_kink for leaf in failing):
        sentences.append(KINK)
    if nearby and not _fails(nearby):
        sentences.append("It is right at a random point nearby, so look for a special case at this one.")
    return "\n".join(sentences)


def _is_too_rough(leaves: Leaves) -> bool:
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
