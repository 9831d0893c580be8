"""A fitted blend of boosted trees. It is plain arrays, and predicts with NumPy alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.features.layout import Pair, merge_pairs
from jaxbv.inputs.sparse import dense_blocks
from jaxbv.models.trees.binning import Binning
from jaxbv.models.trees.ensemble import Ensemble
from jaxbv.models.trees.line import Line

BLOCK_VALUES = 2**22  # rows × inputs that are copied at once


@dataclass(frozen=True, eq=False)
class Member:
    """One ensemble of a blend. Under squared loss it adds to its line. Otherwise the line is one more input."""

    line: Line | None
    adds_to_line: bool
    binning: Binning
    ensemble: Ensemble

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(row, input), with NaN in the gaps -> (output, row)."""
        inputs, offset = inputs_and_offset(x, self.line, self.adds_to_line)
        return offset + self.ensemble(self.binning(inputs))


@dataclass(frozen=True, eq=False)
class Trees:
    """The linear prediction is `intercept + scaling @ outputs`, where the outputs are the members' weighted mean."""

    gaps: np.ndarray  # (input with gaps, 2): its column of the matrix, and its flag's
    members: tuple[Member, ...]
    shares: np.ndarray  # (member,): they sum to 1
    intercept: np.ndarray  # () or (class,)
    scaling: np.ndarray  # (output,) or (class, output)
    pairs: tuple[Pair, ...] = ()

    def __call__(self, X: Any) -> np.ndarray:
        """The encoded (row, input) -> linear predictions: (row,) values or log-odds, or (class, row) logits."""
        blocks = map(self.prepared, dense_blocks(X, max(BLOCK_VALUES // np.shape(X)[1], 1)))
        outputs = np.hstack(
            [sum(share * member(x) for member, share in zip(self.members, self.shares, strict=True)) for x in blocks]
        )
        return self.intercept[..., None] + self.scaling @ outputs

    def prepared(self, X: np.ndarray) -> np.ndarray:
        """A float64 copy, with NaN in place of each stand-in, and one indicator for each pair."""
        x = X.astype(np.float64)
        for column, flag in self.gaps:
            x[x[:, flag] == 1, column] = np.nan
        merge_pairs(x, np.zeros(x.shape[1]), self.pairs)
        return x


def inputs_and_offset(x: np.ndarray, line: Line | None, adds_to_line: bool) -> tuple[np.ndarray, np.ndarray]:
    """What a member's trees split on, (row, input), and what they add to, (row,)."""
    if line is None:
        return x, np.zeros(len(x))
    return (x, line(x)) if adds_to_line else (np.c_[x, line(x)], np.zeros(len(x)))
