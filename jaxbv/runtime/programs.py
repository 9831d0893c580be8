"""Compile a function of one item, map it over a batch, and spread the batch over the devices."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from enum import Enum, auto
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.dtypes import canonicalize_dtype
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbv.core.losses import huber_at, is_huber
from jaxbv.runtime import fingerprints
from jaxbv.runtime.chunks import chunks, even_wave, round_up
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.disk import executables
from jaxbv.runtime.scope import in_this_thread, precision, refuse_after_fork

PROGRAMS_KEPT = 48
# With these, JAX 0.10 compiles in under half the time, and the programs run as fast. Later versions gain nothing.
QUICK_COMPILE: Any = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 1}
# This takes a third of that time again, and leaves loops slow. Products and factorisations are library calls.
LIGHT_COMPILE: Any = {"xla_backend_optimization_level": 0}

Function = Callable[..., Any]
Settings = tuple[tuple[str, Hashable], ...]  # its keyword arguments, which select the program

# The kernels and shapes that have run out of memory. A GPU takes seconds to fail, so they are not tried again.
_too_large: set[Hashable] = set()
_under_way: dict[Hashable, Future[Any]] = {}


class _Program(NamedTuple):
    """Newer JAX may keep a view of a closed-over NumPy array, so that changing the array changes the program."""

    run: Any
    arrays: tuple[Any, ...] = ()  # that it closes over
    digest: bytes = fingerprints.digest(())  # of them, when it was compiled


class _Compiling(Enum):
    FULL = auto()
    LIGHT = auto()
    WHEN_CALLED = auto()  # by `jit` itself, so that the caller may trace it


class _Lifted(Enum):
    """Stands in a program's settings for one that comes from the data, and so goes in as an argument."""

    HUBER = auto()


def _lifted(settings: dict[str, Any]) -> tuple[Settings, list[float]]:
    """The settings that select the program, and the δ of each Huber's loss among them."""
    deltas = [leaf.key for leaf in jax.tree.leaves(settings) if is_huber(leaf)]
    if deltas:
        settings = jax.tree.map(lambda leaf: _Lifted.HUBER if is_huber(leaf) else leaf, settings)
    return tuple(settings.items()), deltas


def _with_deltas(function: Function, settings: Settings, deltas: list[Any], *arguments: Any) -> Any:
    given = iter(deltas)
    whole = jax.tree.map(lambda leaf: huber_at(next(given)) if leaf is _Lifted.HUBER else leaf, dict(settings))
    return function(*arguments, **whole)


@lru_cache(maxsize=PROGRAMS_KEPT)
def _compiled(*key: Any) -> _Program:
    """Threads that want the same program at once wait for the first of them to compile it."""
    own: Future[_Program] = Future()
    first = _under_way.setdefault(key, own)
    if first is own:
        try:
            own.set_result(_new_program(*key))
        except BaseException as error:  # which each of them raises
            own.set_exception(error)
        del _under_way[key]
    return first.result()


def _new_program(function: Function, settings: Settings, how: _Compiling, structure: Any, *types: Any) -> _Program:
    """A `jit` of a new function, for these shapes alone, so that dropping it from the cache frees its code."""
    jitted = jax.jit(lambda *arguments: _with_deltas(function, settings, *arguments))
    if how == _Compiling.WHEN_CALLED:
        return _Program(jitted)
    options: Any = {}
    if jax.default_backend() == "cpu":
        options |= QUICK_COMPILE if jax.__version_info__ < (0, 11) else {}
        options |= LIGHT_COMPILE if how == _Compiling.LIGHT else {}
    shapes = [jax.ShapeDtypeStruct(shape, canonicalize_dtype(dtype), sharding=place) for shape, dtype, place in types]
    path = executables.path_for(function, settings, how, structure, shapes)
    if path and (loaded := executables.load(path)):
        return _Program(loaded)
    deltas = [1.0 for leaf in jax.tree.leaves(settings) if leaf is _Lifted.HUBER]
    traced = jitted.trace(deltas, *structure.unflatten(shapes))
    executable = traced.lower().compile(options)
    if path:
        executables.save(path, executable)
    arrays = tuple(constant for constant in fingerprints.constants(traced.jaxpr) if np.ndim(constant))
    return _Program(executable, arrays, fingerprints.digest(arrays))


