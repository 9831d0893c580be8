"""Join the variables of a MATLAB or Octave file into one table, and name those that do not fit."""

import io
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.tables.formats import delimited, octave
from jaxbv.tables.formats.grid import Columns
from jaxbv.text.messages import quoted

SETS = {"train": ("X", "y"), "validation": ("Xval", "yval"), "test": ("Xtest", "ytest")}
HEADER_BYTES = 128


def is_binary(raw: bytes) -> bool:
    """`save -ascii` writes a plain table under the same suffix."""
    return raw.startswith((b"MATLAB", b"Octave")) or b"\0" in raw[:HEADER_BYTES]


def read(raw: bytes, most_values: int) -> Columns:
    """X and y, with the course's validation and test sets where the file has them. The index names each row's set."""
    stored = _variables(raw)
    matrices = {name: found for name, value in stored.items() if (found := _matrix(value, most_values)) is not None}
    for name in SETS["train"]:
        if name in stored and name not in matrices:
            raise ValueError(
                f"The MATLAB variable {quoted([name])} cannot be used. Save it as a matrix of real numbers, with a "
                f"row for each example and at most {most_values:,} values."
            )
    sets = {part: names for part, names in SETS.items() if set(names) <= set(matrices)}
    if "train" in sets and len(sets) > 1:
        used = [name for names in sets.values() for name in names]
        parts = {part: _joined({"X": X, "y": y}, matrices) for part, (X, y) in sets.items()}
        frame = pd.concat(parts, names=["set", "row"])
    else:
        used = sorted(matrices, key=lambda name: name.lower() == "y")
        if "train" in sets:
            used = [name for name in used if name == "X" or len(matrices[name]) == len(matrices["y"])]
        frame = _joined({name: name for name in used}, matrices, unusable=[n for n in stored if n not in matrices])
    return Columns(frame, lambda: frame, _omissions([name for name in stored if name not in used], matrices))


def _variables(raw: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        if octave.is_octave_text(raw):
            return octave.variables(delimited.decoded(raw, None)[0])
        return {name: value for name, value in loadmat(io.BytesIO(raw)).items() if not name.startswith("__")}
    except Exception as error:  # a damaged file raises many kinds
        raise ValueError(f"The MATLAB file cannot be opened ({error}). Save it again with -v7.") from None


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


def _described(name: str, matrices: dict[str, np.ndarray]) -> str:
    shape = " × ".join(map(str, matrices[name].shape)) if name in matrices else "no matrix of real numbers"
    return f"{quoted([name])} ({shape})"


def _joined(names: dict[str, str], matrices: dict[str, np.ndarray], unusable: list[str] | None = None) -> pd.DataFrame:
    """The matrices side by side. `names` gives the variable for each label of the columns."""
    lengths = {len(matrices[name]) for name in names.values()}
    if len(lengths) != 1:
        held = ", ".join(_described(name, matrices) for name in [*matrices, *(unusable or [])]) or "none"
        raise ValueError(f"The MATLAB file needs matrices with equally many rows, such as X and y. It has: {held}.")
    parts = []
    for label, name in names.items():
        width = matrices[name].shape[1]
        labels = [label] if width == 1 else [f"{label}{j + 1}" for j in range(width)]
        parts.append(pd.DataFrame(matrices[name], columns=labels))
    return pd.concat(parts, axis=1).set_axis(np.arange(lengths.pop()) + 1)


def _omissions(unused: list[str], matrices: dict[str, np.ndarray]) -> list[str]:
    if not unused:
        return []
    listed = ", ".join(_described(name, matrices) for name in unused)
    return [f"Left out MATLAB variables that do not fit the table: {listed}."]
