"""The hat matrix of every λ, from the singular values of a subset's terms."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxbv.core.cost import Design
from jaxbv.features.family import Recipe, Rows, Treatment
from jaxbv.grid.gathering import gather, origin_of
from jaxbv.grid.job import Job
from jaxbv.runtime import devices, programs
from jaxbv.runtime.chunks import ceil_div, padded

SAMPLE_ROWS, ROWS_A_TERM = 8192, 4  # the larger of these is looked at


def _weighted(rows: Rows, shared: tuple[Recipe, Any], treatment: Treatment) -> tuple[Design, Any]:
    recipe, input_error = shared
    design, basis = recipe.design(rows, treatment)
    design = design._replace(columns=design.columns * design.share**0.5, y=design.y * design.share**0.5)
    return design, recipe.rounding(rows, basis, input_error)


def _sample(job: Job, rows: np.ndarray, compress: bool) -> tuple[int, Design, np.ndarray]:
    """How many of `rows` were taken, their design times the root of each row's share, and its terms' rounding."""
    rows = rows[job.w[rows] > 0]
    rows = rows[:: ceil_div(len(rows), max(SAMPLE_ROWS, ROWS_A_TERM * job.counts[-1]))]
    data = gather(job, [rows], (1, padded(len(rows))), origin_of(job, [rows]))
    settings, shared = job.method.treatment._replace(compress=compress), (job.recipe, job.rounding)
    design, moved = programs.fetch(programs.run(_weighted, settings, data, shared, devices.place(job.X, 1), np.float64))
    return len(rows), Design(*(part[0] for part in design)), moved[0]


def spectra(job: Job, rows: np.ndarray) -> list[np.ndarray]:
    """For each model, the positive eigenvalues of its penalised terms' covariance over `rows`, falling."""
    count, design, moved = _sample(job, rows, compress=True)
    result = []
    for terms in job.counts:
        block = np.asarray(design.columns[1:terms])
        norms = np.linalg.norm(block, axis=1)
        block, errors, norms = (part[(norms > 0) & np.isfinite(norms)] for part in (block, moved[1:terms], norms))
        if not len(block):
            result.append(np.zeros(0))
            continue
        block = block[:, block.any(0)]
        # Rank is judged with equal norms, or a small unit would pass for a dependence.
        v, equal, _ = np.linalg.svd(block / norms[:, None], full_matrices=False)
        noise = np.maximum(1e-13 * equal[0], np.linalg.norm(v.T @ (errors / norms[:, None]), axis=1))
        rank = min(np.sum(equal > noise), count - job.method.intercept)
        values = equal if np.allclose(norms, 1) else np.linalg.svd(block, compute_uv=False)
        result.append(np.maximum(values[:rank] ** 2, np.finfo(float).tiny))
    return result


def residuals(job: Job) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each model of a standardised job, fitted to all its rows under squared loss: two arrays of (lam, row).

    They are each row's part of the training error, and the part of its noise that the fit leaves: diag (I − H)².
    """
    count, design, moved = _sample(job, np.arange(len(job.y)), compress=False)
    ones = design.share[:count] ** 0.5 * job.method.intercept
    y = design.y[:count] - ones * (ones @ design.y[:count])
    for terms in job.counts:
        v, s, directions = np.linalg.svd(design.columns[1:terms, :count], full_matrices=False)
        real = s > np.maximum(1e-11 * s[0], np.linalg.norm(v.T @ moved[1:terms], axis=1))
        s, directions = s[real], directions[real]
        kept = s**2 / (s**2 + job.lams[:, None] / job.w.sum())  # (lam, direction)
        yield (y - kept * (directions @ y) @ directions) ** 2 / 2, 1 - ones**2 - (2 * kept - kept**2) @ directions**2
