"""Well-known public files, as a new user would hand them over. The reference scores are scikit-learn's."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

A_LINE = ("--degrees", "1", "--lams", "0")

pytestmark = pytest.mark.slow


@pytest.fixture
def run(command, data):
    def run(name, file, *options):
        code, out, err = command(name, data / "messy" / file, *options, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def rmse(error):
    return np.sqrt(2 * error)


def test_titanic_uses_and_predicts_every_passenger(run, command, data, tmp_path):
    model, written = tmp_path / "model", tmp_path / "p.csv"
    found = run("diagnose", "titanic_train.csv", "--target", "Survived", "--save", model)
    assert found["rows"] == 891 and "Ticket" not in found["features"] and next(iter(found["importance"])) == "Sex"
    assert found["model"]["scores"]["accuracy"] >= 0.78 and {"recall", "precision"} <= set(found["test_scores"])

    code, _, err = command("predict", model, data / "messy/titanic_test.csv", "--predictions", written)
    rows = pd.read_csv(written)
    assert code == 0 and "filled: 87" in err and len(rows) == 418 and rows["predicted Survived"].isin([0, 1]).all()
    survives = rows.groupby("Sex")["predicted Survived"].mean()
    assert survives["female"] > 0.7 > 0.3 > survives["male"]


def test_ames_uses_and_predicts_every_house(run, data, tmp_path):
    predicting = ("--predict", data / "messy/ames_test.csv", "--predictions", tmp_path / "p.csv")
    found = run("diagnose", "ames_train.csv", "--target", "SalePrice", "--log-target", *predicting)
    winner = found["best" if found["winner"] == "polynomial" else "flexible"]
    assert found["rows"] == 1460 and max(rmse(winner["val_error"]), found["test_scores"]["rmse"]) <= 0.15
    assert set(list(found["importance"])[:2]) == {"GrLivArea", "OverallQual"}

    prices, known = pd.read_csv(tmp_path / "p.csv")["predicted SalePrice"], pd.read_csv(data / "messy/ames_train.csv")
    assert len(prices) == 1459 and prices.between(20_000, 1_500_000).all()
    assert prices.median() == pytest.approx(known["SalePrice"].median(), rel=0.05)


def test_air_quality_is_fitted_without_its_codes(run, data):
    inputs = ["PT08.S1(CO)", "PT08.S2(NMHC)", "T"]
    raw = pd.read_csv(data / "messy/AirQualityUCI.csv", sep=";", decimal=",")[[*inputs, "CO(GT)"]].replace(-200, np.nan)
    found = run("sweep", "AirQualityUCI.csv", "--target", "CO(GT)", "--time", "none", *A_LINE)
    assert found["rows"] == raw["CO(GT)"].count() == 7674 and rmse(found["best"]["val_error"]) < 0.5

    found = run(
        "sweep", "AirQualityUCI.csv", "--target", "CO(GT)", "--features", ",".join(inputs), "--time", "none", *A_LINE
    )
    X, y = raw.dropna()[inputs], raw.dropna()["CO(GT)"]
    misses = y - cross_val_predict(LinearRegression(), X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert found["rows"] == len(y) and found["best"]["val_error"] == pytest.approx(np.mean(misses**2) / 2, rel=0.01)


def test_bank_has_a_winner_that_ranks_its_rare_class_well(run):
    found = run("diagnose", "bank.csv", "--target", "Subscribed")
    assert found["rows"] == 4521 and found["test_scores"]["auc"] >= 0.89
    assert 0.2 < found["test_scores"]["recall"] < found["test_scores"]["accuracy"]
    assert not any("code" in note for note in found["notes"])  # Pdays is −1 for "never", which is a value


def test_a_sum_of_two_columns_is_called_a_leak(command, data, tmp_path):
    _, out, err = command("diagnose", data / "messy/bike_days.csv", "--target", "cnt", "--report", tmp_path / "r.html")
    assert "Caution: The fit is exact, from 'registered', 'casual'." in out and "'registered'" in err
    assert "e-1" not in out and (tmp_path / "r.html").read_text().count("<img") == 2  # rounding is no finding


def test_years_unlike_the_rest_get_a_caution(run):
    found = run(
        "diagnose", "cta_boardings.csv", "--target", "total_rides", "--time", "service_date", "--features", "day_type"
    )
    assert any("test rows behave unlike the validation rows" in caution for caution in found["cautions"])
    assert rmse(found["test_error"]) > 3 * rmse(found["best"]["val_error"])


@pytest.mark.parametrize(("file", "rows", "error"), [("minus_999.csv", 92, 0.034), ("zip_codes.csv", 150, 57)])
def test_codes_are_no_amounts(command, data, file, rows, error):
    found = json.loads(command("sweep", data.parent / "cases" / file, *A_LINE, "--json")[1])
    assert found["rows"] == rows and found["best"]["val_error"] == pytest.approx(error, rel=0.1)
