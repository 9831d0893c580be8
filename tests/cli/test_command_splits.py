"""The command keeps together what would leak across a split: an identifier's rows, one date's rows, and copies."""

import json

import numpy as np
import pandas as pd
import pytest

import jaxbv
from jaxbv.cli import dataset, parser

LINE = {"degrees": [1], "lams": [1]}


@pytest.fixture
def load(tmp_path):
    def load(frame, *options):
        frame.to_csv(tmp_path / "data.csv", index=False)
        return dataset.load(parser.build().parse_args(["diagnose", str(tmp_path / "data.csv"), *options]))

    return load


def measured(rows=120, **columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({**columns, "x": rng.normal(size=rows), "y": rng.normal(size=rows)})


def sides(data):
    """The file's row numbers on the two sides of the test split, and of each fold."""
    rest, test = data.hold_out()
    splits = jaxbv.sweep(**LINE, **data.arguments(rest)).splits
    return [(rest.index, test.index), *((rest.index[train], rest.index[val]) for train, val in splits)]


def straddles(data, labels):
    labels = np.asarray(labels)  # the file's first row of data is its row 2
    return any(set(labels[first - 2]) & set(labels[second - 2]) for first, second in sides(data))


PATIENTS = np.arange(120) // 4


@pytest.mark.parametrize("ids", [PATIENTS + 101, [f"P{i}" for i in PATIENTS], [f"{10**20 + int(i)}" for i in PATIENTS]])
def test_an_identifier_that_repeats_makes_the_groups(load, ids):
    data = load(measured(patient_id=ids))
    assert data.chosen.features == ["x"] and not straddles(data, PATIENTS)
    assert any("'patient_id' repeats" in note and "30 groups" in note for note in data.notes)


def test_grouping_by_an_identifier_equals_the_library(command, tmp_path):
    frame = measured(patient_id=PATIENTS)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for options, groups in (((), PATIENTS), (("--groups", "none"), None)):
        out = command("sweep", tmp_path / "a.csv", "--degrees", "1", "--lams", "1", "--json", *options)[1]
        expected = jaxbv.sweep(frame[["x"]], frame["y"], groups=groups, **LINE).best().val_error
        assert json.loads(out)["best"]["val_error"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [("--groups", "none"), ("--ordered",), ("--time", "t"), ("--cv", "loo"), ("--features", "x,patient_id")]
)
def test_no_grouping_unasked_beside_another_plan(load, options):
    assert load(measured(patient_id=PATIENTS, t=np.arange(120)), *options).groups is None


def test_asked_groups_replace_the_identifier(load):
    data = load(measured(patient_id=PATIENTS, ward=np.arange(120) % 7), "--groups", "ward")
    assert data.groups.nunique() == 7


@pytest.mark.parametrize("prefix", ["", "P"])
def test_a_row_without_its_identifier_is_kept(load, prefix):
    data = load(measured(patient_id=[f"{prefix}{i}" if i else "NA" for i in PATIENTS]))
    assert len(data.rows) == 120 and data.groups.nunique() == 29 + 4


def test_an_identifier_with_few_values_is_a_category(load):
    data = load(measured(store_id=np.arange(120) % 19))
    assert data.groups is None and set(data.rows["store_id"].cat.categories) == {str(i) for i in range(19)}


@pytest.mark.parametrize(("dates", "options"), [(17, ()), (17, ("--cv", "3")), (4, ())])
def test_a_date_is_never_on_both_sides(load, dates, options):
    days = np.random.default_rng(1).permutation(120) % dates
    data = load(measured(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")), "--time", "date", *options)
    assert all(days[past - 2].max() < days[future - 2].min() for past, future in sides(data))


@pytest.mark.parametrize("counter", ["row", "id"])
def test_copies_stay_together_whatever_their_row_numbers(load, counter):
    frame = pd.concat([measured(30)] * 4)
    frame.insert(0, counter, np.arange(120) + 1)
    data = load(frame)
    assert not straddles(data, np.arange(120) % 30)
    assert any(note.startswith("90 rows repeat an earlier row. Copies stay") for note in data.notes)


def test_rows_that_differ_in_an_unused_column_are_no_copies(load):
    frame = pd.concat([measured(30)] * 4).assign(name=[f"n{i}" for i in range(120)])
    data = load(frame, "--target", "y")
    assert data.arguments(data.rows)["copies"] is False and not any("an earlier row" in note for note in data.notes)


def test_chance_repeats_get_no_notice(load):
    data = load(pd.DataFrame(np.random.default_rng(0).integers(4, size=(200, 3)), columns=["a", "b", "y"]))
    assert data.copies is None and not any("an earlier row" in note for note in data.notes)


def test_na_is_a_category_in_an_input_and_a_gap_in_the_target(load):
    frame = measured(region=["NA", "EMEA", "APAC"] * 40).assign(y=["NA", *["up", "down"] * 59, "up"])
    data = load(frame)
    assert len(data.rows) == 119 and data.rows["region"].nunique() == 3 and list(data.target.classes) == ["down", "up"]
