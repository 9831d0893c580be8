"""`diagnose`: is this model's error bias or variance, and what would each remedy buy?"""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api.options import SweepOptions, prepare, split, taking
from jaxbv.data.problem import Problem
from jaxbv.data.rows import Data, without_jitter
from jaxbv.data.source import DenseRows
from jaxbv.data.sparse_rows import source_of
from jaxbv.diagnosis.case import check_loss
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.types import Pair
from jaxbv.models.estimator.family import is_pairwise
from jaxbv.models.estimator.problem import held_out, with_extra_columns
from jaxbv.results.diagnosis import Diagnosis, diagnosis_of
from jaxbv.sweeps import axes


@taking(SweepOptions)
def diagnose(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degree: int = 1,
    lam: float | None = None,
    width: int | None = None,
    test: Pair | None = None,
    extra_features: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
    flexible: bool = True,
    **options: Unpack[SweepOptions],
) -> Diagnosis:
    """Split a model's validation error into noise, bias and variance, and try the remedies.

    Args:
        degree, lam, width: the model to judge, as for `fit`, under squared, logistic or Poisson loss.
        test: (X, y), rows that take no part in any choice. The best models are scored on them.
        extra_features: more columns for the rows of X, to measure what adding them gains. With `validation`, a pair:
            those columns for X, and for the validation rows.
        flexible: whether to try splines, a kernel and boosted trees too. False keeps to the model's own.

    Returns:
        A `Diagnosis`. Print it, or read its `.verdict`, `.cautions`, `.remedies` and `.winner`.

    Example:
        >>> found = jaxbv.diagnose(X, y, degree=1)
        >>> model = found.winner.model
    """
    problem, splitting = prepare(X, y, options, SweepOptions)
    check_loss(problem, "diagnose")
    problem, splits = split(problem, splitting, True, (X, y))
    own, lams = axes.model(problem, degree, width), axes.lam(problem, lam)
    held = None if test is None else held_out(problem, test, "test")
    extended = None if extra_features is None else _extended(problem, extra_features)
    if extended is not None:
        _check_extra_order(X, y, splitting.validation, extra_features)
        extended.check_limits(own)
    if not np.ptp(problem.data.y[problem.data.w > 0]):
        raise ValueError("The target is constant, so there is no error to diagnose. Check that y is the right column.")
    row_labels = frames.row_labels(X if splitting.validation is None else splitting.validation[0])
    return diagnosis_of(problem, splits, own, lams[0], splitting.seed, flexible, held, extended, row_labels)


def _check_extra_order(X: Any, y: Any, validation: Any, extra: Any) -> None:
    frames.check_row_order({"X": X, "y": y, "extra_features": extra if validation is None else extra[0]})
    if validation is not None:
        frames.check_row_order(
            {"validation X": validation[0], "validation y": validation[1], "extra_features": extra[1]}
        )


def _extended(problem: Problem, extra: Any) -> Problem:
    """The problem with the extra columns after its own."""
    if problem.validation is not None and not (isinstance(extra, tuple) and len(extra) == 2):
        raise ValueError("With validation=, extra_features must be a pair: the columns for X, and those for Xval.")
    given = extra if problem.validation is not None else (extra,)
    if problem.fitting.estimator is not None:
        if is_pairwise(problem.fitting.estimator):
            raise ValueError("A precomputed kernel takes no extra_features. Diagnose it with and without them instead.")
        validation = problem.validation and with_extra_columns(problem.validation, given[-1])
        return replace(problem, data=with_extra_columns(problem.data, given[0]), validation=validation)
    if problem.encoder.row_shape:
        raise ValueError("extra_features are columns for a table, but X has more than two axes. Leave them out.")
    if problem.is_sparse:
        raise ValueError("A large sparse X takes no extra_features. Diagnose it with and without them instead.")
    more, own = Encoder.learn(given[0], "extra_features", problem.fitting.fills), problem.encoder
    if not more.named:
        more = replace(more, names=tuple(f"extra{j}" for j in range(len(more.names))))
    if more.fills:
        more = more.with_gaps(given[0], problem.data.w, given[-1], "extra_features")

    def joined(data: Data, columns: Any) -> Data:
        matrix = source_of(more.matrix(columns, "extra_features", lenient=True)).take()
        arrays.same_rows(len(data.y), matrix, "extra_features")
        return data._replace(source=DenseRows(np.column_stack([data.source.take(), matrix])))

    data = joined(problem.data, given[0])
    source, varies = without_jitter(data.source.whole())
    return replace(
        problem,
        encoder=own.followed_by(more),
        data=data._replace(source=source),
        validation=problem.validation and joined(problem.validation, given[-1]),
        varies=varies,
    )
