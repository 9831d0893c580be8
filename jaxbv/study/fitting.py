"""One model, fitted to all of a problem's rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxbv.features.family import Setting
from jaxbv.features.standardise import Monomials
from jaxbv.grid import gaps
from jaxbv.grid.engine import evaluate
from jaxbv.grid.job import Cells, Job
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.target import Target
from jaxbv.solvers.solution import ConvergenceWarning, Status
from jaxbv.study import folds
from jaxbv.study.coefficients import published_theta
from jaxbv.study.metrics import Outcome
from jaxbv.study.problem import Data, Models, Problem
from jaxbv.text.messages import warn

BLOCK_VALUES = 2**18  # terms × rows that stay in cache
SHORTEST_BLOCK = 64


@dataclass(frozen=True)
class History:
    """The cost and the norm of its gradient at the start and after each step."""

    cost: np.ndarray
    grad_norm: np.ndarray

    def __len__(self) -> int:
        return len(self.cost)

    def __getitem__(self, name: str) -> np.ndarray:
        return vars(self)[name]


@dataclass(frozen=True)
class Predictor:
    """A fitted function, in the terms that it was fitted in, where evaluating it loses no digits."""

    models: Models  # just one
    setting: Setting
    origin: np.ndarray  # (input,): taken from X before anything else
    basis: tuple[np.ndarray, ...]
    weights: np.ndarray  # (term,), or (class, term)
    filling: gaps.Filling | None = None

    def __call__(self, X: Any) -> np.ndarray:
        """(row, input) -> linear predictions, (row,) or (class, row)."""
        recipe = self.models.family.recipe(self.models.top, self.setting)
        X, step = np.asarray(X), max(SHORTEST_BLOCK, BLOCK_VALUES // max(self.weights.shape[-1], X.shape[1]))
        blocks = (self._from_origin(X[start : start + step]) for start in range(0, len(X), step))
        return np.concatenate([recipe.predict(x, self.basis, self.weights) for x in blocks], axis=-1)

    def _from_origin(self, X: np.ndarray) -> np.ndarray:
        x = X.astype(np.float64)
        if self.filling is not None:
            self.filling.apply(x)
        return x - self.origin


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    lam: Any  # a number, or one for each term but the intercept
    theta: np.ndarray
    status: Status
    grad_norm: float
    history: History
    device: str
    encoder: Encoder
    target: Target
    predictor: Predictor
    preparation: dict[str, Any] | None = None  # how the command read its file's columns, in plain values
    l1_ratio: float = 0.0

    def outcome(self, data: Data) -> Outcome:
        linear = self.predictor(data.X)
        return Outcome(self.target, linear, self.target.losses(linear, data.y), data.y, data.w)


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """One model and λ of a problem."""

    problem: Problem
    models: Models  # just one
    lam: Any
    val_error: float

    @property
    def degree(self) -> int:
        return self.models.family.degree(self.models.top)

    @property
    def width(self) -> int | None:
        return self.models.family.width(self.models.top)

    @property
    def family(self) -> str:
        return self.models.family.name

    @property
    def loss(self) -> str:
        return self.problem.target.loss.name

    @cached_property
    def fit(self) -> Fit:
        return fit_problem(self.problem, self.models, self.lam)


def predictor_of(job: Job, cells: Cells, models: Models, setting: Setting, at: tuple[int, int, int]) -> Predictor:
    """Of the cell at (model, lam, fold) of a job that kept its θ and has one size. `models` is that one model."""
    assert cells.theta is not None
    model, lam, fold = at
    weights = cells.theta[model, lam, 0, fold, ..., : job.recipe.leading(job.counts[model]).size].copy()
    origin, basis = np.asarray(cells.origins[0, fold]), cells.bases[0, fold]
    return Predictor(models, setting, origin, basis, weights, cells.fillings.get((0, fold)))


def fit_problem(problem: Problem, models: Models, lam: Any) -> Fit:
    """`lam` is a checked number, or an array: one for each of several targets, or else for each monomial but 1."""
    by_target = bool(np.ndim(lam) and problem.target.names)
    by_term = bool(np.ndim(lam)) and not by_target
    job = problem.job(models, np.ravel(1.0 if by_term else lam), folds.whole(problem))
    if by_term and isinstance(job.recipe, Monomials):
        job = replace(job, recipe=job.recipe._replace(stretch=np.sqrt(np.append(1, lam))))
    job = replace(job, method=job.method._replace(record=True), keep_theta=True)
    cells = evaluate(job)
    assert cells.history is not None
    predictor = predictor_of(job, cells, models, problem.setting(), (0, 0, 0))
    if by_target and cells.theta is not None:
        own = cells.theta[0, np.searchsorted(job.lams, lam), 0, 0, np.arange(len(lam)), : job.counts[0]]
        predictor = replace(predictor, weights=own)
    history = cells.history if problem.fitting.uses_optax else cells.history[~np.isnan(cells.history[:, 0])]
    status = Status(cells.status.max())
    if status > Status.CONVERGED:
        warn(f"The fit did not converge: {status.reason}.", ConvergenceWarning)
    return Fit(
        lam=lam if np.ndim(lam) else float(lam),
        theta=published_theta(predictor.weights, predictor.basis, job).T,
        status=status,
        grad_norm=float(cells.grad_norm.max()),
        history=History(*history.T),
        device=cells.devices[0],
        encoder=problem.encoder.with_stand_ins(problem.sample()),
        target=problem.target,
        predictor=predictor,
        l1_ratio=float(problem.fitting.l1_ratio),
    )
