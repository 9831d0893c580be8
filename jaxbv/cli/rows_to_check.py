"""`jaxbv diagnose --rows`: the file's own rows with their predictions, the most surprising first."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxbv.cli import output, predict
from jaxbv.cli.dataset import Dataset
from jaxbv.inputs import frames
from jaxbv.results.diagnosis import Diagnosis
from jaxbv.sweeps.scores import most_surprising_first


def write(path: Path, data: Dataset, result: Diagnosis) -> None:
    seen, validated, test = result._seen, data.validated(), data.hold_out()[1]
    rows, preparation = pd.concat([validated, test]), data.chosen.preparation
    if seen.target.classes is not None:
        added = predict.of_classes(seen.target, seen.linear, preparation, rows.index)
    else:
        values = replace(seen.target, logged=data.is_logged).response(seen.linear)
        values = values * rows[data.exposure].to_numpy(float) if data.exposure else values
        added = pd.DataFrame({predict.PREDICTED + preparation.target: values}, rows.index)
    added.insert(0, "set", np.where(np.arange(len(rows)) < len(validated), "validation", "test"))
    added = added.iloc[most_surprising_first(seen)]

    cells = data.table.sheet.as_typed()
    order = added.index.append(cells.index.difference(added.index, sort=False))
    added = added.reindex(order)
    added.insert(0, "row", frames.row_labels(added))
    output.write_csv(path, predict.beside(cells.loc[order], added))
    unscored = added["set"].isna().sum()
    last = f" The last {unscored:,} have no prediction: they were dropped, or never validated on." if unscored else ""
    output.notice(f"Wrote the {len(order):,} rows to {path}, the most surprising first.{last}")
