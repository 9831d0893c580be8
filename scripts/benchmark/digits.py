"""Learning rates × λ × folds on scikit-learn's digits, with dropout and minibatches, beside a hand-written `vmap`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.datasets import load_digits
from sklearn.model_selection import KFold

import jaxbv
from jaxbv.solvers.training import checkpoints

ROWS, WIDTH, CLASSES, BATCH, STEPS = 1795, 32, 10, 64, 2000  # so many rows make five equal folds
RATES, LAMS = np.array([3e-4, 1e-3, 3e-3, 1e-2]), np.logspace(-2, 2, 5)
NET = jaxbv.mlp(dropout=0.1)
SPLITS = list(KFold(5, shuffle=True, random_state=0).split(np.arange(ROWS)))


def data(seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    digits = load_digits()
    return digits.images[:ROWS], digits.target[:ROWS], seed


def in_jaxbv(X: np.ndarray, y: np.ndarray, seed: int) -> float:
    """The mean over the cells. The peer draws other batches, so no one cell can agree."""
    grid = {"widths": [WIDTH], "rates": RATES, "lams": LAMS, "cv": SPLITS, "seed": seed}
    result = jaxbv.sweep(X, y, loss="logistic", model=NET, solver=optax.adam, batch_size=BATCH, steps=STEPS, **grid)
    return result.mean_val.mean()


@jax.jit
@partial(jax.vmap, in_axes=(0, None, None, None, None))
@partial(jax.vmap, in_axes=(None, 0, None, None, None))
@partial(jax.vmap, in_axes=(None, None, 0, 0, None))
def _trained(rate, lam, train, val, key):
    """(rate, lam, fold, checkpoint, 2): the training and validation errors, after the steps that `sweep` keeps."""
    (X, y), (X_val, y_val) = train, val
    X, X_val = ((part - X.mean()) / X.std() for part in (X, X_val))
    optimiser, params = optax.adam(rate), NET.init(jax.random.fold_in(key, 0), X[0].size, CLASSES, WIDTH)

    def error(params, X, y, key):
        return optax.softmax_cross_entropy_with_integer_labels(NET.apply(params, X, key), y).mean()

    def cost(params, rows, key):
        penalty = lam / (2 * len(y)) * sum(jnp.sum(layer["weight"] ** 2) for layer in params)
        return error(params, X[rows], y[rows], key) + penalty

    def step(number, carry):
        for_rows, for_dropout = jax.random.split(jax.random.fold_in(key, number + 1))
        rows = jax.random.randint(for_rows, (BATCH,), 0, len(y))
        change, state = optimiser.update(jax.grad(cost)(carry[0], rows, for_dropout), carry[1])
        return optax.apply_updates(carry[0], change), state

    def to_checkpoint(carry, steps):
        carry = jax.lax.fori_loop(steps[0], steps[1], step, carry)
        return carry, jnp.stack([error(carry[0], X, y, None), error(carry[0], X_val, y_val, None)])

    stops = checkpoints(STEPS)
    return jax.lax.scan(to_checkpoint, (params, optimiser.init(params)), (np.append(0, stops[:-1]), stops))[1]


def by_hand(X: np.ndarray, y: np.ndarray, seed: int) -> float:
    train, val = ((X[rows], y[rows]) for rows in map(np.array, zip(*SPLITS, strict=True)))
    with jax.enable_x64(True):
        return np.array(_trained(RATES, LAMS, train, val, jax.random.key(seed)))[..., -1, 1].mean()
