"""A finished result, whose verdict, best model and remedies agree; and panels and series."""

import inspect
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose
from reference import pipeline, regression
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import cross_val_score

import jaxbv
from jaxbv.diagnosis.examination import examine
from jaxbv.diagnosis.parts import Parts
from jaxbv.diagnosis.remedies import Effect
from jaxbv.diagnosis.table import Gain
from jaxbv.diagnosis.verdict import Signal, _with_little_to_remove
from jaxbv.views.report.advice import next_step
from jaxbv.views.report.columns import column_table


@pytest.fixture(scope="module")
def sparse_truth():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 30))
    y = 3 * X[:, 4] + rng.normal(size=60)
    return X, y, jaxbv.diagnose(X, y, flexible=False)


@pytest.fixture(scope="module")
def findings(sparse_truth):
    """What its sentences are written from."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxbv.results.diagnosis._diagnosis_of", examine)
        return jaxbv.diagnose(*sparse_truth[:2], flexible=False)


def test_a_result_holds_the_manuals_names_and_reading_them_fits_nothing(sparse_truth, monkeypatch):
    monkeypatch.setattr("jaxbv.grid.run.Run.__init__", lambda *_: pytest.fail("a fit"))
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split("## `diagnose`")[1].split("\n## ")[0]
    names = {name for name, _ in inspect.getmembers(sparse_truth[2]) if not name.startswith("_")}
    assert "verdict" in names and names <= set(re.findall(r"`\.(\w+)", manual))


def test_a_model_on_fewer_columns_can_win(sparse_truth):
    X, y, found = sparse_truth
    lowest = found.val_error - max(remedy.gain or 0 for remedy in found.remedies)
    kept = np.flatnonzero(found.winner.model.coef)
    assert found.noise <= found.winner.val_error <= 1.05 * lowest and 4 in kept and len(kept) < 8
    assert f"on only 'x{kept[0]}'" in repr(found)
    assert_allclose(found.winner.model.predict(X), pipeline(1, 0).fit(X[:, kept], y).predict(X[:, kept]))


@pytest.mark.parametrize(("explained", "verdict"), [(0.35, "high_bias"), (2.0, "good_fit")])
def test_a_sure_gain_that_is_large_beside_what_is_explained_is_no_good_fit(explained, verdict):
    effects = [Effect("flexible_model", "measured", gain=0.27, se=0.02, helps=True, before=3.05)]
    signal = Signal(explained, is_absent=False, is_unseen=False, own_is_worse=False)
    assert (
        _with_little_to_remove(jaxbv.Status.CONVERGED, signal, effects, Parts(2.76, 0.28, 0.01), 3000).name == verdict
    )


@pytest.mark.slow
def test_poisson_deviance_is_split():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 2))
    mean = np.exp(1 + X[:, 0] + X[:, 1] ** 2)
    y = rng.poisson(mean)
    noise = np.mean(mean - y + y * np.log(np.maximum(y, 1) / mean))
    line = jaxbv.diagnose(X, y, loss="poisson", lam=0)
    peer = PoissonRegressor(alpha=0, tol=1e-10)
    deviance = -cross_val_score(peer, X, y, cv=line.sweep.splits, scoring="neg_mean_poisson_deviance").mean()
    assert line.val_error == pytest.approx(deviance / 2, rel=1e-5) and line.noise == pytest.approx(noise, rel=0.05)
    assert line.verdict == "high_bias" and "half deviance" in repr(line)
    assert jaxbv.diagnose(X, y, loss="poisson", degree=2).verdict == "good_fit"
    parts = jaxbv.decompose(X, y, loss="poisson", degrees=[1, 2], lams=[0], rounds=40)
    assert_allclose(parts.variance[1], 6 / 2 / 1000, rtol=0.4)  # six terms
    assert_allclose(parts.bias2.ravel(), [line.val_error - noise, 0], atol=0.03)


@pytest.mark.slow
def test_random_folds_through_a_panel_get_a_caution_with_the_error_on_new_units():
    rng, firm = np.random.default_rng(0), np.repeat(np.arange(12), 5)
    X = pd.DataFrame({"firm": [f"f{k}" for k in firm], "year": np.tile(np.arange(2000, 2005), 12)})
    y = rng.normal(0, 3, 12)[firm] + rng.normal(size=60)
    (caution,) = jaxbv.diagnose(X, y, flexible=False).cautions
    grouped = jaxbv.diagnose(X, y, groups=X["firm"], flexible=False)
    assert "panel of 'firm'" in caution and not grouped.cautions
    assert float(re.search(r"RMSE ([\d.]+),", caution)[1]) == pytest.approx(grouped.scores["rmse"], rel=0.05)


@pytest.mark.slow
def test_a_line_that_cannot_follow_a_trend_into_later_rows_has_bias():
    month = np.arange(144.0)
    y = np.exp(4.7 + month / 100) * (1 + 0.15 * np.sin(month * np.pi / 6))
    X = pd.DataFrame({"time": month})
    found = jaxbv.diagnose(X, y, cv="time")
    assert found.verdict != "high_variance" and found.variance < 0.15 * found.val_error
    assert found.recommended.forecast(10 * len(y)).error > found.noise + 0.8 * found.bias2  # more rows cure no bias
    assert "series in 'time'" in jaxbv.diagnose(X, y, flexible=False).cautions[0]


@pytest.mark.slow
def test_a_trend_that_ends_is_bias_and_the_baseline_knows_no_later_row():
    time = np.arange(120.0)[:, None]
    y = np.minimum(time[:, 0], 20) + np.random.default_rng(0).normal(size=120)
    found = jaxbv.diagnose(time, y, cv="time")
    assert found.verdict == "high_bias" and "a simpler model can help" in found.evidence
    mse = -cross_val_score(DummyRegressor(), time, y, cv=found.sweep.splits, scoring="neg_mean_squared_error").mean()
    assert found.baseline == pytest.approx({"error": mse / 2, "rmse": np.sqrt(mse)})


def test_a_column_whose_shuffling_changes_nothing_is_called_no_worse(findings):
    rows = column_table(replace(findings, importance={"x4": 1.0, "x0": 1e-5, "x1": -0.01})).rows
    assert "→" in rows[0][1] and [row[1] for row in rows[1:]] == ["no worse"] * 2


@pytest.mark.parametrize(("remedy_gain", "is_doubted"), [(0.3, False), (0.5, True)])
def test_a_winner_as_good_as_a_sure_remedy_is_not_doubted(findings, remedy_gain, is_doubted):
    error = findings.own.val_error
    sure = Effect("higher_lam", "measured", gain=remedy_gain * error, se=0.01 * error, helps=True, before=error)
    others = [effect for effect in findings.effects if effect.action in ("more_rows", "more_features")]
    effects = [sure, *(replace(effect, helps=False) for effect in others)]
    step = next_step(replace(findings, winner_gain=Gain(0.3 * error, 0.2 * error), effects=effects))
    assert step.startswith("Use") and ("may be chance" in step) == is_doubted


def test_in_time_order_a_learning_curve_reaches_the_last_folds_rows():
    X, y = regression()
    curve = jaxbv.learning_curve(X, y, cv="time")
    assert curve.sizes.max() == len(curve.splits[-1][0]) == 54
    for fold, (train, val) in enumerate(curve.splits):
        rows = train[: curve.sizes[-2]]
        expected = np.mean((pipeline(1, 0).fit(X[rows], y[rows]).predict(X[val]) - y[val]) ** 2) / 2
        assert_allclose(curve.val_error[0, 0, -2, fold], expected)


def test_no_forecast_puts_the_best_model_above_yours(sparse_truth):
    """A line on 30 columns loses all its variance in time, where the winner's forecast rests on fewer."""
    found, rows = sparse_truth[2], np.geomspace(10, 1e6, 50)
    for best in (found.winner, found.recommended):
        assert (best.forecast(rows).error <= found.forecast(rows).error * (1 + 1e-12)).all()
    change = 1 - np.sqrt(found.forecast(240).error / found.val_error)
    assert f"Expect about {change:.0%} less error from a straight line" in " ".join(repr(found).split())


