"""Load a node's rows into the workspace, and keep the best split found for them."""

import numpy as np

from treeshelf.kernels.dtypes import i64, u32, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import (
    LANES,
    any_lane,
    count_from,
    full,
    gather,
    lane_max,
    lane_min,
    lane_sum,
    load,
    maximum,
    minimum,
    padded,
    store,
    where,
)
from treeshelf.kernels.split.criteria import class_cost
from treeshelf.kernels.split.workspace import (
    COUNT,
    GINI,
    MISSING,
    NO_GAIN,
    SQUARED_ERROR,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)
from treeshelf.tolerances import TIE

MAX_CLASS_PASSES = 24


@inlined
def load_node(
    work: SplitWorkspace, rows: np.ndarray, weights: np.ndarray, target: np.ndarray
) -> bool:
    """Take in `rows`, whose weights must be positive. Return whether their targets differ.

    `weights` and `target` (a number, or a class as a float) are indexed by row.
    """
    settings = work.settings
    node = work.node
    first = target[rows[0]]
    node.n_rows = len(rows)
    node.cost = 0.0
    work.node_stats[COUNT] = len(rows)
    if len(rows) == 1:  # as half of a full regression tree's nodes are
        node.mean_target = first
        work.node_stats[WEIGHT] = weights[rows[0]]
        return False

    load_rows(work, rows)
    totals = full(0.0)
    offsets = full(0.0)  # summing differences from one target loses fewer digits
    differs = full(0.0)
    for start in range(0, len(rows), LANES):
        weight = where(count_from(start) < len(rows), gather(weights, work.rows, start), 0)
        value = gather(target, work.rows, start)
        store(work.weight, start, weight)
        store(work.amount, start, value)
        totals += weight
        offsets += weight * (value - first)
        differs = where(value == first, differs, 1.0)
    work.node_stats[WEIGHT] = lane_sum(totals)
    node.mean_target = first + lane_sum(offsets) / work.node_stats[WEIGHT]
    reset_best(work, NO_GAIN)
    if not any_lane(differs > 0):
        return False

    node.is_unweighted = settings.min_leaf_rows > 1 and _all_weigh_one(work)
    is_regression = settings.criterion == SQUARED_ERROR
    node.is_scalar = is_regression or (settings.criterion == GINI and settings.n_labels == 2)
    if not node.is_scalar:
        _load_classes(work)  # which may find that only two are present
    # The Gini index of two classes is twice the variance of a target that is 0 or 1.
    node.gain_scale = 2.0 if node.is_scalar and not is_regression else 1.0
    if node.is_scalar:
        _load_deviations(work)
    return True


@inlined
def load_rows(work: SplitWorkspace, rows: np.ndarray) -> None:
    """Fill `work.rows`, repeating the last row to the end of its set of lanes."""
    last_start = padded(len(rows)) - LANES
    for start in range(0, last_start, LANES):
        store(work.rows, start, load(rows, start))
    for lane in range(LANES):  # always eight steps, so that there is no end to guess
        i = last_start + lane
        work.rows[unsigned(i)] = rows[unsigned(min(i, len(rows) - 1))]


@inlined
def _all_weigh_one(work: SplitWorkspace) -> bool:
    n_others = 0
    for i in range(work.node.n_rows):
        n_others += work.weight[i] != 1
    return n_others == 0


@inlined
def _load_classes(work: SplitWorkspace) -> None:
    """Label the classes that are present. A deep node has few, so its stats are short."""
    node = work.node
    class_weights = work.left  # both are free until a search begins
    label_of_class = work.running
    _sum_classes(work, class_weights)
    n_labels = 0
    for k in range(work.settings.n_labels):
        label_of_class[k] = n_labels
        work.node_stats[unsigned(SUMS + n_labels)] = class_weights[k]
        n_labels += class_weights[k] > 0

    node.is_scalar = work.settings.criterion == GINI and n_labels == 2
    for start in range(0, node.n_rows, LANES):
        labels = load(work.amount, start)
        if n_labels < work.settings.n_labels:
            store(work.label, start, labels)
            labels = gather(label_of_class, work.label, start)
        store(work.label, start, labels)
        store(work.amount, start, labels if node.is_scalar else load(work.weight, start))
    total = work.node_stats[WEIGHT]
    node.n_stats = SUMS + n_labels
    node.mean_target = work.node_stats[SUMS + 1] / total
    node.max_square = 2.0  # between two one-hot vectors
    if not node.is_scalar:
        node.cost = class_cost(work, work.node_stats)
        node.tolerance = TIE * total


