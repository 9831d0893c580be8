"""Time jaxbv beside its peers, once their answers agree: python scripts/benchmark [PART ...]

It needs only jax, optax, NumPy and scikit-learn, and skips the peers that are absent.
"""

import argparse
import importlib.util
import os
import platform
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1]))  # so that a checkout needs no install
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR"):
    os.environ.pop(variable, None)
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # but for the processes that time a later run
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # first calls run in a second process on the same GPU

import jax  # noqa: E402
import numpy as np  # noqa: E402
import optax  # noqa: E402
import peers  # noqa: E402
import sklearn  # noqa: E402
from command import command  # noqa: E402
from digits import digits  # noqa: E402
from large import large, loo_targets, memmap, wide  # noqa: E402
from lasso import lasso  # noqa: E402
from network import network  # noqa: E402
from peers import timed  # noqa: E402
from probe import probe  # noqa: E402
from sparse_path import sparse_path  # noqa: E402
from starts import first_and_later, first_calls  # noqa: E402
from table import HEADING, against, agree, row  # noqa: E402
from targets import targets  # noqa: E402
from workloads import Logistic, Ridge  # noqa: E402

import jaxbv  # noqa: E402


def warm(workload: Ridge | Logistic, **options: object) -> tuple[float, list[jaxbv.Sweep]]:
    """The best of three calls on fresh data, after one that compiles, and their results."""
    cases = [workload.data(seed) for seed in range(4)]  # first, since NumPy's threads spin on after making them
    runs = [timed(jaxbv.sweep, *case, **workload.grid | options) for case in cases][1:]
    return min(seconds for seconds, _ in runs), [result for _, result in runs]


def ridge(given: argparse.Namespace) -> None:
    job, workload = "ridge grid", Ridge(given.rows)
    ours, results = warm(workload)
    row(job, "jaxbv", ours, **first_calls("ridge", workload.rows))
    cases = [(*workload.data(seed), list(result.splits)) for seed, result in enumerate(results, 1)]
    runs = [timed(peers.ridge_numpy, *case, **workload.grid) for case in cases]
    against(job, "tuned NumPy", ours, runs, [result.val_error for result in results], 1e-8)
    if given.quick:
        return
    runs = [timed(peers.ridge_loop, *cases[0], **workload.grid | {"lams": workload.lams[[0, -1]]})]
    loop = against(job, "scikit-learn's loop (2 λ, × 25)", ours, runs, [results[0].val_error[:, [0, -1]]], 1e-8, 25)

    seconds, others = warm(workload, solver="lbfgs")
    note = f"{loop / seconds:.0f}× faster than the loop; "
    note += agree(others[0].val_error, results[0].val_error, 1e-7, "L-BFGS")
    row(job, 'jaxbv, `solver="lbfgs"`', seconds, note=note, **first_calls("lbfgs", workload.rows))
    seconds, others = warm(workload, dtype=np.float32)
    row(job, "jaxbv, float32", seconds, note=agree(others[0].val_error, results[0].val_error, 1e-3, "float32"))


def logistic(given: argparse.Namespace) -> None:
    job, workload = "logistic path", Logistic(given.rows)
    ours, results = warm(workload)
    expected, lams = [result.val_error[0, :, 0] for result in results], workload.lams
    data = [(*workload.data(seed), list(result.splits)) for seed, result in enumerate(results, 1)]
    note = agree(peers.newton_reference(*data[0], lams), expected[0], 1e-6, "Newton's method")
    row(job, "jaxbv", ours, note=f"{note} with a tight Newton solve", **first_calls("logistic", workload.rows))

    # Peers get features ready made from all the rows, which moves their errors a little.
    cases = [(peers.features(2).fit_transform(X), y, splits, lams) for X, y, splits in data]
    tools: dict[str, Callable] = {
        "scikit-learn, newton-cholesky": lambda *case: peers.logistic_sklearn(
            *case, solver="newton-cholesky", tol=1e-6
        ),
    }
    if not given.quick:
        tools["scikit-learn, lbfgs"] = peers.logistic_sklearn
    if not given.quick and importlib.util.find_spec("glum"):
        tools["glum"] = peers.logistic_glum
    for tool, function in tools.items():
        against(job, tool, ours, [timed(function, *case) for case in cases], expected, 1e-2)
    for tool, program in peers.outside_commands(given.adelie).items():
        against(job, tool, ours, [peers.logistic_outside(program, *cases[0])], expected, 1e-2)


