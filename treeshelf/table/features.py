"""A table of features as one array of floats: `learn_table` at fitting, `encode_table` after."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any, cast

import numpy as np
from pandas.arrays import NumpyExtensionArray

from treeshelf.table import layout
from treeshelf.table.cells import are_exact, read_column
from treeshelf.table.columns import encode_column, learn_column, review_column
from treeshelf.table.faults import Fault, refuse
from treeshelf.table.frames import Frame, open_frame
from treeshelf.table.names import learn_names, listed_positions, match_columns
from treeshelf.table.schema import Column, Schema
from treeshelf.table.sparse import SparseValues
from treeshelf.table.values import NUMBERS

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
FEW_ROWS = 32  # up to here, a loop over the values beats the fixed cost of reading a column
SHORT_COLUMN = 1000  # and up to here, looking up each level beats finding the distinct ones


def learn_table(
    X: Any, categorical_features: Any = None, present: np.ndarray | None = None
) -> tuple[np.ndarray, Schema]:
    """Learn what each column of `X` holds, from the rows that are `present`, and encode all rows.

    The values are float64 or float32, in any layout. They may share memory with `X`, so never
    write to them. Those of a large sparse matrix are `SparseValues`, which stand in for an array.
    """
    frame = open_frame(X)
    names, named = learn_names(frame)
    listed = listed_positions(categorical_features, names, frame)
    if present is not None and len(present) != frame.n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {frame.n_rows} rows, but y or sample_weight has {len(present)}."
        )
    rows = slice(None) if present is None or np.all(present) else np.flatnonzero(present)
    numbers = None if listed else frame.numbers()
    if isinstance(numbers, SparseValues):
        return cast(np.ndarray, numbers), Schema(tuple(Column(n, "number") for n in names), named)
    if numbers is not None and are_exact(numbers):
        values = numbers if numbers.dtype in FLOATS else numbers.astype(np.float64)
        first = values[0 if isinstance(rows, slice) else rows[0]]
        empty = {j for j in np.flatnonzero(np.isnan(first)) if np.isnan(values[rows, j]).all()}
        columns = tuple(Column(name, "number", empty=j in empty) for j, name in enumerate(names))
    else:
        values, columns = _learn_columns(frame, names, listed, rows)
    if frame.n_rows >= layout.MIN_ROWS:
        layout.refuse_data_as_header(values, columns)
        layout.refuse_row_numbers(frame, values, columns)
        if present is None or present[-1]:
            layout.refuse_totals(values, columns)
    return values, Schema(columns, named)


def encode_table(
    X: Any,
    schema: Schema,
    owner: str = "The model",
    is_used: Callable[[int], bool] = lambda feature: True,
) -> np.ndarray:
    """Encode new rows as `learn_table` encoded those from which it learnt `schema`.

    A level that was never seen is missing. A column of such levels earns a warning, provided
    that the column `is_used`. `owner` names the model in messages.
    """
    frame = match_columns(open_frame(X), schema, owner)
    is_small = frame.n_rows <= FEW_ROWS
    if schema.all_numbers and (numbers := frame.numbers(any_dtype=is_small)) is not None:
        return numbers if numbers.dtype in FLOATS else numbers.astype(np.float64)

    values = np.empty((frame.n_rows, len(frame.keys)), order="F")
    rest = _encode_plain(frame.lists(), schema, values) if is_small else range(len(frame.keys))
    given = frame.columns() if rest else []
    faults = {}
    for j in rest:
        column = schema.columns[j]
        if column.levels and frame.n_rows <= SHORT_COLUMN and type(given[j]) is NumpyExtensionArray:
            with suppress(KeyError, TypeError):  # unless every value is a level, read it in full
                values[:, j] = itemgetter(*np.asarray(given[j]).tolist())(column.matcher.codes)
                continue
        cells = read_column(given[j], frame.keys[j])
        values[:, j] = encode_column(cells, column)
        if fault := review_column(cells, values[:, j], column, partial(is_used, j)):
            faults[j] = fault
    refuse(frame, faults)
    return values


def _learn_columns(
    frame: Frame, names: list[str], listed: set[int], rows: slice | np.ndarray
) -> tuple[np.ndarray, tuple[Column, ...]]:
    all_rows = list(map(read_column, frame.columns(), frame.keys))
    training = all_rows if isinstance(rows, slice) else [cells.rows(rows) for cells in all_rows]
    if not listed:
        layout.check_cells(names, training)
    learnt = [learn_column(names[j], cells, j in listed) for j, cells in enumerate(training)]
    if faults := {j: fault for j, fault in enumerate(learnt) if isinstance(fault, Fault)}:
        refuse(frame, faults, layout.first_row_hint([training[j] for j in faults]))
    columns = tuple(column for column in learnt if isinstance(column, Column))
    values = np.empty((frame.n_rows, len(columns)), order="F")
    for j, column in enumerate(columns):
        values[:, j] = encode_column(all_rows[j], column)
    return values, columns


def _encode_plain(lists: list, schema: Schema, values: np.ndarray) -> list[int]:
    """Fill `values` with plain numbers and known levels. Return the columns that hold others."""
    rest = []
    for j, column in enumerate(schema.columns):
        for i, value in enumerate(lists[j]):
            kind = type(value)
            if kind in (float, int) and column.family == NUMBERS:
                values[i, j] = value
            elif value is None or (kind is float and value != value):
                values[i, j] = np.nan
            elif kind in (str, bool, int, float) and value in column.matcher.codes:
                values[i, j] = column.matcher.codes[value]
            else:
                rest.append(j)
                break
    return rest
