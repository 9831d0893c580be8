"""How the user's columns lie in the matrix of inputs."""

# One entry for each of the user's columns: 0 for a number, or how many indicators a category became.
Layout = tuple[int, ...]
NEITHER = 0.5  # the one indicator of two categories, for a row that is in neither


def count_inputs(layout: Layout) -> int:
    return layout.count(0) + sum(layout)
