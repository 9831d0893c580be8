"""The winner's predictions out of fold, the most surprising rows, and wrong labels."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxbv
from jaxbv.models.fitting import Outcome
from jaxbv.sweeps.metrics import METRICS
from jaxbv.views.plots.fits import by_threshold


def flipped(rows, share, edge=0.0):
    rng = np.random.default_rng(0)
    X, is_flipped = rng.normal(size=(rows, 3)), rng.random(rows) < share
    return X, (X[:, 0] + X[:, 1] > edge) ^ is_flipped, is_flipped


@pytest.mark.parametrize(("rows", "cv"), [(200, 5), (200, "time"), (12_000, 5)])
def test_each_validated_row_has_the_prediction_of_its_own_fold(rows, cv):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (rows, 2))
    y = X[:, 0] ** 2 + X[:, 1] + rng.normal(size=rows)
    found, expected = jaxbv.diagnose(X, y, cv=cv, flexible=False), np.full(rows, np.nan)
    for train, val in found.sweep.splits:
        expected[val] = jaxbv.fit(X[train], y[train], degree=found.winner.degree, lam=found.winner.lam).predict(X[val])
    assert found.winner.degree > 1 and np.isnan(expected).any() == (cv == "time")
    assert_allclose(found.out_of_fold, expected, rtol=1e-6)


def test_flipped_labels_come_first_and_get_a_caution():
    X, y, is_flipped = flipped(1000, 0.05)
    found = jaxbv.diagnose(X, y, flexible=False)
    chances = found.out_of_fold[np.arange(1000), y.astype(int)]
    assert_allclose(-np.log(chances).mean(), found.winner.val_error, rtol=1e-3)
    assert is_flipped[np.argsort(chances)[: is_flipped.sum()]].mean() >= 0.8
    assert any("labels may be wrong" in caution for caution in found.cautions)


@pytest.mark.parametrize(("slope", "offset"), [(4, 0), (1, 0), (0, -3), (1.5, -3)])
def test_classes_that_overlap_get_none(slope, offset):
    X = flipped(1000, 0)[0]
    y = offset + slope * X[:, 0] > np.random.default_rng(1).logistic(size=1000)
    assert not any("labels" in caution for caution in jaxbv.diagnose(X, y, flexible=False).cautions)


@pytest.mark.slow
def test_the_command_writes_the_files_own_rows(command, tmp_path):
    X, y, is_flipped = flipped(600, 0.05, edge=1.5)
    table = pd.DataFrame(X.round(3), columns=["a", "b", "c"]).assign(y=np.where(y, "yes", "no")).astype(str)
    table.insert(0, "who", [f"=P{row:04}" for row in range(600)])
    table.loc[9, "a"] = ""
    table.to_csv(tmp_path / "data.csv", index=False)
    names = [name for name, metric in METRICS.items() if metric.for_classes]
    options = ["--rows", tmp_path / "rows.csv", "--report", tmp_path / "r.html", "--metrics", ",".join(names), "--json"]
    found = json.loads(command("diagnose", tmp_path / "data.csv", *options)[1])
    assert list(found["metrics"]) == names

    typed, rows = (pd.read_csv(tmp_path / "rows.csv", dtype=kind) for kind in (str, None))
    expected = table.assign(who="'" + table["who"]).iloc[rows["row"] - 2]
    assert typed[table.columns].fillna("").to_numpy().tolist() == expected.to_numpy().tolist()
    assert sorted(rows["row"]) == list(range(2, 602)) and rows.iloc[-1].isna()["predicted y"]
    losses = -np.log(rows["probability of yes"].where(rows["y"] == "yes", rows["probability of no"]))
    assert losses[:-1].is_monotonic_decreasing and is_flipped[rows["row"][: is_flipped.sum()] - 2].mean() >= 0.8
    assert_allclose(losses[rows["set"] == "test"].mean(), found["test_scores"]["error"])

    page = (tmp_path / "r.html").read_text(encoding="utf-8").split("Rows to check")
    assert [int(line.split("<")[0]) for line in page[1].split("<tr><td>")[1:11]] == rows["row"][:10].tolist()
    assert "Precision and recall of the rarest class" in page[0]


def test_mistaken_options_are_refused_before_any_fit(command, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxbv.grid.run.Run.__init__", lambda *_: pytest.fail("a fit"))
    pd.DataFrame(flipped(50, 0)[0], columns=["a", "b", "y"]).to_csv(tmp_path / "data.csv", index=False)
    assert "would overwrite an input" in command("diagnose", tmp_path / "data.csv", "--rows", tmp_path / "data.csv")[2]
    assert "'correlation'" in command("diagnose", tmp_path / "data.csv", "--metrics", "auc")[2]


def test_precision_and_recall_are_scikit_learns():
    from sklearn.metrics import precision_recall_curve

    X, y, _ = flipped(100, 0.1)
    model, w = jaxbv.fit(X, y), np.arange(100) % 3 + 1.0
    seen = Outcome(model.target, model.decision_function(X), np.zeros(100), 1.0 * y, w)
    *expected, thresholds = precision_recall_curve(y, model.predict_proba(X)[:, 1], sample_weight=w)
    for line, values in zip(by_threshold(seen, 1, None).lines, expected, strict=True):
        assert_allclose(line.get_xydata()[::-1], np.c_[thresholds, values[:-1]])
