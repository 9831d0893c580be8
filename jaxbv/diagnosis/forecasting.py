"""Make a model's forecaster: from its hat matrix, or from its measured learning curve."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from jaxbv.diagnosis import paired
from jaxbv.diagnosis.bias_variance import BiasVariance
from jaxbv.diagnosis.cross_validation import Candidate, Cell, cross_validate
from jaxbv.diagnosis.few_folds import MOST_FOLDS, on_few_folds, sampled
from jaxbv.diagnosis.forecast import BestCell, Curve, FixedLam, Forecaster, PowerLaw, WideLine
from jaxbv.diagnosis.paired import Z_90
from jaxbv.grid.folds import at_most
from jaxbv.grid.splits import Splits
from jaxbv.models.estimator.family import EstimatorError
from jaxbv.models.trees.family import TREES
from jaxbv.models.trees.stopping import stopping_share
from jaxbv.runtime import progress

LEAST_FREE = 1 / 4  # of the rows, as residual degrees of freedom
MOST_GAIN_SE = 1.5 / Z_90
# For a slow, a usual and a fast decline: how many times tr H / m of the error can fall, and as what power of the rows.
HAT_SHARES, HAT_POWERS = np.array([0.5, 1.5, 3.0]), np.array([0.25, 0.5, 0.8])
MOST_HAT_SHARE = 0.95

CURVE_FRACTIONS = np.array([1 / 4, 1 / 2])  # of each fold's training rows
SHARES, POWERS = np.meshgrid(np.linspace(0, 0.99, 100), np.linspace(0.1, 1.2, 23))  # of the laws that are weighed
USUAL_POWER, POWER_SPREAD = 0.6, 0.25  # their prior
MISFIT = 0.15  # of a fall in the error, by which a true curve may depart from a power law
QUANTILES = np.array([0.05, 0.5, 0.99])  # of the gain. The last allows for another family taking over
COMPARED_AT = 4  # times the rows, where the laws are ranked from slow to fast


def own_forecaster(parts: BiasVariance) -> Forecaster:
    """Of the user's model, with its degree and λ as they are."""
    own = parts.cv.own
    return _from_hat_matrix(parts, own, own.lam, _fixed_lam(parts))


def tuned_forecaster(parts: BiasVariance, chosen: Candidate) -> Forecaster:
    """Of the family's best degree and λ at each number of rows."""
    among = parts.cv.usable
    if parts.cv.case.is_time_ordered:  # a degree that is unsafe on later rows stays so
        among = among & (np.indices(among.shape)[0] <= chosen.cell[0])
    return _from_hat_matrix(parts, chosen, None, _best_cell(parts, among))


def _from_hat_matrix(
    parts: BiasVariance, model: Candidate, lam: float | None, usual: BestCell | FixedLam
) -> Forecaster:
    """`usual` is the law for a polynomial with many more rows than terms."""
    cv, hat = parts.cv, parts.hat
    assert hat is not None
    # The gain is mostly variance, a sum of squares with the model's degrees of freedom.
    gain_se = float(min(np.sqrt(2 / max(hat.dof[model.cell], 1)) / Z_90, MOST_GAIN_SE))
    if cv.grid.spectrum is not None:
        return Forecaster(_of_learned_terms(parts, model), hat.rows, gain_se)
    if parts.wide is not None and model.cell[0] == cv.best.cell[0]:  # its error may truly rise, in a double descent
        error = cv.best.val_error if lam is None else model.val_error
        return Forecaster(WideLine(error, parts.wide, lam), hat.rows, gain_se)
    return Forecaster(usual, hat.rows, gain_se, ceiling=model.val_error)


def from_learning_curve(model: Candidate) -> Forecaster:
    """Refit on a quarter and on half of the rows, and carry the curve on by the power laws that agree with it."""
    case = on_few_folds(model.cv.case)
    lams = model.cv.grid.lams if model.cv.grid.spectrum is not None else np.array([model.lam])  # others cost a fit each
    points = []
    with progress.showing("Measuring the learning curve"):
        for fraction, folds in zip(CURVE_FRACTIONS, _folds_by_fraction(len(case.splits)), strict=True):
            some = replace(case, splits=Splits([case.splits[fold] for fold in folds], kind=case.splits.kind))
            smaller = sampled(some, np.ceil(fraction * some.splits.train_rows).astype(int))
            columns = None if model.cv.columns is None else model.cv.columns[folds]
            with suppress(EstimatorError):  # as where so few rows lack a category
                cv = cross_validate(smaller, model.models, lams, columns)
                points += [cv.comparable_with(model.losses).best] if cv.usable.any() else []
    return _through(points, model)


def sample_count(folds: int) -> int:
    """How many fits a learning curve takes."""
    return sum(map(len, _folds_by_fraction(folds)))


