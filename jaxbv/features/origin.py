"""Move a fitted model's origin off the training row that it was fitted from, so that a saved model does not hold it."""

from typing import Any

import numpy as np

from jaxbv.features.design import DesignBuilder
from jaxbv.features.flexible import Learned


def moved_to_middle(
    builder: DesignBuilder, origin: np.ndarray, basis: tuple[Any, ...]
) -> tuple[np.ndarray, tuple[Any, ...]]:
    """An origin in the middle of the rows, and the basis that gives the same terms from there."""
    if isinstance(builder, Learned):
        middle = origin + builder.middle(basis)
        return middle, builder.shifted(basis, origin - middle)
    centre, *others = basis  # polynomials and networks start with the inputs' means
    middle = origin + centre
    return middle, (centre + (origin - middle), *others)