@inlined
def _sum_classes(work: SplitWorkspace, class_weights: np.ndarray) -> None:
    """Sum the weight of each class. If they are few, a pass in lanes for each is quicker."""
    if work.settings.n_labels > min(LANES + work.node.n_rows // LANES, MAX_CLASS_PASSES):
        for k in range(work.settings.n_labels):
            class_weights[k] = 0.0
        for i in range(work.node.n_rows):
            class_weights[unsigned(i64(work.amount[i]))] += work.weight[i]
        return
    for k in range(work.settings.n_labels):
        sums = full(0.0)
        for start in range(0, work.node.n_rows, LANES):
            sums += where(load(work.amount, start) == k, load(work.weight, start), 0)
        class_weights[k] = lane_sum(sums)


@inlined
def _load_deviations(work: SplitWorkspace) -> None:
    """Turn the targets in `work.amount` into weighted deviations from their mean."""
    node = work.node
    mean = node.mean_target
    boundary = mean  # between the two labels
    if work.settings.criterion == GINI:
        # A very light class can round the mean onto 0 or 1, or past them.
        mean = min(max(mean, 0.0), 1.0)
        boundary = 0.5
    all_squares = full(0.0)
    residues = full(0.0)  # zero, but for rounding
    max_squares = full(0.0)
    for start in range(0, node.n_rows, LANES):
        value = load(work.amount, start)
        deviation = value - mean
        amount = load(work.weight, start) * deviation
        store(work.label, start, where(value > boundary, 1, 0))
        store(work.amount, start, amount)
        all_squares += amount * deviation
        residues += amount
        max_squares = maximum(max_squares, deviation * deviation)
    squares = lane_sum(all_squares)
    residue = lane_sum(residues)
    work.node_stats[SUMS] = residue
    work.node_stats[SUMS + 1] = 0.0
    node.n_stats = SUMS + 2
    node.mean_target = mean
    node.max_square = 4 * lane_max(max_squares)  # setting missing rows aside can double a deviation
    node.cost = node.gain_scale * (squares - residue * (residue / work.node_stats[WEIGHT]))
    node.tolerance = TIE * node.gain_scale * squares


@inlined
def gather_keys(work: SplitWorkspace, column: np.ndarray) -> tuple[int, int]:
    """Load the keys of `work.rows`, and return the least and the greatest."""
    low = full(MISSING)
    high = full(0)
    for start in range(0, work.node.n_rows, LANES):
        keys = gather(column, work.rows, start)
        store(work.keys, start, keys)
        low = minimum(low, keys)
        high = maximum(high, keys)
    return lane_min(low), lane_max(high)


@inlined
def load_keys(work: SplitWorkspace, ranks: np.ndarray, feature: int, rows: np.ndarray) -> None:
    column = ranks[unsigned(feature)]
    n_in_lanes = len(rows) & -LANES
    for start in range(0, n_in_lanes, LANES):
        store(work.keys, start, gather(column, rows, start))
    for i in range(n_in_lanes, padded(len(rows))):
        work.keys[unsigned(i)] = column[rows[unsigned(min(i, len(rows) - 1))]]


@inlined
def key_range(work: SplitWorkspace) -> tuple[int, int, bool]:
    """The least and greatest known key, and whether any is missing.

    The greatest is -1 if none is known.
    """
    least = u32(MISSING)
    greatest = u32(0)
    past_known = u32(0)
    for i in range(work.node.n_rows):
        key = work.keys[i]
        least = min(least, key)
        greatest = max(greatest, key)
        past_known = max(past_known, u32((key + 1) & MISSING))  # MISSING wraps round to 0
    return i64(least), i64(past_known) - 1, greatest == MISSING


@inlined
def reset_best(work: SplitWorkspace, gain: float) -> None:
    """Forget the best split. The next must gain more than `gain`."""
    work.best.gain = gain
    work.best.feature = -1
    work.best.threshold = np.nan


@inlined
def update_best(
    work: SplitWorkspace, gain: float, feature: int, cut: int, missing_left: int
) -> None:
    """Keep the better split. Ties go to the first feature, the lower cut, then missing right."""
    best = work.best
    comes_first = 2 * cut + missing_left < 2 * best.cut + best.missing_left
    wins_ties = feature == best.feature and comes_first
    margin = -work.node.tolerance if wins_ties else work.node.tolerance
    if gain > best.gain + margin:
        best.gain = gain
        best.feature = feature
        best.cut = cut
        best.missing_left = missing_left
