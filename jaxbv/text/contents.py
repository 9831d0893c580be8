"""What a column of text holds: categories, numbers, dates or names. Files and data frames share these rules."""

import re
from collections.abc import Iterable

import numpy as np

MOST_CATEGORIES = 60  # that get a scaled indicator each. A column with more is held as codes
MOST_CODED = 100_000
COMMON_ROWS, LEAST_COMMON_SHARE = 3, 0.25  # of the rows have a value that so many have, or else the values are names

MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?"
TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc)?"
OFFSET = r"[+-]\d\d(?::?\d\d)?"  # only after a day, since 08:00-09:00 alone is a category
DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)|(?:19|20)\d\d[-/](?:0\d|1[0-2])"
    rf"|(?:0?\d|1[0-2])/(?:19|20)\d\d|(?:\d{{1,2}}\.?[ -])?{MONTH}[ -](?:\d{{1,2}}(?:st|nd|rd|th)?,? )?\d{{2,4}}"
)
_DATE = re.compile(rf"(?:{WEEKDAY},? )?(?:{DAY})(?:[ t,]+{TIME}(?:{OFFSET})?)?|{TIME}", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)


def are_dates(values: Iterable[str]) -> bool:
    found = [bool(_DATE.fullmatch(value)) for value in values]
    return sum(found) > len(found) / 2


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value.strip()))


def are_few(distinct: int, rows: int) -> bool:
    """Whether so many different values are plainly categories."""
    return distinct <= min(MOST_CATEGORIES, max(rows / 2, min(4, rows - 1), 2))


def are_categories(counts: np.ndarray) -> bool:
    """Whether values that come so many times each repeat enough to be categories rather than names."""
    distinct, rows = len(counts), int(counts.sum())
    are_common = counts[counts >= COMMON_ROWS].sum() >= LEAST_COMMON_SHARE * rows
    return are_few(distinct, rows) or (distinct <= MOST_CODED and bool(are_common or distinct <= rows / 2))


def are_numbers(numeric: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a column is numbers with stray words, given which distinct values are numbers and how often each comes.

    Sizes such as 1, 2, 3 and "4+" stay categories, since the word is no accident there.
    """
    words, rows = counts[~numeric].sum(), counts.sum()
    return bool(words < rows / 2 and (words <= max(1, rows / 50) or numeric.sum() > 10))
