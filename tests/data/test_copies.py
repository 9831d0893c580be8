"""Copies of a row stay on one side of every split, and repeats that chance explains are no copies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference import regression
from sklearn.model_selection import KFold

import jaxbv
from jaxbv.data import copies

GRID = {"degrees": [1], "lams": [1]}
ORIGINAL = np.random.default_rng(0).permutation(np.arange(60) % 20)
X, Y = (values[ORIGINAL] for values in regression(20))


def apart(*parts):
    return sum(len(set(ORIGINAL[rows])) for rows in parts) == len(set(ORIGINAL[np.concatenate(parts)]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"repeats": 2}, {"cv": "time"}, {"groups": np.r_[0, np.arange(59)]}])
def test_folds_keep_copies_together(options):
    assert all(apart(train, val) for train, val in jaxbv.sweep(X, Y, **GRID, **options).splits)


@pytest.mark.slow
@pytest.mark.parametrize("ordered", [False, True])
def test_split_and_decompose_keep_copies_together(ordered):
    parts = [x.index.to_numpy() for x, _ in jaxbv.split(pd.DataFrame(X), Y, ordered=ordered)]
    assert apart(*parts) and sorted(np.concatenate(parts)) == list(range(60))
    x, y = regression()
    x[50:], y[50:] = x[:10], y[:10]
    for train, val in jaxbv.decompose(x, y, rounds=5, ordered=ordered, **GRID).sweep.splits:
        assert not set(y[train]) & set(y[val])


@pytest.mark.parametrize(
    "options", [{"cv": "loo"}, {"cv": KFold(5)}, {"cv": list(KFold(5).split(X))}, {"validation": (X[:12], Y[:12])}]
)
def test_splits_that_were_spelt_out_stay_and_warn(options):
    with pytest.warns(UserWarning, match="copies of training rows"):
        result = jaxbv.sweep(X, Y, **GRID, **options)
    assert_array_equal(result.splits[0][1], np.arange(1 if options.get("cv") == "loo" else 12))


@pytest.mark.slow
def test_noise_four_times_over_is_all_noise():
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(60, 4)), (4, 1)), np.tile(rng.normal(size=60), 4)
    found = jaxbv.diagnose(x, y)
    assert found.verdict != "high_bias" and found.noise == pytest.approx(y.var() / 2, rel=0.15)


def discrete(kind, rng, rows=600):
    cause = rng.normal(size=rows)
    if kind == "independent":
        return [*rng.integers(4, size=(3, rows)), cause > 0]
    if kind == "dependent":
        return list(1 * (cause + rng.normal(0, 0.7, (14, rows)) > 0))
    if kind == "rounded":
        return list(np.round(cause + rng.normal(0, 0.5, (3, rows)), 1))
    if kind == "mostly zero":
        return list(np.where(cause > 0, rng.exponential(size=(4, rows)), 0))
    steps = rng.integers(25, size=rows)
    return [steps, steps > 12]


@pytest.mark.parametrize("kind", ["independent", "dependent", "rounded", "mostly zero", "a rule"])
def test_repeats_that_chance_explains_are_no_copies(kind):
    for seed in range(10):
        columns = discrete(kind, np.random.default_rng(seed))
        assert pd.DataFrame(np.transpose(columns)).duplicated().any() and copies.find(columns) is None


def test_copies_are_found_beside_coarse_columns():
    rng = np.random.default_rng(0)
    fine, coarse = rng.normal(size=200), rng.integers(2, size=200)
    for rows in (np.arange(800) % 200, np.r_[np.arange(200), 7]):
        labels = copies.find([coarse[rows], fine[rows], fine[::-1][rows].round(2)])
        assert_array_equal(copies.originals(labels), rows)
    assert copies.find([np.tile(coarse, 4), np.tile(fine, 4)]).max() == 199
