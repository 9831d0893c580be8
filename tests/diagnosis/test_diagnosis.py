"""`diagnose` and `decompose`, on problems whose truth is known."""

import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose
from reference import classification, pipeline, regression

import jaxbv

sys.path.append(str(ROOT / "scripts" / "accuracy"))
from truth import World  # noqa: E402

ACTIONS = {"more_rows", "fewer_features", "higher_lam", "more_features", "higher_degree", "lower_lam", "flexible_model"}


def quadratic(rows, seed=0):
    """The noise floor is 0.125, and a line's bias² is 0.4."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-(3**0.5), 3**0.5, (rows, 3))
    return X, X[:, 0] ** 2 + X[:, 1] + 0.5 * rng.normal(size=rows)


def remedy(result, action):
    return next(remedy for remedy in result.remedies if remedy.action == action)


@pytest.mark.parametrize(
    ("rows", "degree", "lam", "verdict", "cures"),
    [
        (600, 1, 0, "high_bias", {"higher_degree"}),
        (600, 2, 3000, "high_bias", {"lower_lam"}),
        (600, 2, 0, "good_fit", set()),
        pytest.param(100, 5, 0, "high_variance", {"more_rows", "fewer_features", "higher_lam"}, marks=pytest.mark.slow),
    ],
)
def test_verdicts_and_the_best_remedy(rows, degree, lam, verdict, cures):
    result = jaxbv.diagnose(*quadratic(rows), degree=degree, lam=lam)
    assert result.verdict == verdict
    assert result.remedies[0].action in cures if cures else result.remedies[0].gain < 0.02 * result.val_error
    assert {remedy.action for remedy in result.remedies} == ACTIONS and remedy(result, "more_features").gain is None
    gains = [remedy.gain for remedy in result.remedies if remedy.gain is not None]
    assert gains == sorted(gains, reverse=True)
    assert result.noise == pytest.approx(0.125, rel=0.25) and result.recommended.degree == 2
    assert f"RMSE {np.sqrt(2 * result.val_error):.3g}" in result.evidence and "missing feature" in result.evidence


def test_the_parts_of_a_lines_error_are_their_closed_forms():
    """Least squares on d terms and m rows has a variance of d / m times what it cannot fit."""
    result = jaxbv.diagnose(*quadratic(600), flexible=False)
    assert result.bias2 == pytest.approx(0.4, rel=0.15)
    assert result.variance == pytest.approx(4 / 480 * (0.4 + 0.125), rel=0.6)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_verdicts_for_classes(classes):
    X, y = classification(1500, 2, classes=classes)
    line = jaxbv.diagnose(X, y, loss="logistic")
    assert line.verdict == "high_bias" and line.remedies[0].action == "higher_degree"
    assert "accuracy" in line.evidence and line.scores["auc"] > line.baseline["auc"] == 0.5
    assert jaxbv.diagnose(X, y, degree=3, loss="logistic").verdict == "good_fit"
    assert (
        jaxbv.diagnose(X[:100], y[:100], degree=6, lam=1e-3, loss="logistic", flexible=False).verdict == "high_variance"
    )


@pytest.mark.slow
def test_too_little_data_is_inconclusive_and_says_what_would_settle_it():
    result = jaxbv.diagnose(*regression(8, 1, noise=1))
    assert result.verdict == "inconclusive" and "rows would settle it" in result.evidence


@pytest.mark.slow
def test_bias_that_these_rows_cannot_afford_to_remove_is_no_noise():
    """A line's bias² equals the noise, yet mostly it beats the cubic, which has 55 terms for 80 rows."""
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (100, 5))
        found = jaxbv.diagnose(X, X[:, 0] + 0.2 * X[:, :3].prod(1) + rng.normal(0, 0.3, 100))
        best = found.remedies[0]
        is_mixed = best.helps and best.action == "fewer_features"  # a cure for variance
        assert found.verdict == ("inconclusive" if is_mixed else "high_bias")
        assert found.bias2 > max(found.variance, found.val_error / 8)


