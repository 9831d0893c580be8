"""A column as it is written, with notes on what reading it has changed."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.tables import notices
from jaxbv.tables.columns.numerals import Numerals, are_missing, label_of, parse_with_limits
from jaxbv.tables.formats.sheet import TEXT
from jaxbv.text.messages import quoted

MOST_VALUES_NAMED = 3


@dataclass(eq=False)
class Cells:
    written: pd.Series  # text, or values whose type the file stores
    unit: str = ""
    without_unit: pd.Series | None = None  # the text, where it has a unit
    notes: list[str] = field(default_factory=list)
    day_first: bool | None = None  # if its dates show that
    placeholders: pd.Series = field(default_factory=pd.Series)  # the dates that were taken as missing

    @property
    def name(self) -> str:
        return str(self.written.name)

    @property
    def is_text(self) -> bool:
        return self.written.dtype == object or isinstance(self.written.dtype, pd.StringDtype)

    @cached_property
    def text(self) -> pd.Series:
        written = self.written.map(str, na_action="ignore") if self.written.dtype == object else self.written
        return written.astype(TEXT).fillna("").str.strip()

    @cached_property
    def is_missing(self) -> np.ndarray:
        return are_missing(self.text) if self.is_text else self.written.isna().to_numpy()

    @property
    def words(self) -> pd.Series:
        """The text, with NaN in its gaps."""
        return self.text.astype(object).mask(self.is_missing)

    @cached_property
    def numerals(self) -> Numerals:
        return parse_with_limits(self.text if self.without_unit is None else self.without_unit)

    def note(self, *predicate: str) -> None:
        self.notes.append(notices.joined(f"The column {quoted([self.name])} ", *predicate))

    def note_rows(self, is_meant: np.ndarray | pd.Series, outcome: str) -> None:
        """Name these cells and their rows, if there are any."""
        if is_meant.any():
            cells = self.written[is_meant]
            shown = notices.names(map(label_of, cells.unique()), MOST_VALUES_NAMED)
            self.note("has ", shown, " in ", notices.rows_named(cells.index), f": {outcome}.")

    def note_example(self, is_meant: np.ndarray | pd.Series, outcome: str) -> None:
        """Name the first of these cells, if there are any."""
        if is_meant.any():
            self.note(f"has cells such as {quoted([label_of(self.written[is_meant].iloc[0])])}: {outcome}.")

    def note_strays(self, values: pd.Series) -> None:
        """Name the cells that are not empty, and yet gave none of these values."""
        if values.hasnans:
            kind = {"M": "dates", "m": "durations"}.get(values.dtype.kind, "numbers")
            self.note_rows(values.isna() & ~self.is_missing, f"taken as missing, since it holds {kind}")


def spelling_key(value: Any) -> str:
    """What two spellings of one name or category share."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def are_na(column: pd.Series) -> np.ndarray:
    """NA is a gap among numbers or dates, but among words it may be North America, Namibia or sodium."""
    return column.isin(["NA", "Na", "na"]).to_numpy(bool)
