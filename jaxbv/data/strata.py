"""The classes and weights that the order of a training set must respect."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Strata:
    labels: np.ndarray | None = None  # each row's class, from 0
    weights: np.ndarray | None = None

    def covers(self, rows: np.ndarray) -> bool:
        """Whether `rows` have some weight, and some in every class."""
        counted = rows if self.weights is None else rows[self.weights[rows] > 0]
        return bool(len(counted)) and (self.labels is None or len(set(self.labels[counted])) > self.labels.max())

    def order(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, moved so that every leading part has as many classes as it can, and each in proportion."""
        if self.labels is None and (self.weights is None or self.weights[rows[0]] > 0):
            return rows
        labels = np.zeros(len(rows), int) if self.labels is None else self.labels[rows]
        counts = np.bincount(labels)
        by_class = np.argsort(labels, kind="stable")
        starts = np.cumsum(counts) - counts
        key = np.empty(len(rows))
        key[by_class] = (np.arange(len(rows)) - starts[labels[by_class]] + 0.5) / counts[labels[by_class]]
        counted = np.arange(len(rows)) if self.weights is None else np.flatnonzero(self.weights[rows] > 0)
        key[counted[np.unique(labels[counted], return_index=True)[1]]] = -1
        return rows[np.argsort(key, kind="stable")]
