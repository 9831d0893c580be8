"""The jobs as a careful person would write them in NumPy. Errors are in jaxbv's units, so that they can be compared."""

import itertools

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

LEFT_OUT = 0.1  # of the rows, in each round of a decomposition


def ridge_grid(X, y, splits, degrees, lams, sizes) -> np.ndarray:
    """For each subset: expand once, one Gram matrix, and one `eigh` a degree for all λ. Both errors are computed."""
    terms = [
        t for k in range(1, max(degrees) + 1) for t in itertools.combinations_with_replacement(range(X.shape[1]), k)
    ]
    place = {term: i for i, term in enumerate(terms)}

    def expand(x: np.ndarray) -> np.ndarray:
        x = np.ascontiguousarray(x.T)
        values = np.empty((len(terms), x.shape[1]))
        values[: len(x)] = x
        for i in range(len(x), len(terms)):
            np.multiply(values[place[terms[i][:-1]]], x[terms[i][-1]], out=values[i])
        return values

    errors = np.empty((2, len(degrees), len(lams), len(sizes), len(splits)))
    for (fold, (train, val)), (s, size) in itertools.product(enumerate(splits), enumerate(sizes)):
        rows = train[:size]
        centre, y_mean = X[rows].mean(0), y[rows].mean()
        a, held, target = expand(X[rows] - centre), expand(X[val] - centre), y[rows] - y_mean
        mean = a.mean(1)
        gram = a @ a.T - size * np.outer(mean, mean)
        spread = np.sqrt(np.diag(gram) / size)
        gram, b = gram / np.outer(spread, spread), a @ target / spread
        for d, degree in enumerate(degrees):
            p = sum(len(term) <= degree for term in terms)
            values, vectors = np.linalg.eigh(gram[:p, :p])
            along = b[:p] @ vectors
            z = along / (values + lams[:, None])
            theta = z @ vectors.T / spread[:p]
            residual = theta @ held[:p] - (theta @ mean[:p])[:, None] - (y[val] - y_mean)
            errors[0, d, :, s, fold] = (target @ target - 2 * z @ along + z**2 @ values) / (2 * size)
            errors[1, d, :, s, fold] = np.einsum("lr,lr->l", residual, residual) / (2 * len(val))
    return errors[1]


def _standardised(train: np.ndarray, val: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = train.mean(0)
    train = train - mean
    spread = np.sqrt(np.einsum("ij,ij->j", train, train) / len(train))
    return train / spread, (val - mean) / spread


def _predictions(train: np.ndarray, y: np.ndarray, val: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """(lam, row), from centred terms: one `eigh`, of the smaller Gram matrix, serves every λ."""
    mean, is_wide = y.mean(), train.shape[1] > len(train)
    values, vectors = np.linalg.eigh(train @ train.T if is_wide else train.T @ train)
    along = (y - mean if is_wide else (y - mean) @ train) @ vectors
    weights = along / (values + lams[:, None]) @ vectors.T
    return mean + weights @ (train @ val.T if is_wide else val.T)


def _by_fold(X, y, splits, lams, terms) -> np.ndarray:
    """(lam, fold). `terms` takes a fold's training and validation rows."""
    errors = []
    for train, val in splits:
        of_train, of_val = terms(X[train], X[val])
        errors.append(np.mean((_predictions(of_train, y[train], of_val, lams) - y[val]) ** 2, axis=1) / 2)
    return np.transpose(errors)


def ridge_path(X, y, splits, lams) -> np.ndarray:
    return _by_fold(X, y, splits, lams, _standardised)


def ridge_path_with_gaps(X, y, splits, lams) -> np.ndarray:
    def filled(train: np.ndarray, val: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        imputer = SimpleImputer(strategy="median", add_indicator=True)
        return _standardised(imputer.fit_transform(train), imputer.transform(val))

    return _by_fold(X, y, splits, lams, filled)


def spline_path(X, y, splits, lams) -> float:
    """The least error. Its splines are not jaxbv's, so no one cell can agree."""

    def splines(train: np.ndarray, val: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        transformer = SplineTransformer(n_knots=13, degree=1, knots="quantile")
        terms = transformer.fit_transform(train)
        mean = terms.mean(0)
        return terms - mean, transformer.transform(val) - mean

    return _by_fold(X, y, splits, lams, splines).mean(1).min()


def _of_degrees(train: np.ndarray, y: np.ndarray, val: np.ndarray, degrees: list[int], lams: np.ndarray) -> np.ndarray:
    """(degree, lam, row). The terms are made once, since a lower degree has the first of them."""
    centre, expand = train.mean(0), PolynomialFeatures(max(degrees), include_bias=False).fit(train[:1])
    train, val = _standardised(expand.transform(train - centre), expand.transform(val - centre))
    counts = [np.sum(expand.powers_.sum(1) <= degree) for degree in degrees]
    return np.array([_predictions(train[:, :count], y, val[:, :count], lams) for count in counts])


def decomposition(X, y, degrees, lams, rounds) -> np.ndarray:
    """(degree, lam): the error of the mean fit, from its variance over rounds that each leave some rows out."""
    rng, counts = np.random.default_rng(0), np.zeros(len(y))
    sums, squares = np.zeros((2, len(degrees), len(lams), len(y)))
    for _ in range(rounds):
        val, train = np.split(rng.permutation(len(y)), [round(LEFT_OUT * len(y))])
        misses = _of_degrees(X[train], y[train], X[val], degrees, lams) - y[val]
        sums[..., val] += misses
        squares[..., val] += misses**2
        counts[val] += 1
    variance = np.mean(squares / counts - (sums / counts) ** 2, axis=-1) / 2
    return np.mean(squares / counts, axis=-1) / 2 - variance


def simulation(inputs, truth, noise, rows, degrees, lams, rounds, test_rows) -> np.ndarray:
    """(degree, lam): bias², variance and noise, added up."""
    rng = np.random.default_rng(0)
    test = inputs(rng, test_rows)
    wanted, (sums, squares) = truth(test), np.zeros((2, len(degrees), len(lams), test_rows))
    for _ in range(rounds):
        X = inputs(rng, rows)
        misses = _of_degrees(X, truth(X) + rng.normal(0, noise, rows), test, degrees, lams) - wanted
        sums += misses
        squares += misses**2
    bias2 = np.mean((sums / rounds) ** 2, axis=-1) / 2
    variance = np.mean(squares / rounds, axis=-1) / 2 - bias2
    return bias2 + variance + noise**2 / 2


def cost(theta, X, y, lam) -> float:
    residuals = theta[0] + X @ theta[1:] - y
    return (residuals @ residuals + lam * theta[1:] @ theta[1:]) / (2 * len(y))


def gradient(theta, X, y, lam) -> np.ndarray:
    residuals = theta[0] + X @ theta[1:] - y
    return np.append(residuals.sum(), residuals @ X + lam * theta[1:]) / len(y)
