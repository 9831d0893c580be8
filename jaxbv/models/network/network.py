"""A user's model of one width. Its θ is all of its parameters, end to end."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.arithmetic import usual_arithmetic
from jaxbv.core.cost import Design, Hypothesis, one_hot
from jaxbv.core.learner import Learner, Params
from jaxbv.features.design import DesignOptions, TiledRows
from jaxbv.features.standardise import Monomials, as_a_whole

FEWEST_ROWS, BLOCK_ROWS = 64, 4096  # to predict at once. Each new shape is compiled, so rows are padded to a few


class Skeleton(NamedTuple):
    """The parameters without their values."""

    structure: Any
    leaves: list[Any]  # a shape and type for each that is trained, and any other as it is
    is_penalised: list[bool]  # for each that is trained

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [leaf.shape for leaf in self.leaves if _is_array(leaf)]

    def filled(self, arrays: list[Any]) -> Params:
        given = iter(arrays)
        return self.structure.unflatten([next(given) if _is_array(leaf) else leaf for leaf in self.leaves])

    def cut(self, theta: Any) -> list[Any]:
        """Each trained leaf's part of `theta`."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        return [
            theta[end - math.prod(shape) : end].reshape(shape) for shape, end in zip(self.shapes, ends, strict=True)
        ]


def _is_array(leaf: Any) -> bool:
    return hasattr(leaf, "shape") and hasattr(leaf, "dtype")


class Architecture(NamedTuple):
    """A `Learner`, and what it is told of a problem."""

    learner: Learner
    classes: int = 0  # above two, how many
    scales_inputs: bool = True
    scales_y: bool = False  # whether `apply` predicts y in standard units
    row_shape: tuple[int, ...] = ()  # in which `apply` gets each row, if X has more than two axes


