"""What databases, SAS, Stata, surveys and spreadsheets write, through `read_table`, the command and its models."""

import csv
import datetime
import io
import json
import lzma
import pickle
import struct
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import jaxbv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 60
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, ROWS)).round(2)
DAYS = pd.Series(pd.date_range("2022-01-03", periods=ROWS))
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).dt.days
KEYS = [str(910_000_000_000_000_000 + k) for k in range(4)]
ANSWERS = ["1", "2", "3", "1,2", "1,3", "2,3"]
POWERS = 60 + 2.5 * RNG.permutation(ROWS)
STORED = Path(__file__).parent / "stored"


@pytest.fixture
def write(tmp_path):
    def write(columns, name="data.csv"):
        frame, path = pd.DataFrame(columns), tmp_path / name
        {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[path.suffix](path, index=False)
        return path

    return write


@pytest.fixture
def swept(command):
    """What the command says of a line on this file."""

    def swept(path, *options):
        code, out, err = command("sweep", path, "--degrees", "1", "--lams", "0", "--json", *options)
        assert code == 0, err
        return json.loads(out)

    return swept


def error_of_a_line(inputs, y):
    return np.mean((y - cross_val_predict(LinearRegression(), inputs, y, cv=LeaveOneOut())) ** 2) / 2


def said(found, words):
    return any(words in note for note in found["notes"])


def column(write, cells, name="a", file="data.csv"):
    return jaxbv.read_table(write({name: cells, "y": np.arange(len(cells)) ** 2 + 0.5}, file))[name]


@pytest.mark.parametrize(
    ("name", "labels", "file"),
    [
        ("shop_id", KEYS, "data.csv"),
        ("account", KEYS, "data.csv"),
        ("account", list(map(int, KEYS)), "data.parquet"),
        ("card", [f"894{key}" for key in KEYS], "data.csv"),
        ("channels", ANSWERS, "data.csv"),
        ("channels", ANSWERS, "data.xlsx"),
    ],
)
def test_long_keys_and_several_answers_are_labels(write, swept, name, labels, file):
    which = np.arange(ROWS) % len(labels)
    y = 10 * np.sin(3 * which) + NOISE
    found = swept(write({name: [labels[k] for k in which], "y": y}, file), "--cv", "loo")
    assert found["best"]["val_error"] == pytest.approx(error_of_a_line(np.eye(len(labels))[which][:, 1:], y))


@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_long_keys_keep_their_digits_beside_a_gap(write, file):
    keys = column(write, pd.array([*map(int, KEYS * 3), None], "Int64"), file=file)
    assert list(keys[:-1]) == KEYS * 3 and pd.isna(keys.iloc[-1])


def test_long_amounts_stay_numbers(write):
    nanoseconds = DAYS.dt.as_unit("ns").astype("int64") + 1
    assert list(column(write, nanoseconds)) == list(nanoseconds)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(["3,5", "4", "4,5", "5", "2,5"], [3.5, 4, 4.5, 5, 2.5]), (["1,2", "2,2", "1,3", "3"], [1.2, 2.2, 1.3, 3])],
)
def test_decimal_commas_stay_numbers(write, cells, numbers):
    assert list(column(write, cells * 5)) == numbers * 5


def test_a_comma_that_could_be_either_is_pointed_out_and_an_option_settles_it(read):
    with pytest.warns(UserWarning, match="could separate two answers"):
        read('a,y\n"1,2",3\n1,4\n2,6\n')
    text = "a;y\n" + "".join(f"{cell};{y}\n" for y, cell in enumerate(ANSWERS * 3))
    assert list(read(text)["a"]) == ANSWERS * 3 and read(text, decimal="comma")["a"][3] == 1.2


def test_answers_do_not_make_the_comma_the_decimal_mark(read):
    text = "a,y\n" + "".join(f'"{cell}",1.{100 + y}\n' for y, cell in enumerate(ANSWERS * 3))
    assert read(text)["y"][0] == 1.1


