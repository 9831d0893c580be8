"""Find codes for a missing value, such as −999. A doubtful number stays a value, since that loses nothing."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.columns.numerals import is_numeric
from jaxbv.text import contents
from jaxbv.text.messages import quoted

NO_CODES = "none"
FEWEST_REPEATS = 2
MOST_CODES = 5  # in one column, as a survey's −9999, −999 and −99
LEAST_LONG_CODE = 99  # −1 and −9 are often real, so they are codes only when far from the rest
FEWEST_OTHERS = 10  # different values. Beside fewer, a round number may be one setting of an experiment
ROUND_DISTANCE = 2  # from a round number to the rest, in spreads of the rest. Nines need one spread
TAIL = 0.01  # of the rest, at each end, which its spread leaves out

_NINES = re.compile(r"9+(\.9+)?")
_ROUND = re.compile(r"[1-9]0+|1")
_BESIDE_NINES = re.compile(r"9*[5-8]|7+|8+")  # a survey's 98 or 88 for "don't know", beside 99 for "refused"
# The ends of the integer and float types, which programs write for a missing value.
_INTEGER_LIMITS = (2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**63)
_FLOAT_LIMITS = (float(np.finfo(np.float32).max), float(np.finfo(np.float64).max))
LIMIT_ROUNDING = 1e-3  # as in -3.4e38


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
    plain = {name: _far_below(values) for name, values in columns.items()}
    shared = {code for found in plain.values() for code in found if code <= -LEAST_LONG_CODE}
    found = {}
    for name, values in columns.items():
        rest = values[~np.isin(values, [*shared, *plain[name]])]
        found[name] = tuple(sorted({*plain[name], *(code for code in shared if _is_apart(code, rest))}))
    return found


def far_above(column: pd.Series) -> list[float]:
    """Values such as 999 far above the rest. They are real top values as often as they are codes."""
    if not is_numeric(column):
        return []
    return [-value for value in _far_below(-_values(column)) if _is_long(value)]


def are_coded(column: pd.Series, codes: Iterable[float]) -> pd.Series:
    """Among words, a code is matched as it is spelt."""
    return column.isin(list(codes) if is_numeric(column) else list(map(numerals.spelling_of, codes)))


def listed(codes: Iterable[float]) -> str:
    """As --na-values takes them."""
    return ",".join(numerals.spelling_of(float(code)) for code in sorted(set(codes)))


def counted(cells: pd.DataFrame) -> str:
    """Each value that is not NaN, and how often each column has it."""
    places: dict[str, list[str]] = {}
    for name in cells:
        for value, count in cells[name].dropna().astype(object).value_counts().items():
            places.setdefault(numerals.spelling_of(value), []).append(f"{quoted([name])} ({count:,})")
    return "; ".join(f"{value} in {', '.join(columns)}" for value, columns in places.items())


def _values(column: pd.Series) -> np.ndarray:
    return column.dropna().to_numpy(float)


def _far_below(values: np.ndarray) -> list[float]:
    """The lowest values, if they are negative, written as codes are, and far from the rest."""
    negatives, counts = np.unique(values[values < 0], return_counts=True)
    candidates = negatives[:MOST_CODES].tolist()
    survey_codes = _survey_codes(candidates)
    lowest = []
    for value, count in zip(candidates, counts, strict=False):
        is_round = _NINES.fullmatch(_digits(value)) or _ROUND.fullmatch(_digits(value))
        if not ((is_round and count >= FEWEST_REPEATS) or value in survey_codes or _is_type_limit(value)):
            break
        lowest.append(value)
    while lowest and not _is_far(lowest[-1], values[values > lowest[-1]]):
        lowest.pop()
    return lowest


def _survey_codes(values: list[float]) -> set[float]:
    """Such as −99 and −98, where both occur."""
    nines = [value for value in values if _NINES.fullmatch(_digits(value))]
    others = [value for value in values if _BESIDE_NINES.fullmatch(_digits(value))]
    return {code for a in nines for b in others if len(_digits(a)) == len(_digits(b)) for code in (a, b)}


def _is_type_limit(code: float) -> bool:
    return -code in _INTEGER_LIMITS or any(abs(code / limit + 1) < LIMIT_ROUNDING for limit in _FLOAT_LIMITS)


def _is_long(code: float) -> bool:
    return code <= -LEAST_LONG_CODE or (code < -10 and bool(_BESIDE_NINES.fullmatch(_digits(code))))


def _digits(code: float) -> str:
    return numerals.spelling_of(-code)


def _is_far(code: float, rest: np.ndarray) -> bool:
    distinct = len(np.unique(rest))
    if distinct < 2:
        return False
    if _is_long(code) and not _ROUND.fullmatch(_digits(code)):
        return _is_apart(code, rest)
    if code == -1 and rest.min() <= 0:  # such as a total loss among returns
        return False
    return bool(distinct >= FEWEST_OTHERS and rest.min() - code > ROUND_DISTANCE * _spread(rest))


def _is_apart(code: float, rest: np.ndarray) -> bool:
    """Whether it would be the only negative value, or lie a whole spread below the others."""
    return bool(not len(rest) or rest.min() >= 0 or rest.min() - code > _spread(rest))


def _spread(values: np.ndarray) -> float:
    return float(np.quantile(values, 1 - TAIL, method="higher") - np.quantile(values, TAIL, method="lower"))
