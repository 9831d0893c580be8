"""A cell learns its categories from its own rows, so it equals `fit` on them, whatever the other rows hold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import jaxbv

ROWS = 320
TRAIN, VAL = np.arange(64, ROWS), np.arange(64)  # not in time order
MODELS = {
    "line": {"lam": 3},
    "lasso": {"lam": 3, "l1_ratio": 0.5},
    "unscaled": {"lam": 3, "scale": False},
    "no intercept": {"lam": 3, "intercept": False},
    "spline": {"lam": 3, "family": "spline"},
    "sparse spline": {"lam": 3, "family": "spline", "l1_ratio": 0.5},
    "kernel": {"lam": 3, "family": "kernel"},
    "trees": {"family": "trees"},
    "network": {"lam": 1, "model": jaxbv.mlp(), "width": 3, "steps": 20},
}
# For each column: the values that the training rows hold, and how many more the validation rows have.
TABLES = {
    "60 of 62": {"shop": (60, 2)},
    "2 of 62": {"shop": (2, 60)},
    "2 of 3": {"town": (2, 1)},
    "2 of 3 beside many": {"shop": (70, 5), "town": (2, 1)},
    "3 of 5 beside many": {"town": (3, 2), "shop": (70, 0)},
    "60 of 62 beside many": {"shop": (60, 2), "town": (70, 0)},
}
LOSSES = ["squared", "logistic", "softmax", "poisson", "huber"]

pytestmark = pytest.mark.filterwarnings("ignore:.*a category that the model has not seen")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def table_of(columns, loss="squared"):
    """X, y and the options for them. `size` has gaps, and its median over all the rows is not the training rows'."""
    rng = np.random.default_rng(0)
    size = rng.normal(size=ROWS) + np.isin(np.arange(ROWS), VAL)
    table, signal = {"size": np.where(np.arange(ROWS) % 20, size, np.nan)}, size / 2 + rng.normal(size=ROWS) / 2
    for name, (held, more) in columns.items():
        values = rng.permutation(held + more)
        code = values[np.r_[rng.permutation(len(VAL)) % (held + more), rng.permutation(len(TRAIN)) % held]]
        code[VAL[:more]] = values[held:]
        table[name], signal = [f"{name}{each}" for each in code], signal + rng.normal(size=held + more)[code]
    targets = {"logistic": signal > np.median(signal), "poisson": rng.poisson(np.exp(signal / 2))}
    targets["softmax"] = np.digitize(signal, np.quantile(signal, [0.3, 0.6]))
    named = {"softmax": "logistic", "huber": jaxbv.Loss(lambda prediction, y: ((prediction - y) ** 2 + 1) ** 0.5)}
    return pd.DataFrame(table), targets.get(loss, signal), {"loss": named.get(loss, loss), "missing": "fill"}


def cell_of(X, y, options, train=TRAIN, val=VAL, **more):
    axes = {"lams": [options.get("lam", 0)]} | ({"widths": [3]} if "width" in options else {"degrees": [1]})
    others = {name: value for name, value in options.items() if name not in ("lam", "width")}
    return jaxbv.sweep(X, y, cv=[(train, val)], **axes, **others, **more)


def cases():
    quick = {("line", "2 of 3 beside many"), ("line", "60 of 62"), ("spline", "60 of 62"), ("trees", "2 of 3")}
    for model in MODELS:
        for table in TABLES:
            yield (pytest.param if (model, table) in quick else slow)(model, table, "squared")
    for loss in LOSSES[1:]:
        for model in ("line", "spline", "network", "trees")[: 4 if loss in ("logistic", "softmax") else 3]:
            yield from (slow(model, table, loss) for table in ("2 of 3 beside many", "60 of 62"))


@pytest.mark.parametrize(("model", "table", "loss"), list(cases()))
def test_a_cell_equals_the_fit_to_its_rows_however_the_others_are_left_out(model, table, loss):
    X, y, options = table_of(TABLES[table], loss)
    options |= MODELS[model]
    expected = jaxbv.fit(X.iloc[TRAIN], y[TRAIN], **options).error(X.iloc[VAL], y[VAL])
    declared = X.astype(dict.fromkeys(TABLES[table], "category"))
    by_type = pickle.loads(pickle.dumps(jaxbv.fit(declared.iloc[TRAIN], y[TRAIN], **options)))
    by_weight = jaxbv.fit(X, y, sample_weight=np.isin(np.arange(ROWS), TRAIN), **options)
    errors = [cell_of(X, y, options).val_error.item(), *(m.error(X.iloc[VAL], y[VAL]) for m in (by_type, by_weight))]
    assert_allclose(errors, expected, rtol=1e-5)


