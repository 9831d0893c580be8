"""How many cores this process may keep busy."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # in versions 2 and 1


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _quota(CGROUP) or allowed)


@cache
def _quota(cgroup: Path) -> int | None:
    """A container sees all of its host's cores, but may have the time of only a few."""
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):  # the files are absent, or the quota is "max"
            time, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            return math.ceil(time / period) if time > 0 else None
    return None
