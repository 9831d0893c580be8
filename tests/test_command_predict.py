"""What `--predict` reads and writes."""

import csv
import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jaxbv.cli import dataset, parser, predict

AREA = 1000.25 + 37.5 * np.arange(40)
HOUSES = pd.DataFrame({"area": AREA, "price": 2 * AREA})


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
        line = SimpleNamespace(degree=1, lam=1e-6, loss=data.target.loss)
        predict.write(predict.destination(given), predict.load(given, data), data, line)
        with open(tmp_path / "new-predictions.csv", newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return run


def test_cells_come_back_as_typed_and_are_read_with_the_training_marks(predicted):
    typed = [
        ["zip", "account ", "area", "note", "note", "", "day"],
        ["01234", "10000000000000000001", "1.200", " two\r\nlines", "-5", "NA", "13.01.2024"],
        ["00501", "10000000000000000002", "1.500", "YES", "(7)", "-", "14.01.2024"],
        ["00502", "10000000000000000003", "n/a", "yes", "+8%", "=1+1", ""],
    ]
    new = "".join("\t".join(f'"{cell}"' if "\n" in cell else cell for cell in row) + "\n" for row in typed)
    rows = predicted(HOUSES.to_csv(index=False, sep="\t", decimal=","), new)
    typed[3][5] = "'=1+1"
    assert [row[:-1] for row in rows] == typed and rows[0][-1] == "predicted price" and rows[3][-1] == ""
    assert [float(row[-1]) for row in rows[1:3]] == pytest.approx([2400, 3000])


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
    assert [row[-1] for row in rows] == [labels[0], "", labels[1]]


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
