"""Move a fitted model's origin off the training row that it was fitted from, so that a saved model does not hold it."""

from typing import Any

import numpy as np

from jaxbv.features.family import Recipe
from jaxbv.features.flexible import Learned


def moved_to_middle(recipe: Recipe, origin: np.ndarray, basis: tuple[Any, ...]) -> tuple[np.ndarray, tuple[Any, ...]]:
    """An origin in the middle of the rows, and the basis that gives the same terms from there."""
    if isinstance(recipe, Learned):
        middle = origin + recipe.middle(basis)
        return middle, recipe.shifted(basis, origin - middle)
    centre, *others = basis  # polynomials and networks start with the inputs' means
    middle = origin + centre
    return middle, (centre + (origin - middle), *others)
