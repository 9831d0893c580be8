"""Measure the gradient of any function, leaf by leaf: at the given point, and at a random one near it.

The second point has no kink, and none of the zeros and ones behind which a mistake can hide.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.gradient_check import finite_differences
from jaxbv.gradient_check.finite_differences import Slope
from jaxbv.gradient_check.user_function import Point, UserFunction
from jaxbv.gradient_check.view import Comparison

SEED = 0
NUDGES = (0.1, 1e-3)  # of each entry. The second is for a cost that is not finite that far away
LEAST_WEIGHT = 0.5  # of an entry in a random direction, where the greatest is 1

# With more entries than this, finite differences take a sample. Autodiff sees them all, so it needs fewer.
MOST_ENTRIES, MOST_BESIDE_AUTODIFF = 1000, 200
SAMPLED, FEWEST_A_LEAF, WORST_A_LEAF = 100, 4, 4
DIRECTIONS = 2  # for each sampled leaf

TOLERANCE = 1e-5  # of an entry
# Of a leaf's largest entry, since a small one may be what is left of large terms:
LEAF_TOLERANCE, SINGLE_LEAF_TOLERANCE = 1e-9, 1e-4
TREE_TOLERANCE = 1e-3  # times those, of the largest entry of all, for a leaf whose gradient is 0
SINGLE_NOISE = 1e-10  # a cost with more noise than this share was not worked out in float64


@dataclass(frozen=True, eq=False)
class LeafTrial(Comparison):
    numeric_errors: np.ndarray  # of the entries that were measured
    has_kink: bool
    fails_both_checks: bool  # in some entry: against finite differences, and against autodiff if there is any
    resolution: float | None  # the most that one entry could be off and pass


def run(function: UserFunction, tries_nearby: bool) -> tuple[float, list[LeafTrial], list[LeafTrial], Point]:
    """The cost, the trials at the given point and at the one nearby, and that point."""
    rng, start = np.random.default_rng(SEED), function.start
    value = function.cost(start)
    if not np.isfinite(value):
        raise ValueError(f"cost(params) is {value}, so it has no gradient there. Check it at another point.")
    with np.errstate(all="ignore"):  # a step may leave the cost's domain
        nearby = _nearby(function, rng) if tries_nearby else []
        moves = {leaf: _direction(at.shape, rng) * np.abs(at) for leaf, at in enumerate(nearby or start)}
        noise = finite_differences.measured_noise(function.line(nearby or start, moves))
        if abs(function.cost(start) - value) > SINGLE_LEAF_TOLERANCE * abs(value):
            raise ValueError("cost(params) gave two values for the same params. Fix its random key, mask or batch.")
        here, there = (_Trial(function, point, noise, rng).leaves() if point else [] for point in (start, nearby))
    return value, here, there, nearby


def _direction(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return np.asarray(rng.choice([-1.0, 1.0], shape) * rng.uniform(LEAST_WEIGHT, 1, shape))


def _nearby(function: UserFunction, rng: np.random.Generator) -> Point:
    """Each entry keeps its sign. Zeros take either, unless the cost is then not finite."""
    sizes = [np.where(at == 0, np.abs(at).max() or 1, np.abs(at)) for at in function.start]
    for nudge in NUDGES:
        for signed in (np.asarray, np.abs):
            moves = [nudge * size * signed(_direction(size.shape, rng)) for size in sizes]
            point = [np.asarray(at + move) for at, move in zip(function.start, moves, strict=True)]
            if np.isfinite(function.cost_or_nan(point)):
                return point
    return []


class _Trial:
    """The measurements at one point."""

    def __init__(self, function: UserFunction, point: Point, noise: float, rng: np.random.Generator) -> None:
        self.function, self.point, self.rng = function, point, rng
        self.value = function.cost(point)
        self.noise = finite_differences.noise_bound(self.value, noise)
        self.analytic, self.autodiff = function.gradient(point), function.autodiff(point)
        tested = self.analytic or self.autodiff
        if tested is None:
            raise ValueError(
                "JAX cannot differentiate this cost, so there is no gradient to check. Pass gradient=, or write the "
                "cost with jax.numpy."
            )
        self.tested = [leaf.astype(np.float64) for leaf in tested]
        is_single = any(leaf.dtype.kind == "f" and leaf.itemsize < point[0].itemsize for leaf in tested)
        share = SINGLE_LEAF_TOLERANCE if is_single or self.noise > SINGLE_NOISE * abs(self.value) else LEAF_TOLERANCE
        largest = np.array([np.abs(leaf[np.isfinite(leaf)]).max(initial=0) for leaf in self.autodiff or self.tested])
        self.rounding = share * (largest + TREE_TOLERANCE * largest.max())  # (leaf,)

    def leaves(self) -> list[LeafTrial]:
        return [self._leaf(leaf) for leaf in range(len(self.point))]

    def _allowed(self, leaf: int, reference: Any, error: Any = 0.0) -> Any:
        return error + TOLERANCE * np.abs(reference) + self.rounding[leaf] + np.finfo(float).tiny

    def _excess(self, leaf: int, tested: Any, reference: Any, error: Any = 0.0) -> Any:
        """The difference in units of what is allowed, so above 1 where it is too large. NaN is infinitely so."""
        excess = np.abs(tested - reference) / self._allowed(leaf, reference, error)
        return np.where(np.isfinite(tested), np.where(np.isfinite(reference), excess, 0), np.inf)

    def _along(self, leaf: int, entries: Any, weights: np.ndarray) -> tuple[float, Slope]:
        """The slope when these entries of a leaf move by `weights`: by the tested gradient, and as measured."""
        move = np.zeros(self.point[leaf].shape)
        move.flat[entries] = weights
        expected = float(self.tested[leaf].flat[entries] @ weights)
        line = self.function.line(self.point, {leaf: move})
        return expected, finite_differences.slope(line, self.value, self.noise, expected)

    def _leaf(self, leaf: int) -> LeafTrial:
        tested, units = self.tested[leaf], np.maximum(np.abs(self.point[leaf]).ravel(), 1)  # steps are shares of these
        gradients = {} if self.autodiff is None else {"autodiff": self.autodiff[leaf]}
        gradients |= {} if self.analytic is None else {"analytic": tested}
        from_autodiff = self._excess(leaf, tested, gradients.get("autodiff", tested))
        entries, suspects, unseen = self._sample(leaf), [], 0.0
        if len(entries) < tested.size:
            worst = np.argsort(-from_autodiff, axis=None)[:WORST_A_LEAF]
            searches = [self._search(leaf, units) for _ in range(DIRECTIONS)]
            suspects, unseen = [entry for found, _ in searches for entry in found], min(most for _, most in searches)
            entries = np.unique([*entries, *worst[from_autodiff.flat[worst] > 1], *suspects])

        slopes = [self._along(leaf, [entry], units[[entry]])[1] for entry in entries]
        numeric, error = np.full(tested.shape, np.nan), np.full(tested.shape, np.nan)
        numeric.flat[entries] = [slope.value for slope in slopes] / units[entries]
        error.flat[entries] = [slope.error for slope in slopes] / units[entries]

        refuted, unlike_autodiff = self._excess(leaf, tested, numeric, error) > 1, from_autodiff > 1
        trusts_autodiff = len(gradients) == 2 and (self._excess(leaf, gradients["autodiff"], numeric, error) <= 1).all()
        wrong = refuted | (unlike_autodiff & trusts_autodiff)
        resolution = max(unseen, (self._allowed(leaf, tested, 2 * error)).flat[entries].max())
        return LeafTrial(
            name=self.function.names[leaf],
            gradients=gradients | {"numeric": numeric},
            reference="autodiff" if trusts_autodiff else "numeric",
            wrong=np.asarray(wrong),
            fails=bool(wrong.any() or suspects),
            numeric_errors=error.flat[entries],
            has_kink=any(slope.is_kink for slope in slopes),
            fails_both_checks=bool(np.any(refuted & (unlike_autodiff | (self.autodiff is None)))),
            resolution=float(self._allowed(leaf, tested).max() if trusts_autodiff else resolution),
        )

    def _sample(self, leaf: int) -> np.ndarray:
        """The entries to measure one by one."""
        size, total = self.point[leaf].size, sum(array.size for array in self.point)
        if total <= (MOST_ENTRIES if self.autodiff is None else MOST_BESIDE_AUTODIFF):
            return np.arange(size)
        return self.rng.choice(size, min(size, max(SAMPLED // len(self.point), FEWEST_A_LEAF)), replace=False)

    def _search(self, leaf: int, units: np.ndarray) -> tuple[list[int], float]:
        """Move all of a leaf in a random direction. If the slope is not as expected, bisect down to one entry.

        Returns that entry, if any, and the most that one entry could be off without this direction showing it.
        """
        weights = units * _direction(units.shape, self.rng)

        def measure(entries: np.ndarray) -> tuple[bool, float]:
            expected, slope = self._along(leaf, entries, weights[entries])
            rounding = self.rounding[leaf] * max(float(np.linalg.norm(weights[entries])) - 1, 0)
            is_wrong = self._excess(leaf, expected, slope.value, slope.error + rounding) > 1
            return bool(is_wrong), self._allowed(leaf, slope.value, 2 * slope.error + rounding) / LEAST_WEIGHT

        entries = np.arange(len(weights))
        is_wrong, unseen = measure(entries)
        while is_wrong and len(entries) > 1:
            first, second = np.array_split(entries, 2)
            entries = first if measure(first)[0] else second
        return [int(entries[0])] if is_wrong else [], unseen
