"""`missing="fill"`."""

import pickle
import re

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxbv

RNG = np.random.default_rng(0)
WHOLE = RNG.lognormal(size=(60, 3))
Y = WHOLE @ [1, -2, 0.5] + RNG.normal(size=60)
X = WHOLE.copy()
X[::4, 0] = X[[1, 30], 1] = np.nan  # common gaps, and rare ones
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(town=["Ayr", "Bath"] * 28 + [None] * 4)
FILL = {"missing": "fill"}


@pytest.mark.parametrize("inputs", [X, FRAME, FRAME[["town"]]])
def test_a_gap_is_refused_with_the_options_name(inputs):
    with pytest.raises(ValueError, match='missing="fill"'):
        jaxbv.fit(inputs, Y)
    with pytest.raises(ValueError, match="'error' or 'fill'"):
        jaxbv.fit(inputs, Y, missing="drop")
    with pytest.raises(ValueError, match="y has a missing value"):
        jaxbv.fit(inputs, X[:, 0], **FILL)


@pytest.mark.parametrize("kind", [np.asarray, jnp.asarray])
def test_a_fit_equals_medians_and_an_indicator_of_the_common_gaps(kind):
    given = np.asarray(kind(X), float)
    new = np.where(np.eye(3), np.nan, 2.0)
    imputer = SimpleImputer(strategy="median").fit(given)
    train, held = (np.column_stack([imputer.transform(x), np.isnan(x[:, 0])]) for x in (given, new))
    expected = make_pipeline(StandardScaler(), Ridge(1)).fit(train, Y).predict(held)
    assert_allclose(jaxbv.fit(kind(X), Y, lam=1, **FILL).predict(new), expected)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"cv": 3}, {"validation": (FRAME.assign(c=X[::-1, 0]), Y)}])
def test_each_cell_equals_a_fit_on_its_rows(options):
    found = jaxbv.sweep(FRAME, Y, degrees=[2], lams=[1], sizes=[12, 40], **FILL, **options)
    scored = options.get("validation", (FRAME,))[0]
    for fold, (train, val) in enumerate(found.splits):
        for place, size in enumerate(found.sizes):
            model = jaxbv.fit(FRAME.iloc[train[:size]], Y[train[:size]], degree=2, lam=1, **FILL)
            assert found.val_error[0, 0, place, fold] == pytest.approx(model.error(scored.iloc[val], Y[val]))


@pytest.mark.slow
def test_leave_one_out_fills_without_the_row():
    x, y = X[:20, :1], Y[:20]
    found = jaxbv.sweep(x, y, degrees=[1], lams=[0], cv="loo", **FILL)
    for fold, (train, val) in enumerate(found.splits):
        assert found.val_error[0, 0, 0, fold] == pytest.approx(
            jaxbv.fit(x[train], y[train], **FILL).error(x[val], y[val])
        )


@pytest.mark.slow
def test_tuning_fills_each_fold_from_its_own_rows():
    tuned = jaxbv.tune(X, Y, degree=1, **FILL)
    assert tuned.val_error == pytest.approx(jaxbv.sweep(X, Y, degrees=[1], lams=[tuned.lam], **FILL).best().val_error)


def test_a_weight_counts_as_copies_of_the_row():
    w = np.arange(60) % 3
    weighted = jaxbv.fit(X, Y, lam=1, sample_weight=w, **FILL)
    repeated = jaxbv.fit(X.repeat(w, 0), Y.repeat(w), lam=1, **FILL)
    new = np.where(np.eye(3), np.nan, 2.0)
    assert_allclose(weighted.predict(new), repeated.predict(new))


@pytest.mark.slow
def test_gaps_of_every_type_and_a_stored_model(tmp_path):
    days = pd.Series(pd.date_range("2024-01-01", periods=60)).mask(np.isnan(X[:, 0]))
    frame = FRAME.assign(day=days, count=pd.array([None, *range(59)], "Int64"), nothing=None)
    model = jaxbv.fit(frame, Y, lam=1, **FILL)
    assert {"town=(missing)", "a=missing", "day=missing"} <= set(model.terms)
    assert model.encoder.sources[model.terms.index("a=missing")] == "a"
    model.save(tmp_path / "model")
    for again in (jaxbv.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_equal(again.predict(frame), model.predict(frame))
    assert np.isfinite(model.predict(frame)).all()


@pytest.fixture(scope="module")
def sensors():
    """`a` and `idle` are missing together, and only `a` bears on y."""
    rng = np.random.default_rng(1)
    a, idle, is_off = 10 + rng.normal(size=200), rng.normal(size=200), np.arange(200) % 2 == 0
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"a": a, "idle": idle}).mask(np.c_[is_off, is_off]).assign(day=days)
    y = np.where(is_off, 40, 2 * a) + np.arange(200) / 100 + rng.normal(0, 0.1, 200)
    return jaxbv.diagnose(frame, y, flexible=False, **FILL)


@pytest.mark.slow
def test_gaps_that_columns_share_make_none_of_them_matter(sensors):
    assert list(sensors.importance) == ["a", "day", "idle"] and sensors.importance["idle"] < 1e-3
    slopes = [float(slope) for slope in re.findall(r"(\S+) a (?:unit|day)", repr(sensors))]
    slopes.append(sensors._coefficients["idle"])  # which is chance, and so not printed
    standard_errors = np.array([0.01, 0.000125, 0.01])
    assert (np.abs(np.subtract(slopes, [2, 0.01, 0])) < 4 * standard_errors).all()


@pytest.mark.slow
def test_an_effect_is_drawn_over_known_values_and_real_dates(sensors):
    from jaxbv.views.plots.effects import plot_effect

    line, data = sensors._own.fit, sensors.sweep.problem.data
    along_a, along_day = (plot_effect(line, data, (name,), None).lines[0] for name in ("a", "day"))
    assert_allclose(along_a.get_ydata(), 2 * along_a.get_xdata() + 1, atol=0.1)
    assert along_day.get_xdata().min() == np.datetime64("2024-01-03")
