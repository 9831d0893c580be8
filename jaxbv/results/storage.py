"""Results as plain values, so that what is stored names no class: format 2.

Every pickled result is a call of `restore`, so that name and this module's must never change. A value is a number,
text, None, a NumPy array, a list of values, or a dictionary with a "kind".
"""

import copyreg
from collections.abc import Callable, Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import jax
import numpy as np

from jaxbv.core.losses import BUILT_IN, SOFTMAX, Loss, built_in, huber
from jaxbv.features.registry import FAMILIES
from jaxbv.results import functions
from jaxbv.solvers.solution import Status

FORMAT = 2

_TYPES: dict[str, type] = {}
_KINDS: dict[type, str] = {}


def register(homes: Mapping[str, str]) -> None:
    """Store each of these classes under its kind. Any other class of jaxbv's is stored under its own path."""
    for kind, home in homes.items():
        with suppress(ImportError, AttributeError):
            found = resolve_name(home)
            _TYPES[kind], _KINDS[found] = found, kind
            copyreg.pickle(found, _reduce)


def _type_of(kind: str) -> type:
    return _TYPES.get(kind) or resolve_name(f"jaxbv.{kind}")


def _reduce(result: object) -> tuple[Any, ...]:
    stored = Writer(functions.packed).plain(result)
    return restore, (stored["kind"], FORMAT, stored["values"])


def restore(kind: str, version: int, values: dict[str, Any]) -> Any:
    check_format(version)
    return Reader(functions.unpacked).rich({"kind": kind, "values": values})


def check_format(version: int) -> None:
    if version > FORMAT:
        raise ValueError(f"This was stored by a newer jaxbv, in format {version}. Upgrade jaxbv to open it.")


def built(kind: type, values: Mapping[str, Any]) -> Any:
    """An object with just these attributes. Its class supplies the default of any field that came later."""
    if issubclass(kind, tuple):
        return kind(**values)
    result: Any = object.__new__(kind)
    vars(result).update(values)
    return result


class Writer:
    """`pack` gives what stands for a function of the user's, or for an optimiser."""

    def __init__(self, pack: Callable[[Any], Any]) -> None:
        self._pack = pack
        self._seen: dict[int, tuple[Any, Any]] = {}  # the object is kept too, so that its id is not reused

    def plain(self, value: Any) -> Any:
        if isinstance(value, Status):
            return {"kind": "status", "number": int(value)}
        if value is None or isinstance(value, bool | int | float | str | np.generic | np.ndarray):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._compound(value)
        return self._seen[id(value)][1]

    def _compound(self, value: Any) -> Any:
        if type(value) in _KINDS:
            return self._instance(_KINDS[type(value)], value)
        if type(value) is list:
            return [self.plain(item) for item in value]
        if type(value) is tuple:
            return {"kind": "tuple", "items": [self.plain(item) for item in value]}
        if type(value) is dict:
            return {"kind": "dict", "items": [[self.plain(key), self.plain(item)] for key, item in value.items()]}
        if isinstance(value, jax.Array):
            return np.asarray(value)
        if isinstance(value, Loss):
            return self._loss(value)
        if any(value is family for family in FAMILIES.values()):
            return {"kind": "family", "name": value.name}
        if type(value).__module__.startswith("jaxbv."):
            return self._instance(f"{type(value).__module__.removeprefix('jaxbv.')}:{type(value).__name__}", value)
        return {"kind": "function", "packed": self._pack(value)}

    def _instance(self, kind: str, value: Any) -> dict[str, Any]:
        values = value._asdict() if hasattr(value, "_asdict") else vars(value)
        return {"kind": kind, "values": {name: self.plain(own) for name, own in values.items()}}

    def _loss(self, loss: Loss) -> dict[str, Any]:
        if loss.name == "huber" and isinstance(loss.key, float):
            return {"kind": "huber", "delta": loss.key}
        if loss in BUILT_IN:
            return {"kind": "named loss", "name": loss.name, "softmax": loss == SOFTMAX}
        parts = [self.plain(part) for part in (loss.fn, loss.inverse_link, loss.name, loss.location)]
        return {"kind": "own loss", "items": parts}


class Reader:
    """`unpack` undoes a writer's `pack`. Nothing else here can run code that was stored."""

    def __init__(self, unpack: Callable[[Any], Any]) -> None:
        self._unpack = unpack
        self._seen: dict[int, Any] = {}

    def rich(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [self.rich(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        if id(stored) not in self._seen:
            self._seen[id(stored)] = self._compound(stored)
        return self._seen[id(stored)]

    def _compound(self, stored: dict[str, Any]) -> Any:
        match stored["kind"]:
            case "tuple":
                return tuple(self.rich(stored["items"]))
            case "dict":
                return dict(self.rich(stored["items"]))
            case "status":
                return Status(stored["number"])
            case "family":
                return FAMILIES[stored["name"]]
            case "huber":
                return huber(stored["delta"])
            case "named loss":
                return built_in(stored["name"], stored["softmax"])
            case "own loss":
                return Loss(*self.rich(stored["items"]))
            case "function":
                return self._unpack(stored["packed"])
        return built(_type_of(stored["kind"]), {name: self.rich(own) for name, own in stored["values"].items()})
