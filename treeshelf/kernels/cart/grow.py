"""Grow a binary tree.

Each new node is examined at once: its best split is found, its rows are partitioned, and it
joins a queue. Taking a node from the queue makes its children. With no limit on the leaves the
newest node goes first, so the tree grows depth first and the rows in hand stay in the
processor's cache. With a limit it grows best first: the greatest gain goes first.
"""

import numpy as np

from treeshelf.kernels.cart.builder import HEAVIER, TreeBuilder, record_levels
from treeshelf.kernels.cart.queue import pop, push
from treeshelf.kernels.cart.surrogates import SurrogateSearch, add_surrogates
from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import as_pointers, costs, inlined, nonallocating_kernel
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.many_levels import SUBSET, list_levels_of_cut
from treeshelf.kernels.split.node import load_keys, load_node
from treeshelf.kernels.split.pair import is_pair, split_pair
from treeshelf.kernels.split.partition import mark_cut, mark_levels, partition
from treeshelf.kernels.split.small_node import choose_small_split, is_small, partition_small
from treeshelf.kernels.split.sparse import SparseColumns, load_sparse_keys
from treeshelf.kernels.split.splitter import (
    Columns,
    FeatureSampler,
    best_is_subset,
    choose_split,
    locate_keys,
    steps_to_grow,
)
from treeshelf.kernels.split.workspace import WEIGHT, SplitWorkspace
from treeshelf.tree import LEAF

UNSEARCHED = -1  # in place of the number of rows that go left
STEPS_BETWEEN_PAUSES = 20_000_000  # rows × features: a fraction of a second

LIMITS = record_type(
    max_depth=np.int64,
    min_split_rows=np.int64,
    max_leaves=np.int64,  # 0 for no limit
    min_decrease=np.float64,  # of impurity, for the tree as a whole
    min_split_cost=np.float64,  # a node's weight times its impurity
    min_leaf_share=np.float64,  # of the root's weight
    is_subtree=np.bool_,  # of a larger tree: `TreeBuilder.rows` and `tree_weight` are given
    tree_weight=np.float64,
    n_left_queued=np.int64,  # stop when only this many nodes are in the queue
    min_copied_rows=np.int64,  # or when the next has a size in this range (see growing/local_copy)
    max_copied_rows=np.int64,
    spare_records=np.int64,  # the most level or surrogate records that two new nodes can add
)


@costs(steps_to_grow)
@nonallocating_kernel
def grow(
    columns: Columns,
    weights: np.ndarray,
    target: np.ndarray,
    limits: Record,
    workspace: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    builder: TreeBuilder,
    surrogates: SurrogateSearch | None,
    sparse: SparseColumns | None,
) -> bool:
    """Grow for a while, and return whether the tree is complete, or `limits` says to stop.

    It pauses so that Python can answer Ctrl-C, or enlarge the builder's tables of records.
    """
    work = as_pointers(workspace)
    counts = builder.counts
    is_best_first = limits.max_leaves > 0
    max_features = sampler.sampling.max_features
    steps = 0
    while steps < STEPS_BETWEEN_PAUSES and _has_room(builder, limits.spare_records):
        first_new = counts.n_nodes
        n_leaves = (counts.n_nodes + 1) // 2
        depth = 0
        if first_new == 0:
            n_rows = len(builder.rows) if limits.is_subtree else _list_rows(builder, weights)
            _make_root(builder, sampler, n_rows)
        elif n_leaves == limits.max_leaves or _should_stop(builder, limits):
            return True
        else:
            depth = _make_children(builder, is_best_first)

        for node_id in range(first_new, counts.n_nodes):
            node = builder.nodes[unsigned(node_id)]
            rows = builder.rows[node.start : node.start + node.n_rows]
            is_mixed = load_node(work, rows, weights, target)
            _make_leaf(node, work, is_mixed)
            if depth == 0 and not limits.is_subtree:
                limits.tree_weight = node.weight
                work.settings.min_leaf_weight = limits.min_leaf_share * node.weight
            if not (is_mixed and _may_split(work, limits, depth)):
                continue

            steps += (len(rows) + 16) * max_features
            n_left = UNSEARCHED
            if surrogates is None and sparse is None:
                n_left = _split_if_small(columns, work, sampler, limits, node, rows)
            if n_left == 0:
                continue
            has_listed_levels = False
            if n_left == UNSEARCHED:
                choose_split(columns, work, levels, sampler, rows, i64(node.start), sparse)
                if not _accept_split(node, work, limits):
                    continue
                mark_rows(columns, work, levels, builder, node_id, rows, sparse)
                if surrogates is not None:
                    node.missing_branch = add_surrogates(
                        columns, surrogates, builder, node_id, rows, work.keys
                    )
                n_left = partition(work, rows, max(node.missing_branch, 0))
                has_listed_levels = best_is_subset(columns, work.best)
            if columns.n_levels[unsigned(node.feature)] and not has_listed_levels:
                codes = columns.ranks[unsigned(node.feature)]
                n_present = list_levels_of_cut(work, levels, codes, rows, n_left)
                record_levels(builder, node_id, work.best.feature, levels, n_present)
            push(builder.queue, counts, is_best_first, work.best.gain, node_id, depth, n_left)
    return False


