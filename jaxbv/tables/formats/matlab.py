"""Join the variables of a MATLAB or Octave file into one table, and name those that do not fit."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.tables.formats import delimited, octave
from jaxbv.tables.formats.sheet import Sheet, numbered, refusing_damage
from jaxbv.text.messages import quoted

SETS = {"train": ("X", "y"), "validation": ("Xval", "yval"), "test": ("Xtest", "ytest")}
HEADER_BYTES = 128


def is_binary(raw: bytes) -> bool:
    """`save -ascii` writes a plain table under the same suffix."""
    return raw.startswith((b"MATLAB", b"Octave")) or b"\0" in raw[:HEADER_BYTES]


def read(raw: bytes, most_values: int) -> Sheet:
    """X and y, with the course's validation and test sets where the file has them. The index names each row's set."""
    stored = _variables(raw)
    matrices = {name: found for name, value in stored.items() if (found := _matrix(value, most_values)) is not None}
    for name in SETS["train"]:
        if name in stored and name not in matrices:
            raise ValueError(
                f"The MATLAB variable {quoted([name])} cannot be used. Save it as a matrix of real numbers, with a "
                f"row for each example and at most {most_values:,} values."
            )
    shapes = {name: _described(name, matrices.get(name)) for name in stored}

    def side_by_side(names: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
        if len({len(matrices[name]) for name in names}) != 1:
            held = ", ".join(shapes.values()) or "none"
            raise ValueError(f"The MATLAB file needs matrices with equally many rows, such as X and y. It has: {held}.")
        return numbered(pd.concat(map(_columns, labels, map(matrices.__getitem__, names)), axis=1))

    sets = {part: names for part, names in SETS.items() if set(names) <= set(matrices)}
    if "train" in sets and len(sets) > 1:
        used = [name for names in sets.values() for name in names]
        frame = pd.concat({part: side_by_side(sets[part], SETS["train"]) for part in sets}, names=["set", "row"])
    else:
        used = sorted(matrices, key=lambda name: name.lower() == "y")
        if "train" in sets:
            used = [name for name in used if name == "X" or len(matrices[name]) == len(matrices["y"])]
        frame = side_by_side(used, used)
    unused = ", ".join(shapes[name] for name in stored if name not in used)
    omissions = [f"Left out MATLAB variables that do not fit the table: {unused}."] if unused else []
    return Sheet(frame, lambda: frame, omissions=omissions)


def _variables(raw: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    with refusing_damage("MATLAB file", "Save it again with -v7."):
        if octave.is_octave_text(raw):
            return octave.variables(delimited.decoded(raw, None)[0])
        return {name: value for name, value in loadmat(io.BytesIO(raw)).items() if not name.startswith("__")}


def _matrix(value: Any, most_values: int) -> np.ndarray | None:
    """The variable with a row for each example, or None if it is no matrix of real numbers or list of labels."""
    from scipy.sparse import issparse

    if issparse(value) and value.shape[0] * value.shape[1] <= most_values:
        value = value.toarray()
    if not isinstance(value, np.ndarray) or value.ndim != 2 or value.size <= 1:
        return None
    if value.dtype == object and all(map(_is_label, value.flat)):
        value = np.array([cell.item() for cell in value.flat], object).reshape(value.shape)
    elif value.dtype.kind in "biuf":
        value = value.astype(value.dtype.newbyteorder("="), copy=False)
    else:
        return None
    return value.T if len(value) == 1 else value


def _is_label(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind == "U" and cell.size == 1


def _described(name: str, matrix: np.ndarray | None) -> str:
    shape = "no matrix of real numbers" if matrix is None else " × ".join(map(str, matrix.shape))
    return f"{quoted([name])} ({shape})"


def _columns(label: str, matrix: np.ndarray) -> pd.DataFrame:
    width = matrix.shape[1]
    return pd.DataFrame(matrix, columns=[label] if width == 1 else [f"{label}{j + 1}" for j in range(width)])
