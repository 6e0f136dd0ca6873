"""Grow an ID3 or C4.5 tree, and collapse C4.5's useless subtrees on the way back up."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.cart.builder import margin_around, threshold_between
from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import as_pointers, costs, inlined, nonallocating_kernel, routine
from treeshelf.kernels.multiway.builder import (
    BY_LEVEL,
    ENTERED,
    NEW,
    STEPS_BETWEEN_PAUSES,
    TO_ENTER,
    TO_SKIP,
    MultiwayBuilder,
    add_children,
    children_errors,
    enter,
    has_room,
    leave,
    load_ordered_keys,
    ordered_key,
    partition_rows,
    skip,
    summarise_node,
    top_visit,
    weight_and_errors,
)
from treeshelf.kernels.multiway.constants import COLLAPSE_MARGIN, LEAST_MINORITY
from treeshelf.kernels.multiway.selection import SplitSelection, select_split
from treeshelf.kernels.split.categorical import Levels, count_levels
from treeshelf.kernels.split.columns import Columns, steps_to_grow
from treeshelf.kernels.split.node import load_keys, load_node
from treeshelf.kernels.split.partition import rows_beside_cut
from treeshelf.kernels.split.sampling import level_order_seed
from treeshelf.kernels.split.splitter import last_at_most
from treeshelf.kernels.split.workspace import MISSING, SplitWorkspace
from treeshelf.tolerances import C45_SLACK, TIE


class Sample(NamedTuple):
    """The rows that this tree learns from."""

    weights: np.ndarray  # by row, before any sharing
    has_value: np.ndarray  # for each of `Columns.distinct`: whether one of these rows has it
    is_indexed: np.ndarray  # by feature: whether its part of `has_value` is filled in
    shared_parts: np.ndarray  # as `shared_weights`, with each row counting as at most 1


@costs(steps_to_grow)
@nonallocating_kernel
def grow_branches(
    columns: Columns,
    workspace: SplitWorkspace,
    levels: Levels,
    selection: SplitSelection,
    sample: Sample,
    builder: MultiwayBuilder,
) -> bool:
    """Grow for a while, and return whether the tree is complete.

    It pauses so that Python can answer Ctrl-C, or make room for more nodes.
    """
    work = as_pointers(workspace)
    rules = selection.rules
    steps = 0
    while builder.counts.n_visits and steps < STEPS_BETWEEN_PAUSES and has_room(builder):
        visit = top_visit(builder)
        node = builder.nodes[unsigned(visit.node_id)]
        if visit.stage == NEW:  # the root
            _summarise(builder, rules, sample, visit)
        if visit.stage == TO_SKIP:
            skip(builder)
            continue
        if visit.stage == ENTERED:  # and so its subtree is complete
            if node.n_children:
                selection.is_used[node.feature] = False
                _collapse(builder, rules, i64(visit.node_id))
            leave(builder, columns.ranks, work.sort_buffer)
            continue

        enter(builder, visit)
        visit.stage = ENTERED
        rows = builder.rows[visit.start : visit.stop]
        if not load_node(work, rows, builder.weights, builder.target):
            continue
        steps += (len(rows) + 16) * selection.sampling.max_features
        winner = select_split(columns, work, levels, selection, builder)
        if winner < 0:
            continue

        feature = selection.splits[winner].feature
        n_levels = columns.n_levels[feature]
        order_seed = level_order_seed(columns, selection.sampling, feature)
        node.feature = feature
        node.cut = selection.splits[winner].cut
        node.threshold = np.nan
        node.margin = 0.0
        node.n_listed = 0
        selection.is_used[feature] = node.cut == BY_LEVEL
        if node.cut != BY_LEVEL:
            load_keys(work, columns.ranks, feature, rows)
        if order_seed:
            _list_levels(builder, levels, node, count_levels(work, levels, n_levels), order_seed)
        elif n_levels == 0:
            row_below, row_above = rows_beside_cut(work, rows, i64(node.cut))
            _place_threshold(columns, sample, node, row_below, row_above, rules.is_c45)
        load_ordered_keys(work, columns.ranks, feature, rows, order_seed)
        n_branches = partition_rows(builder, work, visit, node)
        add_children(builder, node, n_branches)
        _summarise_branches(builder, rules, sample, n_branches)
    return builder.counts.n_visits == 0


@inlined
def _summarise_branches(
    builder: MultiwayBuilder, rules: Record, sample: Sample, n_branches: int
) -> None:
    n_visits = builder.counts.n_visits
    if rules.has_missing and not (rules.is_c45 or rules.is_unweighted):
        last = top_visit(builder)
        for k in range(len(sample.shared_parts)):
            sample.shared_parts[k] = 0.0
        for i in range(last.stop - last.n_shared, last.stop):
            row = builder.rows[unsigned(i)]
            part = builder.weights[row] / sample.weights[row]
            sample.shared_parts[unsigned(i64(builder.target[row]))] += part
    for i in range(n_visits - n_branches, n_visits):
        _summarise(builder, rules, sample, builder.stack[unsigned(i)])


@routine
def _summarise(builder: MultiwayBuilder, rules: Record, sample: Sample, visit: Record) -> None:
    """Describe a NEW visit's node as a leaf, and decide whether it is worth entering."""
    node = builder.nodes[unsigned(visit.node_id)]
    node.n_children = 0
    node.errors = summarise_node(builder, visit)
    visit.stage = TO_ENTER if _may_split(builder, rules, sample, visit, node) else TO_SKIP


