"""What to say, at prediction, of cells that hold something and yet were encoded as missing."""

from collections.abc import Callable

import numpy as np

from treeshelf.table.ambiguity import DATE_READINGS, number_fixes, time_fixes
from treeshelf.table.cells import Cells, Labels, Measures, as_labels
from treeshelf.table.faults import Fault, show, warn
from treeshelf.table.levels import is_letter_code, tidy
from treeshelf.table.schema import Column
from treeshelf.table.text import kind_of, parse
from treeshelf.table.values import DATES, DURATIONS, NUMBERS, TEXT, ZONED_DATES, family_of

SIZEABLE = 10  # values, if all are new, that suggest a change of spelling rather than rare levels
CONVERSIONS = {
    (DATES, ZONED_DATES): {"in UTC (or name its zone)": "pd.to_datetime({}).dt.tz_localize('UTC')"},
    (ZONED_DATES, DATES): {"in local time": "pd.to_datetime({}).dt.tz_localize(None)"},
    (NUMBERS, DATES): {"as seconds since 1970": "pd.to_datetime({}, unit='s')"},
    (NUMBERS, ZONED_DATES): {"as seconds since 1970": "pd.to_datetime({}, unit='s', utc=True)"},
    (NUMBERS, DURATIONS): {"as seconds": "pd.to_timedelta({}, unit='s')"},
    (DURATIONS, NUMBERS): {"as seconds": "pd.to_timedelta({}).dt.total_seconds()"},
}


def review_column(
    cells: Cells, values: np.ndarray, column: Column, is_used: Callable[[], bool]
) -> Fault | None:
    """Return the fault if such cells have another reading, or else warn if they deserve it."""
    is_as_fitted = isinstance(cells, Measures) and cells.family == column.family
    if is_as_fitted or column.empty:
        return None
    missing = np.isnan(values)
    n_missing = np.count_nonzero(missing)
    if not n_missing or (isinstance(cells, Labels) and n_missing == np.sum(cells.codes < 0)):
        return None
    unread = as_labels(cells.rows(missing))
    if column.levels:
        return _review_levels(unread, n_missing == len(values), column, is_used)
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
    codes = [tidy(v) for v in labels if isinstance(v, str) and is_letter_code(tidy(v))]
    if codes and not (column.verbatim or unread.declared):
        known = {level.casefold(): level for level in column.levels if isinstance(level, str)}
        if respelt := {code: known[code.casefold()] for code in codes if code.casefold() in known}:
            fixes = {
                "with the known codes": f"{{}}.str.strip().replace({respelt!r})",
                "with these as new levels": "{}.astype('category')",
            }
            return Fault("Codes that differ only by case from known ones", show(*respelt), fixes)
    if doubtful := [label for label in labels if column.matcher.candidates(label)]:
        _warn(column, "has values that could each be several levels", doubtful)
    elif labels and is_all:
        is_retyped = (family_of(labels[0]) == TEXT) != (family_of(column.levels[0]) == TEXT)
        if (is_retyped or unread.counts().sum() >= SIZEABLE) and is_used():
            _warn(column, f"has none of the levels seen at fit ({show(*column.levels)})", labels)
    return None


def _warn(column: Column, problem: str, labels: list) -> None:
    warn(f"Column {column.name!r} {problem}, so these count as missing: {show(*labels)}.")
