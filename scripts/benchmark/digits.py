"""Learning rates × λ × folds on scikit-learn's digits, with dropout and minibatches, beside a hand-written `vmap`."""

import argparse
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from peers import timed
from sklearn.datasets import load_digits
from sklearn.model_selection import KFold
from table import against, row

import jaxbv
from jaxbv.solvers.training import checkpoints

ROWS, WIDTH, CLASSES, BATCH, STEPS = 1795, 32, 10, 64, 2000  # so many rows make five equal folds
RATES, LAMS = np.array([3e-4, 1e-3, 3e-3, 1e-2]), np.logspace(-2, 2, 5)
NET = jaxbv.mlp(dropout=0.1)


def in_jaxbv(X: np.ndarray, y: np.ndarray, splits: list, seed: int) -> np.ndarray:
    grid = {"widths": [WIDTH], "rates": RATES, "lams": LAMS, "cv": splits, "seed": seed}
    result = jaxbv.sweep(X, y, loss="logistic", model=NET, solver=optax.adam, batch_size=BATCH, steps=STEPS, **grid)
    return result.mean_val[..., 0]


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


def by_hand(X: np.ndarray, y: np.ndarray, splits: list, seed: int) -> np.ndarray:
    train, val = ((X[rows], y[rows]) for rows in map(np.array, zip(*splits, strict=True)))
    with jax.enable_x64(True):
        return np.array(_trained(RATES, LAMS, train, val, jax.random.key(seed)))[..., -1, 1].mean(-1)


def digits(given: argparse.Namespace) -> None:
    job, data = "digits, 4 rates × 5 λ × 5 folds", load_digits()
    X, y = data.images[:ROWS], data.target[:ROWS]
    splits = list(KFold(5, shuffle=True, random_state=0).split(y))
    (first_call, _), (ours, errors) = (timed(in_jaxbv, X, y, splits, seed) for seed in (0, 1))
    row(job, "jaxbv", ours, first_call)
    _, (seconds, theirs) = (timed(by_hand, X, y, splits, seed) for seed in (0, 1))
    # The two draw different batches, so only their means over the cells can agree.
    against(job, "a hand-written `vmap`", ours, [(seconds, theirs.mean())], [errors.mean()], 0.1)
