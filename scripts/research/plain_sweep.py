"""The whole idea of a sweep: jaxbv's cost, jax.grad, optax's L-BFGS under jit, and one vmap for each axis.

Every cell has the same shapes: a degree is a mask on the terms, and a subset is a mask on the rows.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxbv

MOST_STEPS, GRADIENT_TOL = 500, 1e-9


def standardise(columns, w):
    centred = columns - jnp.average(columns, axis=0, weights=w)
    return centred / jnp.sqrt(jnp.average(centred**2, axis=0, weights=w))


def minimise(cost, theta):
    lbfgs = optax.lbfgs()

    def step(carry):
        theta, state, count = carry
        grad = jax.grad(cost)(theta)
        updates, state = lbfgs.update(grad, state, theta, value=cost(theta), grad=grad, value_fn=cost)
        return optax.apply_updates(theta, updates), state, count + 1

    def is_running(carry):
        theta, _, count = carry
        return (jnp.linalg.norm(jax.grad(cost)(theta)) > GRADIENT_TOL) & (count < MOST_STEPS)

    return jax.lax.while_loop(is_running, step, (theta, lbfgs.init(theta), 0))[0]


def plain_sweep(x, y, degrees, lams, sizes, splits):
    """The training and validation errors of polynomials in x, each (degree, lam, size, fold)."""
    powers = np.arange(1, max(degrees) + 1)

    def cell(degree, lam, size, split):
        train, val = split
        in_train = jnp.zeros(len(y)).at[train].set(1.0 * (jnp.arange(len(train)) < size))
        in_val = jnp.zeros(len(y)).at[val].set(1.0)
        terms = standardise(standardise(x, in_train)[:, None] ** powers, in_train) * (powers <= degree)
        theta = minimise(lambda t: jaxbv.cost(t, terms, y, lam, sample_weight=in_train), jnp.zeros(1 + len(powers)))
        return [jaxbv.cost(theta, terms, y, sample_weight=w) for w in (in_train, in_val)]

    over_folds = jax.vmap(cell, (None, None, None, 0))
    over_sizes = jax.vmap(over_folds, (None, None, 0, None))
    over_lams = jax.vmap(over_sizes, (None, 0, None, None))
    over_degrees = jax.vmap(over_lams, (0, None, None, None))
    trains, vals = map(np.array, zip(*splits, strict=True))  # folds of equal size
    with jax.enable_x64(True):
        return jax.device_get(jax.jit(over_degrees)(*map(np.array, (degrees, lams, sizes)), (trains, vals)))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 60)
    y = np.sin(x) + rng.normal(0, 0.3, 60)
    grid = {"degrees": [1, 3, 5], "lams": [0.01, 1, 100], "sizes": [16, 48]}
    result = jaxbv.sweep(x, y, **grid)
    train_error, val_error = plain_sweep(x, y, **grid, splits=result.splits)
    print(f"validation error by degree (rows) and lam (columns):\n{val_error[:, :, -1].mean(-1).round(4)}")
    print(f"largest difference from jaxbv.sweep: {np.abs(val_error - result.val_error).max():.1e}")
