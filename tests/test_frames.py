"""pandas and Polars frames, and scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxbv
from jaxbv.sklearn import PolynomialLogisticCV, PolynomialRidgeCV

X, Y = regression()
COLUMNS = {"size": X[:, 0], "town": np.array(["Ayr", "Bath", "Cork"] * 20), "new": np.array(["no", "yes"] * 30)}


@pytest.mark.parametrize("library", [pd, pl])
def test_categories_join_products_but_repeat_no_term(library):
    frame = library.DataFrame(COLUMNS)
    model = jaxbv.fit(frame, Y, degree=2)
    assert {"size^2", "size town=Bath", "town=Ayr new=yes"} <= set(model.terms)
    assert not {"new=yes^2", "town=Ayr town=Bath"} & set(model.terms)
    size, towns, new = X[:, :1], COLUMNS["town"][:, None] == ["Ayr", "Bath", "Cork"], COLUMNS["new"][:, None] == "yes"
    design = np.c_[towns, towns * size, towns * new, size**2, size * new]
    assert_allclose(model.predict(frame[["new", "town", "size"]]), design @ np.linalg.lstsq(design, Y)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([f"person {i}" for i in range(60)], "identifiers"),
        (["2024-01-05", "2024-01-06"] * 30, "dates"),
        (["1.5"] * 7 + ["oops"] + [str(i) for i in range(52)], "row 7 holds 'oops'"),
        ([None] + ["a", "b", "c"] * 19 + ["a", "b"], "missing value.*row 0"),
    ],
)
@pytest.mark.parametrize("library", [pd, pl])
def test_an_unusable_column_is_named_and_no_row_is_dropped(library, column, cause):
    with pytest.raises(ValueError, match=f"'odd'.*{cause}"):
        jaxbv.fit(library.DataFrame({"size": X[:, 0], "odd": column}), Y)


def test_dates_count_as_days():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    assert_allclose(jaxbv.fit(frame, 2 * np.arange(60)).coef, [2])


def test_predict_names_a_missing_column_or_a_new_category():
    frame = pd.DataFrame(COLUMNS)
    model = jaxbv.fit(frame, Y)
    with pytest.raises(ValueError, match="lacks the column 'size'.*'Size'"):
        model.predict(frame.rename(columns={"size": "Size"}))
    with pytest.raises(ValueError, match="'Derry'"):
        model.predict(frame.assign(town="Derry"))


@parametrize_with_checks([PolynomialRidgeCV(), PolynomialLogisticCV()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "make"), [(PolynomialRidgeCV, regression), (PolynomialLogisticCV, classification)]
)
def test_estimators_in_a_pipeline_pickle_and_choose_as_sweep_does(estimator, make):
    x, y = make()
    steps = pickle.loads(pickle.dumps(make_pipeline(SimpleImputer(), estimator()).fit(x, y)))
    best = jaxbv.sweep(x, y).best()
    assert (steps[-1].degree_, steps[-1].lam_, steps[-1].sweep_.best().val_error) == (
        best.degree,
        best.lam,
        best.val_error,
    )
    assert_allclose(steps.predict(x), best.model.predict(x))
