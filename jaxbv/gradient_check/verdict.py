"""Judge a gradient by its trials: at the given point, and at random ones where no mistake can hide."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from jaxbv.gradient_check.result import Counterexample, GradientCheck
from jaxbv.gradient_check.trials import LeafTrial, Trial
from jaxbv.gradient_check.view import Comparison

ROOTS = ("params", "θ")  # the names of a bare array
MOST_NAMED = 1000  # wrong entries of one leaf


def deciding_trial(given: Trial, others: Sequence[Trial]) -> Trial:
    """The given point's, unless that hides a mistake or is at a kink."""
    if not all(np.isfinite(leaf.pair[0]).all() for leaf in given.leaves):
        return given
    for other in others:
        pairs = zip(given.leaves, other.leaves, strict=True)
        if any(there.fails and not here.fails for here, there in pairs) or is_at_a_kink(given, other):
            return other
    return given


def is_at_a_kink(given: Trial, other: Trial) -> bool:
    """Whether `other` must stand in for the given point, which it can only if finite differences checked it too."""
    # Kinks can cancel, as in relu(x) − relu(−x). One then shows only in autodiff and finite differences disagreeing.
    is_disputed = given.fails and not other.fails and not any(leaf.fails_both_checks for leaf in given.leaves)
    return "numeric" in other.leaves[0].gradients and (is_disputed or any(leaf.kinks for leaf in given.leaves))


def result(
    given: Trial, deciding: Trial, rebuild: Callable[[list[Any]], Any], *, loss: str, hint: str, notes: list[str]
) -> GradientCheck:
    """`rebuild` makes a pytree like the user's, from an array for each leaf."""

    def tree(trial: Trial, kind: str) -> Any:
        return rebuild([leaf.gradients[kind] for leaf in trial.leaves]) if kind in trial.leaves[0].gradients else None

    counterexample = None
    if deciding is not given and deciding.fails:
        gradients = tree(deciding, "autodiff"), tree(deciding, "analytic")
        counterexample = Counterexample(rebuild(deciding.point), deciding.lam, *gradients)
    return GradientCheck(
        cost=given.cost,
        autodiff=tree(given, "autodiff"),
        analytic=tree(given, "analytic"),
        numeric=tree(given, "numeric"),
        wrong=_wrong_entries(deciding.leaves),
        hint=hint,
        loss=loss,
        leaves=[{field.name: getattr(leaf, field.name) for field in fields(Comparison)} for leaf in deciding.leaves],
        notes=notes,
        counterexample=counterexample,
        own_cost=float(given.own_cost.pair[0]) if given.own_cost else None,
        resolution=max(leaf.resolution for leaf in deciding.leaves),
    )


def _wrong_entries(leaves: list[LeafTrial]) -> list[Any]:
    """A bare array's indices, which are tuples unless it is a vector. Otherwise names."""
    if leaves[0].name in ROOTS and leaves[0].wrong.ndim and leaves[0].wrong.any():
        return [at[0] if len(at) == 1 else tuple(at) for at in np.argwhere(leaves[0].wrong).tolist()]
    names = []
    for leaf in filter(lambda leaf: leaf.fails, leaves):
        names += [leaf.entry_name(entry) for entry in np.flatnonzero(leaf.wrong)[:MOST_NAMED].tolist()] or [leaf.name]
    return names
