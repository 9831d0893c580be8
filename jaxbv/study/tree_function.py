"""A user's cost and gradient of any pytree, as functions of a list of float64 arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.study.slopes import Line
from jaxbv.text.messages import printable, quoted

ROOT = "params"
ARRAYS = (np.ndarray, np.generic, jax.Array)
Point = list[np.ndarray]  # an array for each leaf of numbers


def _is_real(leaf: Any) -> bool:
    if isinstance(leaf, ARRAYS):
        return any(jnp.issubdtype(leaf.dtype, kind) for kind in (jnp.floating, jnp.integer))
    return isinstance(leaf, int | float) and not isinstance(leaf, bool)


def _is_vector(tree: Any) -> bool:
    """Such as [1, 2], which JAX would take for two leaves."""
    return type(tree) in (list, tuple) and len(tree) > 0 and all(_is_real(item) and not np.ndim(item) for item in tree)


def _by_name(tree: Any) -> dict[str, Any]:
    return {ROOT + jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _rebuilt(structure: Any, others: list[Any], places: list[int], arrays: list[Any]) -> Any:
    leaves = list(others)
    for place, array in zip(places, arrays, strict=True):
        leaves[place] = array
    return jax.tree.unflatten(structure, leaves)


@dataclass(frozen=True)
class TreeFunction:
    """Leaves that are no numbers, such as an activation function, are passed on as they are."""

    own_cost: Callable[[Any], Any]
    own_gradient: Callable[[Any], Any] | None
    names: list[str]
    start: Point
    in_jax: list[bool]  # each leaf reaches the user's functions in the kind of array that it was given in
    rebuild: Callable[[list[Any]], Any]

    @classmethod
    def of(cls, params: Any, cost: Callable[[Any], Any], gradient: Callable[[Any], Any] | None) -> "TreeFunction":
        params = np.array(params, np.float64) if _is_vector(params) else params
        names, (leaves, structure) = list(_by_name(params)), jax.tree.flatten(params)
        for name, leaf in zip(names, leaves, strict=True):
            is_foreign = hasattr(leaf, "__array__") and not isinstance(leaf, ARRAYS)  # such as a pandas series
            if is_foreign or np.iscomplexobj(leaf):
                raise ValueError(f"{printable(name)} must be a NumPy or JAX array of real numbers. Convert it.")
            if _is_real(leaf) and not np.isfinite(np.asarray(leaf, np.float64)).all():
                raise ValueError(f"{printable(name)} holds NaN or infinity. Check the gradient at a finite point.")
        places = [place for place, leaf in enumerate(leaves) if _is_real(leaf) and np.size(leaf)]
        if not places:
            raise ValueError("params holds no numbers. Pass an array, or a pytree of arrays.")
        others = [None if place in places else leaf for place, leaf in enumerate(leaves)]
        return cls(
            own_cost=cost,
            own_gradient=gradient,
            names=[names[place] for place in places],
            start=[np.array(leaves[place], np.float64) for place in places],
            in_jax=[isinstance(leaves[place], jax.Array) for place in places],
            rebuild=partial(_rebuilt, structure, others, places),
        )

    def _params(self, point: Point) -> Any:
        """Copies, since the user's function may change them in place."""
        kinds = (jnp.array if in_jax else np.array for in_jax in self.in_jax)
        return self.rebuild([kind(array) for kind, array in zip(kinds, point, strict=True)])

    def cost(self, point: Point) -> float:
        value = self.own_cost(self._params(point))
        if not _is_real(value) or np.size(value) != 1:
            got = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
            raise ValueError(f"cost(params) must return one real number, but returned {got}.")
        return float(np.ravel(value)[0])

    def line(self, point: Point, moves: dict[int, np.ndarray]) -> Line:
        """The cost along a direction, which `moves` gives for the leaves that it changes."""
        return lambda t: self.cost([at + t * moves[leaf] if leaf in moves else at for leaf, at in enumerate(point)])

    def autodiff(self, point: Point) -> Point | None:
        """None where JAX cannot follow the cost."""

        def traced(arrays: list[jax.Array]) -> jax.Array:
            return jnp.reshape(self.own_cost(self.rebuild(arrays)), ())

        try:
            return [np.asarray(leaf) for leaf in jax.grad(traced)([jnp.asarray(array) for array in point])]
        except Exception:  # it ran on plain arrays, and NumPy, SciPy and compiled code each refuse a tracer their way
            return None

    def gradient(self, point: Point) -> Point | None:
        """The user's, in the dtypes that it came in. None if there is no such function."""
        if self.own_gradient is None:
            return None
        result = self.own_gradient(self._params(point))
        is_pair = type(result) is tuple and len(result) == 2 and _is_real(result[0]) and np.size(result[0]) == 1
        found = self._leaves(result)
        if is_pair and not set(self.names) <= set(found):
            found = self._leaves(result[1])
        return [self._like(name, found, array.shape) for name, array in zip(self.names, point, strict=True)]

    def _leaves(self, tree: Any) -> dict[str, Any]:
        return _by_name(np.array(tree) if self.names == [ROOT] and _is_vector(tree) else tree)

    def _like(self, name: str, found: dict[str, Any], shape: tuple[int, ...]) -> np.ndarray:
        if name not in found or not _is_real(found[name]):
            has = f"It has {quoted(found)}." if found else "It returned nothing."
            raise ValueError(f"gradient(params) must return a pytree like params, but lacks {printable(name)}. {has}")
        array = np.array(found[name])
        if array.squeeze().shape != tuple(length for length in shape if length != 1):
            raise ValueError(f"The gradient of {printable(name)} must have shape {shape}, but has {array.shape}.")
        return array.reshape(shape)
