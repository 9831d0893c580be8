"""A grid to fit, and the arrays that its cells fill."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.features import Basis, Recipe
from jaxbv.core.losses import Loss
from jaxbv.core.polynomial import Terms
from jaxbv.grid.splits import Splits
from jaxbv.solvers.descent import Optimiser


class Method(NamedTuple):
    """The choices that shape a compiled program."""

    loss: Loss
    solver: str | Optimiser  # "direct", "lbfgs" or an optimiser
    classes: int  # columns of θ under softmax, otherwise 0
    centred: bool  # whether inputs are centred before their powers are taken
    intercept: bool
    dtype: Any
    record: bool = False  # whether to keep the solver's history


class Block(NamedTuple):
    """Some cells of one subset."""

    levels: np.ndarray
    lams: np.ndarray
    size: Any
    fold: Any

    @property
    def cells(self) -> tuple[Any, ...]:
        return self.levels[:, None], self.lams, self.size, self.fold


# Is shown each cell's linear predictions for its validation rows once: (level, lam, row) or (level, lam, class, row).
Observer = Callable[[Block, np.ndarray], None]


@dataclass(frozen=True)
class Job:
    X: Any  # (row, input): NumPy, or JAX on its device
    y: np.ndarray
    w: np.ndarray
    splits: Splits
    val_start: int  # the row of X that validation index 0 means
    terms: Terms
    recipe: Recipe
    method: Method
    tol: float
    rounding: np.ndarray  # (input,): the error that storage may have left in each
    levels: np.ndarray  # how many leading terms each model has; rising
    lams: np.ndarray  # rising
    sizes: np.ndarray | None  # rising; None for each fold's whole training set
    origin: np.ndarray | None = None  # the course's mean of each term: its least norm counts the intercept there
    columns: np.ndarray | None = None  # (fold, input): which inputs each fold may use
    keep_theta: bool = False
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
        return method.loss.location and method.intercept and self.origin is None and isinstance(method.solver, str)


@dataclass
class Cells:
    """Arrays are (level, lam, size, fold)."""

    train_error: np.ndarray
    val_error: np.ndarray
    val_square: np.ndarray  # the mean squared validation loss; only for a job with an observer
    grad_norm: np.ndarray
    status: np.ndarray
    theta: np.ndarray | None  # (..., term) or (..., class, term)
    bases: dict[tuple[Any, Any], Basis] = field(default_factory=dict)  # by (size, fold), of x less its anchor
    anchors: dict[tuple[Any, Any], Any] = field(default_factory=dict)
    history: np.ndarray | None = None  # (step, 2), of the last cell fitted
    routes: set[str] = field(default_factory=set)
    devices: tuple[str, ...] = ()

    @classmethod
    def empty(cls, job: Job) -> "Cells":
        shape = (len(job.levels), len(job.lams), *job.subset_rows.shape[::-1])
        classes = (job.method.classes,) if job.method.classes else ()
        theta = np.zeros((*shape, *classes, len(job.terms.factors))) if job.keep_theta else None
        train, val, square, norm = (np.full(shape, np.nan) for _ in range(4))
        return cls(train, val, square, norm, np.zeros(shape, np.int8), theta)
