"""Choose a table's target, inputs and rows, and say what was left out and why."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxbv.tables import text
from jaxbv.tables.columns import rows_named, spelling_key
from jaxbv.tables.read import Table
from jaxbv.tables.text import quoted

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid))|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(
    r"unnamed:? ?\d+|index|idx|#|(row|obs|case|record|serial|s)?[ _.]*(no|nr|num|number|names?)?\.?"
    r"|.*[ _](no|nr|number)\.?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(^|[ _.-])(date|datetime|timestamp)($|[ _.-])", re.IGNORECASE)  # as serial numbers
_TIME_NAME = re.compile(
    r"\b([txn]\d?|time|second|minute|hour|day|week|month|quarter|year|age|step|period|epoch)s?\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Selection:
    frame: pd.DataFrame  # the usable rows, with text as categories
    target: str
    features: list[str]
    notes: list[str]


def find_column(name: str, frame: pd.DataFrame) -> str:
    """The column of that name, in any letter case."""
    matches = [name] if name in frame else [column for column in frame if spelling_key(column) == spelling_key(name)]
    if len(matches) > 1:
        raise ValueError(f"{quoted([name])} could mean {quoted(matches)}. Spell it exactly.")
    if not matches:
        raise ValueError(f"The file has no column {quoted([name])}. {text.suggestion(name, frame.columns)}")
    return matches[0]


def find_columns(listed: str | None, frame: pd.DataFrame) -> list[str]:
    """From names between commas. A name may itself hold commas."""
    keys, parts, found = set(map(spelling_key, frame)), listed.split(",") if listed else [], []
    while parts:
        length = max((n for n in range(1, len(parts) + 1) if spelling_key(",".join(parts[:n])) in keys), default=1)
        name, parts = ",".join(parts[:length]).strip(), parts[length:]
        found += [find_column(name, frame)] if name else []
    return list(dict.fromkeys(found))


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def are_dates(column: pd.Series) -> bool:
    return column.dtype.kind in "mM" or (column.dtype == object and text.are_dates(column.dropna().iloc[:200]))


def _unfit(name: str, frame: pd.DataFrame) -> str:
    """Why a column is no input unless it is asked for, or "" if it is one."""
    column = frame[name].dropna()
    distinct = column.nunique()
    if column.empty:
        return "empty"
    if are_dates(column) or (_DATE_NAME.search(name) and is_numeric(column) and column.min() > 10_000):
        return "dates"
    if not is_numeric(column):
        few = isinstance(column.dtype, pd.CategoricalDtype) and distinct <= text.MOST_CATEGORIES
        if not few and not text.are_few(distinct, len(column)):
            return f"names or identifiers: {distinct:,} different values"
    elif not (column % 1).any():
        if len(column) / 2 < distinct < len(column):  # a row that was pasted twice repeats its number too
            column = frame.drop_duplicates()[name].dropna()
        counts_rows = len(column) > 4 and column.min() in (0, 1) and (np.diff(np.sort(column)) == 1).all()
        if _ID_NAME.fullmatch(name) and distinct > 2:
            return "identifiers"
        if (
            distinct == len(column)
            and _COUNTER_NAME.fullmatch(name)
            and (frame.shape[1] > 2 or name.startswith("unnamed"))
        ):
            return "row numbers"
        if counts_rows and frame.shape[1] > 2 and not _TIME_NAME.search(name.replace("_", " ")):
            return "row numbers" if column.is_monotonic_increasing or len(column) > 30 else ""
    return "constant" if distinct == 1 else ""


def select(
    table: Table, target: str | None, features: str | None, also: Sequence[str] = (), extra: Sequence[str] = ()
) -> Selection:
    """`also` are columns with another job, such as groups, and `extra` are inputs held in reserve."""
    frame = table.frame
    if frame.shape[1] < 2:
        raise ValueError("The file has one column, but an input and a target are needed. Check --separator.")
    others = [name for name in frame if name not in (*also, *extra)] or list(frame)
    chosen = others[-1] if target is None else find_column(target, frame)
    reason = _unfit(chosen, frame)
    if reason and target is None:
        raise ValueError(
            f"The last column, {quoted([chosen])}, is no target ({reason}). "
            f"Name one with --target: {quoted(others[:-1], 30)}."
        )
    if reason.startswith(("empty", "dates", "constant")):
        raise ValueError(f"The column {quoted([chosen])} cannot be the target ({reason}). Name another with --target.")

    inputs, left_out = find_columns(features, frame), {}
    if chosen in (*inputs, *extra, *also):
        raise ValueError(
            f"{quoted([chosen])} is the target, so it cannot also be an input, a group, a time or a weight."
        )
    if not inputs:
        left_out = {name: why for name in others if name != chosen and (why := _unfit(name, frame))}
        inputs = [name for name in others if name != chosen and name not in left_out]
    reasons = "; ".join(f"{quoted([name])} ({why})" for name, why in list(left_out.items())[:12])
    if not inputs:
        raise ValueError(
            f"No column can serve as an input: {reasons or 'there is none'}. Name the inputs with --features."
        )
    for name in (*inputs, *extra):
        why = _unfit(name, frame)
        if why.startswith("names") or (why == "dates" and frame[name].dtype == object):
            advice = (
                "Write them as 2024-12-31." if why == "dates" else f"Categories are limited to {text.MOST_CATEGORIES}."
            )
            raise ValueError(f"The column {quoted([name])} cannot be an input ({why}). {advice}")

    used = list(dict.fromkeys([*inputs, *extra, *also, chosen]))
    notes = [*table.notes, *(table.mended[name] for name in used if name in table.mended)]
    rows, dropped = _complete_rows(frame[used])
    notes += [f"Left out: {reasons}."] * bool(left_out) + dropped
    for name in (*inputs, *extra):
        if rows[name].dtype.kind not in "iufmM":
            rows[name] = rows[name].astype(str).astype("category")
    if isinstance(rows[chosen].dtype, pd.CategoricalDtype):
        rows[chosen] = rows[chosen].astype(str)
    return Selection(rows, chosen, inputs, notes)


def _complete_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    gaps = frame.isna()
    lost, counts = gaps.any(axis=1), gaps.sum().sort_values(ascending=False, kind="stable")
    blamed = ", ".join(f"{quoted([name])} ({count:,})" for name, count in counts[counts > 0].iloc[:8].items())
    if lost.mean() > 0.5:
        raise ValueError(
            f"{lost.sum():,} of {len(frame):,} rows have a missing value, which would lose most of the data. The gaps "
            f"are in {blamed}. Fill them, or leave those columns out by naming the others with --features."
        )
    where = rows_named(frame.index[lost])
    note = f"Dropped {lost.sum():,} of {len(frame):,} rows for missing values in {blamed}: {where}."
    return frame[~lost].copy(), [note] * bool(lost.any())
