"""Fit one ensemble with scikit-learn's histogram gradient boosting, and copy its trees into plain arrays."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jaxbv.models.family import FamilyError
from jaxbv.models.trees.binning import BINS, FEWEST_LEAF_ROWS, MISSING
from jaxbv.models.trees.ensemble import MOST_LEAVES, Ensemble, constant

RATE = 0.12
LEAF_PENALTY = 1.0
ROWS_PER_LEAF, FEWEST_LEAVES = 100, 16  # on few rows, large trees fit noise
MOST_TREES = 1000
MANY_CLASS_ROUNDS = 100  # above two classes a round takes a tree for each, but this many rounds are always allowed
PATIENCE = 20  # rounds without a gain on the held-out rows
CHECKED_ROWS = 200
SEEDS = 2**32  # as many as scikit-learn has


class TreesError(FamilyError):
    """scikit-learn could not grow the trees, or they could not be copied."""

    family = "trees"


class BinnedRows(NamedTuple):
    bins: np.ndarray  # (feature, row)
    y: np.ndarray  # (row,): values of about unit spread, or class numbers of which the training rows lack none
    w: np.ndarray  # (row,): positive, with a mean of about 1


class Settings(NamedTuple):
    classes: int  # 0 for a regression
    is_poisson: bool  # y then has a mean of 1, unless it is all 0
    categorical_features: int  # these lead the others
    feature_share: float  # tried at each split
    most_leaves: int
    seed: int


def boost(train: BinnedRows, stop: BinnedRows | int, settings: Settings) -> Ensemble:
    """Boost for `stop` rounds, or up to the round that is best on the rows `stop`."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    classes = settings.classes
    if not len(train.bins) or stop == 0 or classes == 1 or (settings.is_poisson and not train.y.any()):
        return constant(np.zeros(1) if settings.is_poisson else _best_constant(train, classes))
    stops_early = not isinstance(stop, int)
    most_rounds = max(MOST_TREES // classes, MANY_CLASS_ROUNDS) if classes > 2 else MOST_TREES
    estimator = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        loss="log_loss" if classes else "poisson" if settings.is_poisson else "squared_error",
        learning_rate=RATE,
        max_iter=most_rounds if stops_early else stop,
        max_leaf_nodes=min(max(len(train.y) // ROWS_PER_LEAF, FEWEST_LEAVES), settings.most_leaves),
        min_samples_leaf=FEWEST_LEAF_ROWS,
        l2_regularization=LEAF_PENALTY,
        max_features=settings.feature_share,
        categorical_features=np.arange(len(train.bins)) < settings.categorical_features,
        early_stopping=stops_early,
        n_iter_no_change=PATIENCE,
        random_state=settings.seed % SEEDS,
    )
    validation = {}
    if not isinstance(stop, int):
        validation = {"X_val": _as_floats(stop.bins), "y_val": stop.y, "sample_weight_val": stop.w}
    weights = train.w if np.ptp(train.w) else None  # scikit-learn is faster without
    with _openmp().limit(limits=1):  # the limit holds for this thread alone
        try:
            estimator.fit(_as_floats(train.bins), train.y, sample_weight=weights, **validation)
        except Exception as error:  # another library may raise anything
            raise TreesError(f"scikit-learn failed to grow trees, with {type(error).__name__}: {error}") from error
        ensemble = _checked_copy(estimator, train.bins, settings)
    return ensemble.first_rounds(int(np.argmax(estimator.validation_score_))) if stops_early else ensemble


@cache
def _openmp() -> Any:
    """The OpenMP libraries. scikit-learn must have loaded its own by now."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _best_constant(train: BinnedRows, classes: int) -> np.ndarray:
    if not classes:
        return np.array([np.average(train.y, weights=train.w)])
    logits = np.log(np.bincount(train.y, train.w))
    return np.diff(logits) if classes == 2 else logits - logits.mean()


def _as_floats(bins: np.ndarray) -> np.ndarray:
    """(feature, row) -> (row, feature), as scikit-learn takes them."""
    return np.where(bins == MISSING, np.nan, bins).T


def _checked_copy(estimator: Any, bins: np.ndarray, settings: Settings) -> Ensemble:
    """scikit-learn's trees are private and may change, so the copy must predict as they do, on gaps too."""
    import sklearn

    sample = bins[:, :: max(bins.shape[1] // CHECKED_ROWS, 1)]
    with_gaps = np.where(np.random.default_rng(0).integers(2, size=sample.shape), sample, MISSING)
    probe = np.concatenate([sample, with_gaps], axis=1)
    expected = (estimator.decision_function if settings.classes else estimator.predict)(_as_floats(probe))
    expected = np.log(expected) if settings.is_poisson else expected
    try:
        ensemble = _copy(estimator)
        np.testing.assert_allclose(ensemble(probe).T.reshape(expected.shape), expected, rtol=1e-9, atol=1e-9)
    except (AssertionError, AttributeError, IndexError, ValueError) as error:
        message = f"jaxbv cannot read the trees of scikit-learn {sklearn.__version__}. Upgrade jaxbv, or install 1.10."
        raise TreesError(message) from error
    return ensemble


def _copy(estimator: Any) -> Ensemble:
    baseline = estimator._baseline_prediction.ravel()
    trees = [tree for one_round in estimator._predictors for tree in one_round]
    leaf_values = np.zeros((len(trees), MOST_LEAVES))
    features, right_bins, left_leaves = [], [], []
    for values, tree in zip(leaf_values, trees, strict=True):
        # The nodes are in depth-first order, so the leaves of a subtree are numbered in one run.
        is_leaf = tree.nodes["is_leaf"] == 1
        values[: is_leaf.sum()] = tree.nodes["value"][is_leaf]
        first_leaf_bit = 1 << (np.cumsum(is_leaf) - is_leaf).astype(np.uint64)
        splits = tree.nodes[~is_leaf]
        left_leaves.append(first_leaf_bit[splits["right"]] - first_leaf_bit[splits["left"]])
        features.append(splits["feature_idx"].astype(np.int32))
        right_bins.append(_right_bins(splits, tree.raw_left_cat_bitsets))
    return Ensemble(
        baseline=baseline,
        leaf_values=leaf_values.reshape(-1, len(baseline), MOST_LEAVES),
        tree=np.repeat(np.arange(len(trees), dtype=np.int32), [len(of_tree) for of_tree in features]),
        feature=np.concatenate(features),
        right_bins=np.concatenate(right_bins),
        left_leaves=np.concatenate(left_leaves),
    )


def _right_bins(splits: np.ndarray, left_categories: np.ndarray) -> np.ndarray:
    """`Ensemble.right_bins` of one tree. `left_categories` has a row of 32-bit words for each categorical split."""
    goes_left = np.arange(BINS + 1) <= splits["num_threshold"][:, None]  # (split, bin)
    is_categorical = splits["is_categorical"] == 1
    words = left_categories[splits["bitset_idx"][is_categorical]]
    goes_left[is_categorical] = np.unpackbits(words.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    goes_left[:, MISSING] = splits["missing_go_to_left"]
    return np.packbits(~goes_left, axis=1)
