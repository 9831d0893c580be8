"""Predictions in JAX, for an X that the user's `grad`, `jit` or `vmap` is tracing. They have its precision."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.arithmetic import usual_arithmetic
from jaxbv.grid.predictor import HostPredictor
from jaxbv.inputs import images
from jaxbv.models.fitting import Fit


def is_traced(X: Any) -> bool:
    return isinstance(X, jax.core.Tracer)


@usual_arithmetic()
def decision_function(model: Fit, X: Any) -> Any:
    predictor = model.predictor
    if isinstance(predictor, HostPredictor):
        raise ValueError(
            f"A model of the {model.models.family.name} family cannot predict under jit, grad or vmap. "
            "Polynomials, splines, kernels and networks can."
        )
    return predictor.of_prepared(_with_gaps_filled(model, _checked(model, X))).T


def predict(model: Fit, X: Any) -> Any:
    if model.target.classes is not None:
        raise ValueError("Labels have no gradient. Under jit, grad or vmap, use predict_proba or decision_function.")
    linear, link = decision_function(model, X), model.target.loss.inverse_link
    try:
        return jnp.exp(linear) if model.target.logged or link is np.exp else link(linear)
    except jax.errors.TracerArrayConversionError as error:
        raise ValueError("Under jit, grad or vmap, the loss's inverse_link must be written with jax.numpy.") from error


def predict_proba(model: Fit, X: Any) -> Any:
    logits = decision_function(model, X)
    return jax.nn.softmax(logits if logits.ndim == 2 else jnp.stack([jnp.zeros_like(logits), logits], axis=1))


def _checked(model: Fit, X: Array) -> Array:
    """(row, column)."""
    encoder, columns = model.encoder, model.encoder.columns
    if any(encoder.categories[entry] is not None for entry in columns):
        raise ValueError(
            "Under jit, grad or vmap, a model takes only numbers, but this one was fitted on categories or text."
        )
    X = images.flattened(X, encoder.row_shape)
    x = X[:, None] if X.ndim == 1 else X
    if x.shape[1:] != (len(columns),):
        raise ValueError(
            f"X must have shape (rows, {len(columns)}), but has shape {X.shape}. For one row, use x[None]."
        )
    return x


def _with_gaps_filled(model: Fit, x: Array) -> Array:
    """As the encoder and the predictor's `Filling` do it, with a flag after the columns for each that had gaps."""
    encoder, filling, is_gap = model.encoder, model.predictor.filling, jnp.isnan(x)
    if not encoder.fills:
        return x
    values = np.array(encoder.stand_ins[: x.shape[1]])
    if filling is None:
        return jnp.where(is_gap, values, x)
    values[filling.inputs] = filling.values
    return jnp.concatenate([jnp.where(is_gap, values, x), is_gap[:, filling.inputs] & filling.is_flagged], axis=1)
