"""Whether a column holds free text, and not names, addresses, keys or the long labels of categories."""

import re
import string

from jaxbv.tables.columns.cells import Cells
from jaxbv.text import contents

FEWEST_VALUES, SAMPLED_VALUES = 20, 500
FEWEST_PLAIN_WORDS = 3  # a value has more, on average. Those of names and places begin with a capital
LONGEST_ADDRESS = 12  # words
NAMED_OTHERWISE = re.compile(r"(?i:(.*[ _.-])?(name|address|addr|street)s?[ _.-]?\d?)|.*[a-z](Name|Address)")


def are_sentences(cells: Cells) -> bool:
    if not cells.is_text or NAMED_OTHERWISE.fullmatch(cells.name):
        return False
    counts = cells.text[~cells.is_missing].value_counts(sort=False)
    if (
        len(counts) < FEWEST_VALUES
        or counts[counts < contents.COMMON_ROWS].sum() < contents.LEAST_COMMON_SHARE * counts.sum()
    ):
        return False
    values = [value.split() for value in counts.index[:: max(len(counts) // SAMPLED_VALUES, 1)]]
    plain_words = sum(_is_plain(word.strip(string.punctuation)) for words in values for word in words)
    return plain_words > FEWEST_PLAIN_WORDS * len(values) and sum(map(_could_be_an_address, values)) < len(values) / 2


def _is_plain(word: str) -> bool:
    return word[:1].isalpha() and not word.istitle()


def _could_be_an_address(words: list[str]) -> bool:
    return len(words) <= LONGEST_ADDRESS and any(word[0].isdigit() for word in words)
