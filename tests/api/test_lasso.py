"""The lasso and the elastic net, against scikit-learn, their optimality conditions and published figures."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from reference import classification, every_cell, features, regression
from scipy.special import expit, softmax
from sklearn.linear_model import ElasticNet

import jaxbv
from jaxbv.grid.linear import by_moments


def elastic_net(A, y, lam, ratio, w=None):
    m = len(y) if w is None else w.sum()
    return ElasticNet(alpha=lam / m, l1_ratio=ratio, tol=1e-14, max_iter=10**6).fit(A, y, sample_weight=w)


def violation(model, A, y, lam, ratio, factors=1.0):
    """The largest breach of the optimality conditions, in plain NumPy."""
    theta = model.theta.reshape(A.shape[1] + 1, -1)
    linear = theta[0] + A @ theta[1:]
    if theta.shape[1] > 1:
        residual = softmax(linear, axis=1) - np.eye(theta.shape[1])[y]
    else:
        residual = {"squared": np.array, "logistic": expit, "poisson": np.exp}[model.loss](linear) - y[:, None]
    weight = lam * np.reshape(factors, (-1, 1))
    slope = A.T @ residual + weight * (1 - ratio) * theta[1:]
    breach = np.where(theta[1:] == 0, abs(slope) - weight * ratio, abs(slope + weight * ratio * np.sign(theta[1:])))
    return max(breach.max(), abs(residual.sum(0)).max()) / len(y)


@pytest.mark.parametrize("ratio", [1.0, pytest.param(0.4, marks=pytest.mark.slow)])
def test_a_fit_is_scikit_learns_elastic_net_with_exact_zeros(ratio):
    X, y = regression()
    w = np.random.default_rng(0).integers(0, 3, len(y))
    A = features(3).fit_transform(np.repeat(X, w, axis=0))
    for lam in (0.05, 12):
        model = jaxbv.fit(X, y, degree=3, lam=lam, l1_ratio=ratio, sample_weight=w)
        peer = elastic_net(A, np.repeat(y, w), lam, ratio)
        np.testing.assert_allclose(model.theta, np.r_[peer.intercept_, peer.coef_], atol=1e-9)
        assert model.converged and np.array_equal(model.theta[1:] == 0, peer.coef_ == 0)
    assert 0 < model.terms_in_use == np.count_nonzero(peer.coef_) < 9


@pytest.mark.slow
def test_each_cell_is_the_fit_to_its_rows_and_zero_is_least_squares():
    X, y = regression()
    result = jaxbv.sweep(X, y, degrees=[3, 1], lams=[3, 0, 0.3], sizes=[8, 40], cv=3, l1_ratio=1.0)
    assert result.converged.all()
    for at, degree, lam, train, val in every_cell(result):
        steps = features(degree).fit(X[train])
        A, held = steps.transform(X[train]), steps.transform(X[val])
        coef = elastic_net(A, y[train], lam, 1).coef_ if lam else np.linalg.pinv(A, 1e-12) @ y[train]
        assert result.val_error[at] == pytest.approx(np.mean((held @ coef + y[train].mean() - y[val]) ** 2) / 2, 1e-6)
        assert result.terms_in_use[at] == np.count_nonzero(coef)


def test_tall_data_goes_by_its_moments_to_the_same_answer(monkeypatch):
    monkeypatch.setattr(by_moments, "SMALL_JOB_FLOPS", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)) + 50
    y = X[:, 0] * (X[:, 1] - 50) + rng.normal(0, 20, len(X))
    result = jaxbv.sweep(X, y, degrees=[1, 2], lams=[30, 600], cv=3, l1_ratio=0.9)
    assert result.routes == ("gram",) and result.converged.all()
    for at, degree, lam, train, val in every_cell(result):
        steps = features(degree).fit(X[train])
        peer = elastic_net(steps.transform(X[train]), y[train], lam, 0.9)
        assert result.val_error[at] == pytest.approx(np.mean((peer.predict(steps.transform(X[val])) - y[val]) ** 2) / 2)
        assert result.terms_in_use[at] == np.count_nonzero(peer.coef_)


@pytest.mark.slow
@pytest.mark.parametrize(("ratio", "lam", "fewest"), [(1.0, 0.02, 35), (0.5, 1, 41), (0.002, 20, 300)])
def test_more_terms_than_rows_and_than_the_working_set_holds(ratio, lam, fewest):
    X, y = regression(40, 500)
    model = jaxbv.fit(X, y, lam=lam, l1_ratio=ratio)
    assert model.converged and model.terms_in_use >= fewest
    assert violation(model, features(1).fit_transform(X), y, lam, ratio) < 1e-8


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["logistic", "softmax", "poisson"])
def test_other_losses_meet_the_optimality_conditions(kind):
    X, y = classification(classes=2 if kind == "logistic" else 4)
    A, loss = features(3).fit_transform(X), "poisson" if kind == "poisson" else "logistic"
    for lam, ratio in ((1e-3, 1.0), (3, 1.0)):
        model = jaxbv.fit(X, y, degree=3, lam=lam, l1_ratio=ratio, loss=loss)
        assert model.converged and violation(model, A, y, lam, ratio) < 1e-8
    assert 0 < model.terms_in_use < 9


@pytest.mark.slow
@pytest.mark.parametrize(("ratio", "free"), [(1.0, 0), (0.0, 0), (0.0, 0.5)])
def test_a_product_takes_the_largest_of_its_columns_factors(ratio, free):
    X, y = regression()
    factors = [free, 2, free, 2, 2, free, 2, 2, 2]  # a, b, a², ab, b², a³, ...
    model = jaxbv.fit(pd.DataFrame(X, columns=["a", "b"]), y, degree=3, lam=6, l1_ratio=ratio, penalty_factor=[free, 2])
    assert violation(model, features(3).fit_transform(X), y, 6, ratio, factors) < 1e-8
    named = jaxbv.fit(X, y, degree=3, lam=12, l1_ratio=ratio, penalty_factor={"x0": free / 2})
    np.testing.assert_allclose(named.theta, model.theta, atol=1e-9)


@pytest.mark.slow
def test_a_free_column_that_separates_the_classes_leaves_no_minimum():
    X, _ = regression()
    with pytest.warns(jaxbv.ConvergenceWarning, match="no minimum"):
        assert not jaxbv.fit(X, X[:, 0] > 0, lam=1, l1_ratio=1.0, penalty_factor=[0, 1]).converged


@pytest.mark.slow
@pytest.mark.parametrize("is_noise", [False, True])
def test_the_default_grid_starts_where_every_term_is_zero(is_noise):
    X, y = regression(noise=1e3 if is_noise else 0.3, seed=3)
    result = jaxbv.sweep(X, y, degrees=[1, 3], l1_ratio=1.0)
    entry = abs(features(3).fit_transform(X).T @ y).max()
    assert not result.terms_in_use[:, -1].any() and (result.terms_in_use[0, 0] == 2).all()
    assert entry < result.lams[47] < 1.011 * entry and (is_noise or len(result.lams) == 48)


@pytest.mark.slow
def test_the_prostate_lasso_of_the_elements_of_statistical_learning(data):
    """Table 3.3, whose columns are standardised over all 97 men before the training rows are taken."""
    table = pd.read_csv(data / "textbook" / "prostate.data", sep="\t", index_col=0)
    X, y, train = table.iloc[:, :8], table["lpsa"], table["train"] == "T"
    X = (X - X.mean()) / X.std()
    model = jaxbv.fit(X[train], y[train], lam=14.0, l1_ratio=1.0)
    published = {"lcavol": 0.533, "lweight": 0.169, "lbph": 0.002, "svi": 0.094}
    assert {name: coef for name, coef in zip(model.terms, model.coef, strict=True) if coef} == pytest.approx(
        published, abs=0.001
    )
    peer = elastic_net(features(1).fit_transform(X[train]), y[train], 14.0, 1)
    np.testing.assert_allclose(model.theta[1:], peer.coef_, atol=1e-9)
    assert "lcavol" in repr(model) and "gleason" not in repr(model) and "4 of 8 terms" in repr(model)


@pytest.mark.slow
def test_hitters_path_its_sparser_choice_and_its_storage(data, tmp_path):
    table = pd.read_csv(data / "textbook" / "Hitters.csv", index_col=0).dropna()
    X, y = table.drop(columns="Salary"), table["Salary"]
    result = pickle.loads(pickle.dumps(jaxbv.lambda_curve(X, y, l1_ratio=1.0)))
    best, simple = result.best(), result.best("1se")
    assert result.converged.all() and simple.lam > best.lam and simple.model.terms_in_use < best.model.terms_in_use

    A = features(1).fit_transform(pd.get_dummies(X, drop_first=True).astype(float))
    np.testing.assert_allclose(best.model.predict(X), elastic_net(A, y, best.lam, 1).predict(A), rtol=1e-6)
    assert "CRBI" in [text.get_text() for text in result.plot_paths().get_legend().get_texts()]
    assert np.array_equal(result.to_frame()["terms_in_use"], result.terms_in_use.ravel())
    simple.model.save(tmp_path / "lasso.jaxbv")
    assert repr(jaxbv.load(tmp_path / "lasso.jaxbv")) == repr(simple.model)


@pytest.mark.slow
def test_diagnosis_judges_a_lasso_and_offers_one_for_a_few_terms_among_many():
    X, _ = regression(60, 2)
    y = X[:, 0] ** 3 + np.random.default_rng(1).normal(size=60)
    strong = jaxbv.diagnose(X, y, lam=100, l1_ratio=1.0, flexible=False)
    assert strong.verdict == "high_bias" and strong.recommended.degree >= 3
    assert strong.noise == pytest.approx(np.var(y - X[:, 0] ** 3) / 2, rel=0.3)

    loose = jaxbv.diagnose(X, y, degree=5, lam=0.001, flexible=False)
    tried = jaxbv.lambda_curve(X, y, degree=5, lams=[1, 3, 10], l1_ratio=1.0).mean_val
    fewer = next(remedy for remedy in loose.remedies if remedy.action == "fewer_features")
    assert tried.min() < loose.val_error / 2 and fewer.gain >= loose.val_error - tried.min() - 1e-9


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (jaxbv.fit, {"l1_ratio": 1.5}, "from 0"),
        (jaxbv.fit, {"l1_ratio": 1, "solver": "lbfgs"}, "Leave out solver"),
        (jaxbv.fit, {"l1_ratio": 1, "lam": [1, 2]}, "one number"),
        (jaxbv.fit, {"penalty_factor": [1]}, "each of the 2 columns"),
        (jaxbv.fit, {"penalty_factor": [1, -1]}, "at least 0"),
        (jaxbv.fit, {"penalty_factor": {"x9": 0}}, "no column"),
        (jaxbv.tune, {"l1_ratio": 1}, "lambda_curve"),
        (partial(jaxbv.check_gradient, [0, 0, 0]), {"l1_ratio": 1}, "no gradient"),
        (jaxbv.solve, {"l1_ratio": 1}, "no gradient"),
    ],
)
def test_what_has_no_meaning_is_refused(function, options, words):
    with pytest.raises(ValueError, match=words):
        function(*regression(), **options)
