"""One spelling for each category."""

from collections.abc import Collection

import pandas as pd

from jaxbv.tables import notices
from jaxbv.tables.columns.cells import MOST_VALUES_NAMED, Cells, are_na, spelling_key
from jaxbv.text import contents

MOST_SPELLINGS = 20 * contents.MOST_CATEGORIES  # a column with more holds names, which are left as they are
LONGEST_CODE = 2  # short codes may differ in case on purpose, as genotypes do
TYPO_SHARE = 0.1  # unless the other spelling is this rare
ANSWERS = [("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0")]
TRUTH = {word: word == pair[0] for pair in ANSWERS for word in pair}


def merged(cells: Cells) -> pd.Series:
    words = cells.words
    counts = words.value_counts()
    words = words.mask(are_na(cells.text), cells.text.astype(object))
    if len(counts) > MOST_SPELLINGS:
        return words
    usual = _one_pair_of_answers(counts) if are_answers(counts.index) else _commonest_spellings(counts)
    if not usual:
        return words
    variants, kept = (notices.names(each, MOST_VALUES_NAMED) for each in (usual, dict.fromkeys(usual.values())))
    cells.note("has ", variants, ": read as ", kept, ".")
    return words.map(lambda spelling: usual.get(spelling, spelling)).astype(object)


def _commonest_spellings(counts: pd.Series) -> dict[str, str]:
    commonest: dict[str, str] = {}
    for spelling in counts.index:
        commonest.setdefault(spelling_key(spelling), spelling)
    # Among units such as kg and J, case has a meaning: S is not s.
    has_both_cases = any(map(str.islower, commonest.values())) and any(map(str.isupper, commonest.values()))
    merged = {}
    for spelling, count in counts.items():
        usual = commonest[spelling_key(spelling)]
        is_rare = count <= max(1, TYPO_SHARE * counts[usual])
        if usual != spelling and (len(usual) > LONGEST_CODE or (is_rare and not has_both_cases)):
            merged[spelling] = usual
    return merged


def are_answers(spellings: Collection[str]) -> bool:
    """Whether all mean yes or no. Single letters alone may be codes for anything."""
    if not all(spelling_key(spelling) in TRUTH for spelling in spellings):
        return False
    return any(len(spelling_key(spelling)) > 1 for spelling in spellings)


def _one_pair_of_answers(counts: pd.Series) -> dict[str, str]:
    """Yes, TRUE and Y become whichever of them the column's commonest pair has, and so do their opposites."""
    keys = {spelling: spelling_key(spelling) for spelling in counts.index}
    pair = max(ANSWERS, key=lambda words: sum(counts[s] for s, key in keys.items() if key in words))
    usual: dict[bool, str] = {}
    for spelling in sorted(keys, key=lambda spelling: keys[spelling] not in pair):
        usual.setdefault(TRUTH[keys[spelling]], spelling)
    return {spelling: usual[TRUTH[key]] for spelling, key in keys.items() if spelling not in usual.values()}
