"""Columns of free text, against scikit-learn's vectoriser."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import hstack
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from written import reviews

import jaxbv
from jaxbv.grid.text import word_scores

TABLE = reviews(400)
X, Y = TABLE[["price", "review"]], TABLE["stars"]


def vectoriser():
    return TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)


def test_each_cell_is_ridge_on_a_vectoriser_of_its_own_rows():
    result = jaxbv.sweep(X, Y, text=["review"], lams=[1, 30], sizes=[0.5, 1.0], cv=3)
    for lam, size, fold in np.ndindex(2, 2, 3):
        train, val = result.splits[fold]
        train = train[: result.sizes[size]]
        words, scaler = vectoriser().fit(X["review"][train]), StandardScaler().fit(X[["price"]].iloc[train])
        terms = hstack([3 * words.transform(X["review"]), scaler.transform(X[["price"]])]).toarray()
        missed = Ridge(result.lams[lam]).fit(terms[train], Y[train]).predict(terms[val]) - Y[val]
        assert_allclose(result.val_error[0, lam, size, fold], np.mean(missed**2) / 2, rtol=1e-6)


def test_words_are_terms_and_a_gap_has_none():
    model = jaxbv.fit(X, Y, text="review")
    assert model.terms[np.argmax(model.coef)] == "review=great" and model.terms[np.argmin(model.coef)] == "review=awful"
    new = pd.DataFrame({"price": 0.0, "review": [None, "", "unheard", "GREAT!", "great"]})
    gap, empty, unknown, shouted, plain = model.predict(new)
    assert gap == empty == unknown < shouted == plain
    assert_allclose(jaxbv.fit(pl.from_pandas(X), Y, text="review").predict(new), model.predict(new))
    alone = jaxbv.fit(X[["review"]], Y, text="review").predict(X)
    assert_allclose(jaxbv.fit(list(X["review"]), Y, text="x0").predict(list(X["review"])), alone)


def test_mistakes_say_what_to_do():
    with pytest.raises(ValueError, match="name it in text="):
        jaxbv.fit(X, Y)
    with pytest.raises(ValueError, match="'reveiw', which is no column of X. Did you mean 'review'"):
        jaxbv.fit(X, Y, text=["reveiw"])
    with pytest.raises(ValueError, match="free text with a degree above 1"):
        jaxbv.fit(X, Y, text=["review"], degree=2)


@pytest.mark.parametrize("family", ["polynomial", "trees"])
def test_text_with_no_common_word_tells_nothing(family):
    keys = X.assign(review=[f"k{row}" for row in range(len(X))])
    with pytest.warns(UserWarning, match="no word that 3 rows share"):
        model = jaxbv.fit(keys, Y, text="review", family=family)
    assert_allclose(model.predict(keys), model.predict(X))


@pytest.mark.parametrize("family", ["polynomial", "trees"])
def test_a_saved_model_holds_no_rare_word(family, tmp_path):
    told, w = X.copy(), np.ones(len(X))
    for rows, word in ((slice(0, 1), "pancreatitis"), (slice(2, 4), "migraine"), (slice(5, 7), "weightless")):
        told.loc[rows, "review"] += f" {word}"
    w[[0, 7]] = 50, 0
    model = jaxbv.fit(told, Y, text="review", family=family, sample_weight=w)
    model.save(tmp_path / "model")
    for stored in zipfile.ZipFile(tmp_path / "model").read("contents.npy"), pickle.dumps(model):
        assert b"migraine" in stored and b"pancreatitis" not in stored and b"weightless" not in stored
    assert_allclose(jaxbv.load(tmp_path / "model").predict(told), model.predict(told))


def test_a_rows_score_holds_nothing_of_its_own_target():
    noise, terms = np.random.default_rng(1).normal(size=(400, 1)), 3 * vectoriser().fit_transform(X["review"])
    (weights,), (scores,) = word_scores.cross_fitted([terms], np.zeros((400, 0)), noise, np.ones(400), np.arange(400))
    assert abs(np.corrcoef(scores.T, noise.T)[0, 1]) < 0.15 < 0.5 < np.corrcoef((terms @ weights).T, noise.T)[0, 1]


@pytest.mark.slow
def test_a_flexible_model_crosses_text_with_a_number_and_the_report_lists_words(tmp_path):
    table = reviews(1500)
    y = (table["stars"] - table["price"]) * (1 + (table["price"] > 0)) + 3 * np.abs(table["price"])
    found = jaxbv.diagnose(table[["price", "review"]], y, text=["review"])
    assert found.verdict == "high_bias" and found.winner.val_error < 0.6 * found.val_error
    assert set(found.importance) == {"price", "review"} and min(found.importance.values()) > found.winner.val_error / 2
    pickle.loads(pickle.dumps(found)).to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "a higher y</td><td>great," in page and "a lower y</td><td>awful," in page


@pytest.mark.slow
def test_text_may_be_an_extra_feature_or_go_to_an_estimator():
    extra = jaxbv.diagnose(X[["price"]], Y, text="review", extra_features=X[["review"]], flexible=False)
    assert extra.remedies[0].action == "more_features" and extra.remedies[0].gain > extra.val_error / 3
    blind = make_pipeline(make_column_transformer(("passthrough", ["price"])), Ridge())
    found = jaxbv.diagnose(X, Y, text="review", model=blind)
    assert found.winner.family != "estimator" and found.winner.val_error < 0.67 * found.val_error
