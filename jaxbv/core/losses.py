"""Losses: functions from a linear prediction and a target to one loss for each row."""

import math
import pickle
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

ATANH_TERMS = 16  # a power of two
SMALL_COUNT_POWER = 0.25  # of eps


def identity(prediction: Any) -> Any:
    return prediction


@dataclass(frozen=True)
class Loss:
    """A smooth loss.

    Attributes:
        fn: `(prediction, y) -> loss per row`, written with `jax.numpy`.
        inverse_link: takes a linear prediction to the scale of y.
        name: what results call it.
        location: whether the loss depends on `prediction - y` alone, so that y's origin can be moved for accuracy.
        key: what tells this loss from others of its name when compiled programs are reused.
    """

    fn: Callable[[Array, Array], Array] = field(compare=False)
    inverse_link: Callable[[Any], Any] = field(default=identity, compare=False)
    name: str = "custom"
    location: bool = False
    key: Hashable = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.key is None:
            object.__setattr__(self, "key", self.fn)

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of jaxbv's own, which are all convex and have no kink."""
        return self in BUILT_IN or is_huber(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if is_huber(self):
            return huber, (self.key,)
        if self in BUILT_IN:
            return built_in, (self.name, self == SOFTMAX)
        return Loss, (_if_picklable(self.fn), _if_picklable(self.inverse_link), self.name, self.location)


def built_in(name: str, softmax: bool) -> Loss:
    return SOFTMAX if softmax else NAMED[name]


def _if_picklable(function: Any) -> Any:
    """A lambda cannot be pickled, and a model can predict without its loss."""
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, AttributeError):
        return lost_function
    return function


def lost_function(*_: Any) -> Any:
    raise ValueError(
        "This needs a loss, link or optimiser of your own that could not be stored, or cannot be found here. A pickle "
        "keeps one that is defined with `def` in a module, wherever that module can be imported."
    )


def squared_loss(prediction: Array, y: Array) -> Array:
    return (prediction - y) ** 2 / 2


@jax.custom_jvp
def _log1p(t: Array) -> Array:
    """log(1 + t) for t in [0, 1], to the last digit, as 2 atanh(t / (2 + t)). XLA's own does not vectorise on a CPU."""
    if t.dtype != jnp.float64:
        return jnp.log1p(t)
    s = t / (2 + t)
    # Estrin's scheme: unlike Horner's, its steps do not each wait for the last.
    parts: list[Any] = [2 / (2 * k + 1) for k in range(ATANH_TERMS)]
    power = s**2
    while len(parts) > 1:
        parts = [low + high * power for low, high in zip(parts[::2], parts[1::2], strict=True)]
        power = power**2
    return s * parts[0]


_log1p.defjvps(lambda change, _, t: change / (1 + t))  # autodiff would work through the whole series again


def log_loss(logit: Array, y: Array) -> Array:
    """log(1 + eᶻ) − yz, with the larger of 1 and eᶻ taken out of the logarithm."""
    is_negative = logit < 0  # autodiff through `maximum` and `abs` would be wrong at 0, where θ starts
    return jnp.where(is_negative, -y, 1 - y) * logit + _log1p(jnp.exp(jnp.where(is_negative, logit, -logit)))


def softmax_loss(logits: Array, y: Array) -> Array:
    """`logits` and the one-hot `y` are (class, row)."""
    return -jnp.sum(y * jax.nn.log_softmax(logits, axis=0), axis=0)


def poisson_loss(log_mean: Array, y: Array) -> Array:
    """Half the Poisson deviance, which is 0 for an exact prediction."""
    number = jnp.finfo(y.dtype)
    log_y = jnp.log(jnp.maximum(jnp.abs(y), number.tiny))  # so that 0 log 0 is 0
    plain = jnp.exp(log_mean) - y * (log_mean + (1 - log_y))
    # Those terms cancel at a close prediction. These do not, but their derivatives in y do as y nears 0.
    is_large = y > number.eps**SMALL_COUNT_POWER
    excess = log_mean - jnp.where(is_large, log_y, 0)
    return jnp.where(is_large, y * (jnp.expm1(excess) - excess), plain)


def huber_loss(prediction: Array, y: Array, delta: float) -> Array:
    residual = prediction - y
    return jnp.where(jnp.abs(residual) <= delta, residual**2 / 2, delta * (jnp.abs(residual) - delta / 2))


def huber(delta: float | None = None) -> Loss:
    """Squared loss for residuals up to `delta`, in y's units, and linear beyond.

    Args:
        delta: None is the median absolute deviation of y. In `cost`, `solve` and `analytic_gradient` it is 1.

    Returns:
        A `Loss`, for `loss=`.

    Example:
        >>> model = jaxbv.fit(X, y, loss=jaxbv.huber(0.5))
    """
    if delta is None:
        return HUBER
    if not 0 < delta < math.inf:
        raise ValueError(f"Huber's delta must be positive and finite, but is {delta}.")
    return huber_at(float(delta))


def huber_at(delta: Any) -> Loss:
    """Its key is δ, which inside a compiled program is a tracer."""
    return Loss(partial(huber_loss, delta=delta), name="huber", location=True, key=delta)


def is_huber(value: Any) -> bool:
    return isinstance(value, Loss) and value.name == "huber" and isinstance(value.key, float | Array)


SQUARED = Loss(squared_loss, name="squared", location=True, key="built in")
LOGISTIC = Loss(log_loss, name="logistic", key="two classes")
SOFTMAX = Loss(softmax_loss, name="logistic", key="softmax")
POISSON = Loss(poisson_loss, np.exp, name="poisson", key="built in")
BUILT_IN = (SQUARED, LOGISTIC, SOFTMAX, POISSON)
HUBER = huber(1.0)  # a fit replaces this object, found by identity, with one whose δ suits y
NAMED = {loss.name: loss for loss in (SQUARED, LOGISTIC, POISSON, HUBER)}

LossLike = Literal["auto", "squared", "logistic", "poisson", "huber"] | Loss | Callable[[Array, Array], Array]
