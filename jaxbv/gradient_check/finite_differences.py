"""Slopes of any function by finite differences, each with a bound on its error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

EPS, TINY = float(np.finfo(np.float64).eps), float(np.finfo(np.float64).tiny)
LEAST_WEIGHT = 0.5  # of an entry in a random direction, where the greatest is 1
NOISE_POINTS, NOISE_SPACING, NOISE_ORDER = 12, 1e-6, 4  # differences of that order leave nothing but the noise
NOISE_MARGIN, LEAST_ROUNDINGS = 4, 16
LONGEST_STEP, SHRINK, MOST_STEPS = 1e-2, 10, 8
CLOSE = 1e-7  # a first estimate within this share of the expected slope needs no better one
KINK_NOISES = 100

Point = list[np.ndarray]  # an array for each leaf that is checked
Line = Callable[[float], float]  # a function's value at a distance along some direction


class Slope(NamedTuple):
    value: float
    error: float  # at a kink, it reaches the slopes on both sides
    is_kink: bool = False


def direction(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return np.asarray(rng.choice([-1.0, 1.0], shape) * rng.uniform(LEAST_WEIGHT, 1, shape))


def line_through(cost: Callable[[Point], float], point: Point, moves: dict[int, np.ndarray]) -> Line:
    """`moves` gives the direction, for the leaves that it changes."""
    return lambda t: cost([at + t * moves[leaf] if leaf in moves else at for leaf, at in enumerate(point)])


def measured_noise(cost: Callable[[Point], float], point: Point, rng: np.random.Generator) -> float:
    """The rounding in a function's values. It is measured, since the function may work in float32 inside."""
    line = line_through(cost, point, {leaf: direction(at.shape, rng) * np.abs(at) for leaf, at in enumerate(point)})
    values = np.array([line(NOISE_SPACING * k) for k in range(NOISE_POINTS)])
    differences = np.abs(np.diff(values, NOISE_ORDER))
    return NOISE_MARGIN * float(np.median(differences)) if np.isfinite(values).all() else 0.0


def noise_bound(value: float, measured: float) -> float:
    """The most that rounding adds to a function's value."""
    return max(measured, LEAST_ROUNDINGS * EPS * abs(value), TINY)


def slope(line: Line, at_zero: float, noise: float, expected: float) -> Slope:
    """At distance 0. The step shrinks until the slopes on its two sides meet, or rounding takes over."""
    first_step = min(max(noise / (abs(at_zero) or 1), EPS) ** (1 / 3), LONGEST_STEP)  # truncation ≈ rounding
    best, last_value, last_jump, is_kink = Slope(np.nan, np.inf), np.nan, np.nan, False
    for shrinks in range(MOST_STEPS):
        step = first_step / SHRINK**shrinks
        rounding = 2 * noise / step
        if rounding > best.error:
            break
        right, left = (line(step) - at_zero) / step, (at_zero - line(-step)) / step
        value, jump = (right + left) / 2, abs(right - left)
        if shrinks == 0 and abs(value - expected) <= CLOSE * abs(value) + rounding:
            return Slope(value, CLOSE * abs(value) + rounding)
        if jump > KINK_NOISES * rounding:
            is_kink = jump > last_jump / 2  # on a smooth curve, it shrinks with the step
        error = jump / 2 + abs(value - last_value) + rounding
        if error < best.error:
            best = Slope(value, error)
        last_value, last_jump = value, jump
    return best._replace(is_kink=is_kink)
