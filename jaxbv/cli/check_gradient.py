"""`jaxbv check-gradient`."""

import runpy
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxbv.api.gradient_check import check_gradient
from jaxbv.cli import dataset, output
from jaxbv.inputs.encoding import Encoder
from jaxbv.text.messages import quoted, suggestion


def run(given: Namespace) -> int:
    """Exits with 1 where the gradients disagree, or the user's cost is wrong."""
    cost = _users_function(given.cost, "--cost") if given.cost else None
    gradient = _users_function(given.gradient, "--gradient") if given.gradient else None
    data = dataset.load(given)
    training = data.part("train")
    inputs, target = data.pair(data.rows if training is None else training)
    encoder = Encoder.learn(inputs, fills=True).with_gaps(inputs, np.ones(len(inputs)))
    classes = data.target.classes
    X, y = encoder.matrix(inputs), data.target.encode(target)
    theta = np.ones(X.shape[1] + 1)
    if not data.target.loss.location:
        # Small predictions, so that no exponential saturates and hides a mistake.
        theta = np.append(0.5, np.linspace(1, 2, X.shape[1]) / np.maximum(np.abs(X).max(0), 1) / X.shape[1])
    if classes is not None and len(classes) > 2:
        y, theta = np.eye(len(classes))[y.astype(int)], np.outer(theta, np.linspace(-1, 2, len(classes)))
    if given.theta is not None:
        if len(given.theta) != theta.size:
            raise ValueError(f"--theta needs {theta.size} numbers, the intercept first, but has {len(given.theta)}.")
        theta = np.reshape(given.theta, theta.shape)
    result = check_gradient(theta, X, y, lam=given.lam, loss=data.target.loss, cost=cost, gradient=gradient)
    at = ", ".join(f"{value:.3g}" for value in theta.ravel()[:8]) + ", ..." * (theta.size > 8)
    output.say(f"\nAt θ = [{at}] and λ = {given.lam:g}, for the intercept and {quoted(encoder.inputs)}", bold=True)
    output.say(repr(result))
    return 0 if result.ok else 1


def _users_function(spec: str, option: str) -> Callable[..., Any]:
    file, _, name = spec.rpartition(":")
    if not Path(file).is_file():
        raise ValueError(f"{option} takes FILE.py:FUNCTION, but {quoted([spec])} does not name a file and a function.")

    def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:  # the user's code may raise anything
            lines = [
                f" at line {frame.lineno}"
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename == file
            ]
            raise ValueError(f"{quoted([file])} failed{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None

    sys.path.append(str(Path(file).parent))  # so that it can import its neighbours
    functions = {key: value for key, value in guarded(runpy.run_path, file).items() if callable(value)}
    if name not in functions:
        raise ValueError(f"{quoted([file])} has no function {quoted([name])}. {suggestion(name, functions)}")
    return lambda *arguments: guarded(functions[name], *arguments)
