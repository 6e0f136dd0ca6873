"""Find the loaded node's split, record it, and partition the rows."""

import numpy as np

from treeshelf.kernels.cart.builder import HEAVIER, TreeBuilder, record_levels
from treeshelf.kernels.cart.surrogates import SurrogateSearch, add_surrogates
from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import as_pointers, inlined, routine
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns, locate_keys
from treeshelf.kernels.split.many_levels import SUBSET, list_levels_of_cut
from treeshelf.kernels.split.node import gather_keys, key_range
from treeshelf.kernels.split.partition import mark_cut, mark_levels, partition, rows_beside_cut
from treeshelf.kernels.split.sampling import FeatureSampler, node_seed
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
    """Return how many rows go left, or 0 if the node stays a leaf."""
    node = builder.nodes[unsigned(node_id)]
    best = work.best
    sampler.sampling.seed = node_seed(sampler.sampling, i64(node.start), len(rows))
    sampler.sampling.n_draws = 0
    choose_split(columns, work, levels, sampler, rows, i64(node.start), sparse)
    if best.feature < 0 or best.gain + work.node.tolerance < min_gain:
        return 0

    cut = record_split(columns, work, levels, builder, node_id, rows, sparse)
    if surrogates is not None:
        mark_cut(work, len(rows), cut)
        cut = 0
        node.missing_branch = add_surrogates(columns, surrogates, builder, node_id, rows, work.keys)
    n_left = partition(work, rows, cut, max(node.missing_branch, 0))
    if columns.n_levels[unsigned(best.feature)] and not best_is_subset(columns, best):
        record_levels_of_cut(columns, work, levels, builder, node_id, n_left)
    return n_left


@routine
def record_levels_of_cut(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    builder: TreeBuilder,
    node_id: int,
    n_left: int,
) -> None:
    """List the levels on each side of a cut along their order, once the rows are partitioned."""
    node = builder.nodes[unsigned(node_id)]
    codes = columns.ranks[unsigned(node.feature)]
    if columns.n_levels[unsigned(node.feature)] == 2 and codes[node.row_above] != MISSING:
        levels.best_level[0] = codes[node.row_below]
        levels.best_level[1] = codes[node.row_above]
        levels.best_branch[0] = 0
        levels.best_branch[1] = 1
        n_present = 2
    else:
        rows = builder.rows[node.start : node.start + node.n_rows]
        n_present = list_levels_of_cut(work, levels, codes, rows, n_left)
    record_levels(builder, node_id, i64(node.feature), levels, n_present)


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
    node.feature = best.feature
    node.threshold = best.threshold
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
    node.missing_branch = 1 - best.missing_left if has_missing else HEAVIER
    return cut
