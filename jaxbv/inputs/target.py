"""The target as numbers, and the loss that suits it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.core.losses import LOGISTIC, NAMED, POISSON, SOFTMAX, SQUARED, Loss, LossLike, identity
from jaxbv.inputs import arrays, matching, multi_target
from jaxbv.inputs.frames import Column
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import chunks
from jaxbv.runtime.fingerprints import TRIAL_ROWS, Fingerprint, fingerprint
from jaxbv.runtime.scope import in_this_thread, precision
from jaxbv.text import contents
from jaxbv.text.messages import quoted, warn

MOST_CLASSES = 1000
FEW_CLASSES = 100  # more need two rows each on average, and are not diagnosed
LOSSES_AT_ONCE = 4096
# Consecutive whole numbers could be class labels when none is rare. Counts have a thin tail.
FEWEST_ROWS_A_LABEL = 5
RAREST_LABEL_SHARE = 0.1  # of the rows of the commonest


def loss_of(loss: LossLike) -> Loss:
    if isinstance(loss, str) and loss in NAMED:
        return NAMED[loss]
    if isinstance(loss, Loss):
        return loss
    if callable(loss):
        return Loss(loss)
    raise ValueError(
        f"Unknown loss {loss!r}. Use {quoted(NAMED)}, a function (prediction, y) -> loss per row, or a jaxbv.Loss."
    )


def checked(loss: Loss) -> Loss:
    """The loss, once a user's own function is known to give one number a row, and to compute what it first did."""
    if isinstance(loss.key, Fingerprint) and loss.key != _fingerprint(loss):
        raise ValueError(
            "Your loss reads a variable or an array that has changed since this result was made. Give each loss its "
            "own value, as in `lambda prediction, y, q=q: ...`, and its own copy of an array."
        )
    if loss.key is not loss.fn:
        return loss
    with precision(np.float64):
        rows = jax.ShapeDtypeStruct((TRIAL_ROWS,), jnp.float64)
        try:
            result = jax.eval_shape(lambda prediction, y: loss.fn(prediction, y), rows, rows)
        except (TypeError, IndexError) as error:
            raise ValueError(
                "The loss must be a function (prediction, y) written with jax.numpy, using jnp.where in place of "
                f"`if`. Calling it gave: {str(error).splitlines()[0]}"
            ) from error
        if getattr(result, "shape", None) != (TRIAL_ROWS,) or not jnp.issubdtype(result.dtype, jnp.floating):
            raise ValueError(
                "The loss must return one float per row, with the shape of y, and neither sum nor average them. For "
                f"{TRIAL_ROWS} rows it returned shape {getattr(result, 'shape', type(result).__name__)}."
            )
    return replace(loss, key=_fingerprint(loss))


def _fingerprint(loss: Loss) -> Fingerprint:
    with precision(np.float64):
        rows = jax.ShapeDtypeStruct((TRIAL_ROWS,), jnp.float64)
        return fingerprint(jax.value_and_grad(lambda prediction, y: loss.fn(prediction, y).sum()), rows, rows)


def holds_classes(column: Column) -> bool:
    """Text, categories, booleans, 0/1 and −1/1."""
    values = column.values
    if column.categories is not None or values.dtype == bool or not arrays.is_numeric(values):
        return True
    low, high = values.min(), values.max()
    return bool(high == 1 and low in (0, -1) and ((values == low) | (values == high)).all())


def _warn_if_labels(values: np.ndarray, what: str) -> None:
    """0 to 9 could be digits or scores, and only the user knows which."""
    values = arrays.floats(values, what)
    low, high = values.min(), values.max()
    if not low < high < low + MOST_CLASSES or (values != np.rint(values)).any():
        return
    counts = np.bincount((values - low).astype(int))
    if counts.min() >= max(FEWEST_ROWS_A_LABEL, RAREST_LABEL_SHARE * counts.max()):
        warn(
            f"{what} holds only the whole numbers from {low:.0f} to {high:.0f}, and is taken as a quantity to regress "
            'on. If they are class labels, pass loss="logistic" (in the command, --loss logistic). If not, '
            'loss="squared" (--loss squared) ends this warning.'
        )