@pytest.mark.parametrize("table", [slow("60 of 62"), "2 of 3 beside many"])
def test_a_line_is_ridge_on_the_indicators_of_its_own_rows(table):
    X, y, _ = table_of(TABLES[table])
    blocks = []
    for name, (held, _) in TABLES[table].items():
        block = 1.0 * (X[name].to_numpy(str)[:, None] == np.unique(X[name].iloc[TRAIN].to_numpy(str)))
        block = np.where(block.any(1), block[:, 1], 0.5)[:, None] if held == 2 else block
        blocks.append(block if held > 60 else block / block[TRAIN].std(0))
    design = np.hstack(blocks)
    predicted = Ridge(alpha=3).fit(design[TRAIN], y[TRAIN]).predict(design[VAL])
    cell = cell_of(X.drop(columns="size"), y, {"lam": 3})
    assert cell.val_error.item() == pytest.approx(np.mean((predicted - y[VAL]) ** 2) / 2, rel=1e-6)


@pytest.mark.parametrize(("table", "degree"), [("2 of 3", 1), slow("2 of 3", 2), ("2 of 3 beside many", 1)])
def test_coefficients_give_the_predictions_for_a_declared_category_with_no_row(table, degree):
    X, y, _ = table_of(TABLES[table])
    X = X.fillna(0).astype(dict.fromkeys(TABLES[table], "category"))
    model = jaxbv.fit(X.iloc[TRAIN], y[TRAIN], degree=degree, lam=3)
    inputs = pd.get_dummies(X, prefix_sep="=", dtype=float).assign(**{"size^2": X["size"] ** 2})
    terms = np.column_stack([inputs[term.split()].prod(axis=1) for term in model.terms])
    assert_allclose(model.intercept + terms @ model.coef, model.predict(X), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["line", "spline", "network"])
def test_each_size_of_a_learning_curve_equals_its_fit(model):
    X, y, options = table_of(TABLES["2 of 3 beside many"])
    X, options, sizes = X.astype({"shop": "category"}), options | MODELS[model], [40, 256]
    curve = cell_of(X, y, options, sizes=sizes, keep_theta=True)
    for size, cell in zip(sizes, curve.val_error.ravel(), strict=True):
        rows = X.iloc[TRAIN[:size]]
        model = jaxbv.fit(rows.assign(shop=rows["shop"].cat.remove_unused_categories()), y[TRAIN[:size]], **options)
        assert model.error(X.iloc[VAL], y[VAL]) == pytest.approx(cell, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "loss"),
    [("spline", "squared"), slow("line", "squared"), slow("kernel", "squared"), slow("network", "squared")]
    + [slow("spline", loss) for loss in LOSSES[1:]],
)
def test_a_weight_of_2_is_the_row_twice_and_0_is_no_row(model, loss):
    X, y, options = table_of(TABLES["2 of 3 beside many"], loss)
    X, options = X.assign(size=X["size"].fillna(pd.Series(np.linspace(-1, 1, ROWS)))), options | MODELS[model]
    w = np.random.default_rng(1).choice(3, len(TRAIN), p=[0.1, 0.5, 0.4])
    repeated = np.repeat(TRAIN, w)
    copied = np.r_[VAL, repeated]
    expected = cell_of(X.iloc[copied], y[copied], options, train=np.arange(len(VAL), len(copied))).val_error.item()
    weighted = jaxbv.fit(X.iloc[TRAIN], y[TRAIN], sample_weight=w, **options).error(X.iloc[VAL], y[VAL])
    cell = cell_of(X, y, options, sample_weight=np.r_[np.ones(len(VAL)), w]).val_error.item()
    resampled = cell_of(X, y, options, train=repeated).val_error.item()
    assert_allclose([weighted, cell, resampled], expected, rtol=1e-5)


@pytest.mark.parametrize("model", ["spline", slow("trees"), slow("network")])
def test_a_table_of_counts_is_fitted_as_its_rows_are(model):
    rng = np.random.default_rng(2)
    shop, chance = rng.integers(80, size=1600), rng.beta(1, 1, 80)
    rows = pd.DataFrame({"shop": pd.Categorical(shop), "sold": rng.random(1600) < chance[shop]})
    rows = rows.sort_values(["shop", "sold"])
    counts = rows.groupby(["shop", "sold"], observed=True).size().reset_index(name="count")
    expected = jaxbv.fit(rows[["shop"]], rows["sold"], **MODELS[model]).error(rows[["shop"]], rows["sold"])
    for multiple, tolerance in ((1, 1e-6), (10**6, 0.1)):
        fitted = jaxbv.fit(counts[["shop"]], counts["sold"], sample_weight=multiple * counts["count"], **MODELS[model])
        assert fitted.error(rows[["shop"]], rows["sold"]) == pytest.approx(expected, rel=tolerance)
