"""Jobs at the limits. Each runs in a process of its own, as `python large.py JOB SHARE`, to measure its memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from table import against, row

import jaxbv

LAMS = np.geomspace(0.1, 1e5, 20)
WRITTEN_ROWS = 10_000  # at a time
Work = Callable[[], float]  # gives a validation or training error


def mapped_ridge(share: float, folder: Path) -> Work:
    rng, rows, inputs = np.random.default_rng(0), int(400_000 * share), 768
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (rows, inputs))
    y, slopes = rng.normal(size=rows), rng.normal(0, 0.05, inputs)
    for start in range(0, rows, WRITTEN_ROWS):
        block = X[start : start + WRITTEN_ROWS]
        block[:] = rng.standard_normal(block.shape, np.float32)
        y[start : start + WRITTEN_ROWS] += block @ slopes
    return lambda: jaxbv.sweep(X, y, degrees=[1], lams=LAMS).mean_val.min()


def quadratic_logistic(share: float, folder: Path) -> Work:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(int(1_000_000 * share), 23))
    y = X[:, 0] + X[:, 1] * X[:, 2] > rng.logistic(size=len(X))
    return lambda: _cost(jaxbv.fit(X, y, degree=2, lam=1))


def thousand_classes(share: float, folder: Path) -> Work:
    rng = np.random.default_rng(0)
    y = np.arange(int(20_000 * share)) % 1000
    X = 0.3 * rng.normal(size=(1000, 128))[y] + rng.normal(size=(len(y), 128))
    return lambda: _cost(jaxbv.fit(X, y, loss="logistic", lam=10))


def wide_diagnosis(share: float, folder: Path) -> Work:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, int(2000 * share)))
    y = X[:, :20].sum(1) / 3 + rng.normal(size=len(X))
    return lambda: jaxbv.diagnose(X, y).winner.val_error


def _cost(model: jaxbv.Model) -> float:
    if not model.converged:
        sys.exit(f"The fit did not converge: {model.reason}")
    return model.history.cost[-1]


def _anonymous_gib() -> float:
    """The process's memory beside mapped files. NaN without Linux's /proc."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("RssAnon:")[1].split()[0]) / 2**20 if status.exists() else np.nan


def measure(job: str, share: str) -> None:
    """Print seconds, CPU seconds, the peak in GiB, and the job's figure."""
    seen = [0.0]

    def watch() -> None:
        while True:
            seen.append(_anonymous_gib())
            time.sleep(0.02)

    with tempfile.TemporaryDirectory() as folder:
        work = globals()[job](float(share), Path(folder))
        threading.Thread(target=watch, daemon=True).start()
        start, cpu = time.perf_counter(), time.process_time()
        figure = work()
        print(time.perf_counter() - start, time.process_time() - cpu, np.max(seen), figure)


def _in_new_process(job: Callable[..., Work], share: float, title: str) -> None:
    environment = os.environ | {"PYTHONPATH": str(Path(jaxbv.__file__).parents[1]), "PYTHONWARNINGS": "ignore"}
    output = subprocess.check_output([sys.executable, __file__, job.__name__, str(share)], env=environment)
    seconds, cpu, peak, figure = map(float, output.split())
    row(title, "jaxbv", seconds, note=f"a first call; {cpu:.0f} CPU s; peak {peak:.2f} GiB; error {figure:.3f}")


def memmap(given: argparse.Namespace) -> None:
    _in_new_process(mapped_ridge, 0.1, "ridge, 40,000 × 768 memmap")
    _in_new_process(mapped_ridge, 1, "ridge, 400,000 × 768 memmap")


def large(given: argparse.Namespace) -> None:
    _in_new_process(quadratic_logistic, 1, "logistic, degree 2, 1,000,000 × 23")
    _in_new_process(thousand_classes, 1, "1,000 classes, 20,000 × 128")


def wide(given: argparse.Namespace) -> None:
    _in_new_process(wide_diagnosis, 0.25, "diagnosis, 3,000 × 500")
    _in_new_process(wide_diagnosis, 1, "diagnosis, 3,000 × 2,000")


def loo_targets(given: argparse.Namespace) -> None:
    from peers import timed
    from sklearn.linear_model import RidgeCV

    def in_jaxbv(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return jaxbv.sweep(X, Y, degrees=[1], lams=LAMS, cv="loo", scale=False).mean_val.min()

    def in_sklearn(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return -RidgeCV(LAMS).fit(X, Y).best_score_ / 2

    rng, job = np.random.default_rng(0), "leave-one-out, 1,000 targets"
    cases = [
        (X, X @ rng.normal(0, 0.1, (60, 1000)) + rng.normal(size=(200, 1000))) for X in rng.normal(size=(4, 200, 60))
    ]
    (first, _), *runs = (timed(in_jaxbv, *case) for case in cases)
    ours = min(seconds for seconds, _ in runs)
    row(job, "jaxbv", ours, first)
    against(job, "`RidgeCV`", ours, [timed(in_sklearn, *case) for case in cases[1:]], [e for _, e in runs], 1e-8)


if __name__ == "__main__":
    measure(*sys.argv[1:])
