"""L-BFGS for many λ at once, from a Hessian that all of them share.

The lanes move in step, so a step is one matrix product each way. Each lane backtracks on its own by `where`: under
`vmap`, a line search with branches would copy the design once a lane. Steps come in rounds, with one Hessian a round.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, cost, error
from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, Loss
from jaxbv.solvers import curvature, rowspace, tiling
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.curvature import Curvature
from jaxbv.solvers.memory import PAIRS, Memory, dot
from jaxbv.solvers.pace import pace_of
from jaxbv.solvers.protocol import Task, iterative_flops
from jaxbv.solvers.rowspace import RowSpace, from_directions, rotated
from jaxbv.solvers.separation import mark_unbounded
from jaxbv.solvers.solution import Solution, norms, status_of
from jaxbv.solvers.tiling import Tiles

MAX_STEPS = 2000
TYPICAL_STEPS = 30
SHORT_ROUNDS = 2  # curvature changes fastest at first, so these rounds end early
SUFFICIENT_FALL, SUFFICIENT_TURN, LEAST_TURN = 1e-4, 0.9, 1e-6  # as shares of the slope
SHORTER = (0.1, 0.5)  # the least and greatest share of a rejected step that is tried next
CERTAIN = 1e-4  # of the cost's floor

# In float32, a lane rests when gᵀH⁻¹g is this small, or when it is near that and rounding has spoilt a step.
ROUGH_DECREMENT, NEARLY_ROUGH_DECREMENT = 1e-13, 1e-8
MOST_ROUGH_STEPS = MAX_STEPS // 2
ROUGH_ROUNDS = 8  # a task that takes more may need the digits of a Hessian in float64


class _Point(NamedTuple):
    theta: Array  # (lam, parameter)
    value: Array  # (lam,)
    error: Array
    gradient: Array


class _Guess(NamedTuple):
    """The Hessian that L-BFGS starts from."""

    curvature: Curvature | None  # None if there never is one
    is_gram: Array  # whether the Gram matrix still stands in for it
    bend: Array  # (lam,): the loss's typical second derivative, by which the Gram matrix is multiplied


class _State(NamedTuple):
    step: Array
    round: Array
    point: _Point
    is_fresh: Array  # the point is yet to be evaluated
    is_rough: Array  # evaluations are in float32
    direction: Array
    length: Array  # the part of `direction` to try next; 1 after a step that was taken
    memory: Memory
    guess: _Guess
    converged: Array
    active: Array
    history: Array


@dataclass(frozen=True)
class Lbfgs:
    route: ClassVar[str] = "lbfgs"
    exact: ClassVar[bool] = True
    closed_form: ClassVar[bool] = False

    def suits(self, loss: Loss) -> bool:
        return True

    def solve(self, task: Task) -> Solution:
        space = rowspace.row_space(task)
        solution = _Search(task, space).minimum()
        theta = from_directions(solution.theta, space)
        solution = solution._replace(theta=theta, status=mark_unbounded(solution.status, theta, task, space))
        return rowspace.finished(rowspace.least_norm_with_intercept(solution, space, task), space)

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        return iterative_flops(TYPICAL_STEPS, rows, terms, lanes, classes)


class _Search:
    """For one task, in the directions of its row space."""

    def __init__(self, task: Task, space: RowSpace) -> None:
        self.task, self.loss = task, task.loss
        terms = 1 + len(space.s)
        self.pace = pace_of(task, terms)
        self.tiles = rotated(task.design, space.q, self.pace.tiles)
        self.rough_tiles = tiling.in_single(self.tiles) if self.pace.starts_roughly else None
        self.is_empty = rowspace.is_empty(task.design, space)
        self.start = curvature.start(task.design, task.loss, terms)
        self.floor = curvature.cost_floor(task.design, task.loss, task.tol)
        self.eps = jnp.finfo(self.start.dtype).eps

        def for_each_class(by_term: Array) -> Array:
            return jnp.broadcast_to(by_term, self.start.shape).ravel()

        self.gram = for_each_class(jnp.pad(space.s**2, (1, 0), constant_values=1))
        self.penalised = for_each_class(jnp.arange(terms) > 0) / task.design.m

    def minimum(self) -> Solution:
        lams, lanes = self.task.lams, self.pace.lanes
        filled = jnp.pad(lams, (0, -len(lams) % lanes), mode="edge")
        wanted = jnp.diff(filled, prepend=-1) != 0  # a lane that repeats the one before is filling
        held = None if self.pace.hessian_steps is None else curvature.empty_curvature(self.start)
        bend = jnp.full(lanes, 1 / len(self.start) if self.loss == SOFTMAX else 1 / 4, lams.dtype)  # at θ = 0
        outset = (self.start.ravel(), _Guess(held, jnp.asarray(self.pace.starts_from_gram), bend))

        def group(outset: tuple[Array, _Guess], own: tuple[Array, Array]) -> tuple[Any, Any]:
            last = self._descend(*outset, *own)
            theta, value, error, gradient = last.point
            found = Solution(theta, norms(gradient), status_of(last.converged, value), error=error)
            guess = last.guess._replace(bend=jnp.full_like(bend, last.guess.bend[0]))
            return (jnp.where(last.converged[0], theta[0], outset[0]), guess), (found, last.history)

        if len(filled) == lanes:
            found, history = group(outset, (filled, wanted))[1]
        else:
            groups = (filled.reshape(-1, lanes), wanted.reshape(-1, lanes))
            by_group, histories = lax.scan(group, outset, groups, reverse=True)[1]
            found, history = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[: len(lams)], by_group), histories[0]
        return found._replace(theta=found.theta.reshape(len(lams), *self.start.shape), history=history[..., None])

    def _descend(self, theta: Array, guess: _Guess, lams: Array, wanted: Array) -> _State:
        zeros, count = jnp.zeros((len(lams), len(theta)), theta.dtype), jnp.zeros((), jnp.int32)
        by_lane = jnp.zeros_like(lams)
        first = _State(
            step=count,
            round=count,
            point=_Point(zeros + theta, by_lane, by_lane, zeros),
            is_fresh=jnp.asarray(True),
            is_rough=jnp.asarray(self.pace.starts_roughly),
            direction=zeros,
            length=by_lane + 1,
            memory=Memory.empty(zeros),
            guess=guess,
            converged=jnp.zeros_like(wanted),
            active=wanted,
            history=jnp.full((MAX_STEPS, 2), jnp.nan, theta.dtype),
        )

        def goes_on(s: _State, until: Any) -> Array:
            return anywhere(s.active.any()) & (s.step < until)

        def step(s: _State) -> _State:
            return self._try_step(self._aim(s, lams, wanted), lams)

        def one_round(s: _State) -> _State:
            s = s._replace(guess=self._renewed(s, lams), memory=s.memory._replace(added=count))
            until = jnp.minimum(s.step + s.is_fresh + self._steps_in(s.round), MAX_STEPS)
            s = lax.while_loop(lambda s: goes_on(s, until), step, s)
            return s._replace(round=s.round + 1)

        return lax.while_loop(lambda s: goes_on(s, MAX_STEPS), one_round, first)

    def _steps_in(self, round: Array) -> Any:
        """A Hessian is taken once the steps since the last have cost as much as it does."""
        if self.pace.hessian_steps is None:
            return MAX_STEPS
        short = PAIRS if self.loss == SQUARED else 2 if self.pace.starts_from_gram else 1
        return jnp.maximum(jnp.where(round < SHORT_ROUNDS, short, PAIRS), self.pace.hessian_steps).astype(round.dtype)

    def _renewed(self, s: _State, lams: Array) -> _Guess:
        if self.pace.hessian_steps is None:
            return s.guess

        def new() -> _Guess:
            # The middle of the lanes still running, so the Hessian follows the slow ones until each has had its own.
            lane = jnp.argmax(2 * jnp.cumsum(s.active) > s.active.sum())
            theta = s.point.theta[lane].reshape(self.start.shape)
            blocks = self._in_precision(
                s.round < ROUGH_ROUNDS, lambda tiles: curvature.hessian(theta, tiles, self.loss)
            )
            found = curvature.inverted(blocks, lams[lane], self.task.design.m, self.is_empty, len(self.task.lams) > 1)
            has_failed = self.pace.starts_from_gram & ~jnp.isfinite(found.vectors.sum())
            return _Guess(found, has_failed, s.guess.bend)

        return lax.cond(s.round > 0, new, lambda: s.guess) if self.pace.starts_from_gram else new()

    def _in_precision(self, is_rough: Array, compute: Callable[[Tiles], Any]) -> Any:
        rough_tiles = self.rough_tiles
        if rough_tiles is None:
            return compute(self.tiles)
        return lax.cond(is_rough, lambda: compute(rough_tiles), lambda: compute(self.tiles))

    def _first_guess(self, guess: _Guess, lams: Array, vector: Array) -> Array:
        def by_gram() -> Array:
            return vector / (guess.bend[:, None] * self.gram + lams[:, None] * self.penalised)

        def by_hessian() -> Array:
            assert guess.curvature is not None
            return guess.curvature.apply(vector, lams)

        if guess.curvature is None:
            return by_gram()
        return lax.cond(guess.is_gram, by_gram, by_hessian) if self.pace.starts_from_gram else by_hessian()

    def _aim(self, s: _State, lams: Array, wanted: Array) -> _State:
        """Find each lane's direction, and stop the lanes that have arrived or never will."""
        value, gradient = s.point.value, s.point.gradient
        direction = -s.memory.apply(gradient, lambda vector: self._first_guess(s.guess, lams, vector))
        if self.loss == SOFTMAX:
            by_class = direction.reshape(len(lams), *self.start.shape)
            direction = (by_class - by_class.mean(1, keepdims=True)).reshape(direction.shape)
        decrement, was_taken = jnp.abs(dot(gradient, direction)), s.length == 1

        arrived = decrement <= self.task.tol**2 * (jnp.abs(value) + self.floor)
        hopeless = ~jnp.isfinite(value) | (s.length < self.eps**2)
        is_own = True if s.guess.curvature is None else s.guess.is_gram | (lams == s.guess.curvature.lam)
        hopeless |= is_own & ~jnp.isfinite(decrement)
        if not self.task.conditions.penalised:
            # Another lane's λ can hide the flattest directions of λ = 0, so that lane waits for a Hessian of its own.
            arrived &= (lams > 0) | is_own
            if self.loss in (LOGISTIC, SOFTMAX):
                hopeless |= (lams == 0) & (value < CERTAIN * self.floor)  # every row is classified with certainty

        judged = s.active & ~s.is_fresh
        s = s._replace(
            direction=jnp.where(was_taken[:, None], jnp.where(jnp.isfinite(direction), direction, 0), s.direction),
            converged=s.converged | (judged & arrived & ~s.is_rough),
            active=s.active & ~(judged & (arrived | hopeless)),
        )
        if not self.pace.starts_roughly:
            return s
        rests = (decrement <= jnp.where(was_taken, ROUGH_DECREMENT, NEARLY_ROUGH_DECREMENT)) | (
            s.step > MOST_ROUGH_STEPS
        )
        active = s.active & ~(judged & rests & s.is_rough)
        ends = s.is_rough & ~active.any()
        return s._replace(active=active | (ends & wanted), is_fresh=s.is_fresh | ends, is_rough=s.is_rough & ~ends)

    def _evaluate(self, theta: Array, lams: Array, tiles: Tiles) -> _Point:
        def cost_and_error(theta: Array, lam: Array, tile: Design) -> tuple[Array, Array]:
            theta = theta.reshape(self.start.shape)
            return cost(theta, lam, tile, self.loss), error(theta, tile, self.loss)

        by_lane = jax.vmap(jax.value_and_grad(cost_and_error, has_aux=True), (0, 0, None))
        # Each tile bears its part of the penalty.
        at, parts = (array.astype(tiles.stack.columns.dtype) for array in (theta, lams / tiles.used))
        zero = ((jnp.zeros_like(lams), jnp.zeros_like(lams)), jnp.zeros_like(theta))
        (value, mean_loss), gradient = tiles.total(lambda tile: by_lane(at, parts, tile), zero)
        return _Point(theta, value, mean_loss, gradient)

    def _try_step(self, s: _State, lams: Array) -> _State:
        here, is_moving = s.point, anywhere(s.active.any())
        move = jnp.where((s.active & ~s.is_fresh)[:, None], s.length[:, None] * s.direction, 0)

        def evaluated() -> _Point:
            return self._in_precision(s.is_rough, lambda tiles: self._evaluate(here.theta + move, lams, tiles))

        there = lax.cond(is_moving, evaluated, lambda: here)
        slope, new_slope, rise = dot(here.gradient, move), dot(there.gradient, move), there.value - here.value
        # Near the minimum the cost's change drowns in rounding, and only the slopes can tell a good step.
        rounding = jnp.where(s.is_rough, jnp.finfo(jnp.float32).eps ** 0.75, self.eps**0.75).astype(rise.dtype)
        is_flat = rise <= rounding * (jnp.abs(here.value) + self.floor / self.task.tol)
        is_good = (rise <= SUFFICIENT_FALL * slope) | (is_flat & (new_slope <= -SUFFICIENT_TURN * slope))
        taken = s.is_fresh | (is_good & jnp.isfinite(new_slope))
        shorter = jnp.where(jnp.isfinite(rise), jnp.clip(slope / (2 * (slope - rise)), *SHORTER), SHORTER[0])
        usable = taken & (new_slope - slope > -LEAST_TURN * slope) & ~s.is_fresh

        turn = there.gradient - here.gradient
        point = jax.tree.map(lambda new, old: jnp.where(taken, new.T, old.T).T, there, here)
        seen = jnp.where(is_moving, jnp.stack([point.value[0], jnp.linalg.norm(point.gradient[0])]), jnp.nan)
        return s._replace(
            step=s.step + 1,
            point=point,
            is_fresh=jnp.asarray(False),
            length=jnp.where(taken, 1, s.length * shorter),
            memory=s.memory.with_pair(move, turn, usable),
            guess=self._with_bend(s.guess, lams, move, turn, usable),
            history=lax.dynamic_update_index_in_dim(s.history, seen, s.step, 0),
        )

    def _with_bend(self, guess: _Guess, lams: Array, move: Array, turn: Array, usable: Array) -> _Guess:
        """The bend that the last step met: Barzilai and Borwein's scaling, of the loss's part of the Hessian."""
        if not self.pace.starts_from_gram:
            return guess
        penalty = lams[:, None] * self.penalised
        turn -= penalty * move
        weighed = turn / (guess.bend[:, None] * self.gram + penalty)
        bend = dot(turn, weighed) / dot(self.gram * move, weighed)
        return guess._replace(bend=jnp.where(usable & (bend > 0), jnp.minimum(bend, 1), guess.bend))
