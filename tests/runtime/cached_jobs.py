"""Run each kind of job whose programs are kept on disk, and print how many it compiled, with its answer."""

import json
import sys
import warnings

import jax
import numpy as np
import pandas as pd
from scipy import sparse

import jaxbv

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = X[:, 0] + rng.normal(size=200)
classes, counts = np.array(list("abc"))[np.digitize(y, [-1, 1])], rng.poisson(np.exp(X[:, 0]))
words = sparse.csr_array(rng.random((200, 600)) < 0.05)
towns = pd.DataFrame({"x": X[:, 0], "town": [f"town {row % 65}" for row in range(200)]})


def swept(X, y, **options):
    result = jaxbv.sweep(X, y, **{"degrees": [1], "lams": [1, 10], "cv": 2} | options)
    return result.mean_val.sum() + result.best().model.error(X, y)


def from_a_file():
    np.save("X.npy", X)
    return swept(np.load("X.npy", mmap_mode="r"), y)


def simulated():
    found = jaxbv.simulate(lambda rng, rows: rng.random(rows), np.ravel, noise=1, degrees=[1], sizes=[20], rounds=4)
    return found.variance.sum()


JOBS = {
    "sparse": lambda: swept(words, y),  # first, so that no other job has prepared the way
    "sparse classes": lambda: swept(words, classes),
    "sparse lasso": lambda: swept(words, y, l1_ratio=1, lams=[10, 30]),
    "many categories": lambda: swept(towns, y),
    "ridge": lambda: swept(X, y, degrees=[1, 2], sizes=[50, 100]),
    "float32": lambda: swept(X, y, dtype="float32"),
    "lbfgs": lambda: swept(X, y, solver="lbfgs"),
    "leave-one-out": lambda: swept(X, y, cv="loo", scale=False),
    "logistic": lambda: swept(X, y > 0),
    "softmax": lambda: swept(X, classes),
    "poisson": lambda: swept(X, counts, loss="poisson"),
    "lasso": lambda: swept(X, y, l1_ratio=1),
    "many targets": lambda: swept(X, np.c_[y, X[:, 1] * y]),
    "widths": lambda: swept(X, y, degrees=None, widths=[1, 2]),
    "spline": lambda: swept(X, y, family="spline"),
    "kernel": lambda: swept(X, y, family="kernel", degrees=None),
    "memmap": from_a_file,
    "tune": lambda: jaxbv.tune(X, y, cv=2).val_error,
    "decompose": lambda: jaxbv.decompose(X, y, degrees=[1], lams=[1], rounds=4).variance.sum(),
    "simulate": simulated,
    "diagnose": lambda: jaxbv.diagnose(X, y, cv=2).winner.model.error(X, y),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    events, found = [], {}
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    for name in sys.argv[1:] or JOBS:
        events.clear()
        answer = float(JOBS[name]())
        found[name] = sum(event.endswith("backend_compile_duration") for event in events), answer
    print(json.dumps(found))
