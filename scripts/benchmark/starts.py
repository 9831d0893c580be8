"""Time a job's first call in new processes: with nothing on disk, and then with what that run left."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peers import timed

HERE = Path(__file__).resolve().parent
TRIES, PATIENCE = 3, 20  # there is no further try after this many seconds


class Start(NamedTuple):
    process: float  # seconds, with the imports
    call: float  # seconds
    peak: float  # GiB
    figure: float  # to compare with another tool's


def with_cache_in(folder: str) -> dict[str, str]:
    """The environment for a process that keeps its programs there."""
    cache = {"XDG_CACHE_HOME": folder, "JAX_ENABLE_COMPILATION_CACHE": "true"}
    return os.environ | cache | {"PYTHONPATH": str(HERE.parents[1]), "PYTHONWARNINGS": "ignore"}


def first_and_later(job: str, *arguments: object) -> tuple[Start, Start]:
    """The best of a few tries at one of fresh.py's jobs. The later run has other data."""
    tries: list[list[Start]] = []
    while len(tries) < TRIES and sum(start.process for pair in tries for start in pair) < PATIENCE:
        with tempfile.TemporaryDirectory() as folder:
            tries.append([_start(folder, job, seed, *arguments) for seed in (0, 1)])
    first, later = np.min(tries, axis=0)
    return Start(*first), Start(*later)


def _start(folder: str, *arguments: object) -> Start:
    command = [sys.executable, str(HERE / "fresh.py"), *map(str, arguments)]
    seconds, output = timed(subprocess.check_output, command, env=with_cache_in(folder))
    return Start(seconds, *map(float, output.split()))


def first_calls(job: str, *arguments: object) -> dict[str, float]:
    """As `table.row` takes them."""
    first, later = first_and_later(job, *arguments)
    return {"first": first.call, "later": later.call}
