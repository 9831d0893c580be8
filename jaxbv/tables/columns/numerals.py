"""Numbers as people write them: with a decimal point or comma, thousands marks, a currency sign or a percent sign."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

MISSING = ["", "na", "n/a", "n.a.", "nan", "null", "?", "-", "--", "–", "—", ".", "<na>", "nat", "#n/a", "#na"]
MISSING += ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
MISSING += [r"\n", "0000-00-00", "0000-00-00 00:00:00"]  # as databases write them
EXACT_INTEGERS = 2**53  # from there on, a float confuses whole numbers
CURRENCY = "[$€£¥₹]"


def _pattern(point: str, thousands: str) -> str:
    grouped = rf"(?:[1-9]\d?\d?(?:[{thousands} ']\d\d\d)+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d\d\d)"
    return rf"[+-]?(?:{grouped}(?:[{point}]\d*)?|(?:\d+(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?)%?"


class Numerals(NamedTuple):
    text: pd.Series
    with_point: np.ndarray  # whether each is a number if the point is the decimal mark
    with_comma: np.ndarray
    plain: np.ndarray | None = None  # the values, if all are written as a program would write them
    limits: np.ndarray | None = None  # "<", ">" or "" for each, if some are limits such as <0.6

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
        values = self._as_written(decimal)
        if self.limits is None:
            return values
        # Half the detection limit is the usual substitute for a measurement under it.
        return np.where((self.limits == "<") & (values > 0), values / 2, values)

    def _as_written(self, decimal: str) -> np.ndarray:
        if self.plain is not None and decimal == ".":
            return self.plain
        comma = self.with_comma & (~self.with_point | (decimal == ","))
        text = self.text.where(self.valid, "nan").str.replace("[ '%+]", "", regex=True)
        text = text.str.replace(",", "").mask(comma, text.str.replace(".", "").str.replace(",", "."))
        return text.astype(float).to_numpy() / np.where(self.text.str.endswith("%").to_numpy(bool), 100, 1)


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Whether each cell matches as a whole. Before pandas 2.3.3, `str.fullmatch` leaves `a|b` unanchored."""
    return compute.match_substring_regex(pa.array(text), f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def parse(text: pd.Series) -> Numerals:
    with suppress(pa.ArrowInvalid):  # many times quicker than the patterns
        plain = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if np.isfinite(plain).all():
            either = matches(text, r"[^.]*|[+-]?[1-9]\d?\d?\.\d\d\d")
            return Numerals(text, np.ones(len(text), bool), either, plain)
    if text.str.contains("[^0-9.,eE+-]").any():
        text = _without_symbols(text)
    if text.str.endswith(")").any() or text.str.endswith("-").any():
        text = _with_leading_minus(text)
    return Numerals(text, matches(text, _pattern(".", ",")), matches(text, _pattern(",", ".")))


def parse_with_limits(text: pd.Series) -> Numerals:
    """As `parse`, but <0.6 and >100 are numbers too."""
    is_under, is_over = matches(text, "[<≤].+"), matches(text, "[>≥].+")
    if not (is_under | is_over).any():
        return parse(text)
    found = parse(text.str.replace("^[<≤>≥]=? *", "", regex=True))
    limits = np.select([is_under & found.valid, is_over & found.valid], ["<", ">"], "")
    return found._replace(limits=limits) if (limits != "").any() else found


def _without_symbols(text: pd.Series) -> pd.Series:
    text = text.str.normalize("NFKC").astype(text.dtype)
    text = text.str.replace("[−–]", "-", regex=True).str.replace("’", "'").str.replace(" %", "%")
    text = text.str.replace(rf"^([-+(]?) ?{CURRENCY} *", r"\1", regex=True)
    return text.str.replace(rf" ?{CURRENCY}([-)]?)$", r"\1", regex=True)


def _with_leading_minus(text: pd.Series) -> pd.Series:
    """Accountants write −13 as (13) or as 13-."""
    amount = r"([0-9.,' ]*[0-9]%?)"
    text = text.str.replace(rf"^\( *{amount} *\)$", r"-\1", regex=True)
    are_grades = matches(text, r"\d+\+").any()  # beside 2+ or 85+, the grade 2- or the band 80- is no amount
    return text if are_grades else text.str.replace(rf"^{amount} ?-$", r"-\1", regex=True)


def spelling_of(value: Any) -> str:
    """A value as text, in which a whole number has no decimals."""
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)


def label_of(value: Any) -> str:
    """The same, but a float too long to be exact may be any of several keys, so it is spelt as none of them."""
    return str(value) if isinstance(value, float) and abs(value) >= EXACT_INTEGERS else spelling_of(value)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def could_be_numbers(text: pd.Series) -> np.ndarray:
    return parse(text).valid


def are_missing(text: pd.Series) -> np.ndarray:
    return text.str.lower().isin(MISSING).to_numpy(bool)
