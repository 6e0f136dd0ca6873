"""Grow one tree on gradients and Hessians, best first.

A new node joins the queue under an upper bound on its gain. Only if it comes to the front is it
searched, and it then goes back under its true gain. Half of a tree's nodes stay leaves, and most
of those are never searched.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.boosting.bounds import bound_features, gain_offset
from treeshelf.kernels.boosting.histograms import (
    Bins,
    HistogramPool,
    assign_slot,
    holds,
    next_slot,
    subtract,
    sum_rows,
)
from treeshelf.kernels.boosting.search import search_node
from treeshelf.kernels.cart.builder import TreeBuilder
from treeshelf.kernels.cart.grow import STEPS_BETWEEN_PAUSES
from treeshelf.kernels.cart.queue import pop, push
from treeshelf.kernels.cart.split_node import record_split
from treeshelf.kernels.dtypes import Record, i64, record_type
from treeshelf.kernels.jit import as_pointers, costs, inlined, nonallocating_kernel, routine
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.node import load_rows
from treeshelf.kernels.split.partition import partition
from treeshelf.kernels.split.sampling import FeatureSampler
from treeshelf.kernels.split.workspace import WEIGHT, SplitWorkspace
from treeshelf.tree import LEAF

UNSEARCHED = -1  # in the queue, in place of the number of rows that go left
POOL_STATE = record_type(last_slot=np.int64, lightest_row=np.float64)


class Growth(NamedTuple):
    """What every step of the growth needs."""

    columns: Columns
    bins: Bins
    limits: Record
    sampler: FeatureSampler
    pool: HistogramPool
    levels: Levels
    builder: TreeBuilder


def _steps_to_grow(growth: Growth, _: SplitWorkspace) -> int:
    """Roughly: the table is summed a few times over, and each node's bins are scanned."""
    return 4 * growth.bins.of_cell.size + 4 * growth.pool.histograms.size


@costs(_steps_to_grow)
@nonallocating_kernel
def grow_newton(growth: Growth, workspace: SplitWorkspace) -> bool:
    """Grow for a while from a root that is ready, and return whether the tree is complete."""
    work = as_pointers(workspace)
    builder = growth.builder
    counts = builder.counts
    if counts.n_nodes == 0:
        counts.n_nodes = 1
        if _may_split(growth, 0, 0):
            _sum_node(growth, work, 0, i64(-1))
            _enqueue(growth, work, 0, 0)

    steps = 0
    while counts.n_queued:
        has_room = len(builder.levels) - counts.n_levels >= growth.limits.spare_records
        if steps > STEPS_BETWEEN_PAUSES or not has_room:
            return False
        node_id, depth, n_left = pop(builder.queue, counts, True)
        steps += i64(builder.nodes[node_id].n_rows) * len(growth.columns.ranks)
        steps += growth.pool.histograms.shape[1]
        if n_left == UNSEARCHED:
            _search(growth, work, i64(node_id), i64(depth))
            continue
        _make_children(builder, i64(node_id), i64(n_left))
        if (counts.n_nodes + 1) // 2 == growth.limits.max_leaves:
            break
        _examine_children(growth, work, i64(node_id), i64(depth) + 1)
    return True


@inlined
def _may_split(growth: Growth, node_id: int, depth: int) -> bool:
    is_large = growth.builder.nodes[node_id].n_rows >= growth.limits.min_split_rows
    return is_large and depth < growth.limits.max_depth


@inlined
def _make_children(builder: TreeBuilder, parent_id: int, n_left: int) -> None:
    parent = builder.nodes[parent_id]
    parent.first_child = builder.counts.n_nodes
    builder.counts.n_nodes += 2
    left = builder.nodes[parent.first_child]
    left.first_child = LEAF
    left.start = parent.start
    left.n_rows = n_left
    right = builder.nodes[parent.first_child + 1]
    right.first_child = LEAF
    right.start = parent.start + n_left
    right.n_rows = parent.n_rows - n_left


@inlined
def _examine_children(growth: Growth, work: SplitWorkspace, parent_id: int, depth: int) -> None:
    """Sum the rows of the smaller child. The larger takes what is left of its parent's sums."""
    pool = growth.pool
    nodes = growth.builder.nodes
    left = i64(nodes[parent_id].first_child)
    is_left_larger = i64(nodes[left].n_rows > nodes[left + 1].n_rows)
    smaller = left + is_left_larger
    larger = left + 1 - is_left_larger
    if not _may_split(growth, larger, depth):
        return
    slot = i64(pool.slot_of[parent_id])
    is_held = holds(pool, parent_id)
    _sum_node(growth, work, smaller, slot)
    if is_held:
        assign_slot(pool, larger, slot)
        subtract(pool.histograms[slot], pool.histograms[pool.slot_of[smaller]])
    else:
        _sum_node(growth, work, larger, i64(pool.slot_of[smaller]))
    for child in range(left, left + 2):
        if _may_split(growth, child, depth):
            _enqueue(growth, work, child, depth)


@routine
def _sum_node(growth: Growth, work: SplitWorkspace, node_id: int, slot_in_use: int) -> None:
    slot = next_slot(growth.pool, slot_in_use)
    assign_slot(growth.pool, node_id, slot)
    node = growth.builder.nodes[node_id]
    rows = growth.builder.rows[node.start : node.start + node.n_rows]
    sum_rows(work, growth.bins.of_cell, rows, growth.pool.histograms[slot])


@routine
def _bound_node(growth: Growth, work: SplitWorkspace, node_id: int) -> float:
    """Bound the gain of each feature at a node whose histogram is held, and return the greatest."""
    pool = growth.pool
    slot = pool.slot_of[node_id]
    histogram = pool.histograms[slot]
    bound = bound_features(
        growth.columns,
        growth.bins,
        work,
        growth.levels,
        growth.sampler,
        pool.state.lightest_row,
        histogram,
        pool.bounds[slot],
    )
    return bound - gain_offset(histogram, work.settings.l2)


@inlined
def _enqueue(growth: Growth, work: SplitWorkspace, node_id: int, depth: int) -> None:
    """Queue a node under the bound on its gain, unless it can gain nothing."""
    weight = growth.pool.histograms[growth.pool.slot_of[node_id], WEIGHT]
    if weight + 2 * work.settings.l2 < 2 * work.settings.min_leaf_weight:
        return
    bound = _bound_node(growth, work, node_id)
    if bound > 0:
        push(growth.builder.queue, growth.builder.counts, True, bound, node_id, depth, UNSEARCHED)


@inlined
def _search(growth: Growth, work: SplitWorkspace, node_id: int, depth: int) -> None:
    """Find a node's split, partition its rows, and queue it again under its gain."""
    columns = growth.columns
    levels = growth.levels
    builder = growth.builder
    pool = growth.pool
    if not holds(pool, node_id):
        _sum_node(growth, work, node_id, i64(-1))
        _bound_node(growth, work, node_id)
    slot = pool.slot_of[node_id]
    node = builder.nodes[node_id]
    rows = builder.rows[node.start : node.start + node.n_rows]
    gain = search_node(
        columns, growth.bins, work, levels, rows, pool.histograms[slot], pool.bounds[slot]
    )
    best = work.best
    if best.feature < 0:
        return

    load_rows(work, rows)
    cut = record_split(columns, work, levels, builder, node_id, rows, None)
    n_left = partition(work, rows, cut, max(node.missing_branch, 0))
    push(builder.queue, builder.counts, True, gain, node_id, depth, n_left)
