"""A user's estimator gets the groups, weights, seed and kind of X that it needs, and can spoil no rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from reference import classification, regression
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxbv

X, Y = regression()
GROUPS, WEIGHTS = np.arange(len(Y)) % 20, 1.0 + np.arange(len(Y)) % 5 * 3
ALPHAS = np.geomspace(0.01, 100, 9)


def scaled(last):
    return make_pipeline(StandardScaler(), last)


def assert_fits_by_hand(estimator, by_hand, **options):
    curve = jaxbv.learning_curve(X, Y, model=estimator, sizes=[1.0], **options)
    w = options.get("sample_weight", np.ones(len(Y)))
    for fold, (train, val) in enumerate(curve.splits):
        predicted = by_hand(train[: curve.sizes[0]]).predict(X[val])
        assert_allclose(curve.val_error[0, 0, 0, fold], np.average((predicted - Y[val]) ** 2, weights=w[val]) / 2)


def test_a_search_gets_the_groups():
    search = GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=GroupKFold(3))
    assert_fits_by_hand(search, lambda rows: search.fit(X[rows], Y[rows], groups=GROUPS[rows]), groups=GROUPS)
    nested = scaled(search)
    assert_fits_by_hand(
        nested, lambda rows: nested.fit(X[rows], Y[rows], gridsearchcv__groups=GROUPS[rows]), groups=GROUPS
    )
    assert_fits_by_hand(
        RidgeCV(ALPHAS, cv=GroupKFold(3)),
        lambda rows: search.fit(X[rows], Y[rows], groups=GROUPS[rows]),
        groups=GROUPS,
    )
    assert not sklearn.get_config()["enable_metadata_routing"]


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("has_groups", [False, True])
def test_a_pipeline_in_a_search_gets_the_weights_and_so_does_its_score(scoring, has_groups):
    folds = GroupKFold(3) if has_groups else KFold(3)

    def by_hand(rows):
        def fitted(alpha, some):
            return scaled(Ridge(alpha)).fit(X[some], Y[some], ridge__sample_weight=WEIGHTS[some])

        scorer = sklearn.metrics.get_scorer(scoring or "r2")
        pairs = [(rows[a], rows[b]) for a, b in folds.split(rows, groups=GROUPS[rows] if has_groups else None)]
        scores = [sum(scorer(fitted(a, t), X[v], Y[v], sample_weight=WEIGHTS[v]) for t, v in pairs) for a in ALPHAS]
        return fitted(ALPHAS[np.argmax(scores)], rows)

    search = GridSearchCV(scaled(Ridge()), {"ridge__alpha": ALPHAS}, cv=folds, scoring=scoring)
    assert_fits_by_hand(search, by_hand, sample_weight=WEIGHTS, groups=GROUPS if has_groups else None)


def test_a_pipeline_in_a_target_transformer_gets_the_weights():
    model = TransformedTargetRegressor(scaled(Ridge()), func=np.arcsinh, inverse_func=np.sinh)
    assert_fits_by_hand(
        model, lambda rows: model.fit(X[rows], Y[rows], ridge__sample_weight=WEIGHTS[rows]), sample_weight=WEIGHTS
    )


def test_an_estimator_without_routing_still_gets_both():
    boosted = scaled(AdaBoostRegressor(n_estimators=2, random_state=0))
    search = GridSearchCV(boosted, {}, cv=GroupKFold(2))
    assert_fits_by_hand(
        search,
        lambda rows: boosted.fit(X[rows], Y[rows], adaboostregressor__sample_weight=WEIGHTS[rows]),
        sample_weight=WEIGHTS,
        groups=GROUPS,
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_estimator_that_tunes_itself_gets_the_weights_by_name():
    x, y = classification()
    model, w = LogisticRegressionCV(Cs=2, cv=2), np.resize(WEIGHTS, len(y))
    curve = jaxbv.learning_curve(x, y, model=model, sizes=[1.0], sample_weight=w)
    train, val = curve.splits[0]
    train = train[: curve.sizes[0]]
    chances = model.fit(x[train], y[train], sample_weight=w[train]).predict_proba(x[val])
    assert_allclose(curve.val_error[0, 0, 0, 0], sklearn.metrics.log_loss(y[val], chances, sample_weight=w[val]))


def test_the_users_own_requests_hold():
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=True), Ridge().set_fit_request(sample_weight=False)
        )
        assert_fits_by_hand(
            model,
            lambda rows: model.fit(X[rows], Y[rows], sample_weight=WEIGHTS[rows]),
            sample_weight=WEIGHTS,
            groups=GROUPS,
        )


def test_in_time_order_it_gets_its_rows_in_that_order():
    class Checking(Ridge):
        def fit(self, X, y):
            assert (np.diff(X[:, 0]) > 0).all()
            return super().fit(X, y)

    order = np.argsort(X[:, 0])
    assert np.isfinite(jaxbv.learning_curve(X[order], Y[order], model=Checking(), cv="time").val_error).all()


@pytest.mark.parametrize("as_given", [np.array, pd.DataFrame])
def test_an_estimator_that_writes_to_x_spoils_nothing(as_given):
    def diagnosed(copy):
        x, test = as_given(X + 20), as_given(X[:10] + 20.1)
        model = make_pipeline(StandardScaler(copy=copy), Ridge(copy_X=copy))
        found = jaxbv.diagnose(x, Y, model=model, test=(test, Y[:10]), flexible=False)
        assert_array_equal(np.r_[x, test], np.r_[X + 20, X[:10] + 20.1])
        return [found.train_error, found.val_error, found.test_error, *found.importance.values()]

    assert_allclose(diagnosed(copy=False), diagnosed(copy=True))


def test_the_seed_stands_in_for_a_missing_random_state():
    def errors(seed, state=None):
        search = GridSearchCV(scaled(ExtraTreesRegressor(2, random_state=state)), {}, cv=KFold(2, shuffle=True))
        folds = [(np.arange(0, 60, 2), np.arange(1, 60, 2))]
        return jaxbv.learning_curve(X, Y, model=search, cv=folds, sizes=[1.0], seed=seed).val_error.item()

    assert errors(1) == errors(1) != errors(2)
    assert errors(1, state=7) == errors(2, state=7)


def test_a_precomputed_kernel_gives_what_its_kernel_does():
    test = regression(20)[0] + 0.1, Y[:20]
    kernel, precomputed = rbf_kernel(X, gamma=0.3), KernelRidge(kernel="precomputed")
    found = jaxbv.diagnose(kernel, Y, model=precomputed, params={}, test=(rbf_kernel(test[0], X, gamma=0.3), test[1]))
    plain = jaxbv.diagnose(X, Y, model=KernelRidge(kernel="rbf", gamma=0.3), params={}, test=test, flexible=False)
    scores = cross_val_score(precomputed, kernel, Y, cv=found.sweep.splits[:], scoring="neg_mean_squared_error")
    assert_allclose(found.sweep.val_error.ravel(), -scores / 2)
    assert_allclose([found.variance, found.test_error], [plain.variance, plain.test_error])
    assert_allclose(pickle.loads(pickle.dumps(found)).winner.model.predict(kernel), plain.winner.model.predict(X))
    with pytest.raises(ValueError, match="a column for each row"):
        jaxbv.diagnose(X, Y, model=precomputed)
