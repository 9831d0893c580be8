"""The settings of JAX and BLAS under which jaxbv computes. Each lasts for one block, and is then put back."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

from jaxbv.core.arithmetic import usual_arithmetic
from jaxbv.runtime.devices import Placement

THREADED_SIDE = 1500  # matrices larger than this repay several BLAS threads
SIGNS_OF_NO_MEMORY = ("RESOURCE_EXHAUSTED", "Out of memory")  # a step that waited on the failed one has only the second
OUT_OF_MEMORY = (
    "The device ran out of memory. Use fewer rows or columns or a smaller model, or stop other programs that use it. "
    "To run on the CPU in place of a GPU, set JAX_PLATFORMS=cpu."
)

# One job fills the machine and its memory budget, and sets the number of BLAS threads, so others wait.
_one_at_a_time = threading.RLock()
_shares_the_lock: ContextVar[bool] = ContextVar("shares_the_lock", default=False)


@contextmanager
def in_this_thread(dtype: Any) -> Iterator[None]:
    """Override the user's JAX settings. A failed cell is NaN on purpose, and is marked as such."""
    with jax.core.eval_context():  # a mesh cannot be set under a trace
        no_mesh = jax.set_mesh(None)
    with (
        no_mesh,
        usual_arithmetic(),
        jax.enable_x64(np.dtype(dtype) == np.float64),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
        jax.transfer_guard("allow"),
    ):
        yield


@cache
def _first_process() -> int:
    """The process in which jaxbv first computed. A fork inherits the answer."""
    return os.getpid()


def refuse_after_fork() -> None:
    if os.getpid() != _first_process():
        raise RuntimeError(
            "This process was forked from one that had already run jaxbv, and JAX would hang, since a fork has none "
            'of its threads. Start workers with spawn, as in multiprocessing.get_context("spawn").Pool(), or with '
            "joblib's default backend."
        )


def _lock() -> AbstractContextManager[Any]:
    refuse_after_fork()  # first, since a fork may inherit the lock held
    return nullcontext() if _shares_the_lock.get() else _one_at_a_time


@contextmanager
def precision(dtype: Any) -> Iterator[None]:
    """Full precision in `dtype`, for this thread and this block alone. A full device raises MemoryError."""
    with _lock(), in_this_thread(dtype):
        try:
            yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either
            if not any(sign in str(error) for sign in SIGNS_OF_NO_MEMORY):
                raise
            raise MemoryError(OUT_OF_MEMORY) from error


@lru_cache(maxsize=1)
def _blas() -> Any:
    if find_spec("threadpoolctl") is None:  # as on a bare GPU machine
        return None
    import scipy.linalg  # noqa: F401  (JAX's LAPACK, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread(placement: Placement, side: int) -> AbstractContextManager[Any]:
    """One BLAS thread for this block, unless its matrices are large: idle ones spin, and take cores from XLA."""
    if placement.accelerated or side > THREADED_SIDE or _shares_the_lock.get() or _blas() is None:
        return nullcontext()
    return _blas().limit(limits=1, user_api="blas")


@contextmanager
def shared_lock(placement: Placement) -> Iterator[None]:
    """Hold the lock for this block and for the threads that copy its context, each with one BLAS thread."""
    with _lock(), one_blas_thread(placement, 0):
        token = _shares_the_lock.set(True)
        try:
            yield
        finally:
            _shares_the_lock.reset(token)
