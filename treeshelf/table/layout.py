"""Signs that a file was misread: a wrong separator or header, row numbers, a row of totals."""

import re

import numpy as np

from treeshelf.table.cells import Cells, Labels, as_floats
from treeshelf.table.columns import encode_column
from treeshelf.table.faults import show
from treeshelf.table.frames import Frame
from treeshelf.table.schema import Column
from treeshelf.table.text import kind_of, parse
from treeshelf.table.values import NUMBERS

MIN_ROWS = 8  # in fewer rows than this, any of the patterns may be chance
MOST = 0.75  # of the columns
UNNAMED = re.compile(r"Unnamed: \d+|(?:_duplicated_\d+)?")  # a blank heading, in pandas or polars
INDEX = re.compile(r"Unnamed: 0(?:\.\d+)*|(?:_duplicated_\d+)?|__index_level_0__")
REPEAT = re.compile(r"\.\d+$|_duplicated_\d+$")  # what they add to a heading met before
TOTAL = re.compile(r"(?:grand )?totals?:?|sum|all|[合总總][计計]", re.I)
SEPARATORS = {";": "';'", "\t": r"'\t'", "|": "'|'", ",": "','", None: r"r'\s+'"}
FIRST_ROW = (
    "If that first row is a header, use pd.read_csv(path, header=0). If it holds units, use "
    "skiprows=[1]. Or leave it out: X, y = X[1:], y[1:]"
)


def check_cells(names: list[str], columns: list[Cells]) -> None:
    """Refuse a wrong separator, a title or a header read as data, before columns are learnt."""
    texts = [c for c in columns if isinstance(c, Labels) and not c.declared and c.labels]
    if len(columns) == 1 and texts:
        _refuse_unsplit_lines(names[0], str(texts[0].labels[0]))
    blank = [c for name, c in zip(names, columns, strict=True) if UNNAMED.fullmatch(name)]
    n_blank = sum(isinstance(cells, Labels) and bool(cells.labels) for cells in blank)
    if n_blank >= max(len(names) - 1, 2) or names[0].startswith("sep="):  # a line for Excel
        raise ValueError(
            "The columns of X have no headings, so the file seems to start with a title. Skip the "
            "lines above its header, as pd.read_csv(path, skiprows=2) does for two."
        )
    if len(texts) >= max(3, MOST * len(columns)) and len(texts[0].codes) >= MIN_ROWS:
        headings = [cells.labels[cells.codes[0]] for cells in texts if _has_heading(cells)]
        if len(set(headings)) >= max(3, MOST * len(columns)):
            raise ValueError(f"X starts with {show(*headings)}. {FIRST_ROW}")


def first_row_hint(columns: list[Cells]) -> str:
    """Advice to go with a refusal of these columns, if their first row may be the cause."""
    is_suspect = any(isinstance(cells, Labels) and _has_heading(cells) for cells in columns)
    return f"The word at fault is in the first row of X. {FIRST_ROW}" if is_suspect else ""


def refuse_data_as_header(values: np.ndarray, columns: tuple[Column, ...]) -> None:
    """Refuse a table whose column names would pass for one more of its rows."""
    names = [column.name for column in columns]
    numbers = as_floats(Labels(np.arange(len(names)), names), NUMBERS)
    taken = set(names)
    cells = [stem if (stem := REPEAT.sub("", name)) in taken else name for name in names]
    if len(names) < 3 or (np.isnan(numbers).all() and cells == names) or _could_be_names(numbers):
        return
    n_fitting = 0
    for cell, column, x in zip(cells, columns, values.T, strict=True):
        value = encode_column(Labels(np.arange(1), [cell]), column)[0]
        if kind_of(cell) == "missing" or UNNAMED.fullmatch(cell):
            n_fitting += bool(np.isfinite(numbers).any())
        elif np.isnan(value) and not column.levels:
            return
        else:
            is_within = np.fmin.reduce(x) <= value <= np.fmax.reduce(x)
            n_fitting += bool(is_within) and len(column.levels) != 1
    if n_fitting >= MOST * len(names):
        raise ValueError(
            f"The column names of X look like a row of data ({show(*names)}), so its file "
            "seems to have no header. Read it with pd.read_csv(path, header=None), and give "
            "names=[...] if you know them. If these really are the names, put a letter before "
            "each, as pandas' X.add_prefix('x') does."
        )


