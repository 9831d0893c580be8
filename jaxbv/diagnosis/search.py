"""Choose a grid around the user's model, and widen it until it holds the best of that family."""

from functools import partial

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.diagnosis.case import Case
from jaxbv.diagnosis.cross_validation import CVResult, cross_validate
from jaxbv.models import linear
from jaxbv.models.family import STEPS, Models
from jaxbv.models.lams import widened_lams
from jaxbv.models.registry import family_of
from jaxbv.sweeps import axes, widening
from jaxbv.sweeps.errors import SweepErrors

MANY_PARAMETERS = 250
MANY_ROWS, HIGH_DEGREE = 2000, 6  # past both, a trifling gain is real but not worth a wider grid
LONG_PATIENCE = 10  # times the work of a default degree
RUNGS_PAST_OWN_LAM = 2

WIDTH_FACTOR = 4
AMPLE_WIDTH, LARGE_WIDTH = 16, 128  # the wider network has at least the first, and past the second only twice the units
NETWORK_LAM_FACTOR = 10


def search(case: Case) -> CVResult:
    if STEPS in family_of(case.problem.fitting).others:
        return cross_validate(case, *_network_grid(case))
    if not case.models.family.has_lam:
        return cross_validate(case, case.models, np.array([case.lam]))
    models, lams = _first_grid(case)
    work_factor = widening.EXTRA_BUDGET if case.problem.target.loss == SQUARED else 1
    return cross_validate(case, models, _affordable_lams(case, models, lams)).widened(
        partial(_wider, case, work_factor)
    )


def search_further(cv: CVResult) -> CVResult:
    """With the degrees that are worth a long wait only where there is much to gain."""
    if cv.case.problem.target.loss == SQUARED or not cv.family.grows:
        return cv
    return cv.widened(partial(_wider, cv.case, LONG_PATIENCE))


def _first_grid(case: Case) -> tuple[Models, np.ndarray]:
    problem, (family, values), lam = case.problem, case.models, case.lam
    lams = np.union1d(axes.lams(problem), lam)
    if family.grows:
        degree = case.models.top
        above = [higher for higher in (degree + 1, degree + 2) if family.affords(problem, higher)]
        values = np.union1d(axes.models(problem).values, [max(degree - 1, 1), degree, *above])
    if lam > 0 and lam in (lams[0], lams[-1]):  # a remedy needs somewhere to go
        lams = widened_lams(lams, upward=lam == lams[-1], rungs=RUNGS_PAST_OWN_LAM)
    return Models(family, values), lams


def _network_grid(case: Case) -> tuple[Models, np.ndarray]:
    """A narrower and a wider network beside the user's, each with λ on both sides of the user's."""
    width, lam, lams = case.models.top, case.lam, axes.lams(case.problem)
    wider = max(min(width * WIDTH_FACTOR, max(2 * width, LARGE_WIDTH)), AMPLE_WIDTH)
    models = case.models._replace(values=np.unique([max(width // WIDTH_FACTOR, 1), width, wider]))
    beyond = [lam * NETWORK_LAM_FACTOR] if lam >= lams[-1] else [lam / NETWORK_LAM_FACTOR] if lam <= lams[0] else []
    return models, np.union1d(lams, [lam, *beyond])


def _wider(case: Case, work_factor: float, sweep: SweepErrors) -> tuple[Models, np.ndarray]:
    is_costly = case.problem.rows > MANY_ROWS and sweep.models.top >= HIGH_DEGREE
    models, lams = widening.wider_axes(sweep, widening.Rule(needs_clear_gain=is_costly, work_factor=work_factor))
    has_more_degrees = len(models.values) > len(sweep.models.values)
    return models, _affordable_lams(case, models, lams) if has_more_degrees else lams


def _affordable_lams(case: Case, models: Models, lams: np.ndarray) -> np.ndarray:
    """Without the smallest λ, where many terms all but separate the classes and a fit takes thousands of steps.

    The grid widens to them again if its edge is best.
    """
    problem = case.problem
    parameters = int(linear.counts(problem, models).max()) * max(problem.classes, 1)
    if problem.target.loss == SQUARED or problem.fitting.l1_ratio or parameters <= MANY_PARAMETERS:
        return lams
    rung_below = max(int(np.searchsorted(lams, min(case.lam, problem.data.w.mean()))) - 1, 0)
    return lams[rung_below:]
