"""A user's cost and gradient of any pytree, as functions of a list of float64 arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.gradient_check.finite_differences import Point
from jaxbv.text.messages import printable, quoted

ROOT = "params"
ARRAYS = (np.ndarray, np.generic, jax.Array)
SHIFTS = (0, 0.31, 0.58, 1)  # an index has one effect at both fractions, and another at one of the whole numbers


def _is_real(leaf: Any) -> bool:
    if isinstance(leaf, ARRAYS):
        return any(jnp.issubdtype(leaf.dtype, kind) for kind in (jnp.floating, jnp.integer))
    return isinstance(leaf, int | float) and not isinstance(leaf, bool)


def _is_vector(tree: Any) -> bool:
    """Such as [1, 2], which JAX would take for two leaves."""
    return type(tree) in (list, tuple) and len(tree) > 0 and all(_is_real(item) and not np.ndim(item) for item in tree)


def _by_name(tree: Any) -> dict[str, Any]:
    return {ROOT + jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def one_number(cost: Any) -> float:
    if np.size(cost) != 1 or not _is_real(np.asarray(cost)):
        got = f"shape {cost.shape}" if hasattr(cost, "shape") else type(cost).__name__
        raise ValueError(f"The cost function must return one real number, but returned {got}.")
    return float(np.ravel(cost)[0])


def with_shape(gradient: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A copy, which may gain or lose axes of length 1."""
    if gradient is None or np.squeeze(gradient).shape != tuple(length for length in shape if length != 1):
        got = "is None" if gradient is None else f"has {np.shape(gradient)}"
        raise ValueError(f"The gradient of {printable(name)} must have shape {shape}, but {got}.")
    return np.array(gradient).reshape(shape)


@dataclass(frozen=True)
class UserFunction:
    """Leaves that are not parameters, such as an activation function or token ids, are passed on as they are."""

    user_cost: Callable[[Any], Any]
    user_gradient: Callable[[Any], Any] | None
    structure: Any
    leaves: dict[str, Any]  # as given
    names: list[str]  # of those that are checked

    @classmethod
    def of(cls, params: Any, cost: Callable[[Any], Any], gradient: Callable[[Any], Any] | None) -> "UserFunction":
        params = np.array(params, np.float64) if _is_vector(params) else params
        leaves = _by_name(params)
        for name, leaf in leaves.items():
            is_foreign = hasattr(leaf, "__array__") and not isinstance(leaf, ARRAYS)  # such as a pandas series
            if is_foreign or np.iscomplexobj(leaf):
                raise ValueError(f"{printable(name)} must be a NumPy or JAX array of real numbers. Convert it.")
            if _is_real(leaf) and not np.isfinite(np.asarray(leaf, np.float64)).all():
                raise ValueError(f"{printable(name)} holds NaN or infinity. Check the gradient at a finite point.")
        names = [name for name, leaf in leaves.items() if _is_real(leaf) and np.size(leaf)]
        if not names:
            raise ValueError("params holds no numbers. Pass an array, or a pytree of arrays.")
        return cls(cost, gradient, jax.tree.structure(params), leaves, names)._without_indices()

    def _without_indices(self) -> "UserFunction":
        """An integer leaf is an index if the cost refuses it as floats, or is a step function of it."""
        integers = [name for name in self.names if np.asarray(self.leaves[name]).dtype.kind in "iu"]
        must_stay = integers if integers and np.isnan(self.cost_or_nan(self.start)) else []

        def is_index(name: str) -> bool:
            trial = replace(self, names=[other for other in self.names if other == name or other not in must_stay])
            start = dict(zip(trial.names, trial.start, strict=True))
            points = (list((start | {name: start[name] + shift}).values()) for shift in SHIFTS)
            whole, fraction, other_fraction, next_whole = map(trial.cost_or_nan, points)
            return math.isnan(whole) or (fraction == other_fraction and not whole == fraction == next_whole)

        names = [name for name in self.names if name not in integers or not is_index(name)]
        return replace(self, names=names or self.names)

    @property
    def start(self) -> Point:
        return [np.array(self.leaves[name], np.float64) for name in self.names]

    def rebuild(self, arrays: list[Any]) -> Any:
        """A pytree like the user's, with these arrays as its checked leaves."""
        return jax.tree.unflatten(self.structure, (self.leaves | dict(zip(self.names, arrays, strict=True))).values())

    def _params(self, point: Point) -> Any:
        """Copies, since the user's function may change them in place, each in the kind of array that it came in."""
        libraries = (jnp if isinstance(self.leaves[name], jax.Array) else np for name in self.names)
        return self.rebuild([library.array(array) for library, array in zip(libraries, point, strict=True)])

    def cost(self, point: Point) -> float:
        return one_number(self.user_cost(self._params(point)))

    def cost_or_nan(self, point: Point) -> float:
        """At a point of jaxbv's choosing, which may be outside the cost's domain."""
        try:
            with np.errstate(all="ignore"):
                return self.cost(point)
        except Exception:  # the user's code may raise anything there
            return np.nan

    def autodiff(self, point: Point) -> Point | None:
        """None where JAX cannot differentiate the cost."""

        def traced(arrays: list[jax.Array]) -> jax.Array:
            return jnp.reshape(self.user_cost(self.rebuild(arrays)), ())

        try:
            return [np.asarray(leaf) for leaf in jax.grad(traced)([jnp.asarray(array) for array in point])]
        except Exception:  # it ran on plain arrays, and NumPy, SciPy and compiled code each refuse a tracer their way
            return None

    def gradient(self, point: Point) -> Point | None:
        """The user's, in the dtypes that it came in. None if there is no such function."""
        if self.user_gradient is None:
            return None
        result = self.user_gradient(self._params(point))
        is_pair = type(result) is tuple and len(result) == 2 and _is_real(result[0]) and np.size(result[0]) == 1
        found = self._leaves_of(result)
        if is_pair and not set(self.names) <= set(found):
            found = self._leaves_of(result[1])
        if lacking := next((name for name in self.names if not _is_real(found.get(name))), None):
            has = f"It has {quoted(found)}." if found else "It returned nothing."
            raise ValueError(
                f"gradient(params) must return a pytree like params, but lacks {printable(lacking)}. {has}"
            )
        return [with_shape(found[name], name, np.shape(self.leaves[name])) for name in self.names]

    def _leaves_of(self, tree: Any) -> dict[str, Any]:
        return _by_name(np.array(tree) if self.names == [ROOT] and _is_vector(tree) else tree)