@cache
def _on(device: Any) -> Any:
    return jax.device_put(np.zeros(1, bool), device).sharding


def _program(function: Function, settings: dict[str, Any], light: bool, *arguments: Any) -> Any:
    (leaves, structure), (static, deltas) = jax.tree.flatten(arguments), _lifted(settings)
    devices = settings.get("devices", ())
    usual = _on(devices[0]) if len(devices) == 1 else None  # where NumPy's arrays go
    types = ((leaf.shape, leaf.dtype, getattr(leaf, "sharding", usual)) for leaf in leaves)
    key = (function, static, _Compiling.LIGHT if light else _Compiling.FULL, structure, *types)
    program = _compiled(*key)
    if fingerprints.digest(program.arrays) != program.digest:
        _compiled.cache_clear()  # it cannot drop one program alone, and this is rare
        program = _compiled(*key)
    return partial(program.run, deltas)


def compiled(function: Function, /, *arguments: Any, **settings: Hashable) -> Any:
    """The program that `call` would run. Finding it takes longer than a small one runs, so many calls keep it."""
    return _program(function, settings, False, *arguments)


def call(function: Function, /, *arguments: Any, **settings: Hashable) -> Any:
    """`function(*arguments, **settings)` in NumPy, compiled once for these shapes and settings."""
    return fetch(compiled(function, *arguments, **settings)(*arguments))


def call_traceable(function: Function, /, *arguments: Any, **settings: Hashable) -> Any:
    """`call`, for arguments that the user's own `jit`, `grad` or `vmap` may be tracing."""
    refuse_after_fork()
    leaves, structure = jax.tree.flatten(arguments)
    program = _compiled(function, tuple(settings.items()), _Compiling.WHEN_CALLED, structure, *map(jax.typeof, leaves))
    return program.run([], *arguments)


def _mapped(batch: Any, shared: Any, kernel: Function, settings: Hashable, devices: Any, vectorise: bool) -> Any:
    def over_batch(batch: Any, shared: Any) -> Any:
        def one(item: Any) -> Any:
            return kernel(item, shared, settings)

        return jax.vmap(one)(batch) if vectorise else lax.map(one, batch)

    if len(devices) > 1:
        spread, whole, mesh = PartitionSpec("batch"), PartitionSpec(), Mesh(np.array(devices), "batch")
        over_batch = jax.shard_map(over_batch, mesh=mesh, in_specs=(spread, whole), out_specs=spread, check_vma=False)
    return over_batch(batch, shared)


def put(tree: Any, placement: Placement, dtype: Any, spread: bool) -> Any:
    """Move arrays to the devices, floats as `dtype`. With `spread`, each device gets only its shard of axis 0."""
    tree = jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" and a.dtype != dtype else a, tree)
    if len(placement.devices) == 1:
        # A CPU's program takes NumPy's arrays ten times sooner than `device_put` does.
        is_at_hand = not placement.accelerated and all(type(leaf) is np.ndarray for leaf in jax.tree.leaves(tree))
        return tree if is_at_hand else jax.device_put(tree, placement.devices[0])
    sharding = NamedSharding(Mesh(np.array(placement.devices), "batch"), PartitionSpec("batch" if spread else None))

    def one(array: Any) -> jax.Array:
        target = sharding if array.ndim else sharding.update(spec=PartitionSpec())
        if isinstance(array, jax.Array):
            return jax.device_put(array, target)
        return jax.make_array_from_callback(array.shape, target, lambda index: np.asarray(array[index]))

    return jax.tree.map(one, tree)


