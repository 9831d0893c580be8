"""In time order, rules of thumb are candidates, and flexible families fit what a trend leaves."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxbv
from jaxbv.api.options import prepare
from jaxbv.data.timeline import timeline_of
from jaxbv.models.family import Models
from jaxbv.models.fitting import fit_problem
from jaxbv.models.flexible import SPLINES
from jaxbv.models.rules.family import Rules
from jaxbv.models.rules.outlook import Rule
from jaxbv.results.model import Model
from jaxbv.sweeps.running import run

MONTHS = pd.date_range("2010-01-01", periods=108, freq="MS")
RNG = np.random.default_rng(0)
SALES = RNG.uniform(50, 150, (108, 3))  # (month, shop)
PANEL = pd.DataFrame({"date": MONTHS.repeat(3), "shop": np.tile(["a", "b", "c"], 108)})
BY_SHOP = (SALES + np.array([0, 300, 900])).ravel()
PAST = 96 * 3


def posed(X, y, **options):
    return prepare("diagnose", X, y, {"cv": "time"} | options, with_sizes=False)[:2]


def fitted(rule, X=PANEL[:PAST], y=BY_SHOP[:PAST], **options):
    problem, _ = posed(X, y, **options)
    return Model.of(fit_problem(problem, Models(Rules(timeline_of(problem), (rule,)), np.array([0])), None))


def test_each_rule_is_what_its_name_says():
    y = BY_SHOP.reshape(108, 3)
    last, before = y[84:96], y[72:84]
    expected = {
        Rule(1, 1, False): np.tile(y[95], (12, 1)),
        Rule(1, 12, False): np.tile(last.mean(0), (12, 1)),
        Rule(1, 3, True): y[95] + np.arange(1, 13)[:, None] * (y[95] - y[92]) / 3,
        Rule(12, 1, False): last,
        Rule(12, 1, True): last * last.mean(0) / before.mean(0),
    }
    for rule, predictions in expected.items():
        assert_allclose(fitted(rule).predict(PANEL[PAST:]), predictions.ravel())
    assert fitted(Rule(12, 1, True)).title == "the same season of the last year for each 'shop', with its growth"


def test_an_earlier_row_lies_on_its_units_line_back_from_the_last():
    y = (np.arange(108)[:, None] * np.array([1.0, -2, 0]) + np.array([0, 300, 900])).ravel()
    assert_allclose(fitted(Rule(1, 1, False), y=y[:PAST]).predict(PANEL[:PAST]), y[:PAST], atol=1e-9)


def test_a_blend_follows_the_rule_that_has_been_right():
    y = np.tile(SALES[:12, 0], 9) * 1.1 ** (np.arange(108) // 12)
    X = pd.DataFrame({"date": MONTHS})
    assert_allclose(fitted(Rule(12, 6, True, is_blend=True), X[:96], y[:96]).predict(X[96:]), y[96:])


def test_a_series_with_negative_values_grows_by_differences():
    y, X = np.tile(SALES[:12, 0], 9) - 100 + 5 * (np.arange(108) // 12), pd.DataFrame({"date": MONTHS})
    assert_allclose(fitted(Rule(12, 3, True), X[:84], y[:84]).predict(X[84:]), y[84:])


def test_a_fold_knows_nothing_after_its_training_rows():
    problem, splits = posed(PANEL, BY_SHOP, groups=np.arange(108).repeat(3))
    rules = Rules.affordable(problem, timeline_of(problem), splits[0][0])
    errors = run(problem, splits, Models(rules, rules.usual_values(problem)), np.zeros(1)).val_error[:, 0, 0, 1]
    train, val = map(np.sort, splits[1])
    alone = [
        fitted(rule, PANEL.iloc[train], BY_SHOP[train]).error(PANEL.iloc[val], BY_SHOP[val]) for rule in rules.rules
    ]
    assert_allclose(errors, alone)


@pytest.mark.parametrize(
    ("time", "cycles"),
    [(MONTHS, (12,)), (2010 + np.arange(108) / 12, (12,)), (pd.date_range("2020", periods=108), (7, 364))],
)
def test_the_cycle_comes_from_the_calendar_or_from_the_rows(time, cycles):
    problem, _ = posed(pd.DataFrame({"x": SALES[:, 1], "t": time}), np.tile(SALES[:12, 0], 9) + SALES[:, 2] / 10)
    assert timeline_of(problem)[::2] == ("t", cycles, isinstance(time, pd.DatetimeIndex))


def test_a_saved_rule_forgets_its_rare_units_and_keeps_the_others(tmp_path):
    shops = [f"s{each:02}" for each in range(70)]
    X = pd.DataFrame({"t": np.arange(12).repeat(70), "shop": np.tile(shops, 12)})
    y = np.tile(1000.5 + 7 * np.arange(70), 12)
    is_kept = (X["shop"] != "s10") | (X["t"] == 11)
    model = fitted(Rule(1, 1, False), X[is_kept], y[is_kept])
    with pytest.warns(UserWarning, match="leaves out 1 value"):
        model.save(tmp_path / "model")
    assert_allclose(jaxbv.load(tmp_path / "model").predict(X[:70]), np.where(X["shop"] == "s10", y.mean(), y)[:70])
    with np.load(tmp_path / "model") as arrays:
        assert not any(y[10] in array for array in arrays.values())


def test_a_detrended_family_is_the_plain_one_on_what_the_trend_leaves(tmp_path):
    X = np.c_[np.arange(200.0), RNG.uniform(-2, 2, 200)]
    y = 0.5 * X[:, 0] + 20 * (X[:, 1] > 1)
    problem, _ = posed(X, y, family="spline")
    model = Model.of(fit_problem(problem, Models(SPLINES.after_a_trend("x0"), np.array([1])), 1.0))
    trend, later = model.predictor.trend, X + np.array([200, 0])
    assert trend.slope == pytest.approx(0.5, abs=0.003)
    plain = jaxbv.fit(X, y - trend.at(X[:, 0]), family="spline", lam=1)
    model.save(tmp_path / "model")
    for predictions in (jaxbv.load(tmp_path / "model").predict(later), jax.jit(model.predict)(later)):
        assert_allclose(predictions, plain.predict(later) + trend.at(later[:, 0]), rtol=1e-4)


@pytest.mark.slow
def test_a_rule_wins_on_a_wandering_series_and_bounds_the_floor(tmp_path):
    X = pd.DataFrame({"date": MONTHS})
    y = 500 + np.tile(SALES[:12, 0], 9) + np.cumsum(np.random.default_rng(1).normal(0, 3, 108))
    found = jaxbv.diagnose(X, y, cv="time")
    assert found.winner.family == "rule" and found.noise <= found.winner.val_error
    assert "A rule of thumb has" in found.evidence and "up to 11 months ahead" in found.evidence
    assert_allclose(pickle.loads(pickle.dumps(found)).winner.model.predict(X), found.winner.model.predict(X))
    found.to_html(tmp_path / "report.html")
    assert jaxbv.diagnose(X, y, cv="time", flexible=False).winner.family == "polynomial"


@pytest.mark.slow
def test_a_steady_trend_is_left_to_the_line():
    t = np.arange(400.0)
    assert jaxbv.diagnose(t, t / 10 + np.random.default_rng(0).normal(size=400), cv="time").winner.family != "rule"


@pytest.mark.slow
def test_trees_follow_a_trend_past_their_rows():
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(1000.0), rng.uniform(0, 30, 1000), rng.uniform(1, 5, 1000)]
    y = X[:, 0] / 10 + 80 * ((X[:, 1] > 20) & (X[:, 2] < 3)) + rng.normal(0, 3, 1000)
    found = jaxbv.diagnose(X[:750], y[:750], cv="time")
    assert "trees on what the trend in 'x0' leaves" in repr(found).replace("\n", " ")
    assert np.median(np.abs(found.winner.model.predict(X[750:]) - y[750:])) < 3
