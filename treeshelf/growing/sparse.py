"""For the CART grower: rank a sparse table's entries, and place thresholds between them."""

from typing import Any

import numpy as np

from treeshelf.kernels.cart.finish import place_thresholds
from treeshelf.kernels.dtypes import new_record
from treeshelf.kernels.split.sparse import SPARSE_SEARCH, SparseColumns, rank_entries
from treeshelf.kernels.split.workspace import MAX_BINS
from treeshelf.table.sparse import SparseValues
from treeshelf.tree import LEAF


def rank_sparse(values: SparseValues) -> SparseColumns:
    """The entries' keys, with scratch space for one thread."""
    matrix = values.matrix
    n_features = matrix.shape[1]
    row_features = np.require(matrix.indices, np.int32, ["C", "W"])
    sparse = SparseColumns(
        zero_key=np.zeros(n_features, np.int64),
        column_start=np.append(0, np.bincount(row_features, minlength=n_features).cumsum()),
        column_rows=np.empty(matrix.nnz, np.uint32),
        column_keys=np.empty(matrix.nnz, np.uint32),
        row_start=matrix.indptr.astype(np.int64),
        row_features=row_features,
        row_keys=np.empty(matrix.nnz, np.uint32),
        **_new_scratch(*matrix.shape),
    )
    entries = np.require(matrix.data, np.float64, ["C", "W"])
    rank_entries(entries, entries.argsort(), sparse)
    return sparse


def with_own_scratch(sparse: SparseColumns) -> SparseColumns:
    """The same table, for another thread."""
    return sparse._replace(**_new_scratch(len(sparse.position), len(sparse.last_seen)))


def _new_scratch(n_rows: int, n_features: int) -> dict[str, Any]:
    return {
        "position": np.zeros(n_rows, np.uint32),
        "bin_keys": np.empty(MAX_BINS + 1, np.int64),
        "last_seen": np.zeros(n_features, np.int64),
        "search": new_record(SPARSE_SEARCH),
    }


def place_sparse_thresholds(nodes: np.ndarray, values: SparseValues) -> None:
    """`place_thresholds`, on a table of just the two values beside each cut."""
    splits = np.flatnonzero(nodes["first_child"] != LEAF)
    found = nodes[splits]
    if len(found):
        rows = np.append(found["row_below"], found["row_above"])
        sides = values[rows, np.tile(found["feature"], 2)].reshape(-1, 1)
        found["feature"] = 0
        found["row_below"], found["row_above"] = np.arange(len(rows)).reshape(2, -1)
        place_thresholds(found, sides, np.zeros(1, np.int64))
    nodes["threshold"] = np.nan
    nodes["margin"] = 0.0
    nodes["threshold"][splits] = found["threshold"]
    nodes["margin"][splits] = found["margin"]
