"""A user's data and settings, checked, and the grid jobs made from them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.cost import Norms
from jaxbv.core.losses import HUBER, SOFTMAX, SQUARED, huber, lost_function
from jaxbv.core.penalty import Penalty
from jaxbv.features import rounding
from jaxbv.features.family import Family, Recipe, Setting
from jaxbv.features.monomials import Terms, monomials
from jaxbv.features.network import Networks
from jaxbv.features.registry import FAMILIES
from jaxbv.features.standardise import Monomials
from jaxbv.grid.job import Job, Method, Room
from jaxbv.grid.splits import Splits, Strata
from jaxbv.inputs import arrays, frames, several
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting
from jaxbv.inputs.target import Target
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import padded
from jaxbv.runtime.scope import precision
from jaxbv.solvers import descent
from jaxbv.solvers.protocol import Solver
from jaxbv.solvers.registry import SOLVERS
from jaxbv.study import limits, penalties
from jaxbv.study.routes import route_for

JITTER = 4  # roundings
SAMPLED_ROWS = 64


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    w: np.ndarray


class Models(NamedTuple):
    """The first axis of a grid."""

    family: Family
    values: np.ndarray

    @property
    def top(self) -> int:
        return int(self.values.max())

    def one(self, index: int) -> "Models":
        return Models(self.family, self.values[[index]])

    def label(self, index: int = 0) -> str:
        return self.family.label(int(self.values[index]))


def _is_pair(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and len(pair) in (2, 3)


def encode_pair(encoder: Encoder, target: Target, pair: Any, name: str) -> Data:
    """Rows that a model is scored on: (X, y), or (X, y, sample_weight)."""
    if not _is_pair(pair):
        raise ValueError(f"{name} must be a pair (X, y), or (X, y, sample_weight).")
    frames.check_row_order(dict(zip((f"{name} X", f"{name} y", f"{name} sample_weight"), pair, strict=False)))
    X, y = encoder.matrix(pair[0], f"{name} X", lenient=True), target.encode(pair[1], f"{name} y")
    arrays.same_rows(len(X), y, f"{name} y", f"{name} X")
    return Data(X, y, arrays.weights_of(pair[2] if len(pair) == 3 else None, len(y), f"{name} X"))


def _check_targets(rows: int, y: Any, fitting: Fitting, many: bool) -> None:
    if not several.names_of(y):
        arrays.same_rows(rows, arrays.column_of(y, "y").values, "y")
        return
    arrays.same_rows(rows, y, "y")
    if not many:
        several.refuse(y)
    if not fitting.is_plain_ridge or fitting.model or fitting.solver != "auto" or fitting.family != Fitting.family:
        raise ValueError(
            "Several targets share one factorisation, which only polynomial ridge allows. Leave out l1_ratio, "
            "penalty_factor, family, model and solver, or pass one column of y at a time."
        )


def without_jitter(X: Any) -> tuple[Any, np.ndarray]:
    """X with columns that differ only by rounding (0.1 + 0.2 beside 0.3) made constant, and which columns vary."""
    jitter = JITTER * np.finfo(float).eps * np.abs(np.asarray(X[0], float))
    reach = np.abs(np.asarray(X[:: math.ceil(len(X) / SAMPLED_ROWS)] - X[0])).max(
        0
    )  # a sample usually shows that all vary
    if not (reach > jitter).all():
        reach = np.maximum(np.asarray(X.max(0) - X[0]), np.asarray(X[0] - X.min(0)))
    varies = reach > jitter
    if reach[~varies].any():
        X = X.__array_namespace__().where(varies, X, X[0])
    return X, varies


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
    room: Room | None = None  # shapes for its jobs to share, where there will be many
    keeps_scale: bool = False  # whether leave-one-out may standardise once, by all the rows

    @classmethod
    def of(
        cls, X: Any, y: Any, fitting: Fitting, validation: Any = None, copy: bool = True, many: bool = False
    ) -> "Problem":
        """Without `copy`, the problem may share X's memory, so it must not outlive the call.

        `many` says that the caller takes several targets.
        """
        if any(isinstance(value, jax.core.Tracer) for value in (X, y)):
            raise ValueError("This function cannot run under jit, grad or vmap. Use jaxbv.solve and jaxbv.cost there.")
        frames.check_row_order({"X": X, "y": y, "sample_weight": fitting.sample_weight})
        with precision(np.float64):
            encoder = Encoder.learn(X, fills=fitting.fills)
            _check_targets(len(X), y, fitting, many)
            target = Target.learn(y, fitting.loss)
            w = arrays.weights_of(fitting.sample_weight, len(X))
            if fitting.fills:
                encoder = encoder.with_gaps(X, w, validation[0] if _is_pair(validation) else None)
            limits.check_values(len(X) * len(encoder.owners), "X", "Use fewer rows, columns or categories.")
            matrix = encoder.matrix(X, copy=copy)
            matrix, varies = without_jitter(matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64))
            data = Data(matrix, target.encode(y), w)
            if target.loss is HUBER:
                target = replace(target, loss=huber(robust_spread(data.y, data.w)))
            held = None if validation is None else encode_pair(encoder, target, validation, "validation")
        # The weights are in `data` and the loss in `target`, so no object of the user's is kept twice.
        settled = replace(fitting, loss="auto", sample_weight=None, dtype=fitting.precision.name)
        settled = replace(settled, penalty_factor=penalties.of_columns(fitting.penalty_factor, encoder))
        return cls(encoder, target, settled, data, held, varies)

    @property
    def rows(self) -> int:
        return len(self.data.y)

    @property
    def family(self) -> Family:
        own = self.fitting
        if own.model is None:
            return FAMILIES[own.family]
        return Networks(own.model, self.classes, own.scale, own.scale and self.target.loss.location)

    def in_family(self, family: Family) -> "Problem":
        """The same rows, to be fitted by another family in its usual way."""
        own = self.fitting
        usual = Fitting(intercept=own.intercept, tol=own.tol, dtype=own.dtype, family=family.name, missing=own.missing)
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
        with precision(np.float64):
            return rounding.of_inputs(self.sample())

    def sample(self) -> np.ndarray:
        """Evenly spaced rows of X, among those that count."""
        rows = np.flatnonzero(self.data.w)
        rows = rows[:: math.ceil(len(rows) / rounding.SAMPLED_ROWS)]
        with precision(np.float64):
            return np.asarray(self.data.X[rows], np.float64)

    @property
    def most_terms(self) -> int:
        is_whole = (self.fitting.course and self.fitting.scale) or self.target.names
        streamed = self.target.loss == SQUARED and not is_whole
        return limits.terms_allowed(self.rows, streamed)

    def setting(self, splits: Splits | None = None) -> Setting:
        """For the training sets of `splits`, or for all the rows."""
        rows = self.room.rows if self.room else self.rows if splits is None else int(splits.train_rows.max())
        return Setting(self.encoder.layout, padded(rows), self.target.loss == SQUARED)

    def counts(self, models: Models, splits: Splits | None = None) -> np.ndarray:
        """How many leading terms each model has, once they are known to be within the limits."""
        limits.check_terms(self.encoder.layout, max(models.family.degree(models.top), 1), self.rows, self.most_terms)
        setting = self.setting(splits)
        counts = np.array([models.family.count(value, setting) for value in models.values.tolist()])
        if models.family.monomials(1, self.encoder.layout) is None:  # learned terms are held whole
            rows = self.rows if splits is None else int(splits.train_rows.max())
            limits.check_values(
                rows * int(counts.max()), f"The {models.family.name} terms", "Use a sample of the rows."
            )
        return counts

    def job(self, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None = None) -> Job:
        """The grid of these values, each taken once and in rising order."""
        fitting, counts = self.fitting, np.unique(self.counts(models, splits))
        X, y, w = self.data
        val_start = 0
        if self.validation is not None and splits.val_rows.any():
            val_start = len(y)
            with precision(np.float64):
                X = X.__array_namespace__().concat([X, self.validation.X])
            y, w = np.concatenate([y, self.validation.y]), np.concatenate([w, self.validation.w])

        recipe = models.family.recipe(models.top, self.setting(splits))
        terms, course_mean = models.family.monomials(models.top, self.encoder.layout), None
        if terms is not None and (fitting.course or not fitting.scale):
            recipe, course_mean = self._with_fixed_units(terms)
        centred = fitting.scale and fitting.intercept and not fitting.course
        solver, penalty = self._solver(recipe.size), None
        if not fitting.is_plain_ridge and lams.any():
            factors = penalties.of_terms(fitting.penalty_factor, self.encoder, terms, recipe.size)
            if isinstance(recipe, Monomials) and not fitting.l1_ratio and factors[1:].all():
                recipe = recipe._replace(stretch=np.sqrt(np.append(1, factors[1:])))  # which ridge's solvers can take
            else:
                penalty = Penalty.of(fitting.l1_ratio, factors)
                solver = penalties.solver_for(penalty, solver, self.target.loss, lams, self.classes)
        job = Job(
            X=X,
            y=y if y.ndim == 1 else np.zeros(len(y)),  # the route holds several targets
            w=w,
            layout=self.encoder.layout,
            splits=splits,
            val_start=val_start,
            recipe=recipe,
            monomials=terms,
            method=Method(self.target.loss, solver, self.classes, centred, fitting.intercept, fitting.precision),
            tol=fitting.tolerance,
            rounding=self.rounding,
            counts=counts,
            lams=np.unique(lams),
            sizes=None if sizes is None else np.unique(sizes),
            room=self.room,
            keeps_scale=self.keeps_scale,
            penalty=penalty,
            route=route_for(fitting, y),
            gaps=self.encoder.gap_inputs,
            course_mean=course_mean if fitting.intercept and fitting.course else None,
        )
        if self.classes and not (job.is_penalised and solver.exact and recipe.norms != Norms.UNEQUAL):
            limits.check_hessians(self.rows, recipe.size, self.classes)
        return job

    def _with_fixed_units(self, terms: Terms) -> tuple[Recipe, np.ndarray]:
        """A recipe whose units are no subset's own, and each term's mean as the course has it."""
        count = len(terms.factors)
        scale, mean = self._whole_set_statistics(terms) if self.fitting.scale else (np.ones(count), np.zeros(count))
        return Monomials(terms.factors, scale), mean

    def _whole_set_statistics(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """The course's spread of each raw monomial, and its mean in units of that spread."""
        values, w = monomials(np.asarray(self.data.X, np.float64).T, terms.factors), self.data.w
        mean = values @ w / w.sum()
        spread = np.sqrt((values - mean[:, None]) ** 2 @ w / (w.sum() - 1 if w.sum() > 1 else w.sum()))
        spread = np.where(spread > 1e-13 * np.abs(mean), spread, np.inf)
        return spread, mean / spread

    def _solver(self, terms: int) -> Solver:
        if not self.fitting.uses_optax:
            return next(solver for solver in SOLVERS[self.fitting.solver] if solver.suits(self.target.loss))
        transform = self.fitting.solver
        if self.fitting.model is not None:  # its route has the optimiser, and tells one from another
            return descent.Optimiser(None, int(self.fitting.optax_steps), None)
        if transform is lost_function:
            lost_function()

        def one_step(theta: jax.Array) -> Any:
            return descent.update(transform, lambda t: jnp.sum(t**2), theta, transform.init(theta))

        with precision(np.float64):
            shape = (self.classes, terms) if self.classes else (terms,)
            key = programs.fingerprint(one_step, jax.ShapeDtypeStruct(shape, jnp.float64))
        return descent.Optimiser(transform, int(self.fitting.optax_steps), key)
