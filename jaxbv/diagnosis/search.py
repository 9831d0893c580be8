"""Choose a grid for the data, and widen it until it holds the best model."""

from dataclasses import replace

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis.survey import Cell, Details, Survey, cross_validate
from jaxbv.diagnosis.tally import Tally
from jaxbv.grid.splits import Splits
from jaxbv.study import axes, widening
from jaxbv.study.problem import Models, Problem

LEAST_RIDGE = 1e-14  # times the mean weight
RUNGS_DOWN = 8
NEGLIGIBLE = 1e-4  # a relative gain that is not worth a wider grid
MANY_PARAMETERS = 250
PATIENCE = 10  # times the work of a default degree
_BY_CELL = ("train_error", "val_error", "val_square", "status", "grad_norm")


def survey(
    problem: Problem, splits: Splits, groups: np.ndarray | None, own: Models, lam: float
) -> tuple[Survey, Details]:
    """A grid chosen for the data, with the cell (`own`, `lam`) in it.

    If the family does not grow, `own` is the whole first axis.
    """
    values, lams = own.values, np.union1d(axes.lams(problem), lam)
    if own.family.grows:
        above = [degree for degree in (values[0] + 1, values[0] + 2) if axes.affordable(problem, int(degree))]
        values = np.concatenate([axes.models(problem).values, [max(values[0] - 1, 1)], values, above]).astype(int)
    if lam > 0 and lam in (lams[0], lams[-1]):  # a remedy needs somewhere to go
        lams = axes.widened(lams, upward=lam == lams[-1], rungs=2)
    models = Models(own.family, np.unique(values))
    patience = widening.COMFORT if problem.target.loss == SQUARED else 1
    return _searched(None, problem, splits, groups, models, lams, (own.values[0], lam), patience)


def further(found: Survey, details: Details) -> tuple[Survey, Details]:
    """The survey with the degrees that are worth a long wait only where there is much to gain."""
    sweep, (row, column) = found.sweep, found.own
    higher = _more_degrees(found, PATIENCE) if sweep.loss != "squared" else []
    if not higher:
        return found, details
    models = sweep.models._replace(values=np.union1d(sweep.models.values, higher).astype(int))
    own = (sweep.models.values[row], sweep.lams[column])
    return _searched((found, details), sweep.problem, sweep.splits, found.groups, models, sweep.lams, own, PATIENCE)


def _searched(
    earlier: tuple[Survey, Details] | None,
    problem: Problem,
    splits: Splits,
    groups: np.ndarray | None,
    models: Models,
    lams: np.ndarray,
    own: tuple[int, float],
    patience: float,
) -> tuple[Survey, Details]:
    """Widen from this grid. `own` is the value and λ of the model under diagnosis."""
    value, lam = own
    for _ in range(widening.MOST_ROUNDS):
        if earlier is None or len(models.values) > len(earlier[0].val):
            lams = _within_reach(problem, models, lams, lam)
        cell = (int(np.searchsorted(models.values, value)), int(np.searchsorted(lams, lam)))
        found, details = earlier = _adding_to(earlier, problem, splits, groups, models, lams, cell)
        if found.val[found.best] <= found.sweep.resolution:
            break
        higher, wider = _more_degrees(found, patience), _more_lams(found)
        if not higher and len(wider) == len(lams):
            break
        models, lams = models._replace(values=np.union1d(models.values, higher).astype(int)), wider
    return found, details


def _within_reach(problem: Problem, models: Models, lams: np.ndarray, lam: float) -> np.ndarray:
    """Without the smallest λ, where many terms all but separate the classes and a fit takes thousands of steps.

    The grid widens to them again if its edge is best.
    """
    parameters = int(problem.counts(models).max()) * max(problem.classes, 1)
    if problem.target.loss == SQUARED or problem.fitting.l1_ratio or parameters <= MANY_PARAMETERS:
        return lams
    rung_below = max(int(np.searchsorted(lams, min(lam, problem.data.w.mean()))) - 1, 0)
    return lams[rung_below:]


def _adding_to(
    earlier: tuple[Survey, Details] | None,
    problem: Problem,
    splits: Splits,
    groups: np.ndarray | None,
    models: Models,
    lams: np.ndarray,
    own: Cell,
) -> tuple[Survey, Details]:
    """The survey of this grid. Where it only adds higher degrees to an `earlier` one, only those are fitted."""
    known = 0 if earlier is None else len(earlier[0].val)
    if earlier is not None:
        before = earlier[0].sweep
        same_start = np.array_equal(before.models.values, models.values[:known]) and np.isin(lams, before.lams).all()
        known *= bool(same_start and known < len(models.values))
    new = models._replace(values=models.values[known:])
    tally = Tally.empty(problem, splits, groups, (len(new.values), len(lams)))
    more, more_details = cross_validate(tally, splits, groups, new, lams, (own[0] - known, own[1]))
    if earlier is None or not known:
        return more, more_details

    (found, details), columns = earlier, np.searchsorted(earlier[0].sweep.lams, lams)

    def joined(old: np.ndarray, added: np.ndarray) -> np.ndarray:
        return np.concatenate([old[:, columns], added])

    arrays = {name: joined(getattr(found.sweep, name), getattr(more.sweep, name)) for name in _BY_CELL}
    extras = {name: joined(old, (more.sweep.extras or {})[name]) for name, old in (found.sweep.extras or {}).items()}
    routes = tuple(sorted({*found.sweep.routes, *more.sweep.routes}))
    sweep = replace(more.sweep, models=models, extras=extras, routes=routes, **arrays)  # type: ignore[arg-type]
    tally = replace(tally, sums=joined(found.tally.sums, tally.sums))
    row_losses = joined(details.row_losses, more_details.row_losses)
    return Survey(sweep, groups, tally, own, found.predictions), Details(row_losses, {})


def _more_degrees(found: Survey, patience: float) -> list[int]:
    problem, models = found.sweep.problem, found.sweep.models
    if not models.family.grows:
        return []
    best, tried = int(models.values[found.best[0]]), set(models.values.tolist())
    # An odd or even signal gains only at every second degree, so look two ahead where that is cheap.
    ahead = [best + 1] if axes.affordable(problem, best + 1, widening.COMFORT, patience) else []
    ahead += [best + 2] if axes.affordable(problem, best + 2) else []
    if not tried.issuperset(ahead):
        ahead += [degree for degree in range(best + 3, best + best // 2 + 1) if axes.affordable(problem, degree)]
    return sorted({*ahead, max(best - 1, 1)} - tried)


def _more_lams(found: Survey) -> np.ndarray:
    lams, (row, column) = found.sweep.lams, found.best
    val, least = found.val[row], int(np.argmax(found.sweep.lams > 0))

    def still_falling(edge: int, inner: int) -> bool:
        return bool(abs(val[inner] - val[edge]) > NEGLIGIBLE * val[edge] + found.sweep.resolution)

    if column == len(lams) - 1 and still_falling(-1, -2):
        return axes.widened(lams, upward=True, rungs=widening.RUNGS)
    lowest = (LEAST_RIDGE if found.sweep.loss == "squared" else widening.LEAST_LAM) * found.sweep.problem.data.w.mean()
    if column <= least and lams[least] > lowest and still_falling(column, column + 1):
        return axes.widened(lams, upward=False, rungs=RUNGS_DOWN)
    return lams
