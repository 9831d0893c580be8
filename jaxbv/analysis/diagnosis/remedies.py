"""The six remedies, each measured by trying it on the folds that the model was judged on."""

from dataclasses import dataclass, replace

import numpy as np

from jaxbv.analysis import folds
from jaxbv.analysis.diagnosis.forecast import Forecaster
from jaxbv.analysis.diagnosis.parts import Z_90
from jaxbv.analysis.diagnosis.survey import Survey, Tally
from jaxbv.analysis.options import Splitting
from jaxbv.analysis.problem import Problem
from jaxbv.analysis.sweep import run
from jaxbv.core.polynomial import terms_of
from jaxbv.grid.engine import evaluate
from jaxbv.grid.job import Block
from jaxbv.grid.splits import Splits
from jaxbv.solvers.solution import Status
from jaxbv.tables.text import quoted

WORTHWHILE = 0.01  # of the error
MOST_FOLDS = 50
TITLES = {
    "more_rows": "More rows",
    "fewer_features": "Fewer features",
    "higher_lam": "Larger λ",
    "more_features": "More features",
    "higher_degree": "Higher degree",
    "lower_lam": "Smaller λ",
}


@dataclass(frozen=True, repr=False)
class Remedy:
    """`gain` is the fall in validation error and `se` its standard error; None where they could not be measured."""

    action: str
    gain: float | None
    se: float | None
    helps: bool | None  # None where the data cannot tell
    text: str

    @property
    def title(self) -> str:
        return TITLES[self.action]

    def __repr__(self) -> str:
        return f"{self.action}: {self.text}"


def measure(survey: Survey, forecaster: Forecaster, extended: Problem | None, seed: int | None) -> list[Remedy]:
    """Best first. `extended` is the problem with the user's extra features."""
    row, column = survey.own
    rows, columns = np.indices(survey.val.shape)
    same_degree, same_lam = rows == row, columns == column
    splits = light_splits(survey, seed)
    fewer = [_in_grid(survey, "fewer_features", same_lam & (rows < row), "The model has no degree or column to spare.")]
    if len(survey.sweep.problem.encoder.names) > 1:
        fewer.append(_fewer_columns(survey, splits))
    remedies = [
        _more_rows(survey, forecaster),
        max(fewer, key=lambda remedy: -np.inf if remedy.se is None else remedy.gain or 0),
        _in_grid(
            survey, "higher_lam", same_degree & (columns > column), "λ is already as large as it can usefully be."
        ),
        _more_features(survey, extended, splits),
        _higher_degree(survey, same_lam & (rows > row)),
        _in_grid(survey, "lower_lam", same_degree & (columns < column), "λ is already as small as it can usefully be."),
    ]
    return sorted(remedies, key=lambda remedy: np.inf if remedy.gain is None else -remedy.gain)


def light_splits(survey: Survey, seed: int | None) -> Splits:
    """The survey's folds, or ten in place of very many, for the side measurements."""
    splits = survey.sweep.splits
    if len(splits) <= MOST_FOLDS:
        return splits
    if splits.kind in ("loo", "folds", "folds of whole groups") and len(splits) > 10 * splits.repeats:
        return folds.make(survey.sweep.problem, Splitting(cv=10, groups=survey.groups, seed=seed))
    return Splits(splits[:MOST_FOLDS], min(splits.repeats, MOST_FOLDS), splits.kind)


def _measured(survey: Survey, action: str, trial: str, gain: float, se: float) -> Remedy:
    if not np.isfinite(gain):
        return Remedy(action, None, None, None, f"{trial} could not be compared, because a fit failed.")
    val = survey.val[survey.own]
    small = WORTHWHILE * val + survey.sweep.resolution
    if gain <= small:
        effect = "raises the error" if gain < -small else "leaves the error about as it is"
        return Remedy(action, gain, se, False, f"Will not help: {trial[0].lower()}{trial[1:]} {effect}.")
    sure = gain > se or gain > val / 2  # a few huge errors make the gain uncertain in size, but not in sign
    text = f"{trial} lowers the error by {gain / val:.0%}" + ("." if sure else ", which may be chance.")
    return Remedy(action, gain, se, sure or None, text)


def _in_grid(survey: Survey, action: str, cells: np.ndarray, if_none: str) -> Remedy:
    if not cells.any():
        return Remedy(action, 0.0, None, False, f"Will not help: {if_none[0].lower()}{if_none[1:]}")
    if not (cells & survey.usable).any():
        return Remedy(action, None, None, None, "Could not be measured, because those fits did not converge.")
    row, column = cell = survey.lowest(survey.val, cells)
    trial = f"λ = {survey.sweep.lams[column]:g}" if row == survey.own[0] else f"Degree {survey.sweep.degrees[row]}"
    return _measured(survey, action, trial + ", the best tried," * bool(cells.sum() > 1), *survey.gain(cell))


