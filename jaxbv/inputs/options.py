"""The keyword arguments that the public functions share."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, get_args

import jax
import numpy as np

from jaxbv.core.learner import Learner
from jaxbv.core.losses import LossLike, lost_function
from jaxbv.inputs.arrays import whole_number
from jaxbv.inputs.frames import for_numpy
from jaxbv.inputs.types import Convention, FamilyName, Missing
from jaxbv.solvers.registry import SOLVERS
from jaxbv.solvers.training import is_optimiser
from jaxbv.text.messages import quoted, suggestion

OPTAX_STEPS = 1000
SEEDS = 2**63  # as many as JAX has
TOLERANCES = {"float64": 1e-8, "float32": 1e-4}
OPTAX_TOLERANCES = {"float64": 1e-4, "float32": 1e-3}


@dataclass(frozen=True)
class Splitting:
    cv: Any = 5
    validation: Any = None
    repeats: int = 1
    groups: Any = None
    copies: Any = True
    seed: Any = 0

    def __post_init__(self) -> None:
        whole_number(self.repeats, "repeats", 1)
        object.__setattr__(self, "groups", for_numpy(self.groups))  # a splitter gets them as they are here
        if self.cv is None:  # scikit-learn's way to ask for the default
            object.__setattr__(self, "cv", Splitting.cv)
        if isinstance(self.seed, np.random.RandomState):
            object.__setattr__(self, "seed", int(self.seed.randint(np.iinfo(np.int32).max)))
        if self.seed is not None:
            whole_number(self.seed, "seed", 0)


@dataclass(frozen=True)
class Fitting:
    loss: LossLike = "auto"
    solver: Any = "auto"
    steps: int | None = None
    scale: bool = True
    intercept: bool = True
    convention: str = "standard"
    sample_weight: Any = None
    tol: float | None = None
    dtype: Any = None
    family: str = "polynomial"
    missing: str = "error"
    l1_ratio: float = 0.0
    penalty_factor: Any = None
    text: Any = None  # the names of the columns of free text, which become a tuple
    model: Any = None  # a `Learner`, a scikit-learn estimator or a `Family`
    batch_size: int | None = None
    init_seed: int = 0  # for the model's initial parameters, its batches and its dropout

    def __post_init__(self) -> None:
        """Each value by itself. `models/refusals.py` says which go together."""
        for name, known in (("family", FamilyName), ("convention", Convention), ("missing", Missing)):
            if getattr(self, name) not in get_args(known):
                *others, last = get_args(known)
                raise ValueError(f"Unknown {name} {getattr(self, name)!r}. Use {quoted(others)} or {last!r}.")
        is_named = isinstance(self.solver, str) and self.solver in SOLVERS
        is_function = self.solver is lost_function or (isinstance(self.model, Learner) and callable(self.solver))
        if not (is_named or is_function or is_optimiser(self.solver)):
            raise ValueError(
                f"Unknown solver {self.solver!r}. Use {quoted(SOLVERS)}, or an optax optimiser such as optax.adam(0.1)."
            )
        whole_number(self.optax_steps, "steps", 1)
        if self.text is not None:
            names = [self.text] if isinstance(self.text, str) or not isinstance(self.text, Iterable) else self.text
            object.__setattr__(self, "text", tuple(map(str, names)))
        if self.batch_size is not None:
            object.__setattr__(self, "batch_size", whole_number(self.batch_size, "batch_size", 1))
        if self.tol is not None and not (isinstance(self.tol, numbers.Real) and 0 < self.tol < 1):
            raise ValueError(f"tol is relative, so it must lie between 0 and 1, but is {self.tol!r}.")
        if self.precision not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, but is {self.dtype!r}.")
        if isinstance(self.l1_ratio, bool) or not (isinstance(self.l1_ratio, numbers.Real) and 0 <= self.l1_ratio <= 1):
            raise ValueError(f"l1_ratio must be one number from 0 (ridge) to 1 (the lasso), but is {self.l1_ratio!r}.")

    @property
    def is_plain_ridge(self) -> bool:
        return not self.l1_ratio and self.penalty_factor is None

    @property
    def uses_optax(self) -> bool:
        return isinstance(self.model, Learner) or not isinstance(self.solver, str)

    @property
    def optax_steps(self) -> int:
        return OPTAX_STEPS if self.steps is None else self.steps

    @property
    def precision(self) -> np.dtype:
        return np.dtype(np.float64 if self.dtype is None else self.dtype)

    @property
    def tolerance(self) -> float:
        if self.tol is not None:
            return float(self.tol)
        return (OPTAX_TOLERANCES if self.uses_optax else TOLERANCES)[self.precision.name]

    @property
    def fills(self) -> bool:
        return self.missing == "fill"

    @property
    def course(self) -> bool:
        return self.convention == "course"


def refuse_tracers(values: Iterable[Any]) -> None:
    """Among `values`, or among the items of one that is a list."""
    items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
    if any(isinstance(item, jax.core.Tracer) for item in items):
        raise ValueError("This function cannot run under jit, grad or vmap. Use jaxbv.solve and jaxbv.cost there.")


def divide(options: Mapping[str, Any], allowed: Iterable[str]) -> tuple[Splitting, Fitting]:
    """Sort keyword arguments into the two kinds. `allowed` names those that the caller takes."""
    for name in options:
        if name not in allowed:
            raise TypeError(f"Unexpected argument {name!r}. {suggestion(name, allowed)}")
    refuse_tracers(options.values())

    def of_kind(kind: type) -> dict[str, Any]:
        return {field.name: options[field.name] for field in fields(kind) if field.name in options}

    splitting = Splitting(**of_kind(Splitting))
    init_seed = np.random.default_rng().integers(SEEDS) if splitting.seed is None else int(splitting.seed) % SEEDS
    return splitting, Fitting(**of_kind(Fitting), init_seed=int(init_seed))
