"""The lasso path, tall and wide, beside `LassoCV`, glmnet and adelie."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import peers
from peers import timed
from sklearn.linear_model import LassoCV
from table import against, row
from workloads import correlated

import jaxbv

SIGNAL_TERMS, NOISE, LAMS, LAM_RANGE, FOLDS = 20, 3, 50, 100, 5
OUTSIDE_PEERS = {"glmnet_peer.R": "glmnet_lasso.R", "adelie_peer.py": "adelie_lasso.py"}


@dataclass(frozen=True)
class LassoPath:
    rows: int
    inputs: int

    def case(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """X, y, and falling values of scikit-learn's alpha."""
        rng = np.random.default_rng(seed)
        X = correlated(self.rows, self.inputs, rng)
        y = X[:, rng.choice(self.inputs, SIGNAL_TERMS, replace=False)] @ rng.normal(size=SIGNAL_TERMS)
        y += rng.normal(0, NOISE, self.rows)
        top = np.abs((y - y.mean()) @ X).max() / self.rows
        return X, y, np.geomspace(top, top / LAM_RANGE, LAMS)


def in_jaxbv(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> jaxbv.Sweep:
    """With the columns as they are, as the peers take them."""
    lams = alphas * len(y) * (FOLDS - 1) / FOLDS
    return jaxbv.sweep(X, y, degrees=[1], lams=lams, l1_ratio=1.0, scale=False, cv=FOLDS)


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
        first, *cases = map(workload.case, range(4))
        first_call = timed(in_jaxbv, *first)[0]
        runs = [timed(in_jaxbv, *case) for case in cases]
        ours, expected = min(seconds for seconds, _ in runs), [result.val_error[0, :, 0] for _, result in runs]
        row(job, "jaxbv", ours, first_call)
        cases = [(*case, list(result.splits)) for case, (_, result) in zip(cases, runs, strict=True)]
        against(job, "`LassoCV`", ours, [timed(in_sklearn, *case) for case in cases], expected, 1e-3)
        for tool, command in peers.outside_commands(given.adelie).items():
            against(job, tool, ours, [outside(command, *cases[0])], expected, 5e-2)
