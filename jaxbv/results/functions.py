"""How a user's own loss, link or optimiser is stored."""

import pickle
import sys
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.losses import identity, lost_function

# These need no code to be stored, so they can go into a model's file too.
NAMED_FUNCTIONS: dict[str, Any] = {
    "identity": identity,
    "numpy.exp": np.exp,
    "jax.numpy.exp": jnp.exp,
    "jax.nn.sigmoid": jax.nn.sigmoid,
    "jax.nn.softplus": jax.nn.softplus,
    "lost": lost_function,
}
PYTHON = "{}.{}".format(*sys.version_info)


def known_name(function: Any) -> str | None:
    return next((name for name, known in NAMED_FUNCTIONS.items() if known is function), None)


def packed(function: Any) -> Any:
    """Its name, or its pickle. A lambda or an optimiser goes by its code, which only this version of Python can run."""
    if name := known_name(function):
        return name
    with suppress(pickle.PicklingError, AttributeError):
        return [pickle.dumps(function), None]
    import cloudpickle

    return [cloudpickle.dumps(function), PYTHON]


def unpacked(stored: Any) -> Any:
    """A function that cannot be had is lost, which leaves the result's numbers whole."""
    if isinstance(stored, str):
        return NAMED_FUNCTIONS[stored]
    code, python = stored
    if python in (None, PYTHON):
        with suppress(ImportError, AttributeError):
            return pickle.loads(code)
    return lost_function
