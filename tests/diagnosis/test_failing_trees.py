"""Trees work on a column that is hardly ever known, and a diagnosis goes on if they fail."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import jaxbv

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(1400, 6))  # with steps that only trees fit well, so that they would win
Y = 3 * (X[:, 0] * 9 % 1 > 0.5) * (X[:, 1] > 0.3) + 2 * (X[:, 2] * 7 % 1 > 0.5) + RNG.normal(0, 0.3, 1400)


@pytest.mark.slow
def test_columns_with_two_known_values_in_300_000_rows():
    rng = np.random.default_rng(0)
    x = np.full((300_000, 9), np.nan)
    x[:, 0] = rng.integers(2, size=len(x))
    x[rng.integers(len(x), size=(2, 8)), np.arange(1, 9)] = rng.normal(size=(2, 8))
    y = x[:, 0] + rng.normal(size=len(x))
    assert jaxbv.fit(x, y, family="trees", missing="fill").error(x, y) == pytest.approx(0.5, rel=0.01)


def fail_from(monkeypatch, rows):
    fit = HistGradientBoostingRegressor.fit

    def failing(self, x, *arguments, **options):
        if len(x) >= rows:
            raise ValueError("window too large")
        return fit(self, x, *arguments, **options)

    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", failing)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [0, len(X)], ids=["on the folds", "on all the rows"])
def test_a_diagnosis_goes_on_and_says_so(monkeypatch, rows):
    fail_from(monkeypatch, rows)
    found = jaxbv.diagnose(X, Y, test=(X[:50] + 0.01, Y[:50]))
    assert found.verdict == "high_bias" and found.winner.family in ("spline", "kernel")
    assert "without boosted trees" in found.cautions[0] and "window too large" in found.cautions[0]


@pytest.mark.slow
def test_a_decomposition_goes_on_and_says_so(monkeypatch):
    fail_from(monkeypatch, 0)
    with pytest.warns(UserWarning, match="without boosted trees"):
        parts = jaxbv.decompose(X, Y, degrees=[1], lams=[1], rounds=10)
    assert parts.bias2.item() > parts.noise.item()


def test_trees_that_were_asked_for_give_the_cause(monkeypatch):
    fail_from(monkeypatch, 0)
    with pytest.raises(RuntimeError, match="failed to grow trees.*window too large"):
        jaxbv.diagnose(X, Y, family="trees", flexible=False)
