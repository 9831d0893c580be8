"""For two classes, how much of the rarer one the likeliest rows hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxbv
from jaxbv.data.problem import Problem
from jaxbv.inputs.options import Fitting
from jaxbv.sweeps.scores import top_recalls

NAMES = ["recall_top_5", "recall_top_10", "recall_top_20"]


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, np.where(2 * X[:, 0] + rng.logistic(size=rows) > 3.5, "bad", "good")


def by_sorting(is_rare, probability):
    ranked = is_rare[np.argsort(-probability)]
    return [ranked[: len(ranked) // parts].sum() / ranked.sum() for parts in (20, 10, 5)]


@pytest.mark.parametrize("rare", [0, 1])
def test_recalls_follow_the_rarer_class_and_count_weights_and_ties(rare):
    X, labels = loans(400, 0)
    is_rare, score = labels == "bad", X[:, 0] if rare else -X[:, 0]
    y, ones = 1.0 * (is_rare == rare), np.ones(400)
    problem = Problem.of(X, y, Fitting())
    assert_allclose(list(top_recalls(problem, score, y, ones).values()), by_sorting(is_rare, X[:, 0]))
    assert_allclose(list(top_recalls(problem, 0 * score, y, ones).values()), [0.05, 0.1, 0.2])
    copies = np.tile([1, 3], 200)
    repeated = by_sorting(is_rare.repeat(copies), X[:, 0].repeat(copies))
    assert_allclose(list(top_recalls(problem, score, y, 1.0 * copies).values()), repeated)


@pytest.mark.slow
def test_a_diagnosis_says_what_the_top_rows_catch(tmp_path):
    (X, y), (fresh, truth) = loans(1000, 0), loans(1000, 1)
    found = jaxbv.diagnose(X, y, test=(fresh, truth), flexible=False)
    expected = by_sorting(truth == "bad", found.winner.model.predict_proba(fresh)[:, 0])
    assert_allclose([found.winner.test_scores[name] for name in NAMES], expected)
    out_of_fold = np.empty(len(y))
    for train, val in found.sweep.splits:
        out_of_fold[val] = jaxbv.fit(X[train], y[train], lam=found.lam).predict_proba(X[val])[:, 0]
    assert_allclose([found.scores[name] for name in NAMES], by_sorting(y == "bad", out_of_fold))
    sentence = "the top 5%, 10% and 20% of the test rows hold {:.0%}, {:.0%} and {:.0%} of that class".format(*expected)
    found.to_html(tmp_path / "report.html")
    assert sentence in " ".join(repr(found).split()) and sentence in (tmp_path / "report.html").read_text("utf-8")
    assert "20% of the validation rows hold" in " ".join(repr(jaxbv.diagnose(X, y, flexible=False)).split())
