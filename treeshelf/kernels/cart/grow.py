"""Grow a binary tree.

Each new node is examined at once: its best split is found, its rows are partitioned, and it
joins a queue. Taking a node from the queue makes its children. With no limit on the leaves the
newest node goes first, so the tree grows depth first and the rows in hand stay in the
processor's cache. With a limit it grows best first: the greatest gain goes first.
"""

import numpy as np

from treeshelf.kernels.cart.batch import Batch, end_tree
from treeshelf.kernels.cart.builder import TreeBuilder
from treeshelf.kernels.cart.queue import pop, push
from treeshelf.kernels.cart.split_node import split_node
from treeshelf.kernels.cart.surrogates import SurrogateSearch
from treeshelf.kernels.dtypes import Record, record_type, unsigned
from treeshelf.kernels.jit import as_pointers, costs, inlined, nonallocating_kernel
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns, steps_to_grow
from treeshelf.kernels.split.node import load_node
from treeshelf.kernels.split.sampling import FeatureSampler
from treeshelf.kernels.split.sparse import SparseColumns
from treeshelf.kernels.split.workspace import WEIGHT, SplitWorkspace
from treeshelf.tree import LEAF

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


@costs(lambda columns, batch, *_: steps_to_grow(columns, batch.weights[0]))
@nonallocating_kernel
def grow(
    columns: Columns,
    batch: Batch,
    target: np.ndarray,
    limits: Record,
    workspace: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    builder: TreeBuilder,
    surrogates: SurrogateSearch | None,
    sparse: SparseColumns | None,
) -> bool:
    """Grow for a while, and return whether the last tree is complete, or `limits` says to stop.

    It pauses so that Python can answer Ctrl-C, or enlarge the builder's tables of records.
    """
    counts = builder.counts
    while True:
        tree = counts.tree
        sampler.sampling.seed = batch.seeds[tree]
        rest_of_builder = TreeBuilder(
            counts,
            builder.rows[batch.row_start[tree] :],
            builder.nodes[batch.node_start[tree] :],
            builder.queue,
            builder.levels[batch.level_start[tree] :],
            builder.surrogates,
            builder.branch_of_level,
        )
        is_complete = _grow_tree(
            Columns(*columns[:-1], batch.drawn_keys[tree]),
            batch.weights[tree],
            target,
            limits,
            as_pointers(workspace),
            levels,
            FeatureSampler(sampler.sampling, batch.features[tree], sampler.constant_in),
            rest_of_builder,
            surrogates,
            sparse,
        )
        if not is_complete or tree == len(batch.seeds) - 1:
            return is_complete
        end_tree(builder, batch, tree, counts.n_nodes, counts.n_levels)
        counts.tree += 1
        counts.n_nodes = 0
        counts.n_levels = 0


@inlined
def _grow_tree(
    columns: Columns,
    weights: np.ndarray,
    target: np.ndarray,
    limits: Record,
    work: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    builder: TreeBuilder,
    surrogates: SurrogateSearch | None,
    sparse: SparseColumns | None,
) -> bool:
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
            min_gain = limits.min_decrease * limits.tree_weight
            n_left = split_node(
                columns, work, levels, sampler, builder, surrogates, sparse, node_id, rows, min_gain
            )
            if n_left:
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
