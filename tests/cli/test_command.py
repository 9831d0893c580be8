"""The command, as a user meets it."""

import csv
import io
import json
import os
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import features, in_new_process, regression
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline

import jaxbv
from jaxbv.cli import dataset, parser
from jaxbv.cli.main import main

X, Y = regression(100)
SMALL = ("--degrees", "1", "--lams", "1")
# file, target, rows, inputs
PUBLIC = [
    ("course/ex2data1.txt", None, 100, 2),
    ("course/ex2data2.txt", None, 118, 2),
    ("course/ex5data1.mat", None, 54, 1),
    ("textbook/Auto.csv", "mpg", 392, 7),
    ("textbook/Advertising.csv", None, 200, 3),
    ("textbook/Hitters.csv", "salary", 263, 19),
    ("textbook/Default.xlsx", "default", 10_000, 3),
    ("textbook/prostate.data", "lpsa", 97, 9),
    ("textbook/SAheart.data", None, 462, 9),
    ("real/winequality-red.csv", None, 1599, 11),
    ("real/Concrete_Data.xls", None, 1030, 8),
    ("real/ENB2012_data.xlsx", None, 768, 9),
    ("real/airfoil_self_noise.dat", None, 1503, 5),
    ("real/abalone.csv", None, 4177, 8),
    ("real/insurance.csv", None, 1338, 6),
]


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def table(tmp_path):
    def write(file="data.csv", **columns):
        pd.DataFrame({"a": X[:, 0], "b": X[:, 1], **columns} | {"y": columns.get("y", Y)}).to_csv(
            tmp_path / file, index=False
        )
        return tmp_path / file

    return write


@pytest.mark.slow
@pytest.mark.parametrize(("file", "target", "rows", "inputs"), PUBLIC)
def test_every_public_table_works_as_it_is(data, command, file, target, rows, inputs):
    code, out, _ = command("sweep", data / file, *SMALL, "--json", *(["--target", target] if target else []))
    result = strict(out)
    assert (code, result["rows"], len(result["features"])) == (0, rows, inputs)


@pytest.mark.slow
def test_help_and_version_need_no_jax():
    code = """
        import sys
        from jaxbv.cli.main import main
        for arguments in (["--help"], ["diagnose", "--help"], ["--version"]):
            try:
                main(arguments)
            except SystemExit as stop:
                assert stop.code == 0
        assert not {"jax", "numpy", "pandas"} & set(sys.modules)
    """
    out = in_new_process(code)
    assert out.count("examples:") == 2 and f"jaxbv {jaxbv.__version__}" in out


