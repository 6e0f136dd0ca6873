"""What a model remembers about the columns it was fitted on."""

import json
import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from treeshelf.table.levels import LevelMatcher
from treeshelf.table.values import DATES, DURATIONS, NUMBERS, ZONED_DATES


@dataclass(frozen=True)
class Column:
    """One feature, and how its values become floats. Missing and unseen values become NaN.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "ordered", "category"}
        A number is itself, a date is microseconds since 1970, and the other two are an index
        into `levels`. All but "category" are split by threshold.
    levels : tuple
        Of str, bool, int or float; or pandas' Timestamp, Timedelta or Interval.
    duration : bool
        The numbers are lengths of time, in seconds.
    utc : bool
        The dates had a time zone, and are held in UTC.
    empty : bool
        The column had no values, so whatever it holds later is ignored.
    verbatim : bool
        A category dtype or `categorical_features` declared the levels, so none were merged.

    Examples
    --------
    >>> Column("wood", "category", ("ash", "elm")).describe(1.0)
    'elm'
    >>> Column("sold", "date").describe(86_400e6)
    '1970-01-02'
    """

    name: str
    kind: Literal["number", "date", "ordered", "category"]
    levels: tuple = ()
    duration: bool = False
    utc: bool = False
    empty: bool = False
    verbatim: bool = field(default=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """What is saved or pickled. Whatever is cached is worked out again."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def matcher(self) -> LevelMatcher:
        """Finds the level that a value stands for."""
        return LevelMatcher(self.levels)

    @cached_property
    def family(self) -> str:
        """What the values measure, in words. It is empty for a column of levels."""
        if self.kind == "date":
            return ZONED_DATES if self.utc else DATES
        if self.kind == "number":
            return DURATIONS if self.duration else NUMBERS
        return ""

    def describe(self, value: float) -> str:
        """One encoded value, in the user's terms. Between two levels, it names the lower."""
        if math.isnan(value):
            return "missing"
        if math.isinf(value):
            return str(value)
        if self.levels:
            return str(self.levels[int(value)])
        if self.kind == "date":
            moment = np.datetime64(math.floor(value), "us")
            day, time = str(moment).removesuffix(".000000").split("T")
            if self.utc:
                return f"{day} {time} UTC"
            return day if time == "00:00:00" else f"{day} {time}"
        return repr(float(value)).removesuffix(".0") + (" s" if self.duration else "")


@dataclass(frozen=True)
class Schema:
    """The columns of a table, in order.

    Attributes
    ----------
    columns : tuple of Column
    named : bool
        Whether the table named its columns. If not, they are called x0, x1, ...
    """

    columns: tuple[Column, ...]
    named: bool

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def n_levels(self) -> np.ndarray:
        """The number of levels of each "category" column (at least 1), and 0 for other kinds."""
        counts = [max(len(c.levels), 1) if c.kind == "category" else 0 for c in self.columns]
        return np.array(counts, dtype=np.int64)

    @cached_property
    def all_numbers(self) -> bool:
        """Whether an array of floats is its own encoding."""
        return all(column.family == NUMBERS for column in self.columns)

    def to_json(self) -> str:
        """The schema as JSON text, from which `from_json` restores it."""
        columns = [
            column.__getstate__() | {"levels": [tag_level(level) for level in column.levels]}
            for column in self.columns
        ]
        return json.dumps({"named": self.named, "columns": columns})

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text, object_hook=untag_level)
        columns = (Column(**c | {"levels": tuple(c["levels"])}) for c in saved["columns"])
        return cls(tuple(columns), saved["named"])


def tag_level(level: Any) -> Any:
    """The level, or if JSON lacks its type, an object whose one key names that."""
    if isinstance(level, pd.Interval):
        ends = pd.Index([level.left, level.right]).tolist()
        return {"interval": [*map(tag_level, ends), level.closed]}
    if isinstance(level, pd.Timestamp | pd.Timedelta):
        return {"date" if isinstance(level, pd.Timestamp) else "timedelta": level.isoformat()}
    return {"float": str(level)} if level in (-math.inf, math.inf) else level


def untag_level(saved: dict[str, Any]) -> Any:
    match saved:
        case {"interval": parts}:
            return pd.Interval(*parts)
        case {"date": text}:
            return pd.Timestamp(text)
        case {"timedelta": text}:
            return pd.Timedelta(text)
        case {"float": text}:
            return float(text)
    return saved
