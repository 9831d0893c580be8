"""L-BFGS on one design, for every λ. Steps come in rounds, each preconditioned by a Hessian that all the λ share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.losses import SQUARED, Loss
from jaxbv.solvers import curvature, rowspace, tiling
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.constant import Constant, start_of
from jaxbv.solvers.lbfgs.memory import PAIRS
from jaxbv.solvers.lbfgs.plan import plan_for
from jaxbv.solvers.lbfgs.step import MAX_STEPS, Point, Preconditioner, State, Stepper, evaluate
from jaxbv.solvers.protocol import Task, iterative_flops
from jaxbv.solvers.rowspace import RowSpace, from_directions, rotated
from jaxbv.solvers.separation import mark_unbounded
from jaxbv.solvers.solution import Solution
from jaxbv.solvers.tiling import Tiles

TYPICAL_STEPS = 30
SHORT_ROUNDS = 2  # curvature changes fastest at first, so these rounds end early
FLOAT32_ROUNDS = 8  # a task that takes more may need the digits of a Hessian in float64


@dataclass(frozen=True)
class Lbfgs:
    route: ClassVar[str] = "lbfgs"
    exact: ClassVar[bool] = True
    closed_form: ClassVar[bool] = False

    def suits(self, loss: Loss) -> bool:
        return True

    def solve(self, task: Task) -> Solution:
        space, start = rowspace.row_space(task), start_of(task.design, task.loss)
        solution = _Search(task, space, start).minimum()
        theta = from_directions(solution.theta, space)
        solution = solution._replace(theta=theta, status=mark_unbounded(solution.status, theta, task, space, start))
        return rowspace.finished(rowspace.least_norm_with_intercept(solution, space, task), space)

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        return iterative_flops(TYPICAL_STEPS, rows, terms, lanes, classes)


class _Search:
    """For one task, in the directions of its row space."""

    def __init__(self, task: Task, space: RowSpace, start: Constant) -> None:
        self.task, self.loss = task, task.loss
        terms = 1 + len(space.s)
        self.plan = plan_for(task, terms)
        self.tiles = rotated(task.design, space.q, self.plan.tiles)
        self.float32_tiles = tiling.as_float32(self.tiles) if self.plan.starts_in_float32 else None
        self.is_empty = rowspace.is_empty(task.design, space)
        self.start = start.theta(task.design, terms)
        floor, classes = curvature.cost_floor(start, task.tol), self.start.size // terms
        self.stepper = Stepper(
            space.s, task.design.m, task.tol, floor, classes, task.loss, self.plan, task.conditions.penalised
        )

    def minimum(self) -> Solution:
        lams, lanes = self.task.lams, self.plan.lanes
        padded = jnp.pad(lams, (0, -len(lams) % lanes), mode="edge")
        wanted = jnp.diff(padded, prepend=-1) != 0  # a lane that repeats the one before is padding
        warm_start = (self.start.ravel(), self.stepper.first_preconditioner())

        def group(warm_start: tuple[Array, Preconditioner], lams_and_wanted: tuple[Array, Array]) -> tuple[Any, Any]:
            last = self._descend(*warm_start, *lams_and_wanted)
            found, gram_scale = last.solution(), last.precond.gram_scale
            precond = last.precond._replace(gram_scale=jnp.full_like(gram_scale, gram_scale[0]))
            theta = jnp.where(last.converged[0], found.theta[0], warm_start[0])
            return (theta, precond), (found._replace(history=None), found.history)

        if len(padded) == lanes:
            found, history = group(warm_start, (padded, wanted))[1]
        else:
            groups = (padded.reshape(-1, lanes), wanted.reshape(-1, lanes))
            by_group, histories = lax.scan(group, warm_start, groups, reverse=True)[1]
            found, history = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[: len(lams)], by_group), histories[0]
        return found._replace(theta=found.theta.reshape(len(lams), *self.start.shape), history=history)

    def _descend(self, theta: Array, precond: Preconditioner, lams: Array, wanted: Array) -> State:
        def is_running(s: State, until: Any) -> Array:
            return anywhere(s.active.any()) & (s.step < until)

        def step(s: State) -> State:
            return self._try_step(self.stepper.with_direction(s, lams, wanted), lams)

        def one_round(s: State) -> State:
            s = s._replace(precond=self._with_new_hessian(s, lams), memory=s.memory._replace(added=jnp.int32(0)))
            until = jnp.minimum(s.step + s.needs_eval + self._steps_in(s.round), MAX_STEPS)
            s = lax.while_loop(lambda s: is_running(s, until), step, s)
            return s._replace(round=s.round + 1)

        return lax.while_loop(
            lambda s: is_running(s, MAX_STEPS), one_round, self.stepper.first_state(theta, precond, wanted)
        )

    def _steps_in(self, round: Array) -> Any:
        """A Hessian is taken once the steps since the last have cost as much as it does."""
        if self.plan.hessian_steps is None:
            return MAX_STEPS
        short = PAIRS if self.loss == SQUARED else 2 if self.plan.starts_from_gram else 1
        return jnp.maximum(jnp.where(round < SHORT_ROUNDS, short, PAIRS), self.plan.hessian_steps).astype(round.dtype)

    def _with_new_hessian(self, s: State, lams: Array) -> Preconditioner:
        if self.plan.hessian_steps is None:
            return s.precond

        def new() -> Preconditioner:
            # The middle of the lanes still running, so the Hessian follows the slow ones until each has had one.
            lane = jnp.argmax(2 * jnp.cumsum(s.active) > s.active.sum())
            theta = s.point.theta[lane].reshape(self.start.shape)
            blocks = self._in_precision(
                s.round < FLOAT32_ROUNDS, lambda tiles: curvature.hessian(theta, tiles, self.loss)
            )
            found = curvature.inverted(blocks, lams[lane], self.task.design.m, self.is_empty, len(self.task.lams) > 1)
            has_failed = self.plan.starts_from_gram & ~jnp.isfinite(found.vectors.sum())
            return Preconditioner(found, has_failed, s.precond.gram_scale)

        return lax.cond(s.round > 0, new, lambda: s.precond) if self.plan.starts_from_gram else new()

    def _in_precision(self, in_float32: Array, compute: Callable[[Tiles], Any]) -> Any:
        float32_tiles = self.float32_tiles
        if float32_tiles is None:
            return compute(self.tiles)
        return lax.cond(in_float32, lambda: compute(float32_tiles), lambda: compute(self.tiles))

    def _try_step(self, s: State, lams: Array) -> State:
        theta = s.point.theta + s.move

        def on_tiles(tiles: Tiles) -> Point:
            # The penalty is divided evenly among the tiles.
            at, parts = (array.astype(tiles.stack.columns.dtype) for array in (theta, lams / tiles.used))
            zero = (jnp.zeros_like(lams), jnp.zeros_like(lams), jnp.zeros_like(theta))
            return Point(theta, *tiles.total(lambda tile: evaluate(at, parts, tile, self.loss), zero))

        trial = lax.cond(anywhere(s.active.any()), lambda: self._in_precision(s.in_float32, on_tiles), lambda: s.point)
        return self.stepper.after_trial(s, trial, lams)