def refuse_row_numbers(frame: Frame, values: np.ndarray, columns: tuple[Column, ...]) -> None:
    """Refuse the index that `to_csv` writes by default, read back as a feature."""
    unnamed = [j for j, c in enumerate(columns) if INDEX.fullmatch(c.name) and not c.empty]
    numeric = [j for j in unnamed if columns[j].family == NUMBERS]
    if keys := [frame.keys[j] for j in numeric if (values[:, j] == np.floor(values[:, j])).all()]:
        fix = "; ".join(filter(None, [frame.to_pandas, f"X = X.drop(columns={keys})"]))
        raise ValueError(
            f"Row numbers, which to_csv writes with no heading, seem to fill {show(*keys)} of X. "
            f"A tree would learn the order of the file. Rename what is data, or else:\n    {fix}"
        )


def refuse_totals(values: np.ndarray, columns: tuple[Column, ...]) -> None:
    """Refuse a table whose last row adds up the others."""
    last = values[-1]
    above = values[:-1]
    # Few columns pass this first test, so the table as a whole is not read.
    large = np.flatnonzero(np.abs(last) / 2 > np.fmax.reduce(np.abs(above[:100]), axis=0))
    with np.errstate(all="ignore"):
        summed = [j for j in large if abs(np.nansum(above[:, j] / last[j]) - 1) < 1e-4]
    names = [columns[j].name for j in summed if not columns[j].levels]
    if not names:
        return
    known = [(c, value) for c, value in zip(columns, last, strict=True) if not np.isnan(value)]
    labelled = any(c.levels and TOTAL.fullmatch(c.describe(value).strip()) for c, value in known)
    if labelled or len(names) >= max(2, sum(c.kind == "number" for c, _ in known) / 2):
        raise ValueError(
            f"The last row of X holds the totals of the others, as in column {names[0]!r}. "
            "Leave it out:\n    X, y = X[:-1], y[:-1]"
        )


def _refuse_unsplit_lines(name: str, first: str) -> None:
    for separator, written in SEPARATORS.items():
        in_name = separator in (";", "\t", "|") and separator in name and separator in first
        n_numbers = sum(isinstance(field, int | float) for field in parse(first.split(separator)))
        if in_name or (n_numbers > 3 and kind_of(first) == "word"):
            raise ValueError(
                f"The only column of X holds whole lines, such as {show(first)}, so its "
                f"file was read with the wrong separator. Use pd.read_csv(path, sep={written})."
            )


def _has_heading(cells: Labels) -> bool:
    """Whether the first cell is a word found nowhere below, above numbers or repeated words."""
    first = cells.codes[0]
    counts = cells.counts()
    if first < 0 or counts[first] > 1 or kind_of(str(cells.labels[first])) != "word":
        return False
    is_only_word = sum(isinstance(value, str) for value in parse(cells.used()[:100])) <= 1
    return is_only_word or np.count_nonzero(counts == 1) == 1


def _could_be_names(parsed: np.ndarray) -> bool:
    """Whether the names that are numbers could be positions, years or wavelengths."""
    numbers = parsed[np.isfinite(parsed)]
    steps = np.diff(numbers)
    is_rising = (steps > 0).all()
    is_long = len(numbers) >= MIN_ROWS
    are_integers = (numbers == np.floor(numbers)).all() and len(set(numbers)) == len(numbers)
    if len(numbers) == len(parsed):
        return bool(are_integers or is_rising or ((steps < 0).all() and is_long))
    # Beside words, as in country, 2000, 2005, 2010, they must form a series.
    is_series = is_long or len(set(steps)) == 1 or ((numbers > 1800) & (numbers < 2200)).all()
    return bool(len(numbers) >= 3 and is_series and (is_rising or (steps < 0).all()))
