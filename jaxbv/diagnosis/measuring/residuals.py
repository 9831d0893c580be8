"""An upper bound on the noise, as in an F test: a degree too rich to win on these rows still has residuals."""

import numpy as np

from jaxbv.diagnosis.parts import AMPLE_RESIDUALS
from jaxbv.diagnosis.table import Table
from jaxbv.diagnosis.thresholds import LITTLE, Z_90
from jaxbv.features.monomials import monomials
from jaxbv.models import linear


def noise_bound(table: Table) -> float:
    """It is infinite where no richer degree can tell, as where related rows would let one fit the noise they share."""
    best, problem = table.best, table.case.problem
    is_independent = problem.data.units is None and not (problem.data.is_time_ordered or problem.validation)
    if not (table.has_monomials and problem.target.is_squared and is_independent) or best.is_exact:
        return np.inf
    rows = np.flatnonzero(table.case.weights)
    counts = linear.counts(problem, table.grid.models)
    added, free = counts - counts[best.cell[0]], len(rows) - counts
    # A few more terms cost so little that cross-validation would have bought any real gain.
    richer = np.flatnonzero((added > LITTLE * len(rows)) & (free >= AMPLE_RESIDUALS))
    if not len(richer):
        return np.inf

    X, root_w, counts, free = (
        problem.data.source.take(rows),
        np.sqrt(problem.data.w[rows]),
        counts[richer],
        free[richer],
    )
    terms = table.family.monomials(table.grid.models.one(richer[-1]).top, problem.encoder.layout)
    assert terms is not None
    X = (X - X.mean(0)) / np.where(X.std(0) > 0, X.std(0), 1)
    basis = np.linalg.qr((monomials(X.T, terms.factors) * root_w).T)[0]  # (row, term): each degree is a leading block
    y = problem.data.y[rows] * root_w
    residuals = y[:, None] - np.cumsum(basis * (y @ basis), axis=1)[:, counts - 1]
    leverage = np.cumsum(basis**2, axis=1)[:, counts - 1]
    # A rich model follows the outermost rows, noise and all. Weighing the best model's losses in the same way keeps
    # noise that is larger there from passing for bias.
    share_left = (residuals**2 / 2).sum(0) / ((best.losses[rows] * root_w**2) @ (1 - leverage))
    doubt = Z_90 * np.sqrt(2 / free - 2 / len(rows))
    return float(np.nanmin(best.val_error * share_left * np.exp(doubt), initial=np.inf))
