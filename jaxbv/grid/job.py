"""A grid to fit: its rows, its axes, and what to keep of each cell."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from jaxbv.core.losses import SQUARED, Loss
from jaxbv.core.penalty import Penalty
from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.data.source import RowSource
from jaxbv.features.design import DataShape, DesignBuilder, DesignOptions
from jaxbv.features.layout import Coded, Layout, Pair
from jaxbv.features.monomials import Terms
from jaxbv.features.standardise import Monomials
from jaxbv.grid.indicators import lone_pairs
from jaxbv.grid.splits import Splits
from jaxbv.inputs.target import checked
from jaxbv.runtime import shapes
from jaxbv.runtime.chunks import span
from jaxbv.runtime.shapes import PaddedShapes, padded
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
    def cells(self) -> tuple[Any, Any]:
        """An index into the first two axes."""
        models, lams = span(self.models), span(self.lams)
        is_block = (models.stop - models.start, lams.stop - lams.start) == self.losses.shape[:2]
        return (models, lams) if is_block else (self.models[:, None], self.lams)  # slices make no copy


Observer = Callable[[Scored], None]  # is shown each cell once


class Grid(NamedTuple):
    """The axes of a job, in any order."""

    values: np.ndarray  # of the models
    lams: np.ndarray
    splits: Splits
    sizes: np.ndarray | None = None  # None for each fold's whole training set


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every fitter is told. A *subset* is the training rows of one fold at one size."""

    rows: Rows  # the training rows, and then those of a validation set
    val_start: int  # the row that validation index 0 means
    gaps: np.ndarray | None  # (input with gaps, 2): its column and its flag's
    coded: Coded = ()
    data_shape: DataShape
    seed: int  # for what a fit draws at random

    values: np.ndarray  # of the models; rising
    builder_of: Callable[[Any, DataShape], Any] | None = None  # of a model's terms or its network, from its value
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
    kind: Hashable  # jobs of different kinds could share no program
    shapes: PaddedShapes | None

    theta_shape: tuple[int, ...] = (0,)  # of the largest model
    keep_theta: bool = False
    keep_predictors: bool = False
    keep_history: bool = False
    keep_correlation: bool = False  # of each of several targets with its predictions
    observer: Observer | None = None

    @classmethod
    def of(cls, problem: Problem, grid: Grid, kind: Hashable, **more: Any) -> Self:
        """With each value of an axis once."""
        fitting, data, splits = problem.fitting, problem.data, grid.splits
        validation = problem.validation if splits.val_rows.any() else None
        return cls(
            rows=data.followed_by(validation) if validation else data,
            val_start=len(data) if validation else 0,
            gaps=problem.encoder.gap_inputs,
            coded=problem.encoder.coded_inputs,
            data_shape=problem.data_shape(splits.train_rows),
            seed=fitting.init_seed,
            values=np.unique(grid.values),
            lams=np.unique(grid.lams),
            sizes=None if grid.sizes is None else np.unique(grid.sizes),
            splits=splits,
            loss=checked(problem.target.loss),
            row_losses=problem.target.losses,
            classes=problem.classes,
            centred=fitting.scale and fitting.intercept and not fitting.course,
            dtype=fitting.precision,
            tol=fitting.tolerance,
            kind=kind,
            shapes=shapes.find(data.source, kind),
            **more,
        )

    @property
    def source(self) -> RowSource:
        return self.rows.source

    @property
    def y(self) -> np.ndarray:
        return self.rows.y

    @property
    def w(self) -> np.ndarray:
        return self.rows.w

    @property
    def layout(self) -> Layout:
        return self.data_shape.layout

    @property
    def shape(self) -> tuple[int, ...]:
        """(model, lam, size, fold)."""
        return len(self.values), len(self.lams), *self.subset_rows.shape[::-1]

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

    @property
    def shared_terms(self) -> list[int]:
        """The numbers of terms that the programs of its kind must hold."""
        return []

    def reshaped(self, widths: np.ndarray, layout: Layout) -> Self:
        """To suit its own rows, in which each input has become `widths` columns."""
        rows = max(self.data_shape.rows, padded(self.val_start))
        data_shape = self.data_shape._replace(layout=layout, rows=rows)
        terms = self.builder_of(self.values[-1].item(), data_shape).size if self.builder_of else 0
        return replace(
            self,
            data_shape=data_shape,
            gaps=None if self.gaps is None else (np.cumsum(widths) - widths)[self.gaps],
            columns=None if self.columns is None else np.repeat(self.columns, widths, axis=1),
            theta_shape=(*self.theta_shape[:-1], terms),
        )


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
        return self.method.design_options.compress and self.monomials is not None and self.y.ndim == 1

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
        """Whether each row has the same monomials in every subset, or a line's, which filling a gap only combines."""
        if self.monomials is None or self.counts[0] == 1 or self.columns is not None:
            return False
        return self.gaps is None or self.monomials.degree == 1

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

    @property
    def shared_terms(self) -> list[int]:
        return [] if self.monomials is None else self.counts.tolist()

    def reshaped(self, widths: np.ndarray, layout: Layout) -> Self:
        job = super().reshaped(widths, layout)
        assert job.builder_of is not None
        builder = job.builder_of(job.values[-1].item(), job.data_shape)
        terms = np.minimum(np.arange(builder.size), 1)  # learned terms share one penalty
        penalty = job.penalty and Penalty(*(part[terms] for part in job.penalty))
        rounding = np.repeat(job.rounding, widths)
        return replace(job, builder=builder, counts=np.array([builder.size]), penalty=penalty, rounding=rounding)
