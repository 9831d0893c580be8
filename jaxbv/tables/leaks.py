"""Warn of target leakage: inputs that all but equal the target."""

import numpy as np
import pandas as pd

from jaxbv.tables.columns.numerals import is_numeric
from jaxbv.tables.columns.roles import is_time_axis
from jaxbv.tables.selection import Selection
from jaxbv.text.messages import quoted

NEARLY_ALL = 0.99
LEAST_KNOWN = 0.25  # of a column's rows
MOST_LEVELS = 10  # a column of numbers with no more is compared with the classes as categories
NEARLY_ALL_OF_A_CLASS = 0.9
FEWEST_CHANGES_BY_CHANCE = 10
RARE_CHANGES = 0.03  # of those that chance would give
LEAST_EXPLAINED_RANK = 0.05


def _explained(values: pd.Series, by: pd.Series) -> float:
    """The share of the variance of `values` that lies between the categories of `by`, adjusted for their number."""
    residuals = values - values.groupby(by, observed=True).transform("mean")
    return 1 - float((residuals**2).sum() / max(len(values) - by.nunique(), 1) / values.var())


def _gives_away(column: pd.Series, target: pd.Series, classes: bool) -> bool:
    if column.nunique() < 2 or target.nunique() < 2:
        return False
    if is_numeric(column) and not classes:
        return max(column.corr(target) ** 2, column.rank().corr(target.rank()) ** 2) > NEARLY_ALL
    if not classes:
        return column.dtype.kind not in "mM" and _explained(target, column) > NEARLY_ALL
    codes = pd.Series(pd.factorize(target)[0], target.index)
    if column.dtype == "category" or column.nunique() <= MOST_LEVELS:
        return all(_explained(1.0 * (codes == k), column) > NEARLY_ALL_OF_A_CLASS for k in codes.unique())
    # In the column's order, the class hardly ever changes.
    changes = np.count_nonzero(np.diff(codes.to_numpy()[np.argsort(column.to_numpy(), kind="stable")])) - codes.max()
    by_chance = len(codes) * (1 - (codes.value_counts(normalize=True) ** 2).sum())
    changes_rarely = by_chance > FEWEST_CHANGES_BY_CHANCE and changes < RARE_CHANGES * by_chance
    return bool(changes_rarely and _explained(column.rank(), codes) > LEAST_EXPLAINED_RANK)


def warnings_for(selection: Selection, classes: bool) -> list[str]:
    frame, leaks = selection.frame, []
    for name in selection.features:
        is_known = frame[name].notna()
        if is_time_axis(name, frame[name][is_known]):  # a trend, and the time is known beforehand
            continue
        # A few known values can agree with the target by chance.
        if is_known.mean() > LEAST_KNOWN and _gives_away(
            frame[name][is_known], frame[selection.target][is_known], classes
        ):
            leaks.append(name)
    if not leaks:
        return []
    return [
        f"Likely leak: {quoted(leaks, len(leaks))} all but equals the target. If it is not known before the target is, "
        "leave it out with --exclude."
    ]
