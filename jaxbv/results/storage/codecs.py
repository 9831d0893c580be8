"""The means to define the format: a codec writes an object as plain values, and reads it back.

A plain value is None, a number, text, a NumPy array, or a list, tuple or dictionary of plain values.
"""

from collections.abc import Callable
from functools import cached_property
from operator import call
from typing import Any, NamedTuple

import jax
import numpy as np

FORMAT = 4


class Codec:
    """Two functions that undo each other. None is always stored as None."""

    def __init__(self, write: Callable[[Any], Any], read: Callable[[Any], Any]) -> None:
        self._write, self._read = write, read

    def write(self, value: Any) -> Any:
        return None if value is None else self._write(value)

    def read(self, stored: Any) -> Any:
        return None if stored is None else self._read(stored)

    def at(self, attribute: str) -> "Field":
        """For a record's field whose attribute has another name than the one that it is stored under."""
        return Field(self, attribute)


class Field(NamedTuple):
    codec: Codec
    attribute: str
    is_flat: bool = False  # whether its own record's names stand beside those of its owner


class Record(Codec):
    """A dataclass or a named tuple, stored as a dictionary. Each keyword is a name that the format fixes.

    A name that is absent leaves the attribute to its default, and one that is unknown is passed over. A cached
    property is stored only once it has a value.
    """

    def __init__(self, cls: type, make: Callable[..., Any] = call, /, **fields: Codec | Field) -> None:
        """`make(cls, **attributes)` makes an instance."""
        super().__init__(self._dictionary, self._instance)
        self.cls, self.make = cls, make
        self.fields = {name: field if isinstance(field, Field) else field.at(name) for name, field in fields.items()}

    def extended(self, cls: type, /, **fields: Codec | Field) -> "Record":
        """For a subclass."""
        return Record(cls, self.make, **self.fields, **fields)

    def flat(self, attribute: str) -> Field:
        """For an inner class, which then leaves no trace in the format."""
        return Field(self, attribute, is_flat=True)

    def _dictionary(self, value: Any) -> dict[str, Any]:
        held = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
        stored: dict[str, Any] = {}
        for name, (codec, attribute, is_flat) in self.fields.items():
            if attribute in held:
                stored |= codec.write(held[attribute]) if is_flat else {name: codec.write(held[attribute])}
        return stored

    def _instance(self, stored: dict[str, Any]) -> Any:
        values = {
            attribute: codec.read(stored if is_flat else stored[name])
            for name, (codec, attribute, is_flat) in self.fields.items()
            if is_flat or name in stored
        }
        cached = {
            name: values.pop(name) for name in [*values] if type(getattr(self.cls, name, None)) is cached_property
        }
        instance = self.make(self.cls, **values)
        if cached:
            vars(instance).update(cached)
        return instance


def one_of(otherwise: Codec | None = None, /, **records: Record) -> Codec:
    """An instance of any of the records' classes, stored as {keyword: its values}. `otherwise` takes any other."""

    def write(value: Any) -> Any:
        for name, record in records.items():
            if isinstance(value, record.cls):
                return {name: record.write(value)}
        if otherwise is None:
            raise TypeError(f"The storage format has no place for a {type(value).__name__}.")
        return otherwise.write(value)

    def read(stored: Any) -> Any:
        name = next(iter(stored)) if isinstance(stored, dict) else None
        if name not in records and otherwise is not None:
            return otherwise.read(stored)
        return records[str(name)].read(stored[name])

    return Codec(write, read)


def list_of(item: Codec, read_as: type = list) -> Codec:
    return Codec(lambda values: list(map(item.write, values)), lambda stored: read_as(map(item.read, stored)))


def dict_of(item: Codec) -> Codec:
    return Codec(
        lambda values: {key: item.write(value) for key, value in values.items()},
        lambda stored: {key: item.read(value) for key, value in stored.items()},
    )


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.ndarray | np.generic):
        return value
    if isinstance(value, jax.Array):
        return np.asarray(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    raise TypeError(f"The storage format has no place for a {type(value).__name__}.")


def _with_tuples(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {key: _with_tuples(item) for key, item in stored.items()}
    return tuple(map(_with_tuples, stored)) if isinstance(stored, list | tuple) else stored


VALUE = Codec(_plain, lambda stored: stored)
ARRAY = Codec(np.asarray, np.asarray)  # for one that may have no axes
TUPLES = Codec(_plain, _with_tuples)  # at any depth, since JSON makes lists of them
