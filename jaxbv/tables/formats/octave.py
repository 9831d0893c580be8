"""Octave's text format, which its `save` writes by default."""

import math
import re
from collections.abc import Iterator

import numpy as np

SAMPLED_BYTES = 1000
_SIGNATURE = re.compile(rb"^[#%] name: .*\n[#%] type: ", re.MULTILINE)
_VARIABLE_START = re.compile(r"^[#%] name: ", re.MULTILINE)
_FIELD = re.compile(r"[#%] (\w+): *(.*)")
_REAL_MATRIX = re.compile(r"(global )?((bool|float|u?int\d+) )?matrix")
_RANGE = re.compile(r"(global )?(double_)?range")
MOST_IN_A_RANGE = 10**7


class _Variable:
    def __init__(self, block: str) -> None:
        name, *lines = block.splitlines() or [""]
        self.name = name.strip()
        self.fields = {found[1]: found[2].strip() for line in lines if (found := _FIELD.match(line))}
        self.type = self.fields.get("type", "")
        self.lines = [line for line in lines if line.strip() and not line.startswith(("#", "%"))]

    @property
    def shape(self) -> tuple[int, ...]:
        if "ndims" in self.fields:
            return tuple(map(int, self.lines[0].split()))
        return int(self.fields["rows"]), int(self.fields["columns"])

    @property
    def members(self) -> int:
        """How many of the variables that follow are inside this one."""
        if self.type.endswith("cell"):
            return math.prod(self.shape)
        return int(self.fields["length"]) if self.type.endswith("struct") else 0

    def array(self) -> np.ndarray | None:
        """None unless it is a matrix of real numbers."""
        if _RANGE.fullmatch(self.type):
            first, last, step = _numbers(self.lines)[:3]
            count = round((last - first) / step, 9) // 1 + 1
            return (first + step * np.arange(count))[None] if count <= MOST_IN_A_RANGE else None
        if not _REAL_MATRIX.fullmatch(self.type):
            return None
        if "ndims" in self.fields:  # one value a line, column by column
            return np.reshape(_numbers(self.lines[1:]), self.shape, order="F")
        return np.reshape(_numbers(self.lines), self.shape)


def is_octave_text(raw: bytes) -> bool:
    return bool(_SIGNATURE.search(raw[:SAMPLED_BYTES]))


def variables(text: str) -> dict[str, np.ndarray | None]:
    """Each variable's matrix, or None where it is something else."""
    listed = map(_Variable, _VARIABLE_START.split(text)[1:])
    found = {}
    for variable in listed:
        found[variable.name] = variable.array()
        _skip_members(variable, listed)
    return found


def _skip_members(variable: _Variable, following: Iterator[_Variable]) -> None:
    for _ in range(variable.members):
        _skip_members(next(following), following)


def _numbers(lines: list[str]) -> list[float]:
    return [math.nan if word == "NA" else float(word) for line in lines for word in line.split()]
