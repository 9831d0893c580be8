"""Try the changes to the user's model that lie off its grid: other columns, the lasso, and other numbers of steps."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.diagnosis.bias_variance import BiasVariance
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cross_validation import Candidate, CVResult, cross_validate
from jaxbv.diagnosis.few_folds import MOST_FOLDS, on_few_folds
from jaxbv.diagnosis.paired import Losses
from jaxbv.models import linear
from jaxbv.models.estimator.family import Estimator
from jaxbv.models.family import STEPS, Models
from jaxbv.models.fitting import Choice
from jaxbv.models.lams import ladder
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.models.registry import family_of
from jaxbv.sweeps.running import run

RANKING_LAM = 0.1  # times the rows' weight: too much for a wild fit
COLUMN_COUNTS = 8  # how many numbers of columns to try keeping
MANY_ROWS = 5000  # on more, only one count is tried where there is no variance to remove
MANY_COLUMNS = 1000  # of more, dropping just one is not tried: it takes the longest, and gains the least
STEPS_FACTOR = 4

LEAST_VARIANCE = 0.10  # of the error. The lasso removes only variance, and its solver takes seconds to compile
FEWEST_TERMS, MOST_VALUES = 5, 500_000  # for the lasso: terms, and rows × terms
LASSO_RUNGS = 7  # of the ladder of λ


class Change(NamedTuple):
    """What was tried. What is not named stayed as it was."""

    degree: int | None = None
    lam: float | None = None
    kept: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    model: Choice | None = None  # of another family
    terms_in_use: float | None = None  # by the lasso, at `lam`
    width: int | None = None
    steps: int | None = None


class Trial(NamedTuple):
    action: str
    change: Change
    model: Candidate | None  # None if its fits failed

    @property
    def is_constant(self) -> bool:
        """Whether it is a lasso whose typical fit keeps no term."""
        return self.change.terms_in_use is not None and round(self.change.terms_in_use) == 0


def try_changes(parts: BiasVariance) -> list[Trial]:
    own = parts.cv.own
    case = on_few_folds(own.cv.case)
    # On folds of its own making, a change is compared with the user's model on those same folds.
    is_redrawn = len(own.cv.case.splits) > MOST_FOLDS or own.cv.case.splits.repeats > 1
    baseline = Losses(own.val_error, (_refitted(case, own) if is_redrawn else own.cv).own.losses.by_row)

    trials = [_fewer_columns(case, parts), _extra_columns(case, own), _lasso(case, parts), *_other_steps(case, own)]
    return [
        Trial(action, change, cv.comparable_with(baseline).best if cv.usable.any() else None)
        for action, change, cv in filter(None, trials)
    ]


def variants(trials: list[Trial]) -> list[Candidate]:
    """The models that take the user's own columns, and so could be the best model."""
    return [trial.model for trial in trials if trial.model and not (trial.change.added or trial.is_constant)]


def _refitted(case: Case, own: Candidate, columns: np.ndarray | None = None) -> CVResult:
    return cross_validate(case, own.models, np.array([own.lam]), columns)


def _fewer_columns(case: Case, parts: BiasVariance) -> tuple[str, Change, CVResult] | None:
    """Each fold drops the columns that are weakest on its own training rows."""
    own, encoder = parts.cv.own, case.problem.encoder
    names = list(dict.fromkeys(encoder.sources))
    if (
        len(names) == 1
        or isinstance(family_of(case.problem.fitting), Estimator)
        or (bool(case.problem.encoder.coded) or not case.problem.data.source.can_be_dense)
    ):
        return None
    owners = np.array([names.index(source) for source in encoder.sources])  # (input,)
    rank = _column_ranks(case, own.models, owners)
    counts = np.unique(np.append(np.geomspace(1, len(names), COLUMN_COUNTS).round(), len(names) - 1))[-2::-1].astype(
        int
    )
    if case.problem.rows > MANY_ROWS and parts.variance[own.cell] < own.negligible:  # all that fewer could gain
        counts = counts[:1]
    elif len(names) > MANY_COLUMNS:
        counts = counts[1:]
    tried = {count: _refitted(case, own, (rank < count)[:, owners]) for count in counts.tolist()}
    count = min(tried, key=lambda count: tried[count].val.item() if tried[count].usable.all() else np.inf)

    ranked = tuple(names[column] for column in np.argsort(rank.mean(0), kind="stable"))
    change = Change(kept=ranked[:count], dropped=ranked[count:])
    return "fewer_features", change, replace(tried[count], dropped=change.dropped)


