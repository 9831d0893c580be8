"""`simulate`, against risks that are known in closed form."""

import pickle

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import features, pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxbv

RAW = {"scale": False, "intercept": False, "degrees": [1], "lams": [0]}
GRID = {"noise": 0.5, "sizes": [30, 12], "degrees": [5, 1], "lams": [0.1, 10, 0], "rounds": 400, "test_rows": 200}


def spaced(rng, rows):
    return np.linspace(-3, 3, rows)


@pytest.fixture(scope="module")
def sine():
    return jaxbv.simulate(spaced, np.sin, **GRID)


@pytest.mark.slow
def test_ridgeless_risk_on_both_sides_of_as_many_terms_as_rows():
    """Hastie, Montanari, Rosset and Tibshirani's isotropic case, by the exact mean of an inverse Wishart matrix."""
    p, sigma, signal = 40, 1.0, 4.0
    beta, n = np.full(p, np.sqrt(signal / p)), np.array([10, 25, 60, 120])
    found = jaxbv.simulate(
        lambda rng, rows: rng.normal(size=(rows, p)), lambda X: X @ beta, noise=sigma, sizes=n, **RAW
    )
    seen = np.minimum(n / p, 1)  # the mean fit is this share of β
    of_noise = sigma**2 * np.minimum(n, p) / (np.abs(n - p) - 1)
    assert_allclose(2 * found.bias2[0, 0], signal * (1 - seen) ** 2, rtol=0.1, atol=0.005)
    assert_allclose(2 * found.variance[0, 0], signal * seen * (1 - seen) + of_noise, rtol=0.06)
    assert_allclose(2 * found.error[0, 0], signal * (1 - seen) + of_noise + sigma**2, rtol=0.05)
    assert_array_equal(found.noise, np.full((1, 1, 4), sigma**2 / 2))


def test_a_fixed_design_has_the_bias_and_variance_of_its_smoother(sine):
    x = spaced(None, 200)[:, None]
    for at in np.ndindex(sine.error.shape):
        degree, lam, rows = GRID["degrees"][at[0]], GRID["lams"][at[1]], GRID["sizes"][at[2]]
        train = spaced(None, rows)[:, None]
        smoother = pipeline(degree, lam).fit(train, np.eye(rows)).predict(x)  # (test row, training row)
        bias2 = np.mean((smoother @ np.sin(train) - np.sin(x)) ** 2) / 2
        variance = 0.5**2 * np.mean(np.sum(smoother**2, axis=1)) / 2
        assert sine.variance[at] == pytest.approx(variance, rel=0.15)
        of_mean = variance / GRID["rounds"]  # the mean fit's own variance bounds how far chance moves its bias²
        assert abs(sine.bias2[at] - bias2) < 4 * np.sqrt(bias2 * of_mean) + 2 * of_mean
        assert abs(sine.error[at] - (bias2 + variance + 0.125)) < 4 * sine.se[at]


@pytest.mark.slow
def test_without_noise_a_fixed_design_has_only_bias():
    found = jaxbv.simulate(spaced, np.sin, noise=0, sizes=20, degrees=[3], lams=[0], rounds=2, test_rows=20)
    terms = np.c_[np.ones(20), features(3).fit_transform(spaced(None, 20)[:, None])]
    assert_allclose(found.error.item(), np.linalg.lstsq(terms, np.sin(spaced(None, 20)))[1] / 40)
    assert found.variance.item() < 1e-15


def test_plots_draw_the_numbers(sine):
    assert_allclose(sine.plot("degree", lam=10, size=12).lines[1].get_ydata(), sine.bias2[::-1, 1, 1])
    assert_allclose(sine.plot("lam", degree=1).lines[2].get_ydata(), sine.variance[1, [2, 0, 1], 0])
    assert_allclose(sine.plot("size", degree=5, lam=0).lines[0].get_ydata(), sine.error[0, 2, ::-1])
    *fits, mean, truth = sine.plot_fits(degree=5, lam=0).lines
    assert_allclose(truth.get_ydata(), np.sin(truth.get_xdata()))
    assert len(fits) == 20 and np.abs(mean.get_ydata() - truth.get_ydata()).max() < 0.07
    with pytest.raises(ValueError, match="no lam = 3"):
        sine.plot("size", lam=3)


def test_it_pickles_prints_and_makes_a_frame(sine):
    again = pickle.loads(pickle.dumps(sine))
    assert b"Simulation" not in pickle.dumps(sine) and again._repr_html_().count("<img") == 2
    assert again.to_frame().equals(sine.to_frame()) and "lowest at degree 5" in repr(again)
    assert_array_equal(again.to_frame()["variance"], sine.variance.ravel())


@pytest.mark.slow
def test_the_seed_decides_and_the_axes_suit_one_training_set():
    runs = [
        jaxbv.simulate(lambda rng, rows: rng.random(rows), np.exp, noise=1, sizes=[5], rounds=4, seed=seed)
        for seed in (0, 0, 1)
    ]
    assert_array_equal(runs[0].error, runs[1].error)
    assert (runs[0].error != runs[2].error).all() and runs[0].degrees.max() == 4 and runs[0].lams.max() <= 100


