"""Boosted trees in the contest, the best model's learning curve, and the bounds of the floor."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from reference import in_new_process
from sklearn.ensemble import HistGradientBoostingRegressor

import jaxbv

NOISE = 0.3**2 / 2


def tariff(rows, seed=0):
    """Prices that jump at thresholds which differ by plan: what trees learn and smooth models do not."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"use": rng.random(rows), "age": rng.random(rows), "plan": rng.choice(list("abc"), rows)})
    X["other"] = rng.normal(size=rows)
    threshold = X["plan"].map({"a": 0.3, "b": 0.5, "c": 0.8})
    y = 6.0 * (X["use"] > threshold) + 4.0 * ((X["age"] > 0.6) & (X["use"] < 0.4)) + 0.3 * rng.normal(size=rows)
    return X, y.to_numpy()


@pytest.fixture(scope="module")
def found():
    return jaxbv.diagnose(*tariff(2600), cv=2, test=tariff(3000, 1))


@pytest.mark.slow
def test_trees_win_and_set_the_floor(found):
    assert found.verdict == "high_bias" and found.winner is found.flexible
    assert (found.winner.family, found.winner.lam) == ("trees", None) and "Use boosted trees" in repr(found)
    assert 0.7 * NOISE < found.noise < found.winner.val_error < found.recommended.val_error / 3
    assert list(found.importance)[0] == "use" and list(found.importance)[-1] == "other"
    X, y = tariff(3000, 1)
    assert_allclose(found.winner.test_error, np.mean((found.winner.model.predict(X) - y) ** 2) / 2)


@pytest.mark.slow
def test_a_small_table_pays_for_trees_only_where_there_is_much_to_gain(monkeypatch):
    X, y = tariff(800)
    assert jaxbv.diagnose(X, y).winner.family == "trees"
    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", lambda *_, **__: pytest.fail("trees were fitted"))
    assert jaxbv.diagnose(X, X["use"] + X["other"] + np.random.default_rng(1).normal(size=800)).verdict == "good_fit"


@pytest.mark.slow
def test_more_rows_are_judged_for_the_best_model(found):
    remedy = next(remedy for remedy in found.remedies if remedy.action == "more_rows")
    assert remedy.helps is not False and "best model" in remedy.text
    later = jaxbv.fit(*tariff(5200, 2), family="trees").error(*tariff(20_000, 3))
    assert found.winner.forecast(5200).low < later < found.winner.forecast(5200).high < 1.2 * found.winner.val_error


@pytest.mark.slow
def test_trees_are_stored_and_drawn(found, tmp_path):
    X, model = tariff(50, 4)[0], found.winner.model
    model.save(tmp_path / "model")
    assert_equal(jaxbv.load(tmp_path / "model").predict(X), model.predict(X))
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found) and "boosted trees" in repr(model)
    assert "<img" in found._repr_html_() and model._repr_html_()


@pytest.mark.slow
def test_saved_trees_predict_without_scikit_learn(found, tmp_path):
    X, model = tariff(5, 4)[0], found.winner.model
    model.save(tmp_path / "model")
    code = f"""
        import sys; sys.modules["sklearn"] = None
        import jaxbv, pandas
        print(jaxbv.load({str(tmp_path / "model")!r}).predict(pandas.DataFrame({X.to_dict("list")})).sum())
    """
    assert float(in_new_process(code)) == pytest.approx(model.predict(X).sum())


def test_a_cell_of_trees_equals_fit_with_gaps_and_weights():
    X, y = tariff(400)
    X.loc[::7, "use"], w = np.nan, np.arange(400) % 3
    options = {"family": "trees", "missing": "fill"}
    result = jaxbv.sweep(X, y > 3, cv=2, sample_weight=w, **options)
    train, val = result.splits[0]
    model = jaxbv.fit(X.iloc[train], y[train] > 3, sample_weight=w[train], **options)
    assert_allclose(result.val_error[0, 0, 0, 0], model.error(X.iloc[val], y[val] > 3, w[val]))


def test_trees_stop_early_on_whole_groups():
    """y is only each group's own level. Rows of groups that the trees know would make them fit it all."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    X, y = rng.normal(size=(60, 3))[groups], rng.normal(size=60)[groups] + rng.normal(0, 0.1, 600)
    result = jaxbv.sweep(X, y, family="trees", groups=groups, cv=2)
    assert result.mean_train.item() > 0.2 * y.var() / 2


@pytest.mark.slow
def test_the_floor_is_not_far_below_the_best_model_on_a_few_rows():
    """Five growth curves of seven ages, which a rich polynomial all but interpolates."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": np.tile([118, 484, 664, 1004, 1231, 1372, 1582], 5), "tree": np.repeat(list("abcde"), 7)})
    y = np.repeat(rng.uniform(140, 220, 5), 7) / (1 + np.exp((720 - X["age"]) / 350)) + rng.normal(0, 3, 35)
    found = jaxbv.diagnose(X, y)
    assert 0.35 * found.sweep.best().val_error < found.noise <= found.winner.val_error
