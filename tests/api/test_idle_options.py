"""An option changes the fit, or is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxbv

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, (300, 3))
Y = X[:, 0] ** 2 + RNG.normal(size=300)
MODELS = {
    "sparse": (sparse.random_array((300, 200_000), density=2e-4, format="csr", random_state=RNG), {"lam": 1}),
    "many categories": (pd.DataFrame({"x": X[:, 0], "shop": [f"s{i % 80}" for i in range(300)]}), {"lam": 1}),
    "trees": (X, {"family": "trees"}),
}
OPTIONS = {
    "solver": "lbfgs",
    "steps": 7,
    "scale": False,
    "intercept": False,
    "convention": "course",
    "tol": 0.1,
    "dtype": "float32",
    "l1_ratio": 0.5,
    "batch_size": 16,
    "degree": 2,
    "lam": 30,
    "width": 3,
}


@pytest.mark.parametrize(
    "model", [pytest.param(name, marks=[] if name == "trees" else pytest.mark.slow) for name in MODELS]
)
def test_each_option_acts_or_is_refused(model):
    x, usual = MODELS[model]
    predicted = jaxbv.fit(x, Y, **usual).predict(x)

    def is_idle(name):
        try:
            return (jaxbv.fit(x, Y, **usual | {name: OPTIONS[name]}).predict(x) == predicted).all()
        except ValueError:
            return False

    assert list(filter(is_idle, OPTIONS)) == []


@pytest.mark.parametrize("function", [jaxbv.fit, jaxbv.sweep, jaxbv.diagnose])
@pytest.mark.parametrize(
    ("model", "name"), [("sparse", "solver"), ("many categories", "solver"), ("trees", "intercept")]
)
def test_the_refusal_names_the_option(function, model, name):
    x, usual = MODELS[model]
    with pytest.raises(ValueError, match=f"Leave out {name}"):
        function(x, Y, family=usual.get("family", "polynomial"), **{name: OPTIONS[name]})
