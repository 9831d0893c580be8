"""Groups, copies and time order reach every fit: the refits, the samples, and what a fit holds out inside itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit

import jaxbv
from jaxbv.diagnosis import final_fit


def patients(count=60, visits=6, seed=0):
    """Each patient's rows are nearly alike, and y is noise that they share."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(count * visits) % count)
    X = rng.normal(size=(count, 3))[groups] + rng.normal(0, 0.01, (len(groups), 3))
    return X, rng.normal(size=count)[groups] + rng.normal(0, 0.01, len(groups)), groups


def towns(count=400, seed=0):
    """Five visits of each patient, in 100 towns that have no effect."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), 5)
    x, town = rng.uniform(-2, 2, len(patient)), rng.integers(100, size=count)[patient]
    y = 2 * np.sin(2 * x) + 1.5 * rng.normal(size=count)[patient] + rng.normal(0, 0.3, len(patient))
    return pd.DataFrame({"patient": [f"p{i}" for i in patient], "town": [f"t{i}" for i in town], "x": x, "y": y})


def steps(rows, seed=0):
    """A signal that takes trees many rounds, and that a few rows do not show."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 6))
    signal = 3 * (X[:, 0] * 9 % 1 > 0.5) * (X[:, 1] > 0.3) + 2 * (X[:, 2] * 7 % 1 > 0.5) * (X[:, 3] > 0.5)
    return X, signal + rng.normal(0, 0.3, rows)


@pytest.mark.parametrize("kept_by", ["groups", "copies"])
def test_trees_do_not_stop_on_their_own_rows(kept_by):
    X, y, groups = patients()
    if kept_by == "copies":
        first = np.unique(groups, return_index=True)[1][groups]
        X, y = X[first], y[first]
    kept = jaxbv.fit(X, y, family="trees", groups=groups if kept_by == "groups" else None)
    careless = jaxbv.fit(X, y, family="trees", copies=False)
    new = patients(500, 1, seed=1)[0]
    assert kept.predict(new).var() < careless.predict(new).var() / 2  # the truth is a constant
    assert_allclose(kept.predict(new), jaxbv.fit(X, y, family="trees", copies=groups).predict(new))


