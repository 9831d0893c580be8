"""Which columns matter: the rise in validation error when a column's values are shuffled among the rows."""

from collections.abc import Sequence

import numpy as np

from jaxbv.diagnosis.case import MOST_SCORED
from jaxbv.diagnosis.columns.groups import MOST_COLUMNS, Group
from jaxbv.diagnosis.table import PREDICTORS, Candidate
from jaxbv.runtime.chunks import ceil_div

MOST_SHUFFLES = 5


def importance(model: Candidate, groups: Sequence[Group]) -> dict[str, float]:
    """Largest first. A group's columns are shuffled together, and each gets the group's figure.

    `model` has its predictors. Each fold's fit sees only rows that it was not trained on.
    """
    problem, splits, family = model.case.problem, model.case.splits, model.table.family
    source, y, w = problem.scored.source, problem.scored.y, problem.scored.w
    owners, group_of = family.column_names(problem), {name: group for group in groups for name in group}
    names = list(dict.fromkeys(filter(None, owners)))
    if len(names) <= MOST_COLUMNS:  # the model may take columns that jaxbv cannot encode, which are in no group
        groups = list(dict.fromkeys(group_of.get(name, (name,)) for name in names))
    groups = [group for group in groups if group[0] in names]
    if not groups:
        return {}
    scored = MOST_SCORED // len(groups)
    shuffles = int(np.clip(scored // splits.val_rows.sum(), 1, MOST_SHUFFLES))

    rng, rises, weight = np.random.default_rng(model.case.seed), np.zeros(len(groups)), 0.0
    for (_, val), predictor in zip(splits, model.kept(PREDICTORS), strict=True):
        rows = np.tile(rng.permutation(val[w[val] > 0])[: ceil_div(scored, len(splits))], shuffles)
        if not len(rows):
            continue
        X, donors = source.subset(rows), source.subset(rng.choice(np.flatnonzero(w), len(rows)))
        shuffled = (family.with_columns_of(donors, X, np.isin(owners, group)) for group in groups)
        linear = [family.predict(predictor, X), *(family.predict(predictor, each) for each in shuffled)]
        losses = problem.target.losses(np.stack(linear), y[rows]) @ w[rows]
        rises += losses[1:] - losses[0]
        weight += w[rows].sum()
    return {name: float(rises[j] / weight) for j in np.argsort(-rises, kind="stable") for name in groups[j]}
