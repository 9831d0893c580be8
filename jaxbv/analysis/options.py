"""The keyword arguments that the public functions share."""

import numbers
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from jaxbv.analysis.arrays import whole_number
from jaxbv.core.losses import LossLike
from jaxbv.tables.text import suggestion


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

    def __post_init__(self) -> None:
        if self.convention not in ("standard", "course"):
            raise ValueError(f"Unknown convention {self.convention!r}. Use 'standard' or 'course'.")
        if self.uses_optax:
            whole_number(self.optax_steps, "steps", 1)
        elif self.solver not in ("auto", "lbfgs"):
            raise ValueError(
                f"Unknown solver {self.solver!r}. Use 'auto', 'lbfgs', or an optax optimiser such as optax.adam(0.1)."
            )
        elif self.steps is not None:
            raise ValueError("steps= is for an optax optimiser. The other solvers run until they converge.")
        if self.tol is not None and not (isinstance(self.tol, numbers.Real) and 0 < self.tol < 1):
            raise ValueError(f"tol is relative, so it must lie between 0 and 1, but is {self.tol!r}.")
        if self.precision not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, but is {self.dtype!r}.")

    @property
    def uses_optax(self) -> bool:
        return hasattr(self.solver, "init") and hasattr(self.solver, "update")

    @property
    def optax_steps(self) -> int:
        return 1000 if self.steps is None else self.steps

    @property
    def precision(self) -> np.dtype:
        return np.dtype(np.float64 if self.dtype is None else self.dtype)

    @property
    def tolerance(self) -> float:
        if self.tol is not None:
            return float(self.tol)
        if self.precision == np.float32:
            return 1e-3 if self.uses_optax else 1e-4
        return 1e-4 if self.uses_optax else 1e-8

    @property
    def course(self) -> bool:
        return self.convention == "course"


def divide(options: dict[str, Any], splitting: tuple[str, ...] | None = None) -> tuple[Splitting, Fitting]:
    """Sort keyword arguments into the two kinds. `splitting` names those of its kind that the caller takes."""
    kinds = [
        splitting if splitting is not None else [f.name for f in fields(Splitting)],
        [f.name for f in fields(Fitting)],
    ]
    for name in options:
        if not any(name in kind for kind in kinds):
            raise TypeError(f"Unexpected argument {name!r}. {suggestion(name, [*kinds[0], *kinds[1]])}")
    for_splitting, for_fitting = ({name: options[name] for name in kind if name in options} for kind in kinds)
    return Splitting(**for_splitting), Fitting(**for_fitting)
