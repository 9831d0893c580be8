"""Try a gradient at one point, leaf by leaf: against autodiff, and then against finite differences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.gradient_check import finite_differences
from jaxbv.gradient_check.finite_differences import LEAST_WEIGHT, TINY, Point, Slope
from jaxbv.gradient_check.view import Comparison

SEED = 0
WORST_A_LEAF = 4  # of the entries that differ from autodiff, those that join a sample
DIRECTIONS = 2  # for each sampled leaf


@dataclass(frozen=True, eq=False)
class LeafTrial(Comparison):
    tolerance: np.ndarray  # each entry may be off by this, beyond the error of finite differences,
    share: float  # and by this share of itself
    resolution: float  # the most that one entry could be off and pass
    numeric_errors: tuple[float, ...] = ()  # of the entries that were measured
    kinks: tuple[int, ...] = ()  # the entries that have one
    autodiff_is_refuted: bool = False
    fails_both_checks: bool = False  # in some entry: against finite differences, and against autodiff if there is any


class Trial(NamedTuple):
    point: Point
    cost: float
    leaves: list[LeafTrial]
    lam: np.ndarray = np.zeros(())
    own_cost: LeafTrial | None = None  # the user's cost of the linear model, beside the right one

    @property
    def fails(self) -> bool:
        return any(leaf.fails for leaf in self.leaves)


def _excess(tested: Any, reference: Any, allowed: Any) -> Any:
    """The difference in units of what is allowed, so above 1 where it is too large. NaN is infinitely so."""
    excess = np.abs(tested - reference) / (allowed + TINY)
    return np.where(np.isfinite(tested), np.where(np.isfinite(reference), excess, 0), np.inf)


def against_autodiff(name: str, autodiff: Any, analytic: Any, tolerance: np.ndarray, share: float = 0.0) -> LeafTrial:
    """Either gradient may be None. One that is alone need only be finite."""
    given = {"autodiff": autodiff, "analytic": analytic}
    gradients = {kind: np.asarray(gradient, np.float64) for kind, gradient in given.items() if gradient is not None}
    tested = gradients["autodiff" if analytic is None else "analytic"]
    reference = gradients.get("autodiff", tested)
    allowed = tolerance + share * np.abs(reference)
    wrong = np.asarray(_excess(tested, reference, allowed) > 1)
    return LeafTrial(name, gradients, "autodiff", wrong, bool(wrong.any()), tolerance, share, float(np.max(allowed)))


@dataclass(frozen=True)
class Neighbourhood:
    """The cost around one point, where finite differences are taken."""

    cost: Callable[[Point], float]
    point: Point
    value: float  # of the cost at the point
    noise: float  # the most that rounding adds to it
    units: Point  # each entry's steps are shares of these
    expected: Point  # a first estimate that matches these slopes needs no better one
    rng: np.random.Generator

    def against_differences(self, place: int, leaf: LeafTrial, entries: np.ndarray) -> LeafTrial:
        """The trial of the leaf in that place, with these entries measured, and random directions through the rest."""
        tested, units = leaf.gradients[leaf.tested], self.units[place].ravel()
        autodiff = leaf.gradients.get("autodiff")
        suspects, unseen = [], 0.0
        if len(entries) < tested.size:
            reference = tested if autodiff is None else autodiff
            from_autodiff = _excess(tested, reference, leaf.tolerance + leaf.share * np.abs(reference))
            worst = np.argsort(-from_autodiff, axis=None)[:WORST_A_LEAF]
            searches = [self._search(place, leaf) for _ in range(DIRECTIONS)]
            suspects, unseen = [entry for found, _ in searches for entry in found], min(most for _, most in searches)
            entries = np.unique([*entries, *worst[leaf.wrong.flat[worst]], *suspects])

        slopes = [self._slope(place, [entry], units[[entry]]) for entry in entries]
        numeric, error = np.full(tested.shape, np.nan), np.full(tested.shape, np.nan)
        numeric.flat[entries] = [slope.value for slope in slopes] / units[entries]
        error.flat[entries] = [slope.error for slope in slopes] / units[entries]

        allowed = error + leaf.tolerance + leaf.share * np.abs(numeric)
        refuted = _excess(tested, numeric, allowed) > 1
        autodiff_is_refuted = autodiff is not None and bool(np.any(_excess(autodiff, numeric, allowed) > 1))
        trusts_autodiff = len(leaf.gradients) == 2 and not autodiff_is_refuted
        wrong = np.asarray(refuted | (leaf.wrong & trusts_autodiff))
        return replace(
            leaf,
            gradients=leaf.gradients | {"numeric": numeric},
            reference="autodiff" if trusts_autodiff else "numeric",
            wrong=wrong,
            fails=bool(wrong.any() or suspects),
            resolution=leaf.resolution
            if trusts_autodiff
            else float(max(unseen, np.max((allowed + error).flat[entries]))),
            numeric_errors=tuple(error.flat[entries]),
            kinks=tuple(entry for entry, slope in zip(entries, slopes, strict=True) if slope.is_kink),
            autodiff_is_refuted=autodiff_is_refuted,
            fails_both_checks=bool(np.any(refuted & (leaf.wrong | (autodiff is None)))),
        )

    def _slope(self, place: int, entries: Any, weights: np.ndarray) -> Slope:
        """When these entries of a leaf move by `weights`."""
        move = np.zeros(self.point[place].shape)
        move.flat[entries] = weights
        line = finite_differences.line_through(self.cost, self.point, {place: move})
        return finite_differences.slope(line, self.value, self.noise, self.expected[place].flat[entries] @ weights)

    def _search(self, place: int, leaf: LeafTrial) -> tuple[list[int], float]:
        """Move all of a leaf in a random direction. If the slope is not as expected, bisect down to one entry.

        Returns that entry, if any, and the most that one entry could be off without this direction showing it.
        """
        weights = (self.units[place] * finite_differences.direction(leaf.wrong.shape, self.rng)).ravel()

        def measure(entries: np.ndarray) -> tuple[bool, float]:
            slope = self._slope(place, entries, weights[entries])
            tested = leaf.gradients[leaf.tested].flat[entries] @ weights[entries]
            rounding = np.max(leaf.tolerance) * max(float(np.linalg.norm(weights[entries])), 1)
            allowed = slope.error + rounding + leaf.share * abs(slope.value)
            return bool(_excess(tested, slope.value, allowed) > 1), (allowed + slope.error) / LEAST_WEIGHT

        entries = np.arange(len(weights))
        is_wrong, unseen = measure(entries)
        while is_wrong and len(entries) > 1:
            first, second = np.array_split(entries, 2)
            entries = first if measure(first)[0] else second
        return [int(entries[0])] if is_wrong else [], unseen
