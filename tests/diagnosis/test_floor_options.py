"""What decides which models bound the noise floor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import regression

import jaxbv
from jaxbv.api import decomposition
from jaxbv.diagnosis.measuring import families

GRID = {"degrees": [1], "lams": [1], "rounds": 20}


def test_a_known_floor_is_not_searched_for(monkeypatch):
    monkeypatch.setattr(decomposition, "noise_of", lambda _: pytest.fail("the floor was searched for"))
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = x**2 + rng.normal(size=2000)
    parts = jaxbv.decompose(x, y, noise=0.5, **GRID)
    assert parts.noise == 0.5 and parts.bias2.item() == pytest.approx(np.var(x**2) / 2, rel=0.1)
    with pytest.warns(UserWarning, match="well above the least error measured.*half the MSE"):
        jaxbv.decompose(x, y, noise=5, **GRID)


@pytest.mark.parametrize("noise", [-1, np.nan, np.inf, "low", [0.5]])
def test_a_floor_is_one_number(noise):
    with pytest.raises(ValueError, match="noise is the least error possible"):
        jaxbv.decompose(*regression(), noise=noise)


def test_a_decomposition_can_keep_to_its_own_family(monkeypatch):
    monkeypatch.setattr(families, "other_families", lambda _: pytest.fail("another family was tried"))
    X, y = regression(100)
    floor = jaxbv.diagnose(X, y, flexible=False, cv=10).noise
    assert_allclose(jaxbv.decompose(X, y, flexible=False, **GRID).noise, floor, rtol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("option", [{"tol": 1e-6}, {"dtype": np.float32}, {"intercept": False}], ids=str)
def test_an_option_that_trees_lack_does_not_stop_a_diagnosis(option):
    X = np.random.default_rng(0).uniform(size=(1500, 3))
    assert jaxbv.diagnose(X, (X > 0.5).prod(1) + X[:, 0] / 10, **option).winner.family == "trees"
