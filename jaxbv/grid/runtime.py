"""Compile a function of one item, map it over a batch, and spread the batch over the devices."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

CPU_BUDGET = 256 * 2**20  # bytes for one chunk
PROGRAMS_KEPT = 48

# Batched LAPACK calls wait on the pool of threads that they run in, so several at once can hang for good.
_one_at_a_time = threading.RLock()


class Placement(NamedTuple):
    devices: tuple[Any, ...]
    accelerated: bool

    @property
    def budget(self) -> int:
        """Bytes for one chunk on one device."""
        stats = self.devices[0].client.local_devices()[0].memory_stats() if self.accelerated else None
        return stats["bytes_limit"] // 4 if stats else CPU_BUDGET

    @property
    def flops(self) -> float:
        """A rough rate, used only to size chunks and to weigh padding against compilation."""
        return 3e12 if self.accelerated else 3e10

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
    if all(device.process_index == jax.process_index() for device in devices):
        devices = devices[:subsets]
    return Placement(tuple(devices), devices[0].platform != "cpu")


@contextmanager
def precision(dtype: Any) -> Iterator[None]:
    """Full precision in `dtype`, for this thread and this block alone."""
    with _one_at_a_time, jax.enable_x64(np.dtype(dtype) == np.float64), jax.default_matmul_precision("highest"):
        yield


def fingerprint(function: Callable[..., Any], *arguments: Any) -> str:
    """Identify a user's function by what it computes now: it may be made afresh, or read a variable that changes."""
    text = jax.jit(lambda *arguments: function(*arguments)).lower(*arguments).as_text()
    return hashlib.sha256(text.encode()).hexdigest()


@lru_cache(maxsize=PROGRAMS_KEPT)
def compiled(make: Callable[..., Callable[..., Any]], settings: tuple[Hashable, ...], shapes: Hashable) -> Any:
    """`jit(make(*settings))`. One for each `shapes`, so that dropping it from this cache frees its code."""
    # JAX 0.10's older code generator compiles these programs in half the time. Later versions have only one.
    options = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else None
    return jax.jit(make(*settings), compiler_options=options)


def call(make: Callable[..., Callable[..., Any]], settings: tuple[Hashable, ...], *arguments: Any) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    return compiled(make, settings, (structure, *((leaf.shape, leaf.dtype) for leaf in leaves)))(*arguments)


def _mapped(kernel: Callable[..., Any], settings: Hashable, devices: tuple[Any, ...], vectorise: bool) -> Any:
    def over_batch(batch: Any, shared: Any) -> Any:
        def one(item: Any) -> Any:
            return kernel(item, shared, settings)

        return jax.vmap(one)(batch) if vectorise else lax.map(one, batch)

    if len(devices) == 1:
        return over_batch
    spread, whole = PartitionSpec("batch"), PartitionSpec()
    mesh = Mesh(np.array(devices), "batch")
    return jax.shard_map(over_batch, mesh=mesh, in_specs=(spread, whole), out_specs=spread, check_vma=False)


def put(tree: Any, placement: Placement, dtype: Any, spread: bool) -> Any:
    """Move arrays to the devices, floats as `dtype`. With `spread`, each device gets only its part of axis 0."""
    tree = jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" and a.dtype != dtype else a, tree)
    if len(placement.devices) == 1:
        return jax.device_put(tree, placement.devices[0])
    sharding = NamedSharding(Mesh(np.array(placement.devices), "batch"), PartitionSpec("batch" if spread else None))

    def one(array: Any) -> jax.Array:
        target = sharding if array.ndim else sharding.update(spec=PartitionSpec())
        if isinstance(array, jax.Array):
            return jax.device_put(array, target)
        return jax.make_array_from_callback(array.shape, target, lambda index: np.asarray(array[index]))

    return jax.tree.map(one, tree)


def run(
    kernel: Callable[..., Any],
    settings: Hashable,
    batch: Any,
    shared: Any,
    placement: Placement,
    dtype: Any,
    vectorise: bool = False,
) -> Any:
    """`kernel(item, shared, settings)` for each item along axis 0 of `batch`.

    An accelerator takes the items side by side under `vmap`. A CPU takes them in turn inside the same program, which
    keeps each in cache and lets each stop when it is done, unless `vectorise` is set.
    """
    with precision(dtype):
        batch, shared = put(batch, placement, dtype, spread=True), put(shared, placement, dtype, spread=False)
        vectorise = placement.accelerated or (vectorise and len(placement.devices) == 1)
        return jax.block_until_ready(call(_mapped, (kernel, settings, placement.devices, vectorise), batch, shared))


def fetch(tree: Any) -> Any:
    """The arrays in NumPy, on every process."""
    if all(leaf.is_fully_addressable for leaf in jax.tree.leaves(tree)):
        return jax.device_get(tree)
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(tree, tiled=True)
