"""A user's data and settings, checked, and the grid jobs made from them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.core.losses import HUBER, LOGISTIC, SOFTMAX, SQUARED, huber, lost_function
from jaxbv.core.penalty import Penalty
from jaxbv.features import rounding
from jaxbv.features.family import DataShape, DesignBuilder, Family, LinearFamily, Models
from jaxbv.features.monomials import Terms, count_terms, monomials
from jaxbv.features.network import Networks
from jaxbv.features.polynomial import CODED_LINES, POLYNOMIALS, SPARSE_LINES
from jaxbv.features.registry import FAMILIES
from jaxbv.features.standardise import Monomials
from jaxbv.features.widths import WIDTHS
from jaxbv.grid import by_blocks
from jaxbv.grid.by_boosting import TREES
from jaxbv.grid.job import Job, LinearJob
from jaxbv.grid.source import DenseRows, RowSource
from jaxbv.grid.sparse_rows import SparseRows, source_of
from jaxbv.grid.splits import Splits, Strata
from jaxbv.inputs import arrays, frames, images, multi_target
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting, refuse_tracers
from jaxbv.inputs.target import Target
from jaxbv.runtime import programs, shapes
from jaxbv.runtime.chunks import padded
from jaxbv.runtime.scope import precision
from jaxbv.solvers import descent, optax_step
from jaxbv.solvers.protocol import Solver
from jaxbv.solvers.registry import SOLVERS
from jaxbv.study import limits, on_disk, penalties
from jaxbv.study.copies import joined
from jaxbv.study.estimator import Estimator, row_count

SAMPLED_ROWS = 64


class Data(NamedTuple):
    source: RowSource
    y: np.ndarray
    w: np.ndarray

    def subset(self, rows: np.ndarray | slice) -> "Data":
        return Data(self.source.subset(rows), self.y[rows], self.w[rows])

    def followed_by(self, other: "Data") -> "Data":
        y, w = np.concatenate([self.y, other.y]), np.concatenate([self.w, other.w])
        return Data(self.source.followed_by(other.source), y, w)


def is_pair(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and len(pair) in (2, 3)


def encode_pair(encoder: Encoder, target: Target, pair: Any, name: str) -> Data:
    """Rows that a model is scored on: (X, y), or (X, y, sample_weight)."""
    if not is_pair(pair):
        raise ValueError(f"{name} must be a pair (X, y), or (X, y, sample_weight).")
    frames.check_row_order(dict(zip((f"{name} X", f"{name} y", f"{name} sample_weight"), pair, strict=False)))
    X, what = pair[0], f"{name} X"
    source = on_disk.rows_of(X, encoder, what) or source_of(encoder.matrix(X, what, lenient=True))
    y = target.encode(pair[1], f"{name} y")
    arrays.same_rows(len(source), y, f"{name} y", what)
    return Data(source, y, arrays.weights_of(pair[2] if len(pair) == 3 else None, len(y), f"{name} X"))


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


def without_jitter(X: Any) -> tuple[RowSource, np.ndarray]:
    """X with columns that differ only by rounding (0.1 + 0.2 beside 0.3) made constant, and which columns vary."""
    source = source_of(X)
    if isinstance(source, SparseRows):  # its fitter sees to rounding
        return source, np.less(*source.column_range())
    sample = source.take(slice(None, None, math.ceil(len(X) / SAMPLED_ROWS)))  # which usually shows that all vary
    first = sample[0]
    jitter, reach = on_disk.JITTER * np.finfo(float).eps * np.abs(first), np.abs(sample - first).max(0)
    if not (reach > jitter).all():
        least, greatest = source.column_range()
        reach = np.maximum(greatest - first, first - least)
    varies = reach > jitter
    if reach[~varies].any():
        source = DenseRows(X.__array_namespace__().where(varies, X, X[0]))
    return source, varies


def robust_spread(y: np.ndarray, w: np.ndarray) -> float:
    """The median absolute deviation or, where most values are equal, the mean one."""

    def median(values: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=w, method="inverted_cdf"))

    deviation = np.abs(y - median(y))
    return median(deviation) or float(np.average(deviation, weights=w)) or 1.0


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
        return cls(encoder, target, settled, data, val, varies)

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
        )
        return replace(self, fitting=usual)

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
        rows = shapes.shared_rows(self.data.source, self._largest_training_set(splits))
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
        if self._is_sparse_line(models):
            return np.where(models.values > 0, 1 + len(self.encoder.term_inputs), 1)
        data_shape = self.data_shape(splits)
        return np.array([models.family.count(value, data_shape) for value in models.values.tolist()])

    def _is_sparse_line(self, models: Models) -> bool:
        return self.has_sparse_design and models.family.name == POLYNOMIALS.name

    def reserve_shapes(self, models: Models, lams: np.ndarray, splits: Splits) -> None:
        """Tell the runtime of a grid, in case later jobs are to share its programs."""
        has_monomials = models.family.monomials(1, self.encoder.layout) is not None
        terms = np.unique(self.counts(models)).tolist() if has_monomials else []
        shapes.reserve(self.data.source, self._kind_of_job(models), terms, len(lams), int(splits.val_rows.max()))

    def _kind_of_job(self, models: Models) -> Hashable:
        """Jobs of different kinds could share no program."""
        return models.family.name, self.fitting.l1_ratio

    def base_job(
        self, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None, theta_shape: tuple[int, ...]
    ) -> Job:
        """The grid of these values, each taken once and in rising order."""
        fitting, data, val_start = self.fitting, self.data, 0
        if self.is_sparse and not self._is_sparse_line(models):
            raise ValueError("A large sparse X takes only a line. Leave out family, model and widths, or make X dense.")
        if self.validation is not None and splits.val_rows.any():
            data, val_start = data.followed_by(self.validation), self.rows
        return Job(
            source=data.source,
            y=data.y,
            w=data.w,
            val_start=val_start,
            gaps=self.encoder.gap_inputs,
            coded=self.encoder.coded_inputs if fitting.estimator is None else (),
            data_shape=self.data_shape(splits),
            units=joined(self.groups, self.copies),
            is_time_ordered=self.is_time_ordered,
            models=models._replace(values=np.unique(models.values)),
            lams=np.unique(lams),
            sizes=None if sizes is None else np.unique(sizes),
            splits=splits,
            loss=self.target.loss,
            row_losses=self.target.losses,
            classes=self.classes,
            centred=fitting.scale and fitting.intercept and not fitting.course,
            dtype=fitting.precision,
            tol=fitting.tolerance,
            shapes=shapes.find(self.data.source, self._kind_of_job(models)),
            theta_shape=theta_shape,
        )

    def job(self, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None = None) -> LinearJob:
        """`base_job` for a linear family. Of values that have the same terms, it takes only the least."""
        fitting, family, values = self.fitting, models.family, np.unique(models.values)
        assert isinstance(family, LinearFamily)
        counts, distinct = np.unique(self.counts(Models(family, values), splits), return_index=True)
        models = Models(family, values[distinct])
        if self._is_sparse_line(models):
            return self._sparse_job(models, counts, lams, splits, sizes)

        builder = family.builder(models.top, self.data_shape(splits))
        terms, course_mean = family.monomials(models.top, self.encoder.layout), None
        if terms is not None and (fitting.course or not fitting.scale):
            builder, course_mean = self._with_fixed_units(terms)
        solver, penalty = self._solver(builder.size), None
        if not fitting.is_plain_ridge and lams.any():
            factors = penalties.of_terms(
                fitting.penalty_factor, self.encoder, None if terms is None else terms.factors, builder.size
            )
            if isinstance(builder, Monomials) and not fitting.l1_ratio and factors[1:].all():
                builder = builder._replace(stretch=np.sqrt(np.append(1, factors[1:])))  # which ridge's solvers can take
            else:
                penalty = Penalty.of(fitting.l1_ratio, factors)
                solver = penalties.solver_for(penalty, solver, self.target.loss, lams, self.classes)
        outputs = self.classes or len(self.target.names)
        theta_shape = (outputs, int(counts[-1])) if outputs else (int(counts[-1]),)
        job = LinearJob(
            **vars(self.base_job(models, lams, splits, sizes, theta_shape)),
            builder=builder,
            monomials=terms,
            counts=counts,
            intercept=fitting.intercept,
            solver=solver,
            penalty=penalty,
            rounding=self.rounding,
            course_mean=course_mean if fitting.intercept and fitting.course else None,
            keeps_scale=self.keeps_scale,
        )
        if by_blocks.suits(job):
            return job
        on_disk.check_held_whole(job, self.rows)
        if self.classes and not (job.is_penalised and solver.exact and builder.norms != Norms.UNEQUAL):
            limits.check_hessians(self.rows, builder.size, self.classes)
        return job

    def _sparse_job(
        self, models: Models, counts: np.ndarray, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None
    ) -> LinearJob:
        fitting, holder = self.fitting, "A large sparse X" if self.is_sparse else "A column of many categories"
        if self.target.names:
            raise ValueError(f"{holder} takes one target at a time. Pass one column of y.")
        if fitting.uses_optax or fitting.course:
            raise ValueError(f"{holder} has its own solver and scaling. Leave out solver and convention.")
        factors = np.append(0, 1 + self.encoder.term_inputs)[:, None]
        terms = len(factors)
        by_term = penalties.of_terms(fitting.penalty_factor, self.encoder, factors, terms)
        return LinearJob(
            **vars(self.base_job(models, lams, splits, sizes, (self.classes, terms) if self.classes else (terms,))),
            builder=Monomials(factors, None if fitting.scale else np.ones(terms)),
            monomials=None,
            counts=counts,
            intercept=fitting.intercept,
            solver=self._solver(terms),
            penalty=None if fitting.is_plain_ridge else Penalty.of(fitting.l1_ratio, by_term),
            rounding=np.zeros(0),
            course_mean=None,
            keeps_scale=False,
            is_sparse=True,
        )

    def _with_fixed_units(self, terms: Terms) -> tuple[DesignBuilder, np.ndarray]:
        """A builder whose units are the same for every subset, and each term's mean as the course has it."""
        count = len(terms.factors)
        scale, mean = self._whole_set_statistics(terms) if self.fitting.scale else (np.ones(count), np.zeros(count))
        return Monomials(terms.factors, scale), mean

    def _whole_set_statistics(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """The course's spread of each raw monomial, and its mean in units of that spread."""
        values, w = monomials(self.data.source.take().T, terms.factors), self.data.w
        mean = values @ w / w.sum()
        spread = np.sqrt((values - mean[:, None]) ** 2 @ w / (w.sum() - 1 if w.sum() > 1 else w.sum()))
        spread = np.where(spread > 1e-13 * np.abs(mean), spread, np.inf)
        return spread, mean / spread

    def _solver(self, terms: int) -> Solver:
        if not self.fitting.uses_optax:
            return next(solver for solver in SOLVERS[self.fitting.solver] if solver.suits(self.target.loss))
        transform = self.fitting.solver
        if transform is lost_function:
            lost_function()

        def one_step(theta: jax.Array) -> Any:
            return optax_step.first_step(transform, lambda t: jnp.sum(t**2), theta)

        with precision(np.float64):
            shape = (self.classes, terms) if self.classes else (terms,)
            key = programs.fingerprint(one_step, jax.ShapeDtypeStruct(shape, jnp.float64))
        return descent.Optimiser(transform, int(self.fitting.optax_steps), key)
