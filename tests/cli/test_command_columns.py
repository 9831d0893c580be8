"""What the command makes of gaps, codes for them, categories, dates and a skewed target."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

import jaxbv
from jaxbv.cli import dataset, log_target, parser

ROWS = 200
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, ROWS)).round(3)
LINE = ("--degrees", "1", "--lams", "0", "--json")


@pytest.fixture
def write(tmp_path):
    def write(**columns):
        y = columns.pop("y", X + NOISE)
        pd.DataFrame({"x": X, **columns, "y": y}).to_csv(tmp_path / "data.csv", index=False)
        return str(tmp_path / "data.csv")

    return write


@pytest.fixture
def load(write):
    def load(*options, **columns):
        typed = parser.with_codes_attached(["diagnose", write(**columns), *options])
        return dataset.load(parser.build().parse_args(typed))

    return load


def with_first(count, value, values=NOISE):
    return [value] * count + list(values[count:])


def said(data, words):
    return any(words in note for note in data.notes)


@pytest.mark.parametrize(
    ("gaps", "options", "rows"),
    [(9, (), 191), (10, (), 200), (150, (), 200), (9, ("--missing", "fill"), 200), (150, ("--missing", "drop"), 50)],
)
def test_few_incomplete_rows_are_dropped_and_more_are_filled(load, gaps, options, rows):
    data = load(*options, z=with_first(gaps, np.nan))
    assert len(data.rows) == rows and said(data, f"'z' ({gaps})")
    assert data.arguments(data.rows)["missing"] == ("fill" if rows == ROWS else "error")


def test_rows_without_a_target_go_first_and_a_weight_is_never_filled(load):
    data = load(z=with_first(123, np.nan), y=with_first(120, np.nan))
    assert len(data.rows) == 77 and said(data, "Dropped 120 of 200") and said(data, "Dropped 3 of 80")
    assert len(load("--weights", "w", "--missing", "fill", w=with_first(30, np.nan, np.ones(ROWS))).rows) == 170


def test_filling_equals_the_library(command, write):
    columns = {"z": with_first(30, np.nan), "town": ["Ayr", "Bath", None, "Cork"] * 50}
    found = json.loads(command("sweep", write(**columns), *LINE)[1])["best"]["val_error"]
    expected = jaxbv.sweep(pd.DataFrame({"x": X, **columns}), X + NOISE, degrees=[1], lams=[0], missing="fill")
    assert found == pytest.approx(expected.best().val_error)


@pytest.mark.parametrize(
    ("code", "rest"),
    [
        (-999, 30 * NOISE),
        (-200, 10 * NOISE),
        (-99.9, NOISE),
        (-9999, 1e5 * abs(NOISE)),
        (-1, 2000 + np.arange(ROWS) % 20),
    ],
)
def test_a_code_is_a_gap(load, code, rest):
    data = load(z=with_first(20, code, rest))
    assert data.rows["z"].isna().sum() == 20 and said(data, f"{code} in 'z' (20)")
    assert load("--na-values", "none", z=with_first(20, code, rest)).rows["z"].min() == code


@pytest.mark.parametrize(
    "values",
    [
        with_first(1, -999),  # not repeated
        with_first(20, -437),  # not round
        with_first(20, -200, 60 * NOISE),  # not far
        with_first(20, -999, 250 * NOISE),
        with_first(20, -1, np.arange(ROWS) + 1),
        with_first(20, -1, NOISE / 100),  # a total loss
        with_first(100, 0, 1000 + NOISE),
        with_first(20, 99999),
        [-80, -20, 4, 25] * 50,
        [-1000, -100, -10, -1] * 50,
    ],
)
def test_a_real_value_is_never_lost(load, values):
    assert load(z=values).rows["z"].tolist() == list(values)


def test_a_code_that_is_plain_in_one_column_counts_where_it_cannot_be_a_value(load):
    wide, balance = with_first(20, -200, 500 * abs(NOISE)), with_first(20, -200, 500 * NOISE)
    data = load(plain=with_first(20, -200), wide=wide, balance=balance, two=[-999, -99] * 10 + list(NOISE[20:]))
    assert data.rows[["plain", "wide", "balance", "two"]].isna().sum().tolist() == [20, 20, 0, 20]


def test_a_high_heap_in_the_target_stops_the_command(command, write, load):
    y = with_first(6, 999)
    code, out, err = command("sweep", write(y=y), *LINE)
    assert (code, out) == (2, "") and "999 in 'y' (6)" in err and "--na-values 999" in err
    assert len(load("--na-values", "999", y=y).rows) == 194 and len(load("--na-values", "none", y=y).rows) == 200


def test_named_codes_replace_those_that_would_be_found(load):
    columns = {"a": with_first(20, -7), "b": with_first(80, "Refused"), "c": with_first(20, -999)}
    data = load("--na-values", "-7,-8,refused", **columns)
    assert data.rows[list(columns)].isna().sum().tolist() == [20, 80, 0] and said(data, "-999 in 'c' (20)")


def test_exclude_and_categories(load):
    data = load("--exclude", "Z", "--categories", "grade", z=NOISE, grade=[1, 2, 3, 10] * 50)
    assert data.chosen.features == ["x", "grade"] and set(data.rows["grade"]) == {"1", "2", "3", "10"}
    for options, cause in (
        (("--exclude", "y", "--target", "y"), "is the target"),
        (("--categories", "y"), "--loss logistic"),
        (("--categories", "x"), "Categories must repeat"),
        (("--exclude", "x", "--features", "x"), "leaves none"),
    ):
        with pytest.raises(ValueError, match=cause):
            load(*options)


def test_numbers_that_are_labels(load):
    data = load(branch=["007", "120"] * 100, PostCode=[10115, 80331] * 100, zipper=[10115, 80331] * 100)
    assert set(data.rows["branch"]) == {"007", "120"} and set(data.rows["PostCode"]) == {"10115", "80331"}
    assert data.rows["zipper"].dtype.kind == "i"


def test_a_quarter_of_text_makes_no_column_of_numbers(load):
    tickets = [f"PC {i}" if i % 4 == 0 else 1000 + 7 * i for i in range(ROWS)]
    data = load(ticket=tickets, z=with_first(4, "broken"))
    assert data.chosen.features == ["x", "z"] and said(data, "'ticket' (numbers mixed with text")
    with pytest.raises(ValueError, match="--na-values"):
        load("--target", "y", y=with_first(60, "unknown"))


def test_rare_values_are_kept(load):
    data = load(town=[f"T{i % 10}" if i < 120 else f"rare{i}" for i in range(ROWS)])
    assert data.rows["town"].value_counts().to_dict() == {f"rare{i}": 1 for i in range(120, ROWS)} | {
        f"T{i}": 12 for i in range(10)
    }
    assert said(data, "'town' has 90 categories")


def test_identifiers_that_cross_are_categories_and_nested_ones_group_the_rows(load):
    users, films = np.random.default_rng(0).integers(30, size=(2, ROWS))
    for options in ((), ("--features", "userId,movieId")):
        data = load(*options, userId=users, movieId=films)
        assert not data.grouped_by and said(data, "cross, so each is a category")
        assert all(data.rows[name].dtype == "category" for name in ("userId", "movieId"))
    assert load(userId=users, sessionId=2 * users + films % 2).grouped_by == ["userId"]


@pytest.mark.parametrize(
    ("step", "parts"),
    [("5min", []), ("30min", ["hour"]), ("5h", ["weekday", "hour"]), ("2D", ["month", "weekday"]), ("MS", ["month"])],
)
def test_a_date_gives_the_parts_that_its_rows_span(load, step, parts):
    data = load("--features", "when", when=pd.date_range("2024-01-01", periods=ROWS, freq=step))
    assert list(data.pair(data.rows)[0]) == ["when", *(f"when ({part})" for part in parts)]
    assert data.summary()["features"] == ["when"]


def test_weekdays_are_in_the_calendars_order(load):
    data = load("--features", "when", when=pd.bdate_range("2024-01-03", periods=ROWS))
    assert list(data.rows["when (weekday)"].cat.categories) == ["Mon", "Tue", "Wed", "Thu", "Fri"]


def test_a_time_of_day_does_not_depend_on_todays_date(load):
    assert load("--features", "at", at=["06:00", "18:30"] * 100).rows["at"].max() == pd.Timestamp("1970-01-01 18:30")


def test_rows_of_several_time_zones_are_ordered_by_their_instants(load):
    instants = pd.date_range("2024-01-01", periods=ROWS, freq="h", tz="UTC")
    written = [
        when.tz_convert(datetime.timezone(datetime.timedelta(hours=9 * (i % 2)))) for i, when in enumerate(instants)
    ]
    data = load("--time", "when", when=[when.isoformat() for when in written])
    assert data.rows.index.is_monotonic_increasing and data.rows["when"].dt.hour.tolist()[:2] == [0, 10]


def test_a_mix_of_date_cells_and_text_is_named(load):
    with pytest.raises(ValueError, match="cannot be put in time order: .* mix of date cells and text"):
        load("--time", "day", day=["2024-02-01", "13/01/2024"] * 100)


def test_a_target_of_durations_is_in_hours(load):
    data = load(y=[f"{i}:30:00" for i in range(ROWS)])
    assert data.rows["y"].tolist() == [i + 0.5 for i in range(ROWS)] and said(data, "in hours")


def test_the_notes_hold_every_list_whole(load, capsys):
    many = {f"c{j}": RNG.normal(size=ROWS) for j in range(20)} | {f"same{j}": 1 for j in range(20)}
    data = load(**many, y=[np.nan if i % 10 == 0 or i < 4 else i + 0.5 for i in range(ROWS)])
    terminal = capsys.readouterr().err
    assert "and 9 more" in terminal and "'same19' (constant)" in terminal
    assert said(data, "'c19'") and said(data, "rows 2–5, 12, ") and said(data, ", 192.") and not said(data, " more")


def test_a_logarithm_is_suggested_only_where_it_helps(load):
    assert said(load(y=np.exp(X + NOISE / 10)), "--log-target")
    assert not said(load(z=np.exp(2 * NOISE), y=5 + X + np.exp(2 * NOISE)), "--log-target")


def test_log_target_equals_the_library_and_needs_a_positive_target(command, write):
    found = json.loads(command("sweep", write(y=np.exp(X + NOISE)), "--log-target", *LINE)[1])
    expected = jaxbv.sweep(X, X + NOISE, degrees=[1], lams=[0]).best().val_error
    assert found["best"]["val_error"] == pytest.approx(expected) and found["log_target"]
    for y, cause in ((with_first(1, 0, np.exp(X)), "0 or less in row 2"), (["a", "b"] * 100, "classes")):
        code, _, err = command("sweep", write(y=y), "--log-target", *LINE)
        assert code == 2 and cause in err


@pytest.mark.parametrize(("factor", "words"), [(1.13, "about 13%"), (3, "a factor of about 3.")])
def test_an_error_of_the_logarithm_is_told_as_a_miss(factor, words):
    assert words in log_target.explanation("price", np.log(factor) ** 2 / 2)
