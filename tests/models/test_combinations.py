"""What holds for every combination that the declared table does not refuse."""

import pickle
import re

import numpy as np
import pytest
from combinations import EVERY, KINDS, MODELS, ROWS, Combination, covering_every_pair, take
from numpy.testing import assert_allclose
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.metrics import log_loss

import jaxbv
from jaxbv.data import mapped

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TAKEN = [combination for combination in EVERY if not combination.refusal]
QUICK = [
    Combination("trees", "gaps", "two classes", "time"),
    Combination("trees", "categories", "squared", "groups"),
    Combination("estimator", "sparse", "squared", "copies"),
]
PAIRS = [combination for combination in covering_every_pair(TAKEN) if combination not in QUICK]


def over(combinations, quick=QUICK):
    marked = [pytest.param(each, marks=[] if each in quick else pytest.mark.slow) for each in combinations]
    return pytest.mark.parametrize("case", marked, ids=str)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_VALUES", 2**9)  # so that a small memmap stays in its file


def cross_validated(case, X, y):
    return jaxbv.learning_curve(X, y, sizes=[1.0], **case.options, **case.splitting())


def error_of(model, X, y):
    if isinstance(model, jaxbv.Model):
        return model.error(X, y)
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return np.mean((model.predict(X) - y) ** 2) / 2


def error_of_a_constant(case, y):
    if "classes" in case.loss:
        shares = np.bincount(y) / len(y)
        return -shares @ np.log(shares)
    if case.loss == "poisson":
        return np.mean(xlogy(y, y / y.mean()))
    miss = np.abs(y - y.mean())
    return np.mean(np.where((miss < 1) | (case.loss == "squared"), miss**2 / 2, miss - 1 / 2))


def test_the_declared_refusals_hold(tmp_path):
    refused = [case for case in EVERY if case.refusal and case.split == "random"]
    assert {case.model for case in refused} == set(MODELS) - {"polynomial", "lasso"}
    for case in refused:
        with pytest.raises(ValueError, match=re.escape(case.refusal)):
            cross_validated(case, *case.rows(tmp_path, signal=1))


@over(QUICK + PAIRS)
def test_a_cell_equals_fit_on_its_rows(case, tmp_path):
    X, y = case.rows(tmp_path, signal=1)
    result = cross_validated(case, X, y)
    train, val = result.splits[-1]
    train = np.sort(train[: result.sizes[0]]) if case.split == "time" else train[: result.sizes[0]]
    if case.model == "estimator":
        model = clone(case.options["model"]).fit(take(X, train), y[train])
    else:
        model = jaxbv.fit(take(X, train), y[train], **case.options, **case.labels(train))
    assert_allclose(result.val_error[0, 0, 0, -1], error_of(model, take(X, val), y[val]), rtol=1e-5)


@over([case for case in PAIRS if case.model not in ("trees", "estimator")])
def test_a_weight_of_two_equals_the_row_twice(case, tmp_path):
    X, y = case.rows(tmp_path, signal=1)
    w = np.arange(ROWS) % 7 % 3
    twice, once = np.repeat(np.arange(ROWS), w), np.arange(ROWS)
    weighted = jaxbv.fit(X, y, sample_weight=w, copies=case.units, **case.options, **case.labels(once))
    repeated = jaxbv.fit(take(X, twice), y[twice], copies=case.units[twice], **case.options, **case.labels(twice))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-4)


@over(QUICK + PAIRS)
def test_shared_noise_never_beats_a_constant(case, tmp_path):
    X, y = case.rows(tmp_path, signal=0)
    assert cross_validated(case, X, y).mean_val.item() > 0.9 * error_of_a_constant(case, y)


@over([QUICK[0], *PAIRS])
def test_the_saved_model_is_the_one_that_was_tested(case, tmp_path):
    X, y = case.rows(tmp_path, signal=1)
    is_test = case.units > 0.8 * case.units.max()
    rows, test = np.flatnonzero(~is_test), (take(X, np.flatnonzero(is_test)), y[is_test])
    if case.loss == "huber":  # which a diagnosis refuses
        model = cross_validated(case, X, y).best().model
        tested = model.error(*test)
    else:
        found = jaxbv.diagnose(
            take(X, rows), y[rows], test=test, flexible=False, **case.options, **case.splitting(rows)
        )
        model, tested = found.winner.model, found.winner.test_error
    reopened = [pickle.loads(pickle.dumps(model))]
    if isinstance(model, jaxbv.Model):
        model.save(tmp_path / "model", keep_rare=True)
        reopened.append(jaxbv.load(tmp_path / "model"))
    assert_allclose([error_of(each, *test) for each in reopened], tested, rtol=1e-9)


OPTIONS = {
    "solver": "lbfgs",
    "steps": 7,
    "scale": False,
    "intercept": False,
    "convention": "course",
    "tol": 0.9,
    "dtype": "float32",
    "l1_ratio": 0.5,
    "batch_size": 16,
    "degree": 2,
    "lam": 30,
    "width": 3,
}
WITH_EACH_OPTION = [Combination(model) for model in MODELS] + [Combination("polynomial", kind) for kind in [*KINDS][1:]]


@over(WITH_EACH_OPTION, quick=[Combination("trees"), Combination("estimator")])
def test_no_option_is_ignored(case, tmp_path):
    """Least squares is solved outright, so it is a loss with a link that shows `tol` and `solver` at work."""
    case = case._replace(loss="two classes")
    X, y = case.rows(tmp_path, signal=1)
    factors = {"penalty_factor": np.arange(X.shape[1]) % 2 + 1, "sample_weight": np.arange(ROWS) % 2 + 1}

    def outcome(**options):
        if case.model == "estimator":
            return jaxbv.learning_curve(X, y, sizes=[1.0], **case.options | options).val_error.tolist()
        model = jaxbv.fit(X, y, **case.options | options)
        return model.decision_function(X).tolist(), model.converged

    usual, idle = outcome(), []
    for name, value in (OPTIONS | factors).items():
        try:
            idle += [name] * (outcome(**{name: value}) == usual)
        except ValueError as error:
            assert "You cannot combine" in str(error) and name in str(error)
    assert idle == ["solver"] * (case.model in ("polynomial", "spline", "kernel") and "solver" in idle)  # the default
