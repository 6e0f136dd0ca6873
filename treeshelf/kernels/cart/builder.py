"""A binary tree while it grows."""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, record_type, unsigned
from treeshelf.kernels.jit import inlined, kernel
from treeshelf.kernels.split.categorical import Levels
from treeshelf.tree import LEAF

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
COUNTS = record_type(
    tree=np.int64,  # of a batch, in hand; the rest are of that tree
    n_nodes=np.int64,
    n_queued=np.int64,
    n_levels=np.int64,
    n_surrogates=np.int64,
)


class TreeBuilder(NamedTuple):
    counts: Record  # how much of each array is in use
    rows: np.ndarray  # each node's are side by side; one spare place at the end
    nodes: np.ndarray  # BINARY_NODE records
    queue: np.ndarray  # the nodes whose split is found but not yet made
    levels: np.ndarray  # LEVEL records
    surrogates: np.ndarray
    branch_of_level: np.ndarray  # UNDECIDED between uses; one more place, for MISSING


@inlined
def make_leaf(node: Record, is_mixed: bool, weight: float, mean_target: float, cost: float) -> None:
    """Describe a new node, which is a leaf until it is given children."""
    node.first_child = LEAF
    node.is_mixed = is_mixed
    node.row_below = 0  # these two always name a real row, so that they can be renumbered
    node.row_above = 0
    node.weight = weight
    node.mean_target = mean_target
    node.impurity = max(cost, 0.0) / weight


@inlined
def add_children(builder: TreeBuilder, parent: Record, n_left: int) -> None:
    parent.first_child = builder.counts.n_nodes
    builder.counts.n_nodes += 2
    left = builder.nodes[unsigned(parent.first_child)]
    left.start = parent.start
    left.n_rows = n_left
    right = builder.nodes[unsigned(parent.first_child + 1)]
    right.start = parent.start + n_left
    right.n_rows = parent.n_rows - n_left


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
