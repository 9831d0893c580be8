"""An upper bound on the noise, as in an F test: a degree too rich to win on these rows still has residuals."""

import numpy as np

from jaxbv.diagnosis.measuring.families import TRIAL_VALUES
from jaxbv.diagnosis.parts import AMPLE_RESIDUALS
from jaxbv.diagnosis.table import Table
from jaxbv.diagnosis.thresholds import LITTLE, Z_90
from jaxbv.features.monomials import monomials, terms_of
from jaxbv.models import linear


def noise_bound(table: Table) -> float:
    """It is infinite where no richer degree can tell, as where related rows would let one fit the noise they share."""
    best, problem = table.best, table.case.problem
    is_independent = problem.data.are_independent and not problem.validation
    if not (table.has_monomials and problem.target.is_squared and is_independent) or best.is_exact:
        return np.inf
    rows, counts = np.flatnonzero(table.case.weights), linear.counts(problem, table.grid.models)
    # A few more terms cost so little that cross-validation would have bought any real gain.
    is_richer = counts - counts[best.cell[0]] > LITTLE * len(rows)
    is_tested = is_richer & (len(rows) - counts >= AMPLE_RESIDUALS)
    if not is_tested.any():
        return np.inf

    counts, terms = counts[is_tested], terms_of(problem.encoder.layout, int(table.grid.degrees[is_tested].max()))
    rows = rows[:: max(len(rows) // max(TRIAL_VALUES // counts[-1], 2 * counts[-1]), 1)]
    X, root_w = problem.data.source.take(rows), np.sqrt(problem.data.w[rows])
    X = (X - X.mean(0)) / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    basis = np.linalg.qr((monomials(X.T, terms.factors) * root_w).T)[0]  # (row, term): each degree is a leading block
    y = problem.data.y[rows] * root_w
    residuals = y[:, None] - np.cumsum(basis * (y @ basis), axis=1)[:, counts - 1]
    leverage = np.cumsum(basis**2, axis=1)[:, counts - 1]
    # A rich model follows the outermost rows, noise and all. Weighing the best model's losses in the same way keeps
    # noise that is larger there from passing for bias.
    share_left = (residuals**2 / 2).sum(0) / ((best.losses[rows] * root_w**2) @ (1 - leverage))
    doubt = Z_90 * np.sqrt(2 / (len(rows) - counts) - 2 / len(rows))
    return float(np.nanmin(best.val_error * share_left * np.exp(doubt), initial=np.inf))
