"""When two values are one level. Fitting, prediction and the exporters all go by these rules."""

import unicodedata
from collections.abc import Callable, Iterable
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from treeshelf.table.text import parse
from treeshelf.table.values import group_by

SHORT_WORDS = {"no", "ok", "on", "up", "na", "mr", "ms", "dr"}  # of two letters, yet not codes
BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def tidy(text: str) -> str:
    """The text without its outer spaces, and with each accent encoded in one way."""
    return unicodedata.normalize("NFC", text).strip()


def is_letter_code(text: str) -> bool:
    """Whether tidy text is a code such as the genotype Aa, in which case may have a meaning."""
    return len(text) <= 2 and text.isalpha() and text.lower() not in SHORT_WORDS


def spelling(text: str) -> str:
    """What all the ways of writing one level have in common."""
    text = unicodedata.normalize("NFKC", text).strip()  # NFKC makes wide letters ordinary
    text = text.removesuffix(".") or text
    return text if is_letter_code(text) else text.casefold()


def meaning(value: Any) -> Any:
    """What a value has in common with itself in another type: "02134" with 2134, say."""
    if isinstance(value, str):
        parsed = BOOLEANS.get(spelling(value), parse([value])[0])
        return value if parsed is None else parsed
    if isinstance(value, float) and abs(value) < 2**24 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))  # 0.1, where float32 holds 0.10000000149
    if isinstance(value, pd.Interval) and isinstance(value.left, int | np.integer):
        # In a column with a gap, pandas writes (0, 10] as (0.0, 10.0].
        return str(pd.Interval(float(value.left), float(value.right), value.closed))
    return value


def find_clash(texts: Iterable[str]) -> list[str]:
    """The first group of texts that differ only by case or in their `spelling`, if any."""
    groups = group_by(dict.fromkeys(texts), lambda text: spelling(text).casefold())
    return next((group for group in groups.values() if len(group) > 1), [])


class LevelMatcher:
    """Finds the levels that a value could be. It is a level if there is exactly one.

    Examples
    --------
    >>> matcher = LevelMatcher(("01", "02134", "1", "oak"))
    >>> [matcher.candidates(value) for value in ("1", " Oak", 2134, 1, "yew")]
    [[2], [3], [1], [0, 2], []]
    """

    def __init__(self, levels: tuple) -> None:
        self._levels = levels
        self.codes = MappingProxyType({level: code for code, level in enumerate(levels)})
        self._indexes: dict[Callable, dict] = {}
        self._is_text = all(isinstance(level, str) for level in levels)

    def _look_up(self, value: Any, key: Callable) -> list[int]:
        """The levels that share the value's `key`. Each index is built when first needed."""
        if key not in self._indexes:
            keys = [key(level if key is meaning else str(level)) for level in self._levels]
            self._indexes[key] = group_by(range(len(keys)), keys.__getitem__)
        return list(self._indexes[key].get(key(value), ()))

    def candidates(self, value: Any) -> list[int]:
        if value in self.codes:
            return [self.codes[value]]
        if isinstance(value, str | pd.Interval):
            found = self._look_up(str(value), spelling)
            if len(found) > 1:
                found = self._look_up(str(value), tidy) or found
            if found or self._is_text:  # as text, "1.10" and "1.1" are different codes
                return found
            if spelling(str(value)) in BOOLEANS and not self.codes.keys() <= {0, 1}:
                return []  # "yes" is not the first of 1, 2, 3
        return self._look_up(value, meaning)

    def has_ties(self) -> bool:
        """Whether several levels share a key in any index that has been used so far."""
        return any(len(index) < len(self._levels) for index in list(self._indexes.values()))

    def code(self, value: Any) -> float:
        """The index of the value's level, or NaN."""
        found = self.candidates(value)
        return found[0] if len(found) == 1 else np.nan
