"""The jobs in other Python libraries. Errors are (lam, fold), in jaxbv's units, unless a function says otherwise."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

LIGHTGBM = {"learning_rate": 0.05, "num_leaves": 63, "n_jobs": 1, "verbose": -1}
MOST_ROUNDS, PATIENCE = 2000, 50


def features(degree: int) -> Pipeline:
    return make_pipeline(StandardScaler(), PolynomialFeatures(degree, include_bias=False), StandardScaler())


def log_loss(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(row, lam) -> (lam,)."""
    return np.mean(np.logaddexp(0, logits) - y[:, None] * logits, axis=0)


def ridge(X, y) -> np.ndarray:
    """The slopes on the standardised columns, at λ = 1."""
    return make_pipeline(StandardScaler(), Ridge()).fit(X, y)[-1].coef_


def logistic(X, y, **solver) -> np.ndarray:
    """Likewise."""
    return make_pipeline(StandardScaler(), LogisticRegression(**solver)).fit(X, y)[-1].coef_[0]


def ridge_search(X, y, splits, lams, **solver) -> np.ndarray:
    return estimator_search(X, y, splits, Ridge(**solver), {"alpha": lams}, refit=False)


def estimator_search(X, y, splits, estimator, params, **options) -> np.ndarray:
    """(value, ..., fold), with the parameters in the order of their names."""
    search = GridSearchCV(estimator, params, scoring="neg_mean_squared_error", cv=splits, **options).fit(X, y)
    scores = np.transpose([search.cv_results_[f"split{fold}_test_score"] for fold in range(len(splits))])
    return -scores.reshape(*map(len, params.values()), -1) / 2


def ridge_loop(X, y, train, val, degrees, lams, sizes) -> np.ndarray:
    """(degree, lam, size)."""
    errors = np.empty((len(degrees), len(lams), len(sizes)))
    for at in np.ndindex(errors.shape):
        degree, lam, rows = degrees[at[0]], lams[at[1]], train[: sizes[at[2]]]
        model = make_pipeline(features(degree), Ridge(alpha=lam)).fit(X[rows], y[rows])
        errors[at] = np.mean((model.predict(X[val]) - y[val]) ** 2) / 2
    return errors


def leave_one_out(X, y, lams) -> float:
    """The least error."""
    return -RidgeCV(lams).fit(X, y).best_score_ / 2


def lasso_path(X, y, splits, lams, tol) -> np.ndarray:
    """For falling λ."""
    alphas = lams / len(splits[0][0])
    return LassoCV(alphas=alphas, cv=splits, tol=tol, max_iter=100_000).fit(X, y).mse_path_.reshape(len(lams), -1) / 2


def logistic_path(X, y, splits, lams, **solver) -> np.ndarray:
    model = LogisticRegressionCV(Cs=1 / lams, cv=splits, scoring="neg_log_loss", refit=False, **solver).fit(X, y)
    scores = next(iter(model.scores_.values())) if isinstance(model.scores_, dict) else model.scores_
    return -scores.reshape(len(splits), -1).T


@threadpool_limits.wrap(1)  # which is quicker, on sparse terms
def text_path(X, y, splits, lams) -> np.ndarray:
    """The vectoriser is learned in each fold. jaxbv's rows have length 3, so its λ is 9 times as large."""
    errors = []
    for train, val in splits:
        vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)
        terms, held = vectoriser.fit_transform(X["text"].iloc[train]), vectoriser.transform(X["text"].iloc[val])
        model = LogisticRegression(warm_start=True, tol=1e-6, max_iter=10_000)
        logits = [model.set_params(C=9 / lam).fit(terms, y[train]).decision_function(held) for lam in lams]
        errors.append(log_loss(np.transpose(logits), y[val]))
    return np.transpose(errors)


@threadpool_limits.wrap(1)
def tfidf_logistic(X, y) -> None:
    make_pipeline(TfidfVectorizer(), LogisticRegressionCV()).fit(X["review"], y)


def logistic_path_in_glum(X, y, splits, lams) -> np.ndarray:
    from glum import GeneralizedLinearRegressor

    errors = []
    for train, val in splits:
        model = GeneralizedLinearRegressor(family="binomial", l1_ratio=0, alpha=lams / len(train), alpha_search=True)
        model.fit(X[train], y[train])
        errors.append(log_loss(X[val] @ model.coef_path_.T + model.intercept_path_, y[val]))
    return np.transpose(errors)


def targets_in_himalaya(X, Y, splits, lams) -> np.ndarray:
    """(target,): the error at each one's best λ."""
    from himalaya.ridge import RidgeCV

    return -RidgeCV(alphas=lams, cv=splits, fit_intercept=True).fit(X, Y).cv_scores_ / 2


def lightgbm(X, y) -> None:
    """On one thread: stopped early on the last fifth of the rows, and then refitted on all of them."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    estimator, cut = LGBMClassifier if y.dtype == "category" else LGBMRegressor, len(y) - len(y) // 5
    stopping = {"eval_set": [(X[cut:], y[cut:])], "callbacks": [early_stopping(PATIENCE, verbose=False)]}
    stopped = estimator(n_estimators=MOST_ROUNDS, **LIGHTGBM).fit(X[:cut], y[:cut], **stopping)
    estimator(n_estimators=stopped.best_iteration_, **LIGHTGBM).fit(X, y)
