"""Results as plain values, in pickles and in a model's file.

`models.py`, `results.py` and `diagnoses.py` define the format. Every pickled result is a call of `restore`, so
that name and this package's must never change.
"""

import copyreg
from functools import partial
from os import PathLike
from typing import Any

from jaxbv.results import model_file
from jaxbv.results.model import Model
from jaxbv.results.storage import diagnoses, functions, results
from jaxbv.results.storage.codecs import FORMAT
from jaxbv.results.storage.functions import Code
from jaxbv.results.storage.migrations import format_2, format_2_results, format_3

KINDS = results.KINDS | diagnoses.KINDS


def register() -> None:
    """Make each kind of result pickle as plain values."""
    for kind, record in KINDS.items():
        copyreg.pickle(record.cls, partial(_reduce, kind))
    copyreg.pickle(Code, lambda code: (restore, ("code", FORMAT, functions.packed(code.value))))


def _reduce(kind: str, result: object) -> tuple[Any, ...]:
    return restore, (kind, FORMAT, KINDS[kind].write(result))


def restore(kind: str, version: int, values: Any) -> Any:
    _check_format(version)
    if kind == "code":
        return Code(functions.unpacked(*values))
    if version == 2:
        return format_2_results.read_format_2(format_2.parse(kind, values, functions.unpacked))
    return KINDS[kind].read(format_3.migrated(kind, values) if version == 3 else values)


def load(path: str | PathLike[str]) -> Model:
    """Nothing here unpickles, so a file cannot run code."""
    version, values = model_file.read(path)
    _check_format(version)
    with model_file.or_damaged(path):
        if version == 2:
            values = format_2.migrated(format_2.parse("model", values["values"], unpack=None))
        model = KINDS["model"].read(format_3.model(values) if version <= 3 else values)
        model_file.check_whole(model)
    return model


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise ValueError(f"This was stored by a newer jaxbv, in format {version}. Upgrade jaxbv to open it.")
