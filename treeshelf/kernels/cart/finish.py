"""Turn the nodes of a builder into the arrays of finished trees."""

import numpy as np

from treeshelf.kernels.cart.batch import Batch
from treeshelf.kernels.cart.builder import HEAVIER, TreeBuilder, margin_around, threshold_between
from treeshelf.kernels.cart.numbering import keep_numbers, number_depth_first, sort_levels
from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import costs, inlined, kernel, nonallocating_kernel
from treeshelf.tolerances import TIE
from treeshelf.tree import LEAF, Tree


@nonallocating_kernel
def place_thresholds(nodes: np.ndarray, values: np.ndarray, n_levels: np.ndarray) -> None:
    """Turn each cut into a threshold. This alone is compiled for each dtype of table."""
    for node_id in range(len(nodes)):
        node = nodes[node_id]
        if node.first_child == LEAF or n_levels[unsigned(node.feature)]:
            node.threshold = np.nan
            node.margin = 0.0
            continue
        below = np.float64(values[unsigned(node.row_below), unsigned(node.feature)])
        above = np.float64(values[unsigned(node.row_above), unsigned(node.feature)])
        if not below <= node.threshold < above:
            node.threshold = threshold_between(below, above)
        node.margin = margin_around(node.threshold, below, above)


@costs(lambda *arguments: 30 * arguments[-1].n_nodes)
@kernel
def finish(
    builder: TreeBuilder,
    batch: Batch,
    target: np.ndarray,
    target_unit: float,
    n_classes: int,
    renumbers: bool,
    trees: Tree,
) -> None:
    """Fill in the per-node fields and the levels of `trees`, which holds the batch end to end.

    It `renumbers` the nodes if tiny ones were made out of turn.
    """
    for tree in range(len(batch.seeds)):
        start = batch.node_start[tree]
        stop = batch.node_start[tree + 1]
        nodes = builder.nodes[start:stop]
        new_id = np.empty(len(nodes) + 2, np.int32)
        new_child = np.empty(len(nodes) + 2, np.int32)
        if renumbers:
            number_depth_first(nodes, new_id, new_child)
        else:
            keep_numbers(nodes, new_id, new_child)
        _copy_nodes(nodes, new_id, new_child, target_unit, trees, start)
        if n_classes:
            rows = builder.rows[batch.row_start[tree] :]
            value = trees.value[start:stop]
            _fill_class_shares(nodes, new_id, rows, batch.weights[tree], target, value)
        first = batch.level_start[tree]
        last = batch.level_start[tree + 1]
        if first < last:
            sort_levels(builder.levels[first:last], new_id, new_child, trees.levels[first:last])


@inlined
def _copy_nodes(
    nodes: np.ndarray,
    new_id: np.ndarray,
    new_child: np.ndarray,
    target_unit: float,
    trees: Tree,
    start: int,
) -> None:
    for node_id in range(len(nodes)):
        node = nodes[node_id]
        i = unsigned(start + new_id[node_id])
        is_split = i64(node.first_child != LEAF)  # multiplied in, to avoid an `if`
        trees.feature[i] = LEAF + is_split * (node.feature - LEAF)
        trees.threshold[i] = node.threshold
        trees.margin[i] = node.margin
        trees.first_child[i] = LEAF + is_split * (new_child[node_id] - LEAF)
        trees.n_children[i] = 2 * is_split
        trees.n_rows[i] = node.n_rows
        trees.weight[i] = node.weight
        trees.impurity[i] = node.impurity * target_unit * target_unit
        trees.value[i, 0] = node.mean_target * target_unit
        left = nodes[unsigned(max(node.first_child, 0))]
        heavier = i64(left.weight < node.weight * (0.5 - TIE))
        branch = heavier if node.missing_branch == HEAVIER else node.missing_branch
        trees.missing_branch[i] = is_split * branch


@inlined
def _fill_class_shares(
    nodes: np.ndarray,
    new_id: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    value: np.ndarray,
) -> None:
    """Sum the class weights from the leaves upwards. Once a node's are used, make them shares."""
    n_classes = value.shape[1]
    for node_id in range(len(nodes)):
        for k in range(n_classes):
            value[node_id, k] = 0.0
    for node_id in range(len(nodes) - 1, -1, -1):
        node = nodes[unsigned(node_id)]
        here = unsigned(new_id[unsigned(node_id)])
        if not node.is_mixed:
            value[here, unsigned(i64(node.mean_target))] = node.weight
        elif node.first_child == LEAF:
            for i in range(unsigned(node.start), unsigned(node.start + node.n_rows)):
                value[here, unsigned(i64(target[rows[i]]))] += weights[rows[i]]
        else:
            left = unsigned(new_id[unsigned(node.first_child)])
            right = left + unsigned(1)
            left_weight = nodes[unsigned(node.first_child)].weight
            right_weight = nodes[unsigned(node.first_child + 1)].weight
            for k in range(n_classes):
                value[here, k] = value[left, k] + value[right, k]
                value[left, k] /= left_weight
                value[right, k] /= right_weight
    for k in range(n_classes):
        value[0, k] /= nodes[0].weight
