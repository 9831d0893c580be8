"""Apply a function of the core to the user's own θ, X and y, as they are, under a trace or not."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.arithmetic import usual_arithmetic
from jaxbv.core.cost import Design
from jaxbv.core.losses import BUILT_IN, LOGISTIC, SOFTMAX, Loss, LossLike
from jaxbv.grid.loss_checks import reads_tracers
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.target import checked, loss_of
from jaxbv.runtime import programs
from jaxbv.runtime.scope import precision


@usual_arithmetic()
def apply(function: Callable[..., Array], theta: Any, X: Any, y: Any, lam: Any, loss: LossLike, w: Any) -> Any:
    """`function(theta, lam, design, loss)` on checked arguments."""
    given = {"theta": theta, "X": X, "y": y, "lam": lam, "sample_weight": w}
    frames.check_row_order({"X": X, "y": y, "sample_weight": w})
    in_jax = any(isinstance(leaf, jax.Array) for value in given.values() for leaf in _leaves(value))
    theta, X, y, lam, w = (_numbers(value, name) for name, value in given.items())
    X, y, chosen = _shaped(X, y, lam, w, checked(loss_of(loss)))
    shape = None if theta is None else theta.shape
    theta = _shaped_theta(theta, X, y)
    arguments = (theta, X, y, lam, np.ones(len(y)) if w is None else w)
    result: Any
    if in_jax or reads_tracers(chosen):
        dtype = jnp.result_type(float, *(a for a in arguments if isinstance(a, jax.Array)))
        arguments = jax.tree.map(lambda a: a.astype(dtype), arguments)  # in JAX, each shape's cast would be compiled
        if chosen in BUILT_IN:  # unjitted, each of a solver's loops would compile at every call
            result = programs.call_traceable(_on_design, *arguments, function=function, loss=chosen)
        else:  # a user's loss may close over traced values
            result = _on_design(*jax.tree.map(jnp.asarray, arguments), function=function, loss=chosen)
    else:
        with precision(np.float64), jax.core.eval_context():
            result = programs.call(_on_design, *arguments, function=function, loss=chosen)[()]
    return result.reshape(shape) if theta is not None and result.shape == theta.shape else result


def _on_design(
    theta: Any, X: Array, y: Array, lam: Array, w: Array, *, function: Callable[..., Array], loss: Loss
) -> Array:
    columns = jnp.concatenate([jnp.ones_like(X[:, :1]), X], axis=1).T
    design = Design(columns, y.T, w / w.sum(), w.sum())
    return function(None if theta is None else theta.T, lam, design, loss).T


def _leaves(value: Any) -> list[Any]:
    return jax.tree.leaves(value) if isinstance(value, list | tuple) else [value]


def _numbers(value: Any, name: str) -> Any:
    """JAX values as they are, since under a trace only their shapes can be checked. Others as finite float64."""
    if value is None and name in ("theta", "sample_weight"):
        return None
    if any(isinstance(leaf, jax.Array) for leaf in _leaves(value)):
        return jnp.asarray(value)
    array = arrays.as_array(value, name)
    columns: Any = array.reshape(len(array) if array.ndim else 1, -1).T if array.size else []
    for column in () if arrays.is_plainly_finite(array) else columns:
        arrays.floats(column, name)
    array = array.astype(np.float64, copy=False)
    if name in ("lam", "sample_weight") and (array < 0).any():
        raise ValueError(f"{name} cannot be negative, but holds {array.min()}.")
    return array


def _shaped(X: Any, y: Any, lam: Any, w: Any, loss: Loss) -> tuple[Any, Any, Loss]:
    X = X[:, None] if X.ndim == 1 else X
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if X.ndim != 2 or not X.size:
        raise ValueError(f"X must have shape (rows, inputs) or (rows,), with at least one of each, but has {X.shape}.")
    if y.ndim != 1 and not (y.ndim == 2 and loss in (LOGISTIC, SOFTMAX)):
        raise ValueError(f"y must have shape (rows,) or (rows, 1), but has shape {y.shape}.")
    arrays.same_rows(len(X), y, "y")
    if lam.shape not in ((), X.shape[1:]):
        raise ValueError(
            f"lam must be a scalar or one for each of X's {X.shape[1]} columns, but has shape {lam.shape}."
        )
    if w is not None and w.shape != (len(X),):
        raise ValueError(f"sample_weight must have shape ({len(X)},), one for each row, but has shape {w.shape}.")
    if isinstance(w, np.ndarray):
        arrays.weights_of(w, len(X))
    if loss in (LOGISTIC, SOFTMAX) and isinstance(y, np.ndarray):
        if set(np.unique(y)) == {-1, 1}:
            y = (y + 1) / 2
        if y.min() < 0 or y.max() > 1 or (y.ndim == 2 and not np.allclose(y.sum(1), 1)):
            raise ValueError("Under logistic loss y must be 0 or 1, and above two classes one-hot: (rows, classes).")
    elif loss == LOGISTIC and y.ndim == 1:  # a JAX array's values cannot be refused, but must not give a wrong cost
        is_signed = (jnp.abs(y) == 1).all() & (y < 0).any()
        y = jnp.where(is_signed, (y + 1) / 2, jnp.where((y < 0) | (y > 1), jnp.nan, y))
    return X, y, SOFTMAX if y.ndim == 2 else loss


def _shaped_theta(theta: Any, X: Any, y: Any) -> Any:
    expected = (X.shape[1] + 1, *y.shape[1:])
    if theta is None or theta.shape == expected:
        return theta
    if y.ndim == 1 and theta.shape == (*expected, 1):
        return theta[:, 0]
    advice = "Above two classes, y is one-hot." if theta.ndim == 2 and y.ndim == 1 else ""
    if theta.shape[:1] == X.shape[1:]:
        advice = "If X has a column of ones, remove it: jaxbv adds the intercept itself."
    raise ValueError(
        f"theta must have shape {expected}, the intercept and then one for each of X's {X.shape[1]} columns, but has "
        f"shape {theta.shape}. {advice}".strip()
    )
