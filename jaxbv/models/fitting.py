"""One model, fitted to all of a problem's rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import POISSON
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.data.rows import Rows
from jaxbv.features.standardise import Monomials
from jaxbv.grid import folds
from jaxbv.grid.engine import evaluate
from jaxbv.grid.job import Grid, LinearJob
from jaxbv.grid.predictor import HostPredictor
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.target import Target
from jaxbv.models.family import Models
from jaxbv.models.intervals.summary import Inputs, ResidualSummary
from jaxbv.solvers.solution import ConvergenceWarning, Status
from jaxbv.text.messages import warn

FEWEST_SAVED_ROWS = 3  # that a value of a column of many categories needs, to be in a saved file


class Outcome(NamedTuple):
    """Some models' predictions for some rows, beside the truth."""

    target: Target
    linear: np.ndarray  # (..., row) or (..., class, row)
    losses: np.ndarray  # (..., row)
    y: np.ndarray  # encoded
    w: np.ndarray


class OneModel:
    """What users call its family and its settings."""

    models: Models  # just one

    @property
    def family(self) -> str:
        return self.models.family.name

    @property
    def degree(self) -> int:
        return self.models.setting("degree")

    @property
    def width(self) -> int | None:
        return self.models.setting("width")


@dataclass(frozen=True)
class History:
    """The cost and the norm of its gradient at the start and after each step."""

    cost: np.ndarray
    grad_norm: np.ndarray

    def __len__(self) -> int:
        return len(self.cost)

    def __getitem__(self, name: str) -> np.ndarray:
        return vars(self)[name]


@dataclass(frozen=True, eq=False, repr=False)
class Fit(OneModel):
    models: Models  # just one
    lam: Any  # a number, or one for each term but the intercept. None for trees
    theta: np.ndarray
    status: Status
    grad_norm: float
    history: History
    device: str
    encoder: Encoder
    target: Target
    predictor: Any  # a `Predictor`, a `SparseLine`, or a `HostPredictor`, which has no θ
    preparation: dict[str, Any] | None = None  # how the command read its file's columns, in plain values
    l1_ratio: float = 0.0
    is_non_negative: bool = False  # whether a prediction below zero is raised to it
    residuals: ResidualSummary | None = None  # out of fold
    rare: tuple[np.ndarray, ...] = ()  # for each column of many categories, the codes that too few rows have to save
    for_known_units: "Fit | None" = None  # it takes these columns and the unit, which `preparation` names

    def clipped(self, linear: np.ndarray) -> np.ndarray:
        return linear.clip(min=0) if self.is_non_negative else linear

    def response(self, X: Any) -> np.ndarray:
        """For encoded rows: labels, or values on the scale of y."""
        return self.target.response(self.clipped(self.predictor(X)))

    def amounts(self, linear: np.ndarray) -> np.ndarray:
        """The predictions of y as it was fitted, which may be a logarithm."""
        return np.exp(linear) if self.target.loss == POISSON else self.clipped(linear)

    def interval(self, X: Any, level: float) -> np.ndarray:
        """(2, row), for encoded rows: the low and the high end, on the scale of y."""
        assert self.residuals is not None
        ends = self.clipped(np.array(self.residuals.interval(Inputs(X, self.encoder), self._amounts_for(X), level)))
        return np.exp(ends) if self.target.logged else ends

    def mean_from_log(self, X: Any) -> np.ndarray:
        """For encoded rows: the mean of y, where the model is of log y."""
        assert self.residuals is not None
        predicted = self._amounts_for(X)
        return np.exp(predicted) * self.residuals.smearing(self.residuals.scale(Inputs(X, self.encoder), predicted))

    def _amounts_for(self, X: Any) -> np.ndarray:
        return self.amounts(self.predictor(X))

    def outcome(self, data: Rows) -> Outcome:
        linear = self.clipped(self.models.family.predict(self.predictor, data.source))
        return Outcome(self.target, linear, self.target.losses(linear, data.y), data.y, data.w)


@dataclass(frozen=True, eq=False, repr=False)
class Choice(OneModel):
    """One model and λ of a problem."""

    problem: Problem
    models: Models  # just one
    lam: Any
    val_error: float

    @property
    def loss(self) -> str:
        return self.problem.target.loss.name

    @property
    def params(self) -> dict[str, Any]:
        """Of a scikit-learn estimator, those that were chosen, for `set_params`."""
        return dict(self.models.family.changes)

    @cached_property
    def fit(self) -> Fit:
        return fit_problem(self.problem, self.models, self.lam)


def fit_problem(problem: Problem, models: Models, lam: Any) -> Fit:
    """`lam` is a checked number, or an array: one for each of several targets, or else for each monomial but 1."""
    by_target = bool(np.ndim(lam) and problem.target.names)
    by_term = bool(np.ndim(lam)) and not by_target
    lams = np.zeros(1) if lam is None else np.ravel(1.0 if by_term else lam)
    job, fitters = models.family.job(problem, Grid(models.values, lams, folds.whole(problem)))
    what = f"θ, for each term and output at {len(job.lams):,} λ,"
    limits.check_values(len(job.lams) * math.prod(job.theta_shape), what, "Use fewer terms, targets or values of λ.")
    if by_term and isinstance(job, LinearJob) and isinstance(job.builder, Monomials):
        job = replace(job, builder=job.builder._replace(stretch=np.sqrt(np.append(1, lam))))
    cells = evaluate(replace(job, keep_history=True, keep_predictors=True), fitters)
    by_lam = cells.predictors[0, :, 0, 0]
    predictor = by_lam[0]
    if by_target:
        weights = [by_lam[at].weights[target] for target, at in enumerate(np.searchsorted(job.lams, lam))]
        predictor = replace(predictor, weights=np.array(weights))
    theta = np.zeros(0)
    if not isinstance(predictor, HostPredictor):
        theta = job.published_theta(predictor.weights, predictor.basis).T
        predictor = predictor.from_the_middle()
    history = cells.history if problem.fitting.uses_optax else cells.history[~np.isnan(cells.history[:, 0])]
    status = Status(int(cells.status.max()))
    if status > Status.CONVERGED:
        warn(f"The fit did not converge: {status.reason}.", ConvergenceWarning)
    return Fit(
        models=models,
        lam=None if not models.family.has_lam else lam if np.ndim(lam) else float(lam),
        theta=theta,
        status=status,
        grad_norm=float(cells.grad_norm.max()),
        history=History(*history.T),
        device=cells.devices[0],
        encoder=problem.encoder.with_stand_ins(problem.sample()),
        target=problem.target,
        predictor=predictor,
        l1_ratio=float(problem.fitting.l1_ratio),
        rare=tuple(_rare_codes(problem.data, *column) for column in problem.encoder.coded_inputs),
    )


def _rare_codes(data: Rows, column: int, categories: int) -> np.ndarray:
    """A row counts once whatever its weight, since it may be one person."""
    codes = data.source.take(np.flatnonzero(data.w), np.array([column])).ravel().astype(int)
    if codes.max() < 0:  # a column of text, whose rare words were never learned
        return codes[:0]
    return np.flatnonzero(np.bincount(codes, minlength=categories) < FEWEST_SAVED_ROWS)
