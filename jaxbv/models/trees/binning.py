"""From the matrix of inputs to the trees' features, each of which is a bin number. Indicators become codes again."""

from dataclasses import dataclass

import numpy as np

from jaxbv.features.layout import NEITHER, Layout, first_inputs

BINS = 255  # the most that scikit-learn takes
MISSING = BINS  # the bin of a gap, and of a category that no training row had
FEWEST_BIN_ROWS = 3  # so that the edges do not spell out a column's values
FEWEST_LEAF_ROWS = 10
# Of the rows' weight. scikit-learn bins a feature on 200,000 drawn rows, and can fail if none of those is known.
LEAST_KNOWN_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Binning:
    """The categorical features come first, and then the ordered ones: numbers, and the indicators of two categories."""

    indicators: np.ndarray  # (category,): its input
    category_feature: np.ndarray  # (category,)
    category_bin: np.ndarray  # (category,)
    ordered: np.ndarray  # (ordered feature,): its input
    is_indicator: np.ndarray  # (ordered feature,)
    edges: np.ndarray  # (ordered feature, BINS - 1): ascending, and filled up with infinity

    @property
    def categorical_features(self) -> int:
        return int(self.category_feature.max(initial=-1)) + 1

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(row, input), with NaN in the gaps -> (feature, row)."""
        categorical = self.categorical_features
        bins = np.full((categorical + len(self.ordered), len(x)), MISSING, np.uint8)
        rows, categories = np.nonzero((x == 1)[:, self.indicators])
        bins[self.category_feature[categories], rows] = self.category_bin[categories]
        for feature, column in enumerate(self.ordered):
            values = x[:, column]
            is_missing = values == NEITHER if self.is_indicator[feature] else np.isnan(values)
            bins[categorical + feature] = np.where(is_missing, MISSING, np.searchsorted(self.edges[feature], values))
        return bins


def learn_binning(x: np.ndarray, w: np.ndarray, layout: Layout, flags: np.ndarray) -> Binning:
    """From (row, input), with NaN in the gaps.

    The `flags` of gaps make no feature, and nor do inputs that do not vary or are hardly ever known.
    """
    groups: list[np.ndarray] = []  # the indicators of each categorical feature
    ordered, is_indicator, edges = [], [], []
    for start, size in zip(first_inputs(layout), layout, strict=True):
        present = start + np.flatnonzero((x[:, start : start + size] == 1).any(axis=0))
        if len(present) > 1:
            # More categories than bins make several features. In each, the others' rows count as missing.
            groups += np.array_split(present, -(-len(present) // BINS))
        elif start not in flags:
            column = present.max(initial=start)  # the second of a pair stands for both
            is_gap = np.isnan(x[:, column])
            cuts = _edges(x[~is_gap, column])
            if (len(cuts) or is_gap.any()) and w[~is_gap].sum() >= LEAST_KNOWN_SHARE * w.sum():
                ordered.append(column)
                is_indicator.append(size > 0)
                edges.append(np.pad(cuts, (0, BINS - 1 - len(cuts)), constant_values=np.inf))
    return Binning(
        indicators=np.array([column for group in groups for column in group], int),
        category_feature=np.array([feature for feature, group in enumerate(groups) for _ in group], int),
        category_bin=np.array([place for group in groups for place in range(len(group))], np.uint8),
        ordered=np.array(ordered, int),
        is_indicator=np.array(is_indicator, bool),
        edges=np.reshape(edges, (-1, BINS - 1)),
    )


def _edges(values: np.ndarray) -> np.ndarray:
    """Midpoints between distinct values, which part them into bins of about equal numbers of rows."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > BINS:
        capped = np.minimum(counts, len(values) / BINS)  # a common value needs only one bin
        bin_of_value = np.cumsum(capped) // max(capped.sum() / BINS, FEWEST_BIN_ROWS)
    else:
        bin_of_value = np.cumsum(counts) // FEWEST_BIN_ROWS
    ends_bin = np.diff(bin_of_value, prepend=0)[:-1] > 0
    # An edge with too few rows beyond it could part no leaf, and would tell of an outlier.
    below = np.cumsum(counts)[:-1]
    can_split = np.minimum(below, len(values) - below) >= FEWEST_LEAF_ROWS
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    return midpoints[ends_bin & can_split][: BINS - 1]
