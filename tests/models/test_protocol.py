"""A model that the package has never seen, and the manual's table of what goes with what."""

import pickle

import numpy as np
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose
from reference import regression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import jaxbv
from jaxbv.inputs.options import Fitting
from jaxbv.models import refusals
from jaxbv.models.family import Setting
from jaxbv.models.on_host import HostFamily
from jaxbv.models.registry import family_of


class Neighbours(HostFamily):
    """The mean of y over the nearest rows. Fewer neighbours make it richer."""

    name, title = "neighbours", "nearest neighbours"
    first = Setting("neighbours", is_richer_when_raised=False)

    def __init__(self, neighbours=1):
        self.usual_value = neighbours

    def usual_values(self, problem):
        return np.array([1, 3, 9, 27])

    def fit(self, cell):
        X, y, w = cell.rows.source.take(), cell.rows.y, cell.rows.w

        def predict(new):
            nearest = np.argsort(((new[:, None] - X) ** 2).sum(-1))[:, : cell.value]
            return np.average(y[nearest], weights=w[nearest], axis=1)

        return predict


X, Y = regression(300, noise=1.0)


def test_a_new_model_is_swept():
    result = jaxbv.sweep(X, Y, model=Neighbours())
    for row, count in enumerate([1, 3, 9, 27]):
        peer = cross_val_score(KNeighborsRegressor(count), X, Y, cv=result.splits, scoring="neg_mean_squared_error")
        assert_allclose(result.val_error[row, 0, 0], -peer / 2)
    best = pickle.loads(pickle.dumps(result)).best()
    assert_allclose(best.model.predict(X), KNeighborsRegressor(9).fit(X, Y).predict(X))
    assert "neighbours 9" in repr(best) and result.plot().get_xlabel() == "neighbours"


def test_a_new_model_is_diagnosed(tmp_path):
    found = jaxbv.diagnose(X, Y, model=Neighbours(1), flexible=False)
    assert found.verdict == "high_variance" and found.remedies[0].action == "simpler_model"
    assert "neighbours 9" in repr(found)
    found.to_html(tmp_path / "report.html")
    assert jaxbv.diagnose(X, 10 * X[:, 0] + Y, model=Neighbours(200), flexible=False).verdict == "high_bias"


def test_a_new_model_refuses_what_it_does_not_declare(tmp_path):
    with pytest.raises(ValueError, match="cannot combine nearest neighbours with l1_ratio"):
        jaxbv.sweep(X, Y, model=Neighbours(), l1_ratio=1)
    with pytest.raises(ValueError, match="family is code"):
        jaxbv.fit(X, Y, model=Neighbours()).save(tmp_path / "model")


def test_the_manuals_table_is_the_declared_one():
    named = [{"family": name} for name in ("polynomial", "spline", "kernel", "trees")]
    families = [
        family_of(Fitting(**each)) for each in [*named, {"model": jaxbv.mlp()}, {"model": KNeighborsRegressor()}]
    ]
    declared = {family.title: refusals.refused(family.takes) for family in families}
    for choice, others, _ in refusals.CLASHES:
        declared.setdefault(choice, []).extend(others)

    section = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8").split("## What goes with what")[1]
    lines = [line.replace("`", "") for line in section.split("\n## ")[0].splitlines() if line.startswith("| ")]
    told = dict(line.strip("| ").split(" | ") for line in lines[1:])
    assert told == {choice: "; ".join(others) for choice, others in declared.items()}
