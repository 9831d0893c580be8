"""How the user's columns lie in the matrix of inputs."""

import numpy as np

# One entry for each of the user's columns: 0 for a number or a code, or how many indicators a category became.
Layout = tuple[int, ...]
# A column of many categories is one input, which holds each row's code: from 0, or -1 for a new value.
Coded = tuple[tuple[int, int], ...]  # each such input, and its number of categories
NEITHER = 0.5  # the one indicator of two categories, for a row that is in neither


def count_inputs(layout: Layout) -> int:
    return layout.count(0) + sum(layout)


def term_inputs(inputs: int, coded: Coded) -> np.ndarray:
    """The input of each of a line's terms, after the intercept. Each category of a coded input has a term."""
    terms = np.ones(inputs, int)
    for column, categories in coded:
        terms[column] = categories
    return np.repeat(np.arange(inputs), terms)
