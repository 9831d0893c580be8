"""Certified and published results."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxbv

NIST = {
    "Filip": 11,
    "Longley": 11,
    "Norris": 11,
    "Pontius": 11,
    "Wampler2": 11,
    "Wampler1": 8,
    "Wampler3": 8,
    "Wampler4": 8,
    "Wampler5": 6,
}
AUTO = [24.23151, 19.24821, 19.33498, 19.42443, 19.03321, 18.97864, 18.83305, 18.96115, 19.06863, 19.49093]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "digits"), NIST.items())
def test_nist(data, name, digits):
    lines = (data / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:60] if re.match(r"\s*B\d", line)]
    rows = np.loadtxt(lines[60:])
    model = jaxbv.fit(rows[:, 1:], rows[:, 0], degree=1 if name == "Longley" else len(certified) - 1)
    assert model.converged
    assert_allclose([model.intercept, *model.coef], certified, rtol=10.0**-digits)


@pytest.mark.slow
def test_auto_leave_one_out(data):
    cars = jaxbv.read_table(data / "textbook" / "Auto.csv").dropna()
    curve = jaxbv.degree_curve(cars["horsepower"], cars["mpg"], degrees=range(1, 11), cv="loo")
    assert_allclose(2 * curve.mean_val.ravel(), AUTO, rtol=0, atol=6e-6)


@pytest.mark.slow
def test_default(data):
    table = jaxbv.read_table(data / "textbook" / "Default.xlsx")
    model = jaxbv.fit(table[["balance"]], table["default"], lam=0)
    assert_allclose([model.intercept, *model.coef], [-10.651331, 0.005499], rtol=0, atol=6e-7)
    assert list(model.classes) == ["No", "Yes"]


@pytest.mark.slow
def test_prostate(data):
    table = jaxbv.read_table(data / "textbook" / "prostate.data")
    train, test = (table[table["train"] == flag] for flag in "TF")
    model = jaxbv.fit(train.loc[:, "lcavol":"pgg45"], train["lpsa"])
    assert_allclose(2 * model.error(test, test["lpsa"]), 0.521274, rtol=0, atol=6e-7)


@pytest.mark.slow
def test_heart_disease(data):
    table = jaxbv.read_table(data / "textbook" / "SAheart.data")
    model = jaxbv.fit(table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]], table["chd"], lam=0)
    published = [-4.129600, 0.005761, 0.079526, 0.184779, 0.939185, -0.034543, 0.000607, 0.042541]
    assert_allclose([model.intercept, *model.coef], published, rtol=0, atol=6e-7)
    assert model.terms[3] == "famhist=Present"
