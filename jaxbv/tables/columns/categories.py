"""Columns as categories: which numbers are only labels, how they are spelt, and whether they repeat enough."""

import pandas as pd

from jaxbv.tables.columns import names, numerals, roles
from jaxbv.tables.columns.conversion import as_text
from jaxbv.tables.formats.grid import TEXT
from jaxbv.tables.table import Table
from jaxbv.text import contents


def are_labels(name: str, table: Table) -> bool:
    """Whether a column of numbers holds no amounts: postcodes, codes with leading zeros, or the ids of a few stores."""
    column = table.frame[name]
    if not roles.is_numeric(column) or (column.dropna() % 1).any():
        return False
    is_postcode = bool(names.POSTCODE.fullmatch(name))
    return is_postcode or roles.is_numbered_category(name, table.frame) or _has_leading_zeros(name, table)


def _has_leading_zeros(name: str, table: Table) -> bool:
    written = table.written[name]
    return not roles.is_numeric(written) and bool(numerals.matches(as_text(written), r"0\d+").any())


def labels(name: str, table: Table) -> pd.Series:
    """The column as text, with NaN in its gaps. A code keeps its leading zeros, and a word among codes is one too."""
    column = table.frame[name].astype(object)
    if not roles.is_numeric(table.frame[name]):
        return column.map(str, na_action="ignore").astype(object)
    if name in table.units or _has_leading_zeros(name, table):
        text = as_text(table.written[name])
        return text.astype(object).mask(numerals.are_missing(text))
    return roles.exact_values(name, table).astype(object).map(numerals.spelling_of, na_action="ignore").astype(object)


def repeat_enough(column: pd.Series) -> bool:
    """Whether its values are categories rather than names."""
    return contents.are_categories(column.dropna().astype(object).value_counts().to_numpy())


def words_among_numbers(column: pd.Series) -> list[str]:
    """The words of a column of text that is mostly numbers."""
    if column.dtype != object:
        return []
    text = column.dropna().astype(TEXT)
    is_number = numerals.could_be_numbers(text)
    return list(text[~is_number].unique()) if is_number.sum() > len(text) / 2 else []
