"""A user's data and settings, checked."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.core.losses import HUBER, LOGISTIC, SOFTMAX, SQUARED, huber
from jaxbv.data import limits, on_disk
from jaxbv.data.copies import joined, renumbered
from jaxbv.data.rows import Data, encode_pair, is_pair, robust_spread, without_jitter
from jaxbv.data.sparse_rows import SparseRows
from jaxbv.features import rounding
from jaxbv.features.family import DataShape, Family, LinearFamily, Models
from jaxbv.features.monomials import count_terms
from jaxbv.features.polynomial import CODED_LINES, POLYNOMIALS, SPARSE_LINES
from jaxbv.features.registry import FAMILIES
from jaxbv.features.widths import WIDTHS
from jaxbv.grid.splits import Splits, Strata
from jaxbv.inputs import arrays, frames, images, multi_target
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting, refuse_tracers
from jaxbv.inputs.target import Target
from jaxbv.models import penalties
from jaxbv.models.estimator.family import Estimator, row_count
from jaxbv.models.network.network import Networks
from jaxbv.models.trees.family import TREES
from jaxbv.runtime import shapes
from jaxbv.runtime.chunks import padded
from jaxbv.runtime.scope import precision


def _check_targets(rows: int, y: Any, fitting: Fitting, many: bool) -> None:
    if not multi_target.names_of(y):
        arrays.same_rows(rows, arrays.column_of(y, "y").values, "y")
        return
    arrays.same_rows(rows, y, "y")
    if not many:
        multi_target.refuse(y)
    if fitting.l1_ratio or fitting.model or fitting.solver != "auto" or fitting.family != Fitting.family:
        raise ValueError(
            "Several targets share one factorisation, which only polynomial ridge allows. Leave out l1_ratio, "
            "family, model and solver, or pass one column of y at a time."
        )


@dataclass(frozen=True)
class Problem:
    encoder: Encoder
    target: Target
    fitting: Fitting
    data: Data
    validation: Data | None
    varies: np.ndarray  # (input,)
    copies: np.ndarray | None = None  # a label for each row, equal for rows that copy one another
    keeps_scale: bool = False  # whether leave-one-out may standardise once, by all the rows
    groups: np.ndarray | None = None  # a label for each row. A fit that holds rows out keeps each group whole
    is_time_ordered: bool = False  # such a fit then holds out the latest

    @classmethod
    def of(
        cls, X: Any, y: Any, fitting: Fitting, validation: Any = None, copy: bool = True, many: bool = False
    ) -> "Problem":
        """Without `copy`, the problem may share X's memory, so it must not outlive the call.

        `many` says that the caller takes several targets, and rows that stay in their file.
        """
        refuse_tracers([X, y])
        if fitting.estimator is not None:
            raise ValueError("A scikit-learn estimator goes in diagnose, learning_curve or decompose, not here.")
        frames.check_row_order({"X": X, "y": y, "sample_weight": fitting.sample_weight})
        with precision(np.float64):
            row_shape = () if fitting.model is None else images.row_shape(X, fitting.fills)
            X = images.flattened(X, row_shape)
            encoder = replace(Encoder.learn(X, fills=fitting.fills), row_shape=row_shape)
            rows = row_count(X)
            _check_targets(rows, y, fitting, many)
            target = Target.learn(y, fitting.loss)
            w = arrays.weights_of(fitting.sample_weight, rows)
            if fitting.fills:
                encoder = encoder.with_gaps(X, w, validation[0] if is_pair(validation) else None)
            if many and on_disk.suits(X, fitting):
                source, varies = on_disk.training_rows(X, encoder)
            else:
                if not encoder.was_sparse:
                    limits.check_values(rows * len(encoder.owners), "X", "Use fewer rows, columns or categories.")
                matrix = encoder.matrix(X, copy=copy)
                source, varies = without_jitter(matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64))
            data = Data(source, target.encode(y), w)
            if target.loss is HUBER:
                target = replace(target, loss=huber(robust_spread(data.y, data.w)))
            val = None if validation is None else encode_pair(encoder, target, validation, "validation")
        # The weights are in `data` and the loss in `target`, so no object of the user's is kept twice.
        settled = replace(fitting, loss="auto", sample_weight=None, dtype=fitting.precision.name)
        settled = replace(settled, penalty_factor=penalties.of_columns(fitting.penalty_factor, encoder))
        problem = cls(encoder, target, settled, data, val, varies)
        problem._refuse_idle_options()
        return problem

    def _refuse_idle_options(self) -> None:
        """Not in the constructor, since a stored result may hold such an option."""
        fitting = self.fitting
        if self.family is TREES and (not fitting.intercept or fitting.tol or fitting.precision != np.float64):
            raise ValueError(
                "Boosted trees start from a constant, stop by held-out rows and work in float64. Leave out intercept, "
                "tol and dtype."
            )
        if not (self.has_sparse_design and self.family.name == POLYNOMIALS.name):
            return
        holder = "A large sparse X" if self.is_sparse else "A column of many categories"
        if self.target.names:
            raise ValueError(f"{holder} takes one target at a time. Pass one column of y.")
        if fitting.solver != "auto" or fitting.course:
            raise ValueError(f"{holder} has its own solver and scaling. Leave out solver and convention.")

    @property
    def rows(self) -> int:
        return len(self.data.y)

    @property
    def is_sparse(self) -> bool:
        """Whether X is held sparse, so that only a line can be fitted, and its rows must not be taken dense."""
        return isinstance(self.data.source, SparseRows)

    @property
    def has_sparse_design(self) -> bool:
        """Whether a line's terms are only multiplied, which gives no hat matrix."""
        return self.is_sparse or bool(self.encoder.coded)

    @property
    def family(self) -> Family:
        fitting = self.fitting
        if fitting.estimator is not None:
            return Estimator(fitting.estimator, self.target)
        if fitting.model is None and fitting.family == POLYNOMIALS.name:
            return CODED_LINES if self.encoder.coded else SPARSE_LINES if self.encoder.was_sparse else POLYNOMIALS
        if fitting.model is None:
            return TREES if fitting.family == TREES.name else FAMILIES[fitting.family]
        scales_y = fitting.scale and self.target.loss.location
        return Networks(fitting.model, self.classes, fitting.scale, scales_y, self.encoder.row_shape)

    def in_family(self, family: Family) -> "Problem":
        """The same rows, to be fitted by another family in its usual way."""
        fitting = self.fitting
        usual = Fitting(
            intercept=fitting.intercept,
            tol=fitting.tol,
            dtype=fitting.dtype,
            family=family.name,
            missing=fitting.missing,
            init_seed=fitting.init_seed,
        )
        return replace(self, fitting=usual)

    def subset(self, rows: np.ndarray) -> "Problem":
        """These rows alone, with their groups and copies."""
        groups, copies = renumbered(self.groups, rows), renumbered(self.copies, rows)
        return replace(self, data=self.data.subset(rows), groups=groups, copies=copies)

    @property
    def units(self) -> np.ndarray | None:
        """(row,): equal for the rows of one group, and for copies."""
        return joined(self.groups, self.copies)

    @property
    def holds_rows_out(self) -> bool:
        """Whether a fit does so inside itself: to stop early, or to learn the effects of many categories."""
        return self.family is TREES or (bool(self.encoder.coded) and self.family.name != POLYNOMIALS.name)

    @property
    def scored(self) -> Data:
        """The rows that validation indices refer to."""
        return self.validation or self.data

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
        """Evenly spaced rows of X, among those that count. A row of zeros stands for those of a sparse X."""
        if self.is_sparse:
            return np.zeros((1, self.data.source.inputs))
        rows = np.flatnonzero(self.data.w)
        rows = rows[:: math.ceil(len(rows) / rounding.SAMPLED_ROWS)]
        return self.data.source.take(rows)

    @property
    def most_terms(self) -> int:
        if self.encoder.coded or self.encoder.was_sparse:
            return count_terms(self.encoder.layout, 1)
        is_whole = self.fitting.course and self.fitting.scale
        streamed = self.target.loss in (SQUARED, LOGISTIC, SOFTMAX) and not is_whole
        return limits.terms_allowed(self.rows, streamed)

    def data_shape(self, splits: Splits | None = None) -> DataShape:
        """For the training sets of `splits`, or for all the rows."""
        rows = shapes.shared_rows(self.data.source) or self._largest_training_set(splits)
        return DataShape(self.encoder.layout, padded(rows), self.target.loss == SQUARED)

    def _largest_training_set(self, splits: Splits | None) -> int:
        return self.rows if splits is None else int(splits.train_rows.max())

    def check_limits(self, models: Models, splits: Splits | None = None) -> None:
        family, layout = models.family, self.encoder.layout
        if self.encoder.coded and family is WIDTHS:
            raise ValueError("widths= cannot take a column of many categories. Leave out one or the other.")
        limits.check_terms(layout, max(family.degree(models.top), 1), self.rows, self.most_terms)
        if family.monomials(1, layout) is None:  # learned terms, like a network's hidden units, are held whole
            terms = (
                family.count(models.top, self.data_shape(splits)) if isinstance(family, LinearFamily) else models.top
            )
            values = self._largest_training_set(splits) * terms
            limits.check_values(values, f"The {family.name} terms", "Use a sample of the rows.")

    def counts(self, models: Models, splits: Splits | None = None) -> np.ndarray:
        """How many leading terms each linear model has, once they are known to be within the limits."""
        assert isinstance(models.family, LinearFamily)
        self.check_limits(models, splits)
        if self.is_sparse_line(models):
            return np.where(models.values > 0, 1 + len(self.encoder.term_inputs), 1)
        data_shape = self.data_shape(splits)
        return np.array([models.family.count(value, data_shape) for value in models.values.tolist()])

    def is_sparse_line(self, models: Models) -> bool:
        return self.has_sparse_design and models.family.name == POLYNOMIALS.name
