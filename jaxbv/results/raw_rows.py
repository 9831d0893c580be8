"""Apply a model's preparation to a file's own columns, for `jaxbv predict` and for Python alike.

It imports pandas, so `Model` imports it only for a model that has a preparation.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.encoding import MISSING_CATEGORY
from jaxbv.models.fitting import Fit, Outcome
from jaxbv.tables import new_rows
from jaxbv.tables.columns import numerals
from jaxbv.tables.new_rows import NewRows
from jaxbv.tables.preparation import CATEGORIES, DATES, DURATIONS, NUMBERS, WORDS, Input, Preparation
from jaxbv.text.messages import quoted, warn

TIME_KINDS = {arrays.DATES: DATES, arrays.DURATIONS: DURATIONS}


def preparation_of(model: Fit) -> Preparation:
    """As the command stored it. For a model from Python, it follows from the columns that the model knows."""
    if model.preparation is not None:
        return Preparation.from_plain(model.preparation)
    encoder, inputs = model.encoder, []
    for entry in encoder.columns:
        name, categories = encoder.names[entry], encoder.categories[entry]
        if entry in encoder.texts:
            inputs.append(Input(name, WORDS))
        elif categories is None:
            inputs.append(Input(name, TIME_KINDS.get(encoder.kinds[entry], NUMBERS) if encoder.kinds else NUMBERS))
        else:
            known = tuple(category for category in categories if category != MISSING_CATEGORY)
            inputs.append(Input(name, CATEGORIES, categories=known))
    classes = model.target.classes
    spellings = () if classes is None else tuple(map(numerals.spelling_of, classes.tolist()))
    return Preparation(tuple(inputs), model.target.name, spellings)


def served(model: Fit, new: NewRows, function: Callable[[Fit, np.ndarray], np.ndarray]) -> np.ndarray:
    """(..., row): `function` of a fit and its encoded rows, with each row given to the fit that is for its unit."""
    is_known = are_known(model, new)

    def of(fit: Fit, inputs: pd.DataFrame, rows: Any) -> np.ndarray:
        return function(
            fit if new.exposure is None else _of_counts(fit, new.exposure[rows]), _encoded(fit, inputs[rows])
        )

    if model.for_known_units is None or not is_known.any():
        return of(model, new.inputs, slice(None))
    with_units = new.inputs.assign(**{str(new.known_units.name): new.known_units.astype("category")})
    of_known = of(model.for_known_units, with_units, is_known)
    values = np.empty((*of_known.shape[:-1], len(is_known)), of_known.dtype)
    values[..., is_known] = of_known
    if not is_known.all():
        values[..., ~is_known] = of(model, new.inputs, ~is_known)
    return values


def _of_counts(rate: Fit, exposure: np.ndarray) -> Fit:
    """For just the rows that have these exposures."""
    return replace(rate, predictor=lambda X: rate.predictor(X) + np.log(exposure))


def are_known(model: Fit, new: NewRows) -> np.ndarray:
    """(row,): whether the model has seen its unit."""
    return new.known_units.notna().to_numpy() & (model.for_known_units is not None)


def _encoded(model: Fit, inputs: pd.DataFrame) -> np.ndarray:
    """(row, input), as the model's predictor takes it. Gaps are filled, so that every row gets a prediction."""
    encoder = replace(model.encoder, fills=bool(model.encoder.stand_ins))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # new rows have a note on each new category
        return encoder.matrix(inputs, lenient=True)


def read(model: Fit, X: Any) -> NewRows:
    """A frame of the file's columns, or an array of its inputs in their order."""
    preparation = preparation_of(model)
    new = new_rows.of_frame(_frame(X, preparation), preparation)
    if new.doubts:
        warn(f"In X, counting rows from 0: {' '.join(new.doubts)}")
    return new


def data(model: Fit, X: Any, y: Any, sample_weight: Any = None) -> Rows:
    """Rows to score the model on, with the target as the file has it."""
    new, y, w = _with_target(model, X, y, sample_weight)
    return Rows(DenseRows.of(_encoded(model, new.inputs)), y, w)


def outcome(model: Fit, X: Any, y: Any, sample_weight: Any = None) -> Outcome:
    """Of those rows, each predicted by the fit that is for its unit."""
    new, y, w = _with_target(model, X, y, sample_weight)
    linear = served(model, new, lambda fit, encoded: fit.clipped(fit.predictor(encoded)))
    return Outcome(model.target, linear, model.target.losses(linear, y), y, w)


def _with_target(model: Fit, X: Any, y: Any, sample_weight: Any) -> tuple[NewRows, np.ndarray, np.ndarray]:
    """The rows, their y and their weights. Counts over an exposure become rates, as they were in training."""
    frames.check_row_order({"X": X, "y": y, "sample_weight": sample_weight})
    new, values = read(model, X), arrays.column_of(y, "y").values
    arrays.same_rows(len(new.inputs), values, "y")
    target = new_rows.target_values(pd.Series(values), preparation_of(model))
    arrays.refuse_rows(target.isna().to_numpy(), "y", "a gap, a code for one, or a value that the model cannot read")
    y = target.to_numpy(float) if model.target.classes is not None else model.target.encode(target)
    w = arrays.weights_of(sample_weight, len(y))
    return (new, y, w) if new.exposure is None else (new._replace(exposure=None), y / new.exposure, w * new.exposure)


def _frame(X: Any, preparation: Preparation) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if frames.is_frame(X):
        return pd.DataFrame({column.name: column.values for column in frames.columns_of(X)})
    values, names = arrays.as_array(X, "X"), [column.name for column in preparation.needed]
    values = values[:, None] if values.ndim == 1 else values
    if values.shape[1:] != (len(names),):
        raise ValueError(f"X has shape {values.shape}, but needs a column for each of {quoted(names)}, in that order.")
    return pd.DataFrame(values, columns=names).infer_objects()
