"""A program's key: a digest of all that its code depends on, found without tracing it."""

import dataclasses
import hashlib
import os
import sys
from enum import Enum
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.tree_util import PyTreeDef

from jaxbv.core.learner import Forward
from jaxbv.runtime.cores import usable_cores
from jaxbv.runtime.disk.folder import kind_of_cpu

PACKAGE = Path(__file__).parents[2]
# JAX defines more flags as its modules are imported, and a run that traces nothing imports fewer of them.
FLAGS = sorted(set(jax.config.values) - {"jax_default_device", "jax_traceback_in_locations_limit"})


class NoKey(Exception):
    """The program must not be kept: it may hold a user's function or data, or it runs on several devices."""


def source_digest() -> str | None:
    """Of jaxbv's files as they are now. None if they cannot be read, as in a zipped package."""
    try:
        sources = [path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))]
    except OSError:
        return None
    return hashlib.sha256(b"\0".join(sources)).hexdigest() if sources else None


IMPORTED_SOURCE = source_digest()


def key_of(program: Any) -> str:
    """`program` is its function, settings and shapes. Call this under the settings of JAX that it is compiled with."""
    if IMPORTED_SOURCE is None:
        raise NoKey
    flags = jax.config.values
    default_device = flags["jax_default_device"] or jax.local_devices()[0]
    parts = (
        IMPORTED_SOURCE,
        _versions(),
        kind_of_cpu(),
        usable_cores(),
        os.environ.get("XLA_FLAGS"),
        [flags[name] for name in FLAGS],
        _described((default_device, program)),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _versions() -> tuple[str, ...]:
    return sys.version, jax.__version__, jaxlib.__version__, np.__version__, metadata.version("optax")


def _described(value: Any) -> Any:
    """Plain values that are the same in every process. A float is refused, since it may come from the data."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) in (tuple, list):
        return [_described(part) for part in value]
    if isinstance(value, np.generic) and value.dtype.kind in "biu":
        return value.item()
    if isinstance(value, PyTreeDef):
        return _described(value.node_data()), _described(value.children())
    if isinstance(value, jax.ShapeDtypeStruct):
        return value.shape, str(value.dtype), _described(value.sharding)
    if isinstance(value, jax.sharding.Sharding) and len(value.device_set) == 1:
        return _described(list(value.device_set)), repr(value)
    if isinstance(value, jax.Device):
        return value.platform, value.id, value.device_kind, value.client.platform_version
    if isinstance(value, Forward):  # whose one float is a user's choice
        return _name(type(value)), repr(value)
    if isinstance(value, Enum):
        return _name(type(value)), value.name
    if isinstance(value, tuple):
        return _name(type(value)), _described(tuple(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _name(type(value)), _described([getattr(value, field.name) for field in dataclasses.fields(value)])
    return _name(value)


def _name(value: Any) -> tuple[str, str]:
    """Of a function or class that jaxbv's source or NumPy's version fixes. A closure or a wrapper has none."""
    if any(value is kind for kind in (tuple, list, dict, type(None))):
        return "builtins", value.__name__
    if isinstance(value, np.ufunc):
        module, name = "numpy", value.__name__
    else:
        module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
        if not module.startswith("jaxbv."):
            raise NoKey
    if getattr(sys.modules.get(module), name, None) is not value:
        raise NoKey
    return module, name
