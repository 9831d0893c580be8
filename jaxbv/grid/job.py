"""A grid to fit: its rows, its axes, and what to keep of each cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import SQUARED, Loss
from jaxbv.core.penalty import Penalty
from jaxbv.data.source import RowSource
from jaxbv.features.family import DataShape, DesignBuilder, DesignOptions, Models
from jaxbv.features.layout import Coded, Layout, Pair
from jaxbv.features.monomials import Terms
from jaxbv.features.standardise import Monomials
from jaxbv.grid.indicators import lone_pairs
from jaxbv.grid.splits import Splits
from jaxbv.runtime.shapes import PaddedShapes
from jaxbv.solvers.protocol import Conditions, Solver

WELL_PENALISED_POWER = 0.6  # a λ/m above eps to this power is far larger than a Gram matrix's rounding error


class Scored(NamedTuple):
    """Some cells of one subset, on that fold's validation rows."""

    models: np.ndarray  # their indices on the first axis
    lams: np.ndarray  # and on the second
    size: int
    fold: int
    linear: np.ndarray  # predictions: (model, lam, row) or (model, lam, class, row)
    losses: np.ndarray  # (model, lam, row); 0 for a row of weight 0

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """An index into the first two axes."""
        return self.models[:, None], self.lams


Observer = Callable[[Scored], None]  # is shown each cell once


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every fitter is told. A *subset* is the training rows of one fold at one size."""

    source: RowSource  # the training rows, and then those of a validation set
    y: np.ndarray  # (row,), or (row, target)
    w: np.ndarray
    val_start: int  # the row that validation index 0 means
    gaps: np.ndarray | None  # (input with gaps, 2): its column and its flag's
    coded: Coded = ()
    data_shape: DataShape
    units: np.ndarray | None  # (training row,): equal for rows of one group, and for copies
    is_time_ordered: bool
    seed: int  # for what a fit draws at random

    models: Models  # rising
    lams: np.ndarray  # rising
    sizes: np.ndarray | None  # rising; None for each fold's whole training set
    splits: Splits
    columns: np.ndarray | None = None  # (fold, input): which inputs each fold may use

    loss: Loss
    row_losses: Callable[[np.ndarray, np.ndarray], np.ndarray]  # the loss on the host: (linear, y) -> (..., row)
    classes: int  # columns of θ under softmax, otherwise 0
    centred: bool  # whether inputs are centred before a model sees them
    dtype: Any
    tol: float
    shapes: PaddedShapes | None

    theta_shape: tuple[int, ...]  # of the largest model
    keep_theta: bool = False
    keep_predictors: bool = False
    keep_history: bool = False
    keep_correlation: bool = False  # of each of several targets with its predictions
    observer: Observer | None = None

    @property
    def layout(self) -> Layout:
        return self.data_shape.layout

    @property
    def shape(self) -> tuple[int, ...]:
        """(model, lam, size, fold)."""
        return len(self.models.values), len(self.lams), *self.subset_rows.shape[::-1]

    @cached_property
    def subset_rows(self) -> np.ndarray:
        """(fold, size). A subset's number is its index in this array, flattened."""
        whole = self.splits.train_rows[:, None]
        return whole if self.sizes is None else np.minimum(self.sizes, whole)

    @cached_property
    def pairs(self) -> dict[int, list[Pair]]:
        """By subset, for those that have any."""
        has_weight = self.w[: self.val_start or None] > 0
        return lone_pairs(self.source, self.layout, has_weight, self.splits, self.subset_rows)

    def locate(self, subsets: Any) -> tuple[Any, Any]:
        """Each subset's fold, and its index among the sizes."""
        return np.divmod(subsets, self.subset_rows.shape[1])

    def train_sets(self, subsets: np.ndarray) -> list[np.ndarray]:
        """Each subset's row numbers."""
        folds, sizes = self.locate(subsets)
        trains = {fold: self.splits[fold][0] for fold in set(folds)}
        return [trains[fold][:count] for fold, count in zip(folds, self.subset_rows[folds, sizes], strict=True)]

    def val_sets(self, subsets: np.ndarray) -> list[np.ndarray]:
        """The numbers of each subset's validation rows."""
        return [self.splits.val(fold) + self.val_start for fold in self.locate(subsets)[0]]

    @cached_property
    def mean_target(self) -> np.ndarray:
        """(row,): y, or the mean of several targets."""
        return self.y if self.y.ndim == 1 else self.y.mean(1)

    @property
    def shifts_y(self) -> bool:
        """Whether y is fitted from a nearby origin, so that a large offset costs no digits."""
        return False

    def published_theta(self, weights: np.ndarray, basis: Any) -> np.ndarray:
        """θ as a user sees it, from one subset's `weights` and `basis`."""
        return weights