def test_each_round_of_a_network_has_a_start_of_its_own_from_the_seed():
    """An untrained constant that is drawn from N(0, 1) has a variance of 1, which is ½ in these units."""
    constant = jaxbv.Learner(lambda key, *_: jax.random.normal(key), lambda c, X: c + 0 * X)
    grid = {"noise": 0, "sizes": [5], "widths": [1], "lams": [0], "rounds": 100, "test_rows": 5}
    untrained = {"model": constant, "solver": optax.sgd(0.0), "steps": 1, "scale": False}
    first, again, other = (jaxbv.simulate(spaced, np.sin, seed=seed, **grid, **untrained) for seed in (0, 0, 1))
    assert_allclose([first.variance.item(), other.variance.item()], 0.5, rtol=0.4)
    assert first.variance == again.variance != other.variance


@pytest.mark.slow
def test_a_network_that_took_its_steps_counts():
    options = {"widths": [8], "lams": [0.01], "steps": 1000, "rounds": 10, "test_rows": 50}
    found = jaxbv.simulate(spaced, np.sin, noise=0.1, sizes=[30], model=jaxbv.mlp(), **options)
    of_a_line = np.polyfit(spaced(None, 50), np.sin(spaced(None, 50)), 1, full=True)[1].item() / 100
    assert found.bias2.item() < of_a_line / 3 and "lowest at width 8" in repr(found)


def test_uneven_noise_gives_the_sandwich_variance():
    def spread(x):
        return 0.1 + x**2

    x, test = spaced(None, 30), spaced(None, 200)
    found = jaxbv.simulate(
        spaced, lambda x: x, noise=spread, sizes=[30], degrees=[1], lams=[0], rounds=2000, test_rows=200
    )
    smoother = np.vander(test, 2) @ np.linalg.pinv(np.vander(x, 2))
    assert found.variance.item() == pytest.approx(np.mean(smoother**2 @ spread(x) ** 2) / 2, rel=0.1)
    assert found.noise.item() == pytest.approx(np.mean(spread(test) ** 2) / 2) and found.misclassified is None


def test_classes_against_logistic_regressions_by_hand():
    def chance(x):
        return 1 / (1 + np.exp(1 - x - x**2 / 2))

    grid = {"sizes": [100], "degrees": [1], "lams": [1], "rounds": 300, "test_rows": 200}
    found = jaxbv.simulate(spaced, chance, loss="logistic", **grid)
    x, test, rng = spaced(None, 100)[:, None], spaced(None, 200), np.random.default_rng(1)
    peer, p = make_pipeline(StandardScaler(), LogisticRegression()), chance(test)
    odds = np.array(
        [peer.fit(x, rng.random(100) < chance(x[:, 0])).decision_function(test[:, None]) for _ in range(300)]
    )
    noise, of_mean, error = (np.mean(np.logaddexp(0, z) - p * z) for z in (np.log(p / (1 - p)), odds.mean(0), odds))
    assert_allclose(
        [found.noise, found.bias2, found.variance],
        np.reshape([noise, of_mean - noise, error - of_mean], (3, 1, 1, 1)),
        0.15,
    )
    assert found.misclassified.item() == pytest.approx(np.where(odds > 0, 1 - p, p).mean(), rel=0.03)
    assert "log loss" in repr(found) and "misclassified" in found.to_frame() and found.plot_fits()
    assert pickle.loads(pickle.dumps(found)).misclassified == found.misclassified


def test_one_nearest_neighbour_misses_as_cover_and_hart_say_and_that_is_no_bias():
    grid = {"sizes": [100], "rounds": 60, "test_rows": 100}
    found = jaxbv.simulate(spaced, lambda X: 0.2 + 0 * X, model=KNeighborsClassifier(1), **grid)
    assert found.misclassified.item() == pytest.approx(2 * 0.2 * 0.8, rel=0.05) and found.bias2 < found.variance / 20


def test_a_fit_that_overflows_is_marked_and_has_no_number():
    def inputs(rng, rows):
        return rng.normal(size=rows) * (1e200 if rows == 7 else 1)

    with pytest.warns(jaxbv.ConvergenceWarning):
        found = jaxbv.simulate(inputs, np.sign, noise=1, sizes=[9], degrees=[4], lams=[1], rounds=2, test_rows=7)
    assert not found.converged.any() and not np.isfinite([found.bias2, found.variance]).any()
    assert "lowest" not in repr(found)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": np.ones(5)}, "two functions"),
        ({"inputs": lambda rng, rows: np.ones(3)}, "must return shape"),
        ({"truth": lambda X: 1.0}, "one number for each"),
        ({"truth": lambda X: X * np.nan}, r"truth\(X\)"),
        ({"noise": -1}, "standard deviation"),
        ({"sizes": [0.5]}, "size"),
        ({"sizes": [10**8]}, "fewer rounds"),
        ({"rounds": 1}, "rounds"),
        ({"loss": "huber"}, "Leave out loss"),
        ({"loss": "logistic"}, "Leave out noise"),
        ({"loss": "logistic", "noise": None}, "through a sigmoid"),
        ({"noise": None}, "standard deviation"),
        ({"noise": lambda X: X}, "cannot be negative"),
        ({"sample_weight": [1]}, "Leave out sample_weight"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.simulate(**{"inputs": spaced, "truth": np.sin} | GRID | change)
