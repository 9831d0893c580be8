"""Panels and series are found, and tables that only resemble them are not."""

import numpy as np
import pandas as pd
import pytest

from jaxbv.data import structure
from jaxbv.data.structure import Column, Panel
from jaxbv.inputs.arrays import DATES, NUMBERS, TEXT
from jaxbv.inputs.encoding import Encoder

UNITS, OCCASIONS = 20, 10
UNIT, OCCASION = np.divmod(np.arange(UNITS * OCCASIONS), OCCASIONS)
ROWS = len(UNIT)
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, ROWS))
BY_UNIT = 3 * RNG.normal(size=UNITS)[UNIT] + NOISE
WALK = np.cumsum(NOISE)
SHUFFLE = RNG.permutation(ROWS)


def shuffled(kinds=None, **columns):
    kinds = {"date": DATES} | (kinds or {})
    return [Column(name, kinds.get(name, NUMBERS), np.asarray(v, float)[SHUFFLE]) for name, v in columns.items()]


def panel(y=BY_UNIT, kinds=None, **columns):
    return structure.find_panel(shuffled(kinds, x=X, **columns), y[SHUFFLE])


def time(y, **columns):
    return structure.find_time(shuffled(x=X, **columns), y[SHUFFLE])


@pytest.mark.parametrize("occasion", ["year", "Days", "visit_no", "studyWeek", "date", "t"])
@pytest.mark.parametrize(("kind", "values"), [(TEXT, UNIT), (NUMBERS, UNIT + 1), (NUMBERS, 300 + UNIT**2)])
def test_a_unit_is_found_under_any_name_and_in_any_order(occasion, kind, values):
    assert panel(kinds={"q": kind}, q=values, **{occasion: OCCASION}) == Panel("q", occasion, ())


def test_units_of_unequal_size_are_found_by_a_column_that_counts_their_rows():
    sizes = np.arange(1, 21)
    household, purchase = np.repeat(np.arange(20), sizes), np.concatenate([np.arange(size) + 1 for size in sizes])
    assert panel(hh=household[:ROWS], id=purchase[:ROWS]) == Panel("hh", "id", ())


def test_a_label_is_preferred_to_an_amount_that_differs_between_units():
    mass = RNG.permutation(np.arange(50, 90))[UNIT]
    found = panel(kinds={"state": TEXT}, mass=mass, state=UNIT, code=UNIT + 1, year=OCCASION)
    assert found == Panel("state", "year", ("code",))


def test_a_row_pasted_twice_hides_no_panel():
    assert panel(firm=UNIT, year=np.append(1, OCCASION[1:])) == Panel("firm", "year", ())


@pytest.mark.parametrize(
    "columns",
    [
        {"userId": UNIT, "movieId": OCCASION},
        {"row": UNIT + 1, "column": OCCASION + 1},
        {"year": UNIT + 1990, "month": OCCASION + 1},
        {"shop": np.arange(ROWS) % 5, "date": np.arange(ROWS) // 5},  # too few
        {"town": UNIT, "date": RNG.permutation(3000)[:ROWS]},  # the date alone names each row
        {"town": UNIT, "year": RNG.integers(10, size=ROWS)},
        {"price": UNIT + 0.5, "year": OCCASION},
    ],
)
def test_what_is_no_panel(columns):
    assert panel(**columns) is None


def test_units_numbered_by_treatment_are_units():
    assert panel((UNIT >= 10) + NOISE, rat=UNIT + 1, day=OCCASION) == Panel("rat", "day", ())


@pytest.mark.parametrize("y", [UNIT / 10 + NOISE, np.sqrt(UNIT + 1) + NOISE / 1000])
def test_an_amount_with_a_smooth_effect_is_no_unit(y):
    assert panel(y, dose=5 * UNIT + 5, day=OCCASION) is None


@pytest.mark.parametrize(
    "columns",
    [
        {"date": 19000 + np.arange(ROWS)},
        {"date": 19000 + np.sort(RNG.integers(400, size=ROWS))},
        {"time": (1949 + np.arange(ROWS) / 12).round(2)},
        {"year": 1990 + np.arange(ROWS) // 12, "month": np.arange(ROWS) % 12 + 1},
    ],
)
def test_order_matters_only_where_neighbours_are_alike(columns):
    assert time(X + WALK, **columns) == next(iter(columns))
    assert time(X + NOISE, **columns) is None


def test_a_few_series_side_by_side_are_one():
    walks = np.concatenate([WALK[:100], -WALK[:100]])  # which cancel on each date
    assert time(walks, date=19000 + np.arange(ROWS) % 100, shop=np.arange(ROWS) // 100) == "date"


def test_what_the_inputs_explain_makes_no_series():
    assert time(WALK + X[::-1] / 10, date=19000 + np.arange(ROWS), cause=WALK) is None
    assert time(WALK, date=19000 + np.arange(ROWS), cause=WALK) is None  # the residuals are rounding


def test_a_trend_makes_a_series_only_of_regular_times():
    born, model_year = RNG.integers(10_000, size=ROWS), 1970 + RNG.integers(13, size=ROWS)
    assert time(np.arange(ROWS) / 20 + NOISE, date=19000 + np.arange(ROWS)) == "date"
    assert time(born / 1000 + NOISE, date=born) is None and time(model_year + NOISE, year=model_year) is None


def test_an_hour_or_a_length_of_time_orders_no_series():
    hour, survived = np.arange(ROWS) % 24, RNG.exponential(size=ROWS)
    assert time(5 * np.sin(hour) + NOISE, hour=hour) is None and time(5 * np.sin(hour) + NOISE, date=hour / 24) is None
    assert time(5 * np.sin(5 * survived) + NOISE, time=survived) is None


def test_an_encoded_frame_gives_its_columns_back():
    frame = pd.DataFrame({"firm": [f"F{i}" for i in UNIT], "when": pd.to_datetime(100 + OCCASION, unit="D"), "x": X})
    encoder = Encoder.learn(frame)
    columns = structure.columns_of(encoder, encoder.matrix(frame))
    assert structure.find_panel(columns, BY_UNIT) == Panel("firm", "when", ())
