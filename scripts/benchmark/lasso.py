"""The lasso path, tall and wide, beside `LassoCV`, glmnet and adelie."""

import argparse
from pathlib import Path

import numpy as np
import peers
from peers import timed
from sklearn.linear_model import LassoCV
from starts import first_calls
from table import against, row
from workloads import LassoPath

import jaxbv

OUTSIDE_PEERS = {"glmnet_peer.R": "glmnet_lasso.R", "adelie_peer.py": "adelie_lasso.py"}


def in_sklearn(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, splits: list) -> np.ndarray:
    """(lam, fold), as for the other peers."""
    return LassoCV(alphas=alphas, cv=splits, tol=1e-7, max_iter=100_000).fit(X, y).mse_path_ / 2


def outside(command: list[str], X: np.ndarray, y: np.ndarray, alphas: np.ndarray, splits: list) -> tuple:
    script = Path(command[-1])
    return peers.logistic_outside(
        [*command[:-1], str(script.with_name(OUTSIDE_PEERS[script.name]))], X, y, splits, alphas
    )


def lasso(given: argparse.Namespace) -> None:
    for job, workload in (("tall lasso", LassoPath(given.rows, 200)), ("wide lasso", LassoPath(500, 5000))):
        data = list(map(workload.data, range(4)))
        runs = [timed(jaxbv.sweep, *case, **workload.grid_for(*case)) for case in data][1:]
        ours, expected = min(seconds for seconds, _ in runs), [result.val_error[0, :, 0] for _, result in runs]
        row(job, "jaxbv", ours, **first_calls("lasso", workload.rows, workload.inputs))
        cases = [(*case, workload.alphas(*case), list(run[1].splits)) for case, run in zip(data[1:], runs, strict=True)]
        tried = cases[:1] if workload.inputs > workload.rows else cases  # where it takes most of a minute
        against(job, "`LassoCV`", ours, [timed(in_sklearn, *case) for case in tried], expected, 1e-3)
        for tool, command in peers.outside_commands(given.adelie).items():
            against(job, tool, ours, [outside(command, *cases[0])], expected, 5e-2)
