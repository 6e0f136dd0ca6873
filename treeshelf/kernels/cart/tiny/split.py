"""Split the eight nodes that are next in a queue, and queue their children."""

import math

import numpy as np

from treeshelf.kernels.cart.builder import HEAVIER, TreeBuilder, add_children
from treeshelf.kernels.cart.split_node import record_levels_of_cut
from treeshelf.kernels.cart.tiny.load import load_tiny_nodes
from treeshelf.kernels.cart.tiny.queues import enqueue, take_nodes
from treeshelf.kernels.cart.tiny.search import BEFORE_ALL, BestSplits, search_tiny_nodes
from treeshelf.kernels.cart.tiny.workspace import TinyNodes
from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, routine, trailing_zeros
from treeshelf.kernels.lanes import LANES, full, lane_bits, load, store, where
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.sampling import FeatureSampler
from treeshelf.kernels.split.workspace import GINI, MISSING, NO_GAIN, SplitWorkspace

FEATURE, N_LEFT, ROW_BELOW, ROW_ABOVE, MISSING_BRANCH = range(0, 5 * LANES, LANES)  # in `results`


@routine
def split_tiny_nodes(
    columns: Columns,
    weights: np.ndarray,
    target: np.ndarray,
    work: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    builder: TreeBuilder,
    tiny: TinyNodes,
    queue: int,
) -> None:
    n_nodes = take_nodes(tiny, queue, builder.nodes)
    nodes = load_tiny_nodes(tiny, builder, weights, target, work.settings.criterion == GINI)
    if nodes.size == LANES:  # each has one row
        return
    best = search_tiny_nodes(columns, tiny, sampler, nodes, n_nodes)
    _describe_splits(tiny, nodes.size, best)
    _place_rows(tiny, nodes.size, best)
    lanes = lane_bits(best.gain > NO_GAIN)  # a bit for each node that splits
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1  # which clears that bit
        for i in range(lane, nodes.size, LANES):
            builder.rows[tiny.places[i]] = tiny.rows[i]
        node_id = i64(tiny.node_id[lane])
        node = builder.nodes[unsigned(node_id)]
        node.feature = tiny.results[FEATURE + lane]
        node.threshold = np.nan
        node.row_below = tiny.results[ROW_BELOW + lane]
        node.row_above = tiny.results[ROW_ABOVE + lane]
        node.missing_branch = tiny.results[MISSING_BRANCH + lane]
        n_left = i64(tiny.results[N_LEFT + lane])
        if columns.n_levels[unsigned(node.feature)]:
            record_levels_of_cut(columns, work, levels, builder, node_id, n_left)
        add_children(builder, node, n_left)
        enqueue(tiny, i64(node.first_child), n_left)
        enqueue(tiny, node.first_child + 1, node.n_rows - n_left)


@inlined
def _describe_splits(tiny: TinyNodes, size: int, best: BestSplits) -> None:
    """Put in `results` what each node must record of its split."""
    n_left = full(0.0)
    row_below = full(0.0)
    row_above = full(0.0)
    key_above = full(math.inf)
    missing_branch = full(float(HEAVIER))
    for i in range(0, size, LANES):
        keys = load(tiny.best_keys, i)
        n_left += where((keys <= best.cut) & (load(tiny.weight, i) > 0), 1.0, 0)
        row_below = where(keys == best.cut, load(tiny.rows, i), row_below)
        is_nearer = (keys > best.cut) & (keys < key_above)
        row_above = where(is_nearer, load(tiny.rows, i), row_above)
        key_above = where(is_nearer, keys, key_above)
        missing_branch = where(keys == BEFORE_ALL, 0, missing_branch)
        missing_branch = where(keys == MISSING, 1, missing_branch)
    store(tiny.results, FEATURE, best.feature)
    store(tiny.results, N_LEFT, n_left)
    store(tiny.results, ROW_BELOW, row_below)
    store(tiny.results, ROW_ABOVE, row_above)
    store(tiny.results, MISSING_BRANCH, missing_branch)


@inlined
def _place_rows(tiny: TinyNodes, size: int, best: BestSplits) -> None:
    """Fill `places`, with the left rows first. A repeat of the last row gets that row's place."""
    last_left = load(tiny.start, 0) - 1.0
    last_right = last_left + load(tiny.results, N_LEFT)
    for i in range(0, size, LANES):
        goes_left = load(tiny.best_keys, i) <= best.cut
        step = where(load(tiny.weight, i) > 0, 1.0, 0)
        last_left += where(goes_left, step, 0)
        last_right += where(goes_left, 0, step)
        store(tiny.places, i, where(goes_left, last_left, last_right))
