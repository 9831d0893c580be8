"""A sum of trees as plain arrays, evaluated with one bit for each leaf, as in Lucchese et al.'s QuickScorer.

Leaves are numbered from the left. Each split that sends a row right rules out the leaves on its left, and the row ends
in the first leaf that no split rules out. So no tree is walked: the work is one table look-up for each feature.
"""

from dataclasses import dataclass

import numpy as np

MOST_LEAVES = 63  # a uint64 has a bit for each
BLOCK_TREES, BLOCK_ROWS = 128, 256  # their bits stay in cache


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Each round has one tree for each output. The splits are in the order of their trees."""

    baseline: np.ndarray  # (output,)
    leaf_values: np.ndarray  # (round, output, MOST_LEAVES)
    tree: np.ndarray  # (split,): round · outputs + output
    feature: np.ndarray  # (split,)
    right_bins: np.ndarray  # (split, 32): a bit for each bin that goes right, from np.packbits
    left_leaves: np.ndarray  # (split,): a bit for each leaf on its left, as uint64

    @property
    def rounds(self) -> int:
        return len(self.leaf_values)

    def first_rounds(self, rounds: int) -> "Ensemble":
        kept = self.tree < rounds * len(self.baseline)
        splits = (self.tree[kept], self.feature[kept], self.right_bins[kept], self.left_leaves[kept])
        return Ensemble(self.baseline, self.leaf_values[:rounds].copy(), *splits)

    def __call__(self, bins: np.ndarray) -> np.ndarray:
        """(feature, row) -> (output, row)."""
        outputs, rows = len(self.baseline), bins.shape[1]
        total = np.tile(self.baseline, (rows, 1))  # (row, output)
        distinct = [np.unique(feature_bins, return_inverse=True) for feature_bins in bins]
        step = max(BLOCK_TREES // outputs, 1)
        for first_round in range(0, self.rounds, step):
            values = self.leaf_values[first_round : first_round + step].ravel()
            trees = first_round * outputs + np.arange(len(values) // MOST_LEAVES)
            splits = np.arange(*np.searchsorted(self.tree, [trees[0], trees[-1] + 1]))
            look_ups = []
            for feature in np.unique(self.feature[splits]):
                present, place_of_row = distinct[feature]
                table = self._ruled_out(splits[self.feature[splits] == feature], present, trees)
                look_ups.append((table, place_of_row))

            for start in range(0, rows, BLOCK_ROWS):
                block = slice(start, min(start + BLOCK_ROWS, rows))
                ruled_out = np.zeros((block.stop - start, len(trees)), np.uint64)
                for table, place_of_row in look_ups:
                    ruled_out |= table[place_of_row[block]]
                leaf = np.bitwise_count(ruled_out & ~(ruled_out + 1))  # the number of trailing ones
                reached = values[MOST_LEAVES * np.arange(len(trees)) + leaf]  # (row, tree)
                total[block] += reached.reshape(len(leaf), -1, outputs).sum(axis=1)
        return total.T

    def _ruled_out(self, splits: np.ndarray, bins: np.ndarray, trees: np.ndarray) -> np.ndarray:
        """(bin, tree): the leaves that these splits of one feature rule out, for a row in each of `bins`."""
        goes_right = np.unpackbits(self.right_bins[splits], axis=1).T[bins]  # (bin, split)
        split_trees, first_splits = np.unique(self.tree[splits], return_index=True)
        table = np.zeros((len(bins), len(trees)), np.uint64)
        by_split = goes_right * self.left_leaves[splits]
        table[:, split_trees - trees[0]] = np.bitwise_or.reduceat(by_split, first_splits, axis=1)
        return table


def constant(baseline: np.ndarray) -> Ensemble:
    """An ensemble of no trees."""
    no_splits = (np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 32), np.uint8), np.empty(0, np.uint64))
    return Ensemble(baseline, np.empty((0, len(baseline), MOST_LEAVES)), *no_splits)
