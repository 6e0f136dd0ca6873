"""One column: learning what it is, encoding it, and noticing when new rows differ from it."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from treeshelf.table.ambiguity import DATE_READINGS, find_ambiguity, number_fixes, time_fixes
from treeshelf.table.cells import EXACT_LIMIT, Cells, Labels, Measures, as_floats, as_labels
from treeshelf.table.faults import AS_CATEGORIES, Fault, show, warn
from treeshelf.table.levels import find_clash, is_letter_code, spelling, tidy
from treeshelf.table.schema import Column
from treeshelf.table.text import kind_of, parse
from treeshelf.table.values import DATES, DURATIONS, NUMBERS, TEXT, ZONED_DATES, family_of

MEASURED_KINDS = {"missing", "integer", "decimal", "month", "date", "zoned_date", "duration"}
SIZEABLE = 10  # values, if all are new, that suggest a change of spelling rather than rare levels
CONVERSIONS = {
    (DATES, ZONED_DATES): {"in UTC (or name its zone)": "pd.to_datetime({}).dt.tz_localize('UTC')"},
    (ZONED_DATES, DATES): {"in local time": "pd.to_datetime({}).dt.tz_localize(None)"},
    (NUMBERS, DATES): {
        "as seconds since 1970": "pd.to_datetime({}, unit='s')",
        "as a spreadsheet's days": "pd.to_datetime({}, unit='D', origin='1899-12-30')",
    },
    (NUMBERS, ZONED_DATES): {"as seconds since 1970": "pd.to_datetime({}, unit='s', utc=True)"},
    (NUMBERS, DURATIONS): {"as seconds": "pd.to_timedelta({}, unit='s')"},
    (DURATIONS, NUMBERS): {"as seconds": "pd.to_timedelta({}).dt.total_seconds()"},
}


def learn_column(name: str, cells: Cells, listed: bool) -> Column | Fault:
    """The column that `cells` make; `listed` says that `categorical_features` names it."""
    if isinstance(cells, Measures) and not listed:
        return _learn_measures(name, cells, cells.family)
    cells = as_labels(cells)
    if cells.ordered and cells.labels and not listed:
        return Column(name, "ordered", tuple(cells.labels), verbatim=True)
    labels = cells.used()
    is_declared = listed or cells.declared
    if labels and (is_declared or all(isinstance(v, bool | pd.Interval) for v in labels)):
        levels = sorted(labels, key=lambda label: (family_of(label), label))
        return Column(name, "category", tuple(levels), verbatim=is_declared)

    kinds = (kind_of(label) for label in labels if isinstance(label, str))
    if not all(kind in MEASURED_KINDS for kind in kinds):
        return _learn_text(name, cells)
    parsed = Labels(cells.codes, parse(cells.labels))
    families = {family_of(value) for value in parsed.used() if value is not None}
    if families == {DATES, ZONED_DATES}:
        fixes = {"as dates in UTC": "pd.to_datetime({}, utc=True, format='ISO8601')"}
        return Fault("Dates with and without a time zone", show(*labels), fixes)
    if families in ({NUMBERS}, {DATES}, {ZONED_DATES}, {DURATIONS}):
        return _learn_measures(name, parsed, families.pop())
    return _learn_text(name, cells)


def encode_column(cells: Cells, column: Column) -> np.ndarray:
    """The column as floats, with NaN for whatever `column` has no place for."""
    if not column.levels:
        return as_floats(cells, column.family)
    cells = as_labels(cells)
    known = column.matcher.codes
    return cells.spread([known[v] if v in known else column.matcher.code(v) for v in cells.labels])


def _learn_text(name: str, cells: Labels) -> Column | Fault:
    """Numbers among words become text too, as they would in a file."""
    counts: dict[str, int] = {}
    for label, count in zip(cells.labels, cells.counts().tolist(), strict=True):
        if count and (text := str(label).strip()):
            counts[text] = counts.get(text, 0) + count
    if fault := find_ambiguity(counts):
        return fault
    rarest_first = sorted(sorted(counts, reverse=True), key=counts.__getitem__)
    spellings = {spelling(text): tidy(text) for text in rarest_first}  # the commonest stays
    if clash := find_clash(sorted(filter(is_letter_code, spellings))):
        fixes = {f"with {show(*clash)} merged": "{}.str.upper()"} | AS_CATEGORIES
        return Fault("Codes that differ only by case", show(*clash), fixes)
    levels = tuple(sorted(spellings.values()))
    return Column(name, "category", levels) if levels else Column(name, "number", empty=True)


def _learn_measures(name: str, cells: Cells, family: str) -> Column | Fault:
    values = as_floats(cells, family)
    largest = np.fmax.reduce(np.abs(values))
    if math.isnan(largest):
        return Column(name, "number", empty=True)
    if family == NUMBERS and largest >= EXACT_LIMIT and (fault := _find_merged(cells, values)):
        return fault
    if family in (DATES, ZONED_DATES):
        return Column(name, "date", utc=family == ZONED_DATES)
    return Column(name, "number", duration=family == DURATIONS)


def _find_merged(cells: Cells, values: np.ndarray) -> Fault | None:
    """Distinct integers that have become one float, so that no split could part them."""
    is_large = np.isfinite(values) & (np.abs(values) >= EXACT_LIMIT)
    integers = set(as_labels(cells.rows(is_large)).used())
    if len(integers) == len(np.unique(values[is_large])):
        return None
    fixes = {}
    if np.nanmax(values) - np.nanmin(values) < EXACT_LIMIT / 2:
        fixes["as numbers (shift new rows alike)"] = f"{{}} - {min(integers)}"
    problem = "Integers too large for float64 to tell apart"
    return Fault(problem, show(min(integers)), fixes | AS_CATEGORIES)


def review_column(
    cells: Cells, values: np.ndarray, column: Column, is_used: Callable[[], bool]
) -> Fault | None:
    """Judge the cells that hold something and yet were encoded as missing.

    Return the fault if they have another reading, or else warn if they deserve it.
    """
    if column.empty or (isinstance(cells, Measures) and cells.family == column.family):
        return None
    missing = np.isnan(values)
    if not (missing.any() and (unread := as_labels(cells.rows(missing))).used()):
        return None
    if column.levels:
        return _review_levels(unread, missing.all(), column, is_used)
    return _review_measures(unread, column)


def _review_measures(unread: Labels, column: Column) -> Fault | None:
    labels = [v for v in unread.used() if not isinstance(v, str) or kind_of(v) != "missing"]
    for label, value in zip(labels, parse(labels), strict=True):
        change = (family_of(value), column.family)
        if not isinstance(label, str) or set(change) == {DATES, ZONED_DATES}:
            problem = f"{change[0].capitalize()} where the model was fitted on {change[1]}"
            return Fault(problem, show(label), CONVERSIONS.get(change, {"as unknown": "None"}))
    if column.family == NUMBERS:
        if texts := [text for text in labels if kind_of(text) == "formatted"]:
            return Fault("Numbers with symbols", show(*texts), number_fixes(texts))
    elif texts := [text for text in labels if kind_of(text) in DATE_READINGS]:
        return Fault("Dates that are not ISO 8601", show(*texts), time_fixes(texts))
    if labels:
        _warn(column, f"should hold {column.family}", labels)
    return None


def _review_levels(
    unread: Labels, is_all: bool, column: Column, is_used: Callable[[], bool]
) -> Fault | None:
    labels = [label for label in unread.used() if str(label).strip()]
    matcher = column.matcher
    if not (column.verbatim or unread.declared):
        codes = filter(is_letter_code, (tidy(v) for v in labels if isinstance(v, str)))
        cases = {c: (c.upper(), c.lower(), c.title(), c.title().swapcase()) for c in codes}
        if respelt := {c: case for c in cases for case in cases[c] if matcher.candidates(case)}:
            fixes = {
                "with the known codes": f"{{}}.str.strip().replace({respelt!r})",
                "with these as new levels": "{}.astype('category')",
            }
            return Fault("Codes that differ only by case from known ones", show(*respelt), fixes)
    if matcher.has_ties() and (doubtful := list(filter(matcher.candidates, labels))):
        _warn(column, "has values that could each be several levels", doubtful)
    elif labels and is_all:
        is_retyped = (family_of(labels[0]) == TEXT) != (family_of(column.levels[0]) == TEXT)
        if (is_retyped or unread.counts().sum() >= SIZEABLE) and is_used():
            _warn(column, f"has none of the levels seen at fit ({show(*column.levels)})", labels)
    return None


def _warn(column: Column, problem: str, labels: list) -> None:
    warn(f"Column {column.name!r} {problem}, so these count as missing: {show(*labels)}.")