@pytest.mark.slow
def test_noise_that_grows_toward_the_edges_is_no_bias():
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 3))
        noise = np.linalg.norm(X, axis=1) ** 2 * rng.normal(size=600) / 4
        ratios.append(jaxbv.diagnose(X, X.sum(1) + noise).noise / np.mean(noise**2 / 2))
    assert np.median(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_an_exact_fit_is_good():
    x = np.linspace(0, 1, 100)
    result = jaxbv.diagnose(x, 3 * x + 1)
    assert result.verdict == "good_fit" and result.recommended.degree == 1 and not any(r.helps for r in result.remedies)


@pytest.mark.slow
def test_gains_are_what_trying_gives():
    X, y = quadratic(600)
    result = jaxbv.diagnose(
        X[:, :1], y, degree=1, lam=0, extra_features=pd.DataFrame({"depth": X[:, 1]}), flexible=False
    )

    def error(X, degrees):
        return jaxbv.sweep(X, y, degrees=degrees, lams=[0]).mean_val.min()

    assert_allclose(remedy(result, "more_features").gain, result.val_error - error(X[:, :2], [1]))
    assert_allclose(remedy(result, "higher_degree").gain, result.val_error - error(X[:, :1], range(2, 9)))
    assert "'depth'" in remedy(result, "more_features").text and 0 < remedy(result, "more_features").se < 0.1
    assert remedy(result, "more_rows").text.startswith("Will not help")


@pytest.mark.slow
def test_columns_are_dropped_by_the_training_rows_alone():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(60, 30)), rng.normal(size=60)
    useful = remedy(jaxbv.diagnose(X, 3 * X[:, 4] + noise, flexible=False), "fewer_features")
    assert useful.helps and "Keeping only 'x4'" in useful.text
    # Chosen with sight of the validation rows, the best of 300 useless columns would seem to beat the noise.
    result = jaxbv.diagnose(rng.normal(size=(60, 300)), noise, flexible=False)
    assert result.val_error - remedy(result, "fewer_features").gain > 0.95 * noise.var() / 2


@pytest.mark.slow
def test_the_grid_widens_past_its_edge():
    x = np.random.default_rng(0).uniform(-1, 1, 600)
    y = np.polynomial.chebyshev.chebval(x, [0] * 11 + [1]) + 0.05 * np.random.default_rng(1).normal(size=600)
    result = jaxbv.diagnose(x, y, flexible=False)
    assert 11 <= result.recommended.degree < result.sweep.degrees.max()


@pytest.mark.slow
def test_a_degree_that_runs_wild_past_the_rows_is_not_recommended():
    world = World(53, False)
    X, y = world.draw(world.rows, np.random.default_rng([53, 2]))
    result = jaxbv.diagnose(X, y, flexible=False)
    chosen, lowest = (
        world.expected_loss(best.model.predict(world.test)) for best in (result.recommended, result.sweep.best())
    )
    assert chosen < 3 * world.noise**2 / 2 < lowest / 10


@pytest.mark.slow
def test_the_test_rows_take_no_part_in_any_choice():
    (X, y), (held, truth) = quadratic(100), quadratic(50, 1)
    first, second = (jaxbv.diagnose(X, y, test=(held, values)) for values in (truth, -truth))
    best = first.recommended
    assert (best.degree, best.lam, best.val_error) == (
        second.recommended.degree,
        second.recommended.lam,
        second.recommended.val_error,
    )
    assert_allclose(
        first.test_error, np.mean((pipeline(best.degree, best.lam).fit(X, y).predict(held) - truth) ** 2) / 2
    )
    assert jaxbv.diagnose(X, y).test_error is None


