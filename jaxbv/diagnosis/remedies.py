"""The remedies, each measured by trying it on the folds that the model was judged on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jaxbv.diagnosis import lasso_trial, rivals, signal
from jaxbv.diagnosis.forecast import Forecaster
from jaxbv.diagnosis.rivals import Contender
from jaxbv.diagnosis.survey import Z_90, Cell, Survey
from jaxbv.diagnosis.tally import Tally
from jaxbv.features.polynomial import POLYNOMIALS
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.inputs.options import Splitting
from jaxbv.solvers.solution import Status
from jaxbv.study import folds
from jaxbv.study.problem import Models, Problem
from jaxbv.study.running import run

WORTHWHILE = 0.01  # of the error
MOST_FOLDS, LIGHT_FOLDS = 50, 10
RANKING_LAM = 0.1  # times the rows' weight: too much for a wild fit
COLUMN_COUNTS = 8  # how many numbers of columns to try keeping
MOST_RELATIVE_SPREAD = 1.5  # of a forecast's gain


class Change(NamedTuple):
    """What was tried. What is not named stayed as it was."""

    degree: int | None = None
    lam: float | None = None
    kept: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    family: str | None = None
    terms_in_use: float | None = None  # by the lasso, at `lam`
    width: int | None = None
    steps: int | None = None


@dataclass(frozen=True)
class Effect:
    """`gain` is the fall in validation error and `se` its standard error; None where they could not be measured."""

    action: str
    state: Literal["measured", "no room", "not tried", "failed"]
    change: Change = Change()
    gain: float | None = None
    se: float | None = None
    helps: bool | None = None  # None where the data cannot tell
    before: float | None = None  # the error that the gain is taken from


def measure(
    forecaster: Forecaster, splits: Splits, extended: Problem | None, flexible: Contender | None
) -> list[Effect]:
    """Best first. `extended` is the problem with the user's extra features, and `flexible` the best rival."""
    survey = forecaster.survey
    row, column = survey.own
    rows, columns = np.indices(survey.val.shape)
    same_lam = columns == column
    fewer = [in_grid(survey, "fewer_features", same_lam & (rows < row))]
    fewer.append(fewer_columns(survey, splits))
    if (lasso := lasso_trial.tried(survey, forecaster.parts, splits)) is not None:
        fewer.append(_lasso(survey, lasso))
    best_of_fewer = max(fewer, key=lambda effect: -np.inf if effect.se is None else effect.gain or 0)
    higher_degree = _higher_degree(survey, same_lam & (rows > row))
    return best_first([*for_any_model(forecaster, splits, extended, flexible), best_of_fewer, higher_degree])


def for_any_model(
    forecaster: Forecaster, splits: Splits, extended: Problem | None, flexible: Contender | None
) -> list[Effect]:
    survey = forecaster.survey
    (row, column), (rows, columns) = survey.own, np.indices(survey.val.shape)
    return [
        _more_rows(survey, forecaster),
        in_grid(survey, "higher_lam", (rows == row) & (columns > column)),
        _more_features(survey, extended, splits),
        in_grid(survey, "lower_lam", (rows == row) & (columns < column)),
        _flexible_model(survey, flexible),
    ]


def best_first(effects: list[Effect]) -> list[Effect]:
    return sorted(effects, key=lambda effect: np.inf if effect.gain is None else -effect.gain)


def light_splits(survey: Survey, seed: int | None) -> Splits:
    """The survey's folds, or a few in place of very many, for the side measurements."""
    splits = survey.sweep.splits
    if len(splits) <= MOST_FOLDS:
        return splits
    if splits.kind in ("loo", "folds", "folds of whole groups") and len(splits) > LIGHT_FOLDS * splits.repeats:
        return folds.make(survey.sweep.problem, Splitting(cv=LIGHT_FOLDS, groups=survey.groups, seed=seed))
    return Splits(splits[:MOST_FOLDS], min(splits.repeats, MOST_FOLDS), splits.kind)


def negligible(survey: Survey) -> float:
    """A change in the error that is not worth having."""
    return float(WORTHWHILE * survey.val[survey.own] + survey.sweep.resolution)


def measured(survey: Survey, action: str, change: Change, gain: float, se: float, before: Cell | None = None) -> Effect:
    error = float(survey.val[before or survey.own])
    if not np.isfinite(gain):
        return Effect(action, "failed", change)
    if gain <= negligible(survey):
        return Effect(action, "measured", change, gain, se, False, error)
    # A few huge errors make the gain uncertain in size, but not in sign.
    sure = gain > signal.SURE * se or gain > error / 2
    return Effect(action, "measured", change, gain, se, True if sure else None, error)


def in_grid(survey: Survey, action: str, cells: np.ndarray) -> Effect:
    if not cells.any():
        return Effect(action, "no room", gain=0.0, helps=False)
    if not (cells & survey.usable).any():
        return Effect(action, "failed")
    row, column = cell = survey.lowest(survey.val, cells)
    sweep = survey.sweep
    change = Change(lam=float(sweep.lams[column])) if row == survey.own[0] else Change(degree=int(sweep.degrees[row]))
    return measured(survey, action, change, *survey.gain(cell))


