"""The rules of arithmetic that jaxbv's JAX code is written for, whatever the user's program has chosen."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def usual_arithmetic() -> Iterator[None]:
    """NumPy's promotion of types and ranks, and products without TF32. It serves as a decorator too."""
    # A CPU keeps every digit anyway, and there "highest" makes JAX 0.12's products with a vector ten times slower.
    precision = "default" if jax.default_backend() == "cpu" else "highest"
    with (
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.default_matmul_precision(precision),
    ):
        yield
