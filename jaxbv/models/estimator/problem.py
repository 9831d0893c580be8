"""The problem of a user's estimator: their X untouched, and beside it the columns that jaxbv's own models can use."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from jaxbv.data.problem import Problem
from jaxbv.data.rows import Data, encode_pair, is_pair
from jaxbv.inputs import arrays, frames, sparse
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.options import Fitting
from jaxbv.models.estimator.family import GivenRows, is_pairwise, row_count
from jaxbv.models.estimator.fitting import weights_argument

NO_COLUMNS = ("(none)",)  # the names in an encoder that stands for an X of which jaxbv can use nothing


def estimator_problem(X: Any, y: Any, fitting: Fitting, validation: Any) -> Problem:
    estimator, X = fitting.estimator, _indexable(X)
    frames.check_row_order({"X": X, "y": y, "sample_weight": fitting.sample_weight})
    if is_pairwise(estimator) and np.shape(X) != (row_count(X),) * 2:
        raise ValueError(f"A precomputed kernel has a column for each row, but X has shape {np.shape(X)}.")
    usable = None if is_pairwise(estimator) else _usable_columns(X)
    plain = replace(fitting, estimator=None, missing="fill", loss=_loss_of(estimator, fitting.loss))
    problem = Problem.of(np.zeros(row_count(X)) if usable is None else usable, y, plain)
    if (problem.data.w != 1).any():
        weights_argument(estimator)  # which refuses one that takes none
    problem = replace(
        problem,
        encoder=replace(problem.encoder, names=NO_COLUMNS) if usable is None else problem.encoder,
        fitting=replace(problem.fitting, estimator=estimator),
        data=_with_given(problem.data, X),
    )
    return problem if validation is None else replace(problem, validation=held_out(problem, validation, "validation"))


def held_out(problem: Problem, pair: Any, name: str) -> Data:
    """`encode_pair`, with X kept as it was given where an estimator will need it."""
    if problem.fitting.estimator is None or not is_pair(pair):
        return encode_pair(problem.encoder, problem.target, pair, name)
    X = _indexable(pair[0])
    usable = np.zeros(row_count(X)) if problem.encoder.names == NO_COLUMNS else X
    return _with_given(encode_pair(problem.encoder, problem.target, (usable, *pair[1:]), name), X)


def with_extra_columns(data: Data, extra: Any) -> Data:
    """For the estimator alone: the encoded columns stay as they are."""
    assert isinstance(data.source, GivenRows)
    X = data.source.given
    arrays.same_rows(len(data.y), extra, "extra_features")
    if frames.is_frame(X):
        return _with_given(data, frames.with_columns(X, extra))
    if hasattr(X, "tocsr"):
        from scipy.sparse import hstack

        return _with_given(data, hstack([X, np.reshape(extra, (len(data.y), -1))], format="csr"))
    return _with_given(data, np.column_stack([X, extra]))


def _with_given(data: Data, X: Any) -> Data:
    return data._replace(source=GivenRows(data.source.take(), X))


def _indexable(X: Any) -> Any:
    return X.tocsr() if hasattr(X, "tocsr") else X


def _loss_of(estimator: Any, asked: Any) -> Any:
    from sklearn.base import is_classifier

    name = type(estimator).__name__
    has_classes = (
        is_classifier(estimator) if hasattr(estimator, "__sklearn_tags__") else hasattr(estimator, "predict_proba")
    )
    loss = "logistic" if has_classes else "squared"
    if asked not in ("auto", loss):
        raise ValueError(f"{name} is judged by {loss} loss. Leave out loss=.")
    if has_classes and not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"{name} gives no probabilities, which log loss needs. Wrap it in scikit-learn's CalibratedClassifierCV."
        )
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{name} has no predict. Pass a regressor, a classifier, or a pipeline that ends in one.")
    return loss


def _usable_columns(X: Any) -> Any:
    """Of a frame, those that jaxbv can encode. Any other X is taken whole, or is None."""

    def is_usable(part: Any) -> bool:
        with suppress(ValueError):
            Encoder.learn(part, fills=True).with_gaps(part, np.ones(len(part)))
            return True
        return False

    if not frames.is_frame(X):
        return X if not sparse.is_sparse(X) and is_usable(X) else None
    usable = [place for place in range(X.shape[1]) if is_usable(frames.columns_at(X, [place]))]
    return frames.columns_at(X, usable) if usable else None
