"""The command groups a panel by its unit and splits a series in time order, unasked."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from jaxbv.cli import dataset, parser

ROWS = 120
RNG = np.random.default_rng(0)
UNIT, YEAR = np.divmod(np.arange(ROWS), 10)
X, NOISE = RNG.normal(size=(2, ROWS))
PANEL = pd.DataFrame({"plant": 300 + UNIT**2, "year": 2000 + YEAR, "x": X, "y": 3 * RNG.normal(size=12)[UNIT] + NOISE})
SERIES = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=ROWS), "x": X, "y": X + np.cumsum(NOISE)})
LINE = ("--degrees", "1", "--lams", "0", "--json")


@pytest.fixture
def write(tmp_path):
    def write(frame):
        frame.sample(frac=1, random_state=0).to_csv(tmp_path / "data.csv", index=False)
        return str(tmp_path / "data.csv")

    return write


@pytest.fixture
def load(write):
    return lambda frame, *options: dataset.load(parser.build().parse_args(["diagnose", write(frame), *options]))


def split_by(data):
    return data.summary()["groups"], data.summary()["time"]


def said(data, words):
    return any(words in note for note in data.notes)


def test_a_panels_error_is_for_new_units(command, write):
    _, out, err = command("sweep", write(PANEL), "--cv", "12", *LINE)
    found = json.loads(out)
    assert (found["groups"], found["time"], found["features"]) == (["plant"], None, ["year", "x"])
    assert "errors are for new units" in err and "--time year" in err and "--groups none" in err
    held_out = cross_val_predict(
        LinearRegression(), PANEL[["year", "x"]], PANEL["y"], groups=UNIT, cv=LeaveOneGroupOut()
    )
    assert found["best"]["val_error"] == pytest.approx(np.mean((PANEL["y"] - held_out) ** 2) / 2)


@pytest.mark.parametrize(
    ("options", "time"), [(("--groups", "none"), None), (("--time", "year"), "year"), (("--cv", "loo"), None)]
)
def test_a_unit_that_does_not_group_the_rows_is_a_category(load, options, time):
    data = load(PANEL, *options)
    assert split_by(data) == ([], time) and data.chosen.features == ["plant", "year", "x"]
    assert data.rows["plant"].dtype == "category"


def test_a_unit_with_too_few_rows_for_a_category_is_left_out(load):
    data = load(
        PANEL.assign(
            plant=np.arange(ROWS) // 2 + np.arange(ROWS) // 100 * (np.arange(ROWS) % 2) * 99, year=np.arange(ROWS) % 2
        ),
        "--groups",
        "none",
    )
    assert data.chosen.features == ["year", "x"] and said(data, "'plant' (units")


def test_a_unit_named_as_an_input_is_one_with_a_notice(load):
    data = load(PANEL, "--features", "plant,x")
    assert split_by(data) == ([], None) and said(data, "units that the model has seen") and said(data, "--categories")


def test_a_units_other_names_are_no_inputs(load):
    data = load(PANEL.assign(plant=[f"P{i}" for i in UNIT], code=UNIT + 1), "--target", "y", "--time", "none")
    assert split_by(data) == (["plant"], None) and data.chosen.features == ["year", "x"] and said(data, "'code'")


def test_the_structure_overrules_a_name(load):
    sizes = [2] * 35 + [25] * 2
    purchases = {"home": np.repeat(np.arange(37), sizes), "id": np.concatenate([np.arange(size) + 1 for size in sizes])}
    assert split_by(load(pd.DataFrame(purchases | {"x": X, "y": NOISE}))) == (["home"], None)


def test_a_series_is_tested_on_its_last_rows_and_its_date_is_an_input(load):
    data = load(SERIES)
    rest, test = data.hold_out()
    assert split_by(data) == ([], "day") and said(data, "--time none") and rest["day"].max() < test["day"].min()
    arguments = data.arguments(rest)
    assert arguments["cv"] == "time" and list(arguments["X"]) == ["day", "day (weekday)", "x"]


@pytest.mark.parametrize("options", [("--time", "none"), ("--cv", "loo")])
def test_an_option_keeps_a_series_unordered(load, options):
    data = load(SERIES, *options)
    assert split_by(data) == ([], None) and not data.ordered and data.chosen.features == ["day", "x"]


@pytest.mark.parametrize("options", [("--exclude", "day"), ("--features", "x")])
def test_a_date_that_is_no_input_still_orders_the_rows(load, options):
    data = load(SERIES, *options)
    assert split_by(data) == ([], "day") and data.chosen.features == ["x"]


def test_dates_alone_make_no_series(load):
    assert split_by(load(SERIES.assign(y=X + NOISE))) == ([], None)


def test_a_row_without_its_time_is_kept_for_training(load):
    data = load(SERIES.assign(day=SERIES["day"].mask(np.arange(ROWS) % 12 == 11)))
    assert data.time == "day" and len(data.rows) == ROWS and data.hold_out()[1]["day"].notna().all()


def test_a_class_that_comes_late_keeps_the_folds_random(load):
    data = load(SERIES.assign(y=np.where(np.arange(ROWS) < 80, "calm", "storm")))
    assert data.time is None and said(data, "the early rows lack the class 'storm'")


def test_serial_dates_are_dates_in_a_training_file_too(load):
    data = load(SERIES.drop(columns="day").assign(date=45292 + np.arange(ROWS)), "--target", "y")
    assert data.time == "date" and data.rows["date"].tolist() == SERIES["day"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options", "time"),
    [
        ("messy/cta_boardings.csv", ("--exclude", "bus,rail_boardings"), "service_date"),
        ("textbook/Auto.csv", ("--target", "mpg"), None),
        ("real/Concrete_Data.xls", (), None),
        ("real/airfoil_self_noise.dat", (), None),
        ("real/ENB2012_data.xlsx", (), None),
        ("messy/ames_train.csv", (), None),
        ("messy/titanic_train.csv", ("--target", "Survived"), None),
    ],
)
def test_of_the_public_tables_only_the_daily_one_is_ordered(data, file, options, time):
    assert split_by(dataset.load(parser.build().parse_args(["diagnose", str(data / file), *options]))) == ([], time)
