"""Boosted trees as plain arrays, against scikit-learn's own and against known functions."""

import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_info

from jaxbv.features.layout import NEITHER
from jaxbv.models.trees import boosting
from jaxbv.models.trees.binning import MISSING
from jaxbv.models.trees.fitting import Plan, TreeData, fit_trees, refit_trees
from jaxbv.models.trees.stopping import stopping_rows

# A number, four categories, a number with gaps, two categories, and the flag of the gaps.
LAYOUT, GAPS = (0, 4, 0, 1, 1), np.array([[5, 7]])


def table(rows, seed=0):
    """The matrix, and the function of it that is to be learned."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    code, pair, is_gap = rng.integers(4, size=rows), rng.integers(2, size=rows), rng.random(rows) < 0.2
    X = np.c_[a, np.eye(4)[code], np.where(is_gap, 0, b), pair, is_gap]
    return X, 2 * (a > 0) * (code % 2) + np.where(is_gap, -2, np.abs(b)) + pair - 1


X, TRUTH = table(1000)
FRESH, FRESH_TRUTH = table(300, seed=1)
Y = TRUTH + 0.3 * np.random.default_rng(2).normal(size=len(X))
DATA = TreeData(X, Y, np.ones(len(X)), LAYOUT, GAPS)
HELD_OUT = stopping_rows(DATA.w)


def fit(data):
    return fit_trees(data, stopping_rows(data.w, labels=data.y if data.classes else None))


@pytest.fixture(scope="module")
def trees():
    return fit_trees(DATA, HELD_OUT)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_arrays_predict_as_scikit_learn_does(classes, monkeypatch):
    monkeypatch.setattr("jaxbv.models.trees.ensemble.BLOCK_TREES", 7)
    monkeypatch.setattr(boosting, "FEWEST_LEAVES", 63)  # so that every bit of a leaf mask is used
    rng = np.random.default_rng(0)
    bins = rng.integers(np.c_[[40, 255, 5]], size=(3, 2400))
    y = np.sin(bins[0]) + bins[1] / 100 * (bins[2] - 2)
    y = np.digitize(y, np.arange(classes - 1)) if classes else y
    bins, w = np.where(rng.random(bins.shape) < 0.1, MISSING, bins).astype(np.uint8), rng.uniform(0.5, 1.5, 2400)
    train = boosting.BinnedRows(bins[:, :1800], y[:1800], w[:1800])
    ensemble = boosting.boost(train, 10, boosting.Settings(classes, False, 1, 1.0, 63, 0))

    x = np.where(bins == MISSING, np.nan, bins).T
    peer = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        learning_rate=boosting.RATE,
        max_iter=10,
        max_leaf_nodes=63,
        min_samples_leaf=10,
        l2_regularization=1,
        categorical_features=[0],
    )
    with boosting._openmp().limit(limits=1):
        peer.fit(x[:1800], train.y, train.w)
        stages = list((peer.staged_decision_function if classes else peer.staged_predict)(x[1800:]))
    for rounds in (4, 10):
        assert_allclose(ensemble.first_rounds(rounds)(bins[:, 1800:]).T.squeeze(), stages[rounds - 1].squeeze())


def test_a_copy_that_differs_is_refused(monkeypatch):
    right_bins = boosting._right_bins
    monkeypatch.setattr(boosting, "_right_bins", lambda *arguments: ~right_bins(*arguments))
    with pytest.raises(RuntimeError, match="cannot read the trees of scikit-learn"):
        fit_trees(DATA, HELD_OUT)


def test_categories_gaps_and_their_interactions_are_learned(trees):
    for model in (trees, refit_trees(DATA, Plan.of(trees))):
        assert np.mean((model(FRESH) - FRESH_TRUTH) ** 2) < 0.03 * FRESH_TRUTH.var()


def test_rows_of_weight_zero_stand_ins_and_units_have_no_say(trees):
    other = np.r_[X, X[:50] + 9]
    other[other[:, 7] == 1, 5] = 1e6
    data = TreeData(other, np.r_[Y * 2.0**300, np.full(50, np.nan)], np.r_[DATA.w / 8, np.zeros(50)], LAYOUT, GAPS)
    assert_allclose(fit(data)(FRESH), trees(FRESH) * 2.0**300)


def test_weights_decide_between_rows_that_disagree():
    x, y = np.tile([[0.0], [1.0]], (200, 1)), np.tile([0, 0, 1, 1], 100)
    w = np.where(x[:, 0] == y, 9.0, 1.0)
    assert_allclose(fit(TreeData(x, y, w, (0,)))(x[:2]), [0.1, 0.9], atol=0.03)
    assert_allclose(expit(fit(TreeData(x, y, w, (0,), classes=2))(x[:2])), [0.1, 0.9], atol=0.03)


def test_a_row_in_no_known_category_lies_among_the_known(trees):
    known = np.array([[1, *np.eye(4)[code], 1, pair, 0] for code in range(4) for pair in range(2)])
    unknown = trees(np.array([[1, 0, 0, 0, 0, 1, NEITHER, 0]]))
    assert trees(known).min() - 0.2 < unknown < trees(known).max() + 0.2


@pytest.mark.slow
def test_a_trend_is_followed_past_the_rows():
    x = np.arange(500.0)[:, None]
    data = TreeData(x, x[:, 0] + np.random.default_rng(0).normal(size=500), np.ones(500), (0,))
    model = refit_trees(data, Plan.of(fit_trees(data, stopping_rows(data.w, ordered=True))))
    assert model(np.array([[700.0]])) == pytest.approx(700, rel=0.02)


@pytest.mark.slow
def test_more_categories_than_bins_all_count():
    rng = np.random.default_rng(0)
    effect, code = rng.normal(size=300), rng.permutation(np.arange(6000) % 300)
    model = fit(TreeData(np.eye(300)[code], effect[code], np.ones(6000), (300,)))
    assert model.members[0].binning.categorical_features == 2
    assert np.abs(model(np.eye(300)) - effect).max() < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("present", "classes"), [([0, 1, 3], 4), ([0, 2], 3), ([1], 3), ([0], 2), ([1], 2)])
def test_classes_keep_their_numbers_when_some_are_absent(present, classes):
    y = np.array(present)[X[:200, 1:5].argmax(axis=1) % len(present)]
    data = TreeData(X[:200], y, np.ones(200), LAYOUT, GAPS, classes)
    linear = refit_trees(data, Plan.of(fit(data)))(X[:200])
    probability = softmax(np.array([0 * linear, linear]) if classes == 2 else linear, axis=0)
    assert probability.shape == (classes, 200)
    assert probability[y, np.arange(200)].min() > 0.9


@pytest.mark.parametrize("rows", [1, 3, 60])
def test_rows_that_tell_nothing_give_the_mean(rows):
    x = np.c_[np.ones((rows, 2)), np.zeros((rows, 4)), np.ones((rows, 2))]  # its second number is always missing
    model = fit_trees(TreeData(x, Y[:rows], np.ones(rows), LAYOUT, GAPS), np.zeros(rows, bool))
    assert_allclose(model(FRESH), Y[:rows].mean())


def test_a_gap_counts_in_a_column_with_one_value():
    x = np.c_[np.ones(200), np.arange(200) % 2]
    model = fit(TreeData(x, x[:, 1], np.ones(200), (0, 1), np.array([[0, 1]])))
    assert_allclose(model(x[:2]), [0, 1], atol=0.01)


def arrays_in(value):
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    if isinstance(value, tuple):
        return [array for part in value for array in arrays_in(part)]
    assert value is None or isinstance(value, np.ndarray | float | bool)
    return [] if value is None else [np.ravel(value).astype(float)]


def test_the_model_is_plain_arrays_and_holds_no_value_of_a_row(trees):
    stored = np.concatenate(arrays_in(trees))
    assert not np.isin(np.r_[X[:, 0], X[X[:, 7] == 0, 5], Y], stored).any()


@pytest.mark.slow
def test_predicting_needs_no_scikit_learn(trees):
    code = "import pickle, sys; sys.modules['sklearn'] = None; m, x = pickle.load(sys.stdin.buffer); print(m(x)[0])"
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps((trees, FRESH)), capture_output=True)
    assert float(done.stdout) == pytest.approx(trees(FRESH)[0])


@pytest.mark.slow
def test_threads_get_the_same_trees_and_leave_the_limits_alone(trees):
    before = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(fit_trees, [DATA] * 2, [HELD_OUT] * 2):
            assert_array_equal(model(FRESH), trees(FRESH))
    assert threadpool_info() == before


def test_stopping_rows_are_stratified_and_spare_rare_classes():
    labels, w = np.repeat([0, 1, 2, 3, 0], [400, 100, 5, 1, 50]), np.r_[np.ones(506), np.zeros(50)]
    held_out = stopping_rows(w, labels=labels)
    assert np.bincount(labels[held_out], minlength=4).tolist() == [80, 20, 1, 0]
    assert w[held_out].all()
    assert stopping_rows(np.ones(50_000)).mean() == 0.1


@pytest.mark.parametrize("seed", range(5))
def test_stopping_rows_keep_groups_whole(seed):
    groups = np.random.default_rng(seed).integers(30, size=600)
    labels = np.zeros(600, int)
    labels[-3:] = 1
    held_out = stopping_rows(np.ones(600), labels=labels, groups=groups, seed=seed)
    assert 0.05 < held_out.mean() <= 0.2
    assert not set(groups[held_out]) & set(groups[~held_out])
    assert held_out[-3:].sum() <= 1


def test_stopping_rows_are_the_latest_or_one_of_few_groups():
    times = np.arange(100) // 4
    names = np.random.default_rng(0).permutation(25)[times]  # the rows' order counts, and not their groups' names
    assert_array_equal(stopping_rows(np.ones(100), groups=names, ordered=True), times >= 20)
    assert stopping_rows(np.ones(90), groups=np.arange(90) % 3).sum() == 30
    assert not stopping_rows(np.ones(90), groups=np.zeros(90)).any()
