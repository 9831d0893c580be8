"""A job's first call in a new process: `python fresh.py NAME SCALE SEED` prints its seconds, and its peak in GiB."""

import os
import sys
import tempfile
import threading
import time
from itertools import chain
from pathlib import Path

import jobs
from timing import timed

import jaxbv

STATUS = Path("/proc/self/status")


def _anonymous_gib() -> float:
    """The process's memory beside mapped files. NaN without Linux's /proc."""
    return int(STATUS.read_text().split("RssAnon:")[1].split()[0]) / 2**20 if STATUS.exists() else float("nan")


def main(name: str, scale: str, seed: str) -> None:
    job = next(job for job in chain(*jobs.groups(float(scale)).values()) if job.name == name)
    for public in jaxbv.__all__:  # imports are no part of the time
        getattr(jaxbv, public)
    cache = os.environ["XDG_CACHE_HOME"]
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:  # making the data must leave no program
        data = job.data(int(seed))
    os.environ["XDG_CACHE_HOME"] = cache
    seen = [_anonymous_gib()]

    def watch() -> None:
        while job.runs_once:
            seen.append(_anonymous_gib())
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    print(timed(job.clock, job.run, data)[0], max(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
