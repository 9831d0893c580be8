"""A table with units gets an answer for new ones and for known ones, and its saved model serves both."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxbv
from jaxbv.cli import dataset, parser


def patients(count=40, visits=15, seed=0, effect=10):
    """Nothing in its name or layout shows that `q` is a unit."""
    rng = np.random.default_rng(seed)
    q = np.repeat(np.arange(count), visits)
    table = pd.DataFrame({"q": 100 * seed + q, "height": rng.normal(size=count)[q], "x": rng.normal(size=len(q))})
    return table.assign(y=2 * table["x"] + effect * rng.normal(size=count)[q] + rng.normal(size=len(q)))


def loaded(table, folder, *options):
    table.to_csv(folder / "data.csv", index=False)
    return dataset.load(parser.build().parse_args(["diagnose", str(folder / "data.csv"), *options]))


def rmse(rows, target="y"):
    return np.sqrt(np.mean((rows[target] - rows[f"predicted {target}"]) ** 2))


def test_a_unit_is_found_by_what_it_does(tmp_path):
    data = loaded(patients(), tmp_path)
    assert data.grouped_by == ["q"] and data.chosen.features == ["height", "x"]
    assert loaded(patients(), tmp_path, "--groups", "none").rows["q"].dtype == "category"


def test_a_panel_may_have_several_rows_for_a_unit_and_time(tmp_path):
    data = loaded(patients().assign(year=np.tile(2000 + np.arange(5), 120)), tmp_path, "--target", "y")
    assert (data.grouped_by, data.unit_time) == (["q"], "year")


def test_a_column_that_is_only_named_like_a_time_orders_no_units_rows(tmp_path):
    table, clock = patients(), np.random.default_rng(5).uniform(0, 9, 600)
    assert loaded(table.assign(response_time=clock), tmp_path, "--target", "y").unit_time is None
    drifting = table.assign(test_time=clock, y=table["y"] + clock * (table["q"] % 5))
    assert loaded(drifting, tmp_path, "--target", "y").unit_time == "test_time"


def test_of_two_columns_that_give_the_rows_away_the_finer_is_the_unit(tmp_path):
    table = patients(60, 10)
    assert loaded(table.assign(mass=table["q"] * 7 % 53), tmp_path, "--target", "y").grouped_by == ["q"]


@pytest.mark.parametrize(
    "table",
    [
        patients().drop(columns="height"),
        patients(effect=0),
        patients(effect=0).eval("y = y + 20 * sin(q / 3)"),
        pd.concat([patients(effect=0, visits=3)] * 3),
    ],
    ids=["a product", "no effect", "a dose", "copies"],
)
def test_what_is_no_unit(tmp_path, table):
    assert loaded(table, tmp_path).grouped_by == []


@pytest.mark.slow
def test_in_python_the_folds_stay_and_a_caution_gives_the_error_on_new_units():
    table = patients()
    found = jaxbv.diagnose(table.drop(columns="y"), table["y"], flexible=False)
    grouped = jaxbv.sweep(table.drop(columns="y"), table["y"], degrees=[1], lams=[0], groups=table["q"])
    assert found.sweep.splits.kind == "folds"
    assert any(f"RMSE {np.sqrt(2 * grouped.mean_val.item()):.3g}" in each for each in found.cautions if "'q'" in each)


@pytest.mark.slow
def test_each_row_is_served_by_the_model_for_its_kind_of_unit(command, tmp_path):
    table, model = patients(visits=25), tmp_path / "model"
    is_held = np.arange(len(table)) % 25 >= 15
    table[~is_held].to_csv(tmp_path / "old.csv", index=False)
    new = pd.concat([table[is_held], patients(400, 1, seed=1)]).sample(frac=1, random_state=0)
    new.to_csv(tmp_path / "new.csv", index=False)
    _, out, _ = command("diagnose", tmp_path / "old.csv", "--save", model, "--json")
    known = json.loads(out)["known_units"]
    assert known["column"] == "q" and [known["val_error"], known["test_error"]] == pytest.approx([0.55, 0.55], rel=0.3)

    _, _, err = command("predict", model, tmp_path / "new.csv")
    assert "Rows of a known 'q': 400. Of a new one: 400." in err
    rows = pd.read_csv(tmp_path / "new-predictions.csv")
    is_known, holds = rows["q"] < 100, rows["y"].between(rows["low y"], rows["high y"])
    assert rmse(rows[is_known]) < 1.2 and rmse(rows[~is_known]) < 11.5
    assert holds[is_known].mean() > 0.85 and holds[~is_known].mean() > 0.8

    saved = jaxbv.load(model)
    assert_allclose(saved.predict(new), rows["predicted y"])
    assert_allclose(np.transpose(saved.predict_interval(new)), rows[["low y", "high y"]])
    assert saved.error(new, new["y"]) == pytest.approx(rmse(rows) ** 2 / 2)
    assert len(saved.plot(new, new["y"]).lines[0].get_xdata()) == len(new)
    with pytest.warns(UserWarning, match="no column 'q'"):
        assert_allclose(saved.predict(new.drop(columns="q")), saved.predict(new.assign(q=-5)))


@pytest.mark.slow
def test_a_file_takes_a_unit_of_two_rows_as_new(command, tmp_path):
    table = patients(80, 6).rename(columns={"q": "patient_id"}).drop(index=range(4))
    table.to_csv(tmp_path / "old.csv", index=False)
    assert (
        "leaves out 1 value(s) of 'patient_id'"
        in command("diagnose", tmp_path / "old.csv", "--save", tmp_path / "m")[2]
    )
    assert "0" not in jaxbv.load(tmp_path / "m").preparation["unit"]["categories"]
    assert "known 'patient_id': 474. Of a new one: 2." in command("predict", tmp_path / "m", tmp_path / "old.csv")[2]


@pytest.mark.slow
def test_store_sales_have_no_signal_for_new_stores_and_a_rule_for_known_ones(command, data, tmp_path):
    table = pd.read_csv(data / "messy" / "store_sales.csv")
    is_late = table.groupby("Store").cumcount(ascending=False) < 13
    table[~is_late].to_csv(tmp_path / "old.csv", index=False)
    table[is_late].to_csv(tmp_path / "new.csv", index=False)
    options = ("--target", "Weekly_Sales", "--predict", tmp_path / "new.csv", "--report", tmp_path / "report.html")
    found = json.loads(command("diagnose", tmp_path / "old.csv", *options, "--json")[1])
    assert found["verdict"] == "no_signal" and found["known_units"]["winner"] == "rule"
    assert found["model"]["baseline"]["error"] == pytest.approx(found["best"]["val_error"], rel=0.02)
    assert rmse(pd.read_csv(tmp_path / "new-predictions.csv"), "Weekly_Sales") < 85_000
    assert "A few known units" in (tmp_path / "report.html").read_text()
