"""What `--predict` and `jaxbv predict` read and write."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from chosen_line import line
from reference import in_new_process

import jaxbv
from jaxbv.cli import dataset, final_model, parser, predict

AREA = 1000.25 + 37.5 * np.arange(40)
HOUSES = pd.DataFrame({"area": AREA, "price": 2 * AREA})
SALES = pd.DataFrame({"sold": pd.date_range("2024-01-01", periods=40), "town": ["Ayr", "Bath"] * 20})
SALES = SALES.assign(area=AREA[np.arange(40) * 7 % 40], price=lambda sales: sales["area"] + np.arange(40))
BY_DATE = ("--features", "sold,town,area")


@pytest.fixture
def predicted(tmp_path):
    """The rows that a line writes for the new file, without the wait for a diagnosis."""

    def run(training, new, *options, name="new.csv"):
        (tmp_path / "old.csv").write_text(training, encoding="utf-8")
        if new is not None:
            (tmp_path / name).write_bytes(new.encode())
        arguments = ["diagnose", str(tmp_path / "old.csv"), "--predict", str(tmp_path / name), *options]
        given = parser.build().parse_args(arguments)
        data = dataset.load(given)
        final_model.deliver(data, line(data.target.loss.name), final_model.wanted(data))
        with open(tmp_path / "new-predictions.csv", newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return run


def test_cells_come_back_as_typed_and_are_read_with_the_training_marks(predicted, capsys):
    typed = [
        ["zip", "account ", "area", "note", "note", "", "day"],
        ["01234", "10000000000000000001", "1.200", " two\r\nlines", "-5", "NA", "13.01.2024"],
        ["00501", "10000000000000000002", "1.500", "YES", "(7)", "-", "14.01.2024"],
        ["00502", "10000000000000000003", "n/a", "yes", "+8%", "=1+1", ""],
    ]
    new = "".join("\t".join(f'"{cell}"' if "\n" in cell else cell for cell in row) + "\n" for row in typed)
    rows = predicted(HOUSES.to_csv(index=False, sep="\t", decimal=","), new)
    typed[3][5] = "'=1+1"
    assert [row[:-3] for row in rows] == typed and rows[0][-3:] == ["low price", "high price", "predicted price"]
    assert [float(row[-1]) for row in rows[1:]] == pytest.approx([2400, 3000, 2 * np.median(AREA)])
    assert "'1.200': read with a decimal comma" in capsys.readouterr().err


def test_a_new_file_that_shows_its_own_marks_keeps_them(predicted):
    rows = predicted(HOUSES.to_csv(index=False, sep=";", decimal=","), "area;tag\n1.200;a\n1500.5;b\n")
    assert [float(row[-1]) for row in rows[1:]] == pytest.approx([2.4, 3001], abs=1e-3)


@pytest.mark.parametrize(("form", "day"), [("%d/%m/%Y", 31), ("%m/%d/%Y", 1)])
def test_an_ambiguous_date_is_read_in_the_training_order(predicted, form, day):
    training = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40).strftime(form), "y": np.arange(40) + 0.5})
    rows = predicted(training.to_csv(index=False), "day,tag\n01/02/2024,a\n", "--features", "day")
    assert float(rows[1][-1]) == pytest.approx(day + 0.5, abs=1e-3)


@pytest.mark.parametrize("labels", [("0", "1"), ("-1", "+1"), ("00", "01"), ("FALSE", "TRUE")])
def test_labels_keep_their_spelling_and_come_last(predicted, labels):
    training = "x,y\n0.5,\n" + "".join(f"{i}.5,{labels[i >= 20 or i == 15]}\n" for i in range(40))
    header, *rows = predicted(training, "x,tag\n1,a\n,b\n39,c\n")
    assert header[2:] == [f"probability of {labels[0]}", f"probability of {labels[1]}", "predicted y"]
    assert [row[-1] for row in rows] == [labels[0], labels[1], labels[1]]


@pytest.mark.parametrize(
    ("name", "levels", "new"),
    [("region", ["EU", "NA"], "NA"), ("size", ["4+", "01"], "01"), ("ok", ["No", "Yes"], "TRUE")]
    + [("store_id", ["7", "1234567", "9"], "1234567.0")],
)
def test_a_few_new_rows_find_their_category(predicted, name, levels, new):
    training = f"{name},y\n" + "".join(f"{level},{10 * k + 0.5}\n" for k, level in enumerate(levels)) * 10
    assert float(predicted(training, f"{name},n\n{new},3\n")[1][-1]) == pytest.approx(10.5, abs=1e-3)


def test_workbooks_parquet_and_archives_keep_their_cells(predicted, tmp_path):
    new = pd.DataFrame({"area": [1.234, 1500], "account": pd.array([2**53 + 1, None], "Int64")})
    new[["area"]].to_excel(tmp_path / "new.xlsx", index=False)
    new.to_parquet(tmp_path / "new.parquet")
    (tmp_path / "new.csv.gz").write_bytes(gzip.compress(b"area,n\n1200.50,3\n"))
    training = HOUSES.to_csv(index=False)
    assert [row[0] for row in predicted(training, None, name="new.xlsx")] == ["area", "1.234", "1500"]
    assert [row[1] for row in predicted(training, None, name="new.parquet")] == ["account", str(2**53 + 1), ""]
    assert predicted(training, None, name="new.csv.gz")[1][0] == "1200.50"


def test_an_unnamed_output_replaces_only_earlier_predictions(predicted, command, tmp_path):
    predicted(HOUSES.to_csv(index=False), "area,n\n1200,3\n")
    written = tmp_path / "new-predictions.csv"
    predict.check_replaceable(written, ["area"])
    for mine in (b"my own notes\n", b"area,predicted price,checked\n1,2,yes\n", b"id,predicted price\n", b"\xff\0"):
        written.write_bytes(mine)
        code, _, err = command("diagnose", tmp_path / "old.csv", "--predict", tmp_path / "new.csv")
        assert code == 2 and "--predictions" in err and written.read_bytes() == mine


def test_a_saved_model_reads_a_file_as_its_own_was_read(predicted, command, tmp_path):
    rng = np.random.default_rng(0)
    days, size = pd.date_range("2023-01-01", periods=400), rng.uniform(1, 2, 400).round(2)
    town = [f"T{i % 20}" if i < 300 else "Rye" for i in range(400)]
    zips = np.array(["01107", "90210"])[rng.integers(2, size=400)]
    size[:40] = -999
    filled = np.where(size < 0, np.median(size[40:]), size)
    log_price = filled + (days.day_of_week == 5) + 2 * (zips == "01107") + 3 * (np.arange(400) >= 300) - (size < 0)
    training = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "size": size, "town": town, "zip": zips})
    training["price"] = np.exp(log_price)
    new = "zip;town;size;day\n1107;t3;1,500;02/03/2024\n90210;Rye;-999;04/03/2024\n90210;T1;big;05/03/2024\n"
    new += "90210;Oz;1,500;05/03/2024\n"
    options = ("--features", "day,size,town,zip", "--log-target", "--save", str(tmp_path / "model"))
    rows = predicted(training.to_csv(index=False, sep=";", decimal=","), new, *options)
    gap = np.median(size[40:]) - 1
    *known, in_no_town = [float(row[-1]) for row in rows[1:]]
    assert known == pytest.approx(np.exp([1.5 + 1 + 2, gap + 3, gap]), rel=1e-4)
    assert 1.5 < np.log(in_no_town) < 1.5 + 3

    code, out, err = command("predict", tmp_path / "model", tmp_path / "new.csv", "--predictions", tmp_path / "p.csv")
    assert (code, out) == (0, "") and "a gap that was filled: 2" in err and "a new or rare category: 1" in err
    assert (tmp_path / "p.csv").read_bytes() == (tmp_path / "new-predictions.csv").read_bytes()


@pytest.mark.parametrize("units", [",,-", ",,m2", "yyyy-mm-dd,,m2"])
def test_a_row_of_units_gets_no_prediction(predicted, capsys, units):
    rows = predicted(
        SALES.to_csv(index=False), f"sold,town,area\n{units}\n2024-01-11,Ayr,1000\n2024-01-01,Bath,\n", *BY_DATE
    )
    assert [row[0] for row in rows] == ["sold", "2024-01-11", "2024-01-01"] and "row 2" in capsys.readouterr().err
    assert float(rows[1][-1]) == pytest.approx(1010, abs=1e-2)


def test_a_first_row_with_any_value_is_data(predicted):
    assert len(predicted(HOUSES.to_csv(index=False), "area,tag\nn/a,first\n1200,second\n")) == 3


def test_a_spreadsheets_serial_dates_are_dates(predicted):
    rows = predicted(SALES.to_csv(index=False), "sold,town,area\n45302,Ayr,1000\n45292,Ayr,1000\n", *BY_DATE)
    assert [float(row[-1]) for row in rows[1:]] == pytest.approx([1010, 1000], abs=1e-2)  # 11 and 1 January 2024
    with pytest.raises(ValueError, match="must hold dates"):
        predicted(SALES.to_csv(index=False), "sold,town,area\n2024,Ayr,1000\n", *BY_DATE)


@pytest.mark.parametrize(("longest", "new"), [(40, "2:30:00"), (40, "32:30:00"), (20, "32:30:00")])
def test_durations_are_amounts_whether_or_not_they_pass_a_day(predicted, longest, new):
    training = "worked,bill\n" + "".join(f"{hours}:00:00,{10 * hours + 0.5}\n" for hours in range(1, longest))
    bill = float(predicted(training, f"worked,n\n{new},1\n")[1][-1])
    assert bill == pytest.approx(10 * int(new.split(":")[0]) + 5.5, abs=1e-2)


def test_a_limit_in_a_few_new_rows_is_a_number(predicted, capsys):
    rows = predicted(HOUSES.to_csv(index=False), "area,n\n<1200,1\n1500,2\n1600,3\n1700,4\n>2000,5\n")
    assert [float(row[-1]) for row in rows[1:]] == pytest.approx([1200, 3000, 3200, 3400, 4000], abs=1e-2)
    assert "missing" not in capsys.readouterr().err


def test_new_numbers_that_look_like_months_are_numbers(predicted):
    rows = predicted(HOUSES.to_csv(index=False), "area,n\n12.2022,1\n11.2021,2\n10.2019,3\n")
    assert [float(row[-1]) for row in rows[1:]] == pytest.approx([24.4044, 22.4042, 20.4038], abs=1e-3)


def test_a_value_far_outside_the_training_rows_is_named(predicted, capsys, tmp_path):
    new = "sold,town,area\n2024-03-01,Ayr,3100\n2024-01-05,Ayr,175000\n2042-01-05,Ayr,1200\n"
    assert len(predicted(SALES.to_csv(index=False), new, *BY_DATE, "--save", str(tmp_path / "model"))) == 4
    err = capsys.readouterr().err
    assert "'area' has '175000' in row 3: far outside the training rows, which lie between 1,000 and 3,000." in err
    assert "'sold' has '2042-01-05' in row 4: far outside" in err and "far outside the training rows: 2." in err
    stored = str(jaxbv.load(tmp_path / "model").preparation)
    assert not any(str(area) in stored for area in AREA)


def test_a_logged_model_predicts_in_the_targets_units_in_python_too(predicted, tmp_path):
    training = HOUSES.assign(price=np.exp(AREA / 1000)).to_csv(index=False)
    predicted(training, "area,n\n1200,3\n", "--log-target", "--save", str(tmp_path / "model"))
    model = jaxbv.load(tmp_path / "model")
    assert model.predict([2000]) == pytest.approx([np.exp(2)]) and model.error([2000], [np.exp(3)]) == pytest.approx(
        0.5
    )


@pytest.fixture
def applied(command, tmp_path):
    """The exit code, the notices and the last column, from a model that was saved in Python."""

    def run(model, new):
        model.save(tmp_path / "model")
        (tmp_path / "new.csv").write_text(new)
        (tmp_path / "new-predictions.csv").unlink(missing_ok=True)
        code, _, err = command("predict", tmp_path / "model", tmp_path / "new.csv")
        return code, err, None if code else pd.read_csv(tmp_path / "new-predictions.csv").iloc[:, -1].tolist()

    return run


def test_a_model_from_python_predicts_every_row(applied):
    days = pd.date_range("2024-01-01", periods=40)
    frame = pd.DataFrame({"area": AREA[np.arange(40) * 7 % 40], "town": ["Ayr", "Bath"] * 20, "day": days})
    frame["new"] = np.arange(40) % 3 == 0
    model = jaxbv.fit(frame, frame["area"] + 100 * (frame["town"] == "Bath") + 10 * frame["new"] + np.arange(40))
    new = "day,town,area,new\n2024-01-03,bath,1000,TRUE\n2024-01-01,Cork,1000,FALSE\nsoon,Ayr,,FALSE\n"
    assert applied(model, new)[2] == pytest.approx([1112, 1050, np.median(AREA) + 19.5])
    code, err, _ = applied(model, "day,town,aera,new\n2024-01-03,Ayr,1,TRUE\n")
    assert code == 2 and "no column 'area'" in err
    code, err, _ = applied(model, "day,town,area,new\n01/02/2024,Ayr,1,TRUE\n")
    assert code == 2 and "day first or month first" in err


def test_each_of_many_targets_gets_a_column(applied, tmp_path):
    applied(
        jaxbv.fit(HOUSES[["area"]], pd.DataFrame({"price": 2 * AREA, "tax": AREA / 10})), "area,n\n1200,3\n1500,4\n"
    )
    written = pd.read_csv(tmp_path / "new-predictions.csv")
    assert list(written) == ["area", "n", "predicted price", "predicted tax"]
    assert written.iloc[:, 2:].to_numpy() == pytest.approx(np.array([[2400, 120], [3000, 150]]))


def test_a_model_without_names_takes_the_columns_in_order(applied):
    model = jaxbv.fit(np.column_stack([AREA, np.cos(AREA)]), AREA + 3 * np.cos(AREA))
    assert applied(model, "10,1\n20,2\n")[2] == applied(model, "x1,x0\n1,10\n2,20\n")[2] == pytest.approx([13, 26])
    code, err, _ = applied(model, "a,b,c\n1,2,3\n")
    assert code == 2 and "2 columns without names" in err


def test_predict_refuses_what_is_no_model_and_overwrites_no_input(command, tmp_path):
    file, model = tmp_path / "new.csv", tmp_path / "model"
    file.write_text(HOUSES.to_csv(index=False))
    jaxbv.fit(HOUSES[["area"]], HOUSES["price"]).save(model)
    for arguments, cause in (
        (("predict", file, model), "no model"),
        (("predict", model, file, "--predictions", model), "overwrite"),
        (("diagnose", file, "--save", file), "overwrite"),
    ):
        code, _, err = command(*arguments)
        assert code == 2 and cause in err


def test_na_is_a_gap_among_categories_that_never_had_it(predicted, capsys):
    training = "town,y\n" + "Ayr,0.5\nBath,10.5\n,20.5\n" * 10
    assert float(predicted(training, "town,n\nNA,3\nAyr,4\n")[1][-1]) == pytest.approx(20.5, abs=1e-3)
    assert "'town' is missing in row 2" in capsys.readouterr().err


@pytest.mark.slow
def test_predict_compiles_nothing_in_any_family(tmp_path):
    (tmp_path / "new.csv").write_text(HOUSES.to_csv(index=False))
    families = ("polynomial", "spline", "kernel")
    models = {name: jaxbv.fit(HOUSES[["area"]], HOUSES["price"], family=name) for name in families}
    for name, model in models.items():
        model.save(tmp_path / name)
    code = """
        import os, sys, jax.monitoring
        from jaxbv.cli.main import main
        events = []
        jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
        os.chdir(sys.argv[1])
        print([main(["predict", name, "new.csv", "--predictions", name + ".csv"]) for name in sys.argv[2:]], events)
    """
    assert in_new_process(code, tmp_path, *families).strip() == "[0, 0, 0] []"
    for name, model in models.items():
        assert pd.read_csv(tmp_path / f"{name}.csv")["predicted price"].tolist() == pytest.approx(model.predict(HOUSES))
