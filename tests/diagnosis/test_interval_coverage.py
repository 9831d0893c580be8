"""90% intervals hold about 90% under groups, on later rows, for new values and for counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxbv

pytestmark = pytest.mark.filterwarnings("ignore:.*only values that the model does not know")


def holds(model, X, y):
    low, high = model.predict_interval(X)
    return (low <= y) & (y <= high)


def winner(X, y, **options):
    return jaxbv.diagnose(X, y, flexible=False, **options).winner.model


def in_groups(rng, groups, rows):
    group = np.repeat(np.arange(groups), rows)
    X = np.c_[rng.normal(size=(groups, 2))[group], rng.normal(size=(len(group), 2))]
    return X, X.sum(1) + 2 * rng.normal(size=groups)[group] + rng.normal(0, 0.5, len(group)), group


def with_shops(rng, shops, rows, prefix="shop", noise=lambda shop: 1):
    shop, x = rng.integers(shops, size=rows), rng.normal(size=rows)
    X = pd.DataFrame({"shop": pd.Categorical([f"{prefix}{each}" for each in shop]), "x": x})
    return X, x + 5 * rng.normal(size=shops)[shop] + noise(shop) * rng.normal(size=rows), shop


@pytest.mark.slow
def test_new_groups():
    shares = []
    for rng in map(np.random.default_rng, range(20)):
        X, y, groups = in_groups(rng, 30, 20)
        shares.append(holds(winner(X, y, groups=groups), *in_groups(rng, 3000, 1)[:2]).mean())
    assert 0.87 <= np.mean(shares) <= 0.94


@pytest.mark.slow
def test_later_rows_of_a_random_walk_whose_intervals_widen_with_the_horizon():
    shares, t = [], np.arange(220.0)[:, None]
    for rng in map(np.random.default_rng, range(40)):
        y = np.cumsum(rng.normal(size=220))
        model = jaxbv.diagnose(t[:200], y[:200], cv="time").winner.model
        shares.append(holds(model, t[200:], y[200:]).mean())
        width = np.diff(model.predict_interval(t[200:]), axis=0).ravel()
        assert width[-1] > width[0]
    assert 0.87 <= np.mean(shares) <= 0.94


@pytest.mark.slow
def test_a_value_that_training_did_not_have():
    new, known = [], []
    for rng in map(np.random.default_rng, range(8)):
        X, y, _ = with_shops(rng, 100, 2500)
        model = winner(X[:1500], y[:1500])
        new.append(holds(model, *with_shops(rng, 2000, 2000, "new")[:2]).mean())
        known.append(holds(model, X[1500:], y[1500:]).mean())
    assert 0.87 <= np.mean(new) <= 0.94 and 0.87 <= np.mean(known) <= 0.94


@pytest.mark.parametrize("shops", [12, pytest.param(80, marks=pytest.mark.slow)])
def test_the_noise_of_each_category_is_followed_and_saved(shops, tmp_path):
    X, y, shop = with_shops(np.random.default_rng(0), shops, 8000, noise=lambda shop: 1 + 7 * (shop % 4 == 0))
    model = winner(X[:2400], y[:2400])
    model.save(tmp_path / "model")
    assert_allclose(jaxbv.load(tmp_path / "model").predict_interval(X), model.predict_interval(X))
    by_noise = pd.Series(holds(model, X[2400:], y[2400:])).groupby(shop[2400:] % 4 == 0).mean()
    assert by_noise.between(0.82, 0.95).all()


@pytest.mark.parametrize("loss", ["squared", pytest.param("poisson", marks=pytest.mark.slow)])
@pytest.mark.parametrize("level", [-2, 1])
def test_counts_get_intervals_that_hold_a_count(loss, level):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = rng.poisson(np.exp(level + X @ [0.5, 0.3]))
    found = jaxbv.diagnose(X[:1000], y[:1000], loss=loss, flexible=False)
    model = found.winner.model
    (low, high), predicted = model.predict_interval(X), model.predict(X)
    assert (np.ceil(low) <= high).all() and (low <= predicted).all() and (predicted <= high).all() and low.min() == 0
    assert 0.87 <= holds(model, X[1000:], y[1000:]).mean() <= 0.94
    assert any("--loss poisson" in caution for caution in found.cautions) == (loss == "squared")


def test_an_interval_widens_only_far_outside_the_training_range():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (400, 2))
    model = winner(X, X.sum(1) + rng.normal(size=400))
    middle, edge, far = np.diff(model.predict_interval([[0.5, 0.5], [1, 0.5], [3, 0.5]]), axis=0).ravel()
    assert edge == pytest.approx(middle) and far > 3 * middle
