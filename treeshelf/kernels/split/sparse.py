"""Rank a sparse table's entries, and search a feature in time proportional to its entries.

An *entry* is a cell that is not zero. Each column lists its entries in order of key, so those
in the node need no sorting, and make a histogram at once. All the node's other rows share one
bin, whose stats are what is left of the node's.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import as_pointers, inlined, kernel, routine
from treeshelf.kernels.lanes import padded
from treeshelf.kernels.split.numeric import search_cuts
from treeshelf.kernels.split.sweep import count_cuts, start_sweep, sweep_bins
from treeshelf.kernels.split.workspace import COUNT, MAX_BINS, MISSING, SUMS, WEIGHT, SplitWorkspace

SEARCH_COST = 8  # finding a feature in one row costs about as much as reading this many entries

SPARSE_SEARCH = record_type(
    node=np.int64,  # counts the nodes searched
    is_listed=np.bool_,  # `last_seen` is complete for this node
)


class SparseColumns(NamedTuple):
    """The keys of a sparse table's entries, both column by column and row by row."""

    zero_key: np.ndarray  # by feature
    column_start: np.ndarray
    column_rows: np.ndarray
    column_keys: np.ndarray  # rising within each column
    row_start: np.ndarray
    row_features: np.ndarray  # rising within each row
    row_keys: np.ndarray
    position: np.ndarray  # scratch, by row: its place in the node, if it is in the node
    bin_keys: np.ndarray  # scratch, by bin
    last_seen: np.ndarray  # scratch, by feature: the last node in whose rows it had an entry
    search: Record


@kernel
def rank_entries(values: np.ndarray, by_value: np.ndarray, sparse: SparseColumns) -> None:
    """Fill in the keys and the columns' rows. `by_value` sorts the entries, NaN last."""
    n_features = len(sparse.zero_key)
    n_placed = np.zeros(n_features, np.int64)
    n_keys = np.zeros(n_features, np.int64)
    previous = np.zeros(n_features)
    row_of_entry = np.empty(len(values), np.uint32)
    for row in range(len(sparse.row_start) - 1):
        for entry in range(sparse.row_start[row], sparse.row_start[row + 1]):
            row_of_entry[entry] = row

    for entry in by_value:
        value = values[entry]
        feature = sparse.row_features[entry]
        n_keys[feature] += value != previous[feature]
        previous[feature] = value
        key = MISSING if np.isnan(value) else n_keys[feature]  # leaving one key free for zero
        if value < 0:
            sparse.zero_key[feature] = key
            key -= 1
        place = sparse.column_start[feature] + n_placed[feature]
        n_placed[feature] += 1
        sparse.column_rows[place] = row_of_entry[entry]
        sparse.column_keys[place] = key
        sparse.row_keys[entry] = key


@inlined
def load_sparse_node(sparse: SparseColumns, rows: np.ndarray, max_features: int) -> None:
    """Note the rows' positions and, if that saves work, the features in which they have entries."""
    n_entries = 0
    for i in range(len(rows)):
        sparse.position[rows[i]] = i
        n_entries += sparse.row_start[i64(rows[i]) + 1] - sparse.row_start[rows[i]]
    entries_in_columns_tried = len(sparse.row_keys) * (max_features / len(sparse.zero_key))
    sparse.search.node += 1
    sparse.search.is_listed = n_entries <= 2 * entries_in_columns_tried
    if sparse.search.is_listed:
        for row in rows:
            for entry in range(sparse.row_start[row], sparse.row_start[i64(row) + 1]):
                sparse.last_seen[unsigned(sparse.row_features[entry])] = sparse.search.node


@inlined
def search_sparse(
    sparse: SparseColumns, work: SplitWorkspace, feature: int, rows: np.ndarray
) -> bool:
    """Try every cut of the feature. Return False if the node's rows are all alike in it."""
    if sparse.search.is_listed and sparse.last_seen[unsigned(feature)] != sparse.search.node:
        return False
    if _count_entries(sparse, feature) < min(SEARCH_COST * len(rows), MAX_BINS):
        return _search_entries(as_pointers(sparse), work, feature, rows)
    load_sparse_keys(as_pointers(sparse), work, feature, rows)
    return search_cuts(work, feature)


@routine
def load_sparse_keys(
    sparse: SparseColumns, work: SplitWorkspace, feature: int, rows: np.ndarray
) -> None:
    """Load every row's key, from the column or from the rows, whichever is quicker."""
    for i in range(len(rows)):
        work.keys[i] = sparse.zero_key[feature]
    _load_entries(sparse, work, feature, rows)
    for i in range(len(rows), padded(len(rows))):
        work.keys[i] = work.keys[i - 1]