def test_sweep_equals_the_library_and_writes_its_files(command, table, tmp_path):
    w, groups = np.arange(100) % 3 + 1, np.arange(100) // 4
    options = (
        "--weights",
        "w",
        "--groups",
        "site,room",
        "--metrics",
        "r2",
        "--sizes",
        "20,60",
        "--out",
        tmp_path / "out",
    )
    code, out, _ = command(
        "sweep", table(w=w, site=groups // 5, room=groups % 5), "--degrees", "1-3", "--lams", "0,1", *options
    )
    expected = jaxbv.sweep(X, Y, degrees=[1, 2, 3], lams=[0, 1], sizes=[20, 60], sample_weight=w, groups=groups)
    assert code == 0 and repr(expected.best()) in out and len(list((tmp_path / "out").glob("*.png"))) == 4
    assert_allclose(pd.read_csv(tmp_path / "out" / "sweep.csv")["val_error"], expected.val_error.ravel())


@pytest.mark.slow
def test_the_course_file_uses_its_own_validation_set(data, command):
    out = command(
        "sweep", data / "course/ex5data1.mat", "--degrees", "8", "--lams", "1,3,10", "--convention", "course", "--json"
    )[1]
    assert strict(out)["best"] == {"degree": 8, "lam": 3, "val_error": pytest.approx(3.822907)}


def test_diagnose_as_json(command, table):
    code, out, err = command("diagnose", table(), "--json", "--forecast", "1000", "--extra", "b", "--metrics", "mae")
    result = strict(out)
    assert code == 0 and "Held out 20 rows" in err and result["features"] == ["a"] and result["test_error"] > 0
    assert len(result["remedies"]) == 7 and all(remedy["gain"] is not None for remedy in result["remedies"])
    assert result["forecast"]["recommended"]["rows"] == 1000 and result["metrics"]["mae"]["model"] > 0


def test_the_hold_out_respects_groups_and_time(table):
    days = pd.date_range("2024-01-01", periods=100)[np.random.default_rng(0).permutation(100)]
    file = str(table(day=days.strftime("%d.%m.%Y"), person=np.arange(100) % 10))
    rest, test = dataset.load(parser.build().parse_args(["diagnose", file, "--groups", "person"])).hold_out()
    assert len(test) == 20 and not set(rest["person"]) & set(test["person"])
    rest, test = dataset.load(parser.build().parse_args(["diagnose", file, "--time", "day"])).hold_out()
    assert len(test) == 20 and rest["day"].max() < test["day"].min() and rest["day"].is_monotonic_increasing


@pytest.mark.slow
@pytest.mark.parametrize("options", [("--ordered",), ("--groups", "g"), ("--cv", "loo")])
def test_diagnose_reports_under_every_kind_of_split(command, table, tmp_path, options):
    code, out, _ = command(
        "diagnose", table(g=np.arange(100) // 4), "--features", "a,b", "--report", tmp_path / "r.html", *options
    )
    assert code == 0 and "High bias" in out and (tmp_path / "r.html").read_text().count("<img") == 10


def test_it_says_what_it_left_out_and_what_looks_like_a_leak(command, table):
    columns = {
        "Obs": np.arange(100) + 1,
        "customer_id": np.arange(100) * 7 % 61,
        "name": [f"n{i}" for i in range(100)],
        "day": ["05/01/2024", "06/01/2024"] * 50,
        "same": 1,
        "copy": 2 * Y + 0.01 * X[:, 0],
        "gappy": np.where(np.arange(100) < 3, np.nan, X[:, 0] ** 2),
    }
    file = table(**columns)
    file.write_text(file.read_text() + file.read_text().splitlines()[-1])
    _, out, err = command("sweep", file, *SMALL, "--json")
    assert strict(out)["features"] == ["a", "b", "copy", "gappy"] and strict(out)["rows"] == 98
    for words in ("'day' (dates that", "'same' (constant)", "Likely leak: 'copy'", "Dropped 3 of 101", "1 row repeats"):
        assert words in err


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"price": Y}, ("--target", "prise"), "Did you mean 'price'"),
        ({"y": [f"n{i}" for i in range(100)]}, (), "--target"),
        ({"gaps": np.where(Y > 0, np.nan, Y), "rest": np.where(Y > 0, Y, np.nan)}, ("--missing", "drop"), "'gaps' ("),
        ({}, ("--features", "a,y"), "is the target"),
        ({}, ("--lams", "-1"), "negative"),
        ({}, ("--degrees", "x"), "no list of degrees"),
        ({}, ("--cv", "500"), "500 folds"),
        ({}, ("--metrics", "auc"), "unknown"),
        ({}, ("--encoding", "klingon"), "--encoding"),
        ({"w": -np.ones(100)}, ("--weights", "w"), "at least 0"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(command, table, columns, options, cause):
    code, out, err = command("sweep", table(**columns), "--json", *options)
    assert (code, out) == (2, "") and cause in err


def test_no_output_overwrites_an_input(command, table, tmp_path):
    file, new = table("sweep.csv"), table("new.csv")
    before = file.read_bytes(), new.read_bytes()
    os.link(file, tmp_path / "alias.html")
    for arguments in (
        ("sweep", file, "--out", tmp_path),
        ("diagnose", file, "--report", tmp_path / "alias.html"),
        ("diagnose", file, "--predict", new, "--predictions", new),
        ("diagnose", file, "--predict", new, "--report", new),
    ):
        code, _, err = command(*arguments)
        assert code == 2 and "overwrite" in err
    assert (file.read_bytes(), new.read_bytes()) == before


@pytest.mark.slow
def test_a_failed_write_leaves_the_old_file_and_no_other(command, table, tmp_path, monkeypatch):
    def full_disk(path, content):
        with open(path, "wb") as file:
            file.write(content[:100])
        raise OSError("No space left on device")

    file, report = table(), tmp_path / "report.html"
    report.write_text("yesterday's")
    monkeypatch.setattr("pathlib.Path.write_bytes", full_disk)
    assert command("diagnose", file, "--report", report)[0] == 2
    assert report.read_text() == "yesterday's" and set(tmp_path.iterdir()) == {file, report}


@pytest.mark.slow
def test_predictions_keep_their_rows_and_their_text(command, table, tmp_path):
    kind, y = ["=1+1", "[red]plain"] * 50, np.where(Y > 0, "@up", "down")
    new = pd.DataFrame(
        {"KIND": ["[RED]plain", "=1+1", "other", "=1+1"], "b": [1, -2, 3, np.nan], "a": 0.5, "=note": "-x"}
    )
    new.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    _, out, err = command("diagnose", table(kind=kind, y=y), "--predict", tmp_path / "new.csv", "--json")
    family = strict(out)["winner"]
    best = strict(out)["best" if family == "polynomial" else "flexible"]
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": kind})
    model = jaxbv.fit(frame, y, family=family, degree=best.get("degree", 1), lam=best["lam"])
    with open(tmp_path / "new-predictions.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[3:] == ["'=note", "probability of @up", "probability of down", "predicted y"]
    assert rows[1][:4] == ["'=1+1", "-2,0", "0,5", "'-x"] and {rows[2][6], rows[3][6]} <= {"'@up", "down"}
    assert "'other' in row 4" in err and "'b' is missing in row 5" in err
    expected = model.predict_proba(pd.DataFrame({"a": 0.5, "b": [1, -2], "kind": kind[::-1][:2]}))
    assert_allclose(np.array([row[4:6] for row in rows[:2]], float), expected)


@pytest.mark.slow
def test_names_stay_text_in_the_terminal(command, table):
    _, out, err = command("diagnose", table(**{"[red]x\x1b[2J": np.cos(np.arange(100))}), "--target", "y")
    assert "'[red]x\\x1b[2J'" in out and "\x1b" not in out + err


def test_symbols_are_spelled_out_on_a_console_that_lacks_them(table, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    print(jaxbv.fit(X, Y, lam=1))
    assert main(["sweep", str(table()), *SMALL]) == 0
    model, sweep = console.buffer.getvalue().decode("cp1252").split("Validation error")
    assert "lambda = 1" in model and "lambda = 1" in sweep and "\\u" not in model + sweep


@pytest.mark.slow
def test_check_gradient(data, command, table, tmp_path):
    code, out, _ = command("check-gradient", data / "course/ex5data1.mat")
    assert code == 0 and "303.993192" in out and "598.250744" in out
    mine = tmp_path / "mine.py"
    mine.write_text(
        "import numpy as np\n"
        "def right(t, X, y, lam): return (X.T @ (1 / (1 + np.exp(-X @ t)) - y) + lam * np.r_[0, t[1:]]) / len(y)\n"
        "def wrong(t, X, y, lam): return right(t, X, y, 0)\n"
        "def broken(t, X, y, lam): return 1 / 0\n"
    )
    runs = [
        command("check-gradient", data / "course/ex2data1.txt", "--gradient", f"{mine}:{name}")
        for name in ("right", "wrong", "broken", "rihgt")
    ]
    assert [code for code, _, _ in runs] == [0, 1, 2, 2]
    assert "leaves out the penalty" in runs[1][1] and "line 4" in runs[2][2] and "'right'" in runs[3][2]
    assert command("check-gradient", table(y=np.array(["p", "q", "r", "s"] * 25)))[0] == 0


@pytest.mark.slow
def test_a_sweep_names_its_family(command, table):
    code, out, _ = command("sweep", table(), "--family", "spline", "--lams", "1,10")
    best = jaxbv.sweep(X, Y, family="spline", lams=[1, 10]).best()
    assert code == 0 and repr(best) in out and "degree" not in out and f"RMSE {np.sqrt(2 * best.val_error):.3g}" in out


@pytest.mark.slow
def test_l1_ratio_reaches_the_sweep_the_diagnosis_and_the_saved_model(command, table, tmp_path):
    y = X[:, 0] + np.random.default_rng(1).normal(size=100)
    file = table(y=y)
    swept = strict(command("sweep", file, "--degrees", "1", "--lams", "20", "--l1-ratio", "1", "--json")[1])
    expected = jaxbv.sweep(X, y, degrees=[1], lams=[20], l1_ratio=1).best().val_error
    assert swept["best"]["val_error"] == pytest.approx(expected)

    code, out, _ = command("diagnose", file, "--l1-ratio", "1", "--lam", "20", "--save", tmp_path / "model")
    model = jaxbv.load(tmp_path / "model")
    assert code == 0 and "(degree 1, lasso λ = 20)" in out
    peer = make_pipeline(features(model.degree), Lasso(model.lam / 100, tol=1e-12)).fit(X, y)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-6)
    assert command("sweep", file, "--l1-ratio", "2")[0] == 2


@pytest.mark.parametrize("has_left", [False, True])
def test_the_verdict_comes_before_the_report_which_needs_no_reader(command, tmp_path, monkeypatch, has_left):
    events = []

    def say(*_, **__):
        events.append("verdict")
        if has_left:
            raise BrokenPipeError

    monkeypatch.setattr("jaxbv.cli.output.say", say)
    monkeypatch.setattr("os.dup2", lambda *_: None)
    monkeypatch.setattr("sys.stdout.fileno", lambda: 1)
    monkeypatch.setattr(jaxbv.Diagnosis, "_write_html", lambda *_, **__: events.append("report"))
    np.savetxt(tmp_path / "data.csv", np.random.default_rng(0).normal(size=(40, 2)), delimiter=",")
    code, *_ = command("diagnose", tmp_path / "data.csv", "--report", tmp_path / "report.html")
    assert code == 141 * has_left and events[0] == "verdict" and events[-1] == "report"
