"""Tiny nodes wait in a queue for their size, until there are eight to take together."""

import numpy as np

from treeshelf.kernels.cart.tiny.workspace import MOST_ROWS, QUEUE_LENGTH, TinyNodes
from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, popcount, trailing_zeros
from treeshelf.kernels.lanes import LANES, count_from, lane_bits, lane_max, load, where

NO_QUEUE = -1


@inlined
def enqueue(tiny: TinyNodes, node_id: int, n_rows: int) -> None:
    queue = popcount(lane_bits(load(MOST_ROWS, 0) < n_rows))  # the first that is large enough
    place = queue * QUEUE_LENGTH + i64(tiny.n_queued[unsigned(queue)])
    tiny.queues[unsigned(place)] = node_id
    tiny.n_queued[unsigned(queue)] += 1


@inlined
def next_queue(tiny: TinyNodes, must_empty: bool) -> int:
    """Of the queues with eight nodes waiting, that of the smallest nodes. Or else NO_QUEUE.

    A child joins no queue of larger nodes than its parent's, so in this order none overflows.
    If the queues `must_empty`, the largest nodes go first, since their children join the others.
    """
    n_queued = load(tiny.n_queued, 0)
    are_full = lane_bits(n_queued >= LANES)
    if are_full:
        return trailing_zeros(are_full)
    if must_empty:
        return lane_max(where(n_queued > 0, count_from(0), NO_QUEUE))
    return NO_QUEUE


@inlined
def take_nodes(tiny: TinyNodes, queue: int, nodes: np.ndarray) -> int:
    """Take up to eight nodes in hand, and return their number. The last fills any spare lanes."""
    n_queued = i64(tiny.n_queued[unsigned(queue)])
    n_taken = min(n_queued, LANES)
    tiny.n_queued[unsigned(queue)] = n_queued - n_taken
    last = queue * QUEUE_LENGTH + n_queued - 1
    for lane in range(LANES):
        node_id = tiny.queues[unsigned(last - min(lane, n_taken - 1))]
        tiny.node_id[lane] = node_id
        tiny.start[lane] = nodes[node_id].start
        tiny.n_rows[lane] = nodes[node_id].n_rows
    return n_taken
