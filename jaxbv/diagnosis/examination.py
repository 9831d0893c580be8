"""Run a whole diagnosis: every fit that its text needs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxbv.diagnosis import cautions, leaving_out, rivals
from jaxbv.diagnosis.cautions import Caution
from jaxbv.diagnosis.findings import Findings
from jaxbv.diagnosis.forecast import Advice
from jaxbv.diagnosis.importance import importance
from jaxbv.diagnosis.parts import Parts, split_errors
from jaxbv.diagnosis.rivals import Contender, Rival
from jaxbv.diagnosis.scores import scores_of
from jaxbv.diagnosis.search import further, survey
from jaxbv.diagnosis.survey import Details, Survey
from jaxbv.features.family import Family
from jaxbv.grid.splits import Splits
from jaxbv.runtime import progress
from jaxbv.runtime.overlap import side_by_side
from jaxbv.study.problem import Data, Models, Problem

MUCH_TO_GAIN = 0.15  # of the error, as another family has shown. With no other family, there may be


class Case(NamedTuple):
    """What is to be diagnosed."""

    problem: Problem
    splits: Splits
    groups: np.ndarray | None
    models: Models  # the model's own value or, in a family that does not grow, every value to try
    lam: float
    seed: int | None
    flexible: bool = True  # whether to try the other families


class _Surveyed(NamedTuple):
    own: Rival
    others: tuple[Rival, ...]
    details: dict[Family, Details]


def surveyed(
    case: Case, survey: Callable[..., tuple[Survey, Details]] = survey, split: Callable[..., Parts] = split_errors
) -> _Surveyed:
    """`survey` and `split` are those for the model's own family."""
    (problem, splits), groups = leaving_out.within_reach(case.problem, case.splits, case.seed), case.groups
    trials = rivals.trials(problem, splits, groups, case.seed) if case.flexible else []
    with progress.showing("Cross-validating each family" if trials else "Cross-validating"):
        surveys: list[rivals.Trial] = [partial(survey, problem, splits, groups, case.models, case.lam), *trials]
        (own, own_details), *tried = side_by_side(surveys, problem.data.source.placement(len(splits)))
    tried = [(other, seen) for other, seen in tried if other.usable.any()]
    best = min((rivals.best_of(other).val_error for other, _ in tried), default=-np.inf)
    if best < (1 - MUCH_TO_GAIN) * rivals.best_of(own).val_error:
        with progress.showing("Trying a higher degree"):
            own, own_details = further(own, own_details)
    others = tuple(Rival(other, split_errors(other)) for other, _ in tried)
    shown = min((rivals.floor_shown(own, other) for other in others), default=np.inf)
    details = {found.sweep.models.family: seen for found, seen in ((own, own_details), *tried)}
    return _Surveyed(Rival(own, split(own, shown)), others, details)


def noise_floor(case: Case) -> float:
    return surveyed(case).own.parts.floor


def examine(
    case: Case, test: Data | None, extended: Problem | None, row_labels: np.ndarray | None
) -> tuple[Findings, list[Caution]]:
    own, others, details = surveyed(case)
    return completed(Findings(*own, test, extended, case.seed, others, row_labels), details)


def completed(found: Findings, details: dict[Family, Details]) -> tuple[Findings, list[Caution]]:
    """With every number that its text needs, and its cautions."""

    def own_family() -> None:
        _ = found.judgement
        _weigh_columns(found, details)
        # Refits come last: before Python 3.12, each waits for any other thread's, through the lock of `Choice.fit`.
        _test(found, found.choice)
        _ = found.line, found.test_scores

    with progress.showing("Trying the remedies, and testing the best models"):
        flexible = found.flexible_choice
        jobs: list[Callable[[], None]] = [own_family]
        if flexible is not None and flexible.contender.survey is not found.base.survey:
            jobs.append(partial(_test, found, flexible))
        side_by_side(jobs, found.problem.data.source.placement(len(found.survey.sweep.splits)))
    return found, list(_cautions(found, details))


def _test(found: Findings, advice: Advice) -> None:
    if found.test is not None:
        vars(advice)["test_scores"] = scores_of(found.problem, advice.fit.outcome(found.test))


def _weigh_columns(found: Findings, details: dict[Family, Details]) -> None:
    # The folds' fits of a flexible winner are at hand, and dear to make again.
    winner = found.winning_choice
    survey_of, cell = winner.contender
    if at_hand := details[winner.models.family].predictors.get(cell):
        vars(found)["importance"] = importance(found.problem, survey_of.sweep.splits, at_hand, found.seed)
    _ = found.importance


def _cautions(found: Findings, details: dict[Family, Details]) -> Iterator[Caution]:
    def losses(contender: Contender) -> cautions.Losses:
        sweep, (row, column) = contender.survey.sweep, contender.cell
        label = f"{sweep.models.label(row)} with λ = {sweep.lams[column]:g}"
        return cautions.Losses(label, details[sweep.models.family].row_losses[row, column])

    w, winner = found.problem.scored.w, found.winning_choice
    is_exact = winner.val_error <= found.survey.sweep.resolution
    yield from cautions.exact_fit(winner, found.baseline["error"], found.importance)
    if is_exact:  # what is left is rounding
        return
    base, chosen = found.choice.contender
    spoilt = cautions.spoilt_by_few(details[base.sweep.models.family].row_losses, w, base.usable, chosen)
    comparisons = [(losses(Contender(found.survey, found.survey.own)), losses(winner.contender))]
    if spoilt is not None:
        comparisons.append((losses(Contender(base, spoilt)), losses(found.choice.contender)))
    yield from cautions.few_rows(w, *comparisons)
    if found.test is not None:
        yield from cautions.unlike_test(losses(winner.contender).by_row, w, winner.fit.outcome(found.test))
