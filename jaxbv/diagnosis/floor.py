"""The noise floor: an estimate of the error that none of the models tried can remove."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from jaxbv.diagnosis.bias_variance import BiasVariance
from jaxbv.diagnosis.cross_validation import Candidate, CVResult
from jaxbv.diagnosis.families import Families
from jaxbv.diagnosis.forecast import Forecaster

MOST_LUCK = 0.10  # of another family's error
AMPLE_ROWS = 4  # times the table's. On so many, the best model has lost most of its variance
LEAST_WITHOUT_PROOF = 0.4  # of the best validation error


def noise_floor(
    families: Families,
    parts: Mapping[CVResult, BiasVariance],
    variants: Iterable[Candidate],
    measure_curve: Callable[[Candidate], Forecaster],
) -> float:
    own, best = families.own, families.best
    estimates = [parts[own].floor, *(_shown_by(parts[cv], own.best) for cv in families.others if cv.has_hat_matrix)]
    if best.cv is not own and not best.cv.family.grows and best.is_clearly_ahead_of(own.best, MOST_LUCK):
        estimates.append(measure_curve(best)(AMPLE_ROWS * np.count_nonzero(own.case.problem.data.w)).error)
    least_validated = min(candidate.val_error for candidate in (best, *variants))
    lower_bound = min(LEAST_WITHOUT_PROOF * least_validated, parts[own].proven_floor)
    return float(np.clip(min(estimates), lower_bound, least_validated))


def _shown_by(parts: BiasVariance, own_best: Candidate) -> float:
    """The error that another family shows to be within reach. It is infinite if that family is behind.

    Its lead may be luck, so a standard error is added. Its training error is also lower than its hat matrix explains,
    where its terms were learned from y, so only half of its variance is taken off.
    """
    best = parts.cv.best
    lead, se = best.gain_over(own_best)
    if not lead > 0:
        return np.inf
    variance = min(parts.variance[best.cell], parts.expected_variance(best.val_error)[best.cell])
    return float(best.val_error - variance / 2 + np.fmin(se, MOST_LUCK * best.val_error))
