"""Optimisers that need more than a gradient, or keep more than one point, against their own documented loops."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from optax import contrib
from reference import regression

import jaxbv
from jaxbv.solvers import optax_step

X, Y = regression()
X = X - X.mean(0)  # as a fit's terms are
STEPS = 7
LINE = jaxbv.Learner(lambda key, inputs, outputs, width: jnp.zeros((inputs, outputs)), lambda w, X: X @ w)
slow = pytest.mark.slow


def cost(theta):
    return jnp.mean((theta[0] + X @ theta[1:] - Y) ** 2) / 2


def plain_loop(optimiser, cost, params, extras=lambda params: {}):
    state = optimiser.init(params)
    for _ in range(STEPS):
        grad = jax.grad(cost)(getattr(params, "fast", params))
        updates, state = optimiser.update(grad, state, params, **extras(params))
        params = optax.apply_updates(params, updates)
    return state, params


def schedule_free(cost, start):
    optimiser = contrib.schedule_free_sgd(0.3)
    return optimiser, contrib.schedule_free_eval_params(*plain_loop(optimiser, cost, start))


def clipped_schedule_free(cost, start):
    optimiser = optax.chain(optax.clip(0.1), contrib.schedule_free_adamw(0.1))
    state, params = plain_loop(optimiser, cost, start)
    return optimiser, contrib.schedule_free_eval_params(state[1], params)


def lookahead(cost, start):
    optimiser = optax.lookahead(optax.sgd(0.3), sync_period=3, slow_step_size=0.5)
    return optimiser, plain_loop(optimiser, cost, optax.LookaheadParams.init_synced(start))[1].slow


def sophia(cost, start):
    optimiser = contrib.sophia(0.05)
    return optimiser, plain_loop(optimiser, cost, start, lambda _: {"obj_fn": cost})[1]


def accumulated_polyak(cost, start):
    optimiser = optax.MultiSteps(optax.polyak_sgd(), 2)
    return optimiser, plain_loop(optimiser, cost, start, lambda params: {"value": cost(params)})[1]


def lbfgs(cost, start):
    def extras(params):
        return {"value": cost(params), "grad": jax.grad(cost)(params), "value_fn": cost}

    return optax.lbfgs(), plain_loop(optax.lbfgs(), cost, start, extras)[1]


@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(
    "by_hand",
    [schedule_free]
    + [pytest.param(f, marks=slow) for f in (clipped_schedule_free, lookahead, sophia, accumulated_polyak, lbfgs)],
)
def test_a_fit_ends_where_the_optimisers_own_loop_does(by_hand):
    with jax.enable_x64(True):
        optimiser, theta = by_hand(cost, jnp.zeros(3))
        last_cost = float(cost(theta))
    model = jaxbv.fit(X, Y, solver=optimiser, steps=STEPS, scale=False)
    assert_allclose(model.theta, theta, rtol=1e-6)
    assert_allclose(model.history.cost[-1], last_cost, rtol=1e-6)


@slow
@pytest.mark.parametrize("by_hand", [schedule_free, lookahead, sophia, accumulated_polyak])
def test_a_network_ends_where_the_optimisers_own_loop_does(by_hand):
    with jax.enable_x64(True):
        optimiser, weights = by_hand(lambda w: jnp.mean(((X @ w)[:, 0] - Y) ** 2) / 2, jnp.zeros((2, 1)))
    model = jaxbv.fit(X, Y, model=LINE, lam=0, solver=optimiser, steps=STEPS, scale=False)
    assert_allclose(model.params, weights, rtol=1e-6)


def test_a_mask_keeps_a_leaf_out_of_the_schedule_free_average():
    optimiser = optax.partition({"a": contrib.schedule_free_sgd(0.1), "b": optax.sgd(0.1)}, {"a": "a", "b": "b"})
    state = optax_step.init(optimiser, {"a": jnp.ones(()), "b": jnp.ones(())})
    for _ in range(2):
        state = optax_step.step(optimiser, lambda params: params["a"] + params["b"], state)
    # The iterates are 0.9 and 0.8, and a schedule-free optimiser predicts with their mean.
    assert optax_step.eval_params(state) == pytest.approx({"a": 0.85, "b": 0.8})


def test_an_optimiser_that_needs_more_is_refused_by_name():
    def needs_batch():
        def update(updates, state, params, *, batch, **_):
            return updates * np.mean(batch), state

        update.__qualname__ = "needs_batch.<locals>.update"  # as if it were defined in a module
        return optax.GradientTransformationExtraArgs(lambda _: (), update)

    with pytest.raises(ValueError, match=r"optimiser \(needs_batch\).*'batch'"):
        jaxbv.fit(X, Y, solver=needs_batch())
