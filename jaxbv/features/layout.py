"""How the user's columns lie in the matrix of inputs."""

from collections.abc import Iterable

import numpy as np

# One entry for each of the user's columns: 0 for a number or a code, or how many indicators a category became.
Layout = tuple[int, ...]
# A column of many categories is one input, which holds each row's code: from 0, or -1 for a new value.
Coded = tuple[tuple[int, int], ...]  # each such input, and its number of categories
Pair = tuple[int, int]  # the indicators of the only two categories that some rows hold, of a column that has more
NEITHER = 0.5  # the one indicator of two categories, for a row that is in neither


def count_inputs(layout: Layout) -> int:
    return layout.count(0) + sum(layout)


def first_inputs(layout: Layout) -> np.ndarray:
    """Each column's first input."""
    return np.cumsum([0, *np.maximum(layout, 1)])[:-1]


def owners(layout: Layout) -> np.ndarray:
    """Each input's column."""
    return np.repeat(np.arange(len(layout)), np.maximum(layout, 1))


def pairs_among(is_held: np.ndarray, sizes: np.ndarray) -> tuple[Pair, ...]:
    """`is_held` says which indicators some row has, and `sizes` how many of them, in turn, belong to each column."""
    columns = np.split(is_held, np.cumsum(sizes)[:-1])
    held = (start + np.flatnonzero(column) for start, column in zip(np.cumsum(sizes) - sizes, columns, strict=True))
    return tuple((int(each[0]), int(each[1])) for each in held if len(each) == 2)


def merge_pairs(x: np.ndarray, origin: np.ndarray, pairs: Iterable[Pair]) -> None:
    """Turn each pair of indicators into one, as two categories have, in place. `x` is (..., input), less `origin`."""
    for first, second in pairs:
        neither = 1 - (x[..., first] + origin[first]) - (x[..., second] + origin[second])
        x[..., second] += NEITHER * neither
        x[..., first] = 0


def term_inputs(inputs: int, coded: Coded) -> np.ndarray:
    """The input of each of a line's terms, after the intercept. Each category of a coded input has a term."""
    terms = np.ones(inputs, int)
    for column, categories in coded:
        terms[column] = categories
    return np.repeat(np.arange(inputs), terms)