@pytest.mark.parametrize(
    ("form", "nones"),
    [
        ("%Y-%m-%d", ["9999-12-31"]),
        ("%Y-%m-%d", ["1753-01-01", "0001-01-01", "0000-00-00", "4712-12-31"]),
        ("%Y-%m-%d %H:%M:%S", ["1899-12-30 00:00:00", "1900-01-01 00:00:00", "9999-12-31 23:59:59"]),
        ("%m/%d/%Y", ["12/31/2099"]),
        ("%d%b%Y", ["31DEC9999"]),
        ("%Y%m%d", ["99991231", "00000000", "17530101"]),
    ],
)
def test_a_date_that_stands_for_none_is_missing(write, form, nones):
    with pytest.warns(UserWarning, match="taken as missing"):
        dates = column(write, [*DAYS.dt.strftime(form), *nones])
    assert list(dates[:ROWS]) == list(DAYS) and dates[ROWS:].isna().all()


@pytest.mark.parametrize("years", [range(1700, 2020), [*range(1500, 2000, 100), 1950, 1960], [1753]])
def test_old_dates_among_their_like_are_dates(write, years):
    assert list(column(write, [f"{year}-01-01" for year in years]).dt.year) == list(years)


def test_the_command_fits_no_such_date_unless_told_to(write, swept):
    age = np.arange(ROWS) % 5  # days, too few for a weekday
    dates, y = DAYS[age].dt.strftime("%Y-%m-%d"), 3 * age + NOISE
    path = write({"installed": [*dates, "9999-12-31"], "y": [*y, 0]})
    found = swept(path, "--cv", "loo")
    assert found["best"]["val_error"] == pytest.approx(error_of_a_line(age[:, None], y)) and said(found, "9999-12-31")
    assert swept(path, "--cv", "loo", "--na-values", "none")["rows"] == ROWS + 1


@pytest.mark.parametrize("form", ["%d%b%Y:%H:%M:%S", "%d%b%y:%H:%M", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "serial"])
def test_a_series_is_the_same_however_its_dates_are_written(write, swept, form):
    rest = {"x": X, "y": X + np.cumsum(NOISE)}
    expected = swept(write({"sold": DAYS} | rest))
    path = write({"sold": SERIALS if form == "serial" else DAYS.dt.strftime(form).str.upper()} | rest)
    found = swept(path, *["--time", "sold"] * (form == "serial"))
    assert found["time"] == "sold" and found["best"] == expected["best"]
    assert list(jaxbv.read_table(path)["sold"]) == list(SERIALS if form == "serial" else DAYS)


def test_serial_dates_may_have_a_time_of_day(write, swept):
    found = swept(write({"date": 29_000 + np.arange(ROWS) / 4, "y": np.cumsum(NOISE)}))
    assert found["time"] == "date" and said(found, "spreadsheet's dates") and said(found, "weekday, hour")


def test_numbers_that_could_be_serial_dates_stay_amounts_with_a_notice(write, swept):
    found = swept(write({"pay": SERIALS, "y": SERIALS + NOISE}), "--cv", "loo")
    assert found["best"]["val_error"] == pytest.approx(error_of_a_line(np.c_[SERIALS], SERIALS + NOISE))
    assert said(found, "'pay' are taken as amounts. If they are a spreadsheet's dates")


def test_months_as_digits(write):
    months = pd.date_range("2021-06-01", periods=14, freq="MS")
    assert list(column(write, months.strftime("%Y%m"))) == list(months)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("order_id", range(20220101, 20220129)),
        ("people", range(20220101, 20220161)),
        ("people", [20220101, 20220315]),
        ("week", range(202201, 202253)),
    ],
)
def test_other_digits_are_no_dates(write, name, numbers):
    assert list(column(write, list(numbers), name)) == list(numbers)


