"""The hat matrix of every λ, from the singular values of a subset's terms."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxbv.core.cost import Design
from jaxbv.features.design import DesignBuilder, DesignOptions, TiledRows
from jaxbv.grid.gathering import gather, origin_of
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear import planning
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import ceil_div
from jaxbv.runtime.shapes import padded

SAMPLE_ROWS, ROWS_A_TERM = 8192, 4  # a sample has the larger of these
TYPICAL_CALLS = 4  # of the program, in a diagnosis
RANK_CUT, RESIDUAL_RANK_CUT = 1e-13, 1e-11  # of the largest singular value
LARGE_SIDE = 400
WELL_CONDITIONED = 1e-6  # the least eigenvalue of a Gram matrix that keeps nine digits, as a share of the largest


def _weighted(rows: TiledRows, shared: tuple[DesignBuilder, Any], design_options: DesignOptions) -> tuple[Design, Any]:
    builder, input_error = shared
    design, basis = builder.design(rows, design_options)
    design = design._replace(columns=design.columns * design.share**0.5, y=design.y * design.share**0.5)
    return design, builder.rounding(rows, basis, input_error)


def _sample(job: LinearJob, rows: np.ndarray) -> tuple[int, Design, np.ndarray]:
    """How many of `rows` were taken, their design times the root of each row's share, and its terms' rounding."""
    rows = rows[job.w[rows] > 0]
    most = max(SAMPLE_ROWS, ROWS_A_TERM * job.counts[-1])
    rows = rows[:: ceil_div(len(rows), most)]
    length, builder = len(rows), job.builder
    if job.shapes is not None:
        length, builder = (
            max(length, min(job.shapes.rows, most)),
            builder.padded(max((*job.shapes.terms, builder.size))),
        )
    data = gather(job, [rows], (1, padded(int(length))), origin_of(job, [rows]))
    design_options, shared = job.method.design_options._replace(compress=False), (builder, job.rounding)
    is_small = length * builder.size <= planning.UNOPTIMISED_VALUES / TYPICAL_CALLS
    placement = job.source.placement(1)._replace(unoptimised=is_small)
    design, rounding = programs.fetch(programs.run(_weighted, design_options, data, shared, placement, np.float64))
    columns, y, share, m = (part[0] for part in design)
    real = slice(len(rows))
    return len(rows), Design(columns[: job.counts[-1], real], y[real], share[real], m), rounding[0]


def _svd(a: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The thin SVD: from the Gram matrix, which is far quicker, where that loses few digits."""
    if LARGE_SIDE < len(a) <= a.shape[1]:
        values, vectors = np.linalg.eigh(a @ a.T)
        if values[0] > WELL_CONDITIONED * values[-1]:
            v, s = vectors[:, ::-1].copy(), np.sqrt(values[::-1])
            return v, s, (v / s).T @ a
    return np.linalg.svd(a, full_matrices=False)


def spectra(job: LinearJob, rows: np.ndarray) -> list[np.ndarray]:
    """For each model, the positive eigenvalues of its penalised terms' covariance over `rows`, falling."""
    count, design, rounding = _sample(job, rows)
    # The triangular factor has the terms' singular values in far fewer rows, and so has each leading block of it.
    is_finite = np.isfinite(design.columns).all(1, keepdims=True)
    factor = np.transpose(np.linalg.qr(np.where(is_finite, design.columns, 0).T, mode="r"))
    result = []
    for terms in job.counts:
        block = factor[1:terms, :terms]
        norms = np.linalg.norm(block, axis=1)
        block, errors, norms = (part[(norms > 0) & np.isfinite(norms)] for part in (block, rounding[1:terms], norms))
        if not len(block):
            result.append(np.zeros(0))
            continue
        block = block[:, block.any(0)]
        # Rank is judged with equal norms, or a small unit would pass for a dependence.
        v, equal, _ = _svd(block / norms[:, None])
        noise = np.maximum(RANK_CUT * equal[0], np.linalg.norm(v.T @ (errors / norms[:, None]), axis=1))
        rank = min(np.sum(equal > noise), count - job.intercept)
        values = equal if np.allclose(norms, 1) else np.linalg.svd(block, compute_uv=False)
        result.append(np.maximum(values[:rank] ** 2, np.finfo(float).tiny))
    return result


class Directions(NamedTuple):
    """A standardised model's terms over all the rows, as an SVD. Each row is times the root of its share."""

    values: np.ndarray  # (direction,): the eigenvalues of the terms' covariance
    along_rows: np.ndarray  # (direction, row)
    y: np.ndarray  # (row,): less its mean, if there is an intercept
    ones: np.ndarray  # (row,): the intercept's term


def directions(job: LinearJob) -> Iterator[Directions]:
    """For each model."""
    _, design, rounding = _sample(job, np.arange(len(job.y)))
    ones = design.share**0.5 * job.intercept
    y = np.asarray(design.y - ones * (ones @ design.y))
    for terms in job.counts:
        v, s, along_rows = _svd(design.columns[1:terms])
        real = s > np.maximum(RESIDUAL_RANK_CUT * s[0], np.linalg.norm(v.T @ rounding[1:terms], axis=1))
        yield Directions(s[real] ** 2, along_rows[real], y, np.asarray(ones))


def residuals(job: LinearJob) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each model of a standardised job, fitted to all its rows under squared loss: two arrays of (lam, row).

    They are each row's part of the training error, and the part of its noise that the fit leaves: diag (I − H)².
    """
    for values, along_rows, y, ones in directions(job):
        kept = values / (values + job.lams[:, None] / job.w.sum())  # (lam, direction)
        errors = (y - kept * (along_rows @ y) @ along_rows) ** 2 / 2
        yield errors, 1 - ones**2 - (2 * kept - kept**2) @ along_rows**2
