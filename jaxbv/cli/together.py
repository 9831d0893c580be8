"""Label the rows that must stay on one side of every split: groups, rows of one time, and copies."""

import numpy as np
import pandas as pd

from jaxbv.data import copies
from jaxbv.tables.columns import roles
from jaxbv.tables.columns.conversion import Table


def labels(names: list[str], table: Table, rows: pd.Index) -> pd.Series | None:
    """Equal for rows that agree in these columns. A row with a gap there stands alone."""
    if not names:
        return None
    keys = pd.DataFrame({name: roles.exact_values(name, table).loc[rows] for name in names})
    codes = keys.groupby(names, observed=True).ngroup().to_numpy(float)
    alone = len(rows) + np.arange(len(rows))
    return pd.Series(np.where(codes >= 0, codes, alone).astype(int), rows)


def copy_labels(table: Table, rows: pd.Index, used: list[str]) -> pd.Series | None:
    """Equal for rows that agree in every column of the file but its row numbers."""
    names = [name for name in table.frame if name in used or not roles.is_row_number(name, table.frame)]
    found = copies.find([roles.exact_values(name, table).loc[rows].to_numpy() for name in names])
    return None if found is None else pd.Series(found, rows)


def of_rows(labelled: pd.Series | None, rows: pd.DataFrame | pd.Series) -> np.ndarray | None:
    """The labels of these rows, numbered from 0."""
    return None if labelled is None else np.unique(labelled.loc[rows.index], return_inverse=True)[1]


def with_times(groups: pd.Series | None, times: pd.Series) -> pd.Series | None:
    """Labels that keep the rows of one time together too. None if every row then stands alone."""
    same_time = pd.factorize(times, use_na_sentinel=False)[0]
    joined = pd.Series(copies.joined(of_rows(groups, times), same_time), times.index)
    return None if joined.is_unique else joined


def on_copies(copied: pd.Series, are_kept_together: bool) -> str:
    count = len(copied) - copied.nunique()
    subject = "1 row repeats" if count == 1 else f"{count:,} rows repeat"
    outcome = (
        "Copies stay on one side of every split, since they would give each other's answers away."
        if are_kept_together
        else "A copy on the other side of a split gives its answer away. Give --cv a number to keep them together."
    )
    return f"{subject} an earlier row. {outcome}"
