"""Which rows must stay on one side of every split: groups, rows of one time, and copies."""

from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.study import copies
from jaxbv.tables import roles
from jaxbv.tables.read import Table
from jaxbv.tables.selection import find_column, find_columns
from jaxbv.text.messages import quoted

NO_GROUPS = "none"


class Grouping(NamedTuple):
    asked: list[str]  # the columns of --groups
    identifiers: list[str]  # that repeat, where none were asked for. The first makes the groups.

    @property
    def columns(self) -> list[str]:
        return self.asked or self.identifiers[:1]


def grouping(given: Namespace, table: Table, taken: list[str]) -> Grouping:
    """`taken` are the columns that the user gave another job."""
    if "groups" not in given:  # the subcommand makes no splits
        return Grouping([], [])
    if given.groups and given.groups.lower() == NO_GROUPS and given.groups not in table.frame:
        return Grouping([], [])
    if given.groups or given.time or given.ordered or given.cv == "loo":
        return Grouping(find_columns(given.groups, table.frame), [])
    target = table.frame.columns[-1] if given.target is None else find_column(given.target, table.frame)
    taken = [*taken, target, *find_columns(given.features, table.frame)]
    return Grouping([], [name for name in roles.repeating_identifiers(table) if name not in taken])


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


def of_rows(labelled: pd.Series | None, rows: pd.DataFrame) -> np.ndarray | None:
    """The labels of these rows, numbered from 0."""
    return None if labelled is None else np.unique(labelled.loc[rows.index], return_inverse=True)[1]


def notes(chosen: Grouping, groups: pd.Series | None, copied: pd.Series | None, is_regrouped: bool) -> list[str]:
    """`is_regrouped` is false where the user spelt the splits out."""
    said = []
    if chosen.identifiers and groups is not None:
        first, *others = chosen.identifiers
        said.append(
            f"{quoted([first])} repeats, so each of its {groups.nunique():,} groups stays on one side of every split, "
            "and the errors are those on new ones. Pass --groups none to split rows instead."
        )
        if others:
            said.append(f"To keep the groups of {quoted(others)} whole instead, name one with --groups.")
    if copied is not None:
        count = len(copied) - copied.nunique()
        subject = "1 row repeats" if count == 1 else f"{count:,} rows repeat"
        outcome = (
            "Copies stay on one side of every split, since they would give each other's answers away."
            if is_regrouped
            else "A copy on the other side of a split gives its answer away. Give --cv a number to keep them together."
        )
        said.append(f"{subject} an earlier row. {outcome}")
    return said
