"""Rows that know their weights, their groups, their copies and whether they are in time order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxbv.data import copies as labelling
from jaxbv.data.source import Index, RowSource


@dataclass(frozen=True, eq=False)
class Rows:
    """Other rows come only from `take` and `followed_by`, which carry everything along."""

    source: RowSource  # of the encoded X
    y: np.ndarray  # (row,): values, or the number of each row's class. Several targets are (row, target)
    w: np.ndarray
    groups: np.ndarray | None = None  # a label from 0 for each row
    copies: np.ndarray | None = None  # likewise, equal for rows that copy one another
    is_time_ordered: bool = False

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def units(self) -> np.ndarray | None:
        """(row,): equal for the rows of one group, and for copies. No split may part them."""
        return labelling.joined(self.groups, self.copies)

    @property
    def are_independent(self) -> bool:
        return self.units is None and not self.is_time_ordered

    def take(self, rows: Index) -> "Rows":
        groups, copies = (labelling.renumbered(labels, rows) for labels in (self.groups, self.copies))
        return replace(
            self, source=self.source.subset(rows), y=self.y[rows], w=self.w[rows], groups=groups, copies=copies
        )

    def followed_by(self, other: "Rows") -> "Rows":
        """No group or copy reaches from these rows into the other's."""

        def end_to_end(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
            if first is None and second is None:
                return None
            first = np.arange(len(self)) if first is None else first
            return np.append(first, first.max() + 1 + (np.arange(len(other)) if second is None else second))

        return replace(
            self,
            source=self.source.followed_by(other.source),
            y=np.concatenate([self.y, other.y]),
            w=np.concatenate([self.w, other.w]),
            groups=end_to_end(self.groups, other.groups),
            copies=end_to_end(self.copies, other.copies),
        )

    def with_source(self, source: RowSource) -> "Rows":
        """The same rows, with other columns."""
        return replace(self, source=source)

    def robust_spread(self) -> float:
        """Of y: the median absolute deviation or, where most values are equal, the mean one."""

        def median(values: np.ndarray) -> float:
            return float(np.quantile(values, 0.5, weights=self.w, method="inverted_cdf"))

        deviation = np.abs(self.y - median(self.y))
        return median(deviation) or float(np.average(deviation, weights=self.w)) or 1.0
