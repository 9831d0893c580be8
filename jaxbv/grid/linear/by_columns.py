"""The fitter for lines that may use only a few of many columns: each fold is a smaller job, of its own columns."""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np

from jaxbv.data.source import DenseRows
from jaxbv.features.monomials import terms_of
from jaxbv.features.standardise import Monomials
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear import by_rows
from jaxbv.grid.predictor import Predictor
from jaxbv.grid.run import Run
from jaxbv.runtime.chunks import round_up

COLUMNS_STEP = 256  # widths are multiples of this, since each is compiled


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    job, inputs = run.job, run.job.source.inputs
    is_line = job.monomials is not None and job.counts.tolist() == [inputs + 1]
    if job.columns is None or not is_line or job.gaps is not None or job.keep_theta or not job.solver.exact:
        return
    width = round_up(int(job.columns.sum(1).max()), COLUMNS_STEP)
    if 2 * width > inputs or job.pairs or run.placement.accelerated:
        return
    folds = job.locate(np.arange(pending.shape[1]))[0]
    for fold, is_allowed in enumerate(job.columns):
        columns = np.argsort(~is_allowed, kind="stable")[:width]
        for batch in by_rows.fit(Run(_narrowed(job, columns), run.placement), pending & (folds == fold)):
            if batch.predictors is not None:
                for cell in np.ndindex(batch.predictors.shape):
                    batch.predictors[cell] = _widened(batch.predictors.item(cell), columns, inputs)
            yield batch


def _narrowed(job: LinearJob, columns: np.ndarray) -> LinearJob:
    assert job.columns is not None and isinstance(job.builder, Monomials)
    layout, terms = (0,) * len(columns), np.append(0, 1 + columns)
    monomials = terms_of(layout, 1)
    builder, penalty = jax.tree.map(lambda by_term: by_term[terms], (job.builder, job.penalty))
    return replace(
        job,
        rows=job.rows.with_source(DenseRows(job.source.take(columns=columns))),
        data_shape=job.data_shape._replace(layout=layout),
        columns=job.columns[:, columns],
        shapes=None,
        theta_shape=(*job.theta_shape[:-1], len(terms)),
        builder=builder._replace(factors=monomials.factors),
        monomials=monomials,
        counts=np.array([len(terms)]),
        penalty=penalty,
        rounding=job.rounding[columns],
    )


def _widened(predictor: Predictor, columns: np.ndarray, inputs: int) -> Predictor:
    """For rows that have all the inputs."""
    origin = np.zeros(inputs)
    origin[columns] = predictor.origin
    return replace(predictor, origin=origin, inputs=columns)
