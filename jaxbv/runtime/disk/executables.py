"""Save and load whole executables. Whatever goes wrong here, the program is compiled as if there were no cache."""

import pickle
import zlib
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from jaxbv.runtime.disk import folder, keys

SPARSE_KERNEL = b"_csr_"  # in the names of cuSPARSE's calls
QUICKEST_COMPRESSION = 1


def path_for(*program: Any) -> Path | None:
    """Where the program with this function, these settings and these shapes is kept, if it may be."""
    flags = jax.config.values
    # A program that came from JAX's own cache is serialised without its code, so the two cannot both be on.
    if not flags["jax_enable_compilation_cache"] or flags["jax_compilation_cache_dir"] is not None:
        return None
    with suppress(keys.NoKey, ImportError, OSError, RuntimeError):  # there may be no home, or no room in it
        name = keys.key_of(program) + folder.SUFFIX
        if place := folder.private_folder():
            return place / name
    return None


def load(path: Path) -> jax.stages.Compiled | None:
    with suppress(Exception):
        if content := folder.read(path):
            platform, device_id, (code, in_tree, out_tree) = pickle.loads(zlib.decompress(content))
            devices = [device for device in jax.local_devices(backend=platform) if device.id == device_id]
            if platform == "cpu":
                _start_lapack()
            if SPARSE_KERNEL in code:
                import_module("jax.experimental.sparse")  # which registers it, and is too slow to import for all
            return serialize_executable.deserialize_and_load(code, in_tree, out_tree, platform, devices)
    return None


def save(path: Path, program: jax.stages.Compiled) -> None:
    if keys.source_digest() != keys.IMPORTED_SOURCE:  # this process may be running a mix of old files and new
        return
    with suppress(Exception):
        (device,) = jax.tree.leaves(program.output_shardings)[0].device_set
        content = pickle.dumps((device.platform, device.id, serialize_executable.serialize(program)))
        folder.write(path, zlib.compress(content, QUICKEST_COMPRESSION))


@cache
def _start_lapack() -> None:
    """JAX finds LAPACK's routines when it first lowers a call to one. Until then, a loaded program's call crashes."""
    matrix = jax.ShapeDtypeStruct((2, 2), np.float32)
    traced = jax.jit(lambda a: jax.lax.linalg.cholesky(a, symmetrize_input=False)).trace(matrix)
    traced.lower(lowering_platforms=("cpu",))
