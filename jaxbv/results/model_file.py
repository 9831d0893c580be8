"""A model in a file that runs no code: NumPy's zip of arrays, one of which is JSON that places the others."""

import io
import json
import os
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np

from jaxbv.models.fitting import Fit
from jaxbv.results import rare_values
from jaxbv.results.storage.codecs import FORMAT
from jaxbv.results.storage.functions import LOST, Code
from jaxbv.results.storage.models import MODEL
from jaxbv.text.messages import quoted
from jaxbv.views.files import write_whole

MOST_BYTES = 10**9
CONTENTS = "contents"


def write(path: str | PathLike[str], model: Fit, keep_rare: bool) -> str:
    """It returns a sentence on the rare values that it left out, if there are any."""
    arrays: dict[str, Any] = {}

    def in_json(value: np.ndarray | np.generic | Code) -> Any:
        if isinstance(value, Code):
            if value.refusal:
                raise ValueError(value.refusal)
            return LOST
        if isinstance(value, np.generic):
            return value.item()
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}

    contents = json.dumps(
        {"format": FORMAT, "model": MODEL.write(model if keep_rare else rare_values.left_out(model))}, default=in_json
    )
    arrays[CONTENTS] = np.frombuffer(contents.encode(), np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    write_whole(path, file.getvalue())
    return "" if keep_rare else rare_values.described(model)


def read(path: str | PathLike[str]) -> tuple[int, Any]:
    """The number of its format, and the model's plain values. Sizes and names are checked before any is read."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{quoted([path])} is not a file. Name the file that the model was saved to.")
    _check_size(path, status.st_size, "is")
    with open(path, "rb") as file:
        with or_damaged(path):
            archive = zipfile.ZipFile(file)
            archive.getinfo(f"{CONTENTS}.npy")
        _check_size(path, sum(member.file_size for member in archive.infolist()), "unpacks to")
        with or_damaged(path):
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in set(archive.namelist())
            }
            contents = json.loads(
                arrays[CONTENTS].tobytes(), object_hook=lambda item: arrays[item["array"]] if "array" in item else item
            )
            return int(contents["format"]), contents["model"]


def check_whole(model: Fit) -> None:
    """Raise some error unless its parts fit together."""
    model.predictor(model.encoder.blank_row())
    if model.for_known_units is not None:
        check_whole(model.for_known_units)


def _check_size(path: str | PathLike[str], size: int, verb: str) -> None:
    if size > MOST_BYTES:
        raise ValueError(
            f"{quoted([path])} {verb} {size:,} bytes, past the limit of {MOST_BYTES / 1e9:g} GB. Check that it is a "
            "model that jaxbv saved."
        )


@contextmanager
def or_damaged(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # zipfile, NumPy and json raise many kinds between them
        raise ValueError(f"{quoted([path])} is damaged, or is no model that jaxbv saved. Save it again.") from error
