"""Try the gradient of any function of a pytree: at the given point, and at a random one near it.

The second point has no kink, and none of the zeros and ones behind which a mistake can hide.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbv.study import slopes
from jaxbv.study.slopes import Gauge, Slope
from jaxbv.study.tree_function import Point, TreeFunction

SEED = 0
NUDGES = (0.1, 1e-3)  # of each entry. The second is for a cost that is not finite that far away

# With more entries than this, finite differences take a sample. Autodiff sees them all, so it needs fewer.
MOST_ENTRIES, MOST_BESIDE_AUTODIFF = 1000, 200
SAMPLED, FEWEST_A_LEAF, SUSPECTS = 100, 4, 4
DIRECTIONS = 2  # for each sampled leaf

TOLERANCE = 1e-5  # of an entry
# Of a leaf's largest entry, since a small one may be what is left of large terms:
LEAF_TOLERANCE, SINGLE_LEAF_TOLERANCE = 1e-9, 1e-4
TREE_TOLERANCE = 1e-3  # times those, of the largest entry of all, for a leaf whose gradient is 0
SINGLE_NOISE = 1e-10  # a cost that is rougher than this share was not worked out in float64
COARSEST = 0.05  # of the largest entry. With a larger error, finite differences would pass anything


@dataclass(frozen=True, eq=False)
class LeafTrial:
    """One leaf at one point. Arrays have its shape."""

    name: str
    analytic: np.ndarray | None
    autodiff: np.ndarray | None
    numeric: np.ndarray  # NaN where it was not measured
    numeric_error: np.ndarray
    refuted: np.ndarray  # by finite differences
    unlike_autodiff: np.ndarray
    kinks: np.ndarray
    fails_a_direction: bool = False  # though no entry could be blamed
    autodiff_is_refuted: bool = False

    @property
    def claimed(self) -> np.ndarray:
        """The gradient on trial: the user's, or else autodiff's."""
        claimed = self.autodiff if self.analytic is None else self.analytic
        assert claimed is not None
        return claimed

    @property
    def reference(self) -> np.ndarray:
        """The best that is known of the gradient, apart from the one on trial."""
        is_sound = self.analytic is not None and not self.autodiff_is_refuted
        return self.autodiff if is_sound and self.autodiff is not None else self.numeric

    @property
    def wrong(self) -> np.ndarray:
        return self.refuted | (self.unlike_autodiff & (not self.autodiff_is_refuted))

    @property
    def is_refuted_by_all(self) -> bool:
        """In some entry: by finite differences, and by autodiff if there is any."""
        return bool(np.any(self.refuted & (self.unlike_autodiff | (self.autodiff is None))))

    @property
    def fails(self) -> bool:
        return bool(self.wrong.any()) or self.fails_a_direction


@dataclass(frozen=True, eq=False, repr=False)
class TreeTrials:
    cost: float
    given: list[LeafTrial]
    nearby: list[LeafTrial]  # empty if the cost is finite at no point nearby
    nearby_point: Point
    rebuild: Callable[[list[Any]], Any]  # from an array for each leaf, to a pytree like the user's

    @property
    def is_at_a_kink(self) -> bool:
        """There, no one gradient is right, and two that follow different conventions may differ."""
        if any(leaf.kinks.any() for leaf in self.given):
            return True
        # Kinks can cancel, as in relu(x) − relu(−x). One then shows only in who disagrees with whom.
        is_split = not any(leaf.is_refuted_by_all for leaf in self.given)
        return is_split and _any_fails(self.given) and bool(self.nearby) and not _any_fails(self.nearby)

    @property
    def deciding(self) -> list[LeafTrial]:
        """The trial that the verdict rests on."""
        is_finite = all(np.isfinite(leaf.claimed).all() for leaf in self.given)
        if not is_finite or not self.nearby:
            return self.given
        hides_a_mistake = any(far.fails and not own.fails for own, far in zip(self.given, self.nearby, strict=True))
        return self.nearby if self.is_at_a_kink or hides_a_mistake else self.given

    @property
    def is_too_rough(self) -> bool:
        """Whether finite differences were the only witness, and could tell nothing."""
        leaves = self.nearby or self.given
        if leaves[0].analytic is not None and leaves[0].autodiff is not None:
            return False
        errors = np.concatenate([leaf.numeric_error[~np.isnan(leaf.numeric_error)] for leaf in leaves])
        largest = max(np.abs(np.nan_to_num([leaf.claimed, leaf.numeric])).max() for leaf in leaves)
        return bool(largest) and bool(np.median(errors) > COARSEST * largest)


def _any_fails(leaves: list[LeafTrial]) -> bool:
    return any(leaf.fails for leaf in leaves)


def run(function: TreeFunction) -> TreeTrials:
    rng, start = np.random.default_rng(SEED), function.start
    value = function.cost(start)
    if not np.isfinite(value):
        raise ValueError(f"cost(params) is {value}, so it has no gradient there. Check it at another point.")
    with np.errstate(all="ignore"):  # a step may leave the cost's domain
        nearby = _nearby(function, rng)
        rough_at = nearby or start
        moves = {leaf: _signs(at.shape, rng) * np.abs(at) for leaf, at in enumerate(rough_at)}
        scatter = slopes.scatter(function.line(rough_at, moves))
        if abs(function.cost(start) - value) > SINGLE_LEAF_TOLERANCE * abs(value):
            raise ValueError("cost(params) gave two values for the same params. Fix its random key, mask or batch.")
        trials = [_Bench.at(function, point, scatter, rng).leaves() if point else [] for point in (start, nearby)]
    return TreeTrials(value, trials[0], trials[1], nearby, function.rebuild)


def _signs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return np.asarray(rng.choice([-1.0, 1.0], shape) * rng.uniform(0.5, 1, shape))


def _nearby(function: TreeFunction, rng: np.random.Generator) -> Point:
    """Each entry keeps its sign. Zeros take either, unless the cost is then not finite."""
    for nudge in NUDGES:
        for direction in (np.asarray, np.abs):
            sizes = [np.where(at == 0, np.abs(at).max() or 1, np.abs(at)) for at in function.start]
            moves = [nudge * size * direction(_signs(size.shape, rng)) for size in sizes]
            point = [np.asarray(at + move) for at, move in zip(function.start, moves, strict=True)]
            try:
                if np.isfinite(function.cost(point)):
                    return point
            except (ValueError, ArithmeticError):  # as from math.log, or from a Cholesky factor
                continue
    return []


@dataclass(frozen=True)
class _Bench:
    """The measurements at one point."""

    function: TreeFunction
    point: Point
    gauge: Gauge
    analytic: Point | None
    autodiff: Point | None
    claimed: Point
    floors: list[float]  # for each leaf, a difference that is only rounding
    rng: np.random.Generator

    @classmethod
    def at(cls, function: TreeFunction, point: Point, scatter: float, rng: np.random.Generator) -> "_Bench":
        gauge = Gauge.of(function.cost(point), scatter)
        analytic, autodiff = function.gradient(point), function.autodiff(point)
        claimed = analytic or autodiff
        if claimed is None:
            raise ValueError(
                "JAX cannot differentiate this cost, so there is no gradient to check. Pass gradient=, or write the "
                "cost with jax.numpy."
            )
        is_rough = gauge.noise > SINGLE_NOISE * abs(gauge.value)
        is_single = is_rough or any(leaf.dtype.kind == "f" and leaf.itemsize < point[0].itemsize for leaf in claimed)
        share = SINGLE_LEAF_TOLERANCE if is_single else LEAF_TOLERANCE
        largest = np.array([np.abs(leaf[np.isfinite(leaf)]).max(initial=0) for leaf in autodiff or claimed], float)
        floors = share * (largest + TREE_TOLERANCE * largest.max())
        claimed = [leaf.astype(np.float64) for leaf in claimed]
        return cls(function, point, gauge, analytic, autodiff, claimed, floors.tolist(), rng)

    def leaves(self) -> list[LeafTrial]:
        return [self._leaf(leaf) for leaf in range(len(self.point))]

    def _excess(self, leaf: int, claimed: Any, reference: Any, error: Any = 0.0) -> Any:
        """The difference in units of what is allowed, so above 1 where it is too large. NaN is infinitely so."""
        allowed = error + TOLERANCE * np.abs(reference) + self.floors[leaf] + np.finfo(float).tiny
        excess = np.where(np.isfinite(reference), np.abs(claimed - reference) / allowed, 0)
        return np.where(np.isfinite(claimed), excess, np.inf)

    def _along(self, leaf: int, entries: np.ndarray, weights: np.ndarray) -> tuple[Slope, float]:
        """The slope when these entries of a leaf move by `weights`, and the excess of the claim about it."""
        move = np.zeros(self.point[leaf].shape)
        move.flat[entries] = weights
        claimed = float(self.claimed[leaf].flat[entries] @ weights)
        found = slopes.slope(self.function.line(self.point, {leaf: move}), self.gauge, claimed)
        rounding = self.floors[leaf] * (np.linalg.norm(weights) - 1)  # that of one entry is allowed anyway
        return found, float(self._excess(leaf, claimed, found.value, found.error + max(rounding, 0)))

    def _units(self, leaf: int) -> np.ndarray:
        """(entry,): the length that steps are a share of."""
        return np.maximum(np.abs(self.point[leaf]).ravel(), 1)

    def _leaf(self, leaf: int) -> LeafTrial:
        claimed, units = self.claimed[leaf], self._units(leaf)
        autodiff = None if self.autodiff is None else self.autodiff[leaf]
        unlike = np.zeros(claimed.shape) if autodiff is None else self._excess(leaf, claimed, autodiff)
        entries, culprits = self._sample(leaf), []
        if len(entries) < claimed.size:
            worst = np.argsort(-unlike, axis=None)[:SUSPECTS]
            culprits = [entry for _ in range(DIRECTIONS) for entry in self._culprit(leaf)]
            entries = np.unique([*entries, *worst[unlike.flat[worst] > 1], *culprits])

        numeric, error = np.full(claimed.shape, np.nan), np.full(claimed.shape, np.nan)
        kinks = np.zeros(claimed.shape, bool)
        for entry in entries:
            unit = units[entry]
            found, _ = self._along(leaf, np.array([entry]), np.array([unit]))
            numeric.flat[entry], error.flat[entry] = found.value / unit, found.error / unit
            kinks.flat[entry] = found.is_kink
        trial = LeafTrial(
            name=self.function.names[leaf],
            analytic=None if self.analytic is None else claimed,
            autodiff=autodiff,
            numeric=numeric,
            numeric_error=error,
            refuted=self._excess(leaf, claimed, numeric, error) > 1,
            unlike_autodiff=unlike > 1,
            kinks=kinks,
            autodiff_is_refuted=autodiff is not None and bool((self._excess(leaf, autodiff, numeric, error) > 1).any()),
        )
        return replace(trial, fails_a_direction=bool(culprits) and not trial.wrong.any())

    def _sample(self, leaf: int) -> np.ndarray:
        """The entries to measure one by one."""
        size, total = self.point[leaf].size, sum(array.size for array in self.point)
        if total <= (MOST_ENTRIES if self.autodiff is None else MOST_BESIDE_AUTODIFF):
            return np.arange(size)
        return self.rng.choice(size, min(size, max(SAMPLED // len(self.point), FEWEST_A_LEAF)), replace=False)

    def _culprit(self, leaf: int) -> list[int]:
        """Move all of a leaf in a random direction. If the slope is not as claimed, halve it down to one entry."""
        weights = self._units(leaf) * _signs((self.point[leaf].size,), self.rng)

        def excess(entries: np.ndarray) -> float:
            return self._along(leaf, entries, weights[entries])[1]

        entries = np.arange(len(weights))
        if excess(entries) <= 1:
            return []
        while len(entries) > 1:
            first, second = np.array_split(entries, 2)
            entries = first if excess(first) > 1 else second
        return [int(entries[0])]
