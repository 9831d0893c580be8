"""`jaxbv diagnose`."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from jaxbv.api.diagnosis import diagnose
from jaxbv.cli import dataset, diagnosis_output, final_model, known_units, log_target, output, rows_to_check
from jaxbv.inputs.arrays import whole_number
from jaxbv.sweeps import metrics
from jaxbv.text.messages import printable
from jaxbv.views.page import Part
from jaxbv.views.report.forecasts import FORECAST_TIMES


def run(given: Namespace) -> int:
    if given.forecast is not None:
        whole_number(given.forecast, "--forecast", 1)
    if given.keep_rare and not given.save:
        raise ValueError("--keep-rare says what --save writes. Pass --save MODEL too.")
    outputs = [given.report, final_model.destination(given), given.save, given.rows]
    output.check_outputs(outputs, [given.file, given.predict])
    data = dataset.load(given)
    metrics.check_names(dataset.metric_names(given), data.target)
    predictions = final_model.wanted(data)
    rows, test = data.hold_out()
    held = (
        "Too few rows to hold any out for a test."
        if test is None
        else f"Held out {len(test):,} rows for the test error."
    )
    output.notice(held)
    result = diagnose(
        degree=given.degree, lam=given.lam, test=None if test is None else data.pair(test), **data.arguments(rows)
    )
    later = given.forecast or FORECAST_TIMES * len(data.rows)
    asides = [log_target.explanation(data.chosen.target, result.winner.val_error)] if data.is_logged else []
    known = known_units.measured(data)

    final_model.deliver(data, result.winner, predictions, known)
    if given.rows:
        rows_to_check.write(Path(given.rows), data, result)
    try:
        diagnosis_output.show(result, data, known, later, asides)
        sys.stdout.flush()
    finally:  # a reader that has left, as `head` does, still gets the report
        if given.report:
            command = printable(shlex.join(["jaxbv", *given.typed]))
            notes = (*asides, *map(printable, data.notes), held, f"Command: {command}")
            more: list[Part] = [known.sentence, known.figures()] if known else []
            result._write_html(given.report, printable(Path(given.file).name), notes, later, more)
            output.notice(f"Wrote the report to {given.report}.")
    return 0
