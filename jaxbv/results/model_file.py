"""A model in a file that runs no code: NumPy's archive of arrays, one of which is JSON that places the others."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxbv.core.learner import Forward, Layers
from jaxbv.results import functions, storage
from jaxbv.text.messages import quoted
from jaxbv.views.files import write_whole

Stored = TypeVar("Stored")


def write(path: str | PathLike[str], model: Any) -> None:
    if functions.known_name(model.target.loss.inverse_link) is None:
        links = quoted(name for name in functions.NAMED_FUNCTIONS if name != "lost")
        raise ValueError(f"This model's inverse link is code, which its file must not hold. Pickle it, or use {links}.")
    learner = getattr(model.predictor.models.family, "learner", None)
    if learner is not None and not (isinstance(learner.init, Layers) and isinstance(learner.apply, Forward)):
        raise ValueError("This model's Learner is code, which its file must not hold. Pickle it, or store its .params.")
    arrays: dict[str, Any] = {}

    def placed(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}

    stored = storage.Writer(lambda function: functions.known_name(function) or "lost").plain(model)
    contents = json.dumps({"format": storage.FORMAT, "model": stored}, default=placed)
    file = io.BytesIO()
    np.savez(file, contents=np.frombuffer(contents.encode(), np.uint8), **arrays)
    write_whole(path, file.getvalue())


def read(path: str | PathLike[str], kind: type[Stored]) -> Stored:
    raw = Path(path).read_bytes()
    with _or_damaged(path):
        arrays = np.load(io.BytesIO(raw), allow_pickle=False)

        def with_arrays(stored: dict[str, Any]) -> Any:
            return arrays[stored["array"]] if "array" in stored else stored

        contents = json.loads(bytes(arrays["contents"]), object_hook=with_arrays)
        version = int(contents["format"])
    storage.check_format(version)
    with _or_damaged(path):
        model = storage.Reader(functions.NAMED_FUNCTIONS.__getitem__).rich(contents["model"])
        if not isinstance(model, kind):
            raise TypeError(type(model))
        repr(model)  # its parts must fit together
    return model


@contextmanager
def _or_damaged(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # zipfile, NumPy and json raise many kinds between them
        raise ValueError(f"{quoted([path])} is damaged, or is no model that jaxbv saved. Save it again.") from error
