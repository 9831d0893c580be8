"""Try the changes to the user's model that lie off its grid: other columns, the lasso, steps and parameters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.diagnosis.case import MANY_COLUMNS, Case
from jaxbv.diagnosis.measuring.cross_validation import cross_validate
from jaxbv.diagnosis.measuring.extrapolation import SMALL_DESIGN
from jaxbv.diagnosis.measuring.few_folds import ENOUGH_UNITS, MOST_FOLDS, on_few_folds
from jaxbv.diagnosis.measuring.parameters import try_parameters
from jaxbv.diagnosis.remedies import Change, Trial
from jaxbv.diagnosis.table import Candidate, Table
from jaxbv.diagnosis.thresholds import NOTABLE
from jaxbv.models import linear
from jaxbv.models.family import STEP_FACTOR, STEPS, Models
from jaxbv.models.lams import ladder
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.sweeps.running import run

RANKING_LAM = 0.1  # times the rows' weight: too much for a wild fit
TRIES = 7  # of numbers of columns to keep, and of rungs of the lasso's λ
FEWEST_TERMS = 5  # for the lasso

Tried = Iterator[tuple[str, Change, Table | None]]


def try_changes(own: Candidate, variance: float) -> list[Trial]:
    case = on_few_folds(own.case)
    # On folds of its own making, a change is compared with the user's model on those same folds.
    is_redrawn = len(own.case.splits) > MOST_FOLDS or own.case.splits.repeats > 1
    alike = cross_validate(case, own.models, own.lam).own if is_redrawn else own
    tried = [*_fewer_columns(case, own, variance), *_extra_columns(case), *_lasso(case, own, variance), *_steps(case)]
    tried += [(action, Change(params=changes), table) for action, changes, table in try_parameters(case, alike)]

    def best(table: Table | None) -> Candidate | None:
        return table.comparable_with(own.val_error, alike.losses).best if table and table.usable.any() else None

    return [Trial(action, change, best(table)) for action, change, table in tried]


def _fewer_columns(case: Case, own: Candidate, variance: float) -> Tried:
    """Each fold drops the columns that are weakest on its own training rows."""
    sources = case.problem.encoder.sources
    names = list(dict.fromkeys(sources))
    if len(names) == 1 or not own.table.family.can_drop_columns(case.problem):
        return
    owners = np.array([names.index(source) for source in sources])  # (input,)
    rank = _column_ranks(case, own.models, owners)
    counts = np.union1d(np.geomspace(1, len(names), TRIES).round().astype(int), len(names) - 1)[-2::-1]
    if case.problem.rows > ENOUGH_UNITS and variance < own.negligible:  # which is all that fewer could gain
        counts = counts[:1]
    elif len(names) > MANY_COLUMNS:  # dropping just one takes the longest, and gains the least
        counts = counts[1:]
    tried = {count: cross_validate(case, own.models, own.lam, (rank < count)[:, owners]) for count in counts.tolist()}
    count = min(tried, key=lambda count: tried[count].val.item() if tried[count].usable.all() else np.inf)

    ranked = tuple(names[column] for column in np.argsort(rank.mean(0), kind="stable"))
    change = Change(kept=ranked[:count], dropped=ranked[count:])
    yield "fewer_features", change, replace(tried[count], dropped=change.dropped)


def _column_ranks(case: Case, models: Models, owners: np.ndarray) -> np.ndarray:
    """(fold, column): 0 for the column with the largest coefficients on that fold's own training rows."""
    problem, splits = case.problem.in_family(POLYNOMIALS.name, POLYNOMIALS.takes), case.splits
    models = Models(POLYNOMIALS, np.array([models.setting("degree")]))  # any other model goes by the line
    theta = run(problem, splits, models, np.array([RANKING_LAM * problem.data.w.sum()]), keep_theta=True).theta
    assert theta is not None
    strength = (theta[0, 0, 0] ** 2).reshape(len(splits), theta.shape[4], -1).sum(-1)  # (fold, term)
    terms = POLYNOMIALS.monomials(models.top, problem.encoder.layout)
    by_column = np.zeros((len(splits), owners.max() + 1))
    for term, inputs in enumerate(terms.products[: strength.shape[1]]):
        by_column[:, np.unique(owners[list(inputs)])] += strength[:, [term]]
    return np.argsort(np.argsort(-by_column, axis=1), axis=1)


def _extra_columns(case: Case) -> Tried:
    if case.extended is not None:
        added = tuple(dict.fromkeys(case.extended.encoder.names[len(case.problem.encoder.names) :]))
        lam = case.lam or case.models.family.usual_lam(case.extended) * case.extended.encoder.has_sparse_terms
        table = cross_validate(replace(case, problem=case.extended), case.models, lam)
        yield "more_features", Change(added=added or ("extra_features",)), table


def _steps(case: Case) -> Tried:
    if STEPS in case.models.family.others:
        now = case.problem.fitting.optax_steps
        for action, steps in (("more_steps", now * STEP_FACTOR), ("fewer_steps", now // STEP_FACTOR)):
            if steps:
                yield action, Change(steps=steps), cross_validate(_with(case, steps=steps), case.models, case.lam)


def _lasso(case: Case, own: Candidate, variance: float) -> Tried:
    """The model's own terms along the lasso's path. It removes only variance, and takes seconds to compile."""
    problem, y, w = case.problem, case.problem.data.y, case.problem.data.w
    if not own.table.has_monomials or problem.fitting.l1_ratio or not problem.fitting.scale:
        return
    terms = int(linear.counts(problem, own.models)[0])
    is_cheap = problem.rows * terms * max(problem.classes, 1) <= SMALL_DESIGN
    # Where a smaller λ gains more than the variance, the lasso would gain by its weaker penalty, and not by selecting.
    row, column = own.cell
    by_smaller_lam = own.val_error - np.fmin.reduce(own.table.val[row, : column + 1])
    if terms <= FEWEST_TERMS or not is_cheap or not variance > max(NOTABLE * own.val_error, by_smaller_lam):
        return
    # A standardised term's slope is at most y's spread, so no term is in use above the largest λ.
    spread = 1 / 2 if problem.target.classes is not None else np.sqrt(np.cov(y, aweights=w, ddof=0))
    top = round(2 * np.log10(w.sum() * spread)) - 1
    rungs = ladder(top - TRIES + 1, top)
    lasso = _with(case, l1_ratio=1.0, solver="auto", steps=None)
    table = cross_validate(lasso, own.models, np.union1d(rungs, 2 * rungs[:-1]))
    if table.usable.any():
        in_use = float(table.best.kept("terms_in_use").mean())
        yield "fewer_features", Change(lam=table.best.lam, terms_in_use=in_use), table


def _with(case: Case, **options: Any) -> Case:
    return replace(case, problem=replace(case.problem, fitting=replace(case.problem.fitting, **options)))
