"""Ranks of values, with ties."""

import numpy as np


def midranks(values: np.ndarray) -> np.ndarray:
    """Between 0 and 1: the share of the values that are lower, with half of those that are equal."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[which] / len(values)
