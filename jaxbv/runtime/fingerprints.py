"""Identify a user's function by what it computes now: it may be made afresh, or read a variable that changes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal

TRIAL_ROWS = 7  # on which a user's function is tried


class Fingerprint(NamedTuple):
    code: bytes
    constants: bytes  # newer JAX leaves the large ones out of the code


def fingerprint(function: Callable[..., Any], *arguments: Any) -> Fingerprint:
    traced = jax.jit(lambda *arguments: function(*arguments)).trace(*arguments)
    code = traced.lower().as_text().encode()
    return Fingerprint(hashlib.sha256(code).digest(), digest(constants(traced.jaxpr)))


def digest(arrays: Iterable[Any]) -> bytes:
    total = hashlib.sha256()
    for array in arrays:
        is_key = jax.dtypes.issubdtype(jax.typeof(array).dtype, jax.dtypes.prng_key)
        total.update(np.asarray(jax.random.key_data(array) if is_key else array).tobytes())
    return total.digest()


def constants(jaxpr: Any) -> Iterator[Any]:
    """The values that a traced function closes over, with those of its inner functions, loops and branches."""
    yield from getattr(jaxpr, "consts", ())
    operands = [*jaxpr.outvars, *(operand for equation in jaxpr.eqns for operand in equation.invars)]
    yield from (operand.val for operand in operands if isinstance(operand, Literal))
    for equation in jaxpr.eqns:
        for parameter in equation.params.values():
            for inner in parameter if isinstance(parameter, tuple) else (parameter,):
                if hasattr(inner, "eqns"):
                    yield from constants(inner)