def _higher_degree(survey: Survey, cells: np.ndarray) -> Remedy:
    if not cells.any():
        return Remedy("higher_degree", None, None, None, "Not tried: a higher degree adds no terms, or too many.")
    alone = _in_grid(survey, "higher_degree", cells, "")
    row, column = survey.best
    if alone.helps or row <= survey.own[0] or column == survey.own[1]:
        return alone
    # More terms often pay only with a λ to match, so credit them with what they add to the best λ alone.
    tuned = survey.lowest(survey.val, np.indices(cells.shape)[0] == survey.own[0])
    gain, se = survey.tally.mean(survey.tally.sums[tuned] - survey.tally.sums[survey.best])
    trial = f"Degree {survey.sweep.degrees[row]} with λ = {survey.sweep.lams[column]:g}, beyond what λ alone gains,"
    together = _measured(survey, "higher_degree", trial, gain, se)
    return alone if together.helps is False or gain < (alone.gain or 0) else together


def _more_rows(survey: Survey, forecaster: Forecaster) -> Remedy:
    parts, val = forecaster.parts, survey.val[survey.own]
    gain = val - forecaster(2 * parts.rows).error
    # The gain is mostly variance, a sum of squares with the model's degrees of freedom.
    se = abs(gain) * min(np.sqrt(2 / max(parts.freedom[survey.own], 1)), 1.5) / Z_90
    return _measured(survey, "more_rows", "Twice as many rows", float(gain), float(se))


def _losses(survey: Survey, problem: Problem, splits: Splits, kept: np.ndarray) -> Tally:
    """The model's losses with each of `kept`, (choice, fold, input), as the inputs that a fold may use."""
    sweep, count = survey.sweep, len(splits)
    tally = Tally.empty(problem, splits, survey.groups, (len(kept),))

    def observe(block: Block, linear: np.ndarray) -> None:
        tally.add((block.fold // count,), splits.val(block.fold % count), linear[0, 0])

    repeated = Splits([*splits] * len(kept), kind=splits.kind)
    job = problem.job(sweep.models.one(survey.own[0]), sweep.lams[[survey.own[1]]], repeated)
    cells = evaluate(replace(job, columns=kept.reshape(len(repeated), -1), origin=None, observer=observe))
    failed = (cells.status.reshape(len(kept), count) != Status.CONVERGED).any(1)
    tally.sums[1:][failed[1:]] = np.nan
    return tally


def _fewer_columns(survey: Survey, splits: Splits) -> Remedy:
    problem, models = survey.sweep.problem, survey.sweep.models.one(survey.own[0])
    owners, count = problem.encoder.owners, len(problem.encoder.names)
    # Each fold ranks the columns from its own training rows, by a fit that is too well regularised to be wild.
    fitting = replace(problem.fitting, scale=True, convention="standard", solver="auto", steps=None)
    steady = np.array([0.1 * problem.data.w.sum()])
    theta = run(replace(problem, fitting=fitting), splits, models, steady, keep_theta=True).theta
    assert theta is not None
    strength = (theta[0, 0, 0] ** 2).reshape(len(splits), theta.shape[4], -1).sum(-1)  # (fold, term)
    importance = np.zeros((len(splits), count))
    for term, inputs in enumerate(terms_of(problem.encoder.layout, models.degree).products[: strength.shape[1]]):
        importance[:, np.unique(owners[list(inputs)])] += strength[:, [term]]
    rank = np.argsort(np.argsort(-importance, axis=1), axis=1)

    counts = np.unique(np.append(np.geomspace(1, count, 8).round(), count - 1).astype(int))[::-1]
    tally = _losses(survey, problem, splits, (rank < counts[:, None, None])[..., owners])
    best = 1 + int(np.argmin(np.nan_to_num(tally.sums[1:].sum(1), nan=np.inf)))
    names = np.array(problem.encoder.names)[np.argsort(rank.mean(0), kind="stable")]
    kept, dropped = names[: counts[best]], names[counts[best] :]
    trial = f"Keeping only {quoted(kept, 5)}" if len(kept) < len(dropped) else f"Dropping {quoted(dropped, 5)}"
    return _measured(survey, "fewer_features", trial, *tally.mean(tally.sums[0] - tally.sums[best]))


def _more_features(survey: Survey, extended: Problem | None, splits: Splits) -> Remedy:
    if extended is None:
        return Remedy("more_features", None, None, None, "Not measured: no extra features were given to try.")
    encoder = survey.sweep.problem.encoder
    kept = np.ones((2, len(splits), len(extended.varies)), bool)
    kept[0, :, len(encoder.owners) :] = False
    tally = _losses(survey, extended, splits, kept)
    trial = f"Adding {quoted(extended.encoder.names[len(encoder.names) :], 5)}"
    return _measured(survey, "more_features", trial, *tally.mean(tally.sums[0] - tally.sums[1]))
