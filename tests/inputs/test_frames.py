"""pandas, Polars and pyarrow frames."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from reference import regression

import jaxbv

X, Y = regression()
COLUMNS = {"size": X[:, 0], "town": np.array(["Ayr", "Bath", "Cork"] * 20), "new": np.array(["no", "yes"] * 30)}


@pytest.mark.parametrize("library", [pd, pytest.param(pl, marks=pytest.mark.slow)])
def test_categories_join_products_but_repeat_no_term(library):
    frame = library.DataFrame(COLUMNS)
    model = jaxbv.fit(frame, Y, degree=2)
    assert {"size^2", "size town=Bath", "town=Ayr new=yes"} <= set(model.terms)
    assert not {"new=yes^2", "town=Ayr town=Bath"} & set(model.terms)
    size, towns, new = X[:, :1], COLUMNS["town"][:, None] == ["Ayr", "Bath", "Cork"], COLUMNS["new"][:, None] == "yes"
    design = np.c_[towns, towns * size, towns * new, size**2, size * new]
    assert_allclose(model.predict(frame[["new", "town", "size"]]), design @ np.linalg.lstsq(design, Y)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([f"person {i}" for i in range(60)], "identifiers"),
        (["2024-01-05", "2024-01-06"] * 30, "dates"),
        (["1.5"] * 7 + ["oops"] + [str(i) for i in range(52)], "row 7 holds 'oops'"),
        ([None] + ["a", "b", "c"] * 19 + ["a", "b"], "missing value.*row 0"),
    ],
)
@pytest.mark.parametrize("library", [pd, pl])
def test_an_unusable_column_is_named_and_no_row_is_dropped(library, column, cause):
    with pytest.raises(ValueError, match=f"'odd'.*{cause}"):
        jaxbv.fit(library.DataFrame({"size": X[:, 0], "odd": column}), Y)


def test_dates_count_as_days():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    assert_allclose(jaxbv.fit(frame, 2 * np.arange(60)).coef, [2])


def test_predict_names_a_missing_column_or_a_new_category():
    frame = pd.DataFrame(COLUMNS)
    model = jaxbv.fit(frame, Y)
    with pytest.raises(ValueError, match="lacks the column 'size'.*'Size'"):
        model.predict(frame.rename(columns={"size": "Size"}))
    with pytest.raises(ValueError, match="'Derry'"):
        model.predict(frame.assign(town="Derry"))


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
@pytest.mark.parametrize("encoded", [False, True])
def test_pyarrow_tables_give_what_pandas_gives(make, encoded):
    towns = pa.array(COLUMNS["town"])
    table, y = make(COLUMNS | {"town": towns.dictionary_encode() if encoded else towns}), pa.array(Y)
    model, expected = jaxbv.fit(table, y), jaxbv.fit(pd.DataFrame(COLUMNS), Y)
    assert model.terms == expected.terms
    assert_allclose(model.predict(table), expected.predict(pd.DataFrame(COLUMNS)))
    (part, part_y), *_ = jaxbv.split(table, y, groups=pa.chunked_array([np.arange(60) // 2]))
    (rows, rows_y), *_ = jaxbv.split(X, Y, groups=np.arange(60) // 2)
    assert (type(part), type(part_y)) == (type(table), type(y))
    assert (part["size"].to_pylist(), part_y.to_pylist()) == (rows[:, 0].tolist(), rows_y.tolist())


@pytest.mark.parametrize(
    "towns",
    [
        pa.array(["Ayr", None, "Bath"] * 20),
        pa.chunked_array([pa.array(["Ayr", None, "Bath"] * 20).dictionary_encode()]),
        pl.Series(["Ayr", None, "Bath"] * 20, dtype=pl.Categorical),
        pd.Categorical(["Ayr", None, "Bath"] * 20),
        np.array(["Ayr", None, "Bath"] * 20, np.dtypes.StringDType(na_object=None)),
    ],
)
def test_a_null_is_missing_in_every_library(towns):
    for call in (lambda: jaxbv.fit(towns, Y), lambda: jaxbv.fit(X, towns), lambda: jaxbv.split(X, Y, groups=towns)):
        with pytest.raises(ValueError, match="missing value.*row 1"):
            call()


def test_numpy_strings_are_categories():
    towns = COLUMNS["town"].astype(np.dtypes.StringDType())
    assert_allclose(jaxbv.fit(towns, Y).predict(towns[:3]), Y.reshape(20, 3).mean(0))
    assert jaxbv.split(X, towns, groups=towns)[0][1].dtype == towns.dtype


def test_frames_that_cannot_be_read_say_why():
    for frame in (pd.DataFrame(np.ones((60, 2)), columns=["a", "a"]), pa.table([Y, Y], names=["a", "a"])):
        with pytest.raises(ValueError, match="two columns named 'a'"):
            jaxbv.fit(frame, Y)
    with pytest.raises(ValueError, match="LazyFrame. Collect it"):
        jaxbv.fit(pl.LazyFrame(COLUMNS), Y)


@pytest.mark.slow
def test_arrays_need_no_frame_library():
    program = (
        "import sys, jaxbv; jaxbv.fit(['a', 'b'] * 3, [0.5, 2] * 3).predict(['a']);"
        "assert not {'narwhals', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "make", [pa.table, pa.record_batch, lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_arrow_string_views_are_text(make):
    frame = make({"town": pa.array(COLUMNS["town"].tolist(), pa.string_view())})
    assert_allclose(jaxbv.fit(frame, Y).predict(frame)[:3], Y.reshape(20, 3).mean(0))
    assert_allclose(jaxbv.fit(frame["town"], Y).predict(frame["town"])[:3], Y.reshape(20, 3).mean(0))
    inputs, labels = jaxbv.split(frame, frame["town"], groups=frame["town"])[0]
    assert type(inputs) is type(frame) and len(inputs) == len(labels) == 20 and len(labels.unique()) == 1
