"""Choose a table's target, inputs and rows, and say what was left out and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from jaxbv.tables import numerals, roles
from jaxbv.tables.columns import are_na, rows_named, spelling_key
from jaxbv.tables.read import Table
from jaxbv.text import contents
from jaxbv.text.messages import quoted, suggestion

MOST_REASONS = 12
MOST_BLAMED = 8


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
        raise ValueError(f"The file has no column {quoted([name])}. {suggestion(name, frame.columns)}")
    return matches[0]


def find_columns(listed: str | None, frame: pd.DataFrame) -> list[str]:
    """From names between commas. A name may itself hold commas."""
    keys, parts, found = set(map(spelling_key, frame)), listed.split(",") if listed else [], []
    while parts:
        length = max((n for n in range(1, len(parts) + 1) if spelling_key(",".join(parts[:n])) in keys), default=1)
        name, parts = ",".join(parts[:length]).strip(), parts[length:]
        found += [find_column(name, frame)] if name else []
    return list(dict.fromkeys(found))


def select(
    table: Table,
    target: str | None,
    features: str | None,
    also: Sequence[str] = (),
    extra: Sequence[str] = (),
    ignored: Sequence[str] = (),
) -> Selection:
    """`also` have another job, such as weights. `extra` are inputs in reserve. `ignored` columns may have gaps."""
    frame = table.frame
    if frame.shape[1] < 2:
        raise ValueError("The file has one column, but an input and a target are needed. Check --separator.")
    free = [name for name in frame if name not in (*also, *extra, *ignored)] or list(frame)
    chosen = _target(frame, target, free)
    inputs = find_columns(features, frame)
    if chosen in (*inputs, *extra, *also):
        raise ValueError(
            f"{quoted([chosen])} is the target, so it cannot also be an input, a group, a time or a weight."
        )
    numbered: list[str] = []
    notes_on_inputs: list[str] = []
    if not inputs:
        candidates = [name for name in free if name != chosen]
        numbered = [name for name in candidates if roles.is_numbered_category(name, frame)]
        inputs, notes_on_inputs = _default_inputs(frame, candidates, numbered)
    for name in (*inputs, *extra):
        _check_input(name, frame)

    used = list(dict.fromkeys([*inputs, *extra, *also, chosen]))
    rows = frame[used].copy()
    if rows[chosen].dtype == object:
        rows[chosen] = rows[chosen].mask(are_na(rows[chosen]))
    rows, notes_on_rows = _complete_rows(rows)
    for name in (*inputs, *extra):
        if name in numbered:
            rows[name] = rows[name].map(numerals.spelt).astype("category")
        elif rows[name].dtype.kind not in "iufmM":
            rows[name] = rows[name].astype(str).astype("category")
    if isinstance(rows[chosen].dtype, pd.CategoricalDtype):
        rows[chosen] = rows[chosen].astype(str)
    mended = [table.mended[name] for name in used if name in table.mended]
    return Selection(rows, chosen, inputs, [*table.notes, *mended, *notes_on_inputs, *notes_on_rows])


def _target(frame: pd.DataFrame, named: str | None, free: list[str]) -> str:
    chosen = free[-1] if named is None else find_column(named, frame)
    reason = roles.unfit(chosen, frame)
    if reason and named is None:
        raise ValueError(
            f"The last column, {quoted([chosen])}, is no target ({reason}). "
            f"Name one with --target: {quoted(free[:-1], 30)}."
        )
    if reason in ("empty", "dates", "constant"):
        raise ValueError(f"The column {quoted([chosen])} cannot be the target ({reason}). Name another with --target.")
    return chosen


def _default_inputs(frame: pd.DataFrame, candidates: list[str], numbered: list[str]) -> tuple[list[str], list[str]]:
    """The inputs, and a note on the columns that are none. `numbered` are categories, whatever they look like."""
    left_out = {name: why for name in candidates if name not in numbered and (why := roles.unfit(name, frame))}
    inputs = [name for name in candidates if name not in left_out]
    reasons = "; ".join(f"{quoted([name])} ({why})" for name, why in list(left_out.items())[:MOST_REASONS])
    if not inputs:
        raise ValueError(
            f"No column can serve as an input: {reasons or 'there is none'}. Name the inputs with --features."
        )
    return inputs, [f"Left out: {reasons}."] if left_out else []


def _check_input(name: str, frame: pd.DataFrame) -> None:
    why = roles.unfit(name, frame)
    refusal = f"The column {quoted([name])} cannot be an input ({why})."
    if why.startswith("names"):
        raise ValueError(f"{refusal} Categories are limited to {contents.MOST_CATEGORIES}.")
    if why == "dates" and frame[name].dtype == object:
        raise ValueError(f"{refusal} Write them as 2024-12-31.")


def _complete_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    gaps = frame.isna()
    lost = gaps.any(axis=1)
    if not lost.any():
        return frame, []
    counts = gaps.sum().sort_values(ascending=False, kind="stable")
    worst = counts[counts > 0].iloc[:MOST_BLAMED]
    blamed = ", ".join(f"{quoted([name])} ({count:,})" for name, count in worst.items())
    if lost.mean() > 0.5:
        raise ValueError(
            f"{lost.sum():,} of {len(frame):,} rows have a missing value, which would lose most of the data. The gaps "
            f"are in {blamed}. Fill them, or leave those columns out by naming the others with --features."
        )
    where = rows_named(frame.index[lost])
    note = f"Dropped {lost.sum():,} of {len(frame):,} rows for missing values in {blamed}: {where}."
    return frame[~lost].copy(), [note]
