"""Learning what one column is, and encoding it."""

import math

import numpy as np
import pandas as pd

from treeshelf.table.ambiguity import find_ambiguity
from treeshelf.table.cells import EXACT_LIMIT, Cells, Labels, Measures, as_floats, as_labels
from treeshelf.table.faults import AS_CATEGORIES, Fault, show
from treeshelf.table.levels import find_clash, is_letter_code, merge_spellings
from treeshelf.table.schema import Column
from treeshelf.table.text import kind_of, parse
from treeshelf.table.values import DATES, DURATIONS, NUMBERS, ZONED_DATES, family_of

MEASURED_KINDS = {"missing", "integer", "decimal", "month", "date", "zoned_date", "duration"}


def learn_column(name: str, cells: Cells, listed: bool) -> Column | Fault:
    """The column that `cells` make; `listed` says that `categorical_features` names it."""
    if isinstance(cells, Measures) and not listed:
        return _learn_measures(name, cells, cells.family)
    cells = as_labels(cells)
    if cells.ordered and cells.labels and not listed:
        return Column(name, "ordered", tuple(cells.labels), verbatim=True)
    labels = cells.used()
    if not labels:
        return Column(name, "number", empty=True)
    is_declared = listed or cells.declared
    if is_declared or all(isinstance(label, bool | pd.Interval) for label in labels):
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
    spellings = merge_spellings(counts)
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
