"""Peers in other processes: R's glmnet, and adelie, whose interpreter is named by ADELIE_PYTHON."""

import os
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from job import Peer, SelfTimed

HERE = Path(__file__).parent


def peers(path: str, **settings) -> tuple[Peer, Peer]:
    """`path` is "lasso" or "logistic". Each takes X, y, the splits and the falling penalties."""
    adelie = os.environ.get("ADELIE_PYTHON")
    in_r, in_python = ["Rscript", HERE / "glmnet_path.R", path], [adelie, HERE / "adelie_path.py", path]
    return (
        Peer("R's glmnet, defaults", partial(_run, in_r), is_present=_has_glmnet(), **settings),
        Peer("adelie, defaults", partial(_run, in_python), is_present=bool(adelie), **settings),
    )


@cache
def _has_glmnet() -> bool:
    load = ["Rscript", "-e", "library(glmnet)"]
    return bool(shutil.which("Rscript")) and not subprocess.run(load, capture_output=True).returncode


def _run(command: list, X: np.ndarray, y: np.ndarray, splits: list, penalties: np.ndarray) -> SelfTimed:
    fold = np.empty(len(y))
    for i, (_, val) in enumerate(splits):
        fold[val] = i
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job")
        np.concatenate([X.shape, [len(penalties)], penalties, y, fold, X.T.ravel()]).tofile(path)
        numbers = np.array(subprocess.check_output([*command, path], text=True).split(), float)
    return SelfTimed(numbers[0], numbers[1:].reshape(len(splits), -1).T)