@pytest.mark.parametrize(
    ("name", "values"),
    [("pay", 40_000 + 100 * np.arange(ROWS)), ("pay", 30_001 + 499 * np.arange(ROWS)), ("zip", SERIALS)],
)
def test_amounts_and_codes_are_no_serial_dates(write, swept, name, values):
    found = swept(write({name: values, "x": X, "y": SERIALS}))
    assert found["time"] is None and not said(found, "spreadsheet's dates")


def test_a_databases_null_is_missing(read):
    frame = read("a,b,y\n" + "\\N,red,1\n2.5,\\N,2\n" * 3)
    assert frame["a"].dtype == float and frame.isna().sum().tolist() == [3, 3, 0]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata(read, version):
    frame = pd.DataFrame({"day": DAYS[:3], "x": [0.5, np.nan, 2], "town": pd.Categorical(["Ayr", None, "Zürich"])})
    content = io.BytesIO()
    frame.to_stata(content, write_index=False, convert_dates={"day": "td"}, version=version)
    found = read(content.getvalue(), "data.dta")
    assert found.to_csv() == frame.to_csv() and [kind.kind for kind in found.dtypes] == ["M", "f", "O"]
    with pytest.raises(ValueError, match="Stata file cannot be opened"):
        read(content.getvalue()[:200], "data.dta")


def test_stata_labels_that_repeat_give_way_to_their_numbers(read):
    content = io.BytesIO()
    pd.DataFrame({"q": [1, 2, 3]}).to_stata(content, write_index=False, value_labels={"q": {1: "a", 2: "a", 3: "b"}})
    with pytest.warns(UserWarning, match="share a label"):
        assert list(read(content.getvalue())["q"]) == [1, 2, 3]


def sas_transport(formats, rows):
    """Version 5, with whole numbers below 65,536 in IBM's floating point."""

    def header(kind, numbers="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{numbers}".encode()

    def field(place, name, form):
        return struct.pack(
            ">hhhh8s40s8s20xl52x", 1, 0, 8, place + 1, f"{name:8}".encode(), b"", f"{form:8}".encode(), 8 * place
        )

    stamp = "03JAN22:00:00:00"
    cards = [
        header("LIBRARY"),
        f"{'SAS     SAS     SASLIB':64}{stamp}".encode(),
        stamp.encode(),
        header("MEMBER", "000000000000000001600000000140"),
        header("DSCRPTR"),
        f"{'SAS     DATA    SASDATA':64}{stamp}".encode(),
        stamp.encode(),
        header("NAMESTR", f"000000{len(formats):04}{'0' * 20}"),
        b"".join(field(place, *named) for place, named in enumerate(formats.items())),
        header("OBS"),
        b"".join(struct.pack(">BH5x", 0x44 if value else 0, value) for row in rows for value in row),
    ]
    return b"".join(card + b" " * (-len(card) % 80) for card in cards)


def test_sas_transport_keeps_its_zeros_and_dates(read):
    frame = read(sas_transport({"day": "DATE", "y": ""}, [(22648, 0), (22649, 5000)]), "data.xpt")
    assert frame.to_dict("list") == {"day": list(DAYS[:2]), "y": [0, 5000]}


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(pd.DataFrame({"x": X})),
        lzma.compress(pd.DataFrame({"x": X}).to_csv().encode()),
        b"%PDF-1.4\n1 0 obj\nstream\n" + RNG.bytes(500),
        b"$FL2@(#) SPSS DATA FILE" + struct.pack("<5i", 2, 3, 1, 0, ROWS) + X.tobytes(),
    ],
    ids=["pickle", "xz", "pdf", "spss"],
)
def test_any_other_binary_file_is_refused_as_such(command, tmp_path, content):
    (tmp_path / "data.csv").write_bytes(content)
    code, _, err = command("diagnose", tmp_path / "data.csv")
    assert code == 2 and "is binary" in err and "--encoding" not in err


