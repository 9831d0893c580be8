"""How a file's columns became a model's inputs. A saved model keeps it, to read another file in the same way."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from jaxbv.tables import categories, dates
from jaxbv.tables.columns import Marks

# What a column holds. Models store these words.
NUMBERS, DATES, DURATIONS, CATEGORIES = "numbers", "dates", "durations", "categories"


@dataclass(frozen=True)
class Input:
    """One of the file's columns. Its fields are stored, so a new one needs a default."""

    name: str
    kind: str
    codes: tuple[float, ...] = ()  # that mean missing
    categories: tuple[str, ...] = ()
    is_pooled: bool = False  # whether every other value is in one more category
    parts: tuple[str, ...] = ()  # of a date, besides its trend

    @property
    def names(self) -> list[str]:
        """Of the model's columns that it gives."""
        return [self.name, *(f"{self.name} ({part})" for part in self.parts)]

    def columns(self, values: pd.Series) -> dict[str, pd.Series]:
        """The model's columns, from values of its own kind."""
        if self.is_pooled:
            values = values.where(values.isin(self.categories) | values.isna(), categories.POOL)
        if self.kind == CATEGORIES:
            return {self.name: values.astype("category")}
        parts = [dates.part(values, part) for part in self.parts]
        return dict(zip(self.names, [values, *parts], strict=True))


@dataclass(frozen=True)
class Preparation:
    inputs: tuple[Input, ...]
    target: str
    spellings: tuple[str, ...] = ()  # how the file writes each class, in the model's order
    marks: Marks = Marks()
    missing_words: tuple[str, ...] = ()
    finds_codes: bool = True  # false where the user named them
    has_header: bool = True

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"marks": self.marks._asdict()}

    @classmethod
    def from_plain(cls, stored: dict[str, Any]) -> "Preparation":
        inputs = tuple(Input(**own) for own in stored["inputs"])
        return replace(cls(**stored), inputs=inputs, marks=Marks(**stored["marks"]))
