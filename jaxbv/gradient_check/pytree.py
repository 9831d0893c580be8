"""Check the gradient of any function: at the given point, and at a random one near it.

The second point has no kink, and none of the zeros and ones behind which a mistake can hide.
"""

import numpy as np

from jaxbv.gradient_check import finite_differences, pytree_hints, verdict
from jaxbv.gradient_check.finite_differences import Point
from jaxbv.gradient_check.result import GradientCheck
from jaxbv.gradient_check.trials import SEED, Neighbourhood, Trial, against_autodiff
from jaxbv.gradient_check.user_function import UserFunction

NUDGES = (0.1, 1e-3)  # of each entry. The second is for a cost that is not finite that far away

# With more entries than this, finite differences take a sample. Autodiff sees them all, so it needs fewer.
MOST_ENTRIES, MOST_BESIDE_AUTODIFF = 1000, 200
SAMPLED, FEWEST_A_LEAF = 100, 4

TOLERANCE = 1e-5  # of an entry
# Of a leaf's largest entry, since a small one may be what is left of large terms:
LEAF_TOLERANCE, SINGLE_LEAF_TOLERANCE = 1e-9, 1e-4
TREE_TOLERANCE = 1e-3  # times those, of the largest entry of all, for a leaf whose gradient is 0
SINGLE_NOISE = 1e-10  # a cost with more noise than this share was not worked out in float64


def check(function: UserFunction, random_points: bool) -> GradientCheck:
    rng, start = np.random.default_rng(SEED), function.start
    value = function.cost(start)
    if not np.isfinite(value):
        raise ValueError(f"cost(params) is {value}, so it has no gradient there. Check it at another point.")
    point = _nearby(function, rng) if random_points else []
    noise = finite_differences.measured_noise(function.cost, point or start, rng)
    if abs(function.cost(start) - value) > SINGLE_LEAF_TOLERANCE * abs(value):
        raise ValueError("cost(params) gave two values for the same params. Fix its random key, mask or batch.")
    given = _trial(function, start, noise, rng)
    nearby = _trial(function, point, noise, rng) if point else None
    deciding = verdict.deciding_trial(given, [nearby] if nearby else [])
    hint, notes = pytree_hints.hint(deciding, nearby), pytree_hints.notes(given, deciding)
    return verdict.result(given, deciding, function.rebuild, loss="custom", hint=hint, notes=notes)


def _nearby(function: UserFunction, rng: np.random.Generator) -> Point:
    """Each entry keeps its sign. Zeros take either, unless the cost is then not finite."""
    sizes = [np.where(at == 0, np.abs(at).max() or 1, np.abs(at)) for at in function.start]
    for nudge in NUDGES:
        for signed in (np.asarray, np.abs):
            moves = [nudge * size * signed(finite_differences.direction(size.shape, rng)) for size in sizes]
            point = [np.asarray(at + move) for at, move in zip(function.start, moves, strict=True)]
            if np.isfinite(function.cost_or_nan(point)):
                return point
    return []


def _trial(function: UserFunction, point: Point, measured_noise: float, rng: np.random.Generator) -> Trial:
    value, analytic, autodiff = function.cost(point), function.gradient(point), function.autodiff(point)
    tested = analytic or autodiff
    if tested is None:
        raise ValueError(
            "JAX cannot differentiate this cost, so there is no gradient to check. Pass gradient=, or write the "
            "cost with jax.numpy."
        )
    noise = finite_differences.noise_bound(value, measured_noise)
    rounding = _rounding(tested, autodiff or tested, is_noisy=noise > SINGLE_NOISE * abs(value))
    units = [np.maximum(np.abs(at), 1) for at in point]
    around = Neighbourhood(function.cost, point, value, noise, units, tested, rng)
    takes_all = sum(at.size for at in point) <= (MOST_BESIDE_AUTODIFF if autodiff else MOST_ENTRIES)
    sampled, leaves = max(SAMPLED // len(point), FEWEST_A_LEAF), []
    for place, (name, at) in enumerate(zip(function.names, point, strict=True)):
        gradients = autodiff and autodiff[place], analytic and analytic[place]
        leaf = against_autodiff(name, *gradients, rounding[place], TOLERANCE)
        entries = np.arange(at.size) if takes_all else rng.choice(at.size, min(at.size, sampled), replace=False)
        leaves.append(around.against_differences(place, leaf, entries))
    return Trial(point, value, leaves)


def _rounding(tested: Point, best: Point, is_noisy: bool) -> np.ndarray:
    """(leaf,): what any entry may be off. `best` is the gradient whose sizes are most to be trusted."""
    is_single = is_noisy or any(leaf.dtype.kind == "f" and leaf.itemsize < np.float64().itemsize for leaf in tested)
    largest = np.array([np.abs(leaf[np.isfinite(leaf)]).max(initial=0) for leaf in best], np.float64)
    return (SINGLE_LEAF_TOLERANCE if is_single else LEAF_TOLERANCE) * (largest + TREE_TOLERANCE * largest.max())