@inlined
def _load_entries(
    sparse: SparseColumns, work: SplitWorkspace, feature: int, rows: np.ndarray
) -> None:
    if _count_entries(sparse, feature) < SEARCH_COST * len(rows):
        for entry in range(sparse.column_start[feature], sparse.column_start[feature + 1]):
            i = _position_in(sparse, rows, sparse.column_rows[entry])
            if i >= 0:
                work.keys[i] = sparse.column_keys[entry]
        return
    for i in range(len(rows)):
        entry = sparse.row_start[rows[i]]
        size = sparse.row_start[i64(rows[i]) + 1] - entry
        while size > 1:  # a binary search with no branch to be guessed
            half = size >> 1
            entry += half * (sparse.row_features[entry + half] <= feature)
            size -= half
        if size and sparse.row_features[entry] == feature:
            work.keys[i] = sparse.row_keys[entry]


@inlined
def _count_entries(sparse: SparseColumns, feature: int) -> int:
    return sparse.column_start[feature + 1] - sparse.column_start[feature]


@inlined
def _position_in(sparse: SparseColumns, rows: np.ndarray, row: int) -> int:
    """The row's position in the node, or -1. A position left by another node does not match."""
    i = min(i64(sparse.position[row]), len(rows) - 1)
    return i if rows[unsigned(i)] == row else -1


@inlined
def _search_entries(
    sparse: SparseColumns, work: SplitWorkspace, feature: int, rows: np.ndarray
) -> bool:
    positions = work.packed_keys  # free, since nothing is sorted
    keys = work.sort_buffer
    n_entries = 0
    for entry in range(sparse.column_start[feature], sparse.column_start[feature + 1]):
        positions[n_entries] = i = _position_in(sparse, rows, sparse.column_rows[entry])
        keys[n_entries] = sparse.column_keys[entry]
        n_entries += i >= 0
    if n_entries == 0:
        return False

    bin_keys = sparse.bin_keys
    n_bins = _build_histogram(work, positions, keys, n_entries, sparse.zero_key[feature], bin_keys)
    has_missing = work.missing[COUNT] > 0
    if n_bins + has_missing < 2:
        return False
    n_sides = 2 if has_missing else 1
    for missing_left in range(n_sides):
        start_sweep(work, missing_left)
        n_cuts = count_cuts(n_bins, n_sides, missing_left)
        sweep_bins(work, feature, n_bins, n_cuts, 0, 0, missing_left)
    if work.best.feature == feature:
        work.best.cut = bin_keys[work.best.cut]
    return True


@inlined
def _build_histogram(
    work: SplitWorkspace,
    positions: np.ndarray,
    keys: np.ndarray,
    n_entries: int,
    zero_key: int,
    bin_keys: np.ndarray,
) -> int:
    """Make a bin for each key at the node, listed in `bin_keys`. Return their number."""
    n_stats = work.node.n_stats
    zeros = work.running  # free until the sweep
    for k in range(n_stats):
        zeros[k] = work.node_stats[k]
        work.missing[k] = 0.0
    has_zeros = n_entries < work.node.n_rows
    zero_bin = -1
    n_bins = 0
    for j in range(n_entries):
        i = positions[j]
        _add_row(work, i, zeros, 0, -1.0)
        if keys[j] == MISSING:
            _add_row(work, i, work.missing, 0, 1.0)
            continue
        if has_zeros and zero_bin < 0 and keys[j] > zero_key:
            zero_bin = n_bins
            n_bins = _add_bin(work, n_bins, zero_key, bin_keys)
        if n_bins == 0 or keys[j] != bin_keys[n_bins - 1]:
            n_bins = _add_bin(work, n_bins, keys[j], bin_keys)
        _add_row(work, i, work.histogram, (n_bins - 1) * n_stats, 1.0)
    if has_zeros:
        if zero_bin < 0:
            zero_bin = n_bins
            n_bins = _add_bin(work, n_bins, zero_key, bin_keys)
        for k in range(n_stats):
            work.histogram[zero_bin * n_stats + k] = zeros[k]
    return n_bins


@inlined
def _add_bin(work: SplitWorkspace, n_bins: int, key: int, bin_keys: np.ndarray) -> int:
    bin_keys[n_bins] = key
    for k in range(work.node.n_stats):
        work.histogram[unsigned(n_bins * work.node.n_stats + k)] = 0.0
    return n_bins + 1


@inlined
def _add_row(work: SplitWorkspace, i: int, stats: np.ndarray, offset: int, sign: float) -> None:
    stats[offset + COUNT] += sign
    stats[offset + WEIGHT] += sign * work.weight[i]
    stats[offset + SUMS + i64(work.label[i])] += sign * work.amount[i]
