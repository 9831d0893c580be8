"""A job that would fill the memory is refused before anything large is allocated."""

import tracemalloc

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from reference import regression
from scipy import sparse

import jaxbv

X, Y = regression(40)
TABLE = jaxbv.Learner(lambda key, inputs, outputs, width: jnp.zeros((10**5, 10**5)), lambda table, X: X @ table[:2, 0])


def words(classes, rows=4000, columns=2**21):
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(rows), 6), rng.integers(columns, size=6 * rows)
    labels = (np.arange(rows) % classes).astype(str)
    return sparse.csr_array((np.ones(6 * rows), places), shape=(rows, columns)), labels


def towns():
    rows = np.arange(150_000)
    return pd.DataFrame({"town": np.char.add("town ", (rows // 3).astype(str))}), (rows % 1000).astype(str)


def wide(targets):
    rng = np.random.default_rng(0)
    return rng.normal(size=(20, 300)), rng.normal(size=(20, targets))


JOBS = {
    "sparse": (lambda: jaxbv.fit(*words(1000), lam=1), "2,097,152 terms × 1,000 classes"),
    "sparse sweep": (lambda: jaxbv.sweep(*words(1000), lams=[1, 10]), "1,000 classes to 4,000 rows at 2 λ"),
    "sparse lasso": (lambda: jaxbv.sweep(*words(1000), l1_ratio=1), "1,000 classes"),
    "sparse diagnosis": (lambda: jaxbv.diagnose(*words(100)), "100 classes"),
    "a long path": (lambda: jaxbv.sweep(*words(50), lams=np.arange(1, 1001)), "1,000 λ"),
    "many categories": (lambda: jaxbv.fit(*towns()), "50,000 terms × 1,000 classes"),
    "many targets": (lambda: jaxbv.fit(*wide(10_000), degree=2, lam=1), "θ, for each term and output"),
    "mlp": (lambda: jaxbv.fit(X, Y, model=jaxbv.mlp(depth=2), width=100_000), "parameters of width 100,000"),
    "widths": (lambda: jaxbv.sweep(X, Y, model=jaxbv.mlp(depth=2), widths=[2, 100_000]), "width 100,000"),
    "rates": (lambda: jaxbv.sweep(X, Y, model=TABLE, widths=[1], rates=[0.1], solver=optax.sgd), "10,000,000,000"),
    "any learner": (lambda: jaxbv.fit(X, Y, model=TABLE), "10,000,000,000 parameters"),
    "a solver's state": (
        lambda: jaxbv.fit(X, Y, model=jaxbv.mlp(), width=10**6, solver=optax.lbfgs(memory_size=200)),
        "width 1,000,000",
    ),
    "diagnosis": (lambda: jaxbv.diagnose(X, Y, model=jaxbv.mlp(depth=2), width=100_000), "parameters of width"),
    "kept fits": (lambda: jaxbv.diagnose(X, Y, model=jaxbv.mlp(depth=2), width=2000), "up to width 4000"),
}
SLOW_WHEN_TRACED = ("sparse sweep", "sparse lasso", "sparse diagnosis", "a long path", "diagnosis")


@pytest.mark.parametrize(
    ("job", "count"),
    [pytest.param(*job, id=name, marks=[pytest.mark.slow] * (name in SLOW_WHEN_TRACED)) for name, job in JOBS.items()],
)
def test_a_job_past_the_limit_is_refused_with_its_count(job, count):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{count}.* past the limit of .* Use "):
            job()
        assert tracemalloc.get_traced_memory()[1] < 2**30
    finally:
        tracemalloc.stop()


def test_columns_that_are_empty_cost_little():
    X, labels = words(3, rows=60)
    assert (jaxbv.fit(X, labels, lam=0.1).predict(X) == labels).all()
