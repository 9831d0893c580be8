"""Counts, and the exposure over which each was counted, such as years of cover."""

import pandas as pd

from jaxbv.tables.columns.numerals import is_numeric
from jaxbv.tables.notices import rows_named
from jaxbv.text.messages import quoted


def check(exposure: pd.Series) -> None:
    rule = f"The exposure in {quoted([exposure.name])} must be a number above 0"
    if not is_numeric(exposure):
        raise ValueError(f"{rule}, such as the years that each row covers.")
    if not (exposure > 0).all():
        raise ValueError(f"{rule}, unlike {rows_named(exposure.index[~(exposure > 0)])}. Mend or remove those rows.")


def check_counts(counts: pd.Series) -> None:
    rule = f"Poisson loss needs counts of 0 or more in {quoted([counts.name])}"
    if not is_numeric(counts):
        raise ValueError(f"{rule}, but it holds text.")
    if (counts < 0).any():
        raise ValueError(f"{rule}, unlike {rows_named(counts.index[counts < 0])}. Mend or remove those rows.")
