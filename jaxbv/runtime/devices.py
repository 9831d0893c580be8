"""The devices that a job runs on, with their memory, cores and speed."""

from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbv.runtime.cores import usable_cores

CPU_BUDGET = 256 * 2**20  # bytes for one chunk
HOST_BUDGET = 2**30  # bytes that an accelerator's chunk may take on the host
DEVICE_SHARE = 4  # a chunk may take one part in this many of an accelerator's memory
MOST_CORES = 16
CORE_FLOPS, ACCELERATOR_FLOPS = 1.5e10, 3e12


class Placement(NamedTuple):
    devices: tuple[Any, ...]
    accelerated: bool
    unoptimised: bool = False  # whether the work is so little that a program need not be optimised

    @property
    def budget(self) -> int:
        """Bytes for one chunk on one device."""
        stats = self.devices[0].client.local_devices()[0].memory_stats() if self.accelerated else None
        return (stats or {}).get("bytes_limit", 0) // DEVICE_SHARE or CPU_BUDGET

    @property
    def cores(self) -> int:
        """How many threads may each run a part of a batch."""
        return 1 if self.accelerated else self.host_cores

    @property
    def host_cores(self) -> int:
        """How many threads may each run a job. Several devices must run the same programs in step."""
        return 1 if len(self.devices) > 1 else min(usable_cores(), MOST_CORES)

    @property
    def flops(self) -> float:
        """A rough rate, used only to size chunks and to weigh padding against compilation."""
        return ACCELERATOR_FLOPS if self.accelerated else CORE_FLOPS * max(self.cores, 2)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(
            f"{d.platform}:{d.id}" + (f" ({d.device_kind})" if d.platform != "cpu" else "") for d in self.devices
        )


def place(X: Any, subsets: int) -> Placement:
    """Where X is if the user put it there, and otherwise every device that can be given a subset."""
    if isinstance(X, jax.Array) and X.committed:
        devices = sorted(X.devices(), key=lambda device: device.id)
    elif (chosen := jax.config.jax_default_device) is not None:  # type: ignore[attr-defined]
        devices = jax.local_devices(backend=chosen) if isinstance(chosen, str) else [chosen]
    else:
        devices = jax.devices() if subsets > 1 else jax.local_devices()
    if devices[0].platform != "cpu" and not _has_float64(devices[0].client.local_devices()[0]):
        if isinstance(X, jax.Array):
            raise ValueError(f"X is on {devices[0].device_kind}, which has no float64. Pass it as a NumPy array.")
        devices = jax.local_devices(backend="cpu")
    if all(device.process_index == jax.process_index() for device in devices):
        devices = devices[:subsets]
    return Placement(tuple(devices), devices[0].platform != "cpu")


@cache
def _has_float64(device: Any) -> bool:
    """Origins and scales are in float64 whatever the `dtype`. Some devices refuse it, and some round it."""
    almost_one = np.nextafter(1.0, 2.0)
    try:
        with jax.enable_x64(True):
            return float(jax.device_put(almost_one, device) - 1) == almost_one - 1
    except (RuntimeError, TypeError):
        return False
