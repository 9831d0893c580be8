"""Predictions that can be handed on: intervals, no negative amounts, and means of a logged target."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

import jaxbv
from jaxbv.inputs.encoding import Encoder
from jaxbv.models.intervals.factors import Residuals, noise_factors
from jaxbv.models.intervals.learning import quantiles_of
from jaxbv.models.intervals.summary import Inputs, ResidualSummary
from jaxbv.results.storage.models import RESIDUALS

NOISES = {
    "even": lambda X: 1 + 1e-9 * X[:, 1],
    "with the prediction": lambda X: np.exp(0.4 * (X[:, 0] + X[:, 3])),
    "with another column": lambda X: np.exp(0.6 * X[:, 1]),
    "at both ends of a column": lambda X: 0.2 + np.abs(X[:, 1]),
    "where two columns differ": lambda X: 0.2 + np.abs(X[:, 0] - X[:, 1]),
    "where three columns add up": lambda X: 0.2 + np.abs(X[:, 0] + X[:, 1] + X[:, 3]),
    "in a category": lambda X: 1 + 3 * X[:, 2] + 1e-9 * X[:, 1],
}


def sample(noise, rows, seed):
    """X, the mean, the noise's scale and y."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    X[:, 2] = X[:, 2] > 0.4
    mean, scale = 3 * (X[:, 0] + X[:, 3]), NOISES[noise](X)
    return X, mean, scale, mean + scale * rng.normal(size=rows)


def trips(rows, seed):
    X, *_, y = sample("with another column", rows, seed)
    return X, np.maximum(y + 3, 0)


def inputs_of(X):
    return Inputs(X, Encoder.learn(X))


def summarise(misses, w, predicted, X):
    inputs = inputs_of(X)
    residuals = Residuals(misses, w / w.mean(), predicted, inputs, np.arange(len(w)))
    factors, _, residuals = noise_factors(residuals, inputs.encoder.inputs, [])
    return ResidualSummary(factors, *quantiles_of(residuals, is_symmetric=False))


def check_coverage(low, high, y, scale):
    holds = (low <= y) & (y <= high)
    assert 0.87 <= holds.mean() <= 0.94
    assert holds[scale > np.quantile(scale, 2 / 3)].mean() >= 0.82


@pytest.fixture(scope="module")
def found():
    return jaxbv.diagnose(*trips(400, 0), test=trips(400, 1), flexible=False)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seed", range(3))
def test_a_summary_of_residuals_covers_fresh_rows_also_where_they_are_noisy(noise, seed):
    X, mean, _, y = sample(noise, 1000, seed)
    summary = summarise(y - mean, np.ones(1000), mean, X)
    X, mean, scale, y = sample(noise, 5000, 99)
    check_coverage(*(mean + end * summary.scale(inputs_of(X), mean) for end in summary.ends(0.9)), y, scale)


def test_a_factor_of_two_columns_is_stored_whole():
    X, mean, _, y = sample("where two columns differ", 1000, 0)
    summary = summarise(y - mean, np.ones(1000), mean, X)
    assert summary.factors[0].feature[:2] == ("x0", "x1")
    assert_array_equal(
        RESIDUALS.read(RESIDUALS.write(summary)).scale(inputs_of(X), mean), summary.scale(inputs_of(X), mean)
    )


def test_even_noise_gives_the_residuals_own_quantiles_and_duans_factor():
    rng = np.random.default_rng(0)
    residuals, copies, predicted = 1 - rng.exponential(size=3000), rng.integers(1, 4, 3000), np.zeros(3000)
    copies[residuals > 0.5] *= 2
    summary, repeated = summarise(residuals, 1.0 * copies, predicted, predicted[:, None]), residuals.repeat(copies)
    for level in (0.8, 0.95):
        assert_allclose(summary.ends(level), np.quantile(repeated, [(1 - level) / 2, (1 + level) / 2]), atol=0.03)
    assert_allclose(summary.smearing(np.ones(1)), np.exp(repeated).mean(), rtol=0.005)
    assert summary.ends(0.99999)[0] < residuals.min()


@pytest.mark.parametrize("residuals", [np.zeros(50), np.array([1.0]), np.r_[np.zeros(199), 1e9], np.tile([-1.0, 1], 9)])
def test_degenerate_residuals_give_finite_ends(residuals):
    x = np.arange(len(residuals), dtype=float)
    summary = summarise(residuals, np.ones(len(x)), 0 * x, x[:, None])
    low, high = summary.ends(0.9)
    assert -10 < low <= 0 <= high < 10 and np.isfinite(summary.scale(inputs_of(x[:, None]), 0 * x)).all()


def test_the_best_model_stays_at_or_above_zero_and_is_tested_as_it_predicts(found):
    (X, y), best = trips(400, 1), found.winner
    exact = jaxbv.fit(*trips(400, 0), degree=best.degree, lam=best.lam).predict(X)
    assert exact.min() < 0
    assert_allclose(best.model.predict(X), np.maximum(exact, 0), atol=1e-8)
    assert_allclose([best.test_error, best.model.error(X, y)], np.mean((np.maximum(exact, 0) - y) ** 2) / 2)
    assert_allclose(jax.jit(best.model.predict)(X), np.maximum(exact, 0), atol=1e-4)
    low, high = best.model.predict_interval(X)
    assert low.min() == 0 and (low <= best.model.predict(X)).all() and (best.model.predict(X) <= high).all()


