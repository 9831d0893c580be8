"""One step of L-BFGS for many λ at once, whoever evaluates the cost: `search` in a program, or a loop over a file.

A *lane* is one λ's row of the batch. All lanes step together, so a step is one matrix product each way. Each lane
backtracks separately by `where`: under `vmap`, a line search with branches would copy the design for each lane.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, cost, error
from jaxbv.core.losses import LOGISTIC, SOFTMAX, Loss
from jaxbv.solvers import curvature
from jaxbv.solvers.curvature import Curvature
from jaxbv.solvers.lbfgs.memory import Memory, dot
from jaxbv.solvers.lbfgs.plan import LbfgsPlan
from jaxbv.solvers.solution import Solution, norms, status_of

MAX_STEPS = 2000
ARMIJO, WOLFE = 1e-4, 0.9  # the line search's c₁ and c₂
LEAST_CURVATURE = 1e-6  # as a share of the slope. A pair with less is not remembered
BACKTRACK = (0.1, 0.5)  # the least and greatest share of a rejected step that is tried next
SEPARATED_COST = 1e-4  # as a share of `cost_floor`

# In float32, a lane stops when gᵀH⁻¹g is this small, or when it is near that and rounding has spoilt a step.
FLOAT32_DECREMENT, FLOAT32_NEAR_DECREMENT = 1e-13, 1e-8
MOST_FLOAT32_STEPS = MAX_STEPS // 2


class Point(NamedTuple):
    theta: Any  # (lam, parameter)
    value: Array  # (lam,)
    error: Array
    gradient: Any


class Preconditioner(NamedTuple):
    """The initial Hessian of the two-loop recursion."""

    curvature: Curvature | None  # None if there never is one
    is_gram: Array  # whether the Gram matrix still stands in for it
    gram_scale: Array  # (lam,): the loss's typical second derivative, by which the Gram matrix is multiplied


class State(NamedTuple):
    step: Array
    round: Array
    point: Point
    needs_eval: Array  # whether the point is yet to be evaluated
    in_float32: Array
    direction: Array
    length: Array  # the part of `direction` to try next; 1 after a step that was taken
    memory: Memory
    precond: Preconditioner
    converged: Array
    active: Array
    history: Array

    @property
    def move(self) -> Array:
        """The change in θ to try next."""
        return jnp.where((self.active & ~self.needs_eval)[:, None], self.length[:, None] * self.direction, 0)

    def solution(self) -> Solution:
        """Its θ is (lam, parameter), and its history is that of the first λ."""
        theta, value, mean_loss, gradient = self.point
        status = status_of(self.converged, value)
        return Solution(theta, norms(gradient), status, self.history[..., None], error=mean_loss)


def evaluate(theta: Array, lams: Array, design: Design, loss: Loss) -> tuple[Array, Array, Array]:
    """The cost, the error and the gradient at each of (lam, parameter). They may be summed over parts of the rows."""

    def cost_and_error(theta: Array, lam: Array) -> tuple[Array, Array]:
        theta = theta.reshape(*design.y.shape[:-1], -1)
        return cost(theta, lam, design, loss), error(theta, design, loss)

    (value, mean_loss), gradient = jax.vmap(jax.value_and_grad(cost_and_error, has_aux=True))(theta, lams)
    return value, mean_loss, gradient


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stepper:
    """The rules of a step, in directions that make the terms' Gram matrix diagonal. The first is the intercept's."""

    singular_values: Array  # (direction,): of the terms, times the root of each row's share
    m: Array
    tol: Any
    floor: Any  # see `curvature.cost_floor`
    classes: int = field(metadata={"static": True})  # 1 unless the loss is softmax
    loss: Loss = field(metadata={"static": True})
    plan: LbfgsPlan = field(metadata={"static": True})
    is_penalised: bool = field(metadata={"static": True})  # whether every λ is large enough to fix θ

    @property
    def gram(self) -> Array:
        """(parameter,): the Gram matrix's diagonal, for each class."""
        return jnp.tile(jnp.pad(self.singular_values**2, (1, 0), constant_values=1), self.classes)

    @property
    def penalised(self) -> Array:
        """(parameter,): 1/m, or 0 for an intercept."""
        return jnp.tile(jnp.arange(1 + len(self.singular_values)) > 0, self.classes) / self.m

    def first_preconditioner(self) -> Preconditioner:
        theta = self.gram.reshape(self.classes, -1)
        empty = None if self.plan.hessian_steps is None else curvature.empty_curvature(theta)
        at_zero = jnp.full(self.plan.lanes, 1 / self.classes if self.loss == SOFTMAX else 1 / 4, theta.dtype)
        return Preconditioner(empty, jnp.asarray(self.plan.starts_from_gram), at_zero)

    def first_state(self, theta: Array, precond: Preconditioner, wanted: Array) -> State:
        """Every lane starts from `theta`, (parameter,). Those that are not `wanted` stay there."""
        zeros, count = jnp.zeros((len(wanted), len(theta)), theta.dtype), jnp.zeros((), jnp.int32)
        by_lane = zeros[:, 0]
        return State(
            step=count,
            round=count,
            point=Point(zeros + theta, by_lane, by_lane, zeros),
            needs_eval=jnp.asarray(True),
            in_float32=jnp.asarray(self.plan.starts_in_float32),
            direction=zeros,
            length=by_lane + 1,
            memory=Memory.empty(zeros),
            precond=precond,
            converged=jnp.zeros_like(wanted),
            active=wanted,
            history=jnp.full((MAX_STEPS, 2), jnp.nan, theta.dtype),
        )

    def _precondition(self, precond: Preconditioner, lams: Array, vector: Array) -> Array:
        def by_gram() -> Array:
            return vector / (precond.gram_scale[:, None] * self.gram + lams[:, None] * self.penalised)

        def by_hessian() -> Array:
            assert precond.curvature is not None
            return precond.curvature.apply(vector, lams)

        if precond.curvature is None:
            return by_gram()
        return lax.cond(precond.is_gram, by_gram, by_hessian) if self.plan.starts_from_gram else by_hessian()

    def with_direction(self, s: State, lams: Array, wanted: Array) -> State:
        """Find each lane's direction, and stop the lanes that have converged or cannot."""
        value, gradient = s.point.value, s.point.gradient
        direction = -s.memory.apply(gradient, lambda vector: self._precondition(s.precond, lams, vector))
        if self.loss == SOFTMAX:
            by_class = direction.reshape(len(lams), self.classes, -1)
            direction = (by_class - by_class.mean(1, keepdims=True)).reshape(direction.shape)
        decrement, was_taken = jnp.abs(dot(gradient, direction)), s.length == 1

        is_small = decrement <= self.tol**2 * (jnp.abs(value) + self.floor)
        is_stuck = ~jnp.isfinite(value) | (s.length < jnp.finfo(lams.dtype).eps ** 2)
        has_its_hessian = True if s.precond.curvature is None else s.precond.is_gram | (lams == s.precond.curvature.lam)
        is_stuck |= has_its_hessian & ~jnp.isfinite(decrement)
        if not self.is_penalised:
            # Another lane's λ can hide the flattest directions of λ = 0, so that lane waits for a Hessian at λ = 0.
            is_small &= (lams > 0) | has_its_hessian
            if self.loss in (LOGISTIC, SOFTMAX):
                is_separated = value < SEPARATED_COST * self.floor  # every row is classified with certainty
                is_stuck |= (lams == 0) & is_separated

        is_tested = s.active & ~s.needs_eval
        s = s._replace(
            direction=jnp.where(was_taken[:, None], jnp.where(jnp.isfinite(direction), direction, 0), s.direction),
            converged=s.converged | (is_tested & is_small & ~s.in_float32),
            active=s.active & ~(is_tested & (is_small | is_stuck)),
        )
        if not self.plan.starts_in_float32:
            return s
        threshold = jnp.where(was_taken, FLOAT32_DECREMENT, FLOAT32_NEAR_DECREMENT)
        is_float32_done = (decrement <= threshold) | (s.step > MOST_FLOAT32_STEPS)
        active = s.active & ~(is_tested & is_float32_done & s.in_float32)
        ends = s.in_float32 & ~active.any()
        return s._replace(
            active=active | (ends & wanted), needs_eval=s.needs_eval | ends, in_float32=s.in_float32 & ~ends
        )

    def after_trial(self, s: State, trial: Point, lams: Array) -> State:
        """Take each lane's step to `trial`, or shorten it."""
        current, theta_diff = s.point, s.move
        slope, new_slope = dot(current.gradient, theta_diff), dot(trial.gradient, theta_diff)
        rise = trial.value - current.value
        # Near the minimum the cost's change is lost in rounding, so use the approximate Wolfe condition.
        eps = jnp.where(s.in_float32, jnp.finfo(jnp.float32).eps, jnp.finfo(rise.dtype).eps).astype(rise.dtype)
        is_flat = rise <= eps**0.75 * (jnp.abs(current.value) + self.floor / self.tol)
        is_good = (rise <= ARMIJO * slope) | (is_flat & (new_slope <= -WOLFE * slope))
        taken = s.needs_eval | (is_good & jnp.isfinite(new_slope))
        shorter = jnp.where(jnp.isfinite(rise), jnp.clip(slope / (2 * (slope - rise)), *BACKTRACK), BACKTRACK[0])
        usable = taken & (new_slope - slope > -LEAST_CURVATURE * slope) & ~s.needs_eval

        grad_diff = trial.gradient - current.gradient
        point = jax.tree.map(lambda new, old: jnp.where(taken, new.T, old.T).T, trial, current)
        record = jnp.where(s.active.any(), jnp.stack([point.value[0], jnp.linalg.norm(point.gradient[0])]), jnp.nan)
        return s._replace(
            step=s.step + 1,
            point=point,
            needs_eval=jnp.asarray(False),
            length=jnp.where(taken, 1, s.length * shorter),
            memory=s.memory.with_pair(theta_diff, grad_diff, usable),
            precond=self._rescaled(s.precond, lams, theta_diff, grad_diff, usable),
            history=lax.dynamic_update_index_in_dim(s.history, record, s.step, 0),
        )

    def _rescaled(
        self, precond: Preconditioner, lams: Array, theta_diff: Array, grad_diff: Array, usable: Array
    ) -> Preconditioner:
        """Barzilai and Borwein's scaling from the last step, for the loss's part of the Hessian."""
        if not self.plan.starts_from_gram:
            return precond
        penalty = lams[:, None] * self.penalised
        grad_diff -= penalty * theta_diff
        weighed = grad_diff / (precond.gram_scale[:, None] * self.gram + penalty)
        gram_scale = dot(grad_diff, weighed) / dot(self.gram * theta_diff, weighed)
        return precond._replace(
            gram_scale=jnp.where(usable & (gram_scale > 0), jnp.minimum(gram_scale, 1), precond.gram_scale)
        )
