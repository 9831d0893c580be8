"""Widen a grid of jaxbv's own choosing while its edge is clearly better than what lies next to it."""

import numpy as np

from jaxbv.study import axes, limits
from jaxbv.study.errors import SweepErrors
from jaxbv.study.problem import Models

MOST_ROUNDS = 6
CLEAR_GAIN = 0.02  # of the error
COMFORT = 3  # a degree that promises a gain is worth this many times the work of a default one
RUNGS = 6
LEAST_LAM = 1e-7  # times the mean weight


def wider_axes(sweep: SweepErrors, own_degrees: bool, own_lams: bool) -> tuple[Models, np.ndarray] | None:
    """The degrees and λ to try next, or None. Only the axes that jaxbv chose may change; those rise."""
    if sweep.failed[..., np.argmax(sweep.sizes)].all() or sweep.problem.fitting.model is not None:
        return None
    values = _degrees(sweep) if own_degrees else sweep.models.values
    lams = _lams(sweep) if own_lams else sweep.lams
    cells = len(values) * len(lams) * len(sweep.sizes) * len(sweep.splits)
    if cells == sweep.status.size or cells > limits.CELLS:
        return None
    return sweep.models._replace(values=values), lams


def _clearly_beats(sweep: SweepErrors, other: tuple[int, int]) -> bool:
    """Whether the best cell beats `other` by a gain that matters, and by a standard error of their difference."""
    row, column, size = sweep.best_index()
    gain = sweep.mean_val[*other, size] - sweep.mean_val[row, column, size]
    se = sweep.standard_error(sweep.val_error[*other, size] - sweep.val_error[row, column, size])
    return bool(gain > max(se, CLEAR_GAIN * abs(sweep.mean_val[row, column, size]), sweep.resolution))


def _degrees(sweep: SweepErrors) -> np.ndarray:
    degrees, (row, _, size) = sweep.degrees, sweep.best_index()
    # An odd or even signal gains only at every second degree, so the edge is two degrees wide.
    inner = max(len(degrees) - 2, 1)
    if row < inner:
        return degrees
    errors = np.where(sweep.failed, np.inf, sweep.mean_val)[:inner, :, size]
    rival_row, rival_column = np.unravel_index(np.argmin(errors), errors.shape)
    if not _clearly_beats(sweep, (int(rival_row), int(rival_column))):
        return degrees
    top = int(degrees[-1])
    higher = range(top + 1, top + max(2, top // 2) + 1)
    return np.array([*degrees, *(degree for degree in higher if axes.affordable(sweep.problem, degree, COMFORT))])


def _starts_too_low(sweep: SweepErrors) -> bool:
    """Whether some subset has a penalised term in use at the largest λ, as one with little signal can by chance."""
    problem = sweep.problem
    if sweep.terms_in_use is None or not problem.fitting.l1_ratio:
        return False
    penalty = problem.job(sweep.models, sweep.lams, sweep.splits).penalty
    assert penalty is not None
    free = np.cumsum(penalty.is_free)[problem.counts(sweep.models, sweep.splits) - 1] - 1  # (model,)
    return bool(((sweep.terms_in_use[:, -1] > free[:, None, None]) & sweep.converged[:, -1]).any())


def _lams(sweep: SweepErrors) -> np.ndarray:
    lams, (row, column, _) = sweep.lams, sweep.best_index()
    if _starts_too_low(sweep) or (column == len(lams) - 1 and _clearly_beats(sweep, (row, column - 1))):
        return axes.widened(lams, upward=True, rungs=RUNGS)
    lowest = int(np.argmax(lams > 0))
    room = lams[lowest] > LEAST_LAM * sweep.problem.data.w.mean()
    if column == lowest and room and _clearly_beats(sweep, (row, column + 1)):
        return axes.widened(lams, upward=False, rungs=RUNGS)
    return lams