@inlined
def _should_stop(builder: TreeBuilder, limits: Record) -> bool:
    n_queued = builder.counts.n_queued
    if n_queued == limits.n_left_queued:
        return True
    n_rows = builder.nodes[unsigned(builder.queue[unsigned(n_queued - 1)].node_id)].n_rows
    return limits.min_copied_rows <= n_rows <= limits.max_copied_rows


@inlined
def _has_room(builder: TreeBuilder, needed: int) -> bool:
    free_levels = len(builder.levels) - builder.counts.n_levels
    free_surrogates = len(builder.surrogates) - builder.counts.n_surrogates
    return min(free_levels, free_surrogates) >= needed


@inlined
def _list_rows(builder: TreeBuilder, weights: np.ndarray) -> int:
    """List the rows that have weight, and return their number."""
    n_rows = 0
    for row in range(len(weights)):
        builder.rows[unsigned(n_rows)] = row
        n_rows += weights[row] > 0
    return n_rows


@inlined
def _make_root(builder: TreeBuilder, sampler: FeatureSampler, n_rows: int) -> None:
    """Forget the last tree, and make a root of the rows listed."""
    builder.nodes[0].start = 0
    builder.nodes[0].n_rows = n_rows
    builder.counts.n_nodes = 1
    builder.counts.n_queued = 0
    builder.counts.n_levels = 0
    builder.counts.n_surrogates = 0
    sampler.sampling.n_draws = 0
    for feature in range(len(sampler.constant_in)):
        sampler.constant_in[feature, 1] = 0


@inlined
def _make_children(builder: TreeBuilder, is_best_first: bool) -> int:
    """Split the first node in the queue, and return its children's depth."""
    parent_id, depth, n_left = pop(builder.queue, builder.counts, is_best_first)
    parent = builder.nodes[unsigned(parent_id)]
    parent.first_child = builder.counts.n_nodes
    builder.counts.n_nodes += 2
    left = builder.nodes[unsigned(parent.first_child)]
    left.start = parent.start
    left.n_rows = n_left
    right = builder.nodes[unsigned(parent.first_child + 1)]
    right.start = parent.start + n_left
    right.n_rows = parent.n_rows - n_left
    return depth + 1


@inlined
def _make_leaf(node: Record, work: SplitWorkspace, is_mixed: bool) -> None:
    """Describe the loaded rows in `node`, which is a leaf until it leaves the queue."""
    node.first_child = LEAF
    node.is_mixed = is_mixed
    node.row_below = 0  # these two always name a real row, so that they can be renumbered
    node.row_above = 0
    node.weight = work.node_stats[WEIGHT]
    node.mean_target = work.node.mean_target
    node.impurity = max(work.node.cost, 0.0) / node.weight


@inlined
def _may_split(work: SplitWorkspace, limits: Record, depth: int) -> bool:
    is_large = work.node.n_rows >= limits.min_split_rows
    is_costly = max(work.node.cost, 0.0) >= limits.min_split_cost
    return is_large & is_costly & (depth < limits.max_depth)


@inlined
def _accept_split(node: Record, work: SplitWorkspace, limits: Record) -> bool:
    """Give `node` the best split's test, if there is one and it gains enough."""
    min_gain = limits.min_decrease * limits.tree_weight
    if work.best.feature < 0 or work.best.gain + work.node.tolerance < min_gain:
        return False
    node.feature = work.best.feature
    node.threshold = work.best.threshold
    return True


@inlined
def mark_rows(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    builder: TreeBuilder,
    node_id: int,
    rows: np.ndarray,
    sparse: SparseColumns | None,
) -> None:
    """Record the best split in its node, and leave each row's branch in `work.keys`."""
    best = work.best
    node = builder.nodes[unsigned(node_id)]
    if sparse is not None:
        load_sparse_keys(as_pointers(sparse), work, best.feature, rows)
    elif best.cut == SUBSET:  # which is of codes, whatever order the tree drew
        load_keys(work, columns.ranks, best.feature, rows)
    else:
        keys, index = locate_keys(columns, best.feature)
        load_keys(work, keys, index, rows)
    if best_is_subset(columns, best):
        record_levels(builder, node_id, best.feature, levels, best.n_levels)
        has_missing = mark_levels(work, levels, builder.branch_of_level)
    else:
        has_missing, node.row_below, node.row_above = mark_cut(work, rows, best.cut)
    node.missing_branch = 1 - best.missing_left if has_missing else HEAVIER


@inlined
def _split_if_small(
    columns: Columns,
    work: SplitWorkspace,
    sampler: FeatureSampler,
    limits: Record,
    node: Record,
    rows: np.ndarray,
) -> int:
    """Split a small node, and return how many rows go left, 0 for a leaf, or UNSEARCHED."""
    if is_pair(work):
        has_missing = split_pair(columns, work, sampler, rows)
        if not _accept_split(node, work, limits):
            return 0
        node.row_below = rows[0]
        node.row_above = rows[1]
        node.missing_branch = 1 if has_missing else HEAVIER
        return 1
    if not (is_small(work) and choose_small_split(columns, work, sampler)):
        return UNSEARCHED
    if not _accept_split(node, work, limits):
        return 0
    n_left, has_missing, node.row_below, node.row_above = partition_small(columns, work, rows)
    node.missing_branch = 1 - work.best.missing_left if has_missing else HEAVIER
    return n_left
