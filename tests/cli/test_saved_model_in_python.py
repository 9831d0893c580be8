"""A model that the command saved takes the file's own columns in Python, and agrees with `jaxbv predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from chosen_line import line
from numpy.testing import assert_allclose
from reference import in_new_process

import jaxbv
from jaxbv.cli import dataset, final_model, parser

ROWS = 400
# The fields that the first release with a preparation stored.
FIRST_FIELDS = ("inputs", "target", "spellings", "marks", "missing_words", "finds_codes", "has_header")
FIRST_INPUT_FIELDS = ("name", "kind", "codes", "categories", "is_pooled", "parts")


def saved(folder, training, *options):
    """As `diagnose --save` would, had a line won."""
    training.to_csv(folder / "training.csv", index=False, header="--header" not in options)
    typed = ["diagnose", str(folder / "training.csv"), "--save", str(folder / "model"), *options]
    data = dataset.load(parser.build().parse_args(typed))
    final_model.deliver(data, line(data.target.loss.name), None)
    return jaxbv.load(folder / "model")


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """The folder, the model, and the logarithm of each row's price, which a line fits exactly."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("homes")
    days, size = pd.date_range("2023-01-01", periods=ROWS), rng.uniform(1, 2, ROWS).round(2)
    zips, pool = rng.choice(["01107", "90210"], ROWS), rng.choice(["NA", "Large", "Small"], ROWS)
    is_rare, is_coded = np.arange(ROWS) >= 300, np.arange(ROWS) % 10 == 0
    log_price = np.where(is_coded, 0.5, size) + (days.day_of_week == 5) + 2 * (zips == "01107") + 3 * is_rare
    log_price -= pool == "NA"
    training = {
        "day": days.strftime("%d/%m/%Y"),
        "size": np.where(is_coded, -999, size),
        "town": [f"rare{i}" if is_rare[i] else f"T{i % 20}" for i in range(ROWS)],
        "zip": zips,
        "pool": pool,
        "fee": [f"${fee:,}" for fee in rng.integers(500, 5000, ROWS)],
    }
    frame = pd.DataFrame(training | {"price": np.exp(log_price)})
    return folder, saved(folder, frame, "--features", ",".join(training), "--log-target", "--keep-rare"), log_price


@pytest.mark.filterwarnings("ignore:.*NaN in 'pool'")
@pytest.mark.parametrize("read", [jaxbv.read_table, pd.read_csv, pl.read_csv])
def test_raw_rows_get_the_commands_predictions(homes, command, read):
    folder, model, log_price = homes
    assert command("predict", folder / "model", folder / "training.csv")[0] == 0
    written = pd.read_csv(folder / "training-predictions.csv")["predicted price"]
    rows = read(folder / "training.csv")
    assert_allclose(model.predict(rows), written, rtol=1e-12)
    assert_allclose(model.decision_function(rows), log_price, atol=1e-4)
    assert_allclose(model.predict(rows[:1]), written[:1], rtol=1e-12)  # alone, its date is ambiguous
    assert model.error(rows, rows["price"]) < 1e-9


def test_a_model_that_was_saved_with_pooling_still_pools(tmp_path):
    prices = {"Ayr": 1.0, "Bath": 2.5, "(other)": 7.0}
    model = saved(tmp_path, pd.DataFrame({"town": list(prices) * 10, "price": list(prices.values()) * 10}))
    town = model.preparation["inputs"][0] | {"categories": ("Ayr", "Bath"), "is_pooled": True}
    pooled = replace(model, preparation=model.preparation | {"inputs": (town,)})
    with pytest.warns(UserWarning, match="pooled with the rare values"):
        assert_allclose(pooled.predict(pd.DataFrame({"town": ["Bath", "Looe"]})), [2.5, 7], atol=1e-4)


def test_a_preparation_with_only_the_first_fields_works(homes):
    folder, model, log_price = homes
    stored = {name: model.preparation[name] for name in FIRST_FIELDS}
    stored["inputs"] = tuple({name: column[name] for name in FIRST_INPUT_FIELDS} for column in stored["inputs"])
    rows = jaxbv.read_table(folder / "training.csv")[:300]
    assert_allclose(replace(model, preparation=stored).decision_function(rows), log_price[:300], atol=1e-4)


def test_a_far_value_is_warned_of_and_a_lacking_column_refused(homes):
    rows = jaxbv.read_table(homes[0] / "training.csv")[:3]
    with pytest.warns(UserWarning, match="'size' has '175' in row 1: far outside"):
        homes[1].predict(rows.assign(size=[1.5, 175, 1.8]))
    with pytest.raises(ValueError, match="no column 'size'"):
        homes[1].predict(rows.drop(columns="size"))
    with pytest.raises(ValueError, match="a column for each of 'day', 'size'"):
        homes[1].predict(np.ones((3, 2)))


def test_a_logarithm_is_plotted_as_one(homes):
    folder, model, log_price = homes
    rows = jaxbv.read_table(folder / "training.csv")[:300]
    predicted, residuals = model.plot(rows, rows["price"]).lines[0].get_data()
    assert_allclose(predicted, log_price[:300], atol=1e-4)
    assert np.abs(residuals).max() < 1e-4


def test_a_code_in_the_target_is_not_scored(tmp_path):
    x = np.arange(40) + 0.5
    model = saved(tmp_path, pd.DataFrame({"x": x, "y": np.where(x < 3, -999, 2 * x)}), "--header", "0")
    rows = pd.read_csv(tmp_path / "training.csv", header=None)
    assert model.error(rows[3:], rows[1][3:]) < 1e-9
    with pytest.raises(ValueError, match="a code for one, .* in row 0"):
        model.error(rows, rows[1])


def test_classes_are_matched_as_the_file_spells_them(tmp_path):
    x, is_true = np.arange(40) + 0.5, np.arange(40) + 7 * (np.arange(40) % 3) > 25
    model = saved(tmp_path, pd.DataFrame({"x": x, "y": np.where(is_true, "TRUE", "FALSE")}))
    rows = pd.read_csv(tmp_path / "training.csv")
    chance = model.predict_proba(rows)[np.arange(40), is_true.astype(int)]
    assert rows["y"].dtype == bool and model.error(rows, rows["y"]) == pytest.approx(-np.log(chance).mean())


@pytest.mark.slow
def test_pandas_is_imported_only_to_prepare_rows(homes):
    code = """
        import sys, jaxbv
        jaxbv.fit([1, 2, 3], [2, 4, 7]).predict([4])
        repr(jaxbv.load(sys.argv[1]))
        print("pandas" in sys.modules)
    """
    assert in_new_process(code, homes[0] / "model").strip() == "False"
