"""The cautions in sentences."""

from jaxbv.diagnosis.cautions import Caution, FewRows, UnlikeTest
from jaxbv.diagnosis.findings import Findings
from jaxbv.text.messages import printable, quoted
from jaxbv.views.words import Unit, figure, listed, plain_unit


def describe_caution(caution: Caution, found: Findings) -> str:
    unit = plain_unit(found.problem)
    if isinstance(caution, FewRows):
        return _few_rows(caution, found, unit)
    if isinstance(caution, UnlikeTest):
        return (
            f"The test rows behave unlike the validation rows: the best model has {unit.told(caution.test_error)} on "
            f"them, against {figure(unit.of(caution.val_error))}. The data may be changing, so expect new rows to be "
            "like the test rows, and do not rely on the forecasts."
        )
    exactness = "exact" if found.winning_choice.val_error <= found.survey.sweep.resolution else "nearly exact"
    source = f", from {quoted(caution.columns)}" if caution.columns else ""
    return (
        f"The fit is {exactness}{source}. If the target is worked out from those columns, or they are not known before "
        "it is, that is a leak: leave them out."
    )


def _few_rows(caution: FewRows, found: Findings, unit: Unit) -> str:
    is_one = len(caution.rows) == 1
    labels = caution.rows if found.row_labels is None else found.row_labels[caution.rows]
    rows = f"Row{'' if is_one else 's'} {listed([printable(label) for label in labels])}"
    rows += " (counting from 0)" if found.row_labels is None else ""
    carry, them = ("carries", "it") if is_one else ("carry", "them")
    those = "that row" if is_one else "those rows"
    if len(caution.models) == 1:
        result = (
            f"the error of {caution.models[0]}. Scored without {them}: {unit.change(*caution.errors, *caution.without)}"
        )
    else:
        errors, without = ([figure(unit.of(error)) for error in own] for own in (caution.errors, caution.without))
        result = (
            f"the gap between {listed(caution.models)}. Those models have {unit.name} {listed(errors)}, but "
            f"{listed(without)} when scored without {those}"
        )
    return f"{rows} {carry} most of {result}. Check {them} for mistakes."