def test_the_seed_of_trees_acts():
    X, y = steps(300)
    first, again, other = (jaxbv.fit(X, y, family="trees", seed=seed).predict(X) for seed in (2**40 + 1, 2**40 + 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.slow
def test_the_variance_of_trees_is_that_of_fits_to_fresh_groups():
    new = patients(500, 1, seed=99)[0]
    fresh = [patients(seed=seed) for seed in range(1, 21)]
    truth = np.var([jaxbv.fit(X, y, family="trees", groups=g).predict(new) for X, y, g in fresh], axis=0).mean() / 2
    X, y, groups = patients()
    assert jaxbv.decompose(X, y, family="trees", groups=groups, rounds=10).variance.item() == pytest.approx(
        truth, abs=0.07
    )


@pytest.mark.slow
@pytest.mark.parametrize("how", ["--save", "--predict"])
def test_the_command_refits_with_the_groups(command, tmp_path, how):
    old, new = towns(), towns(1000, seed=1)
    old.to_csv(tmp_path / "old.csv", index=False)
    new.drop(columns="y").assign(patient=[f"new {each}" for each in new.patient]).to_csv(
        tmp_path / "new.csv", index=False
    )
    given = tmp_path / ("model" if how == "--save" else "new.csv")
    assert command("diagnose", tmp_path / "old.csv", "--groups", "patient", how, given)[0] == 0
    if how == "--save":
        assert command("predict", given, tmp_path / "new.csv")[0] == 0
    predicted = pd.read_csv(tmp_path / "new-predictions.csv")["predicted y"]
    assert np.sqrt(np.mean((predicted - 2 * np.sin(2 * new.x)) ** 2)) < 0.35


@pytest.mark.slow
def test_a_sampled_refit_keeps_each_row_with_its_group(monkeypatch):
    monkeypatch.setattr(final_fit, "REFIT_VALUES", 20_000)
    old, new = towns(), towns(1000, seed=1)
    found = jaxbv.diagnose(old[["x", "town"]], old.y, groups=old.patient, family="spline", flexible=False)
    predicted = found.recommended.model.predict(new[["x", "town"]])
    assert np.sqrt(np.mean((predicted - 2 * np.sin(2 * new.x)) ** 2)) < 0.35


def short_rows(values, rows=300, columns=600):
    """No two are alike, since two such rows with different targets would show that the row repeats by chance."""
    rng = np.random.default_rng(0)
    distinct = np.unique(np.sort(rng.integers(columns, size=(2 * rows, values))), axis=0)
    places = np.repeat(np.arange(rows), values), rng.permutation(distinct)[:rows].ravel()
    return sparse.csr_array((np.ones(rows * values), places), shape=(rows, columns)), rng.normal(size=rows)


@pytest.mark.parametrize(("values", "as_classes"), [(1, False), (2, True), (4, False), (12, True)])
def test_copies_in_a_sparse_x_are_kept_together(values, as_classes):
    X, y = short_rows(values)
    original = np.arange(1200) % 300
    X, y = X[original], (y > 0 if as_classes else y)[original]
    result = jaxbv.sweep(X, y, lams=[1], scale=False)
    assert not any(np.isin(original[val], original[train]).any() for train, val in result.splits)
    assert result.mean_val.item() > 0.95 * (np.log(2) if as_classes else y.var() / 2)
    rows_of_parts = [{row.tobytes() for row in np.c_[part.toarray(), target]} for part, target in jaxbv.split(X, y)]
    assert sum(map(len, rows_of_parts)) == len(set.union(*rows_of_parts))


@pytest.mark.parametrize("stored", [sparse.csr_array, sparse.csr_array.toarray])
def test_so_are_those_of_a_small_matrix_of_indicators_however_it_is_stored(stored):
    X, y = short_rows(3, columns=100)
    original = np.arange(1200) % 300
    splits = jaxbv.sweep(stored(X[original]), y[original] > 0, degrees=[1], lams=[1]).splits
    assert not any(np.isin(original[val], original[train]).any() for train, val in splits)


def test_copies_in_an_estimators_sparse_x_are_kept_together():
    X, y = short_rows(3)
    original = np.arange(1200) % 300
    curve = jaxbv.learning_curve(X[original], y[original] > 0, model=LogisticRegression(), sizes=[1.0])
    assert curve.mean_val.item() > 0.95 * np.log(2)


MORE_CATEGORIES = [(300, 250), (600, 2, 3, 2, 2, 3), (40,), (20, 15, 12, 11, 3)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "categories",
    [(700,), (40, 50, 30), *(pytest.param(each, marks=pytest.mark.slow) for each in MORE_CATEGORIES)],
)
def test_indicators_that_repeat_by_chance_are_no_copies(categories):
    rng = np.random.default_rng(0)
    codes = rng.integers(categories, size=(4000, len(categories)))
    X = sparse.hstack(
        [sparse.eye_array(count, format="csr")[each] for count, each in zip(categories, codes.T, strict=True)]
    )
    y = codes[:, 0] % 2
    with_search, without = (
        jaxbv.sweep(X, y, degrees=[1], lams=[1], scale=False, copies=copies) for copies in (True, False)
    )
    assert_allclose(with_search.val_error, without.val_error)


@pytest.mark.slow
def test_trees_are_judged_on_late_folds_too_and_take_their_rounds_from_the_last():
    (X, y), new = steps(2100), steps(2000, seed=1)
    found = jaxbv.diagnose(X, y, cv=TimeSeriesSplit(20))
    assert found.winner.family == "trees" and found.winner.splits[-1][1].max() == len(y) - 1
    peer = HistGradientBoostingRegressor(max_iter=300, random_state=0).fit(X, y)
    assert found.winner.model.error(*new) < 1.5 * np.mean((peer.predict(new[0]) - new[1]) ** 2) / 2