def optax_step(given: argparse.Namespace) -> None:
    workload = Logistic(given.rows)
    X, y = workload.data(0)
    train = np.arange(len(y) * 4 // 5)
    grid = workload.grid | {"cv": [(train, np.arange(len(train), len(y)))], "solver": optax.adam(0.01)}
    short, long = (min(timed(jaxbv.sweep, X, y, steps=n, **grid)[0] for _ in range(4)) for n in (20, 220))
    with jax.enable_x64(True):
        arguments = jax.device_put(
            (np.full((30, 91), 0.01), peers.features(2).fit_transform(X[train]), y[train], workload.lams)
        )
        gradient = jax.jit(jax.vmap(jax.grad(lambda *a: jaxbv.cost(*a, loss="logistic")), (0, None, None, 0)))
        bare = (
            min(timed(lambda: [gradient(*arguments).block_until_ready() for _ in range(50)])[0] for _ in range(4)) / 50
        )
    step = (long - short) / 200
    row("one step, 30 λ", "one batched gradient", bare)
    row("one step, 30 λ", "jaxbv, `optax.adam`", step, note=f"{step / bare:.2f}× the gradient")


def loo(given: argparse.Namespace) -> None:
    job, workload = "leave-one-out", Ridge(given.rows)
    ours, results = warm(workload, degrees=[3], sizes=None, cv="loo", scale=False)
    row(job, "jaxbv, `scale=False`", ours, **first_calls("loo", workload.rows))
    expand = peers.PolynomialFeatures(3, include_bias=False).fit_transform
    runs = [timed(peers.ridge_loo, expand(X), y, workload.lams) for X, y in map(workload.data, (1, 2, 3))]
    against(job, "`RidgeCV`", ours, runs, [result.mean_val[0, :, 0] for result in results], 1e-8)


def course(given: argparse.Namespace) -> None:
    job, path = "course grid, whole process", [given.course] if given.course else []
    (ours, later), (theirs, _) = (first_and_later(f"course-{tool}", *path) for tool in ("jaxbv", "sklearn"))
    row(job, "jaxbv", None, ours.process, later=later.process)
    row(job, "scikit-learn's loop", None, theirs.process, agree(theirs.figure, ours.figure, 1e-6, "scikit-learn"))


def scaling(given: argparse.Namespace) -> None:
    for job, kind, times in (("ridge grid", Ridge, (5, 50)), ("logistic path", Logistic, (10, 50))):
        base = warm(kind(given.rows))[0]
        for rows in given.rows * np.array(times):
            seconds, (first, later) = warm(kind(rows))[0], first_and_later(job.split()[0], rows)
            note = f"peak {first.peak:.2f} GiB; {seconds / base:.1f}× the time of {given.rows:,} rows"
            row(f"{job}, {rows:,} rows", "jaxbv", seconds, first.call, note, later.call)
    for inputs, terms in ((20, "1,770"), (45, "17,295")):
        row(f"200 rows, {terms} terms, 50 λ", "jaxbv", warm(Ridge(200, inputs), degrees=[3], sizes=None)[0])


MAIN_JOBS = (ridge, logistic, probe, lasso, command)
OTHER_JOBS = (targets, loo_targets, network, digits, optax_step, loo, course, scaling, sparse_path, memmap, large, wide)
PARTS = {part.__name__: part for part in (*MAIN_JOBS, *OTHER_JOBS)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="only the main jobs and their closest peers")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--large", dest="rows", action="store_const", const=200_000, help="200,000 rows, for a GPU")
    parser.add_argument("--course", metavar="ex5data1.mat", help="by default, generated data of the same shape")
    parser.add_argument("--data", default=os.environ.get("JAXBV_DATA"), help="the public files, for the command")
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that has adelie")
    given = parser.parse_args()
    if set(given.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    warnings.simplefilter("ignore")
    versions = ", ".join(f"{module.__name__} {module.__version__}" for module in (jax, optax, np, sklearn))
    print(f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n")
    print(HEADING)
    for part in [PARTS[name] for name in given.parts] or (MAIN_JOBS if given.quick else PARTS.values()):
        part(given)


if __name__ == "__main__":
    main()
