"""A grid to fit, and the arrays that its cells fill."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxbv.core.losses import SQUARED, Loss
from jaxbv.core.penalty import Penalty
from jaxbv.features.family import Recipe, Treatment
from jaxbv.features.layout import Layout
from jaxbv.features.monomials import Terms
from jaxbv.grid.splits import Splits
from jaxbv.solvers.protocol import Conditions, Solver

FIRM_POWER = 0.6  # of eps. A λ/m above this is far larger than what a Gram matrix loses


class Method(NamedTuple):
    """The choices that shape a compiled program."""

    loss: Loss
    solver: Solver
    classes: int  # columns of θ under softmax, otherwise 0
    centred: bool  # whether inputs are centred before terms are made of them
    intercept: bool
    dtype: Any
    record: bool = False  # whether to keep the solver's history
    conditions: Conditions = Conditions()

    @property
    def treatment(self) -> Treatment:
        return Treatment(self.centred, self.intercept, self.loss == SQUARED, self.classes)


class Scored(NamedTuple):
    """Some cells of one subset, on that fold's validation rows."""

    models: np.ndarray  # their places on the first axis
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


class Route(Protocol):
    """A way to fit a whole job, for one that the usual routes cannot take."""

    def fit(self, run: Any) -> None: ...


class Room(NamedTuple):
    """Shapes that hold many jobs on one problem, so that those can share their programs."""

    rows: int
    terms: tuple[int, ...]  # rising. A model takes the first that holds it
    lams: int
    scored: int  # validation rows


@dataclass(frozen=True)
class Job:
    X: Any  # (row, input): NumPy, or JAX on its device
    y: np.ndarray
    w: np.ndarray
    layout: Layout
    splits: Splits
    val_start: int  # the row of X that validation index 0 means
    recipe: Recipe
    monomials: Terms | None  # the recipe's terms, if they are monomials
    method: Method
    tol: float
    rounding: np.ndarray  # (input,): the error that storage may have left in each
    counts: np.ndarray  # how many leading terms each model has; rising
    lams: np.ndarray  # rising
    sizes: np.ndarray | None  # rising; None for each fold's whole training set
    course_mean: np.ndarray | None = None  # of each term, by the course's convention: its least norm counts θ₀ there
    columns: np.ndarray | None = None  # (fold, input): which inputs each fold may use
    gaps: np.ndarray | None = None  # (input with gaps, 2): its column of X and its flag's. X is then NumPy's
    penalty: Penalty | None = None  # None is ridge, alike for every term
    route: Route | None = None
    keep_theta: bool = False
    keeps_scale: bool = False  # whether leave-one-out may standardise once, by all the rows
    room: Room | None = None
    observer: Observer | None = None

    @property
    def subset_rows(self) -> np.ndarray:
        """(fold, size). A subset's number is its place in this array, flattened."""
        whole = self.splits.train_rows[:, None]
        return whole if self.sizes is None else np.broadcast_to(self.sizes, (len(whole), len(self.sizes)))

    @property
    def moves_y(self) -> bool:
        """Whether y is fitted from a nearby origin, so that a large offset costs no digits."""
        method = self.method
        return method.loss.location and method.intercept and self.course_mean is None and method.solver.exact

    @property
    def is_penalised(self) -> bool:
        """Whether every λ is large enough to fix θ, whatever the rank of a design."""
        return bool(self.lams[0] >= np.finfo(self.method.dtype).eps ** FIRM_POWER * self.w.sum())

    @property
    def streams(self) -> bool:
        """Whether a subset's rows are compressed a tile at a time, so that their terms are never held whole."""
        return self.method.treatment.compress and self.monomials is not None

    @property
    def follows_a_path(self) -> bool:
        """Whether it is an elastic net under squared loss on monomials, which needs only their sums of products."""
        plain = self.method.loss == SQUARED and self.columns is None and self.gaps is None and not self.method.record
        is_penalised = self.penalty is not None and self.lams[0] > 0
        return bool(plain and is_penalised and self.monomials is not None and self.counts[0] > 1)

    @property
    def has_shortcuts(self) -> bool:
        """Whether it is plain ridge regression on monomials, which sums of products or leverages can solve."""
        plain = self.method.solver.closed_form and self.columns is None and self.gaps is None and self.route is None
        return bool(plain and self.monomials is not None and self.counts[0] > 1)


@dataclass
class Cells:
    """Arrays are (model, lam, size, fold)."""

    train_error: np.ndarray
    val_error: np.ndarray
    val_square: np.ndarray  # the mean squared validation loss; only for a job with an observer
    grad_norm: np.ndarray
    status: np.ndarray
    theta: np.ndarray | None  # (..., term) or (..., class, term)
    bases: dict[tuple[Any, Any], Any] = field(default_factory=dict)  # by (size, fold), of x less its origin
    origins: dict[tuple[Any, Any], Any] = field(default_factory=dict)
    fillings: dict[tuple[Any, Any], Any] = field(default_factory=dict)  # only if the job has gaps
    history: np.ndarray | None = None  # (step, 2), of the last cell fitted
    spectrum: np.ndarray | None = None  # of the first subset's last model, where the terms are learned
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # what the solver adds, by name
    routes: set[str] = field(default_factory=set)
    devices: tuple[str, ...] = ()

    @classmethod
    def empty(cls, job: Job) -> "Cells":
        shape = (len(job.counts), len(job.lams), *job.subset_rows.shape[::-1])
        classes = (job.method.classes,) if job.method.classes else ()
        theta = np.zeros((*shape, *classes, job.recipe.size)) if job.keep_theta else None
        train, val, square, norm = (np.full(shape, np.nan) for _ in range(4))
        return cls(train, val, square, norm, np.zeros(shape, np.int8), theta)
