"""Text that could be measurements or categories, and the line of pandas for each reading."""

import re

from treeshelf.table.faults import AS_CATEGORIES, Fault, show
from treeshelf.table.text import DIGITS, kind_of, parse
from treeshelf.table.values import group_by

FEW = 12  # up to this many integers beside a word may be a category: 2, 3, 4, 5more
NUMBER_KINDS = ("integer", "decimal", "formatted")
# The arguments of pd.to_datetime for each reading of the dates that `parse` leaves alone.
DATE_READINGS = {
    "quarter": {
        "dates": r"{}.str.replace(r'(?=.*(\d{4}))(?=.*[Qq](\d)).+', "
        "lambda m: f'{m[1]}-{3 * int(m[2]) - 2}', regex=True), format='%Y-%m'"
    },
    "week": {"dates": "{}.str.replace('[- ]', '', regex=True) + '-1', format='%GW%V-%u'"},
    "numbered_month": {"dates": "{}, format='%YM%m'"},
    "short_month": {"dates, if Jan-22 is in 2022": "{}, format='%b-%y'"},
    "named_month": {"dates": "{}, format='mixed'"},
    "numeric_date": {
        "dates, if 01/02 is 1 February": "{}, format='mixed', dayfirst=True",
        "dates, if 01/02 is 2 January": "{}, format='mixed', dayfirst=False",
    },
    "other_date": {"dates": "{}.str.replace('[年月日]', ' ', regex=True), format='mixed'"},
}
TIME_KINDS = ("month", "date", "zoned_date", "duration", *DATE_READINGS)
# Integers and months may well be labels. Prices and days seldom are.
PRECISE_KINDS = {*NUMBER_KINDS, *TIME_KINDS} - {"integer", "month", "named_month"}
DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d)|\d\d,)|[.\s]\d{3},|^\D*0,|\d{4},|\..*\.")
DECIMAL_POINT = re.compile(r"\.(?!\d{3}(?!\d))|,.*[,.]")


def find_ambiguity(counts: dict[str, int]) -> Fault | None:
    """Why text that cannot all be read as numbers or as dates is not plainly a category.

    `counts` has the number of rows that hold each text. Each reason is a set of values that
    the column holds, so it holds of the whole table if it holds of a fold.
    """
    kinds = group_by(counts, kind_of)
    numbers = [text for kind in NUMBER_KINDS for text in kinds[kind]]
    n_plain = len(kinds["integer"] + kinds["decimal"])
    numbers += _sharing_a_unit(kinds["with_unit"] + kinds["days"])
    times = [text for kind in TIME_KINDS for text in kinds[kind]]
    measures = max(numbers, times, key=len)
    n_precise = sum(len(kinds[kind]) for kind in PRECISE_KINDS)
    is_measured = len(measures) > FEW or (n_precise and len(measures) > 1)
    if not (is_measured or (times and (numbers or kinds["digit_code"]))):
        return None
    others = counts.keys() - {*numbers, *times, *kinds["missing"], *kinds["digit_code"]}
    if not (others or times) and len(numbers) == n_plain:
        return None  # codes, such as 02134 and 10001
    if n_precise <= FEW and _are_names(others, len(numbers) + len(times)):
        return None

    if measures is numbers:
        problem = "Numbers beside words or symbols"
        fixes = number_fixes(numbers)
        blanked = sorted([*others, *times])
    else:
        problem = "Dates or times that are not all ISO 8601"
        fixes = time_fixes(times)
        impossible = [value for value in parse(kinds["date"]) if isinstance(value, str)]
        blanked = sorted([*others, *numbers, *kinds["digit_code"], *impossible])
    sample = f"such as {show(measures[-1])}"
    if blanked:
        n_cells = sum(counts[text] for text in blanked)
        sample += f"; a conversion would blank {n_cells} of its cells: {show(*blanked)}"
    return Fault(problem, sample, fixes | AS_CATEGORIES)


def number_fixes(texts: list[str]) -> dict[str, str]:
    """The conversions that make numbers of these texts, and NaN of any other."""
    formatted = [t for t in texts if kind_of(t) in ("formatted", "with_unit", "days")]
    symbols = "".join(sorted(set(re.sub(r"[-\d.,(−]", "", "".join(formatted)))))
    column = "{}.astype('string')" if formatted else "{}"
    if any(re.search(r"[(−]|-\s*$", text) for text in formatted):
        column += r".str.replace(r'^(.*?)[(−](.*)|^(.+)-$', r'-\1\2\3', regex=True)"
    if symbols:
        column += f".str.translate(dict.fromkeys(map(ord, {symbols!r})))"
    has_comma = any(DECIMAL_COMMA.search(text) for text in formatted)
    has_point = any(DECIMAL_POINT.search(text) for text in texts)
    point = column + ".str.replace(',', '')"
    comma = column + ".str.replace('.', '').str.replace(',', '.')"
    if not has_comma and not any("," in text for text in formatted):
        readings = {"numbers": column}
    elif has_comma != has_point:
        readings = {"numbers": comma if has_comma else point}
    else:
        readings = {"numbers, if 1,234 is 1234": point, "numbers, if 1,234 is 1.234": comma}
    return {f"as {name}": f"pd.to_numeric({c}, errors='coerce')" for name, c in readings.items()}


def time_fixes(texts: list[str]) -> dict[str, str]:
    """The conversions that make dates or durations of these texts, and NaT of any other."""
    kinds = group_by(texts, kind_of)
    if len(kinds["duration"]) == len(texts):
        return {"as durations": "pd.to_timedelta({}, errors='coerce')"}
    kind = next((kind for kind in DATE_READINGS if kinds[kind]), "other_date")
    readings = DATE_READINGS[kind].items()
    utc = ", utc=True" if kinds["zoned_date"] else ""
    return {f"as {name}": f"pd.to_datetime({c}, errors='coerce'{utc})" for name, c in readings}


def _are_names(words: set[str], n_measures: int) -> bool:
    """Whether the words show a column of titles or ids, some of which happen to be numbers.

    This alone can hold of a table and not of its fold. Nothing could do otherwise: a few rows of
    ticket numbers look just like measurements with a stray word.
    """
    n_ids = sum(any(map(str.isdigit, word)) for word in words)
    return len(words) > max(FEW, n_measures) or n_ids > max(FEW, n_measures / 10)


def _sharing_a_unit(texts: list[str]) -> list[str]:
    """Those with the commonest unit, if they are more than a few: 12 kg, 13 kg, ..."""
    by_unit = group_by(texts, lambda text: re.sub(rf"-?{DIGITS}", "", text).strip())
    commonest: list[str] = max(by_unit.values(), key=len, default=[])
    return commonest if len(commonest) > FEW else []
