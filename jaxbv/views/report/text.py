"""The strongest words of each column of text, as parts of a page."""

from collections.abc import Iterator

import numpy as np

from jaxbv.models.fitting import Fit
from jaxbv.text.messages import quoted
from jaxbv.views.page import Part, Table

WORDS_SHOWN = 12


def strongest_words(line: Fit) -> Iterator[Part]:
    """By their coefficients in a line."""
    encoder, target = line.encoder, line.target
    for entry in encoder.texts:
        words = np.array(encoder.categories[entry])
        by_output = np.atleast_2d(line.predictor.weights)[:, 1:][:, encoder.owners[encoder.term_inputs] == entry]
        ways = [f"a higher {target.name}", f"a lower {target.name}"]
        if target.classes is not None:
            ways = [f"{target.name} = {label}" for label in target.classes[:: -1 if len(by_output) == 1 else 1]]
        rows = []
        for way, weights in zip(ways, [by_output[0], -by_output[0]] if len(by_output) == 1 else by_output, strict=True):
            strongest = np.argsort(-weights, kind="stable")[:WORDS_SHOWN]
            rows.append([way, ", ".join(words[strongest[weights[strongest] > 0]]) or "none"])
        yield Table(["Toward", f"Strongest words of {quoted([encoder.names[entry]])}, in the best line"], rows)
