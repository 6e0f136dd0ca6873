"""One column from any library, read into one of two forms.

A numeric or time dtype gives `Measures`. Any other is factorised into `Labels`, so that Python
code meets each distinct value once, however many rows there are.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from narwhals.dependencies import get_polars
from pandas.api.extensions import ExtensionArray

from treeshelf.table.text import parse
from treeshelf.table.values import DATES, DURATIONS, NUMBERS, ZONED_DATES, family_of, plain

EXACT_LIMIT = 2**53  # float64 holds every integer up to here


class Labels(NamedTuple):
    """Row ``i`` holds ``labels[codes[i]]``, or nothing if its code is -1."""

    codes: np.ndarray
    labels: list
    declared: bool = False  # by a category dtype
    ordered: bool = False

    def spread(self, per_label: Any, missing: Any = np.nan) -> np.ndarray:
        """Give each row the entry of `per_label` that belongs to its label."""
        return np.concatenate((per_label, [missing])).take(self.codes)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:]

    def used(self) -> list:
        """The labels that some row holds."""
        return [self.labels[code] for code in self.counts().nonzero()[0].tolist()]

    def rows(self, index: np.ndarray) -> "Labels":
        return self._replace(codes=self.codes[index])


class Measures(NamedTuple):
    """Numbers, dates or durations in their own dtype."""

    exact: np.ndarray
    family: str = NUMBERS

    def rows(self, index: np.ndarray) -> "Measures":
        return Measures(self.exact[index], self.family)


Cells = Labels | Measures


def as_labels(cells: Cells) -> Labels:
    if isinstance(cells, Labels):
        return cells
    if cells.family == ZONED_DATES:
        return _factorise(pd.DatetimeIndex(cells.exact, tz="UTC"))
    return _factorise(cells.exact if cells.family == NUMBERS else pd.Index(cells.exact))


def as_floats(cells: Cells, family: str) -> np.ndarray:
    """Numbers as they are, dates in microseconds since 1970, or durations in seconds.

    A row that is missing, or not of the `family`, is NaN.
    """
    if isinstance(cells, Labels):
        labels = [value if family_of(value) == family else None for value in parse(cells.labels)]
        if family == NUMBERS:
            return cells.spread(np.array(labels, dtype=np.float64))
        times = pd.TimedeltaIndex(labels) if family == DURATIONS else pd.DatetimeIndex(labels)
        return cells.spread(as_floats(_read_pandas(times.array), family))
    if cells.family != family:
        return np.full(len(cells.exact), np.nan)
    if family == NUMBERS:
        return cells.exact.astype(np.float64, copy=False)
    microseconds = cells.exact.astype(f"{cells.exact.dtype.kind}8[us]", copy=False)
    values = np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64))
    if np.datetime_data(cells.exact.dtype)[0] == "ns":
        values += cells.exact.view(np.int64) % 1000 / 1000
    return values / 1e6 if family == DURATIONS else values


def read_column(column: Any, name: Any = "y") -> Cells:
    """Read a 1-D array of NumPy, pandas or Arrow, or a polars series."""
    try:
        if isinstance(column, np.ndarray):
            return _read_numpy(column)
        array = from_arrow(column) if hasattr(column, "to_pylist") else column
        return _read_pandas(array) if isinstance(array, ExtensionArray) else _read_polars(array)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} cannot be read ({error}). Each value of the argument must be a "
            "string, a number, a boolean or a date, so drop the column or convert it."
        ) from None


def from_arrow(column: Any) -> Any:
    """An Arrow column in pandas, with no integer rounded to make room for a NaN."""
    if hasattr(getattr(column.type, "value_type", None), "extension_name"):
        # pyarrow cannot convert a dictionary of pandas' own types, such as the bands of pd.cut.
        array = column.combine_chunks() if hasattr(column, "chunks") else column
        codes = array.indices.fill_null(-1)
        return pd.Categorical.from_codes(codes, array.dictionary.to_pandas(), array.type.ordered)
    return column.to_pandas(integer_object_nulls=True, date_as_object=False).array


def _read_numpy(array: np.ndarray) -> Cells:
    kind = array.dtype.kind
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if kind in "fiu":
        return Measures(array)
    if kind in "Mm":
        return Measures(array, DATES if kind == "M" else DURATIONS)
    if kind == "b":
        return Labels(array.astype(np.intp), [False, True])
    if kind == "c":
        raise ValueError("Complex data not supported: give the real and imaginary parts apart.")
    array = array.astype(object, copy=False)
    if len(array) > 1000 and len(set(map(id, array[:64]))) < 48:
        # Rows share a few objects, as after read_csv. An address is quicker to hash than a text.
        codes, addresses = pd.factorize(np.frombuffer(array.tobytes(), np.intp))
        examples = np.empty(len(addresses), np.intp)
        examples[codes] = np.arange(len(array))
        return _read_numpy(array[examples]).rows(codes)
    if pd.api.types.infer_dtype(array) == "floating":
        return Measures(np.where(pd.isna(array), np.nan, array).astype(np.float64))
    return _factorise(array)


def _read_pandas(array: Any) -> Cells:
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = [plain(value) for value in dtype.categories.tolist()]
        return Labels(array.codes.astype(np.intp), labels, True, bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype):
        return _read_pandas(from_arrow(array.__arrow_array__()))
    if isinstance(dtype, pd.PeriodDtype):
        return _read_numpy(array.to_timestamp().to_numpy())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Measures(array.tz_convert(None).to_numpy(), ZONED_DATES)
    if isinstance(dtype, np.dtype | pd.SparseDtype) or type(array) is pd.arrays.NumpyExtensionArray:
        return _read_numpy(np.asarray(array))
    if dtype.kind in "fiu":
        floats = array.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind == "f" or are_exact(floats):
            return Measures(floats)
    return _factorise(array)


def _read_polars(series: Any) -> Cells:
    pl = get_polars()
    dtype = series.dtype
    if dtype.is_float() or isinstance(dtype, pl.Boolean | pl.Date | pl.Duration):
        return _read_numpy(series.to_numpy())
    if dtype.is_integer() and are_exact(floats := series.cast(float).to_numpy()):
        return Measures(floats)
    if isinstance(dtype, pl.Datetime):  # NumPy is given the times in UTC
        return Measures(series.to_numpy(), ZONED_DATES if dtype.time_zone else DATES)
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        ordered = dtype == pl.Enum
        labels = dtype.categories if ordered else series.unique().drop_nulls().cast(str)
        codes = series.cast(pl.Enum(labels)).to_physical().to_numpy()
        codes = np.nan_to_num(codes, nan=-1).astype(np.intp)
        return Labels(codes, labels.to_list(), dtype != pl.String, ordered)
    return _read_numpy(np.fromiter(series.to_list(), object, len(series)))


def are_exact(numbers: np.ndarray) -> bool:
    """Whether the numbers are too small to be integers that float64 has rounded, or would."""
    low = float(np.fmin.reduce(numbers, axis=None, initial=0))
    high = float(np.fmax.reduce(numbers, axis=None, initial=0))
    return max(-low, high) < EXACT_LIMIT


def _factorise(array: Any) -> Labels:
    codes, distinct = pd.factorize(array)
    return Labels(codes, [v if type(v) is str else plain(v) for v in distinct.tolist()])
