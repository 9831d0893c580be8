"""The solver for an L1 penalty, or for terms that are free of any."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Moments
from jaxbv.core.losses import POISSON, SOFTMAX, SQUARED, Loss
from jaxbv.core.penalty import Penalty, entry_lam
from jaxbv.solvers.lasso import path, proximal
from jaxbv.solvers.lasso.net_problem import NetProblem
from jaxbv.solvers.protocol import Conditions, Solver, Task
from jaxbv.solvers.solution import Solution, Status, norms, status_of

# The working set holds this many times the rows. A lasso uses no more terms than rows, and an elastic net may.
LASSO_SLOTS_A_ROW, NET_SLOTS_A_ROW = 1.15, 2.5
FEWEST_SLOTS, MOST_SLOTS = 256, 2048
STEPS_A_LAM, PIVOT_FLOPS, STEP_FLOPS = 3, 40, 1e5  # for planning


@dataclass(frozen=True)
class ElasticNet:
    is_pure_lasso: bool  # whether it has no squared penalty, so that a smaller working set will do
    at_zero: Solver | None = None  # for a job with λ = 0, where the fit is that of any other penalty
    of_free_terms: Solver | None = None  # for a job in which those alone may leave the cost with no minimum

    route: ClassVar[str] = "path"
    exact: ClassVar[bool] = True
    closed_form: ClassVar[bool] = False

    def suits(self, loss: Loss) -> bool:
        return True

    def solve(self, task: Task) -> Solution:
        design, lams, penalty = task.design, task.lams, task.penalty
        assert penalty is not None
        solution = self._along_path(NetProblem(design, task.loss, penalty, task.tol), lams, len(design.share))
        if task.loss == SOFTMAX:  # only the differences between classes count, where no penalty says otherwise
            theta = solution.theta
            solution = solution._replace(theta=theta - jnp.where(penalty.is_free, theta.mean(1, keepdims=True), 0))
        status = jnp.where(self._is_unbounded(task), Status.NO_MINIMUM.value, solution.status)
        solution = solution._replace(status=status.astype(solution.status.dtype))
        if self.at_zero is not None:
            solution = _with_fit_at_zero(solution, self.at_zero.solve(task._replace(lams=0 * lams[:1])), lams)
        return _with_term_counts(solution)

    def from_moments(self, moments: Moments, lams: Array, penalty: Penalty, tol: Array) -> Solution:
        """For centred terms and y, and λ > 0."""
        return _with_term_counts(self._along_path(NetProblem(moments, SQUARED, penalty, tol), lams, len(moments.xy)))

    def _along_path(self, problem: NetProblem, lams: Array, rows: int) -> Solution:
        slots = int(self._slots(rows, problem.shape[-1], problem.parameters // problem.shape[-1]))
        points, history = path.descend(problem, lams, slots)
        if slots < problem.parameters:
            points = proximal.finish(problem, lams, points)
        status = status_of(jax.vmap(problem.excess)(points, lams).max(1) <= 1, points.value)
        grad_norm = norms(jax.vmap(problem.subgradient)(points, lams))
        last = jnp.maximum(jnp.sum(~jnp.isnan(history[..., 0]), axis=1) - 1, 0)
        history = history.at[jnp.arange(len(lams)), last].set(jnp.stack([points.value, grad_norm], axis=1))
        theta, gradient = (part.reshape(-1, *problem.shape) for part in (points.theta, points.gradient))
        entry = entry_lam(theta, problem.data.m * gradient, problem.penalty.l1, tuple(range(1, theta.ndim)))
        return Solution(theta, grad_norm, status, jnp.moveaxis(history, 0, -1), extras={"entry_lam": entry})

    def _slots(self, rows: Any, terms: Any, classes: int) -> Any:
        wanted = rows * classes * (LASSO_SLOTS_A_ROW if self.is_pure_lasso else NET_SLOTS_A_ROW)
        return np.minimum(terms * classes, np.clip(wanted, FEWEST_SLOTS, MOST_SLOTS))

    def _is_unbounded(self, task: Task) -> Array:
        design = task.design
        if self.of_free_terms is not None and task.penalty is not None:
            free = design._replace(columns=jnp.where(task.penalty.is_free[:, None], design.columns, 0))
            conditions = Conditions(accelerated=task.conditions.accelerated)
            alone = self.of_free_terms.solve(task._replace(design=free, lams=0 * task.lams[:1], conditions=conditions))
            return alone.status[0] == Status.NO_MINIMUM.value
        return (task.loss == POISSON) & design.columns[0].any() & (design.share @ design.y.T == 0).all()

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        slots = self._slots(rows, terms, classes)
        step = 4 * rows * terms + STEP_FLOPS
        return lanes * (STEPS_A_LAM * step + 2 * rows * slots**2 / classes) + PIVOT_FLOPS * slots**3


def _with_fit_at_zero(solution: Solution, plain: Solution, lams: Array) -> Solution:
    def either(penalised: Array, unpenalised: Array) -> Array:
        return jnp.where((lams == 0).reshape(-1, *(1,) * (penalised.ndim - 1)), unpenalised, penalised)

    theta, grad_norm, status = map(either, solution[:3], plain[:3])
    return solution._replace(theta=theta, grad_norm=grad_norm, status=status)


def _with_term_counts(solution: Solution) -> Solution:
    is_used = solution.theta[..., 1:] != 0
    by_term = is_used.any(1) if is_used.ndim == 3 else is_used  # by any class
    return solution._replace(extras=solution.extras | {"terms_in_use": by_term.sum(1)})
