"""Numbers as people write them: with a decimal point or comma, thousands marks, a currency sign or a percent sign."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

MISSING = ["", "na", "n/a", "n.a.", "nan", "null", "?", "-", "--", "–", "—", ".", "<na>", "nat", "#n/a", "#na"]
MISSING += ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]


def _pattern(point: str, thousands: str) -> str:
    grouped = rf"(?:[1-9]\d?\d?(?:[{thousands} ']\d\d\d)+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d\d\d)"
    return rf"[+-]?(?:{grouped}(?:[{point}]\d*)?|(?:\d+(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?)%?"


class Numerals(NamedTuple):
    text: pd.Series
    with_point: np.ndarray  # whether each is a number if the point is the decimal mark
    with_comma: np.ndarray
    plain: np.ndarray | None = None  # the values, if all are written as a program would write them

    @property
    def valid(self) -> np.ndarray:
        return self.with_point | self.with_comma

    @property
    def ambiguous(self) -> np.ndarray:
        """Such as 1,234."""
        return self.with_point & self.with_comma & self.text.str.contains("[.,]").to_numpy(bool)

    @property
    def votes(self) -> int:
        """Positive where the values that can be read only one way mostly have a decimal point."""
        return int(np.sum(self.with_point & ~self.with_comma) - np.sum(self.with_comma & ~self.with_point))

    def values(self, decimal: str) -> np.ndarray:
        """Floats, and NaN for what is no number. `decimal` settles the ambiguous ones."""
        if self.plain is not None and decimal == ".":
            return self.plain
        comma = self.with_comma & (~self.with_point | (decimal == ","))
        text = self.text.where(self.valid, "nan").str.replace("[ '%+]", "", regex=True)
        text = text.str.replace(",", "").mask(comma, text.str.replace(".", "").str.replace(",", "."))
        return text.astype(float).to_numpy() / np.where(self.text.str.endswith("%").to_numpy(bool), 100, 1)


def parse(text: pd.Series) -> Numerals:
    with suppress(pa.ArrowInvalid):  # many times quicker than the patterns
        plain = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if np.isfinite(plain).all():
            either = text.str.fullmatch(r"[^.]*|[+-]?[1-9]\d?\d?\.\d\d\d").to_numpy(bool)
            return Numerals(text, np.ones(len(text), bool), either, plain)
    if text.str.contains("[^0-9.,eE+-]").any():
        text = text.str.normalize("NFKC").astype(text.dtype).str.replace("[−–]", "-", regex=True).str.replace("’", "'")
        text = text.str.replace(r"^(-?) ?[$€£¥₹] ?| ?[$€£¥₹]$", r"\1", regex=True).str.replace(" %", "%")
    if text.str.endswith(")").any() or text.str.endswith("-").any():  # as accountants write a negative
        text = text.str.replace(r"^\(([0-9.,]*[.,][0-9]+)\)$", r"-\1", regex=True)
        text = text.str.replace(r"^([0-9.,]*[.,][0-9]+)-$", r"-\1", regex=True)
    return Numerals(text, *(text.str.fullmatch(_pattern(*marks)).to_numpy(bool) for marks in (".,", ",.")))


def could_be_numbers(text: pd.Series) -> np.ndarray:
    return parse(text).valid


def are_missing(text: pd.Series) -> np.ndarray:
    return text.str.lower().isin(MISSING).to_numpy(bool)
