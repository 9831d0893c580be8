"""Numbers that are written with their unit, such as 74 bhp."""

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats.sheet import TEXT

SAMPLED_CELLS = 1000
LONGEST_SYMBOL = 2  # the s of ms is no plural
_WORD = r"[\pL°][\pL°/.]*[23²³]?"
_QUANTITY = rf"^(?P<number>[^\pL°]*\d)\pZ*(?P<unit>{_WORD}(?: {_WORD})?)$"
_ORDINAL = r"\d+(?:st|nd|rd|th)"


def commonest(cells: pd.Series) -> str:
    """The unit of over half of these cells of text, or ""."""
    sample = cells.iloc[:: len(cells) // SAMPLED_CELLS + 1]
    units = _split(sample)[1].mask(numerals.matches(sample, _ORDINAL), "")
    if (units != "").sum() <= len(sample) / 2:
        return ""
    unit = units[units != ""].mode().iloc[0]
    return unit if _are_spellings_of(unit, units).mean() > 1 / 2 else ""


def without(unit: str, cells: pd.Series) -> pd.Series:
    """Each cell that has this unit as its number alone, and any other as it is."""
    numbers, units = _split(cells)
    return numbers.where(_are_spellings_of(unit, units), cells)


def _split(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    parts = compute.extract_regex(pa.array(cells), _QUANTITY)
    number, unit = (compute.struct_field(parts, name).fill_null("") for name in ("number", "unit"))
    return pd.Series(number, cells.index, TEXT), pd.Series(unit, cells.index, TEXT)


def _are_spellings_of(unit: str, units: pd.Series) -> pd.Series:
    return units.isin([other for other in units.unique() if _key(other) == _key(unit)])


def _key(unit: str) -> str:
    key = unit.casefold().rstrip(".")
    return key.removesuffix("s") if len(key) > LONGEST_SYMBOL else key