@inlined
def _may_split(
    builder: MultiwayBuilder, rules: Record, sample: Sample, visit: Record, node: Record
) -> bool:
    if visit.depth >= rules.max_depth or node.n_rows < rules.min_split_rows:
        return False
    if rules.is_c45:
        return node.weight >= rules.min_split_weight and node.errors >= C45_SLACK
    if not rules.has_missing:
        return True
    if rules.is_unweighted:  # then a row's weight is the part of it that is here
        return node.errors >= LEAST_MINORITY - C45_SLACK
    class_weights = builder.class_weights[unsigned(visit.node_id)]
    majority_class = 0
    for k in range(len(class_weights)):
        if class_weights[k] > class_weights[majority_class] + TIE * node.weight:
            majority_class = k
    minority = 0.0  # in rows, each counted by the part of it that is here
    if visit.n_shared:
        for k in range(len(class_weights)):
            minority += visit.share * sample.shared_parts[k] if k != majority_class else 0.0
    for i in range(unsigned(visit.start), unsigned(visit.stop - visit.n_shared)):
        row = builder.rows[i]
        part = builder.weights[row] / sample.weights[row]
        minority += part if builder.target[row] != majority_class else 0.0
    return minority >= LEAST_MINORITY - C45_SLACK


@inlined
def _collapse(builder: MultiwayBuilder, rules: Record, node_id: int) -> None:
    """Make the node a leaf if its subtree, as grown, saves no training errors."""
    node = builder.nodes[unsigned(node_id)]
    node.errors = children_errors(builder, node)
    _, leaf_errors = weight_and_errors(builder.class_weights[unsigned(node_id)])
    if rules.is_c45 and node.errors >= leaf_errors - COLLAPSE_MARGIN:
        node.n_children = 0


@inlined
def _list_levels(
    builder: MultiwayBuilder, levels: Levels, node: Record, n_present: int, order_seed: int
) -> None:
    """Record each level's branch, at a cut along a random order."""
    node.first_listed = builder.counts.n_listed
    node.n_listed = n_present
    builder.counts.n_listed += n_present
    for j in range(n_present):
        level = i64(levels.present[j])
        branch = i64(ordered_key(order_seed, level) > node.cut)
        builder.listed_levels[node.first_listed + j] = 2 * level + branch


@routine
def _place_threshold(
    columns: Columns, sample: Sample, node: Record, row_below: int, row_above: int, is_c45: bool
) -> None:
    """ID3 takes the midpoint, and C4.5 the greatest training value that is not above it."""
    feature = i64(node.feature)
    first = columns.distinct_start[feature]
    low = first + i64(columns.ranks[feature, row_below])
    high = first + i64(columns.ranks[feature, row_above])
    below = columns.distinct[low]
    above = columns.distinct[high]
    middle = threshold_between(below, above)
    node.threshold = middle
    if not is_c45:
        node.margin = margin_around(middle, below, above)
        return
    if below == -np.inf:  # a threshold is finite, and this one is just under `above`
        node.cut = high - 1 - first
        return
    if not sample.is_indexed[feature]:
        _index_values(columns, sample, feature)
    # The midpoint of 0.1 and 0.7 must reach 0.4, though in floats it falls just short.
    limit = middle + 1e-9 * (middle - below) + 1e-15 * abs(middle)
    chosen = last_at_most(columns.distinct, limit, low, high)
    while not sample.has_value[chosen]:
        chosen -= 1
    node.cut = chosen - first
    node.threshold = columns.distinct[chosen]


@inlined
def _index_values(columns: Columns, sample: Sample, feature: int) -> None:
    first = columns.distinct_start[feature]
    for i in range(first, columns.distinct_start[feature + 1]):
        sample.has_value[unsigned(i)] = False
    for row in range(len(sample.weights)):
        key = i64(columns.ranks[feature, row])
        if key != MISSING and sample.weights[row] > 0:
            sample.has_value[unsigned(first + key)] = True
    sample.is_indexed[feature] = True
