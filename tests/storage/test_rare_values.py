"""A saved file holds neither the name nor the effect of a value that under three training rows have."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxbv
from jaxbv.cli.main import main

RNG = np.random.default_rng(0)
NAMES = RNG.permutation([*(f"once{i:02}" for i in range(40)), *(f"twice{i:02}" for i in range(10) for _ in "ab")])
NAMES = RNG.permutation([*NAMES, *(f"often{i:02}" for i in range(50) for _ in range(3 + i % 5))])
IS_RARE = ~np.char.startswith(NAMES, "often")
SIZE = RNG.normal(size=len(NAMES))
TABLE = pd.DataFrame({"town": np.resize(["Ayr", "Bath", "Cork"], len(NAMES)), "customer": NAMES, "size": SIZE})
AS_NEW = TABLE.assign(customer=np.where(IS_RARE, "new", NAMES))
Y = 2 * RNG.normal(size=100)[np.unique(NAMES, return_inverse=True)[1]] + SIZE + RNG.normal(size=len(NAMES)) / 10
CLASSES = np.digitize(Y, [-1, 1])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def saved(model, path, count=50):
    with pytest.warns(UserWarning, match=f"leaves out {count} value.*'customer'.*keep_rare=True"):
        model.save(path)
    return jaxbv.load(path)


def numbers_in(path):
    with np.load(path) as arrays:
        return np.concatenate([array.ravel() for array in arrays.values() if array.dtype.kind == "f"])


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y, {}),
        (Y, {"family": "trees"}),
        slow(Y, {"scale": False}),
        slow(Y, {"intercept": False}),
        slow(Y, {"lam": 0.1, "l1_ratio": 1.0}),
        slow(Y, {"lam": np.linspace(1, 2, 104)}),
        slow(Y, {"family": "spline"}),
        slow(Y, {"family": "kernel"}),
        slow(Y, {"model": jaxbv.mlp(), "width": 3, "steps": 20}),
        slow(Y > 0, {}),
        slow(CLASSES, {"loss": "logistic"}),
        slow(CLASSES, {"loss": "logistic", "family": "spline"}),
    ],
)
def test_a_file_takes_rare_values_as_new_and_the_model_keeps_them(tmp_path, y, options):
    model = jaxbv.fit(TABLE, y, **options)
    before = model.decision_function(TABLE)
    loaded = saved(model, tmp_path / "model")
    assert not re.search(rb"once\d|twice\d", (tmp_path / "model").read_bytes())
    assert_allclose(loaded.decision_function(TABLE), model.decision_function(AS_NEW), atol=1e-12)
    assert not np.allclose(loaded.decision_function(TABLE), before)

    with warnings.catch_warnings(action="error"):
        model.save(tmp_path / "whole", keep_rare=True)
        loaded.save(tmp_path / "again")
    for whole in (model, pickle.loads(pickle.dumps(model)), jaxbv.load(tmp_path / "whole")):
        assert_array_equal(whole.decision_function(TABLE), before)
    assert_array_equal(jaxbv.load(tmp_path / "again").decision_function(TABLE), loaded.decision_function(TABLE))
    for whole in (pickle.loads(pickle.dumps(model)), jaxbv.load(tmp_path / "whole")):
        saved(whole, tmp_path / "later")


@pytest.mark.parametrize("family", ["polynomial", slow("spline"), slow("kernel"), slow("trees")])
def test_no_number_in_a_file_is_a_rare_values_effect(tmp_path, family):
    model = jaxbv.fit(TABLE, Y, family=family)
    if family == "polynomial":
        effects = model.coef[[bool(re.search("once|twice", term)) for term in model.terms]]
    else:
        by_name = pd.Series(Y - Y.mean())[IS_RARE].groupby(NAMES[IS_RARE])
        effects = (by_name.sum() / (by_name.size() + 3)).to_numpy()
    model.save(tmp_path / "whole", keep_rare=True)
    saved(model, tmp_path / "model")
    for name, count in (("whole", 50), ("model", 0)):
        assert np.isclose(effects[:, None], numbers_in(tmp_path / name), rtol=1e-9, atol=0).any(1).sum() == count


@pytest.mark.parametrize("scale", [True, slow(False)])
def test_a_saved_lines_terms_give_its_predictions(tmp_path, scale):
    model = saved(jaxbv.fit(TABLE, Y, scale=scale), tmp_path / "model")
    terms = pd.get_dummies(TABLE, prefix_sep="=", dtype=float)[model.terms]
    assert_allclose(model.intercept + terms @ model.coef, model.predict(TABLE))
    if scale:
        terms = (terms - terms.mean()) / terms.std(ddof=0).mask(terms.columns.str.startswith("customer"), 1)
    assert_allclose(model.theta[0] + terms @ model.theta[1:], model.predict(TABLE))


def test_a_row_counts_once_whatever_its_weight_and_not_at_all_with_none(tmp_path):
    w = np.where(NAMES == "often01", 0, np.where(IS_RARE, 5, 0.5))
    table = TABLE.assign(customer=pd.Categorical(NAMES, [*np.unique(NAMES), "never"]))
    saved(jaxbv.fit(table, Y, sample_weight=w), tmp_path / "model", count=52)
    assert not re.search(rb"often01|never|once\d", (tmp_path / "model").read_bytes())


@pytest.mark.parametrize("family", ["polynomial", slow("trees")])
@pytest.mark.parametrize("common", [0, 1, 2])
def test_a_column_may_be_left_with_few_values_or_none(tmp_path, family, common):
    codes = np.where(np.arange(len(Y)) < 10 * common, np.arange(len(Y)) // 10, np.arange(len(Y)) + 10)
    table = pd.DataFrame({"size": SIZE, "customer": pd.Categorical(codes)})
    model = jaxbv.fit(table, Y, family=family)
    loaded = saved(model, tmp_path / "model", count=len(Y) - 10 * common)
    with warnings.catch_warnings(action="ignore"):
        expected = model.predict(table.assign(customer=np.where(codes < common, codes, -1)))
    assert_allclose(loaded.predict(table), expected)
    assert repr(loaded) and (family == "trees" or len(loaded.terms) == 1 + common)


@pytest.mark.slow
def test_the_command_says_what_it_left_out_and_what_that_costs(tmp_path, capsys):
    file, path = str(tmp_path / "salaries.csv"), tmp_path / "model"
    TABLE.assign(salary=Y).to_csv(file, index=False)
    command = ["diagnose", file, "--target", "salary", "--groups", "none"]
    assert main([*command, "--save", str(path)]) == 0
    found = re.search(
        r"leaves out 50 value.*RMSE ([\d.]+), against ([\d.]+)", " ".join(capsys.readouterr().err.split())
    )
    assert float(found[1]) > float(found[2])
    assert not re.search(rb"once\d|twice\d", path.read_bytes())
    assert main(["predict", str(path), file]) == 0
    predicted = pd.read_csv(tmp_path / "salaries-predictions.csv")["predicted salary"]

    assert main([*command, "--save", str(path), "--keep-rare"]) == 0
    assert "leaves out" not in capsys.readouterr().err and b"once07" in path.read_bytes()
    with pytest.warns(UserWarning, match="'new'"):
        assert_allclose(predicted, jaxbv.load(path).predict(AS_NEW), rtol=1e-5)


def test_keep_rare_needs_a_file_to_save(capsys):
    assert main(["diagnose", "salaries.csv", "--keep-rare"]) == 2
    assert "Pass --save" in capsys.readouterr().err
