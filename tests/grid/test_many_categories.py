"""A column of many categories: a coefficient for each in a line, and cross-fitted effects in other models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxbv
from jaxbv.grid.category_effects import cross_fitted, inner_folds, targets_of

ROWS, SHOPS = 600, 100
RNG = np.random.default_rng(0)
SHOP, SIZE = RNG.permutation(ROWS) % SHOPS, RNG.normal(size=ROWS)
Y = RNG.normal(size=SHOPS)[SHOP] + SIZE + RNG.normal(size=ROWS) / 2
TABLE = pd.DataFrame({"shop": [f"s{shop:03}" for shop in SHOP], "size": SIZE + 1e9})


@pytest.mark.slow
def test_a_line_is_ridge_on_unscaled_indicators(tmp_path):
    size = TABLE["size"].to_numpy() - 1e9
    design = np.column_stack([np.eye(SHOPS)[SHOP], size / size.std()])
    mean = design.mean(0)
    theta = np.linalg.solve((design - mean).T @ (design - mean) + 3 * np.eye(SHOPS + 1), (design - mean).T @ Y)
    jaxbv.fit(TABLE, Y).save(tmp_path / "model.npz")
    model = jaxbv.load(tmp_path / "model.npz")
    assert model.terms[-2:] == ["shop=s099", "size"]
    assert_allclose(model.coef[:SHOPS], theta[:SHOPS], atol=1e-6)
    assert_allclose(model.predict(TABLE), (design - mean) @ theta + Y.mean(), atol=1e-5)
    in_none = design * (np.arange(SHOPS + 1) == SHOPS)
    assert_allclose(model.predict(TABLE.assign(shop="new")), (in_none - mean) @ theta + Y.mean(), atol=1e-5)


def test_names_and_a_higher_degree_are_refused():
    with pytest.raises(ValueError, match="looks like names"):
        jaxbv.fit(TABLE.assign(shop=[f"s{row}" for row in range(ROWS)]), Y)
    with pytest.raises(ValueError, match="many categories with a degree above 1. It takes only degree 1"):
        jaxbv.fit(TABLE, Y, degree=2)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_rows_effect_holds_nothing_of_its_own_target(classes):
    rng = np.random.default_rng(1)
    codes, noise = rng.integers(2000, size=(6000, 1)) * 1.0, rng.integers(3, size=6000) * 1.0
    folds, _ = inner_folds(codes, noise, np.arange(6000))
    effects, x = cross_fitted(codes, targets_of(noise, classes), np.ones(6000), ((0, 2000),), folds)

    def dependence(values):
        return max(abs(np.corrcoef(column, noise == label)[0, 1]) for column in values.T for label in range(3))

    assert dependence(x) < 0.05 < 0.3 < dependence(effects.applied(codes))
    assert effects.applied(np.array([[-1.0]])).tolist() == [[0] * max(classes, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["polynomial", "spline", "trees"])
def test_a_cell_equals_the_fit_to_its_rows(family):
    table = TABLE.assign(size=np.where(np.arange(ROWS) % 20, SIZE, np.nan), shop=TABLE["shop"].astype("category"))
    train, val, lam = np.arange(150, ROWS), np.arange(150), 0 if family == "trees" else 3
    cell = jaxbv.sweep(table, Y, family=family, lams=[lam], cv=[(train, val)], missing="fill").val_error.item()
    model = pickle.loads(pickle.dumps(jaxbv.fit(table.iloc[train], Y[train], family=family, lam=lam, missing="fill")))
    assert_allclose(model.error(table.iloc[val], Y[val]), cell, rtol=1e-6)
    assert cell < 0.45  # without the shops it would be above 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("spread", "verdict"), [(1, "high_variance"), (0, "inconclusive")])
def test_effects_that_few_rows_hide_are_not_called_noise(spread, verdict):
    rng = np.random.default_rng(2)
    shop, size = rng.integers(1000, size=3000), rng.normal(size=3000)
    y = spread * rng.normal(size=1000)[shop] + size + rng.normal(size=3000)
    found = jaxbv.diagnose(pd.DataFrame({"shop": pd.Categorical(shop), "size": size}), y, flexible=False)
    assert found.verdict == verdict
    assert 2 * found.noise == pytest.approx(1, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "classes"), [("trees", 4), ("kernel", 4), ("spline", 15)])
def test_a_flexible_family_learns_each_class_of_many_categories(family, classes):
    rng = np.random.default_rng(0)
    product = rng.integers(105, size=4000)
    X = pd.DataFrame({"product": [f"p{each}" for each in product], "x": rng.normal(size=4000)})
    y = (product + (X["x"] > 0) * (classes == 4)) % classes
    y = np.where(rng.random(4000) < 0.1, rng.integers(classes, size=4000), y)
    model = jaxbv.fit(X[:3000], y[:3000], family=family, loss="logistic")
    assert np.mean(model.predict(X[3000:]) == y[3000:]) > 0.87