@dataclass(frozen=True)
class Network:
    """One width. Its basis is that of the standardised inputs, and then y's centre and spread."""

    architecture: Architecture
    inputs: int
    width: int

    @property
    def outputs(self) -> int:
        return max(self.architecture.classes, 1)

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.skeleton.shapes))

    @property
    def _standardiser(self) -> Monomials:
        factors = np.arange(self.inputs + 1, dtype=np.int32)[:, None]
        return Monomials(factors, None if self.architecture.scales_inputs else np.ones(len(factors)))

    def design(self, rows: TiledRows, centred: bool) -> tuple[Design, Any]:
        if self.architecture.row_shape and self.architecture.scales_inputs:
            design, basis = as_a_whole(rows, self._standardiser, centred)
        else:
            design, basis = self._standardiser.design(rows, DesignOptions(centred, intercept=centred, compress=False))
        centre, spread = jnp.zeros_like(design.m), jnp.ones_like(design.m)
        if self.architecture.scales_y:
            centre = design.share @ design.y * centred
            variance = design.share @ (design.y - centre) ** 2
            varies = variance > (jnp.finfo(spread.dtype).eps ** 0.75 * centre) ** 2
            spread = jnp.sqrt(jnp.where(varies, variance, 1))
        return design._replace(y=one_hot(design.y, self.architecture.classes)), (*basis, centre, spread)

    def expand(self, x: Any, basis: Any) -> Any:
        return self._standardiser.expand(x, basis[:-2])

    def hypothesis(self, basis: Any, key: Array | None = None) -> Hypothesis:
        """For `cost`, whose θ is then a pytree from `trainable`. Only a step of training has a `key`."""

        def predict(trainable: Params, columns: Array) -> Array:
            return self.forward(self.with_arrays(trainable), columns.T[:, 1:], basis, key)

        def penalised(trainable: Params) -> list[Array]:
            return list(itertools.compress(jax.tree.leaves(trainable), self.skeleton.is_penalised))

        return Hypothesis(predict, penalised)

    def trainable(self, theta: Array) -> Params:
        """The user's pytree, as an optimiser with masks expects, but with None for each leaf that is no array."""
        arrays = self.skeleton.cut(theta)
        trained = set(map(id, arrays))
        return jax.tree.map(lambda leaf: leaf if id(leaf) in trained else None, self.skeleton.filled(arrays))

    def with_arrays(self, trainable: Params) -> Params:
        """The pytree that `apply` takes, with the arrays of `trainable`."""
        return self.skeleton.filled(jax.tree.leaves(trainable))

    def forward(self, params: Params, x: Array, basis: Any, key: Array | None = None) -> Array:
        """From standardised (row, input) to linear predictions on y's scale: (row,), or (class, row)."""
        *_, centre, spread = basis
        learner, X = self.architecture.learner, x.reshape(len(x), *(self.architecture.row_shape or x.shape[1:]))
        output = learner.apply(params, X, key) if learner.stochastic else learner.apply(params, X)
        allowed = [(len(x), self.outputs), *([(len(x),)] if self.outputs == 1 else [])]
        if getattr(output, "shape", None) not in allowed:
            got = f"shape {output.shape}" if _is_array(output) else f"a {type(output).__name__}"
            raise ValueError(f"apply must return (rows, outputs), here {allowed[0]}, but returned {got}.")
        output = output.astype(x.dtype)
        return output.T if self.architecture.classes else centre + spread * output.reshape(len(x))

    def predict(self, x: Any, basis: Any, weights: np.ndarray) -> Any:
        x, parts = self.expand(x, basis)[1:].T, []
        if isinstance(x, jax.core.Tracer):
            return self.forward(self.skeleton.filled(self.skeleton.cut(jnp.asarray(weights, x.dtype))), x, basis)
        with jax.enable_x64(True), usual_arithmetic():
            params = self.params(weights)
            for block in np.split(x, range(BLOCK_ROWS, len(x), BLOCK_ROWS)):
                rows = max(FEWEST_ROWS, 1 << (len(block) - 1).bit_length())
                filled = jnp.asarray(np.pad(block, ((0, rows - len(block)), (0, 0))))
                parts.append(np.asarray(self.forward(params, filled, basis))[..., : len(block)])
        return np.concatenate(parts, axis=-1)

    def params(self, theta: np.ndarray) -> Params:
        """The pytree that `apply` takes."""
        with jax.enable_x64(True):
            return self.skeleton.filled([jnp.asarray(part) for part in self.skeleton.cut(theta)])

    def initial_theta(self, seed: int, draw: int) -> np.ndarray:
        """It is the same at any precision."""
        with jax.enable_x64(True):
            params = self._init(jax.random.fold_in(jax.random.key(seed), draw))
        return np.concatenate(
            [np.ravel(np.asarray(leaf, float)) for leaf in jax.tree.leaves(params) if _is_array(leaf)]
        )

    def _init(self, key: Array) -> Params:
        params = self.architecture.learner.init(key, self.inputs, self.outputs, self.width)
        # A bare 0.0 among arrays is a parameter, as it is to `jax.grad`. Among functions and flags it is a setting.
        is_numeric = all(_is_array(leaf) or isinstance(leaf, float) for leaf in jax.tree.leaves(params))
        return jax.tree.map(jnp.asarray, params) if is_numeric else params

    @cached_property
    def skeleton(self) -> Skeleton:
        found = []

        def look() -> None:
            params = self._init(jax.random.key(0))
            leaves, structure = jax.tree.flatten(params)
            shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) if _is_array(leaf) else leaf for leaf in leaves]
            found.append(Skeleton(structure, shapes, _penalised(self.architecture.learner.penalised, params)))

        with jax.enable_x64(True):
            jax.eval_shape(look)
        types = [leaf.dtype for leaf in found[0].leaves if _is_array(leaf)]
        if not types or not all(jnp.issubdtype(dtype, jnp.floating) for dtype in types):
            raise ValueError(
                "init must return a pytree with at least one array, and only float arrays, since all are trained. "
                "Let apply close over any others."
            )
        return found[0]


def _penalised(given: Any, params: Params) -> list[bool]:
    leaves = jax.tree.leaves(params)
    if given is None:
        return [leaf.ndim >= 2 for leaf in leaves if _is_array(leaf)]
    try:
        is_function = callable(given) and jax.tree.leaves(given) == [given]  # an Equinox mask is callable too
        mask = jax.tree.leaves(jax.tree.broadcast(given(params) if is_function else given, params))
        return [bool(mark) for mark, leaf in zip(mask, leaves, strict=True) if _is_array(leaf)]
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            "penalised must be a pytree of booleans like params, or a function from params to one, such as "
            f"lambda params: jax.tree.map(lambda leaf: True, params). It gave: {str(error).splitlines()[0]}"
        ) from error