def test_half_converted_dates_stop_the_command_until_the_split_is_settled(command, write, swept):
    days = [datetime.datetime(2022, day.day, day.month) if day.day < 13 else f"{day:%d/%m/%Y}" for day in DAYS]
    path = write({"day": days, "x": X, "y": np.cumsum(NOISE)}, "data.xlsx")
    for options in ((), ("--time", "day")):
        code, _, err = command("diagnose", path, *options)
        assert code == 2 and "'day' cannot be put in time order" in err and "swaps day and month" in err
    for options in (("--ordered",), ("--time", "none"), ("--exclude", "day")):
        assert swept(path, *options)["features"] == ["x"]
    with pytest.warns(UserWarning, match="swaps day and month"):
        jaxbv.read_table(path)


def test_hidden_rows_are_fitted_and_counted(write, swept):
    path = write({"x": X, "y": NOISE}, "data.xlsx")
    book = openpyxl.load_workbook(path)
    book.active.column_dimensions["A"].hidden = True
    for row in (5, 9, ROWS + 20):  # the last is empty
        book.active.row_dimensions[row].hidden = True
    book.save(path)
    found = swept(path)
    assert found["rows"] == ROWS and said(found, "2 hidden rows with the rest: rows 5, 9.")
    with pytest.warns(UserWarning, match="2 hidden rows"):
        jaxbv.read_table(path)


@pytest.mark.parametrize("form", ["{} bhp", "{}kg", "{} km/h", "{}\xa0m²", "{} sq ft", "{} °C", "${} pcm"])
def test_numbers_with_one_unit_are_numbers(write, form):
    assert list(column(write, list(map(form.format, POWERS)))) == list(POWERS)


def test_a_rare_second_unit_is_a_stray_word_but_a_plural_is_none(write):
    cells = [f"{n} years" for n in range(2, 40)] + ["1 Year", "0", "6 months", "7"]
    with pytest.warns(UserWarning, match="'6 months', '7' in rows 42, 43"):
        np.testing.assert_array_equal(column(write, cells), [*range(2, 40), 1, 0, np.nan, np.nan])


def test_a_unit_follows_the_files_decimal_mark(read):
    rows = "".join(f"1.{200 + n} cc;{n},5\n" for n in range(20))
    assert list(read("engine;y\n" + rows)["engine"]) == list(range(1200, 1220))


def test_numbers_with_a_unit_show_the_files_decimal_mark(read):
    rows = "".join(f"1.{200 + n};{n},5 kg\n" for n in range(20))
    assert list(read("engine;weight\n" + rows)["engine"]) == list(range(1200, 1220))


