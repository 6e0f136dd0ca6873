"""One value from any library: the Python value that stands for it, and its family."""

import datetime
import enum
import numbers
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

# The families, as error messages name them.
NUMBERS = "numbers"
TEXT = "text"
INTERVALS = "intervals"
DATES = "dates"
ZONED_DATES = "dates with a time zone"
DURATIONS = "durations"


def group_by(items: Iterable, key: Callable) -> defaultdict[Any, list]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def family_of(label: Any) -> str:
    if isinstance(label, str):
        return TEXT
    if isinstance(label, pd.Timestamp):
        return DATES if label.tzinfo is None else ZONED_DATES
    if isinstance(label, pd.Timedelta):
        return DURATIONS
    return INTERVALS if isinstance(label, pd.Interval) else NUMBERS


def plain(value: Any) -> Any:
    """The one Python value that stands for this value in every library: 1 for 1.0, say."""
    match value:
        case str():
            return str.__str__(value)
        case enum.Enum() if not isinstance(value, int):
            return value.name
        case bool() | np.bool_():
            return bool(value)
        case datetime.timedelta() | np.timedelta64():
            return pd.Timedelta(value)
        case int() | np.integer():
            return int(value)
        case float() | Decimal() | numbers.Real():
            number: Any = value
            return int(number) if abs(number) < 2**128 and number == int(number) else float(number)
        case datetime.date() | np.datetime64():
            moment = pd.Timestamp(value)
            return moment if moment.tzinfo is None else moment.tz_convert("UTC")
        case datetime.time():
            return pd.Timedelta(value.replace(tzinfo=None).isoformat())
        case pd.Period():
            return value.start_time
        case pd.Interval():
            return value
        case bytes():
            return value.decode(errors="backslashreplace")
        case uuid.UUID():
            return str(value)
    raise TypeError(f"it holds a {type(value).__name__} such as {value!r:.60}")
