"""Turn a table's values into integer keys, so that one comparison serves every kind of test.

- A number's key has the same order as the number itself, so no comparison changes.
- A level's key is its code. Levels above all that the trees list share one key.
- A missing value's key is the least integer, so it goes left at any threshold.

Feature j is in column j + 1 of the keys. Column 0 is always missing: leaves test it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from treeshelf.kernels.dtypes import i64
from treeshelf.kernels.jit import inlined, nonallocating_kernel

MISSING_KEY = -(2**63)
MAGNITUDE = 2**63 - 1  # a float's bits, without its sign
INFINITY = 0x7FF << 52  # any greater magnitude is a NaN
SPARSE_CELLS = 2**17  # of a sparse table are made dense at a time


def make_keys(values: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    """The keys of some rows. ``n_levels[j]`` is 0, or absent, unless feature j is a category."""
    cells = np.empty((len(values), values.shape[1] + 1))
    cells[:, 0] = np.nan
    cells[:, 1:] = values
    keys = cells.view(np.int64)
    _convert(cells, n_levels[: values.shape[1]], keys, keys.ravel())
    return keys


def sparse_keys(matrix: csr_array) -> Iterator[tuple[int, np.ndarray]]:
    """The keys of a few rows of numbers at a time, each with the place of its first row.

    Zero's key is 0. So one array serves throughout, and only the entries are written and erased.
    """
    n_rows, n_features = matrix.shape
    size = min(max(SPARSE_CELLS // n_features, 1), n_rows)
    keys = np.zeros((size, n_features + 1), np.int64)
    keys[:, 0] = MISSING_KEY
    row_starts = np.arange(n_rows) % size * keys.shape[1] + 1
    places = np.repeat(row_starts, np.diff(matrix.indptr)) + matrix.indices
    entry_keys = make_keys(matrix.data[None, :], np.zeros(0, np.int64))[0, 1:]
    for first in range(0, n_rows, size):
        stop = min(first + size, n_rows)
        entries = slice(matrix.indptr[first], matrix.indptr[stop])
        keys.ravel()[places[entries]] = entry_keys[entries]
        yield first, keys[: stop - first]
        keys.ravel()[places[entries]] = 0


@inlined
def ordered(bits: Any) -> Any:
    """The key of a float, from its bits. It takes one integer or an array of them."""
    sign = bits >> 63  # 0 or -1
    return ((bits & MAGNITUDE) ^ sign) - sign  # the magnitude, negated if the float is negative


@nonallocating_kernel
def _convert(cells: np.ndarray, n_levels: np.ndarray, keys: np.ndarray, flat: np.ndarray) -> None:
    """`cells`, `keys` and `flat` are three views of the same memory."""
    for feature in range(len(n_levels)):
        if n_levels[feature] == 0:
            continue
        for row in range(len(cells)):
            level = cells[row, feature + 1]
            if not np.isnan(level):
                keys[row, feature + 1] = min(i64(level), n_levels[feature])
    for i in range(len(flat)):  # this leaves the levels' keys as they are
        is_missing = (flat[i] & MAGNITUDE) > INFINITY
        flat[i] = MISSING_KEY if is_missing else ordered(flat[i])
