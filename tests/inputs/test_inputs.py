"""Categories in any type, dates, the order of indexes, and labels that could be quantities."""

import datetime
import pickle
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxbv
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.target import Target

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = 60
RNG = np.random.default_rng(0)
CODES = np.arange(ROWS) % 3
Y = np.array([1.0, 9.0, 4.0])[CODES] + RNG.normal(0, 0.1, ROWS)
MEANS = np.array([Y[code::3].mean() for code in range(3)])
DAYS = pd.date_range("2024-01-01", periods=3)

# Three categories as they were in training, and as they come back.
SAME = {
    "integers as floats": ([1, 2, 3], [1.0, 2.0, 3.0]),
    "floats as integers": ([1.0, 2.0, 3.0], [1, 2, 3]),
    "numerals as floats": (["1", "2", "3"], [1.0, 2.0, 3.0]),
    "integers as numerals": ([1, 2, 3], ["1.0", "2.0", "3.0"]),
    "float32 as float64": (np.float32([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3]),
    "float64 as float32": ([0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3])),
    "long codes": ([2**60, 2**60 + 1, 2**60 + 2], np.uint64([2**60, 2**60 + 1, 2**60 + 2])),
    "dates in another unit": (DAYS, DAYS.as_unit("ns")),
    "timestamps as dates": (DAYS, DAYS.date),
    "dates as timestamps": (DAYS.date, DAYS),
    "another time zone": (DAYS.tz_localize("Asia/Tokyo"), DAYS.tz_localize("Asia/Tokyo").tz_convert("UTC")),
    "durations": (DAYS - DAYS[1], (DAYS - DAYS[1]).as_unit("s")),
}


def rows_of(values, codes=CODES):
    return pd.Series(values).iloc[codes].reset_index(drop=True).rename("kind")


@pytest.mark.parametrize("case", SAME)
def test_a_category_is_the_same_in_any_type(case):
    trained, returned = rows_of(SAME[case][0]).astype("category"), rows_of(SAME[case][1])
    model = jaxbv.fit(trained.to_frame(), Y)
    for column in (trained, returned, returned.astype("category")):
        assert_allclose(model.predict(column.to_frame()), MEANS[CODES])
        assert model.error(column.to_frame(), Y) == pytest.approx(np.mean((Y - MEANS[CODES]) ** 2) / 2)


@pytest.mark.slow
@pytest.mark.parametrize("case", SAME)
def test_a_class_is_the_same_in_any_type(case):
    trained, returned = rows_of(SAME[case][0]).astype("category"), rows_of(SAME[case][1])
    target = Target.learn(trained, "auto")
    for labels in (trained, returned):
        assert_array_equal(target.encode(labels), CODES)


@pytest.mark.parametrize("trained", [[False, True], [0, 1], ["False", "True"]])
@pytest.mark.parametrize("returned", [[False, True], [0, 1], [0.0, 1.0]])
def test_booleans_are_zero_and_one(trained, returned):
    codes = CODES % 2
    trained, returned = rows_of(trained, codes).astype("category"), rows_of(returned, codes)
    assert_array_equal(Encoder.learn(trained).matrix(returned)[:, 0], codes)
    assert_array_equal(Target.learn(trained, "auto").encode(returned), codes)


@pytest.mark.parametrize(
    ("trained", "new"),
    [(["1.1", "1.2", "2"], "1.10"), (["1", "01", "2"], 1.0), ([2**24, 1, 2], 2**24 + 1), ([0.1, 1, 2], 0.1 + 1e-12)],
)
def test_what_only_looks_alike_stays_apart(trained, new):
    with pytest.raises(ValueError, match="has not seen"):
        Encoder.learn(rows_of(trained).astype("category")).matrix(pd.Series([new]))


def test_stored_levels_are_matched_by_what_they_spell():
    levels = (("1.0", "2.0"), ("0.10000000149011612", "0.5"), ("2024-01-01 00:00:00", "2024-01-02 00:00:00"), None)
    stored = Encoder(("a", "b", "c", "d"), levels, named=True)
    rows = pd.DataFrame({"a": [1, 2], "b": np.float32([0.1, 0.5]), "c": DAYS[:2], "d": DAYS[:2]})
    day = (datetime.date(2024, 1, 1) - datetime.date(1970, 1, 1)).days
    assert_array_equal(stored.matrix(rows), [[0, 0, 0, day], [1, 1, 1, day + 1]])


@pytest.mark.parametrize("towns", [["Ayr", "Bath", "Cork"], ["Ayr", "Bath"]])
def test_a_new_category_is_scored_with_a_warning_and_never_predicted(towns):
    codes = np.arange(ROWS) % len(towns)
    X, new = rows_of(towns, codes), pd.Series(["Derry"] * ROWS)
    model = jaxbv.fit(X, Y)
    expected = np.mean((Y - Y.mean()) ** 2) / 2  # the towns are equally common, so none of them means the mean
    with pytest.warns(UserWarning, match="'Derry'.*60 of 60") as caught:
        assert model.error(new, Y) == pytest.approx(expected)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="validation X.*'Derry'"):
        assert jaxbv.sweep(X, Y, degrees=[1], lams=[0], validation=(new, Y)).val_error.item() == pytest.approx(expected)
    with pytest.raises(ValueError, match="'Derry'"):
        model.predict(new)


NUMBERS, DATES, DURATIONS = rows_of([1.0, 2.0, 3.0]), rows_of(DAYS), rows_of(DAYS - DAYS[0])


