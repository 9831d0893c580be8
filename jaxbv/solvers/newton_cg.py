"""Newton's method with conjugate gradients, for terms that are only multiplied. Several λ go in step.

Under an L1 penalty each step stays in one orthant, where the cost is smooth, and stops any coefficient at zero.
Arrays of coefficients are (term, class, lam), with one class unless the loss is softmax.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import LINEAR, Design, cost, error
from jaxbv.core.losses import SQUARED, Loss
from jaxbv.core.penalty import Penalty, entry_lam, least_subgradient, soft_threshold
from jaxbv.core.sparse import SparseTerms, product
from jaxbv.solvers.constant import best_constant
from jaxbv.solvers.solution import Solution, Status, status_of

MOST_STEPS, MOST_CG_STEPS, MOST_PRODUCTS = 200, 2000, 10_000
MOST_HALVINGS = 30
SUFFICIENT_DECREASE = 1e-4
COST_ROUNDING = 64  # units in the last place
LOOSEST_SOLVE = 0.1  # the residual of a Newton system, over its right-hand side
LEAST_CURVATURE = 1e-3  # times that at the start
DAMPING_FACTOR = 4
RUNAWAY = 0.3  # with no minimum, the last step still moves some prediction by about 1

PREDICTED = LINEAR._replace(predict=lambda theta, linear: linear)  # one product serves every λ


class SparseTask(NamedTuple):
    terms: SparseTerms
    y: Any  # (row,), or one-hot (class, row)
    share: Any  # (row,): w / m
    m: Any
    square: Any  # (term,): the mean square of each, or 1 for one that is not used
    penalty: Penalty
    tol: Any

    def design(self, linear: Array) -> Design:
        """For `PREDICTED`, from the linear predictions of one λ, (row, class)."""
        return Design(linear.T.reshape(self.y.shape), self.y, self.share, self.m)


class _State(NamedTuple):
    theta: Array
    gradient: Array  # of the smooth part
    value: Array  # (lam,), as are the next four
    size: Array  # of the gradient, relative to the problem's scale
    damping: Array
    moved: Array  # the largest change in a prediction, in the last step
    is_stuck: Array
    steps: Array
    products: Array
    history: Array


def _dot(a: Array, b: Array) -> Array:
    return jnp.sum(a * b, axis=(0, 1))


def _conjugate_gradients(
    times: Callable[[Array], Array], target: Array, diagonal: Array, wanted: Array, norm: Callable[[Array], Array]
) -> tuple[Array, Any]:
    """x such that the `norm` of `times(x) - target` is at most `wanted`, and the number of steps."""

    def step(state: Any) -> Any:
        x, residual, direction, energy, is_live, count = state
        bent = times(direction)
        curvature = _dot(direction, bent)
        is_live &= curvature > 0
        length = jnp.where(is_live, energy / curvature, 0)
        x, residual = x + length * direction, residual - length * bent
        next_energy = _dot(residual, residual / diagonal)
        direction = residual / diagonal + jnp.where(is_live, next_energy / energy, 0) * direction
        return x, residual, direction, next_energy, is_live & (norm(residual) > wanted), count + 1

    downhill = target / diagonal
    start = (jnp.zeros_like(target), target, downhill, _dot(target, downhill), norm(target) > wanted, 0)
    x, *_, count = lax.while_loop(lambda state: state[4].any() & (state[5] < MOST_CG_STEPS), step, start)
    return jnp.where(_dot(x, target) > 0, x, downhill), count


def solve(task: SparseTask, lams: Array, start: Array, loss: Loss, has_l1: bool) -> Solution:
    """From `start`, (term, class, lam), which is 0 where there is no earlier solution. θ has that shape too."""
    terms, penalty, square = task.terms, task.penalty, task.square[:, None, None]
    l1, l2 = (part[:, None, None] * lams / task.m for part in penalty)
    eps = jnp.finfo(start.dtype).eps

    def cost_at(theta: Array, linear: Array, lam: Array) -> Array:
        return cost(theta.T, lam * penalty.l2[1:], task.design(linear), loss, PREDICTED)

    def smooth_costs(theta: Array) -> Array:
        return jax.vmap(cost_at, in_axes=-1)(theta, product(terms, theta), lams)

    def costs(theta: Array) -> Array:
        return smooth_costs(theta) + (_dot(l1, jnp.abs(theta)) if has_l1 else 0)

    def errors(linear: Array) -> Array:
        return jax.vmap(lambda linear: error(None, task.design(linear), loss, PREDICTED), in_axes=-1)(linear)

    gradient_of = jax.grad(lambda theta: smooth_costs(theta).sum())
    slopes_of = jax.grad(lambda linear: errors(linear).sum())  # times each row's share

    def mean_curvature(linear: Array) -> Array:
        first_class = jnp.zeros_like(linear).at[:, 0].set(1)
        return _dot(first_class, jax.jvp(slopes_of, (linear,), (first_class,))[1])

    constant = 0 if loss.is_built_in else best_constant(task.y, task.share, loss, terms.mean[0] != 0).value
    start = start.at[0].add(jnp.where(start.any((0, 1)), 0, constant))
    at_constant = jnp.full((len(task.share), *start.shape[1:]), constant, start.dtype)
    slopes = slopes_of(at_constant)
    scale = jnp.sqrt(_dot(slopes, slopes / jnp.where(task.share > 0, task.share, 1)[:, None, None]))
    scale = jnp.where(scale > 0, scale, 1)
    least_curvature = LEAST_CURVATURE * jnp.maximum(mean_curvature(at_constant), LEAST_CURVATURE)

    def norm(gradient: Array) -> Array:
        return jnp.sqrt(_dot(gradient, gradient / (square + l2))) / scale

    def steepest(theta: Array, gradient: Array) -> Array:
        return least_subgradient(theta, gradient, l1) if has_l1 else gradient

    def is_live(state: _State) -> Array:
        return (state.size > task.tol) & ~state.is_stuck

    def newton_step(state: _State, linear: Array, hessian: Callable[[Array], Array]) -> tuple[Array, Array]:
        theta, gradient, slope = state.theta, state.gradient, steepest(state.theta, state.gradient)
        curvature = jnp.maximum(mean_curvature(linear), least_curvature)
        # Without a penalty the steps must stay in the span of the rows, to end at the least norm.
        diagonal = jnp.where(lams > 0, curvature * square + l2, curvature * square[1:].mean())
        is_free: Any = True
        if has_l1:  # a coefficient that its own step would take to zero is left out of the system, and goes there
            alone = soft_threshold(theta - gradient / diagonal, l1 / diagonal)
            is_free = (l1 == 0) | jnp.where(theta == 0, alone != 0, alone * theta > 0)
        is_quadratic = loss == SQUARED and not has_l1
        wanted = 0 if is_quadratic else state.size * jnp.minimum(LOOSEST_SOLVE, state.size**0.25)
        wanted = jnp.where(is_live(state), jnp.maximum(wanted, task.tol / 2), jnp.inf)
        damping = state.damping * jnp.minimum(state.size, 1) * diagonal

        def times(direction: Array) -> Array:
            return is_free * (hessian(direction) + damping * direction)

        direction, count = _conjugate_gradients(times, -slope * is_free, diagonal, wanted, norm)
        return jnp.where(is_free, direction, -theta), count

    def line_search(state: _State, slope: Array, direction: Array) -> tuple[Array, Array, Array]:
        """The new θ, its cost, and the step's length, which is 0 where none lowers the cost."""
        theta, rounding = state.theta, COST_ROUNDING * eps * jnp.abs(state.value)
        orthant = jnp.where(theta == 0, -slope, theta)

        def halve(search: Any) -> Any:
            best, value, taken, length = search
            trial = theta + length * direction
            trial = jnp.where((l1 > 0) & (trial * orthant <= 0), 0, trial) if has_l1 else trial
            tried = costs(trial)
            enough = state.value + SUFFICIENT_DECREASE * jnp.minimum(_dot(slope, trial - theta), 0) + rounding
            takes = is_live(state) & (taken == 0) & (tried <= enough)
            return jnp.where(takes, trial, best), jnp.where(takes, tried, value), taken + takes * length, length / 2

        def goes_on(search: Any) -> Array:
            return (is_live(state) & (search[2] == 0)).any() & (search[3] > 2.0**-MOST_HALVINGS)

        return lax.while_loop(goes_on, halve, (theta, state.value, jnp.zeros_like(lams), jnp.ones((), eps.dtype)))[:3]

    def measured(state: _State) -> _State:
        gradient = gradient_of(state.theta)
        slope = steepest(state.theta, gradient)
        history = state.history.at[state.steps].set(jnp.stack([state.value, jnp.sqrt(_dot(slope, slope))]))
        return state._replace(gradient=gradient, size=norm(slope), history=history)

    def step(state: _State) -> _State:
        gradient, (linear, pull_back) = state.gradient, jax.vjp(partial(product, terms), state.theta)
        bend = jax.linearize(slopes_of, linear)[1]
        direction, count = newton_step(state, linear, lambda move: pull_back(bend(product(terms, move)))[0] + l2 * move)
        theta, value, length = line_search(state, steepest(state.theta, gradient), direction)
        damping = jnp.where(length < 1, DAMPING_FACTOR * state.damping + has_l1 * eps, state.damping / DAMPING_FACTOR)
        moved = jnp.abs(product(terms, theta - state.theta) * (task.share > 0)[:, None, None]).max((0, 1))
        was_live = is_live(state)
        state = state._replace(
            theta=theta,
            value=value,
            damping=jnp.where(was_live, damping, state.damping),
            moved=jnp.where(was_live, moved, state.moved),
            is_stuck=state.is_stuck | (was_live & (length == 0)),
            steps=state.steps + 1,
            products=state.products + count,
        )
        return measured(state)

    def goes_on(state: _State) -> Array:
        return is_live(state).any() & (state.steps < MOST_STEPS) & (state.products < MOST_PRODUCTS)

    zeros, none = jnp.zeros_like(lams), jnp.zeros((), int)
    history = jnp.full((MOST_STEPS + 1, 2, len(lams)), jnp.nan, start.dtype)
    state = _State(start, start, costs(start), zeros, zeros + has_l1, zeros, zeros > 0, none, none, history)
    state = lax.while_loop(goes_on, step, measured(state))

    status = status_of(state.size <= task.tol, state.value)
    if not loss.location:
        has_free_terms = (lams == 0) | penalty.is_free[1:].any()
        status = jnp.where(has_free_terms & (state.moved > RUNAWAY), Status.NO_MINIMUM.value, status)
    theta, extras = state.theta, {"terms_in_use": state.theta[1:].any(1).sum(0)}
    extras["entry_lams"] = entry_lam(theta, task.m * state.gradient, penalty.l1[:, None, None], 1)  # (term, lam)
    extras["entry_lam"] = extras["entry_lams"].max(0)
    train_error = errors(product(terms, theta))
    return Solution(theta, state.history[state.steps, 1], status, state.history, error=train_error, extras=extras)
