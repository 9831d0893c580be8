"""Keep compiled programs between runs, in JAX's own cache. They hold shapes and column kinds, but none of the data."""

import hashlib
import os
import platform
import stat
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 200 * 2**20
CPU_FIELDS = ("model name", "flags", "Features", "CPU part")
COMPLAINT = "persistent compilation cache entry"  # in each of JAX's warnings about it
LOCK_TIMEOUT = ": Timeout: "  # in the warning after ten seconds' wait for the lock


def turn_on() -> Path | None:
    """The folder in use, if it is jaxbv's own. JAX reads these settings when it is imported."""
    is_off = os.environ.get("JAX_ENABLE_COMPILATION_CACHE", "").lower() in ("0", "false", "no", "off")
    if is_off or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return None
    folder = None
    with suppress(OSError, RuntimeError):  # there may be no home, or no room in it
        folder = _private_folder()
    if folder is not None:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(MOST_BYTES)
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    return folder


def recover(folder: Path, complaint: str) -> None:
    """Act on one of JAX's warnings about the cache."""
    if LOCK_TIMEOUT in complaint:
        _turn_off()
    else:
        _empty(folder)


def _turn_off() -> None:
    """Another run holds the lock, and may be suspended. Its entries are sound, but each program would wait again."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    jax.config.update("jax_enable_compilation_cache", False)
    compilation_cache.reset_cache()


def _empty(folder: Path) -> None:
    """JAX never replaces a damaged entry, so the next run starts afresh."""
    with suppress(OSError):
        for entry in folder.glob("jit*"):
            entry.unlink(missing_ok=True)


def _private_folder() -> Path | None:
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    base = (given if given.is_absolute() else Path.home() / ".cache").resolve()
    base.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not all(map(_cannot_be_swapped, (base, *base.parents))):
        return None
    folder = base
    for name in ("jaxbv", _kind_of_cpu()):
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(folder):
            return None
    return folder if os.access(folder, os.W_OK) else None


def _is_private(folder: Path) -> bool:
    """What it holds is run as code. On Windows, a user's home is private by its access list."""
    found = folder.lstat()
    return os.name == "nt" or (found.st_uid == os.getuid() and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _cannot_be_swapped(parent: Path) -> bool:
    """Whether no other user can rename what it holds. Many systems give each user a group of their own."""
    if os.name == "nt":
        return True
    found = parent.stat()
    others = stat.S_IWOTH | (0 if found.st_gid == os.getuid() == os.getgid() else stat.S_IWGRP)
    return found.st_uid in (0, os.getuid()) and (not found.st_mode & others or bool(found.st_mode & stat.S_ISVTX))


def _kind_of_cpu() -> str:
    """Machines may share a home, and code for one CPU can crash another."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    kind = sorted({line for line in lines if line.startswith(CPU_FIELDS)}) or [platform.node()]
    return f"{platform.machine()}-{hashlib.sha256(str(kind).encode()).hexdigest()[:12]}"
