"""The benchmark's data and grids."""

from dataclasses import dataclass

import numpy as np


def inputs_and_signal(rows: int, inputs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    correlation = 0.5 ** np.abs(np.subtract.outer(np.arange(inputs), np.arange(inputs)))
    X = rng.normal(size=(rows, inputs)) @ np.linalg.cholesky(correlation).T
    return X, X[:, 0] - X[:, 1] * X[:, 2] + np.sin(X[:, 3]) + X[:, 4] ** 2 / 2 - 0.5


@dataclass(frozen=True)
class Ridge:
    rows: int = 20_000
    inputs: int = 8
    degrees = (1, 2, 3)
    lams = np.logspace(-3, 4, 50)

    @property
    def sizes(self) -> np.ndarray:
        return np.arange(1, 11) * (self.rows * 8 // 100)

    @property
    def grid(self) -> dict:
        return {"degrees": self.degrees, "lams": self.lams, "sizes": self.sizes}

    def data(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X, signal = inputs_and_signal(self.rows, self.inputs, rng)
        return X, signal + rng.normal(size=self.rows)


@dataclass(frozen=True)
class Logistic:
    rows: int = 20_000
    inputs: int = 12
    lams = np.logspace(4, -2, 30)

    @property
    def grid(self) -> dict:
        return {"degrees": [2], "lams": self.lams}

    def data(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X, signal = inputs_and_signal(self.rows, self.inputs, rng)
        return X, (rng.random(self.rows) < 1 / (1 + np.exp(-signal))).astype(float)


@dataclass(frozen=True)
class Probe:
    rows: int = 5000
    inputs: int = 512
    classes = 10
    lams = np.logspace(4, 0, 10)

    @property
    def grid(self) -> dict:
        return {"degrees": [1], "lams": self.lams, "loss": "logistic"}

    def data(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X = correlated(self.rows, self.inputs, rng)
        logits = X @ rng.normal(0, 3 / np.sqrt(self.inputs), (self.inputs, self.classes))
        return X, np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)


@dataclass(frozen=True)
class LassoPath:
    rows: int
    inputs: int
    true_terms, noise, alpha_count, alpha_range, folds = 20, 3, 50, 100, 5

    def data(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X = correlated(self.rows, self.inputs, rng)
        y = X[:, rng.choice(self.inputs, self.true_terms, replace=False)] @ rng.normal(size=self.true_terms)
        return X, y + rng.normal(0, self.noise, self.rows)

    def alphas(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Falling values of scikit-learn's alpha."""
        top = np.abs((y - y.mean()) @ X).max() / self.rows
        return np.geomspace(top, top / self.alpha_range, self.alpha_count)

    def grid_for(self, X: np.ndarray, y: np.ndarray) -> dict:
        """With the columns as they are, as the peers take them."""
        lams = self.alphas(X, y) * self.rows * (self.folds - 1) / self.folds
        return {"degrees": [1], "lams": lams, "l1_ratio": 1.0, "scale": False, "cv": self.folds}


COURSE_GRID = {
    "degrees": range(1, 13),
    "lams": [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
    "sizes": range(1, 13),
}


def dam(path: str | None) -> tuple[np.ndarray, ...]:
    """X, y, Xval, yval: from ex5data1.mat, or else data of the same shape."""
    if path:
        from scipy.io import loadmat

        stored = loadmat(path)
        return stored["X"], stored["y"].ravel(), stored["Xval"], stored["yval"].ravel()
    rng = np.random.default_rng(0)
    x = rng.uniform(-50, 40, (33, 1))
    y = 7 * np.exp(x[:, 0] / 24) + rng.normal(0, 2, 33)
    return x[:12], y[:12], x[12:], y[12:]


def correlated(rows: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """Normal columns with correlation 0.5^|i − j|."""
    columns = rng.normal(size=(inputs, rows))
    for j in range(1, inputs):
        columns[j] = columns[j - 1] / 2 + np.sqrt(3 / 4) * columns[j]
    return np.ascontiguousarray(columns.T)
