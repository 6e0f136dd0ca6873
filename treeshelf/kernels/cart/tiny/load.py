"""Load the rows of the eight nodes in hand, as `split.node` does for one."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.cart.builder import TreeBuilder, make_leaf
from treeshelf.kernels.cart.tiny.workspace import TinyNodes
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import (
    LANES,
    Lanes,
    full,
    gather,
    lane_max,
    load,
    maximum,
    minimum,
    store,
    where,
)
from treeshelf.tolerances import TIE

SPREAD, WEIGHT, MEAN, COST = range(0, 4 * LANES, LANES)  # places in `TinyNodes.results`


class Summaries(NamedTuple):
    """Each is of lanes, apart from the first."""

    size: int  # how much of each array of rows is in use
    weight: Lanes
    amount: Lanes  # zero, but for rounding
    cost: Lanes
    tolerance: Lanes
    spread: Lanes  # twice the greatest deviation, and so 0 only if the targets are all alike


@inlined
def load_tiny_nodes(
    tiny: TinyNodes, builder: TreeBuilder, weights: np.ndarray, target: np.ndarray, is_gini: bool
) -> Summaries:
    """Take in the nodes' rows, and describe each node as a leaf."""
    size = _load_rows(tiny, builder, weights, target)
    first_target = load(tiny.amount, 0)  # which names the class of a pure node
    if is_gini:
        _label_classes(tiny, size)
    weight, mean = _weigh(tiny, size)
    nodes = _load_deviations(tiny, size, weight, mean)

    results = tiny.results
    store(results, SPREAD, nodes.spread)
    store(results, WEIGHT, weight)
    store(results, MEAN, first_target if is_gini else mean)
    # Gini is twice the variance. The search only compares gains, so it need not double them.
    store(results, COST, 2 * nodes.cost if is_gini else nodes.cost)
    for lane in range(LANES):
        make_leaf(
            builder.nodes[tiny.node_id[lane]],
            results[SPREAD + lane] > 0,
            results[WEIGHT + lane],
            results[MEAN + lane],
            results[COST + lane],
        )
    return nodes


@inlined
def _load_rows(
    tiny: TinyNodes, builder: TreeBuilder, weights: np.ndarray, target: np.ndarray
) -> int:
    """Load the rows, with their targets in `amount`. Return how much of each array is used."""
    n_rows = load(tiny.n_rows, 0)
    size = lane_max(n_rows) * LANES
    for i in range(0, size, LANES):
        position = i // LANES
        store(tiny.places, i, load(tiny.start, 0) + minimum(position, n_rows - 1))
        store(tiny.rows, i, gather(builder.rows, tiny.places, i))
        store(tiny.weight, i, where(position < n_rows, gather(weights, tiny.rows, i), 0))
        store(tiny.amount, i, gather(target, tiny.rows, i))
    return size


@inlined
def _label_classes(tiny: TinyNodes, size: int) -> None:
    """Replace each node's classes, of which there are at most two, by 0 and 1."""
    lowest = load(tiny.amount, 0)
    for i in range(0, size, LANES):
        lowest = minimum(lowest, load(tiny.amount, i))
    for i in range(0, size, LANES):
        store(tiny.amount, i, where(load(tiny.amount, i) > lowest, 1.0, 0))


@inlined
def _weigh(tiny: TinyNodes, size: int) -> tuple[Lanes, Lanes]:
    """Each node's weight and mean target."""
    first = load(tiny.amount, 0)
    total = full(0.0)
    offset = full(0.0)  # summing differences from one target loses fewer digits
    for i in range(0, size, LANES):
        total += load(tiny.weight, i)
        offset += load(tiny.weight, i) * (load(tiny.amount, i) - first)
    return total, first + offset / total


@inlined
def _load_deviations(tiny: TinyNodes, size: int, weight: Lanes, mean: Lanes) -> Summaries:
    """Turn the targets in `amount` into weighted deviations from their means."""
    squares = full(0.0)
    residue = full(0.0)
    furthest = full(0.0)
    for i in range(0, size, LANES):
        deviation = load(tiny.amount, i) - mean
        amount = load(tiny.weight, i) * deviation
        store(tiny.amount, i, amount)
        squares += amount * deviation
        residue += amount
        furthest = maximum(furthest, maximum(deviation, 0 - deviation))
    cost = squares - residue * (residue / weight)
    return Summaries(size, weight, residue, cost, TIE * squares, 2 * furthest)
