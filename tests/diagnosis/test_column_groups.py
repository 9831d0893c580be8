"""Columns that carry the same information are shuffled and shown together, and no coefficient is chance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import jaxbv
from jaxbv.data.problem import Problem
from jaxbv.diagnosis.columns.groups import column_groups
from jaxbv.inputs.options import Fitting
from jaxbv.views.plots.effects import plot_effect

REGIONS = ("region_A", "region_B", "region_C")
SHIFTS = np.array([-20.0, 0.0, 20.0])
FEET = 10.764


def homes(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    area, age, region = rng.uniform(40, 190, rows), rng.uniform(0, 60, rows), rng.integers(3, size=rows)
    X = pd.DataFrame({"m2": area.round(1), "age": age, "ft2": (area * FEET).round(), "idle": rng.normal(size=rows)})
    X[list(REGIONS)] = np.eye(3)[region]
    return X, 0.6 * area - 0.5 * age + SHIFTS[region] + 5 * rng.normal(size=rows)


def several(X):
    problem = Problem.of(X, np.linspace(0, 1, len(X)), Fitting())
    return [group for group in column_groups(problem) if len(group) > 1]


def printed(found):
    return {row[0]: row[2] for row in found._columns.rows}


@pytest.fixture(scope="module")
def found():
    return jaxbv.diagnose(*homes(), lam=0, flexible=False)


def test_each_column_has_its_groups_importance(found):
    """Shuffling a term of variance v adds 2v to the MSE, and so v to the error."""
    X, _ = homes()
    assert list(found.importance) == ["m2", "ft2", *REGIONS, "age", "idle"]
    assert found.importance["m2"] == found.importance["ft2"]
    assert len({found.importance[name] for name in REGIONS}) == 1
    terms = {"m2": 0.6 * X.m2, "region_A": X[list(REGIONS)] @ SHIFTS, "age": 0.5 * X.age}
    assert_allclose([found.importance[name] for name in terms], [term.var() for term in terms.values()], rtol=0.15)


def test_twins_get_their_joint_slope_and_a_chance_coefficient_is_not_printed(found):
    table = printed(found)
    assert list(table) == ["m2 and ft2", "region_A, region_B and region_C", "age", "idle"]
    assert table["m2 and ft2"].endswith(" a unit of m2") and table["idle"] == "unsure"
    assert_allclose([float(table[name].split()[0]) for name in ("m2 and ft2", "age")], [0.6, -0.5], atol=0.03)
    shifts = {part.split()[-1]: float(part.split()[0]) for part in list(table.values())[1].split(", ")[:2]}
    assert_allclose([shifts["region_A"], shifts["region_C"]], [-20, 20], atol=2)
    assert list(found._coefficients) == list(homes()[0])


def test_a_groups_plot_moves_all_its_columns(found):
    model, data = found.winner.fit, found.winner.problem.data
    area, price = plot_effect(model, data, ("m2", "ft2"), None).lines[0].get_data()
    assert_allclose(np.polyfit(area, price, 1)[0], 0.6, atol=0.03)
    ax = plot_effect(model, data, REGIONS, None)
    assert [label.get_text() for label in ax.get_xticklabels()] == list(REGIONS)
    assert_allclose(np.diff(ax.lines[0].get_ydata()), 20, atol=2)


@pytest.mark.slow
@pytest.mark.parametrize("given", [pd.DataFrame, np.asarray])
def test_a_users_estimator_has_its_twins_shuffled_together_too(given):
    X, y = homes()
    found = jaxbv.diagnose(given(X), y, model=LinearRegression(), flexible=False)
    assert found.winner.family == "estimator"
    assert_allclose(list(found.importance.values())[:2], (0.6 * X.m2).var(), rtol=0.15)


def test_what_counts_as_the_same_information():
    rng = np.random.default_rng(1)
    size, city = rng.lognormal(size=400), rng.integers(5, size=400)
    X = pd.DataFrame({"size": size, "related": np.log(size) + 0.6 * rng.normal(size=400), "log": -np.log(size)})
    X["city"], X["code"], X["coast"] = np.array(list("abcde"))[city], np.array([7, 2, 9, 4, 1])[city], city < 2
    X[["plan_b", "plan_c"]] = np.eye(3)[rng.integers(3, size=400), 1:]  # the first was dropped
    X["smoker"] = rng.random(400) < 0.3
    X[["rare", "scarce"]] = np.eye(100)[np.arange(400) % 100, :2]  # which may miss each other by chance
    X[["zero", "one"]] = 0, 1
    assert several(X) == [("size", "log"), ("city", "code"), ("plan_b", "plan_c")]


@pytest.mark.slow
def test_a_slope_that_is_chance_between_a_few_groups_is_not_printed():
    """Row by row, the columns of a shop look sure, but there are only 30 shops."""
    rng = np.random.default_rng(2)
    shop = np.repeat(np.arange(30), 40)
    X = np.column_stack([rng.normal(size=1200), rng.normal(size=30)[shop], rng.normal(size=30)[shop]])
    X[:, 1:] += 0.1 * rng.normal(size=(1200, 2))
    y = 4 * X[:, 0] + 2 * rng.normal(size=30)[shop] + rng.normal(size=1200)
    design = np.column_stack([X, np.ones(1200)])
    coefficients, squares = np.linalg.lstsq(design, y)[:2]
    by_row = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 1200)
    assert np.abs(coefficients / by_row)[1:3].max() > 3
    table = printed(jaxbv.diagnose(X, y, groups=shop, flexible=False))
    assert table["x1"] == table["x2"] == "unsure" and abs(float(table["x0"].split()[0]) - 4) < 0.2
