"""Widen a grid of jaxbv's own choosing while its best cell lies on an edge. No cell is fitted twice."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.data import limits
from jaxbv.models import linear
from jaxbv.models.family import Models
from jaxbv.models.lams import widened_lams
from jaxbv.models.linear import linear_job
from jaxbv.sweeps.errors import SweepErrors

MOST_ROUNDS = 6
CLEAR_GAIN, ANY_GAIN = 0.02, 1e-4  # of the error
EXTRA_BUDGET = 3  # a degree that promises a gain may have this many times the parameters and work of a default one
RUNGS_UP, RUNGS_DOWN = 6, 8
LEAST_LAM, LEAST_RIDGE = 1e-7, 1e-14  # times the mean weight. The second is for squared loss
BY_CELL = ("train_error", "val_error", "val_square", "status", "grad_norm", "theta", "scores", "extras")

GridFitter = Callable[[Models, np.ndarray], SweepErrors]
Proposer = Callable[[SweepErrors], tuple[Models, np.ndarray]]  # gives the axes to have next


class Rule(NamedTuple):
    degrees: bool = True  # whether that axis may widen
    lams: bool = True
    needs_clear_gain: bool = True  # of the edge over the cells inside it
    work_factor: float = EXTRA_BUDGET  # for the work of the next degree


def widened(sweep: SweepErrors, fit: GridFitter, propose: Proposer) -> SweepErrors:
    for _ in range(MOST_ROUNDS):
        models, lams = propose(sweep)
        is_new_model, is_new_lam = ~np.isin(models.values, sweep.models.values), ~np.isin(lams, sweep.lams)
        if not (is_new_model.any() or is_new_lam.any()):
            break
        if is_new_lam.any():
            sweep = _joined(sweep, fit(sweep.models, lams[is_new_lam]), axis=1)
        sweep = _taken(sweep, _places(sweep.lams, lams), axis=1)
        if is_new_model.any():
            sweep = _joined(sweep, fit(models._replace(values=models.values[is_new_model]), lams), axis=0)
            sweep = _taken(sweep, _places(sweep.models.values, models.values), axis=0)
    return sweep


def wider_axes(sweep: SweepErrors, rule: Rule) -> tuple[Models, np.ndarray]:
    """The degrees and λ to have next. An axis that widens rises."""
    unchanged = sweep.models, sweep.lams
    if sweep.failed[..., np.argmax(sweep.sizes)].all() or not sweep.models.family.widens_lams:
        return unchanged
    if sweep.mean_val[sweep.best_index()] <= sweep.resolution:
        return unchanged
    values = _degrees(sweep, rule) if rule.degrees and sweep.models.family.grows else sweep.models.values
    lams = _lams(sweep, rule) if rule.lams and len(sweep.lams) > 1 else sweep.lams
    if len(values) * len(lams) * len(sweep.sizes) * len(sweep.splits) > limits.CELLS:
        return unchanged
    return sweep.models._replace(values=values), lams


def _best_beats(sweep: SweepErrors, other: tuple[Any, ...], rule: Rule) -> bool:
    """A clear gain is one that matters, and that exceeds the standard error of the difference."""
    row, column, size = sweep.best_index()
    error = sweep.mean_val[row, column, size]
    gain = sweep.mean_val[*other, size] - error
    if not rule.needs_clear_gain:
        return bool(abs(gain) > ANY_GAIN * error + sweep.resolution)
    se = sweep.standard_error(sweep.val_error[*other, size] - sweep.val_error[row, column, size])
    return bool(gain > max(se, CLEAR_GAIN * abs(error), sweep.resolution))


def _degrees(sweep: SweepErrors, rule: Rule) -> np.ndarray:
    problem, degrees, (row, _, size) = sweep.problem, sweep.degrees, sweep.best_index()
    # An odd or even signal gains only at every second degree, so the edge is two degrees wide.
    inside = np.where(sweep.failed, np.inf, sweep.mean_val)[: max(len(degrees) - 2, 1), :, size]
    if rule.needs_clear_gain and not _best_beats(sweep, np.unravel_index(np.argmin(inside), inside.shape), rule):
        return degrees
    affords = sweep.models.family.affords
    best, allowance = int(degrees[row]), EXTRA_BUDGET if rule.needs_clear_gain else 1
    ahead = [best + 1] if affords(problem, best + 1, EXTRA_BUDGET, rule.work_factor) else []
    ahead += [best + 2] if affords(problem, best + 2, allowance) else []
    if not np.isin(ahead, degrees).all():
        further = range(best + 3, best + best // 2 + 1)
        ahead += [degree for degree in further if affords(problem, degree, allowance)]
    return np.union1d(degrees, [max(best - 1, 1), *ahead])


def _lams(sweep: SweepErrors, rule: Rule) -> np.ndarray:
    problem, lams, (row, column, _) = sweep.problem, sweep.lams, sweep.best_index()
    if _starts_too_low(sweep) or (column == len(lams) - 1 and _best_beats(sweep, (row, column - 1), rule)):
        return widened_lams(lams, upward=True, rungs=RUNGS_UP)
    first_positive = int(np.argmax(lams > 0))
    least = (LEAST_RIDGE if problem.target.loss == SQUARED else LEAST_LAM) * problem.data.w.mean()
    is_at_edge = column <= first_positive < len(lams) - 1 and lams[first_positive] > least
    if is_at_edge and _best_beats(sweep, (row, column + 1), rule):
        return widened_lams(lams, upward=False, rungs=RUNGS_DOWN)
    return lams


def _starts_too_low(sweep: SweepErrors) -> bool:
    """Whether some subset has a penalised term in use at the largest λ, as one with little signal can by chance."""
    problem = sweep.problem
    if sweep.terms_in_use is None or not problem.fitting.l1_ratio:
        return False
    penalty = linear_job(problem, sweep.models, sweep.lams, sweep.splits).penalty
    assert penalty is not None
    free = np.cumsum(penalty.is_free)[linear.counts(problem, sweep.models, sweep.splits) - 1] - 1  # (model,)
    return bool(((sweep.terms_in_use[:, -1] > free[:, None, None]) & sweep.converged[:, -1]).any())


def _places(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.arange(len(values)) if np.array_equal(values, wanted) else np.argmax(wanted[:, None] == values, axis=1)


def _taken(sweep: SweepErrors, places: np.ndarray, axis: int) -> SweepErrors:
    """Along the axis of models or of λ."""
    return _combined(lambda array: array.take(places, axis), [sweep], axis)


def _joined(first: SweepErrors, second: SweepErrors, axis: int) -> SweepErrors:
    def join(*arrays: np.ndarray) -> np.ndarray:
        # A lower degree's θ has fewer terms, and those that it lacks are 0.
        shape = np.max([array.shape for array in arrays], axis=0)
        padding = [np.where(np.arange(len(shape)) == axis, 0, shape - array.shape) for array in arrays]
        return np.concatenate([np.pad(a, [(0, n) for n in pad]) for a, pad in zip(arrays, padding, strict=True)], axis)

    return replace(_combined(join, [first, second], axis), routes=tuple(sorted({*first.routes, *second.routes})))


def _combined(combine: Callable[..., np.ndarray], sweeps: list[SweepErrors], axis: int) -> SweepErrors:
    """A sweep whose every array by cell, and whose axis, is `combine` of those of `sweeps`."""

    def of(values: list[Any]) -> Any:
        if isinstance(values[0], dict):
            return {name: of([each[name] for each in values]) for name in values[0]}
        return None if values[0] is None else combine(*values)

    changes = {name: of([getattr(sweep, name) for sweep in sweeps]) for name in BY_CELL}
    if axis == 0:
        changes["models"] = sweeps[0].models._replace(values=combine(*(sweep.models.values for sweep in sweeps)))
    else:
        changes["lams"] = combine(*(sweep.lams[None] for sweep in sweeps))[0]
    return replace(sweeps[0], **changes)