@pytest.mark.slow
def test_forecasts():
    overfit, line = jaxbv.diagnose(*quadratic(100), degree=5), jaxbv.diagnose(*quadratic(100))
    fresh = quadratic(20_000, 99)
    truth = np.mean(
        [
            np.mean((pipeline(5, 0).fit(*quadratic(400, seed)).predict(fresh[0]) - fresh[1]) ** 2) / 2
            for seed in range(8)
        ]
    )
    at = overfit.forecast(400)
    assert at.low < truth < at.high and abs(np.log(at.error / truth)) < abs(np.log(overfit.val_error / truth)) / 2
    assert_allclose(overfit.forecast(80).error, overfit.val_error)
    rows = overfit.rows_for(at.error)
    assert rows in (400, 401) and overfit.rows_for(0.01) is None
    assert line.rows_for(0.2) is None and line.recommended.rows_for(0.2) < 100
    assert line.recommended.forecast(10**4).error < line.recommended.val_error < line.forecast(10**4).low


def test_decomposition_matches_fresh_training_sets():
    result = jaxbv.decompose(*quadratic(600), degrees=[4, 1, 2], lams=[0, 600])
    fresh = quadratic(4000, 99)[0]
    for at in np.ndindex(3, 2):
        model = pipeline(result.degrees[at[0]], result.lams[at[1]])
        predictions = np.array([model.fit(*quadratic(600, seed)).predict(fresh) for seed in range(1, 31)])
        bias2 = np.mean((predictions.mean(0) - fresh[:, 0] ** 2 - fresh[:, 1]) ** 2) / 2
        assert result.bias2[at] == pytest.approx(bias2, rel=0.2, abs=0.005)
        assert result.variance[at] == pytest.approx(predictions.var(0).mean() / 2, rel=0.4)
        on_fresh_rows = np.mean((predictions - quadratic(4000, 99)[1]) ** 2) / 2
        assert result.error[at] == pytest.approx(on_fresh_rows, rel=0.15)
    assert result.noise == pytest.approx(0.125, rel=0.15)
    assert [len(result.plot(x).lines[0].get_xdata()) for x in ("degree", "lam")] == [3, 2]


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_decomposition_of_log_loss(classes):
    X, y = classification(1500, 2, classes=classes)
    options = {"degrees": [1, 3], "lams": [1], "loss": "logistic"}
    result = jaxbv.decompose(X, y, rounds=30, **options)
    assert min(result.bias2.min(), result.variance.min()) >= 0
    assert result.bias2[0] > 10 * result.bias2[1] and result.variance[1] > result.variance[0]
    assert_allclose(result.error, jaxbv.sweep(X, y, **options).mean_val[..., 0], rtol=0.02)


@pytest.mark.slow
def test_decomposition_by_width_on_a_validation_set():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 20))
    y = X[:, :4].sum(1) + rng.normal(size=2300)
    result = jaxbv.decompose(X[:300], y[:300], widths=[2, 4, 20], lams=[0], validation=(X[300:], y[300:]), rounds=50)
    assert_allclose(result.bias2.ravel(), [1, 0, 0], atol=0.12)
    assert_allclose(result.variance[1:, 0], [0.5 * 5 / 300, 0.5 * 21 / 300], rtol=0.35)


@pytest.mark.slow
def test_printing_fits_nothing(monkeypatch):
    result = jaxbv.diagnose(*quadratic(100), test=quadratic(50, 1))
    monkeypatch.setattr("jaxbv.grid.run.Run.__init__", lambda *_: pytest.fail("a fit"))
    assert "High bias" in repr(result) and result.sweep.plot().images


@pytest.mark.slow
def test_a_lasso_that_keeps_no_term_is_no_help():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(60, 20)), rng.normal(size=60)
    path = jaxbv.sweep(X, y, degrees=[1], lams=[3, 10, 30], l1_ratio=1.0)
    assert path.best().lam == 30 and path.terms_in_use[0, -1].mean() < 0.5
    assert "lasso" not in repr(jaxbv.diagnose(X, y, flexible=False))
