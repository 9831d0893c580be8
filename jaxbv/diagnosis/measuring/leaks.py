"""The error without the columns that look like leaks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jaxbv.data import leaks as search
from jaxbv.data.rows import Rows
from jaxbv.diagnosis.cautions import Leak
from jaxbv.diagnosis.measuring.cross_validation import cross_validate
from jaxbv.diagnosis.measuring.few_folds import on_few_folds
from jaxbv.diagnosis.table import Candidate


def leaks(winner: Candidate) -> Iterator[Leak]:
    """The winner's λ suited the leak, so it is chosen again."""
    case, family = on_few_folds(winner.case), winner.table.family
    problem, owners = case.problem, family.column_names(winner.case.problem)
    if not (clues := search.find(problem, owners)):
        return
    # A flag that several columns share has no owner, but it is the leak where the gaps are.
    names = (
        [owner or source for owner, source in zip(owners, problem.encoder.sources, strict=True)]
        if "" in owners
        else owners
    )
    is_leak = np.isin(names, [clue.column for clue in clues])

    def blanked(rows: Rows) -> Rows:
        first_row = problem.data.source.subset(np.zeros(len(rows), int))
        return rows.with_source(family.with_columns_of(first_row, rows.source, is_leak))

    without = replace(
        problem, data=blanked(problem.data), validation=problem.validation and blanked(problem.validation)
    )
    table = cross_validate(replace(case, problem=without), winner.models, winner.table.grid.lams)
    yield Leak(tuple(clues), table.best.val_error if table.usable.any() else np.nan)
