"""The columns of any kind of table, behind one small interface."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_series, is_polars_dataframe
from scipy.sparse import issparse
from sklearn.utils import check_array

from treeshelf.table.sparse import SparseValues, read_sparse

ARRAYS = (np.ndarray, SparseValues)


class Frame:
    """A table of NumPy, pandas, polars or Arrow, or the columns at some `positions` of one.

    `keys` are the columns' labels, or a range if they have none. `to_pandas` is the code that
    makes a pandas frame of the user's `X`, for a suggested fix to start with.
    """

    def __init__(
        self, table: Any, keys: Sequence, to_pandas: str = "", positions: Sequence = ()
    ) -> None:
        self.table = table
        self.keys = keys
        self.to_pandas = to_pandas
        self.positions = positions or range(len(keys))
        self.n_rows = table.shape[0]
        if not (self.n_rows and keys):
            hint = "" if keys else " Was its file read with the right `sep`?"
            raise ValueError(
                f"Found array with 0 {'feature' if self.n_rows else 'sample'}(s) (shape="
                f"{table.shape}) while a minimum of 1 is required.{hint}"
            )

    def select(self, chosen: list[int]) -> "Frame":
        keys = [self.keys[j] for j in chosen]
        return Frame(self.table, keys, self.to_pandas, [self.positions[j] for j in chosen])

    def columns(self) -> list:
        """Each column, as an array or series of the table's own library."""
        table = self.table
        if isinstance(table, ARRAYS):
            every = list(np.asarray(table).T)
        elif isinstance(table, pd.DataFrame):
            every = [column.array for _, column in table.items()]
        else:
            every = table.get_columns() if is_polars_dataframe(table) else table.columns
        return [every[j] for j in self.positions]

    def lists(self) -> list:
        """Each column, as Python values."""
        if isinstance(self.table, pd.DataFrame):
            every = self.table.to_numpy(dtype=object).T.tolist()
        elif is_polars_dataframe(self.table):
            every = list(zip(*self.table.rows(), strict=True))
        elif isinstance(self.table, ARRAYS):
            every = np.asarray(self.table).T
            if every.dtype.kind not in "Mm":  # `tolist` would turn nanoseconds into integers
                every = every.tolist()
        else:
            return [column.to_pylist() for column in self.columns()]
        return [every[j] for j in self.positions]

    def numbers(self, any_dtype: bool = False) -> Any:
        """The whole table as one array, if it is an array or a pandas frame of plain numbers.

        With `any_dtype`, a frame is converted without first asking if its dtypes are plain.
        """
        table = self.table if isinstance(self.positions, range) else None
        if isinstance(table, pd.DataFrame):
            dtypes = () if any_dtype else set(table.dtypes.tolist())
            if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
                table = table.to_numpy()
        return table if isinstance(table, ARRAYS) and table.dtype.kind in "fiu" else None


def open_frame(X: Any) -> Frame:
    """Wrap a table of at least one row and one column, or say why `X` is not one."""
    if isinstance(X, ARRAYS):
        return _wrap_array(X)
    if isinstance(X, pd.DataFrame):
        return Frame(X, X.columns.tolist())
    if isinstance(X, list | tuple):
        return _wrap_rows(X)
    if issparse(X):
        return _wrap_array(read_sparse(X))
    if is_polars_dataframe(X):
        return Frame(X, X.columns, "X = X.to_pandas()")
    if hasattr(type(X), "to_struct_array") or hasattr(type(X), "to_batches"):
        # An index with no name comes from pandas as __index_level_0__. It is no feature.
        names = X.column_names
        kept = [j for j, name in enumerate(names) if not name.startswith("__index_level_")]
        return Frame(X, [names[j] for j in kept], "X = X.to_pandas(ignore_metadata=True)", kept)
    if is_into_series(X):
        raise ValueError(
            f"Expected a 2-dimensional table, got a {type(X).__name__}. Reshape your data: select "
            "one column as X[['name']], or one row as X.iloc[[0]], with double brackets."
        )
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError("X is a lazy table. Load it first, with X.collect(), .compute() or .df().")
    if isinstance(X, Mapping):
        raise TypeError("X is a dict. Pass [X] if it is one row, pd.DataFrame(X) if it is columns.")
    if X is None or isinstance(X, str):
        raise ValueError(f"X must be a table, such as pd.read_csv(path) gives, not {X!r:.60}.")
    return _wrap_array(np.asarray(X))


def _wrap_array(X: Any, keys: list | None = None) -> Frame:
    to_pandas = "X = pd.DataFrame(X)"
    if X.dtype.names and X.ndim == 1:
        return Frame(pd.DataFrame(X), list(X.dtype.names), to_pandas)
    if X.ndim != 2 or X.dtype.kind == "c":
        check_array(X, dtype=None, ensure_all_finite=False, input_name="X")  # for its refusal
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan, X.data if X.dtype.kind in "fiu" else X.data.astype(object))
    table = X if isinstance(X, SparseValues) else np.asarray(X)
    return Frame(table, keys or range(X.shape[1]), to_pandas)


def _wrap_rows(rows: Sequence) -> Frame:
    """Values stay Python objects, so that NumPy never turns a row's numbers into text."""
    keys = None
    if rows and all(isinstance(row, Mapping | pd.Series) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row.keys()))  # noqa: SIM118
        rows = [[row.get(key) for key in keys] for row in rows]
    elif rows and hasattr(rows[0], "_fields"):
        keys = list(rows[0]._fields)
    table = np.array(rows, dtype=object)
    if table.ndim == 1 and rows and np.ndim(table[0]) == 1:
        odd = next(i for i, row in enumerate(rows) if np.shape(row) != np.shape(rows[0]))
        raise ValueError(f"Rows 0 and {odd} of X differ in length. Write a missing value as None.")
    return _wrap_array(table, keys)
