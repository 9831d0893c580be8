"""What an editor, a type checker and `help()` show of the public functions."""

import doctest
import inspect
import re
import subprocess
import sys
from typing import Any

import optax
import pytest
from conftest import ROOT
from reference import regression

import jaxbv

FUNCTIONS = [name for name in jaxbv.__all__ if inspect.isfunction(getattr(jaxbv, name))]


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_gives_every_option_the_result_and_an_example_that_runs(name, tmp_path, monkeypatch):
    function = getattr(jaxbv, name)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.annotation not in (Any, parameter.empty) and parameter.kind != parameter.VAR_KEYWORD
        assert parameter.default is parameter.empty or re.search(rf"\b{parameter.name}\b", function.__doc__)
    examples = doctest.DocTestParser().get_examples(function.__doc__)
    assert "Returns:" in function.__doc__ and examples
    monkeypatch.chdir(tmp_path)
    (tmp_path / "houses.csv").write_text("area,price\n50,100\n70,150\n")
    X, y = regression()
    exec("".join(example.source for example in examples), {"jaxbv": jaxbv, "optax": optax, "X": X, "y": y})


@pytest.mark.slow
def test_a_type_checker_takes_right_options_and_flags_wrong_ones(tmp_path):
    splitting = ["sweep", "learning_curve", "lambda_curve", "degree_curve", "diagnose", "tune"]
    right = [f"jaxbv.{name}(X, [1, 2], cv='loo', solver=optax.adam(1), loss='huber', seed=1)" for name in splitting]
    wrong = [f"jaxbv.{name}(X, X, sead=1)" for name in [*splitting, "fit", "decompose", "split"]]
    wrong += ["jaxbv.sweep(X, X, cv='lo')", "jaxbv.fit(X, X, loss='square')", "jaxbv.fit(X, X, cv=5)", "jaxbv.swep"]
    lines = ["import jaxbv, numpy, optax", "X = numpy.ones(2)", *right, *wrong]
    (tmp_path / "user.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "user.py"]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert {lines[int(line) - 1] for line in re.findall(r"user\.py:(\d+): error", out)} == set(wrong), out
