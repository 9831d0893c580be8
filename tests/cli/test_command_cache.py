"""The command keeps its programs between runs, where that is safe."""

import os
import subprocess
import sys

import filelock
import numpy as np
import pytest
from conftest import ROOT

from jaxbv.cli import cache

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.fixture
def home(tmp_path, monkeypatch):
    outside = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    monkeypatch.setattr(os, "environ", outside | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(ROOT)})
    return tmp_path


def swept(file):
    command = [sys.executable, "-m", "jaxbv", "sweep", file, "--degrees", "1", "--lams", "1"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ)
    assert done.returncode == 0
    return done.stdout, done.stderr


@posix
@pytest.mark.slow
def test_similar_files_share_a_private_cache_and_damage_costs_only_time(home):
    def entries():
        return {path: path.read_bytes() for path in home.glob("jaxbv/*/*-cache")}

    for rows in (100, 110):
        np.savetxt(home / f"{rows}.csv", np.random.default_rng(rows).normal(size=(rows, 3)), delimiter=",")
    first, kept = swept(home / "100.csv"), entries()
    assert kept and all(folder.stat().st_mode & 0o077 == 0 for folder in list(kept)[0].parents[:2])
    swept(home / "110.csv")
    assert entries() == kept  # so they hold nothing of either file
    for path, stored in kept.items():
        path.write_bytes(stored[: len(stored) // 2])
    assert swept(home / "100.csv") == first
    assert all(len(stored) > len(kept[path]) // 2 for path, stored in entries().items())


@posix
@pytest.mark.slow
def test_a_wait_for_the_lock_is_no_damage(home):
    np.savetxt(home / "data.csv", np.random.default_rng(0).normal(size=(100, 3)), delimiter=",")
    first, kept = swept(home / "data.csv"), set(home.glob("jaxbv/*/*-cache"))
    with filelock.FileLock(next(iter(kept)).with_name(".lockfile")):
        assert swept(home / "data.csv") == first
    assert set(home.glob("jaxbv/*/*-cache")) == kept


@pytest.mark.parametrize(("error", "is_kept"), [(filelock.Timeout("lock"), True), (EOFError("truncated"), False)])
def test_only_damage_empties_it(tmp_path, monkeypatch, error, is_kept):
    monkeypatch.setattr(cache, "_turn_off", lambda: None)
    (tmp_path / "jit_f-cache").touch()
    cache.recover(tmp_path, f"Error reading {cache.COMPLAINT} for 'jit_f': {type(error).__name__}: {error}")
    assert (tmp_path / "jit_f-cache").exists() == is_kept


@posix
@pytest.mark.parametrize("fault", ["open to all", "a file", "a link", "a parent open to all"])
def test_an_unsafe_folder_is_not_used(home, fault):
    folder = home / "jaxbv"
    if fault == "a file":
        folder.touch()
    elif fault == "a link":
        folder.symlink_to(home)
    else:
        folder.mkdir()
        (folder if fault == "open to all" else home).chmod(0o777)
    assert cache.turn_on() is None and "JAX_COMPILATION_CACHE_DIR" not in os.environ


def test_one_setting_turns_it_off(home):
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    assert cache.turn_on() is None and not list(home.iterdir())


def test_it_is_bounded_and_apart_for_each_kind_of_cpu(home, monkeypatch):
    here = cache.turn_on()
    assert int(os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"]) == cache.MOST_BYTES
    del os.environ["JAX_COMPILATION_CACHE_DIR"]
    monkeypatch.setattr("platform.machine", lambda: "another")
    assert cache.turn_on() not in (None, here)
