"""Free text and counts over an exposure, from the file to the predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from written import reviews

import jaxbv
from jaxbv.cli import dataset, parser


def loaded(table, folder, *options):
    table.to_csv(folder / "data.csv", index=False)
    return dataset.load(parser.build().parse_args(["diagnose", str(folder / "data.csv"), *options]))


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
def test_sentences_are_words_but_names_addresses_and_keys_are_left_out(case, tmp_path):
    table, rng = reviews(200), np.random.default_rng(0)
    parts = [row.title().split() for row in table["review"]]
    table = table.assign(
        review=table["review"].str.capitalize(),
        who=[f"{a}, Mrs. {b} {c}" if case is str else f"{a} {b}" for a, b, c, *_ in parts],
        where=[f"{row + 1} {a} {b} Road, North {c}, IL 627{row % 90}" for row, (a, b, c, *_) in enumerate(parts)],
        key=[rng.bytes(16).hex("-", 4) for _ in parts],
        company_name=table["review"][::-1].to_numpy(),
    )
    table = table.map(lambda cell: case(cell) if isinstance(cell, str) else cell)
    data = loaded(table, tmp_path, "--target", "stars")
    assert (data.chosen.features, data.chosen.text) == (["price", "review"], ["review"])
    assert any("'review' is taken as free text" in note for note in data.notes)
    assert loaded(table, tmp_path, "--target", "stars", "--text", "who").chosen.text == ["review", "who"]


def test_long_labels_stay_categories_and_a_higher_degree_leaves_text_out(tmp_path):
    table = reviews(400)
    assert loaded(table.assign(review=np.tile(table["review"][:80], 5)), tmp_path).chosen.text == []
    data = loaded(table, tmp_path, "--degree", "2")
    assert data.chosen.features == ["price"] and any("'review' (free text" in note for note in data.notes)


def test_an_empty_comment_costs_no_row(tmp_path):
    table = reviews(200)
    table.loc[:3, "review"] = None
    assert len(loaded(table, tmp_path).rows) == 200


@pytest.mark.slow
def test_a_saved_model_of_text_predicts_new_rows(command, tmp_path):
    reviews(500).to_csv(tmp_path / "old.csv", index=False)
    new = reviews(200, seed=1)
    new.loc[0, "review"] = None
    new.to_csv(tmp_path / "new.csv", index=False)
    code, out, _ = command("diagnose", tmp_path / "old.csv", "--save", tmp_path / "model", "--json")
    assert code == 0 and json.loads(out)["text"] == ["review"] and next(iter(json.loads(out)["importance"])) == "review"
    assert command("predict", tmp_path / "model", tmp_path / "new.csv")[0] == 0
    written = pd.read_csv(tmp_path / "new-predictions.csv")
    assert np.std(written["predicted stars"] - new["stars"]) < 0.8
    assert 0.8 < new["stars"].between(written["low stars"], written["high stars"]).mean() < 0.98
    assert_allclose(jaxbv.load(tmp_path / "model").predict(new), written["predicted stars"])


def policies(rows, seed=0, longest=3):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(18, 80, rows), "power": rng.integers(40, 200, rows)})
    table["years"] = rng.uniform(0.05, longest, rows).round(2)
    rate = np.where((table["age"] < 30) & (table["power"] > 120), 2, 0.4)
    return table.assign(claims=rng.poisson(rate * table["years"])), rate


def test_an_exposure_is_the_recipe_for_a_rate(command, tmp_path):
    table = policies(300)[0]
    table.to_csv(tmp_path / "data.csv", index=False)
    options = ["--exposure", "years", "--degrees", "1", "--lams", "1", "--metrics", "correlation", "--json"]
    found = json.loads(command("sweep", tmp_path / "data.csv", *options)[1])
    X, years = table[["age", "power"]], table["years"]
    recipe = jaxbv.sweep(X, table["claims"] / years, sample_weight=years, loss="poisson", degrees=[1], lams=[1])
    assert (found["features"], found["loss"], found["exposure"]) == (["age", "power"], "poisson", "years")
    assert_allclose(found["mean_val"], recipe.mean_val)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("years", 0, "above 0, unlike row 7"), ("years", -1, "above 0, unlike row 7"), ("claims", -1, "unlike row 7")],
)
def test_a_bad_exposure_or_count_is_refused_with_its_row(column, value, message, tmp_path):
    table = policies(50)[0]
    table.loc[5, column] = value
    with pytest.raises(ValueError, match=message):
        loaded(table, tmp_path, "--exposure", "years")


def test_an_exposure_takes_no_other_loss(tmp_path):
    for option in (["--loss", "squared"], ["--log-target"]):
        with pytest.raises(ValueError, match="Poisson loss"):
            loaded(policies(50)[0], tmp_path, "--exposure", "years", *option)


@pytest.mark.slow
@pytest.mark.parametrize("longest", [3, 60])
def test_predictions_and_intervals_are_counts_for_each_rows_exposure(longest, command, tmp_path):
    policies(3000, longest=longest)[0].to_csv(tmp_path / "old.csv", index=False)
    new, rate = policies(3000, 1, longest)
    new.to_csv(tmp_path / "new.csv", index=False)
    options = ["--exposure", "years", "--save", tmp_path / "model", "--predict", tmp_path / "new.csv", "--json"]
    assert json.loads(command("diagnose", tmp_path / "old.csv", *options)[1])["winner"] == "trees"
    written, model = pd.read_csv(tmp_path / "new-predictions.csv"), jaxbv.load(tmp_path / "model")
    counts = written["predicted claims"]
    assert np.sqrt(np.mean((counts / new["years"] - rate) ** 2)) < 0.1
    is_held = new["claims"].between(written["low claims"], written["high claims"])
    assert is_held.groupby(new["years"] > longest / 2).mean().between(0.84, 0.97).all()
    assert_allclose(model.predict(new), counts)
    deviance = counts - new["claims"] + new["claims"] * np.log(new["claims"].clip(lower=1) / counts)
    assert_allclose(model.error(new, new["claims"]), deviance.sum() / new["years"].sum())

    new.loc[2, "years"] = 0
    new.to_csv(tmp_path / "new.csv", index=False)
    code, _, err = command("predict", tmp_path / "model", tmp_path / "new.csv")
    assert code == 2 and "above 0, unlike row 4" in err


def test_trees_take_counts_that_are_all_or_nearly_all_zero():
    X = np.arange(200.0)
    for y in (np.zeros(200), 1.0 * (X == 7)):
        assert_allclose(jaxbv.fit(X, y, family="trees", loss="poisson").predict(X).sum(), y.sum(), atol=0.9)
