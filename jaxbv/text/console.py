"""Text for a console whose encoding lacks λ, θ or →: such symbols are spelled out in ASCII."""

import codecs
import io
import sys
import unicodedata
from typing import TextIO

ERROR_HANDLER = "jaxbv.spell"
SPELLINGS = {
    "λ": "lambda",
    "θ": "theta",
    "δ": "delta",
    "ρ": "rho",
    "κ": "kappa",
    "σ": "sigma",
    "Σ": "sum ",
    "∂": "d",
    "√": "sqrt ",
    "∞": "inf",
    "²": "^2",
    "³": "^3",
    "ᵀ": "'",
    "−": "-",
    "–": "-",
    "—": "--",
    "×": "x",
    "·": "*",
    "±": "+/-",
    "≤": "<=",
    "≥": ">=",
    "≈": "~",
    "→": "->",
    "←": "<-",
    "’": "'",
    "“": '"',
    "”": '"',
}


def for_console(text: str) -> str:
    """`text` with each character that standard output cannot encode spelled out. A `__repr__` returns this."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return "".join(char if char.encode(encoding, "ignore") else _spelled(char) for char in text)


def spell_out_on(stream: TextIO) -> None:
    """Make `stream` spell out what it cannot encode. This changes the stream, so it is for the command alone."""
    codecs.register_error(ERROR_HANDLER, _spell_unencodable)
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors=ERROR_HANDLER)


def _spell_unencodable(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_spelled, error.object[error.start : error.end])), error.end


def _spelled(char: str) -> str:
    """Its spelling, else its plain form (₁ is 1, … is ...), else an escape that loses nothing."""
    plain = SPELLINGS.get(char) or unicodedata.normalize("NFKC", char)
    return plain if plain.isascii() else ascii(char)[1:-1]
