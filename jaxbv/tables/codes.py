"""Numbers that stand for a missing value, such as −999. In doubt a number is a value, since that loses nothing."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import numerals
from jaxbv.tables.roles import is_numeric
from jaxbv.text import contents
from jaxbv.text.messages import quoted

NO_CODES = "none"
FEWEST_REPEATS = 2
MOST_CODES = 4  # in one column, as a survey's −9999, −999 and −99
LEAST_LONG_CODE = 99  # −1 and −9 are too often real for anything but their own distance to tell
FEWEST_OTHERS = 10  # different values. Beside fewer, a round number may be one setting of an experiment
ROUND_DISTANCE = 2  # from a round number to the rest, in spreads of the rest. Nines need one spread
TAIL = 0.01  # of the rest, at each end, which its spread leaves out

_NINES = re.compile(r"9+(\.9+)?")
_ROUND = re.compile(r"[1-9]0+|1")


class Named(NamedTuple):
    """What --na-values lists."""

    numbers: tuple[float, ...] = ()
    words: tuple[str, ...] = ()


def named(option: str | None) -> Named | None:
    """None where the option is not given, and codes are to be found."""
    if option is None:
        return None
    if option.strip().lower() == NO_CODES:
        return Named()
    parts = [part.strip().replace("−", "-") for part in option.split(",") if part.strip()]
    numbers = tuple(float(part) for part in parts if contents.is_number(part))
    return Named(numbers, tuple(part for part in parts if not contents.is_number(part)))


def find(frame: pd.DataFrame) -> dict[str, tuple[float, ...]]:
    """For each column of numbers, the values that mean missing there, whether it holds them or not.

    A code that is plain in one column counts in the others too, wherever it could not be one of their values.
    """
    columns = {name: _values(frame[name]) for name in frame if is_numeric(frame[name])}
    own = {name: _far_below(values) for name, values in columns.items()}
    shared = {code for found in own.values() for code in found if code <= -LEAST_LONG_CODE}
    found = {}
    for name, values in columns.items():
        rest = values[~np.isin(values, [*shared, *own[name]])]
        found[name] = tuple(sorted({*own[name], *(code for code in shared if _is_apart(code, rest))}))
    return found


def high_heaps(column: pd.Series) -> list[float]:
    """Such as 999 far above the rest, which is as often a real top value as a code."""
    if not is_numeric(column):
        return []
    return [-value for value in _far_below(-_values(column)) if value <= -LEAST_LONG_CODE]


def are_coded(column: pd.Series, codes: Iterable[float]) -> pd.Series:
    """Among words, a code is matched as it is spelt."""
    return column.isin(list(codes) if is_numeric(column) else list(map(numerals.spelt, codes)))


def listed(codes: Iterable[float]) -> str:
    """As --na-values takes them."""
    return ",".join(numerals.spelt(float(code)) for code in sorted(set(codes)))


def counted(cells: pd.DataFrame) -> str:
    """Each value that is not NaN, and how often each column has it."""
    places: dict[str, list[str]] = {}
    for name in cells:
        for value, count in cells[name].dropna().astype(object).value_counts().items():
            places.setdefault(numerals.spelt(value), []).append(f"{quoted([name])} ({count:,})")
    return "; ".join(f"{value} in {', '.join(columns)}" for value, columns in places.items())


def _values(column: pd.Series) -> np.ndarray:
    return column.dropna().to_numpy(float)


def _far_below(values: np.ndarray) -> list[float]:
    """The lowest values, if they are negative, repeated, round or all nines, and far from the rest."""
    negatives, counts = np.unique(values[values < 0], return_counts=True)
    lowest = []
    for value, count in zip(negatives[:MOST_CODES].tolist(), counts, strict=False):
        if count < FEWEST_REPEATS or not (_NINES.fullmatch(_digits(value)) or _ROUND.fullmatch(_digits(value))):
            break
        lowest.append(value)
    while lowest and not _is_far(lowest[-1], values[values > lowest[-1]]):
        lowest.pop()
    return lowest


def _digits(code: float) -> str:
    return numerals.spelt(-code)


def _is_far(code: float, rest: np.ndarray) -> bool:
    distinct = len(np.unique(rest))
    if distinct < 2:
        return False
    if _NINES.fullmatch(_digits(code)) and code <= -LEAST_LONG_CODE:
        return _is_apart(code, rest)
    if code == -1 and rest.min() <= 0:  # such as a total loss among returns
        return False
    return bool(distinct >= FEWEST_OTHERS and rest.min() - code > ROUND_DISTANCE * _spread(rest))


def _is_apart(code: float, rest: np.ndarray) -> bool:
    """Whether it would be the only negative value, or lie a whole spread below the others."""
    return bool(not len(rest) or rest.min() >= 0 or rest.min() - code > _spread(rest))


def _spread(values: np.ndarray) -> float:
    return float(np.quantile(values, 1 - TAIL, method="higher") - np.quantile(values, TAIL, method="lower"))
