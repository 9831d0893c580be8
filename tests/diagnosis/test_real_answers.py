"""What polynomials alone get wrong: sharp bends, long tails, no signal, wild rows, and more columns than rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, pipeline, regression
from sklearn.model_selection import LeaveOneOut

import jaxbv
from jaxbv.models import linear


def staircase(rows, seed=0):
    """The noise floor is 0.02. No low degree follows the steps of a long-tailed input."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(sigma=1.5, size=(rows, 3))
    return X, (X[:, 0] > 0.3) * 1.0 - (X[:, 0] > 1) + (X[:, 1] > 0.5) + 0.2 * rng.normal(size=rows)


def error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2) / 2


def test_a_signal_that_no_degree_follows_is_bias_and_a_flexible_model_wins():
    X, y = staircase(600)
    fresh = staircase(4000, 1)
    found = jaxbv.diagnose(X, y, test=fresh)
    assert found.verdict == "high_bias" and found.remedies[0].action == "flexible_model"
    assert found.winner is found.flexible and found.noise < 0.06 < found.val_error / 3
    assert_allclose(found.winner.test_error, error(found.winner.model, *fresh))
    assert found.winner.test_error < found.recommended.test_error / 2
    assert found.recommended.test_error < 1.25 * error(pipeline(1, 0).fit(X, y), *fresh)
    assert list(found.importance)[-1] == "x2"
    assert jaxbv.diagnose(X, y, flexible=False).flexible is None


def test_the_polynomial_wins_unless_another_is_clearly_ahead():
    X, _ = regression(600, 3)
    found = jaxbv.diagnose(X, X.sum(1) + np.random.default_rng(5).normal(size=600))
    assert found.verdict == "good_fit" and found.winner is found.recommended and found.flexible is not None
    assert not found.cautions


@pytest.mark.slow
def test_noise_has_no_signal_unless_the_model_is_worse_than_a_constant():
    X, noise = regression(600, 3)[0], np.random.default_rng(5).normal(size=600)
    assert jaxbv.diagnose(X, noise).verdict == "no_signal"
    assert jaxbv.diagnose(X, noise, degree=7).verdict == "high_variance"


def test_a_drift_in_time_is_no_variance():
    X, y = regression(600, 3)[0], np.random.default_rng(5).normal(size=600)
    found = jaxbv.diagnose(X, X.sum(1) + 0.3 * y + np.linspace(0, 4, 600), cv="time")
    assert found.verdict != "high_variance" and found.variance < 0.1 * found.val_error


def test_a_few_wild_rows_are_named():
    X, _ = regression(600, 3)
    y = X.sum(1) + 0.3 * np.random.default_rng(5).normal(size=600)
    y[[17, 404]] += 60
    caution, *_ = jaxbv.diagnose(X, y).cautions
    assert "17" in caution and "404" in caution and "→ 0.3" in caution


@pytest.mark.slow
def test_an_interaction_among_many_columns_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 30))
    logit = 3 * X[:, 0] * X[:, 1]
    y = rng.logistic(size=9000) < logit
    found = jaxbv.diagnose(X, y, cv=2)
    least = np.mean(np.logaddexp(0, logit) - y * logit)
    assert found.verdict == "high_bias" and found.recommended.degree == 2
    assert found.winner.val_error < 1.2 * least


@pytest.mark.slow
def test_with_more_columns_than_rows_the_floor_and_forecasts_are_right_or_unsure():
    floors, held, gains = [], [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, theta = rng.normal(size=(4400, 200)), rng.normal(size=200) / np.sqrt(200)
        y = X @ theta + rng.normal(size=4400)
        found = jaxbv.diagnose(X[:100], y[:100])
        fresh, at = (X[400:], y[400:]), found.recommended.forecast(400)
        later = min(error(pipeline(1, lam).fit(X[:400], y[:400]), *fresh) for lam in (100, 300))
        floors.append(found.noise)
        held.append(at.low <= later <= at.high)
        gains.append(error(found.recommended.model, *fresh) / error(pipeline(1, 0).fit(X[:100], y[:100]), *fresh))
    assert min(floors) > 0.25 and max(floors) < 1 and sum(held) >= 4 and max(gains) < 1


@pytest.mark.slow
@pytest.mark.parametrize("terms", [15, 75, 100])
def test_the_variance_of_least_squares_is_its_closed_form(terms):
    """For normal inputs and unit noise, it is terms / (rows − terms − 1), halved."""
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 100))
        y = X[:, :5].sum(1) + rng.normal(size=150)
        found = jaxbv.decompose(X, y, widths=[terms], lams=[0], rounds=40)
        ratios.append(found.variance.item() / ((terms + 1) / (150 - terms - 2) / 2))
    assert np.mean(ratios) == pytest.approx(1, abs=0.25)


@pytest.mark.slow
def test_a_dear_leave_one_out_comes_from_leverages(monkeypatch):
    monkeypatch.setattr(linear, "MOST_LEAVE_ONE_OUT_FLOPS", 0)
    X, y = regression(600, 3)
    found = jaxbv.diagnose(X, y, cv="loo", flexible=False)
    A = np.c_[np.ones(600), X]
    residuals = [y[val] - A[val] @ np.linalg.lstsq(A[train], y[train])[0] for train, val in LeaveOneOut().split(X)]
    assert "leverage" in found.sweep.routes
    assert_allclose(found.val_error, np.mean(np.square(residuals)) / 2)


@pytest.mark.slow
def test_a_dear_leave_one_out_of_classes_says_that_it_uses_folds():
    with pytest.warns(UserWarning, match="uses 10 folds"):
        found = jaxbv.diagnose(*classification(1500, 2), cv="loo", flexible=False)
    assert found.verdict == "high_bias" and len(found.sweep.splits) == 10
