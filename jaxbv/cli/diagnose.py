"""`jaxbv diagnose`."""

import shlex
from argparse import Namespace
from pathlib import Path

from jaxbv.api.diagnosis import diagnose
from jaxbv.cli import dataset, diagnosis_output, output, predict
from jaxbv.inputs.arrays import whole_number
from jaxbv.text.messages import printable


def run(given: Namespace) -> int:
    if given.forecast is not None:
        whole_number(given.forecast, "--forecast", 1)
    destination = predict.destination(given)
    output.check_outputs([given.report, destination], [given.file, given.predict])
    data = dataset.load(given)
    if destination is not None and not given.predictions:
        predict.check_replaceable(destination, data.chosen.features)
    new = predict.load(given, data) if given.predict else None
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
    later = given.forecast or 4 * len(data.rows)

    if given.report:
        command = printable(shlex.join(["jaxbv", *given.typed]))
        notes = (*map(printable, data.notes), held, f"Command: {command}")
        result.to_html(given.report, title=printable(Path(given.file).name), notes=notes, forecast=later)
        output.notice(f"Wrote the report to {given.report}.")
    if new is not None and destination is not None:
        predict.write(destination, new, data, result.recommended)
    diagnosis_output.show(result, data, later)
    return 0
