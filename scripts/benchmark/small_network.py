"""A small network over widths, λ and sizes, beside the same loop written by hand and beside `MLPRegressor`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.neural_network import MLPRegressor

import jaxbv

ROWS, INPUTS, STEPS, RATE = 1000, 8, 500, 0.01
GRID = {"widths": [4, 16, 64], "lams": np.logspace(-2, 2, 5), "sizes": [160, 320, 480, 640, 800]}
NET = jaxbv.mlp()


def in_jaxbv(X: np.ndarray, y: np.ndarray) -> jaxbv.Sweep:
    return jaxbv.sweep(X, y, model=NET, solver=optax.adam(RATE), steps=STEPS, **GRID)


@jax.jit
@partial(jax.vmap, in_axes=(None, 0, None, None, None))
@partial(jax.vmap, in_axes=(None, None, 0, None, None))
@partial(jax.vmap, in_axes=(None, None, None, 0, 0))
def _trained(params, lam, size, train, val):
    """(lam, size, fold): the validation error. A size is a mask on its fold's training rows."""
    share = (jnp.arange(len(train)) < size) / size
    mean = share @ train
    spread = jnp.sqrt(share @ (train - mean) ** 2)
    train, val = (train - mean) / spread, (val - mean) / spread
    optimiser = optax.adam(RATE)

    def losses(params, rows):
        return (NET.apply(params, rows[:, :-1])[:, 0] - rows[:, -1]) ** 2 / 2

    def cost(params):
        return share @ losses(params, train) + lam / (2 * size) * sum(jnp.sum(own["weight"] ** 2) for own in params)

    def step(_, carry):
        change, state = optimiser.update(jax.grad(cost)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], change), state

    params, _ = jax.lax.fori_loop(0, STEPS, step, (params, optimiser.init(params)))
    return losses(params, val).mean() * spread[-1] ** 2


def by_hand(X: np.ndarray, y: np.ndarray, splits: list) -> np.ndarray:
    """(width, lam, size, fold), from the initial parameters that jaxbv draws for seed 0."""
    table = np.column_stack([X, y])
    train, val = (np.array([table[pair[side]] for pair in splits]) for side in (0, 1))
    with jax.enable_x64(True):
        starts = [NET.init(jax.random.fold_in(jax.random.key(0), 0), INPUTS, 1, width) for width in GRID["widths"]]
        return np.array([_trained(start, GRID["lams"], np.array(GRID["sizes"]), train, val) for start in starts])


def in_sklearn(X: np.ndarray, y: np.ndarray, splits: list) -> np.ndarray:
    """The mean over the cells of the first fold. Its initial parameters are its own, so no one cell can agree."""
    (train, val), errors = splits[0], np.empty([len(values) for values in GRID.values()])
    for at in np.ndindex(errors.shape):
        width, lam, size = (values[i] for values, i in zip(GRID.values(), at, strict=True))
        rows = train[:size]
        x, spread = (X - X[rows].mean(0)) / X[rows].std(0), y[rows].std()
        target = (y - y[rows].mean()) / spread
        whole = {"batch_size": size, "max_iter": STEPS, "n_iter_no_change": STEPS, "shuffle": False}
        model = MLPRegressor(hidden_layer_sizes=[width], alpha=lam, learning_rate_init=RATE, random_state=0, **whole)
        errors[at] = np.mean((model.fit(x[rows], target[rows]).predict(x[val]) - target[val]) ** 2) / 2 * spread**2
    return errors.mean()