def test_only_a_model_that_was_named_is_called_yours(sparse_truth):
    X, y, found = sparse_truth
    text = repr(found) + re.sub(r'src="[^"]*"', "", found._repr_html_())
    assert "a straight line overfits" in text and not re.search(r"\byours?\b", text, re.IGNORECASE)
    assert "your model has" in repr(jaxbv.diagnose(X, y, degree=1, flexible=False))


@pytest.mark.slow
def test_a_high_degrees_interval_allows_for_rows_further_out():
    """A cubic of log-normal inputs does well on the folds, and far worse on many new rows."""
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(10_000, 2))
    y = np.sqrt(X).sum(1) + rng.normal(0, 0.3, 10_000)
    reaches = []
    for rows in np.arange(750).reshape(5, -1):
        line, cubic = (jaxbv.diagnose(X[rows], y[rows], degree=d, lam=1, flexible=False).forecast(600) for d in (1, 3))
        truth = np.mean((pipeline(3, 1).fit(X[rows], y[rows]).predict(X[1000:]) - y[1000:]) ** 2) / 2
        reaches.append([line.high / line.error, cubic.high / cubic.error, truth / cubic.error])
    of_line, of_cubic, of_truth = np.median(reaches, axis=0)
    assert of_line < 3 and of_cubic > 10 and of_truth > 10
