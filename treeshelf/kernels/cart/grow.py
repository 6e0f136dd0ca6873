"""Grow a binary tree.

Each new node is examined at once: its best split is found, its rows are partitioned, and it
joins a queue. Taking a node from the queue makes its children. With no limit on the leaves the
newest node goes first, so the tree grows depth first and the rows in hand stay in the
processor's cache. With a limit it grows best first: the greatest gain goes first.

Tiny nodes may join queues of their own instead, to be split eight at a time (see `tiny`).
"""

import numpy as np

from treeshelf.kernels.cart.batch import Batch, columns_of, end_tree
from treeshelf.kernels.cart.builder import TreeBuilder, add_children, make_leaf
from treeshelf.kernels.cart.queue import pop, push
from treeshelf.kernels.cart.split_node import split_node
from treeshelf.kernels.cart.surrogates import SurrogateSearch
from treeshelf.kernels.cart.tiny.queues import NO_QUEUE, enqueue, next_queue
from treeshelf.kernels.cart.tiny.split import split_tiny_nodes
from treeshelf.kernels.cart.tiny.workspace import MAX_TINY_ROWS, TinyNodes
from treeshelf.kernels.dtypes import Record, record_type, unsigned
from treeshelf.kernels.jit import as_pointers, costs, inlined, nonallocating_kernel
from treeshelf.kernels.lanes import LANES
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns, steps_to_grow
from treeshelf.kernels.split.node import load_node
from treeshelf.kernels.split.sampling import FeatureSampler
from treeshelf.kernels.split.sparse import SparseColumns
from treeshelf.kernels.split.workspace import SQUARED_ERROR, WEIGHT, SplitWorkspace

STEPS_BETWEEN_PAUSES = 20_000_000  # rows × features: a fraction of a second
STEPS_TO_START = 16  # a feature's search, however few the rows

LIMITS = record_type(
    max_depth=np.int64,
    min_split_rows=np.int64,
    max_leaves=np.int64,  # 0 for no limit
    min_decrease=np.float64,  # of impurity, for the tree as a whole
    min_split_cost=np.float64,  # a node's weight times its impurity
    min_leaf_share=np.float64,  # of the root's weight
    max_tiny_rows=np.int64,  # nodes up to this size go eight at a time; 0 if none may
    is_subtree=np.bool_,  # of a larger tree: `TreeBuilder.rows` and `tree_weight` are given
    tree_weight=np.float64,
    n_left_queued=np.int64,  # stop when only this many nodes are in the queue
    min_copied_rows=np.int64,  # or when the next has a size in this range (see growing/local_copy)
    max_copied_rows=np.int64,
    spare_records=np.int64,  # the most level or surrogate records that one step can add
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
    tiny: TinyNodes,
    surrogates: SurrogateSearch | None,
    sparse: SparseColumns | None,
) -> bool:
    """Grow for a while, and return whether the last tree is complete, or `limits` says to stop.

    It pauses so that Python can answer Ctrl-C, or enlarge the builder's tables of records.
    """
    counts = builder.counts
    while True:
        tree = counts.tree
        sampler.sampling.tree_seed = batch.seeds[tree]
        features = batch.features[tree]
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
            columns_of(batch, tree, columns),
            batch.weights[tree],
            target,
            limits,
            as_pointers(workspace),
            levels,
            FeatureSampler(sampler.sampling, features, sampler.order, sampler.constant_in),
            rest_of_builder,
            as_pointers(tiny),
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
    tiny: TinyNodes,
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
        is_done = first_new > 0 and (n_leaves == limits.max_leaves or _should_stop(builder, limits))
        # The compiler knows which arguments are None, and so leaves this out for other trees.
        if surrogates is None and sparse is None and limits.max_tiny_rows:
            queue = next_queue(tiny, is_done)
            if queue != NO_QUEUE:
                split_tiny_nodes(
                    columns, weights, target, work, levels, sampler, builder, tiny, queue
                )
                steps += LANES * MAX_TINY_ROWS * max_features
                continue
        if is_done:
            return True
        depth = 0
        if first_new == 0:
            n_rows = len(builder.rows) if limits.is_subtree else _list_rows(builder, weights)
            _make_root(builder, sampler, n_rows)
        else:
            parent_id, parent_depth, n_left = pop(builder.queue, counts, is_best_first)
            add_children(builder, builder.nodes[unsigned(parent_id)], n_left)
            depth = parent_depth + 1

        for node_id in range(first_new, counts.n_nodes):
            node = builder.nodes[unsigned(node_id)]
            # A node is tiny only if its subtree cannot reach the limit on depth.
            is_tiny = node.n_rows <= min(limits.max_tiny_rows, limits.max_depth - depth)
            if is_tiny and work.settings.criterion == SQUARED_ERROR:
                enqueue(tiny, node_id, node.n_rows)
                continue
            rows = builder.rows[node.start : node.start + node.n_rows]
            is_mixed = load_node(work, rows, weights, target)
            weight = work.node_stats[WEIGHT]
            make_leaf(node, is_mixed, weight, work.node.mean_target, work.node.cost)
            if depth == 0 and not limits.is_subtree:
                limits.tree_weight = node.weight
                work.settings.min_leaf_weight = limits.min_leaf_share * node.weight
            if not (is_mixed and _may_split(work, limits, depth)):
                continue
            if is_tiny and work.node.is_scalar:  # it has two classes
                enqueue(tiny, node_id, node.n_rows)
                continue

            steps += (len(rows) + STEPS_TO_START) * max_features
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
    for feature in range(len(sampler.constant_in)):
        sampler.constant_in[feature, 1] = 0


@inlined
def _may_split(work: SplitWorkspace, limits: Record, depth: int) -> bool:
    is_large = work.node.n_rows >= limits.min_split_rows
    is_costly = max(work.node.cost, 0.0) >= limits.min_split_cost
    return is_large & is_costly & (depth < limits.max_depth)