class Method(NamedTuple):
    """The static arguments of a linear job's compiled programs."""

    loss: Loss
    solver: Solver
    classes: int
    centred: bool
    intercept: bool
    record: bool  # whether to keep the solver's history
    conditions: Conditions = Conditions()

    @property
    def design_options(self) -> DesignOptions:
        return DesignOptions(self.centred, self.intercept, self.loss == SQUARED, self.classes)


@dataclass(frozen=True, kw_only=True)
class LinearJob(Job):
    """A grid of models that are linear in θ."""

    builder: DesignBuilder
    monomials: Terms | None  # the builder's terms, if they are monomials
    counts: np.ndarray  # how many leading terms each model has; rising
    intercept: bool
    solver: Solver
    penalty: Penalty | None  # None is ridge, alike for every term
    rounding: np.ndarray  # (input,): the error that storage may have left in each
    course_mean: np.ndarray | None  # of each term, by the course's convention: its least norm counts θ₀ there
    keeps_scale: bool  # whether leave-one-out may standardise once, by all the rows
    is_sparse: bool = False  # whether the terms are only multiplied, and never made dense

    @cached_property
    def method(self) -> Method:
        return Method(self.loss, self.solver, self.classes, self.centred, self.intercept, self.keep_history)

    @property
    def shifts_y(self) -> bool:
        return self.loss.location and self.intercept and self.course_mean is None and self.solver.exact

    @property
    def is_penalised(self) -> bool:
        """Whether every λ is large enough to fix θ, whatever the rank of a design."""
        return bool(self.lams[0] >= np.finfo(self.dtype).eps ** WELL_PENALISED_POWER * self.w.sum())

    @property
    def streams(self) -> bool:
        """Whether a subset's rows are compressed a tile at a time, so that their terms are never held whole."""
        return self.method.design_options.compress and self.monomials is not None

    @property
    def is_plain_elastic_net(self) -> bool:
        """Whether it is an elastic net under squared loss on monomials, which needs only their sums of products."""
        has_penalty = self.penalty is not None and self.lams[0] > 0
        return bool(self._has_fixed_monomials and has_penalty and self.loss == SQUARED and not self.keep_history)

    @property
    def is_plain_ridge(self) -> bool:
        """Whether it is ridge regression on monomials, which sums of products or leverages can solve."""
        return self._has_fixed_monomials and self.solver.closed_form

    @property
    def _has_fixed_monomials(self) -> bool:
        """Whether each row has the same monomials in every subset."""
        return bool(self.monomials is not None and self.counts[0] > 1 and self.columns is None and self.gaps is None)

    def published_theta(self, weights: np.ndarray, basis: Any) -> np.ndarray:
        """θ on the terms that the convention names, from θ on a subset's centred terms. The last axis is the term."""
        builder, theta = self.builder, weights.copy()
        if not isinstance(builder, Monomials):
            return theta
        if builder.scale is not None:
            *_, mean, gain = basis
            count = min(len(gain), weights.shape[-1])
            offset = (mean * gain)[:count] - (0 if self.course_mean is None else self.course_mean[:count])
            theta[..., 0] -= weights[..., 1:count] @ offset[1:]
        return theta if builder.stretch is None else theta / builder.stretch[: theta.shape[-1]]
