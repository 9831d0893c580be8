"""A model of the user's own, and the multilayer perceptron that is built on it."""

import inspect
import itertools
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Params = Any  # a pytree
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"relu": jax.nn.relu, "tanh": jnp.tanh, "gelu": jax.nn.gelu}
BIAS_SPREAD = 0.5  # at the start, so that the hidden units bend in different places


@dataclass(frozen=True, eq=False)
class Learner:
    """Any JAX model, for `model=`.

    Attributes:
        init: `(key, inputs, outputs, width) -> params`, a pytree. Its float arrays are trained, and leaves that are no
            arrays are left alone. `inputs` is the number of values in a row. `outputs` is 1, or the number of classes
            above two.
        apply: `(params, X) -> (rows, outputs)`: values, or logits. It gets standardised inputs, in X's own shape,
            and must treat each row on its own.
        penalised: which leaves λ weighs: a pytree of booleans like `params`, or a function from `params` to one.
            None is the leaves of two or more axes.
        stochastic: whether it is `apply(params, X, key)`, as for dropout. Each step of training has a new key. The key
            is None for scoring and predicting.

    Example:
        >>> line = jaxbv.Learner(lambda key, inputs, outputs, width: jnp.zeros((inputs, outputs)), lambda w, X: X @ w)
        >>> model = jaxbv.fit(X, y, model=line, lam=1)
    """

    init: Callable[[Array, int, int, int], Params]
    apply: Callable[..., Array]
    penalised: Callable[[Params], Params] | Params = None
    stochastic: bool = False

    def __post_init__(self) -> None:
        if not (callable(self.init) and callable(self.apply)):
            raise ValueError("A Learner takes two functions: init(key, inputs, outputs, width) and apply(params, X).")
        if not _takes(self.init, 4):
            raise ValueError("init must take four arguments: init(key, inputs, outputs, width).")
        if self.stochastic and not _takes(self.apply, 3):
            raise ValueError("With stochastic=True, apply must take three arguments: apply(params, X, key).")
        if not self.stochastic and not _takes(self.apply, 2):
            raise ValueError("apply must take two arguments, apply(params, X). For a key too, pass stochastic=True.")


def _takes(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # a compiled function has no signature of its own
        return not hasattr(function, "__wrapped__") or _takes(function.__wrapped__, arguments)
    return True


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
    dropout: float = 0.0

    def __call__(self, params: Params, X: Array, key: Array | None = None) -> Array:
        *hidden, last = params
        X = X.reshape(len(X), -1)
        for number, layer in enumerate(hidden):
            X = ACTIVATIONS[self.activation](X @ layer["weight"] + layer["bias"])
            if key is not None:
                is_kept = jax.random.bernoulli(jax.random.fold_in(key, number), np.float32(1 - self.dropout), X.shape)
                X *= is_kept.astype(X.dtype) / (1 - self.dropout)
        return X @ last["weight"] + last["bias"]


def mlp(depth: int = 1, activation: Literal["relu", "tanh", "gelu"] = "relu", dropout: float = 0.0) -> Learner:
    """A multilayer perceptron, whose hidden layers each have `width` units.

    Args:
        depth: how many hidden layers. 0 is a linear model.
        activation: of the hidden units.
        dropout: the chance that a step of training drops a hidden unit, for each row.

    Returns:
        A `Learner`, for `model=`.

    Example:
        >>> model = jaxbv.fit(X, y, model=jaxbv.mlp(), width=8, lam=0.1, steps=200)
    """
    if isinstance(depth, bool) or not isinstance(depth, numbers.Integral) or depth < 0:
        raise ValueError(f"depth must be a whole number of at least 0, but is {depth!r}.")
    if activation not in ACTIVATIONS:
        raise ValueError(f"Unknown activation {activation!r}. Use one of {list(ACTIVATIONS)}, or write a Learner.")
    if not (isinstance(dropout, numbers.Real) and 0 <= float(dropout) < 1):
        raise ValueError(f"dropout is a probability, so it must be at least 0 and below 1, but is {dropout!r}.")
    if dropout and not depth:
        raise ValueError("dropout acts on hidden units, and depth=0 has none. Leave it out, or use a depth of 1.")
    return Learner(Layers(int(depth)), Forward(activation, float(dropout)), stochastic=bool(dropout))
