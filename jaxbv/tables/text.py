"""What a column of text holds: categories, numbers, dates or names. Files and data frames are judged alike."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

MOST_CATEGORIES = 60

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)|(?:19|20)\d\d[-/](?:0\d|1[0-2])"
    rf"|(?:0?\d|1[0-2])/(?:19|20)\d\d|(?:\d{{1,2}}\.?[ -])?{_MONTH}[ -](?:\d{{1,2}}(?:st|nd|rd|th)?,? )?\d{{2,4}}"
)
_DATE = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:[ t,]+{_TIME})?|{_TIME}", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)


def are_dates(values: Iterable[str]) -> bool:
    found = [bool(_DATE.fullmatch(value)) for value in values]
    return sum(found) > len(found) / 2


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value.strip()))


def are_few(distinct: int, rows: int) -> bool:
    """Whether so many different values make categories rather than names."""
    return distinct <= min(MOST_CATEGORIES, max(rows / 2, min(4, rows - 1), 2))


def are_numbers(numeric: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a column is numbers with stray words, given which distinct values are numbers and how often each comes.

    Sizes such as 1, 2, 3 and "4+" stay categories, since the word is no accident there.
    """
    words, rows = counts[~numeric].sum(), counts.sum()
    return bool(words < rows / 2 and (words <= max(1, rows / 50) or numeric.sum() > 10))


def printable(text: Any) -> str:
    """A user's text on one line, with no character that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in str(text))


def quoted(names: Iterable[Any], most: int = 8) -> str:
    shown = [f"'{printable(name)}'" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or lists them."""
    by_lower = {str(candidate).lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1) or [k for k in by_lower if name.lower() in k][:1]
    return (
        f"Did you mean {quoted([by_lower[nearest[0]]])}?" if nearest else f"There are {quoted(by_lower.values(), 30)}."
    )
