"""What the grid gives a solver, and what a solver must provide."""

from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from jaxbv.core.cost import Design, Norms, cost
from jaxbv.core.losses import Loss
from jaxbv.core.penalty import Penalty
from jaxbv.solvers.solution import Solution


class Conditions(NamedTuple):
    """What is known of a task before it is compiled. The defaults are safe for any."""

    penalised: bool = False  # every λ is large enough to fix θ, whatever the rank of the design
    accelerated: bool = False  # it runs under `vmap`, beside other subsets
    first_try: bool = False  # use only Gram matrices, which batch. Where those will not do, fail, to be tried again
    linear: bool = False  # keep y out of every factorisation, so that one can serve many targets


class Task(NamedTuple):
    """One design, to be fitted for every λ."""

    design: Design
    lams: Array  # rising
    loss: Loss
    tol: Array
    norms: Norms
    most_rank: Array  # of the penalised terms: the rows, less one for an intercept
    rounding: Array  # (term, probe): how the terms move when the inputs are rounded
    offset: Array | None = None  # if given, the least norm at λ = 0 counts θ₀ − offset · θ₁: too
    record: bool = False  # whether the history is wanted
    conditions: Conditions = Conditions()
    penalty: Penalty | None = None  # None is ridge, alike for every term


class Solver(Protocol):
    """It is hashable, since it selects a compiled program."""

    route: ClassVar[str]  # its name in a sweep's `routes`
    exact: ClassVar[bool]  # whether it runs to the minimum, so that moving y's origin changes nothing else
    closed_form: ClassVar[bool]  # whether sums of products or leverages may stand in for it

    def __hash__(self) -> int: ...

    def suits(self, loss: Loss) -> bool: ...

    def solve(self, task: Task) -> Solution:
        """Pure JAX. A λ that fails is marked in the status, and harms no other."""

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        """A rough count of the work in `solve`, beyond one factorisation. A lane is one λ of one class."""


def costs_and_gradients(theta: Array, task: Task) -> tuple[Array, Array]:
    """At one θ for each of the task's λ."""
    return jax.vmap(jax.value_and_grad(cost), (0, 0, None, None))(theta, task.lams, task.design, task.loss)


def iterative_flops(steps: int, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
    """For a solver that takes `steps` gradients and a few Hessians."""
    row_loss, overhead, hessians = 200, 1e6, 6
    step = rows * (4 * terms + row_loss) * lanes + overhead
    hessian = 2 * rows * (np.minimum(rows, terms) * classes) ** 2
    return steps * step + hessians * hessian
