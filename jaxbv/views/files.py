"""Write a file whole or not at all."""

import os
import secrets
import shutil
import threading
from pathlib import Path

_drafts: set[Path] = set()  # the folders in which files are being written
_drafting = threading.RLock()  # re-entrant, since a signal's handler may interrupt the thread that holds it


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        path.write_bytes(content)
        return
    folder = path.with_name(f".jaxbv-{secrets.token_hex(8)}")
    draft = folder / path.name
    try:
        with _drafting:
            _drafts.add(folder)  # before it exists, so that it is never there unlisted
            folder.mkdir(mode=0o700)
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        with _drafting:
            shutil.rmtree(folder, ignore_errors=True)
            _drafts.discard(folder)


def abandon_drafts() -> None:
    """Remove what is half written, and let no other thread write again. For a process that is about to end."""
    _drafting.acquire()
    for folder in _drafts:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)  # the writer may have made its one file during the first pass
