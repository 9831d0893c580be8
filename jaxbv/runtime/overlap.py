"""Run a few jobs at the same time, so that one compiles while another is traced, computes or grows trees."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import jax

from jaxbv.runtime import progress
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import shared_lock

Result = TypeVar("Result")


def in_parallel(jobs: Sequence[Callable[[], Result]], placement: Placement) -> list[Result]:
    """Their results, in order. They run one at a time where several devices must run the same programs in step."""
    if len(jobs) < 2 or placement.host_cores == 1:
        return [job() for job in jobs]

    def on_the_device(job: Callable[[], Result]) -> Result:
        with jax.default_device(placement.devices[0]):  # the caller's own choice holds for its thread alone
            return job()

    with shared_lock(placement), progress.showing() as display, ThreadPoolExecutor(len(jobs) - 1) as pool:
        others = [pool.submit(copy_context().run, on_the_device, job) for job in jobs[1:]]
        try:
            return [jobs[0](), *(other.result() for other in others)]
        except BaseException:
            display.abandon()
            raise