@pytest.mark.parametrize(
    ("trained", "given", "cause"),
    [
        (NUMBERS, DATES, "holds dates, but the model was fitted on numbers"),
        (NUMBERS, pl.Series(list(DAYS.date)), "holds dates"),
        (NUMBERS.to_numpy(), list(DAYS.date), "holds dates"),
        (NUMBERS, np.array([1.0, np.datetime64(1, "ns")], object), "holds dates"),
        (NUMBERS, DURATIONS, "holds durations"),
        (DATES, NUMBERS, "holds numbers, but the model was fitted on dates"),
        (DATES, np.ones(3), "holds numbers"),
        (DATES, DURATIONS, "holds durations"),
    ],
)
def test_dates_and_numbers_do_not_stand_in_for_each_other(trained, given, cause):
    model = pickle.loads(pickle.dumps(jaxbv.fit(trained, Y)))
    with pytest.raises(ValueError, match=cause):
        model.predict(given)


def test_dates_are_no_target_weights_or_design():
    model = jaxbv.fit(NUMBERS, Y)
    for call in (
        lambda: model.error(NUMBERS, DATES),
        lambda: model.error(NUMBERS, Y, DATES),
        lambda: jaxbv.solve(DATES, Y),
    ):
        with pytest.raises(ValueError, match="must hold numbers, but holds dates"):
            call()


FRAME = pd.DataFrame({"x": RNG.normal(size=ROWS)})
LINE = 2 * FRAME["x"]
PAIR = (FRAME, LINE)
BACKWARDS = pd.Series(1.0 + np.arange(ROWS))[::-1]
REORDERED = {
    "fit": lambda: jaxbv.fit(FRAME, BACKWARDS),
    "sweep": lambda: jaxbv.sweep(FRAME, BACKWARDS),
    "diagnose": lambda: jaxbv.diagnose(FRAME, BACKWARDS),
    "decompose": lambda: jaxbv.decompose(FRAME, BACKWARDS),
    "tune": lambda: jaxbv.tune(FRAME, BACKWARDS),
    "split": lambda: jaxbv.split(FRAME, BACKWARDS),
    "error": lambda: jaxbv.fit(*PAIR).error(FRAME, BACKWARDS),
    "error's weights": lambda: jaxbv.fit(*PAIR).error(*PAIR, BACKWARDS),
    "validation": lambda: jaxbv.sweep(*PAIR, validation=(FRAME, BACKWARDS)),
    "test": lambda: jaxbv.diagnose(*PAIR, test=(FRAME, BACKWARDS)),
    "cost": lambda: jaxbv.cost([0, 1], FRAME, BACKWARDS),
    "solve": lambda: jaxbv.solve(*PAIR, sample_weight=BACKWARDS),
    "check_gradient": lambda: jaxbv.check_gradient([0, 1], FRAME, BACKWARDS),
    "weights beside y alone": lambda: jaxbv.fit(FRAME.to_numpy(), LINE, sample_weight=BACKWARDS),
    "sweep's groups": lambda: jaxbv.sweep(*PAIR, groups=BACKWARDS),
    "decompose's groups": lambda: jaxbv.decompose(*PAIR, groups=BACKWARDS),
    "split's groups": lambda: jaxbv.split(*PAIR, groups=BACKWARDS),
    "extra_features": lambda: jaxbv.diagnose(*PAIR, extra_features=BACKWARDS),
    "validation's extra_features": lambda: jaxbv.diagnose(
        *PAIR, validation=PAIR, copies=False, extra_features=(LINE, BACKWARDS)
    ),
}


@pytest.mark.parametrize("case", REORDERED)
def test_one_index_in_two_orders_is_refused(case):
    with pytest.raises(ValueError, match="same index in different orders.*'0', '1', '2'.*'59', '58', '57'"):
        REORDERED[case]()


@pytest.mark.slow
def test_indexes_that_agree_or_are_unrelated_go_by_position():
    X = FRAME.sort_values("x")
    y = LINE.loc[X.index]
    for target in (y, y.to_numpy(), y.set_axis(np.arange(ROWS) + 100)):
        assert_allclose(jaxbv.fit(X, target).coef, [2])


@pytest.mark.slow
def test_digits_stay_a_regression_and_warn_once_a_call():
    digits = np.arange(ROWS) % 10
    with pytest.warns(UserWarning, match='from 0 to 9.*loss="logistic".*--loss logistic') as caught:
        model = jaxbv.fit(FRAME, digits)
        jaxbv.degree_curve(FRAME, digits, degrees=[1]).best().model.error(FRAME, digits)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert_allclose([model.coef[0], model.intercept], np.polyfit(FRAME["x"], digits, 1))
    assert jaxbv.fit(FRAME, digits, loss="squared").loss == "squared"


@pytest.mark.parametrize(
    "y",
    [Y, np.arange(10), np.arange(10010) % 1001, 10 * CODES, CODES + 0.5, np.full(ROWS, 3)]
    + [RNG.poisson(mean, rows) for mean in (0.5, 2, 8) for rows in (200, 20_000)],
)
def test_counts_and_measurements_give_no_warning(y):
    assert Target.learn(y, "auto").loss.name == "squared"


@pytest.mark.parametrize("make", [np.asarray, np.float32, pd.DataFrame])
def test_the_matrix_is_copied_once(make):
    X = make(np.ones((20_000, 100)))
    encoder = Encoder.learn(X)
    tracemalloc.start()
    matrix = encoder.matrix(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * matrix.nbytes


@pytest.mark.parametrize("make", [np.float32, jnp.asarray])
def test_only_values_that_are_not_finite_are_refused(make):
    encoder = Encoder.learn(np.ones((2, 2)))
    assert encoder.matrix(make([[3e38, 1], [3e38, 1]])).shape == (2, 2)
    with pytest.raises(ValueError, match="'x1' has a missing value.*row 1"):
        encoder.matrix(make([[3e38, 1], [3e38, np.nan]]))
