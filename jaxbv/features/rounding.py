"""How far the terms move when the inputs are rounded. A combination of terms that is no larger than that is no signal.

A trip's start, end and length are redundant, but far from zero they are stored with errors that hide it.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

PROBED_ROWS = 64
SAMPLED_ROWS = 256
# In units of the last place. Doubles have often been through a spreadsheet, which writes only 15 digits.
DOUBLE_ERROR, SINGLE_ERROR = 32, 2
LARGEST_ERROR = 1e-3  # of an input's range: it keeps a column whose few digits are all exact
TYPICAL_QUANTILE = 0.9  # of an input's sizes
JITTER = 4  # units in the last place


def jitter(values: np.ndarray) -> np.ndarray:
    """How far from `values` a constant column may stray, as 0.1 + 0.2 does from 0.3."""
    return JITTER * np.finfo(float).eps * np.abs(values)


def of_inputs(sample: np.ndarray) -> np.ndarray:
    """(row, input) -> (input,): the error that storage may have left in each input."""
    with np.errstate(over="ignore"):
        fits_single = (sample.astype(np.float32) == sample).all(0)
    size = np.sort(np.abs(sample.T))[:, round(TYPICAL_QUANTILE * (len(sample) - 1))]  # far quicker than a quantile
    exact_in_single = (sample == np.rint(sample)).all(0) & (size < 2**24)
    single, double = SINGLE_ERROR * np.finfo(np.float32).eps, DOUBLE_ERROR * np.finfo(np.float64).eps
    return size * np.where(fits_single & ~exact_in_single, single, double)


def of_terms(expand: Callable[[Array], Array], x: Array, w: Array, error: Array) -> Array:
    """(term, probe): the change in some rows' terms when each input moves by its `error`, one way or the other.

    `expand` takes (row, input) to (term, row). The norm of a combination of terms is its root mean square change.
    """
    count, first = min(PROBED_ROWS, len(w)), jnp.argmax(w > 0)
    x, w = (lax.dynamic_slice_in_dim(part, first, count) for part in (x, w))
    real = w > 0
    is_up = np.random.default_rng(0).choice([False, True], (count, x.shape[1]))
    change = jax.jvp(expand, (x,), (jnp.where(is_up, error, -error),))[1]
    return jnp.where(real & jnp.isfinite(change), change, 0) / jnp.sqrt(real.sum()).astype(x.dtype)
