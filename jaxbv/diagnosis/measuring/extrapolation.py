"""The error added by new rows that fall outside the inputs' range, where a high degree can run wild."""

from dataclasses import replace

import numpy as np

from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.diagnosis.case import HORIZON, Case
from jaxbv.diagnosis.measuring.few_folds import one_round
from jaxbv.diagnosis.table import Candidate
from jaxbv.grid.job import Scored
from jaxbv.grid.splits import Splits
from jaxbv.models import linear
from jaxbv.models.family import Models
from jaxbv.sweeps.running import run

SMALL_DESIGN = 500_000  # rows × terms that are cheap to refit
JACKKNIFE_SHARE = 1 / 3  # the jackknife errs high, and the folds' own outermost rows have shown some of its variance
TAIL = 8  # rows at each end of an input, whose spacing tells how far out the next row may fall
LONG = 4  # a tail is long where its end lies this many interquartile ranges from the median: 5.4 normal deviations
TREND_CORRELATION = 0.9  # of an input with time


def added_error(chosen: Candidate, line: Candidate) -> np.ndarray:
    """(model, lam). One new row in n falls past each end, and the folds' disagreement gives the variance there."""
    table, case, problem = chosen.table, one_round(chosen.case), chosen.case.problem
    X = problem.data.source.take(np.flatnonzero(problem.data.w))
    probes, is_far = _past_the_ends(X)
    if problem.target.classes is not None or case.is_time_ordered:
        probes, is_far = probes[is_far], is_far[is_far]
    later = _later_rows(X) if case.is_time_ordered else X[:0]
    # Every new row of a series lies past its end.
    chances = np.repeat([1 / len(X), 1], [len(probes), len(later)]) / TAIL
    probes, is_far = np.concatenate([probes, later]), np.pad(is_far, (0, len(later)))
    if not len(probes):
        return np.zeros_like(table.val)
    # A large model that is already behind is not worth refitting.
    models, small = table.grid.models, min(linear.MANY_PARAMETERS, SMALL_DESIGN // problem.rows)
    tried = (models.values <= chosen.models.top) | (linear.counts(problem, models) <= small)
    left_out = problem.rows - case.splits.train_rows.mean()
    with np.errstate(all="ignore"):
        by_fold = _predictions_at(probes, case, models._replace(values=models.values[tried]), table.grid.lams)
        mean, spread = by_fold.mean(0), by_fold.var(0).sum(2)
        variance = spread * (problem.rows - left_out) / left_out if left_out > 0 else 0 * spread
        # Far out on a long tail every fold can be wrong alike, so a departure from the line counts as a miss too,
        # scaled by the ratio of their errors.
        bend = ((mean - mean[line.cell]) ** 2).sum(2) * np.minimum(table.val[tried] / line.val_error, 1)[..., None]
        miss = np.sqrt(np.where(is_far, variance + bend, JACKKNIFE_SHARE * variance))
        # At even odds, log-odds that miss cost log cosh (miss / 2).
        losses = miss**2 / 2 if problem.target.classes is None else np.logaddexp(miss / 2, -miss / 2) - np.log(2)
    added = np.full(table.val.shape, np.inf)
    added[tried] = losses @ chances
    return added


def added_to(model: Candidate) -> float:
    """For one model, if it is a regression whose degree can run wild."""
    table = model.table
    if not (table.has_monomials and model.models.setting("degree") > 1 and model.case.problem.target.is_squared):
        return 0.0
    return float(added_error(model, table.lowest(table.val, (table.grid.degrees <= 1)[:, None]))[model.cell])


def _predictions_at(probes: np.ndarray, case: Case, models: Models, lams: np.ndarray) -> np.ndarray:
    """(fold, model, lam, output, probe)."""
    problem = case.problem
    found = np.zeros((len(case.splits), len(models.values), len(lams), max(problem.classes, 1), len(probes)))

    def observe(scored: Scored) -> None:
        found[scored.fold][scored.cells] = scored.linear.reshape(*scored.linear.shape[:2], *found.shape[3:])

    held = Rows(DenseRows(probes), np.full(len(probes), problem.data.y[0]), np.ones(len(probes)))
    pairs = [(train, np.arange(len(probes))) for train, _ in case.splits]
    run(replace(problem, validation=held), Splits(pairs), models, lams, observer=observe)
    return found


def _past_the_ends(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outermost rows, moved past each input's end, (probe, input); and which are on a long tail, (probe,)."""
    found, is_far = [X[:0]], []
    for j, column in enumerate(X.T if len(X) > 2 * TAIL else ()):
        order = np.argsort(column, kind="stable")
        lower, median, upper = np.quantile(column, [0.25, 0.5, 0.75])
        for outer in (order[: TAIL + 1], order[: -TAIL - 2 : -1]):
            if len(np.unique(column[outer])) <= 2:  # a few fixed values have no tail
                continue
            is_long = abs(column[outer[0]] - median) > LONG * (upper - lower)
            rows = X[outer[:-1]]
            rows[:, j] = median + _further(column[outer] - median, is_long)
            found.append(rows)
            is_far += [is_long] * TAIL
    return np.concatenate(found), np.array(is_far, bool)


def _further(reach: np.ndarray, is_long: bool) -> np.ndarray:
    """Quantiles of a distance from the median beyond these, which fall: on a power tail, or on an exponential one."""
    steps = -np.log((np.arange(TAIL) + 0.5) / TAIL)
    if not is_long:
        return reach[0] + np.mean(reach[:-1] - reach[-1]) * steps
    logs = np.log(np.abs(reach[reach != 0]))
    power = min(np.mean(logs[:-1] - logs[-1]), 1)  # Hill's estimate. Beyond 1 the input would have no mean
    return reach[0] * np.exp(power * steps)


def _later_rows(X: np.ndarray) -> np.ndarray:
    """For rows in time order: the last few, with each input that follows time carried on. Empty if none does."""
    time = np.linspace(-0.5, 0.5, len(X))
    rise = time @ X / (time @ time)  # over all the rows
    follows_time = np.abs(rise) * time.std() > TREND_CORRELATION * X.std(0)
    return X[-TAIL:] + HORIZON * rise * follows_time if follows_time.any() else X[:0]
