"""Notices in two lengths: the terminal cuts long lists short, and the report has them whole."""

import itertools
from collections.abc import Iterable
from typing import Any

from jaxbv.text.messages import quoted

MOST_ROWS_NAMED = 5
MOST_NAMES = 8
FEWEST_CUT = 3  # names that are cut, since "and 2 more" is no shorter than two names


class Notice(str):
    """The short text, with the full text in `whole`."""

    whole: str


def whole(text: str) -> str:
    return text.whole if isinstance(text, Notice) else text


def _notice(short: str, long: str) -> Notice:
    notice = Notice(short)
    notice.whole = long
    return notice


def joined(*parts: str) -> Notice:
    """Formatting a notice into a string would keep only its short form."""
    return _notice("".join(parts), "".join(map(whole, parts)))


def names(items: Iterable[Any], most: int = MOST_NAMES) -> Notice:
    listed = list(items)
    shown = most if len(listed) >= most + FEWEST_CUT else len(listed)
    return _notice(quoted(listed, shown), quoted(listed, len(listed)))


def rows_named(rows: Iterable[Any]) -> Notice:
    """A row is its number in the file, or a MATLAB set's name and a number."""
    listed = list(rows)
    noun = "rows" if len(listed) > 1 else "row"
    rest = f" and {len(listed) - MOST_ROWS_NAMED:,} more" if len(listed) > MOST_ROWS_NAMED else ""
    short = f"{noun} {', '.join(map(_spelt, listed[:MOST_ROWS_NAMED]))}{rest}"
    return _notice(short, f"{noun} {', '.join(_runs(listed))}" if rest else short)


def _spelt(row: Any) -> str:
    return " ".join(map(str, row)) if isinstance(row, tuple) else str(row)


def _runs(rows: list[Any]) -> list[str]:
    """Rows that follow one another, as 5–9."""
    if isinstance(rows[0], tuple):
        return list(map(_spelt, rows))
    runs = [[row for _, row in run] for _, run in itertools.groupby(enumerate(rows), lambda pair: pair[1] - pair[0])]
    return [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
