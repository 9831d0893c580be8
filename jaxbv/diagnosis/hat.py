"""The traces of each cell's hat matrix H, which say how much of the noise its fit follows."""

from typing import NamedTuple

import numpy as np

from jaxbv.core.losses import POISSON
from jaxbv.grid.linear.spectrum import spectra
from jaxbv.models import linear
from jaxbv.models.linear import LinearFamily, linear_job
from jaxbv.models.polynomial import terms_at
from jaxbv.sweeps.errors import SweepErrors

LEAST_CURVATURE = 1e-12


class Hat(NamedTuple):
    """Arrays are (model, lam)."""

    rows: float  # in a typical training fold
    trace: np.ndarray  # tr H
    square_trace: np.ndarray  # tr H²
    unseen: np.ndarray  # what more rows would add to tr H², where the terms outnumber these
    evenness: np.ndarray  # (tr (I − H))² / (m tr (I − H)²), which for least squares is 1 − terms / rows

    @property
    def dof(self) -> np.ndarray:
        """The effective degrees of freedom: how many parameters' worth of noise a fit follows."""
        return self.square_trace + self.unseen

    @property
    def residual_dof(self) -> np.ndarray:
        """tr (I − H)²."""
        return self.rows - 2 * self.trace + self.square_trace


def hat_traces(sweep: SweepErrors) -> Hat:
    problem, sizes = sweep.problem, sweep.splits.train_rows
    typical = sweep.splits[int(np.argmin(np.abs(sizes - sizes.mean())))][0]
    counted = typical[problem.data.w[typical] > 0]
    # A copy brings no new noise to fit.
    rows = len(counted) if problem.data.copies is None else len(np.unique(problem.data.copies[counted]))
    job = linear_job(problem, sweep.models, sweep.lams, sweep.splits)
    found = spectra(job, typical) if sweep.spectrum is None else [sweep.spectrum[sweep.spectrum > 0]]
    by_count = dict(zip(job.counts.tolist(), found, strict=True))
    penalty = (
        sweep.lams * (1 - problem.fitting.l1_ratio) / (problem.data.w[typical].sum() * _curvature(sweep))
    )  # (model, lam)

    outputs = max(problem.classes - 1, 1)
    trace, square_trace, unseen, evenness = np.zeros((4, *penalty.shape))
    for i, count in enumerate(linear.counts(problem, sweep.models, sweep.splits).tolist()):
        values = by_count[count]
        kept = values / (values + penalty[i, :, None])  # (lam, direction): the eigenvalues of H
        trace[i] = outputs * (job.method.intercept + kept.sum(1))
        square_trace[i] = outputs * (job.method.intercept + (kept**2).sum(1))
        evenness[i] = _evenness(values, penalty[i], rows - job.method.intercept)
        if sweep.spectrum is None and len(values) >= max(rows - 1, 1):
            assert isinstance(sweep.models.family, LinearFamily)
            terms = terms_at(problem, int(sweep.models.values[i]))
            unseen[i] = outputs * max(terms - 1 - len(values), 0) * kept[:, -1] ** 2
    hat = Hat(float(rows), trace, square_trace, unseen, evenness)
    return _of_terms_in_use(hat, sweep) if problem.fitting.l1_ratio else hat


def _of_terms_in_use(ridge: Hat, sweep: SweepErrors) -> Hat:
    """A lasso fits as least squares on its terms in use would. An elastic net's `ridge` part may hold it to less."""
    freedom, intercepts = sweep.extra("freedom"), sweep.problem.fitting.intercept * max(sweep.problem.classes - 1, 1)
    if freedom is None:  # every λ is 0
        return ridge
    in_use = intercepts + freedom[:, :, 0].mean(-1)
    trace, square_trace = np.minimum(ridge.trace, in_use), np.minimum(ridge.square_trace, in_use)
    evenness = np.where(in_use < ridge.trace, 1 - trace / ridge.rows, ridge.evenness)
    return Hat(ridge.rows, trace, square_trace, np.where(sweep.lams > 0, 0, ridge.unseen), evenness)


def _evenness(values: np.ndarray, penalty: np.ndarray, rows: int) -> np.ndarray:
    """(lam,): the eigenvalues of I − H are penalty / (value + penalty), and their ratios have a limit at λ = 0."""
    values = np.pad(values, (0, max(rows - len(values), 0)))
    left = values.min(initial=np.inf) + penalty[:, None] + np.finfo(float).tiny
    left = left / (values + penalty[:, None] + np.finfo(float).tiny)
    return left.sum(1) ** 2 / np.maximum(len(values) * (left**2).sum(1), 1)


def _curvature(sweep: SweepErrors) -> np.ndarray:
    """(model, lam): the loss's mean second derivative along one direction of the prediction."""
    problem, train_error = sweep.problem, sweep.mean_train[..., 0]
    if problem.target.loss == POISSON:
        return np.full_like(train_error, np.average(problem.data.y, weights=problem.data.w))
    if problem.target.classes is None:
        return np.ones_like(train_error)
    # 1 − exp(−log loss) stands in for the mean of 1 − Σp², which the classes' directions share.
    spread = np.fmax(-np.expm1(-train_error), LEAST_CURVATURE)
    return spread / (problem.classes - 1 if problem.classes else 2)
