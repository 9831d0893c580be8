"""A user's data and settings, checked, and the grid jobs made from them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.analysis import arrays, frames, limits
from jaxbv.analysis.encoding import Encoder
from jaxbv.analysis.options import Fitting
from jaxbv.analysis.target import Target
from jaxbv.core import rounding
from jaxbv.core.features import Recipe
from jaxbv.core.losses import HUBER, SOFTMAX, SQUARED, huber
from jaxbv.core.polynomial import Terms, count_terms, monomials, terms_of
from jaxbv.grid import runtime
from jaxbv.grid.job import Job, Method
from jaxbv.grid.splits import Splits, Strata
from jaxbv.solvers import descent


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    w: np.ndarray


class Models(NamedTuple):
    """The first axis of a grid: degrees, or widths of the user's own features."""

    name: str  # "degree" or "width"
    values: np.ndarray

    @property
    def degree(self) -> int:
        return 1 if self.name == "width" else max(int(self.values.max()), 1)

    def one(self, index: int) -> "Models":
        return Models(self.name, self.values[[index]])


def encode_pair(encoder: Encoder, target: Target, pair: Any, name: str) -> Data:
    """Rows that a model is scored on: (X, y), or (X, y, sample_weight)."""
    if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
        raise ValueError(f"{name} must be a pair (X, y), or (X, y, sample_weight).")
    frames.check_row_order(dict(zip((f"{name} X", f"{name} y", f"{name} sample_weight"), pair, strict=False)))
    X, y = encoder.matrix(pair[0], f"{name} X", lenient=True), target.encode(pair[1], f"{name} y")
    arrays.same_rows(len(X), y, f"{name} y", f"{name} X")
    return Data(X, y, arrays.weights_of(pair[2] if len(pair) == 3 else None, len(y), f"{name} X"))


def without_jitter(X: Any) -> tuple[Any, np.ndarray]:
    """X with columns that differ only by rounding (0.1 + 0.2 beside 0.3) made constant, and which columns vary."""
    jitter = 4 * np.finfo(float).eps * np.abs(np.asarray(X[0], float))
    reach = np.abs(np.asarray(X[:: math.ceil(len(X) / 64)] - X[0])).max(0)  # a sample usually shows that all vary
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

    @classmethod
    def of(cls, X: Any, y: Any, fitting: Fitting, validation: Any = None, copy: bool = True) -> "Problem":
        """Without `copy`, the problem may share X's memory, so it must not outlive the call."""
        if any(isinstance(value, jax.core.Tracer) for value in (X, y)):
            raise ValueError("This function cannot run under jit, grad or vmap. Use jaxbv.solve and jaxbv.cost there.")
        frames.check_row_order({"X": X, "y": y, "sample_weight": fitting.sample_weight})
        with runtime.precision(np.float64):
            encoder = Encoder.learn(X)
            arrays.same_rows(len(X), arrays.column_of(y, "y").values, "y")
            target = Target.learn(y, fitting.loss)
            limits.check_values(len(X) * len(encoder.owners), "X", "Use fewer rows, columns or categories.")
            matrix = encoder.matrix(X, copy=copy)
            matrix, varies = without_jitter(matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64))
            data = Data(matrix, target.encode(y), arrays.weights_of(fitting.sample_weight, len(matrix)))
            if target.loss is HUBER:
                target = replace(target, loss=huber(robust_spread(data.y, data.w)))
            held = None if validation is None else encode_pair(encoder, target, validation, "validation")
        return cls(encoder, target, fitting, data, held, varies)

    @property
    def rows(self) -> int:
        return len(self.data.y)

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
        rows = np.flatnonzero(self.data.w)
        rows = rows[:: math.ceil(len(rows) / rounding.SAMPLED_ROWS)]
        with runtime.precision(np.float64):
            return rounding.of_inputs(np.asarray(self.data.X[rows], np.float64))

    @property
    def most_terms(self) -> int:
        streamed = self.target.loss == SQUARED and not (self.fitting.course and self.fitting.scale)
        return limits.terms_allowed(self.rows, streamed, max(self.classes, 1))

    def levels(self, models: Models) -> np.ndarray:
        """How many leading terms each model has, once they are known to be within the limits."""
        limits.check_terms(self.encoder.layout, models.degree, self.rows, self.most_terms)
        if models.name == "width":
            return models.values + 1
        return np.array([count_terms(self.encoder.layout, degree) for degree in models.values.tolist()])

    def job(self, models: Models, lams: np.ndarray, splits: Splits, sizes: np.ndarray | None = None) -> Job:
        """The grid of these values, each taken once and in rising order."""
        fitting, loss, levels = self.fitting, self.target.loss, np.unique(self.levels(models))
        terms = terms_of(self.encoder.layout, models.degree)
        X, y, w = self.data
        val_start = 0
        if self.validation is not None and splits.val_rows.any():
            val_start = len(y)
            with runtime.precision(np.float64):
                X = X.__array_namespace__().concat([X, self.validation.X])
            y, w = np.concatenate([y, self.validation.y]), np.concatenate([w, self.validation.w])

        scale, origin = None, None
        if not fitting.scale:
            scale = np.ones(len(terms.factors))
            origin = 0 * scale if fitting.course else None
        elif fitting.course:
            scale, origin = self._whole_set_statistics(terms)
        solver = "direct" if fitting.solver == "auto" and loss == SQUARED else "lbfgs"
        centred = fitting.scale and fitting.intercept and not fitting.course
        method = Method(
            loss, self._optimiser(terms) or solver, self.classes, centred, fitting.intercept, fitting.precision
        )
        return Job(
            X=X,
            y=y,
            w=w,
            splits=splits,
            val_start=val_start,
            terms=terms,
            recipe=Recipe(terms.factors, scale),
            method=method,
            tol=fitting.tolerance,
            rounding=self.rounding,
            levels=levels,
            lams=np.unique(lams),
            sizes=None if sizes is None else np.unique(sizes),
            origin=origin if fitting.intercept else None,
        )

    def _whole_set_statistics(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """The course's spread of each raw monomial, and its mean in units of that spread."""
        values, w = monomials(np.asarray(self.data.X, np.float64).T, terms.factors), self.data.w
        mean = values @ w / w.sum()
        spread = np.sqrt((values - mean[:, None]) ** 2 @ w / (w.sum() - 1 if w.sum() > 1 else w.sum()))
        spread = np.where(spread > 1e-13 * np.abs(mean), spread, np.inf)
        return spread, mean / spread

    def _optimiser(self, terms: Terms) -> descent.Optimiser | None:
        if not self.fitting.uses_optax:
            return None
        transform = self.fitting.solver

        def one_step(theta: jax.Array) -> Any:
            return descent.update(transform, lambda t: jnp.sum(t**2), theta, transform.init(theta))

        with runtime.precision(np.float64):
            shape = (self.classes, len(terms.factors)) if self.classes else (len(terms.factors),)
            key = runtime.fingerprint(one_step, jax.ShapeDtypeStruct(shape, jnp.float64))
        return descent.Optimiser(transform, int(self.fitting.optax_steps), key)
