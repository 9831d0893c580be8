"""A user's rows and options, checked and encoded."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.core.losses import HUBER, LOGISTIC, SOFTMAX, SQUARED, huber
from jaxbv.data import copies, limits, reading
from jaxbv.data.rows import Rows
from jaxbv.data.strata import Strata
from jaxbv.features import rounding
from jaxbv.features.design import DataShape
from jaxbv.features.monomials import count_terms
from jaxbv.inputs import arrays, frames, images, multi_target, penalty_factors
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting, refuse_tracers
from jaxbv.inputs.target import Target
from jaxbv.runtime import shapes
from jaxbv.runtime.scope import precision
from jaxbv.runtime.shapes import padded

SHARED_GAPS = 0.9  # of the gaps of each of two columns


@dataclass(frozen=True)
class Problem:
    encoder: Encoder
    target: Target
    fitting: Fitting
    data: Rows
    validation: Rows | None
    varies: np.ndarray  # (input,)
    keeps_scale: bool = False  # whether leave-one-out may standardise once, by all the rows

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        fitting: Fitting,
        validation: Any = None,
        *,
        holding: reading.Holding = "copy",
        row_shape: tuple[int, ...] = (),
    ) -> "Problem":
        """`row_shape` is that of each row, if X has more than two axes."""
        refuse_tracers([X, y])
        frames.check_row_order({"X": X, "y": y, "sample_weight": fitting.sample_weight})
        with precision(np.float64):
            X = images.flattened(X, row_shape)
            encoder = replace(Encoder.learn(X, fills=fitting.fills, text=fitting.text or ()), row_shape=row_shape)
            count = arrays.row_count(X)
            arrays.same_rows(count, y if multi_target.names_of(y) else arrays.column_of(y, "y").values, "y")
            target = Target.learn(y, fitting.loss)
            w = arrays.weights_of(fitting.sample_weight, count)
            encoder = encoder.with_words(X, w)
            if fitting.fills:
                encoder = encoder.with_gaps(X, w, validation[0] if reading.is_pair(validation) else None)
            source, varies = reading.training_source(X, encoder, holding)
            data = Rows(source, target.encode(y), w)
            if target.loss is HUBER:
                target = replace(target, loss=huber(data.robust_spread()))
            val = None if validation is None else reading.scored_rows(encoder, target, validation, "validation")
        # The weights are in `data` and the loss in `target`, so no object of the user's is kept twice.
        settled = replace(fitting, loss="auto", sample_weight=None, dtype=fitting.precision.name)
        settled = replace(settled, penalty_factor=penalty_factors.by_column(fitting.penalty_factor, encoder))
        return cls(encoder, target, settled, data, val, varies)

    @property
    def rows(self) -> int:
        return len(self.data)

    @property
    def scored(self) -> Rows:
        """The rows that validation indices refer to."""
        return self.validation or self.data

    def take(self, rows: np.ndarray | slice) -> "Problem":
        return replace(self, data=self.data.take(rows))

    def with_labels(self, **labels: Any) -> "Problem":
        """With the rows' `groups`, `copies` or `is_time_ordered`."""
        return replace(self, data=replace(self.data, **labels))

    def in_family(self, name: str, takes: Set[str]) -> "Problem":
        """The same rows, to be fitted by another family in its usual way, with the options that it `takes`."""
        shared = {"missing", "text", "init_seed", *{"intercept", "tol", "dtype"}.intersection(takes)}
        return replace(self, fitting=Fitting(family=name, **{each: getattr(self.fitting, each) for each in shared}))

    def copies_among(self, rows: Rows) -> np.ndarray | None:
        """Labels that are equal for rows that copy one another, in y and in X. None if there are no such rows."""
        return copies.find([*copies.columns_of(rows.y), *rows.source.compared_columns(self.encoder.layout)])

    @property
    def strata(self) -> Strata:
        labels = None if self.target.classes is None else self.data.y.astype(int)
        return Strata(labels, None if self.data.w.all() else self.data.w)

    @property
    def classes(self) -> int:
        """Columns of θ under softmax, otherwise 0."""
        return len(self.target.classes) if self.target.classes is not None and self.target.loss == SOFTMAX else 0

    @cached_property
    def rounding(self) -> np.ndarray:
        """The error that storage may have left in each input."""
        return rounding.of_inputs(self.sample())

    def sample(self) -> np.ndarray:
        """Evenly spaced rows of X, among those that count. A row of zeros stands for those that cannot be dense."""
        if not self.data.source.can_be_dense:
            return np.zeros((1, self.data.source.inputs))
        rows = np.flatnonzero(self.data.w)
        return self.data.source.take(rows[:: -(-len(rows) // rounding.SAMPLED_ROWS)])

    def input_owners(self) -> list[str]:
        """(input,): the user's column that each comes from, but "" for a flag of gaps that another column has too.

        Such a flag, as when a whole instrument was off, holds nothing of one column's own.
        """
        owners, gaps = np.array(self.encoder.sources), self.encoder.gap_inputs
        if gaps is not None:
            flags = self.data.source.take(columns=gaps[:, 1])  # (row, flag)
            both, counts = flags.T @ flags, flags.sum(0)
            is_alike = both > SHARED_GAPS * np.maximum(counts[:, None], counts)
            owners[gaps[is_alike.sum(1) > 1, 1]] = ""  # each is like itself
        return owners.tolist()

    @property
    def has_dense_terms(self) -> bool:
        """Whether a line's terms are the columns of a dense X, with no words or codes of many categories among them."""
        return self.data.source.can_be_dense and not self.encoder.coded_inputs

    @property
    def most_terms(self) -> int:
        if self.encoder.has_sparse_terms:
            return count_terms(self.encoder.layout, 1)
        is_whole = self.fitting.course and self.fitting.scale
        streamed = self.target.loss in (SQUARED, LOGISTIC, SOFTMAX) and not is_whole
        return limits.terms_allowed(self.rows, streamed)

    def data_shape(self, train_rows: np.ndarray | None = None) -> DataShape:
        """For training sets of these sizes, or for all the rows."""
        largest = self.rows if train_rows is None else int(train_rows.max())
        rows = shapes.shared_rows(self.data.source) or largest
        return DataShape(self.encoder.layout, padded(rows), self.target.loss == SQUARED)
