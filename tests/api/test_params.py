"""An estimator's own parameters as the axes of a sweep, a decomposition and a simulation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold, validation_curve
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import jaxbv

TREE = DecisionTreeRegressor(random_state=0)


def test_one_parameter_gives_the_errors_of_validation_curve():
    (X, y), depths, cv = regression(200, 3), [8, 2, None, 4], KFold(4, shuffle=True, random_state=0)
    result = jaxbv.sweep(X, y, model=TREE, params={"max_depth": depths}, cv=cv)
    train, val = validation_curve(
        TREE, X, y, param_name="max_depth", param_range=depths, cv=cv, scoring="neg_mean_squared_error"
    )
    assert_allclose(result.val_error[:, 0, 0], -val / 2)
    assert_allclose(result.train_error[:, 0, 0], -train / 2, atol=1e-12)
    assert result.params == {"max_depth": depths} and result.best().params == {
        "max_depth": depths[val.mean(1).argmax()]
    }
    assert list(result.to_frame())[:3] == ["max_depth", "size", "fold"] and "λ" not in repr(result)
    assert [tick.get_text() for tick in result.plot().get_xticklabels()] == ["8", "2", "None", "4"]


def test_two_parameters_give_those_of_a_grid_search():
    X, y = classification(200, 2, classes=3)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    params = {
        "kneighborsclassifier__n_neighbors": [5, 15, 45],
        "kneighborsclassifier__weights": ["uniform", "distance"],
    }
    result = jaxbv.sweep(X, y, model=model, params=params, metrics=["accuracy"])
    search = GridSearchCV(model, params, cv=result.splits, scoring="neg_log_loss").fit(X, y)
    assert_allclose(result.mean_val.ravel(), -search.cv_results_["mean_test_score"])
    assert result.best().params == search.best_params_
    assert_allclose(result.best().model.predict_proba(X), search.predict_proba(X))
    assert model[-1].n_neighbors == 5 and not hasattr(model[-1], "classes_")

    assert result.plot().get_xlabel() == "kneighborsclassifier__weights"
    lines = result.plot("kneighborsclassifier__n_neighbors", kneighborsclassifier__weights=["uniform", "distance"])
    assert_allclose([line.get_ydata() for line in lines.lines if line.get_gid()], result.mean_val[..., 0].T)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.params == params and repr(copy) == repr(result)
    assert pickle.loads(pickle.dumps(result.best())).params == search.best_params_


def test_sizes_and_the_simplest_within_a_standard_error():
    X, y = regression(200, 2, noise=3)
    result = jaxbv.sweep(X, y, model=KNeighborsRegressor(), params={"n_neighbors": [21, 20, 22]}, sizes=[40, 160])
    train, val = result.splits[1]
    predicted = KNeighborsRegressor(20).fit(X[train[:40]], y[train[:40]]).predict(X[val])
    assert_allclose(result.val_error[1, 0, 0, 1], np.mean((predicted - y[val]) ** 2) / 2)
    assert result.best("1se").params == {"n_neighbors": 22}


def test_a_step_of_a_pipeline_can_be_the_parameter():
    (X, y), steps = regression(100, 2), [Ridge(), Lasso(100)]
    result = jaxbv.sweep(X, y, model=Pipeline([("model", Ridge())]), params={"model": steps})
    assert result.best().params == {"model": steps[0]} and not hasattr(steps[0], "coef_")
    assert "`model=Ridge()`" in repr(result) and result.plot() and len(result.to_frame()) == 10


def test_a_decomposition_along_depth():
    X, y = regression(400, 2)
    params = {"max_depth": [1, 4, None], "min_samples_leaf": [1, 40]}
    parts = jaxbv.decompose(X, y, model=TREE, params=params, noise=0.0)
    alone = jaxbv.decompose(
        X, y, model=DecisionTreeRegressor(max_depth=4, min_samples_leaf=40, random_state=0), noise=0
    )
    assert_allclose([parts.variance[1, 1], parts.bias2[1, 1]], [alone.variance.item(), alone.bias2.item()])
    assert parts.bias2[0, 0] > 2 * parts.bias2[2, 0] and parts.params == params
    row, column = np.unravel_index(parts.error.argmin(), parts.error.shape)
    assert parts.best().params == {"max_depth": [1, 4, None][row], "min_samples_leaf": [1, 40][column]}
    assert parts.plot("max_depth").get_xlabel() == "max_depth" and len(parts.to_frame()) == 6


def test_the_variance_of_k_neighbours_is_the_noise_over_k():
    """Equation 7.10 of The Elements of Statistical Learning."""
    counts = [1, 4, 16]
    known = jaxbv.simulate(
        lambda rng, rows: np.linspace(0, 1, rows),
        lambda x: np.sin(3 * x),
        noise=1,
        sizes=[100],
        model=KNeighborsRegressor(),
        params={"n_neighbors": counts},
        rounds=60,
        test_rows=300,
    )
    assert_allclose(known.variance.ravel(), 0.5 / np.array(counts), rtol=0.15)
    assert known.best().params == {"n_neighbors": 16} and list(known.to_frame()["n_neighbors"]) == counts
    assert known.plot().get_xlabel() == "n_neighbors" and known.plot_fits(n_neighbors=4)
    assert repr(pickle.loads(pickle.dumps((known, known.best())))) == repr((known, known.best()))


class Unfittable(Ridge):
    def fit(self, X, y):
        raise AssertionError


@pytest.mark.parametrize("function", [jaxbv.sweep, jaxbv.decompose, jaxbv.diagnose])
@pytest.mark.parametrize(
    ("model", "params", "words"),
    [
        (Unfittable(), {"alpah": [1]}, "Did you mean 'alpha'"),
        (make_pipeline(StandardScaler(), Unfittable()), {"alpha": [1]}, "Did you mean 'unfittable__alpha'"),
        (Unfittable(), {"alpha": []}, "is empty"),
        (Unfittable(), [1, 2], "must be a dictionary"),
        (None, {"alpha": [1]}, "those of a scikit-learn estimator"),
    ],
)
def test_wrong_params_are_refused_before_any_fit(function, model, params, words):
    with pytest.raises(ValueError, match=words):
        function(*regression(), model=model, params=params)


def test_three_parameters_and_a_bad_value():
    with pytest.raises(ValueError, match="one or two"):
        jaxbv.sweep(*regression(), model=Ridge(), params={"alpha": [1], "tol": [1], "solver": ["svd"]})
    with pytest.raises(ValueError, match="Your Ridge with `alpha=-1` failed"):
        jaxbv.sweep(*regression(), model=Ridge(), params={"alpha": [1, -1]})