def _column_ranks(case: Case, models: Models, owners: np.ndarray) -> np.ndarray:
    """(fold, column): 0 for the column with the largest coefficients on that fold's own training rows."""
    problem, splits = case.problem.in_family(POLYNOMIALS.name), case.splits
    models = Models(POLYNOMIALS, np.array([models.setting("degree")]))  # any other model goes by the line
    theta = run(problem, splits, models, np.array([RANKING_LAM * problem.data.w.sum()]), keep_theta=True).theta
    terms = models.family.monomials(models.top, problem.encoder.layout)
    assert theta is not None and terms is not None
    strength = (theta[0, 0, 0] ** 2).reshape(len(splits), theta.shape[4], -1).sum(-1)  # (fold, term)
    by_column = np.zeros((len(splits), owners.max() + 1))
    for term, inputs in enumerate(terms.products[: strength.shape[1]]):
        by_column[:, np.unique(owners[list(inputs)])] += strength[:, [term]]
    return np.argsort(np.argsort(-by_column, axis=1), axis=1)


def _extra_columns(case: Case, own: Candidate) -> tuple[str, Change, CVResult] | None:
    if case.extended is None:
        return None
    added = tuple(dict.fromkeys(case.extended.encoder.names[len(case.problem.encoder.names) :])) or ("extra_features",)
    return "more_features", Change(added=added), _refitted(replace(case, problem=case.extended), own)


def _other_steps(case: Case, own: Candidate) -> list[tuple[str, Change, CVResult]]:
    if STEPS not in family_of(case.problem.fitting).others:
        return []
    steps = case.problem.fitting.optax_steps
    return [
        (action, Change(steps=other), _refitted(_with_fitting(case, steps=other), own))
        for action, other in (("more_steps", steps * STEPS_FACTOR), ("fewer_steps", steps // STEPS_FACTOR))
        if other
    ]


def _lasso(case: Case, parts: BiasVariance) -> tuple[str, Change, CVResult] | None:
    """The model's own terms along the lasso's path. None where that is costly, or could gain little."""
    own, problem = parts.cv.own, case.problem
    if not own.models.family.grows or problem.fitting.l1_ratio or not problem.fitting.scale:
        return None
    terms = int(linear.counts(problem, own.models)[0])
    is_cheap = problem.rows * terms * max(problem.classes, 1) <= MOST_VALUES
    if terms <= FEWEST_TERMS or not is_cheap or not parts.variance[own.cell] > LEAST_VARIANCE * own.val_error:
        return None
    cv = cross_validate(_with_fitting(case, l1_ratio=1.0, solver="auto", steps=None), own.models, _lasso_lams(problem))
    if not cv.usable.any():
        return None
    assert cv.grid.terms_in_use is not None
    return "fewer_features", Change(lam=cv.best.lam, terms_in_use=float(cv.grid.terms_in_use[cv.best.cell].mean())), cv


def _lasso_lams(problem: Problem) -> np.ndarray:
    """A standardised term's slope is at most y's spread, so no term is in use above the largest."""
    y, w = problem.data.y, problem.data.w
    spread = 1 / 2 if problem.target.classes is not None else np.sqrt(np.cov(y, aweights=w, ddof=0))
    top = round(2 * np.log10(w.sum() * spread)) - 1
    return np.union1d(ladder(top - LASSO_RUNGS + 1, top), 2 * ladder(top - LASSO_RUNGS + 1, top - 1))


def _with_fitting(case: Case, **changes: Any) -> Case:
    return replace(case, problem=replace(case.problem, fitting=replace(case.problem.fitting, **changes)))
