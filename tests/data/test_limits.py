"""Jobs past the limits are refused by arithmetic alone."""

import math
import sys

import numpy as np
import pytest
from reference import in_new_process, regression

import jaxbv
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.inputs.options import Fitting
from jaxbv.models import linear
from jaxbv.sweeps import axes


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_refusals_under_a_cap_on_memory_and_time():
    code = """
        import resource, numpy as np
        from jaxbv import decompose, diagnose, fit, sweep, tune
        X, y = np.random.default_rng(0).normal(size=(500, 300)), np.arange(500.0)
        fit(X[:, 0], y)
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(0)[:2])) + 30,) * 2)
        for job in (
            lambda: fit(X, y, degree=9),
            lambda: sweep(X, y, degrees=[1, 9]),
            lambda: diagnose(X, y, degree=9),
            lambda: decompose(X, y, degrees=[9]),
            lambda: tune(X, y, degree=9),
            lambda: fit(X[:, 0], y, degree=10**9),
            lambda: sweep(X, y, degrees=range(10**10)),
            lambda: sweep(X, y, lams=np.arange(10**5), sizes=range(1, 400)),
            lambda: sweep(X, y, repeats=10**9),
            lambda: decompose(X, y, rounds=10**9),
            lambda: sweep(X, y, degrees=[2], lams=np.arange(10**4), keep_theta=True),
            lambda: fit(X, y, loss="logistic"),
        ):
            try:
                job()
            except ValueError as error:
                print(error)
    """
    messages = in_new_process(code, JAX_PLATFORMS="cpu").splitlines()
    assert len(messages) == 12 and all("past the limit" in message for message in messages)
    assert all(f"{math.comb(309, 9) - 1:,} terms" in m and "Degree 2 would fit" in m for m in messages[:5])


@pytest.mark.parametrize(("rows", "inputs"), [(5, 1), (100, 300), (50, 20_000), (7000, 120), (200_000, 12)])
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_default_grids_fit(rows, inputs, classes):
    X, y = regression(rows, inputs)
    problem = Problem.of(
        X, np.arange(rows) % classes if classes else y, Fitting(loss="logistic" if classes else "auto")
    )
    models = axes.models(problem)
    assert linear.counts(problem, models).max() <= problem.most_terms
    assert len(models.values) * len(axes.lams(problem)) * 5 <= limits.CELLS


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(2 * 10**9)
    with pytest.raises(ValueError, match="past the limit"):
        jaxbv.read_table(tmp_path / "huge.csv")