def _higher_degree(survey: Survey, cells: np.ndarray) -> Effect:
    if not cells.any():
        return Effect("higher_degree", "not tried")
    alone = in_grid(survey, "higher_degree", cells)
    row, column = survey.best
    if alone.helps or row <= survey.own[0] or column == survey.own[1]:
        return alone
    # More terms often pay only with a λ to match, so credit them with what they add to the best λ alone.
    tuned = survey.lowest(survey.val, np.indices(cells.shape)[0] == survey.own[0])
    gain, se = survey.tally.mean(survey.tally.sums[tuned] - survey.tally.sums[survey.best])
    change = Change(degree=int(survey.sweep.degrees[row]), lam=float(survey.sweep.lams[column]))
    together = measured(survey, "higher_degree", change, gain, se, tuned)
    return alone if together.helps is False or gain < (alone.gain or 0) else together


def _more_rows(survey: Survey, forecaster: Forecaster) -> Effect:
    parts, val = forecaster.parts, survey.val[survey.own]
    gain = val - forecaster(2 * parts.rows).error
    # The gain is mostly variance, a sum of squares with the model's degrees of freedom.
    relative_spread = min(np.sqrt(2 / max(parts.freedom[survey.own], 1)), MOST_RELATIVE_SPREAD)
    return measured(survey, "more_rows", Change(), float(gain), float(abs(gain) * relative_spread / Z_90))


def _flexible_model(survey: Survey, flexible: Contender | None) -> Effect:
    if flexible is None:
        return Effect("flexible_model", "not tried")
    choice = flexible.survey.sweep.choice(*flexible.cell)
    change = Change(family=choice.family, lam=choice.lam)
    return measured(survey, "flexible_model", change, *rivals.gain(Contender(survey, survey.own), flexible))


def _lasso(survey: Survey, lasso: Survey) -> Effect:
    assert lasso.sweep.terms_in_use is not None
    change = Change(
        lam=float(lasso.sweep.lams[lasso.best[1]]), terms_in_use=float(lasso.sweep.terms_in_use[lasso.best].mean())
    )
    return measured(
        survey, "fewer_features", change, *rivals.gain(Contender(survey, survey.own), rivals.best_of(lasso))
    )


def _losses(survey: Survey, problem: Problem, splits: Splits, kept: np.ndarray) -> Tally:
    """The model's losses with each of `kept`, (choice, fold, input), as the inputs that a fold may use."""
    sweep, count = survey.sweep, len(splits)
    tally = Tally.empty(problem, splits, survey.groups, (len(kept),))

    def observe(scored: Scored) -> None:
        choice, fold = divmod(scored.fold, count)
        tally.add((choice,), splits.val(fold), scored.losses[0, 0])

    repeated = Splits([*splits] * len(kept), kind=splits.kind)
    model, lam = sweep.models.one(survey.own[0]), sweep.lams[[survey.own[1]]]
    tried = run(problem, repeated, model, lam, observer=observe, columns=kept.reshape(len(repeated), -1))
    failed = tried.status.reshape(len(kept), count).max(1) > Status.CONVERGED
    tally.sums[1:][failed[1:]] = np.nan
    return tally


def _column_ranks(problem: Problem, models: Models, splits: Splits) -> np.ndarray:
    """(fold, column): 0 for the column with the largest coefficients on that fold's own training rows."""
    models = Models(POLYNOMIALS, np.array([models.family.degree(models.top)]))  # any other model goes by the line
    steady = np.array([RANKING_LAM * problem.data.w.sum()])
    theta = run(problem.in_family(POLYNOMIALS), splits, models, steady, keep_theta=True).theta
    terms = models.family.monomials(models.top, problem.encoder.layout)
    assert theta is not None and terms is not None
    strength = (theta[0, 0, 0] ** 2).reshape(len(splits), theta.shape[4], -1).sum(-1)  # (fold, term)
    importance, owners = np.zeros((len(splits), len(problem.encoder.names))), problem.encoder.owners
    for term, inputs in enumerate(terms.products[: strength.shape[1]]):
        importance[:, np.unique(owners[list(inputs)])] += strength[:, [term]]
    return np.argsort(np.argsort(-importance, axis=1), axis=1)


def fewer_columns(survey: Survey, splits: Splits) -> Effect:
    problem = survey.sweep.problem
    if len(problem.encoder.names) == 1:
        return Effect("fewer_features", "no room", gain=0.0, helps=False)
    rank, total = _column_ranks(problem, survey.sweep.models.one(survey.own[0]), splits), len(problem.encoder.names)
    counts = np.unique(np.append(np.geomspace(1, total, COLUMN_COUNTS).round(), total - 1).astype(int))[::-1]
    tally = _losses(survey, problem, splits, (rank < counts[:, None, None])[..., problem.encoder.owners])
    best = 1 + int(np.argmin(np.nan_to_num(tally.sums[1:].sum(1), nan=np.inf)))
    names = tuple(problem.encoder.names[j] for j in np.argsort(rank.mean(0), kind="stable"))
    change = Change(kept=names[: counts[best]], dropped=names[counts[best] :])
    return measured(survey, "fewer_features", change, *tally.mean(tally.sums[0] - tally.sums[best]))


def _more_features(survey: Survey, extended: Problem | None, splits: Splits) -> Effect:
    if extended is None:
        return Effect("more_features", "not tried")
    encoder = survey.sweep.problem.encoder
    kept = np.ones((2, len(splits), len(extended.varies)), bool)
    kept[0, :, len(encoder.owners) :] = False
    tally = _losses(survey, extended, splits, kept)
    change = Change(added=extended.encoder.names[len(encoder.names) :])
    return measured(survey, "more_features", change, *tally.mean(tally.sums[0] - tally.sums[1]))
