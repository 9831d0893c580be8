"""Codes: written as text, new to a model, or too long for NumPy."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold

import jaxbv
from jaxbv.sklearn import PolynomialRidgeCV

ROWS = 400
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, ROWS))
EFFECTS = RNG.normal(size=ROWS)


def coded(count, spelling="{:05}"):
    code = np.arange(ROWS) % count
    return pd.DataFrame({"zip": [spelling.format(1000 + 7 * each) for each in code]}), EFFECTS[code] + NOISE / 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [60, 61, 100])
@pytest.mark.parametrize("spelling", ["{:05}", "{}", "0{}.1"])
def test_codes_written_as_text_are_labels_at_any_count(count, spelling):
    table, y = coded(count, spelling)
    means = pd.Series(y).groupby(table["zip"]).transform("mean")
    assert_allclose(jaxbv.fit(table, y, lam=1e-6).predict(table), means, atol=1e-4)


def test_a_word_among_codes_is_one_more_label():
    table, y = coded(100)
    table.loc[0, "zip"] = "abroad"
    assert "zip=abroad" in jaxbv.fit(table, y).terms


def test_codes_that_never_repeat_are_refused_as_identifiers():
    with pytest.raises(ValueError, match="'zip'.*identifiers"):
        jaxbv.fit(*coded(ROWS))


@pytest.mark.parametrize("amounts", [np.arange(ROWS) * 13, np.arange(ROWS) % 100 / 4])
def test_amounts_written_as_text_are_numbers_with_a_warning(amounts):
    with pytest.warns(UserWarning, match="'price' is text that spells .* taken as amounts"):
        model = jaxbv.fit(pd.DataFrame({"price": amounts.astype(str)}), 2.5 * amounts)
    assert_allclose(model.coef, [2.5])


def test_only_new_values_get_a_warning_with_their_count():
    table, y = coded(100)
    model = jaxbv.fit(table, y, missing="fill")
    shortened = table.assign(zip=table["zip"].str.lstrip("0").mask(table.index < 10))
    with pytest.warns(UserWarning, match="'zip' has only values.*390 row.*'1070'.*'01000'"):
        model.predict(shortened)
    with pytest.warns(UserWarning, match="390 row"):
        model.error(shortened, y)
    with warnings.catch_warnings(action="error"):
        model.predict(pd.concat([shortened, table[:1]]))
        model.predict(shortened[:10])
        assert_allclose(model.predict(table.astype(int)), model.predict(table))


@pytest.mark.parametrize("name", ["Int128", "UInt128", "Decimal"])
def test_polars_types_that_numpy_lacks_are_numbers(name):
    if not hasattr(pl, name):
        pytest.skip(f"This Polars has no {name}.")
    counts = np.arange(ROWS) % 8 * 3 + 1
    wide, y = pl.Series("count", counts).cast(pl.Decimal(20, 2) if name == "Decimal" else getattr(pl, name)), X + counts
    frame = pl.DataFrame({"x": X, "count": wide})
    assert_allclose(jaxbv.fit(frame, y).coef, [1, 1])
    assert_allclose(jaxbv.fit(frame, y).predict(frame), y)
    assert jaxbv.cost(np.array([0.0, 1, 1]), frame, y) == pytest.approx(0, abs=1e-12)
    assert_allclose(jaxbv.fit(y, wide).coef, np.polyfit(y, counts, 1)[:1])
    assert_allclose(jaxbv.fit(y, frame).coef, np.polyfit(y, np.c_[X, counts], 1)[:1])
    assert_allclose(jaxbv.fit(X, y, sample_weight=wide).coef, np.polyfit(X, y, 1, w=np.sqrt(counts))[:1])
    assert_allclose(PolynomialRidgeCV([1], [0]).fit(frame, wide).coef_, [0, 1], atol=1e-10)
    with pytest.raises(ValueError, match="'count'.*missing value.*row 2"):
        jaxbv.fit(frame.with_columns(wide.clone().scatter(2, None)), y)


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_keys_of_128_bits_keep_their_last_digit(cv):
    group = np.arange(ROWS) % 4
    keys = pl.Series([10**30 + int(each) for each in group], dtype=pl.Int128)
    splits = jaxbv.sweep(X, NOISE, degrees=[1], lams=[0], groups=keys, cv=cv).splits
    assert_array_equal(sorted(np.unique(group[val]).item() for _, val in splits), range(4))