@pytest.mark.parametrize(
    "cells",
    [
        ["36 months", "60 months"] * 10,
        [f"{n}{seat}" for n in range(1, 20) for seat in "ABC"],
        ["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 21))],
        [f"{n} {unit}" for n in range(1, 20) for unit in ("GB", "GB", "TB")],
    ],
)
def test_labels_that_start_with_a_number_stay_text(write, cells):
    assert list(column(write, cells)) == cells


def exported(rows):
    """A table with each of these conventions, and the y that a line gives exactly."""
    at = np.arange(rows)
    age, is_known = at * 7 % 30, at % 8 > 0
    power, shop, channel = 60 + 2.5 * (at * 11 % 37), at % 4, at // 4 % 6
    day = pd.Series(pd.Timestamp("2022-01-03") + pd.to_timedelta(age, "D"))
    cells = {
        "account": [KEYS[k] for k in shop],
        "channels": [ANSWERS[k] for k in channel],
        "power": [f"{value} bhp" for value in power],
        "sold": day.dt.strftime("%Y%m%d"),
        "seen": day[at * 13 % rows].dt.strftime("%d%b%Y:%H:%M:%S").to_numpy(),
        "ends": np.where(is_known, day[at * 17 % rows].dt.strftime("%Y-%m-%d"), "9999-12-31"),
        "income": np.where(at % 3 > 0, (at % 19 + 0.125).astype(str), "\\N"),
    }
    return pd.DataFrame(cells), power + age + 20 * shop**2 + 15 * np.array([0, 3, 1, 5, 2, 4])[channel] + 9 * is_known


def predictions(command, model, path):
    code, _, err = command("predict", model, path, "--predictions", path.with_name("out.csv"))
    assert code == 0, err
    return pd.read_csv(path.with_name("out.csv")).iloc[:, -1].to_numpy()


@pytest.mark.slow
def test_new_rows_are_read_as_the_training_file_was_however_few(command, write, tmp_path):
    cells, y = exported(240)
    training, new, saved = (
        write(cells.assign(y=[f"{value} kg" for value in y])),
        write(cells, "new.csv"),
        tmp_path / "m",
    )
    assert (
        command("diagnose", training, "--time", "none", "--groups", "none", "--predict", new, "--save", saved)[0] == 0
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "new-predictions.csv")["predicted y"], y, atol=0.05)

    model = jaxbv.load(saved)
    for rows in (slice(None), slice(0, 1), slice(13, 14), slice(16, 19)):
        path = write(cells[rows], "new.csv")
        np.testing.assert_allclose(predictions(command, saved, path), y[rows], atol=0.05)
        for frame in (jaxbv.read_table(path), pd.read_csv(path)):
            np.testing.assert_allclose(model.predict(frame), y[rows], atol=0.05)
    assert model.error(cells, pd.read_csv(training)["y"]) < 1e-3

    for name, cell, words in [("account", KEYS[0][:-1] + "7", "unlike any"), ("power", "55 kW", "taken as missing")]:
        with pytest.warns(UserWarning, match=f"'{name}' has '{cell}' in row 0: {words}"):
            model.predict(cells[1:2].assign(**{name: cell}))


def test_the_command_predicts_with_a_model_fitted_on_what_read_table_gave(command, write, tmp_path):
    cells, y = exported(240)
    jaxbv.fit(jaxbv.read_table(write(cells)), y, missing="fill").save(tmp_path / "m")
    found = predictions(command, tmp_path / "m", write(cells[15:18], "new.csv"))
    np.testing.assert_allclose(found, y[15:18], atol=1e-3)


def test_a_model_stored_by_0_3_0_predicts_as_it_did(command, write):
    """It took powers, stamps and incomes for categories, and 4,5, 20220103 and 9999-12-31 at their face."""
    expected = json.loads((STORED / "exports-0.3.0.json").read_text())
    path = write(exported(240)[0][: len(expected)], "new.csv")
    np.testing.assert_allclose(predictions(command, STORED / "exports-0.3.0.jaxbv", path), expected)
    model = jaxbv.load(STORED / "exports-0.3.0.jaxbv")
    np.testing.assert_allclose(model.predict(pd.read_csv(path)), expected)
    frame = jaxbv.read_table(path).assign(ends=pd.read_csv(path)["ends"])  # which read_table empties
    np.testing.assert_allclose(model.predict(frame), expected)


@pytest.mark.parametrize("file", ["new.csv", "new.parquet"])
def test_no_control_character_reaches_the_predictions(command, write, tmp_path, file):
    red, labels = "\x1b[31m", np.where(X + NOISE > 0, "\x1b]0;up\x07", "down\x9b2J")
    jaxbv.fit(pd.DataFrame({f"x{red}": X}), pd.Series(labels, name=f"y{red}")).save(tmp_path / "m")
    kept = "two\nlines\t👩\u200d🎨\xa0"
    path = write({f"x{red}": [-3, 3], "note": pd.Categorical([f"{red}red\x08", kept])}, file)
    for _ in range(2):  # the second run knows the first one's file
        assert command("predict", tmp_path / "m", path)[0] == 0
    text = (tmp_path / "new-predictions.csv").read_text(encoding="utf-8")
    header, first, second = csv.reader(io.StringIO(text))
    assert not set(text) & set("\x1b\x07\x08\x9b") and header[-1] == r"predicted y\x1b[31m"
    assert (first[1], first[-1], second[1]) == (r"\x1b[31mred\x08", r"down\x9b2J", kept)
