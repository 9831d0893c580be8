"""Columns that carry the same information: twins, such as an area in two units, and ready-made indicators."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.ranks import midranks
from jaxbv.runtime.chunks import ceil_div

SAMPLED_ROWS = 2000
MOST_COLUMNS = 200  # of more, only those most correlated with y are measured
TWINS = 0.95  # rank correlation
ROWS_A_VALUE = 2  # at least, on average: any two columns without repeats match one to one
EXPECTED_OVERLAPS = 5  # of independent flags, so that to have none is no chance

Group = tuple[str, ...]  # the user's columns, in their order
Columns = dict[str, np.ndarray]  # by name: (row, input), without the flag of gaps


def column_groups(problem: Problem) -> list[Group]:
    """Each measured column, in one group. Most groups have just the one column."""
    encoder, names = problem.encoder, measured_columns(problem)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(problem.data.w))[:SAMPLED_ROWS]
    columns = {name: problem.data.source.take(rows, encoder.value_inputs([name])) for name in names}
    varying = {name: values for name, values in columns.items() if np.ptp(values, axis=0).any()}

    group_of: dict[str, Group] = {name: (name,) for name in names}
    for alike in (*_correlated(varying), *_recoded(varying), *_indicator_runs(varying)):
        members = {member for name in alike for member in group_of[name]}
        group_of |= dict.fromkeys(members, tuple(name for name in names if name in members))
    return list(dict.fromkeys(group_of.values()))


def measured_columns(problem: Problem) -> list[str]:
    """The user's columns or, of very many, those most correlated with y. They keep their order."""
    sources = problem.encoder.sources
    names = list(dict.fromkeys(sources)) if problem.data.source.can_be_dense else []  # measuring takes dense rows
    if len(names) <= MOST_COLUMNS:
        return names
    rows = slice(None, None, ceil_div(problem.rows, SAMPLED_ROWS))
    X, y = problem.data.source.take(rows), problem.data.y[rows]
    targets = y[None] if problem.target.classes is None else np.unique(y)[:, None] == y
    X = X - X.mean(0)
    strength = np.abs(targets @ X).max(0) / np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny)
    strongest = set(list(dict.fromkeys(sources[j] for j in np.argsort(-strength)))[:MOST_COLUMNS])
    return [name for name in names if name in strongest]


def are_indicators(X: np.ndarray) -> bool:
    """Whether there are several inputs, all 0 or 1, and no row has more than one 1."""
    return bool(X.shape[1] > 1 and np.isin(X, (0, 1)).all() and X.sum(1).max() <= 1)


def _correlated(columns: Columns) -> Iterator[Group]:
    """Pairs of numbers that rise and fall together."""
    names = [name for name, values in columns.items() if values.shape[1] == 1]
    if len(names) > 1:
        correlation = np.corrcoef([midranks(columns[name][:, 0]) for name in names])
        for first, second in np.argwhere(np.triu(np.abs(correlation) >= TWINS, 1)):
            yield names[first], names[second]


def _recoded(columns: Columns) -> Iterator[Group]:
    """Columns whose values match one to one, such as a region's name and its number."""
    by_partition: dict[bytes, Group] = {}
    for name, values in columns.items():
        codes = values @ np.arange(1, values.shape[1] + 1)
        _, first_rows, which = np.unique(codes, return_index=True, return_inverse=True)
        if len(codes) >= ROWS_A_VALUE * len(first_rows):
            partition = first_rows[which].tobytes()
            by_partition[partition] = (*by_partition.get(partition, ()), name)
    yield from by_partition.values()


def _indicator_runs(columns: Columns) -> Iterator[Group]:
    """Neighbouring columns of 0 and 1 that are never 1 together, as one-hot encoding leaves them."""
    runs: list[Columns] = [{}]
    for name, values in columns.items():
        is_flag = values.shape[1] == 1 and np.isin(values, (0, 1)).all()
        if not (is_flag and are_indicators(np.hstack([*runs[-1].values(), values]))):
            runs.append({})
        if is_flag:
            runs[-1][name] = values
    for run in runs:
        ones = [(values.sum(), values.mean()) for values in run.values()]
        if sum(count * share for (count, _), (_, share) in combinations(ones, 2)) >= EXPECTED_OVERLAPS:
            yield tuple(run)
