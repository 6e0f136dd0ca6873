"""What one piece of text says: a number, a date, a mark for a missing value, or a word."""

import re
from typing import Any

import pandas as pd

MONEY = r"(?:(?:US|R|A|C|HK)?\$|[€£¥￥₹₩₽元]|USD|EUR|GBP|CHF|CNY|JPY)"
DIGITS = r"(?:\d{1,3}(?:[,.'’\s]\d{2,3})*[,.'’\s]\d{3}|\d+)(?:[.,]\d+)?"
SHORT_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
MONTH = rf"{SHORT_MONTH}[a-z]{{0,6}}\.?"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
DAY = r"\d\d?(?:st|nd|rd|th)?"
ZONE = r"\s?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
TIME = rf"(?:,?[ T]\d\d?:\d\d[\d:.]*(?:\s?[ap]m)?(?:{ZONE})?)?"
ISO_DAY = r"\d{4}-\d\d-\d\d"
ISO_TIME = r"[ T]\d\d(?::\d\d(?::\d\d(?:\.\d+)?)?)?"

# A text is of the first kind that matches all of it. If none does, it is a "word".
KINDS = {
    "missing": r"[-–—?.*_/]*|n[./]?[ad]\.?|nan|nat|null|<na>|\\n|missing|unknown|(?-i:None)"
    r"|#(?:n/a|[a-z/0]+[!?])",
    "digit_code": r"0\d+(?:\.\d+)?|\d{16,}",  # as a number, it would lose some digits
    "integer": r"[-+]?\d{1,99}",
    "decimal": r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)",
    "month": r"[12]\d{3}-(?:0[1-9]|1[0-2])",
    "date": rf"{ISO_DAY}(?:{ISO_TIME})?",
    "zoned_date": rf"{ISO_DAY}{ISO_TIME}\s?(?:Z|[-+]\d\d(?::?\d\d)?)",
    "duration": r"(?:-?\d+ days \+?)?\d{1,4}:\d\d:\d\d(?:\.\d+)?",
    "days": r"-?\d+ days",
    "quarter": r"[12]\d{3}[- ]?Q[1-4]|Q[1-4][- ]?[12]\d{3}",
    "week": r"[12]\d{3}[- ]?W\d\d",
    "numbered_month": r"[12]\d{3}M[01]\d",
    "short_month": rf"{SHORT_MONTH}-\d\d",
    "named_month": rf"{MONTH}[- ][12]\d{{3}}|[12]\d{{3}}[- ]{MONTH}",
    "numeric_date": rf"{WEEKDAY}(?:\d\d?[-/.]\d\d?[-/.][12]\d{{3}}|\d\d?/\d\d?/\d\d"
    rf"|[0-3]?\d-[0-3]?\d-\d\d|[0-3]\d\.[0-3]\d\.\d\d){TIME}",
    "other_date": rf"{WEEKDAY}(?:[12]\d{{3}}[-/.年](?:\d\d?|{MONTH})[-/.月]\d\d?日?"
    rf"|{DAY}[- /]?{MONTH},?[- /]?\d{{2,4}}|{MONTH}[- ] ?{DAY}{TIME},? [12]\d{{3}}"
    rf"|[01]?\d/[12]\d{{3}}|[12]\d{{3}}/0\d|[12]\d{{7}}T\d{{6}}Z?){TIME}",
    "formatted": rf"[-+−(]?(?:{MONEY}\s?)?[-−(]?{DIGITS}\s?(?:%|{MONEY})?\)?|{DIGITS}[.,]\d\d?-",
    "with_unit": rf"-?{DIGITS}\s?[^\d\s.,+-]\D{{0,9}}",
}
MARK, *VALUES = (f"(?P<{kind}>{pattern})" for kind, pattern in KINDS.items())
# Looking ahead for a digit spares most words from being tried against every pattern.
PATTERN = re.compile(rf"{MARK}|(?=\D*\d|[-+]?inf)(?:{'|'.join(VALUES)})", re.I | re.ASCII)
UNBROKEN_SPACES = str.maketrans("\u00a0\u202f", "  ")  # spreadsheets part thousands with them
LONGEST = 100  # characters in anything but a word


def kind_of(text: str) -> str:
    """A key of `KINDS`, or "word".

    Examples
    --------
    >>> [kind_of(text) for text in (" 12", "?", "02134", "2024-03", "$1,200", "oak")]
    ['integer', 'missing', 'digit_code', 'month', 'formatted', 'word']
    """
    text = text.strip() if text.isascii() else text.strip().translate(UNBROKEN_SPACES)
    match = PATTERN.fullmatch(text) if len(text) <= LONGEST else None
    return match.lastgroup if match and match.lastgroup else "word"


def parse(labels: list) -> list:
    """Replace each text by the number, date or duration that it spells, and a mark by None."""
    values: list[Any] = list(labels)
    times: dict[str, dict[int, str]] = {}
    for position, label in enumerate(labels):
        kind = kind_of(label) if isinstance(label, str) else None
        if kind == "missing":
            values[position] = None
        elif kind in ("integer", "digit_code", "decimal"):
            number = label.strip()
            values[position] = float(number) if kind == "decimal" or "." in number else int(number)
        elif kind in ("month", "date", "zoned_date", "duration", "days"):
            times.setdefault(kind, {})[position] = label.strip()
    for kind, texts in times.items():
        column = list(texts.values())
        if kind in ("duration", "days"):
            parsed = pd.to_timedelta(column, errors="coerce")
        else:
            is_zoned = kind == "zoned_date"
            parsed = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=is_zoned)
        for position, time in zip(texts, parsed, strict=True):
            if time is not pd.NaT:  # 30 February stays text
                values[position] = time
    return values
