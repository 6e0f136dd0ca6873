"""A binary tree while it grows, and the steps that turn it into a finished `Tree`."""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined, kernel, nonallocating_kernel
from treeshelf.kernels.split.categorical import Levels
from treeshelf.tolerances import TIE
from treeshelf.tree import LEAF, Tree

HEAVIER = -2  # the `missing_branch` of a node that met no missing value

BINARY_NODE = record_type(
    weight=np.float64,
    impurity=np.float64,
    mean_target=np.float64,
    threshold=np.float64,  # NaN until the end, unless it was drawn at random
    margin=np.float32,
    feature=np.int32,
    first_child=np.int32,
    missing_branch=np.int16,
    is_mixed=np.bool_,  # its rows' targets differ
    start=np.int32,  # the node's rows are rows[start : start + n_rows]
    n_rows=np.int32,
    row_below=np.int32,  # the threshold lies between the values of these two rows
    row_above=np.int32,
)
COUNTS = record_type(n_nodes=np.int64, n_queued=np.int64, n_levels=np.int64, n_surrogates=np.int64)


class TreeBuilder(NamedTuple):
    counts: Record  # how much of each array is in use
    rows: np.ndarray  # each node's are side by side; one spare place at the end
    nodes: np.ndarray  # BINARY_NODE records
    queue: np.ndarray  # the nodes whose split is found but not yet made
    levels: np.ndarray  # LEVEL records
    surrogates: np.ndarray
    branch_of_level: np.ndarray  # UNDECIDED between uses; one more place, for MISSING


@inlined
def record_levels(
    builder: TreeBuilder, node_id: int, feature: int, levels: Levels, n_present: int
) -> None:
    for j in range(n_present):
        record = builder.levels[unsigned(builder.counts.n_levels + j)]
        record["node"] = node_id
        record["feature"] = feature
        record["level"] = levels.best_level[j]
        record["branch"] = levels.best_branch[j]
    builder.counts.n_levels += n_present


@inlined
def threshold_between(below: float, above: float) -> float:
    """The midpoint, unless that rounds up to `above`. Infinite only if `above` is missing."""
    if math.isnan(above):
        return np.inf
    if below == -np.inf:
        return np.nextafter(above, -np.inf)
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@kernel
def thresholds_between(sides: np.ndarray) -> np.ndarray:
    thresholds = np.empty(sides.shape[1])
    for i in range(len(thresholds)):
        thresholds[i] = threshold_between(sides[0, i], sides[1, i])
    return thresholds


@inlined
def margin_around(threshold: float, below: float, above: float) -> float:
    """The distance to the nearer value, shrunk so that as a float32 it is no greater."""
    distance = min(threshold - below, above - threshold, 1e38) if threshold < np.inf else 0.0
    return distance * (1 - 1e-6) if distance > 1e-37 else 0.0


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


@nonallocating_kernel
def finish(
    nodes: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    target_unit: float,
    n_classes: int,
    tree: Tree,
) -> None:
    """Fill in the per-node fields of `tree`."""
    for i in range(len(nodes)):
        node = nodes[i]
        is_split = node.first_child != LEAF
        tree.feature[i] = node.feature if is_split else LEAF
        tree.threshold[i] = node.threshold
        tree.margin[i] = node.margin
        tree.first_child[i] = node.first_child
        tree.n_children[i] = 2 if is_split else 0
        tree.n_rows[i] = node.n_rows
        tree.weight[i] = node.weight
        tree.impurity[i] = node.impurity * target_unit * target_unit
        tree.value[i, 0] = node.mean_target * target_unit
        left = nodes[unsigned(max(node.first_child, 0))]
        heavier = i64(left.weight < node.weight * (0.5 - TIE))
        branch = heavier if node.missing_branch == HEAVIER else node.missing_branch
        tree.missing_branch[i] = branch if is_split else 0
    if n_classes:
        _fill_class_shares(nodes, rows, weights, target, tree.value)


@inlined
def _fill_class_shares(
    nodes: np.ndarray, rows: np.ndarray, weights: np.ndarray, target: np.ndarray, value: np.ndarray
) -> None:
    """Sum the class weights from the leaves upwards, then make them shares."""
    n_classes = value.shape[1]
    for node_id in range(len(nodes) - 1, -1, -1):
        here = unsigned(node_id)
        node = nodes[here]
        if not node.is_mixed:
            for k in range(n_classes):
                value[here, k] = node.weight if k == node.mean_target else 0.0
        elif node.first_child == LEAF:
            for k in range(n_classes):
                value[here, k] = 0.0
            for i in range(unsigned(node.start), unsigned(node.start + node.n_rows)):
                value[here, unsigned(i64(target[rows[i]]))] += weights[rows[i]]
        else:
            left = unsigned(node.first_child)
            for k in range(n_classes):
                value[here, k] = value[left, k] + value[left + unsigned(1), k]
    for node_id in range(len(nodes)):
        for k in range(n_classes):
            value[node_id, k] /= nodes[node_id].weight
