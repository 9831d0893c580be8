"""Symbols on a console that cannot show them."""

import io
import sys

import pytest

from jaxbv.text.console import for_console, spell_out_on

TEXT = "λ = 3, θ₁ − 2 → R² for é and 東"
SHOWN = {
    "utf-8": TEXT,
    "cp1252": "lambda = 3, theta1 - 2 -> R² for é and \\u6771",
    "ascii": "lambda = 3, theta1 - 2 -> R^2 for \\xe9 and \\u6771",
}


@pytest.mark.parametrize("encoding", SHOWN)
def test_text_for_a_repr_fits_standard_output(encoding, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding=encoding))
    assert for_console(TEXT) == SHOWN[encoding]


@pytest.mark.parametrize("stdout", [None, io.StringIO()])
def test_text_is_unchanged_where_there_is_no_encoding(stdout, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout)
    assert for_console(TEXT) == TEXT


@pytest.mark.parametrize("encoding", SHOWN)
def test_a_stream_spells_out_what_it_cannot_encode(encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    spell_out_on(stream)
    print(TEXT, file=stream, end="", flush=True)
    assert stream.buffer.getvalue().decode(encoding) == SHOWN[encoding]
