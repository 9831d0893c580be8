"""A fitted model's origin is the middle of its rows, and no row itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import regression

import jaxbv


@pytest.mark.parametrize(
    "options", [{"degree": 2}, pytest.param({"model": jaxbv.mlp(), "width": 2, "steps": 5}, marks=pytest.mark.slow)]
)
def test_the_origin_is_the_inputs_mean(options):
    X, y = regression()
    frame = pd.DataFrame({"unused": pd.Categorical(["a"] * 60, list("abc")), "u": X[:, 0], "v": X[:, 1]})
    model = jaxbv.fit(frame, y, lam=0, **options)
    assert_allclose(model.predictor.origin[-2:], X.mean(0))
    assert np.mean((model.predict(frame) - y) ** 2) / 2 == pytest.approx(model.history.cost[-1])