def _check_classes(count: int, rows: int, what: str) -> None:
    most = min(MOST_CLASSES, max(FEW_CLASSES, rows // 2))  # values that hardly repeat are seldom classes
    if count > most:
        raise ValueError(
            f"{what} has {count:,} classes, past the limit of {most:,} for {rows:,} rows. If these are measurements, "
            "pass them as numbers with squared loss. Otherwise merge the rare classes."
        )


def _classes(column: Column, what: str) -> np.ndarray:
    values = column.values
    if values.dtype == object:
        values = np.array(values.tolist()) if arrays.is_numeric(values) else values.astype(str)
    classes, counts = np.unique(values, return_counts=True)
    if values.dtype.kind == "U":
        numeric = np.array([contents.is_number(label) for label in classes])
        if not numeric.all() and contents.are_numbers(numeric, counts):
            arrays.floats(values, what)  # points out the stray word
    undeclared_floats = values.dtype.kind == "f" and column.categories is None
    if undeclared_floats and len(classes) > 2 and (arrays.floats(classes, what) % 1).any():
        raise ValueError(f"{what} holds measurements, but logistic loss needs class labels. Use loss='squared'.")
    if len(classes) == 1:
        raise ValueError(f"{what} has only one class, {quoted(classes)}. Classification needs at least two.")
    _check_classes(len(classes), len(values), what)
    return classes


@dataclass(frozen=True)
class Target:
    name: str
    loss: Loss
    classes: np.ndarray | None
    logged: bool = False  # whether the model is of log y
    names: tuple[str, ...] = ()  # of each target, if there are several

    @classmethod
    def learn(cls, y: Any, loss: LossLike) -> "Target":
        if names := multi_target.names_of(y):
            if not (isinstance(loss, str) and loss == "auto") and loss_of(loss) != SQUARED:
                raise ValueError(
                    f"y has {len(names):,} columns, and several targets need squared loss. For any other loss, pass "
                    "one column as (rows,). Classes go in as one column of labels."
                )
            if loss == "auto" and multi_target.is_one_hot(multi_target.matrix(y, names, "y")):
                raise ValueError('y looks one-hot. Pass one column of labels or, to regress on each, loss="squared".')
            return cls("y", SQUARED, None, names=names)
        column = arrays.column_of(y, "y")
        what = arrays.describe("y", column.name)
        if not len(column.values):
            raise ValueError("y has no rows. There is nothing to work with.")
        arrays.refuse_rows(arrays.missing(column.values), what, "a missing value (NaN)")
        if column.values.dtype.kind in "mM" and column.categories is None:
            raise ValueError(f"{what} holds dates or durations. Convert it to a number, such as days.")
        automatic = isinstance(loss, str) and loss == "auto"
        chosen = (LOGISTIC if holds_classes(column) else SQUARED) if automatic else checked(loss_of(loss))
        if automatic and chosen == SQUARED:
            _warn_if_labels(column.values, what)
        if chosen not in (LOGISTIC, SOFTMAX):
            return cls(column.name or "y", chosen, None)
        classes = _classes(column, what)
        return cls(column.name or "y", LOGISTIC if len(classes) == 2 else SOFTMAX, classes)

    def encode(self, y: Any, what: str = "y") -> np.ndarray:
        """Float64: the values themselves, or the number of each row's class. Several targets are (row, target)."""
        if self.names:
            return multi_target.matrix(y, self.names, what)
        column = arrays.column_of(y, what)
        values, what = column.values, arrays.describe(what, column.name)
        if self.classes is None:
            values = arrays.floats(values, what)
            arrays.refuse_rows(
                (values < 0) & (self.loss == POISSON), what, "a negative count, which Poisson loss bars,"
            )
            if self.logged:
                arrays.refuse_rows(values <= 0, what, "a value with no logarithm")
                return np.log(values)
            return values
        arrays.refuse_rows(arrays.missing(values), what, "a missing value (NaN)")
        known = [matching.spelling_of(label) for label in self.classes]
        codes = matching.codes(values, known, known_as_text=self.classes.dtype.kind == "U")
        new = codes == matching.UNKNOWN
        if new.any():
            raise ValueError(
                f"{what} has the class {quoted([values[new][0]])}, which no training row has. "
                f"The classes are {quoted(self.classes)}."
            )
        return codes.astype(np.float64)

    @property
    def is_squared(self) -> bool:
        return self.loss == SQUARED

    @property
    def error_name(self) -> str:
        names = {"squared": "half the MSE", "logistic": "log loss", "poisson": "half the Poisson deviance"}
        return names.get(self.loss.name, f"mean {self.loss.name} loss")

    def probabilities(self, linear: np.ndarray) -> np.ndarray:
        """(..., row) or (..., class, row) -> (..., class, row)."""
        logits = linear if self.loss == SOFTMAX else np.stack([np.zeros_like(linear), linear], axis=-2)
        with np.errstate(invalid="ignore"):
            odds = np.exp(logits - logits.max(-2, keepdims=True))
        return odds / odds.sum(-2, keepdims=True)

    def codes(self, linear: np.ndarray) -> np.ndarray:
        return linear.argmax(-2) if self.loss == SOFTMAX else (linear > 0).astype(int)

    def response(self, linear: np.ndarray) -> np.ndarray:
        """Linear predictions as labels, or on the scale of y."""
        if self.classes is not None:
            return self.classes[self.codes(linear)]
        if self.logged:
            return np.exp(linear)
        if self.loss.inverse_link is identity:
            return linear
        with in_this_thread(np.float64):  # a user's link may be written with jax.numpy
            return np.asarray(self.loss.inverse_link(linear))

    def losses(self, linear: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's loss, (..., row), for an encoded y. Of several targets, the mean."""
        if self.loss == SQUARED:  # plain arithmetic, which NumPy has done before a program would have started
            with np.errstate(over="ignore", invalid="ignore"):
                losses = np.asarray(self.loss.fn(np.asarray(linear, np.float64), y.T))  # type: ignore[arg-type]
            return losses.mean(-2) if self.names else losses
        if self.classes is not None and self.loss == SOFTMAX:
            y = np.eye(len(self.classes))[:, y.astype(int)]
        # Blocks of one length, whatever the rows and models, since each new shape would be compiled.
        shape = linear.shape[: -y.ndim] + y.shape[-1:]
        flat = [np.broadcast_to(part, linear.shape).reshape(-1, *y.shape) for part in (linear, y)]
        flat = [np.moveaxis(part, 0, -2).reshape(*y.shape[:-1], -1) for part in flat]  # (entry,) or (class, entry)
        loss = checked(self.loss)
        with precision(np.float64):
            by_block = [
                programs.call(_row_losses, *(part[..., block] for part in flat), loss=loss)[:real]
                for block, real in chunks(np.arange(math.prod(shape)), LOSSES_AT_ONCE)
            ]
        return np.concatenate(by_block).reshape(shape)


def _row_losses(linear: Any, y: Any, loss: Loss) -> Any:
    return loss.fn(linear, y)
