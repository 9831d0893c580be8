"""`diagnose`: is this model's error bias or variance, and what would each remedy buy?"""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.api.options import SweepOptions, prepare, taking
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.diagnosis.case import UNNAMED_MODEL, USERS_MODEL, Case, check_classes
from jaxbv.diagnosis.final_fit import ChosenModel
from jaxbv.grid.splits import Splits
from jaxbv.inputs import frames
from jaxbv.inputs.options import Fitting
from jaxbv.inputs.types import Pair, Params
from jaxbv.models.family import Models
from jaxbv.models.polynomial import POLYNOMIALS
from jaxbv.results.diagnosis import Diagnosis, best_of, diagnosis_of
from jaxbv.sweeps import axes

LEAST_KNOWN = 0.25  # of the held-out rows


@taking(SweepOptions)
def diagnose(
    X: ArrayLike,
    y: ArrayLike,
    *,
    degree: int | None = None,
    lam: float | None = None,
    width: int | None = None,
    params: Params | None = None,
    test: Pair | None = None,
    extra_features: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
    flexible: bool = True,
    **options: Unpack[SweepOptions],
) -> Diagnosis:
    """Split a model's validation error into noise, bias and variance, and try the remedies.

    Args:
        degree, lam, width: the model to judge, as for `fit`, under squared, logistic or Poisson loss. By default
            it is a straight line.
        params: of a scikit-learn estimator, the values to try by `set_params` names, in every combination. None
            steps the parameters that are known to govern its capacity.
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
    text = Fitting(text=options.get("text")).text or ()
    in_extra = frames.among_names(text, extra_features[0] if isinstance(extra_features, tuple) else extra_features)
    for_x = {**options, "text": [name for name in text if name not in in_extra] or None}
    problem, splits, splitting = prepare("diagnose", X, y, for_x, with_sizes=True)
    check_classes(problem, "diagnose")
    own, lams = axes.model(problem, degree, width), axes.lam(problem, lam)
    values = None if params is None else axes.parameters(problem, params)
    limits.check_cells(*map(len, (values or {}).values()), len(splits))
    held = None if test is None else own.family.scored_rows(problem, test, "test")
    extended = None
    if extra_features is not None:
        with_all_text = replace(problem, fitting=replace(problem.fitting, text=text))
        extended = _extended(with_all_text, own, extra_features, (X, y), splitting.validation)
    if not np.ptp(problem.data.y[problem.data.w > 0]):
        raise ValueError("The target is constant, so there is no error to diagnose. Check that y is the right column.")
    row_labels = frames.row_labels(X if splitting.validation is None else splitting.validation[0])
    name = UNNAMED_MODEL if degree is None and lam is None and own.family is POLYNOMIALS else USERS_MODEL
    more = {"flexible": flexible, "test": held, "extended": extended, "params": values, "name": name}
    labels = {"row_labels": row_labels, "test_labels": frames.row_labels(test and test[0])}
    return diagnosis_of(problem, splits, own, lams[0], splitting.seed, **more, **labels)


def best_for_known_units(units: np.ndarray, test: Any, X: Any, y: Any, **options: Any) -> ChosenModel:
    """The winner alone. `units` labels the rows, and a fold validates only on units that it has trained on."""
    problem, splits, splitting = prepare("diagnose", X, y, options, with_sizes=True)
    splits = Splits([(train, val[are_known(units[val], units[train])]) for train, val in splits], kind=splits.kind)
    own, lams = axes.model(problem, None, None), axes.lam(problem, None)
    return best_of(
        Case(problem, splits, own, lams[0], splitting.seed, test=own.family.scored_rows(problem, test, "test"))
    )


def are_known(units: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
    is_known = np.isin(units, trained_on)
    if is_known.mean() < LEAST_KNOWN:
        raise ValueError("Most of the held-out rows are of new units.")
    return is_known


def _extended(problem: Problem, own: Models, extra: Any, pair: Any, validation: Any) -> Problem:
    """The problem with the extra columns after its own."""
    own.family.check(problem, "extra_features")
    if validation is not None and not (isinstance(extra, tuple) and len(extra) == 2):
        raise ValueError("With validation=, extra_features must be a pair: the columns for X, and those for Xval.")
    given = (extra,) if validation is None else extra
    for prefix, rows, columns in zip(("", "validation "), (pair, validation), given, strict=False):
        frames.check_row_order({f"{prefix}X": rows[0], f"{prefix}y": rows[1], "extra_features": columns})
    extended = own.family.with_extra_columns(problem, given)
    own.family.check_limits(extended, own.values)
    return extended
