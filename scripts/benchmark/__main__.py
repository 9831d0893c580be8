"""Time jaxbv beside its fastest peer, job by job. It skips the peers and the data that are absent."""

import argparse
import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path

ROOT = str(Path(__file__).resolve().parents[2])
sys.path.append(ROOT)  # so that a checkout needs no install
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR", "JAX_ENABLE_COMPILATION_CACHE"):
    os.environ.pop(variable, None)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # first calls run in a second process on the same GPU
os.environ |= {"PYTHONPATH": ROOT, "PYTHONWARNINGS": "ignore"}

import jax  # noqa: E402
import jobs  # noqa: E402
import numpy as np  # noqa: E402
import sklearn  # noqa: E402
import timing  # noqa: E402
from job import Job  # noqa: E402

HEADING = "| job | first run | later run | warm | fastest peer | its time | lead |\n|---|---|---|---|---|---|---|"


def _figure(value: float | None) -> str:
    return "" if value is None else np.format_float_positional(value, 2, fractional=False, trim="-")


def _row(job: Job, given: argparse.Namespace) -> list[str]:
    if job.runs_once:
        first = timing.first_call(job, given.scale, 0)
        return [job.name + f", in {first.peak:.1f} GiB" * (not job.peers), _figure(first.seconds), *[""] * 5]
    starts = [None if given.warm else timing.first_call(job, given.scale, seed).seconds for seed in (0, 1)]
    seconds, lead = timing.warm(job)
    beside = [lead.peer, _figure(lead.seconds), _figure(lead.seconds / seconds)] if lead else [""] * 3
    return [job.name, *map(_figure, [*starts, seconds]), *beside]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python scripts/benchmark", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORDS", help="main, features, limits, or part of a job's name")
    parser.add_argument("--warm", action="store_true", help="leave out the first and later runs")
    parser.add_argument("--scale", type=float, default=1, help="times the usual rows, such as 10 for a GPU")
    parser.add_argument("--data", help="the folder of public files, for the command. By default, JAXBV_DATA")
    given = parser.parse_args()
    os.environ |= {"JAXBV_DATA": str(Path(given.data).resolve())} if given.data else {}
    chosen = [
        job
        for group, members in jobs.groups(given.scale).items()
        for job in members
        if not given.words or group in given.words or any(words in job.name for words in given.words)
    ]
    if not chosen:
        parser.error("no job has such a name. scripts/benchmark/jobs.py lists them")
    warnings.simplefilter("ignore")
    versions = ", ".join(f"{module.__name__} {module.__version__}" for module in (jax, np, sklearn))
    print(f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}\n")
    print(HEADING)
    for job in chosen:
        with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
            print("|", " | ".join(_row(job, given)), "|", flush=True)


if __name__ == "__main__":
    main()