def run(
    kernel: Function,
    settings: Hashable,
    batch: Any,
    shared: Any,
    placement: Placement,
    dtype: Any,
) -> Any:
    """`kernel(item, shared, settings)` for each item along axis 0 of `batch`.

    An accelerator takes the items side by side under `vmap`. On a CPU each core loops over its share inside one
    program, which keeps an item in cache and lets it stop when it is done. A batch that runs out of memory is
    halved.
    """
    items, devices = len(jax.tree.leaves(batch)[0]), len(placement.devices)
    attempt = (kernel, settings, placement.devices, *(leaf.shape for leaf in jax.tree.leaves((batch, shared))))
    if attempt not in _too_large:
        try:
            return _on_every_core(kernel, settings, batch, shared, placement, dtype)
        except MemoryError:
            if items <= devices or jax.process_count() > 1:  # several processes must run the same programs
                raise
            _too_large.add(attempt)
    on_host = fetch(batch)
    half = round_up(items, 2 * devices) // 2
    halves = (jax.tree.map(itemgetter(index), on_host) for index, _ in chunks(np.arange(items), half))
    results = [fetch(run(kernel, settings, part, shared, placement, dtype)) for part in halves]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:items], *results)


def _on_every_core(
    kernel: Function, settings: Hashable, batch: Any, shared: Any, placement: Placement, dtype: Any
) -> Any:
    items = len(jax.tree.leaves(batch)[0])
    length = items // max(n for n in range(1, placement.cores + 1) if items % n == 0)
    parts = [jax.tree.map(itemgetter(slice(i, i + length)), batch) for i in range(0, items, length)]
    results = _called(kernel, settings, [(part, shared) for part in parts], placement, dtype)
    return results[0] if len(results) == 1 else jax.tree.map(lambda *arrays: np.concatenate(arrays), *results)


def run_each(
    kernel: Function, settings: Hashable, calls: Sequence[tuple[Any, Any]], placement: Placement, dtype: Any
) -> list[Any]:
    """`run` for each (batch, shared) of the same shapes. On a CPU, batches of one item go to whichever core is free."""
    if len(jax.tree.leaves(calls[0][0])[0]) == 1:
        return _called(kernel, settings, calls, placement, dtype)
    return [run(kernel, settings, batch, shared, placement, dtype) for batch, shared in calls]


def _called(
    kernel: Function, settings: Hashable, calls: Sequence[tuple[Any, Any]], placement: Placement, dtype: Any
) -> list[Any]:
    with precision(dtype):
        batches = put([batch for batch, _ in calls], placement, dtype, spread=True)
        distinct = put({id(shared): shared for _, shared in calls}, placement, dtype, spread=False)
        shareds = [distinct[id(shared)] for _, shared in calls]
        mapped = {
            "kernel": kernel,
            "settings": settings,
            "devices": placement.devices,
            "vectorise": placement.accelerated,
        }
        program = _program(_mapped, mapped, placement.unoptimised, batches[0], shareds[0])
        if placement.accelerated or len(placement.devices) > 1:
            return jax.block_until_ready(list(map(program, batches, shareds)))
        results, waiting = [None] * len(calls), iter(range(len(calls)))

        def on_a_core() -> None:
            for call in waiting:
                results[call] = fetch(program(batches[call], shareds[call]))

        threads = even_wave(len(calls), placement.cores) if placement.cores > 1 else 1
        with ThreadPoolExecutor(threads) as pool:
            others = [pool.submit(in_this_thread(dtype)(on_a_core)) for _ in range(threads - 1)]
            on_a_core()
        for other in others:
            other.result()
        return results


def fetch(tree: Any) -> Any:
    """The arrays in NumPy, on every process."""
    leaves, structure = jax.tree.flatten(tree)
    if all(getattr(leaf, "is_fully_addressable", True) for leaf in leaves):
        return jax.tree.unflatten(structure, map(np.asarray, leaves))
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(tree, tiled=True)
