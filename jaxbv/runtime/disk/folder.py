"""The folder that holds the programs: private, bounded in size, and written without locks."""

import hashlib
import os
import platform
import re
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_BYTES = 200 * 2**20  # in the folders of every kind of CPU together
SUFFIX, UNFINISHED = ".program", ".part"
# The names that the cache gives. Whatever else lies in it is not its own to delete.
OWN_FOLDER = re.compile(r"[\w.-]*-[0-9a-f]{12}")
OWN_FILE = re.compile(rf"[0-9a-f]{{64}}\{SUFFIX}|tmp\w{{8}}\{UNFINISHED}")
CPU_FIELDS = ("model name", "flags", "Features", "CPU part")
CHECKSUM_BYTES = hashlib.sha256().digest_size


def read(path: Path) -> bytes | None:
    """What `write` put under this name, or None if it is absent or damaged."""
    if not path.is_file():
        return None
    stored = path.read_bytes()
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    if checksum != _checksum(path, content):
        return None
    with suppress(OSError):  # the folder may be read-only
        os.utime(path)
    return content


def write(path: Path, content: bytes) -> None:
    """Other processes see the whole file or none of it."""
    handle, unfinished = tempfile.mkstemp(suffix=UNFINISHED, dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(_checksum(path, content) + content)
        os.replace(unfinished, path)
    finally:
        Path(unfinished).unlink(missing_ok=True)
        _trim(path.parent.parent)


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name, so that one program cannot pass for another."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _trim(root: Path) -> None:
    """Delete the files used longest ago, and so in time whatever a killed process, another version or host left."""
    folders = [entry.path for entry in _named(root, OWN_FOLDER) if entry.is_dir(follow_symlinks=False)]
    files = []
    for entry in (entry for folder in folders for entry in _named(folder, OWN_FILE)):
        with suppress(OSError):  # another process may be trimming too
            found = entry.stat(follow_symlinks=False)
            files.append((found.st_mtime, found.st_size, entry.path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > MOST_BYTES:
            with suppress(OSError):
                os.unlink(path)
                os.rmdir(os.path.dirname(path))  # which fails unless that was its last file


def _named(folder: str | Path, pattern: re.Pattern[str]) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry for entry in entries if pattern.fullmatch(entry.name)]
    return []


def private_folder() -> Path | None:
    """Made if need be. None if another user could change what it holds."""
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    base = (given if given.is_absolute() else Path.home() / ".cache").resolve()
    base.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not all(map(_cannot_be_swapped, (base, *base.parents))):
        return None
    folder = base
    for name in ("jaxbv", kind_of_cpu()):
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(folder):
            return None
    return folder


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


@cache
def kind_of_cpu() -> str:
    """Machines may share a home, and code for one CPU can crash another."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    kind = sorted({line for line in lines if line.startswith(CPU_FIELDS)}) or [platform.node()]
    return f"{platform.machine()}-{hashlib.sha256(str(kind).encode()).hexdigest()[:12]}"
