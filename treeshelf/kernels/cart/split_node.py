"""Split the loaded node by the quickest search that suits it, and partition its rows.

Each way returns how many rows go left, or 0 if the node stays a leaf.
"""

import numpy as np

from treeshelf.kernels.cart.builder import HEAVIER, TreeBuilder, record_levels
from treeshelf.kernels.cart.surrogates import SurrogateSearch, add_surrogates
from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import as_pointers, inlined
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns, locate_keys
from treeshelf.kernels.split.many_levels import SUBSET, list_levels_of_cut
from treeshelf.kernels.split.node import gather_keys, key_range
from treeshelf.kernels.split.pair import is_pair, split_pair
from treeshelf.kernels.split.partition import mark_cut, mark_levels, partition, rows_beside_cut
from treeshelf.kernels.split.sampling import FeatureSampler
from treeshelf.kernels.split.sparse import SparseColumns, load_sparse_keys
from treeshelf.kernels.split.splitter import best_is_subset, choose_split
from treeshelf.kernels.split.workspace import MISSING, SplitWorkspace


@inlined
def split_node(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    builder: TreeBuilder,
    surrogates: SurrogateSearch | None,
    sparse: SparseColumns | None,
    node_id: int,
    rows: np.ndarray,
    min_gain: float,
) -> int:
    node = builder.nodes[unsigned(node_id)]
    has_listed_levels = False
    # Numba drops a branch whose first test is of an argument against None.
    if surrogates is None and sparse is None and is_pair(work):
        n_left = _split_pair(columns, work, sampler, node, rows, min_gain)
    else:
        choose_split(columns, work, levels, sampler, rows, i64(node.start), sparse)
        if not _accept_split(node, work, min_gain):
            return 0
        cut = record_split(columns, work, levels, builder, node_id, rows, sparse)
        if surrogates is not None:
            mark_cut(work, rows, cut)
            cut = 0
            node.missing_branch = add_surrogates(
                columns, surrogates, builder, node_id, rows, work.keys
            )
        n_left = partition(work, rows, cut, max(node.missing_branch, 0))
        has_listed_levels = best_is_subset(columns, work.best)

    if n_left and columns.n_levels[unsigned(node.feature)] and not has_listed_levels:
        codes = columns.ranks[unsigned(node.feature)]
        if columns.n_levels[unsigned(node.feature)] <= 2:
            levels.best_level[0] = codes[node.row_below]
            levels.best_level[1] = codes[node.row_above]
            levels.best_branch[0] = 0
            levels.best_branch[1] = 1
            n_present = 1 + i64(levels.best_level[1] != MISSING)
        else:
            n_present = list_levels_of_cut(work, levels, codes, rows, n_left)
        record_levels(builder, node_id, work.best.feature, levels, n_present)
    return n_left


@inlined
def _accept_split(node: Record, work: SplitWorkspace, min_gain: float) -> bool:
    """Give `node` the best split's test, if there is one and it gains enough."""
    if work.best.feature < 0 or work.best.gain + work.node.tolerance < min_gain:
        return False
    node.feature = work.best.feature
    node.threshold = work.best.threshold
    return True


@inlined
def _missing_branch(best: Record, has_missing: bool) -> int:
    return 1 - best.missing_left if has_missing else HEAVIER


@inlined
def _split_pair(
    columns: Columns,
    work: SplitWorkspace,
    sampler: FeatureSampler,
    node: Record,
    rows: np.ndarray,
    min_gain: float,
) -> int:
    has_missing = split_pair(columns, work, sampler, rows)
    if not _accept_split(node, work, min_gain):
        return 0
    node.row_below = rows[0]
    node.row_above = rows[1]
    node.missing_branch = _missing_branch(work.best, has_missing)
    return 1


@inlined
def record_split(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    builder: TreeBuilder,
    node_id: int,
    rows: np.ndarray,
    sparse: SparseColumns | None,
) -> int:
    """Record the best split in its node, and load keys whose cut makes it. Return that cut."""
    best = work.best
    node = builder.nodes[unsigned(node_id)]
    if sparse is not None:
        load_sparse_keys(as_pointers(sparse), work, best.feature, rows)
        has_missing = key_range(work)[2]
    else:
        keys, index = locate_keys(columns, best.feature)
        if best.cut == SUBSET:  # which is of codes, whatever order the tree drew
            keys, index = columns.ranks, best.feature
        has_missing = gather_keys(work, keys[unsigned(index)])[1] == MISSING
    cut = best.cut
    if best_is_subset(columns, best):
        record_levels(builder, node_id, best.feature, levels, best.n_levels)
        has_missing = mark_levels(work, levels, builder.branch_of_level)
        cut = 0
    else:
        node.row_below, node.row_above = rows_beside_cut(work, rows, cut)
    node.missing_branch = _missing_branch(best, has_missing)
    return cut
