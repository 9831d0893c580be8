"""Recognise a category in any type: 1, 1.0 and True are one category, and so is a day in any unit or time zone.

Categories are kept as text, as `str` spells them, so a value is compared with what that text means.
"""

import datetime
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from jaxbv.text import contents

UNKNOWN = -1

_TRUTHS = {"False": 0, "True": 1}
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)")  # as Python and pandas spell it


def codes(values: np.ndarray, known: Sequence[str], known_as_text: bool) -> np.ndarray:
    """Each value's place in `known`, or UNKNOWN.

    Args:
        known_as_text: the categories may have been text. Text then matches only as it is spelt, since the versions
            "1.1" and "1.10" differ.
    """
    by_spelling = {spelling: code for code, spelling in enumerate(known)}

    @cache
    def by_meaning() -> dict[Hashable, int]:
        meanings = [_meaning(spelling) for spelling in known]
        shared = Counter(meanings)
        return {meaning: code for code, meaning in enumerate(meanings) if shared[meaning] == 1}

    def code_of(value: Any) -> int:
        spelling = spelling_of(value)
        if spelling in by_spelling:
            return by_spelling[spelling]
        if known_as_text and isinstance(value, str):
            return UNKNOWN
        return by_meaning().get(_meaning(spelling), UNKNOWN)

    found, places = distinct(values)
    return np.array([code_of(value) for value in found], int)[places]


def distinct(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The different values, and each row's place among them. Objects of mixed types cannot be sorted."""
    if values.dtype != object:
        found, places = np.unique(values, return_inverse=True)
        return list(found), places
    place_of: dict[Any, int] = {}
    hashable = (value if value.__hash__ else str(value) for value in values)
    places = np.array([place_of.setdefault(value, len(place_of)) for value in hashable], int)
    return list(place_of), places


def spelling_of(value: Any) -> str:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value.astype(f"{value.dtype.kind}8[us]").item())  # NumPy's own spelling depends on the unit
    return str(value)


def _meaning(spelling: str) -> Hashable:
    if spelling in _TRUTHS:
        return _TRUTHS[spelling]
    if contents.is_number(spelling):
        return _number(spelling)
    if duration := _DURATION.fullmatch(spelling):
        days, hours, minutes, seconds = map(float, duration.groups("0"))
        return datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    try:
        moment = datetime.datetime.fromisoformat(spelling)
    except ValueError:
        return spelling
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


def _number(spelling: str) -> Decimal:
    """Exact, for long codes, except that float32's 0.10000000149011612 is the 0.1 that it stands for."""
    double = float(spelling)
    with np.errstate(over="ignore"):
        single = np.float32(double)
    was_single = float(single) == double and not double.is_integer()
    return Decimal(str(single) if was_single else spelling)