def _folds_by_fraction(count: int) -> list[np.ndarray]:
    """The fractions take turns at the folds, unless there is only one."""
    return [np.arange(count)[turn % count :: len(CURVE_FRACTIONS)] for turn in range(len(CURVE_FRACTIONS))]


def _through(smaller: list[Candidate], model: Candidate) -> Forecaster:
    points = [*smaller, model]
    rows = np.array([_training_rows(point) for point in points])
    log_posterior = -(((POWERS - USUAL_POWER) / POWER_SPREAD) ** 2) / 2
    for point, fraction in zip(smaller, rows / rows[-1], strict=False):
        fall, se = model.gain_over(point)
        expected = model.val_error * SHARES * (fraction**-POWERS - 1)
        with np.errstate(all="ignore"):
            log_posterior -= np.nan_to_num(((fall - expected) / np.hypot(se, MISFIT * fall)) ** 2) / 2

    gains = (SHARES * (1 - COMPARED_AT**-POWERS)).ravel()
    order = np.argsort(gains)
    cumulative = np.cumsum(np.exp(log_posterior - log_posterior.max()).ravel()[order])
    chosen = order[np.searchsorted(cumulative, QUANTILES * cumulative[-1])]
    slow, usual, fast = gains[chosen]
    gain_se = min((fast - slow) / (2 * Z_90 * usual), MOST_GAIN_SE) if usual else MOST_GAIN_SE
    curve = Curve(
        rows,
        np.array([point.cv.grid.mean_train[*point.cell, 0] for point in points]),
        np.array([point.val_error for point in points]),
        np.array([paired.standard_error(point.cv.case, point.losses.by_row) for point in points]),
    )
    law = PowerLaw(model.val_error, SHARES.ravel()[chosen], POWERS.ravel()[chosen], _margin(model))
    return Forecaster(law, float(rows[-1]), float(gain_se), curve=curve)


def _training_rows(model: Candidate) -> float:
    case = model.cv.case
    rows = float(
        np.mean([np.count_nonzero(case.problem.data.w[train]) for train, _ in at_most(case.splits, MOST_FOLDS)])
    )
    return rows * (1 - stopping_share(rows)) if model.cv.family is TREES else rows


def _margin(model: Candidate, free_share: float = 1.0) -> float:
    """The interval's factor on an error: that of a mean loss, on the share of the rows that the fit leaves free."""
    se = paired.standard_error(model.cv.case, model.losses.by_row)
    relative = se / model.val_error if np.isfinite(se) and model.val_error > 0 else 1
    return float(np.exp(Z_90 * relative / np.sqrt(np.clip(free_share, LEAST_FREE, 1))))


def _polynomial_margin(parts: BiasVariance, cell: Cell) -> float:
    assert parts.hat is not None
    return _margin(Candidate(parts.cv, cell), parts.hat.residual_dof[cell] / parts.hat.rows)


def _excess(parts: BiasVariance) -> np.ndarray:
    """Each cell's variance over the expected one."""
    usable = parts.cv.usable
    with np.errstate(all="ignore"):
        excess = np.nan_to_num(parts.variance / parts.expected_variance(parts.mean_fit_error), nan=1)
    # Where no minimum exists, the error says only where the solver stopped, so ask the next λ that has one.
    return np.where(usable, excess, excess[np.arange(len(excess)), usable.argmax(1)][:, None])


def _best_cell(parts: BiasVariance, among: np.ndarray) -> BestCell:
    assert parts.hat is not None
    best = parts.cv.best.cell
    return BestCell(
        mean_fit_error=parts.mean_fit_error[among],
        dof=parts.hat.dof[among],
        excess=_excess(parts)[among],
        hidden_bias=float(parts.variance[best]),
        margin=_polynomial_margin(parts, best),
        is_regression=parts.is_regression,
    )


def _fixed_lam(parts: BiasVariance) -> FixedLam:
    assert parts.hat is not None
    own, best = parts.cv.own, parts.cv.best
    return FixedLam(
        lam=own.lam,
        lams=parts.cv.grid.lams,
        mean_fit_error=parts.mean_fit_error[own.cell[0]],
        dof=parts.hat.dof[own.cell[0]],
        excess=float(_excess(parts)[own.cell]),
        variance=float(parts.variance[own.cell]),
        best_variance=float(parts.variance[best.cell]),
        floor=parts.floor,
        margins=np.array([_polynomial_margin(parts, model.cell) for model in (best, own)]),
        is_regression=parts.is_regression,
    )


def _of_learned_terms(parts: BiasVariance, model: Candidate) -> PowerLaw:
    """A spline or kernel resolves more as rows come. About the share tr H / m of its error can fall."""
    assert parts.hat is not None
    spent = parts.hat.trace[model.cell] / parts.hat.rows
    share = min(spent if parts.is_regression else spent / (2 * model.val_error), 1)
    return PowerLaw(model.val_error, np.minimum(HAT_SHARES * share, MOST_HAT_SHARE), HAT_POWERS, _margin(model))
