"""A column that nearly gives the target away is named, and a strong honest one is not."""

import numpy as np
import pandas as pd
import pytest

import jaxbv
from jaxbv.cli import dataset, parser
from jaxbv.data import leaks
from jaxbv.data.leaks import Clue
from jaxbv.data.problem import Problem
from jaxbv.inputs.options import Fitting

ROWS = 600
RNG = np.random.default_rng(0)
X, NOISE, OTHER = RNG.normal(size=(3, ROWS))
LEFT = X + NOISE > 1
ANSWER = np.where(LEFT, "yes", "no")
KIND = np.array(list("abc"))[np.digitize(X + NOISE, [-1, 1])]
MOSTLY = LEFT & (RNG.random(ROWS) < 0.8)


def clues(y, **columns):
    problem = Problem.of(pd.DataFrame({"x": X} | columns), y, Fitting(missing="fill"))
    return leaks.find(problem, problem.encoder.names)


@pytest.mark.parametrize(
    ("y", "column", "clue"),
    [
        (X + NOISE, np.exp(X + NOISE), Clue("c")),
        (10 * LEFT + NOISE / 2, np.where(LEFT, OTHER, np.nan), Clue("c", None, True)),
        (ANSWER, X + NOISE, Clue("c")),
        (ANSWER, np.where(MOSTLY, OTHER, np.nan), Clue("c", "yes", True)),
        (ANSWER, np.where(MOSTLY, np.abs(OTHER), 0), Clue("c", "yes")),
        (ANSWER, np.where(MOSTLY, np.where(OTHER > 0, "moved", "price"), None), Clue("c", "yes")),
        (ANSWER, pd.Series(pd.date_range("2020", periods=ROWS)).where(MOSTLY), Clue("c", "yes", True)),
        (KIND, OTHER + 20 * (KIND == "b"), Clue("c", "b")),
    ],
)
def test_what_is_a_leak(y, column, clue):
    assert clues(y, c=column) == [clue]


@pytest.mark.parametrize(
    ("y", "column"),
    [
        (NOISE, NOISE + OTHER / 4),
        (ANSWER, 3 * LEFT + OTHER),
        (ANSWER, np.where(RNG.random(ROWS) < 0.1 + 0.6 * LEFT, OTHER, np.nan)),
        (ANSWER, np.where(LEFT | (OTHER > 0), NOISE, np.nan)),
        (np.where(np.arange(ROWS) < 3, "yes", "no"), OTHER),
    ],
)
def test_what_is_none(y, column):
    assert clues(y, c=column) == []


def test_a_trend_is_no_leak():
    t = np.arange(ROWS)
    assert clues(350 + t / 2, Year=1888 + t // 4, t=t, ppb=1000 * (350 + t / 2)) == [Clue("ppb")]


@pytest.mark.slow
def test_the_caution_comes_first_with_the_error_without_the_column():
    table = pd.DataFrame({"x": X, "exit_score": np.where(MOSTLY, OTHER, np.nan)})
    found = jaxbv.diagnose(table, ANSWER, missing="fill", flexible=False)
    without = jaxbv.sweep(table[["x"]], ANSWER, degrees=[found.winner.degree], cv=list(found.sweep.splits)).best()
    assert found.cautions[0].startswith("Likely leak: 'exit_score' nearly gives the class 'yes' away, by where")
    assert f"log loss {without.val_error:.3f}" in found.cautions[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("textbook/Auto.csv", ("--target", "mpg")),
        ("textbook/SAheart.data", ()),
        ("textbook/Default.xlsx", ("--target", "default")),
        ("real/Concrete_Data.xls", ()),
        ("real/airfoil_self_noise.dat", ()),
        ("real/ENB2012_data.xlsx", ()),
        ("messy/ames_train.csv", ()),
        ("messy/bank.csv", ()),
        ("messy/titanic_train.csv", ("--target", "Survived")),
    ],
)
def test_the_ordinary_tables_have_none(data, file, options):
    loaded = dataset.load(parser.build().parse_args(["diagnose", str(data / file), *options]))
    problem = Problem.of(*loaded.pair(loaded.rows), Fitting(missing="fill"))
    assert leaks.find(problem, problem.encoder.names) == []