def test_a_target_that_only_happens_to_be_positive_does_not_stop_at_zero():
    rng = np.random.default_rng(0)
    height = rng.uniform(0, 2000, 200)
    temperature = 15 - 0.0065 * height + rng.normal(0, 0.1, 200)
    model = jaxbv.diagnose(height, temperature, flexible=False).winner.model
    assert temperature.min() > 1.7 and model.predict([[3000]]).item() == pytest.approx(-4.5, abs=0.1)
    assert model.predict_interval([[3000]])[1].item() < 0


@pytest.mark.parametrize("least", [0, 0.01], ids=["a target of 0", "predictions below 0"])
def test_either_kind_of_evidence_makes_it_stop(least):
    x = np.arange(200) % 3  # too few values for a curve to find much
    y = 1.0 + x + np.random.default_rng(0).uniform(-0.5, 0.5, 200)
    x[0], y[0] = (-2, least) if least else (0, least)
    assert jaxbv.diagnose(x, y, flexible=False).winner.model.predict([[-5], [-3]]).min() >= 0


def test_intervals_nest_and_are_kept_by_save_and_by_pickle(found, tmp_path):
    model, (X, _) = found.winner.model, trips(400, 1)
    (low, high), (lower, higher) = model.predict_interval(X, level=0.5), model.predict_interval(X, level=0.99)
    assert (lower <= low).all() and (high < higher).all()
    model.save(tmp_path / "model")
    for again in (jaxbv.load(tmp_path / "model"), pickle.loads(pickle.dumps(found)).winner.model):
        assert_array_equal(again.predict_interval(X), model.predict_interval(X))
        assert_array_equal(again.predict(X), model.predict(X))
    with np.load(tmp_path / "model") as arrays:
        stored = np.concatenate([arrays[name].ravel() for name in arrays if name != "contents"])
    X, y = trips(400, 0)
    assert len(stored) < len(y) and not np.isin(np.r_[X[:, [0, 1, 3]].ravel(), y[y > 0]], stored).any()


def test_a_model_without_intervals_or_a_bad_level_gets_a_clear_error(found):
    X, y = trips(400, 0)
    with pytest.raises(ValueError, match=r"no intervals.*diagnose"):
        jaxbv.fit(X, y).predict_interval(X)
    for level in (90, 1, 0, np.nan, "90%"):
        with pytest.raises(ValueError, match="between 0 and 1"):
            found.winner.model.predict_interval(X, level)


@pytest.mark.slow
def test_classes_have_no_intervals():
    X, y = trips(400, 0)
    with pytest.raises(ValueError, match="has logistic loss"):
        jaxbv.fit(X, y > 3).predict_interval(X)


@pytest.mark.slow
def test_each_model_of_a_diagnosis_covers_fresh_rows():
    noise = "with the prediction"
    X, *_, y = sample(noise, 1000, 0)
    found = jaxbv.diagnose(X, y)
    X, _, scale, y = sample(noise, 5000, 1)
    for best in (found.winner, found.recommended, found.flexible):
        check_coverage(*best.model.predict_interval(X), y, scale)
        assert best.model.predict(X).min() < 0


@pytest.mark.slow
def test_folds_that_score_only_later_rows_give_intervals_too():
    X, *_, y = sample("with another column", 1000, 0)
    model = jaxbv.diagnose(X, y, cv=TimeSeriesSplit(4), flexible=False).recommended.model
    X, _, scale, y = sample("with another column", 5000, 1)
    check_coverage(*model.predict_interval(X), y, scale)


@pytest.mark.slow
def test_a_users_estimator_is_tested_as_it_predicts():
    X, y = trips(400, 1)
    found = jaxbv.diagnose(*trips(400, 0), model=LinearRegression(), test=(X, y), flexible=False)
    assert_allclose(found.winner.test_error, np.mean((found.winner.model.predict(X) - y) ** 2) / 2)


@pytest.mark.slow
def test_the_file_of_predictions_has_intervals_and_the_means_of_a_logged_target(command, tmp_path):
    def claims(rows, seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"severity": rng.uniform(0, 4, rows), "kind": rng.choice(["car", "home"], rows)})
        scale = np.where(table.kind == "car", 0.4, 1.0)
        median = np.exp(5 + 0.5 * table.severity)
        return table.assign(claim=median * np.exp(scale * rng.normal(size=rows))), median, scale

    new, median, scale = claims(4000, 1)
    old, file, model, out = (tmp_path / name for name in ("old.csv", "new.csv", "model", "out.csv"))
    claims(1500, 0)[0].to_csv(old, index=False)
    new.to_csv(file, index=False)
    assert command("diagnose", old, "--target", "claim", "--log-target", "--save", model, "--predict", file)[0] == 0
    added = pd.read_csv(tmp_path / "new-predictions.csv")
    assert list(added)[3:] == ["low claim", "high claim", "mean claim", "predicted claim"]
    check_coverage(added["low claim"], added["high claim"], new.claim, scale + 1e-9 * new.severity)
    truth = pd.DataFrame({"mean claim": median * np.exp(scale**2 / 2), "predicted claim": median})
    assert_allclose(added[list(truth)].groupby(new.kind).sum(), truth.groupby(new.kind).sum(), rtol=0.12)

    assert command("predict", model, file, "--predictions", out)[0] == 0
    assert_allclose(pd.read_csv(out).iloc[:, 3:], added.iloc[:, 3:])
    assert_allclose(np.transpose(jaxbv.load(model).predict_interval(new)), added[["low claim", "high claim"]])
