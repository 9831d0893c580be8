"""A model of the user's own, and the multilayer perceptron that is built on it."""

import itertools
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array

Params = Any  # a pytree
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"relu": jax.nn.relu, "tanh": jnp.tanh, "gelu": jax.nn.gelu}
BIAS_SPREAD = 0.5  # at the start, so that the hidden units bend in different places


@dataclass(frozen=True, eq=False)
class Learner:
    """Any JAX model, for `model=`.

    Attributes:
        init: `(key, inputs, outputs, width) -> params`, a pytree. Its float arrays are trained, and leaves that are no
            arrays are left alone. `outputs` is 1, or the number of classes above two.
        apply: `(params, X) -> (rows, outputs)`: values, or logits. It gets standardised inputs, and must treat each
            row on its own.
        penalised: which leaves λ weighs: a pytree of booleans like `params`, or a function from `params` to one.
            None is the leaves of two or more axes.

    Example:
        >>> line = jaxbv.Learner(lambda key, inputs, outputs, width: jnp.zeros((inputs, outputs)), lambda w, X: X @ w)
        >>> model = jaxbv.fit(X, y, model=line, lam=1)
    """

    init: Callable[[Array, int, int, int], Params]
    apply: Callable[[Params, Array], Array]
    penalised: Callable[[Params], Params] | Params = None

    def __post_init__(self) -> None:
        if not (callable(self.init) and callable(self.apply)):
            raise ValueError("A Learner takes two functions: init(key, inputs, outputs, width) and apply(params, X).")


@dataclass(frozen=True)
class Layers:
    """A perceptron's `init`. It is data and no code, so a model's file can hold it."""

    depth: int

    def __call__(self, key: Array, inputs: int, outputs: int, width: int) -> Params:
        shapes = list(itertools.pairwise([inputs, *[width] * self.depth, outputs]))
        layers: list[dict[str, Array]] = []
        for layer_key, (before, after) in zip(jax.random.split(key, len(shapes)), shapes, strict=True):
            draws = jax.random.normal(layer_key, (before + 1, after))
            is_hidden = len(layers) < self.depth
            layers.append({"weight": draws[1:] / before**0.5, "bias": draws[0] * BIAS_SPREAD * is_hidden})
        return layers


@dataclass(frozen=True)
class Forward:
    """A perceptron's `apply`."""

    activation: str

    def __call__(self, params: Params, X: Array) -> Array:
        *hidden, last = params
        for layer in hidden:
            X = ACTIVATIONS[self.activation](X @ layer["weight"] + layer["bias"])
        return X @ last["weight"] + last["bias"]


def mlp(depth: int = 1, activation: Literal["relu", "tanh", "gelu"] = "relu") -> Learner:
    """A multilayer perceptron, whose hidden layers each have `width` units.

    Args:
        depth: how many hidden layers. 0 is a linear model.
        activation: of the hidden units.

    Returns:
        A `Learner`, for `model=`.

    Example:
        >>> model = jaxbv.fit(X, y, model=jaxbv.mlp(), width=8, lam=0.1, steps=200)
    """
    if isinstance(depth, bool) or not isinstance(depth, numbers.Integral) or depth < 0:
        raise ValueError(f"depth must be a whole number of at least 0, but is {depth!r}.")
    if activation not in ACTIVATIONS:
        raise ValueError(f"Unknown activation {activation!r}. Use one of {list(ACTIVATIONS)}, or write a Learner.")
    return Learner(Layers(int(depth)), Forward(activation))
