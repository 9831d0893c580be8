"""A table's missing values: codes turn into gaps, and rows with gaps are dropped, or kept to be filled."""

from collections.abc import Mapping, Sequence

import pandas as pd

from jaxbv.tables.columns import codes
from jaxbv.tables.notices import joined, rows_named
from jaxbv.text.messages import quoted

MOST_DROPPED = 0.05  # of the rows. From there on, gaps are filled


def coded_notes(
    frame: pd.DataFrame, target: str, taken: Mapping[str, Sequence[float]], named: codes.Named | None
) -> list[str]:
    """On the codes that are `taken` as missing in these columns, and on values that look like codes and are not."""
    is_coded = pd.DataFrame({name: codes.are_coded(frame[name], taken[name]) for name in frame})
    notes = []
    if is_coded.any(axis=None):
        remedy = " If these are real values, pass --na-values none." if named is None else ""
        notes.append(f"Taken as codes for a missing value: {codes.counted(frame[is_coded])}.{remedy}")
    if named == codes.Named():
        return notes

    rest = frame.mask(is_coded)
    high = {name: codes.far_above(rest[name]) for name in rest}
    if high[target] and named is None:
        in_use = [code for name in frame for code in frame[name][is_coded[name]].unique()]
        raise ValueError(
            f"The target has values far above the rest: {codes.counted(rest[rest.isin(high)][[target]])}. "
            f"If that means missing, pass --na-values {codes.listed([*high[target], *in_use])}. If it is real, pass "
            f"--na-values {codes.listed(in_use) or codes.NO_CODES}."
        )
    unnamed = codes.find(rest) if named else {}
    is_doubtful = rest.isin({name: [*unnamed.get(name, ()), *high[name]] for name in rest})
    if is_doubtful.any(axis=None):
        notes.append(
            f"Kept as values, though far from the rest: {codes.counted(rest[is_doubtful])}. Name any code for a "
            "missing value in --na-values."
        )
    return notes


def usable_rows(
    frame: pd.DataFrame, target: str, needed: Sequence[str], missing: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """`needed` columns, such as weights, cannot be filled. `missing` is "fill", "drop", or None to choose."""
    notes: list[str] = []
    frame = _dropped(frame, [target], notes, "Name another target with --target.")
    frame = _dropped(
        frame, list(needed), notes, "Fill them: a group, a time, a weight or an exposure cannot be guessed."
    )
    is_incomplete = frame.isna().any(axis=1)
    if missing == "drop" or (missing is None and is_incomplete.mean() < MOST_DROPPED):
        return _dropped(frame, list(frame), notes, "Pass --missing fill, or leave them out with --exclude."), notes
    if is_incomplete.any():
        notes.append(
            f"Kept the {is_incomplete.sum():,} of {len(frame):,} rows with gaps in {_gap_counts(frame)}. A missing "
            "number is filled from each fit's own training rows, and a missing category is a category. To drop those "
            "rows, pass --missing drop."
        )
    return frame, notes


def _dropped(frame: pd.DataFrame, names: list[str], notes: list[str], remedy: str) -> pd.DataFrame:
    """Without the rows that have a gap in these columns, which adds to `notes`."""
    is_lost = frame[names].isna().any(axis=1)
    if not is_lost.any():
        return frame
    columns = _gap_counts(frame[names])
    if is_lost.all():
        raise ValueError(f"Every row has a missing value. The gaps are in {columns}. {remedy}")
    count = f"{is_lost.sum():,} of {len(frame):,} rows"
    notes.append(joined(f"Dropped {count} for missing values in {columns}: ", rows_named(frame.index[is_lost]), "."))
    return frame[~is_lost]


def _gap_counts(frame: pd.DataFrame) -> str:
    counts = frame.isna().sum().sort_values(ascending=False, kind="stable")
    return ", ".join(f"{quoted([name])} ({count:,})" for name, count in counts[counts > 0].items())
