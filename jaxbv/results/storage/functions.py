"""How a user's own code is stored: a loss, a link, an optimiser, a model's functions or a pytree's containers."""

import io
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.losses import identity, lost_function
from jaxbv.results.storage.codecs import Codec

# These need no code to be stored, so they can go into a model's file too.
NAMED_FUNCTIONS: dict[str, Any] = {
    "identity": identity,
    "numpy.exp": np.exp,
    "jax.numpy.exp": jnp.exp,
    "jax.nn.sigmoid": jax.nn.sigmoid,
    "jax.nn.softplus": jax.nn.softplus,
    "lost": lost_function,
}
LOST = {"function": "lost"}
PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class Code:
    """Among plain values, an object that only a pickle can hold."""

    value: Any
    refusal: str = ""  # why a model that has it cannot be saved. Empty if the model predicts without it


def code(refusal: str = "") -> Codec:
    """For any object of the user's. Text, an array or a list of booleans at any depth stays as it is."""

    def write(value: Any) -> Any:
        is_mask = type(value) is list and all(type(leaf) is bool for leaf in jax.tree.leaves(value))
        if is_mask or isinstance(value, str | np.ndarray):
            return value
        name = next((name for name, known in NAMED_FUNCTIONS.items() if known is value), None)
        return Code(value, refusal) if name is None else {"function": name}

    def read(stored: Any) -> Any:
        if isinstance(stored, Code):
            return stored.value
        return NAMED_FUNCTIONS[stored["function"]] if isinstance(stored, dict) else stored

    return Codec(write, read)


def packed(value: Any) -> tuple[bytes, str | None]:
    """Its pickle. A lambda or an optimiser goes by its bytecode, with the version of Python that can run that."""
    with suppress(pickle.PicklingError, AttributeError):
        return pickle.dumps(value), None
    import cloudpickle

    return cloudpickle.dumps(value), PYTHON


def unpacked(pickled: bytes, python: str | None, moved: Mapping[tuple[str, str], Any] = {}) -> Any:
    """What cannot be had is lost, which leaves the result's numbers whole. `moved` is by an old module and name."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return moved.get((module, name)) or super().find_class(module, name)

    if python in (None, PYTHON):
        with suppress(ImportError, AttributeError):
            return Unpickler(io.BytesIO(pickled)).load()
    return lost_function
