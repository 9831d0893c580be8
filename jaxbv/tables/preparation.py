"""How a file's columns become a model's inputs. A saved model stores this, so every new field needs a default."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxbv.tables.columns import date_parts
from jaxbv.tables.columns.numbers import Marks

# What a column holds. Models store these words.
NUMBERS, DATES, DURATIONS, CATEGORIES, WORDS = "numbers", "dates", "durations", "categories", "words"
POOL = "(other)"
EPOCH = pd.Timestamp(0)
DAY = pd.Timedelta(days=1).as_unit("s")  # nanoseconds span under 600 years
HOUR = pd.Timedelta(hours=1)  # the unit of a target that is a duration


@dataclass(frozen=True)
class Input:
    """One of the file's columns."""

    name: str
    kind: str
    codes: tuple[float, ...] = ()  # that mean missing; dates in days
    categories: tuple[str, ...] = ()
    is_pooled: bool = False  # in older models: every other value is in one more category
    parts: tuple[str, ...] = ()  # of a date, besides its trend
    bounds: tuple[float, ...] = ()  # round numbers below and above the training values; dates and durations in days
    unit: str = ""  # that follows its numbers

    @classmethod
    def of_amounts(
        cls, values: pd.Series, codes: tuple[float, ...], unit: str, other_names: Collection[str]
    ) -> "Input":
        """Of numbers, dates or durations. A date gets no part whose name is among `other_names`."""
        name, bounds = str(values.name), _round_bounds(as_numbers(values))
        if values.dtype.kind == "M":
            parts = tuple(part for part in date_parts.spanned(values) if _part_name(name, part) not in other_names)
            return cls(name, DATES, codes, parts=parts, bounds=bounds)
        if values.dtype.kind == "m":
            return cls(name, DURATIONS, bounds=bounds)
        return cls(name, NUMBERS, codes, bounds=bounds, unit=unit)

    @property
    def names(self) -> list[str]:
        """Of the model's columns that it gives."""
        return [self.name, *(_part_name(self.name, part) for part in self.parts)]

    def columns(self, values: pd.Series) -> dict[str, pd.Series]:
        """The model's columns, from values of its own kind. Training rows and new rows both come this way."""
        if self.is_pooled:
            values = values.where(values.isin(self.categories) | values.isna(), POOL)
        if self.kind == CATEGORIES:
            return {self.name: values.astype("category")}
        parts = [date_parts.part(values, part) for part in self.parts]
        return dict(zip(self.names, [values, *parts], strict=True))

    def are_far(self, values: pd.Series) -> pd.Series:
        """Whether each value lies outside the bounds by more than their own width."""
        if not self.bounds:
            return pd.Series(False, values.index)
        low, high = self.bounds
        numbers = as_numbers(values)
        return (numbers < low - (high - low)) | (numbers > high + (high - low))


@dataclass(frozen=True)
class Preparation:
    inputs: tuple[Input, ...]
    target: str
    spellings: tuple[str, ...] = ()  # how the file writes each class, in the model's order
    marks: Marks = Marks()
    missing_words: tuple[str, ...] = ()
    finds_codes: bool = True  # false where the user named them
    has_header: bool = True
    target_codes: tuple[float, ...] = ()  # that mean missing
    target_unit: str = ""
    finds_placeholders: bool = True  # such as 9999-12-31. False in a model that was stored without this field
    unit: Input | None = None  # the column that says whether a row is of a known unit. New rows may lack it
    exposure: Input | None = None  # the model is of the target's rate, and predicts that times this column

    @property
    def features(self) -> list[str]:
        """The file's own names of the inputs."""
        return [column.name for column in self.inputs]

    @property
    def needed(self) -> tuple[Input, ...]:
        """The columns that new rows must have."""
        return (
            (*self.inputs, self.exposure) if self.exposure and self.exposure.name not in self.features else self.inputs
        )

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"marks": self.marks._asdict()}

    @classmethod
    def from_plain(cls, stored: dict[str, Any]) -> "Preparation":
        inputs = tuple(Input(**column) for column in stored["inputs"])
        stored = {"finds_placeholders": False} | stored
        unit, exposure = (Input(**stored[name]) if stored.get(name) else None for name in ("unit", "exposure"))
        return replace(cls(**stored), inputs=inputs, unit=unit, exposure=exposure, marks=Marks(**stored["marks"]))


def _part_name(name: str, part: str) -> str:
    return f"{name} ({part})"


def as_numbers(values: pd.Series) -> pd.Series:
    """Durations in days, and dates in days since 1970."""
    if values.dtype.kind == "M":
        values = values.dt.tz_localize(None).dt.as_unit("s") - EPOCH.as_unit("s")
    return values / DAY if values.dtype.kind == "m" else values.astype(float)


def as_dates(days: Collection[float]) -> pd.Series:
    """The reverse of `as_numbers`."""
    return pd.Series((np.array(days) * DAY.total_seconds()).round().astype("datetime64[s]"))


def _round_bounds(numbers: pd.Series) -> tuple[float, ...]:
    """The range, rounded outwards to the leading digit of its width, since an extreme is one row's own value."""
    low, high = float(numbers.min()), float(numbers.max())
    if not 0 < high - low < math.inf:
        return ()
    exponent = math.floor(math.log10(high - low))
    step = 10.0**exponent
    return round(math.floor(low / step) * step, -exponent), round(math.ceil(high / step) * step, -exponent)
