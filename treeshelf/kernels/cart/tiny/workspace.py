"""The scratch space for tiny nodes."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import aligned_empty
from treeshelf.kernels.lanes import LANES

MOST_ROWS = np.array([1, 2, 3, 4, 5, 6, 8, 12], np.uint32)  # of a node in each queue
MAX_TINY_ROWS = int(MOST_ROWS[-1])
QUEUE_LENGTH = 3 * LANES  # almost a full set, and the children of another


class TinyNodes(NamedTuple):
    queues: np.ndarray  # node ids, queue after queue
    n_queued: np.ndarray

    # The nodes in hand, by lane.
    node_id: np.ndarray
    start: np.ndarray
    n_rows: np.ndarray
    seed: np.ndarray
    feature: np.ndarray  # the one in hand
    is_unordered: np.ndarray
    orders: np.ndarray  # (lanes, features): each is as `FeatureSampler.order`
    results: np.ndarray  # a few sets of lanes, on their way to the nodes

    # Their rows: the first of every node, then the second, and so on.
    # A node's last row is repeated, with no weight, to match the longest node.
    rows: np.ndarray
    places: np.ndarray  # in the tree's list of rows
    weight: np.ndarray
    amount: np.ndarray
    ranks: np.ndarray  # on the feature in hand
    keys: np.ndarray  # the same as floats, unless levels have been put in order
    level_keys: np.ndarray  # while they are put in order
    best_keys: np.ndarray  # on the best feature so far


def new_tiny_nodes(n_features: int) -> TinyNodes:
    size = MAX_TINY_ROWS * LANES
    return TinyNodes(
        queues=np.empty(len(MOST_ROWS) * QUEUE_LENGTH, np.uint32),
        n_queued=np.zeros(len(MOST_ROWS), np.uint32),
        node_id=np.empty(LANES, np.uint32),
        start=np.empty(LANES, np.uint32),
        n_rows=np.empty(LANES, np.uint32),
        seed=np.empty(LANES, np.int64),
        feature=np.zeros(LANES, np.uint32),
        is_unordered=np.zeros(LANES),
        orders=np.tile(np.arange(n_features), (LANES, 1)),
        results=_aligned_zeros(size),
        rows=np.empty(size, np.uint32),
        places=np.empty(size, np.uint32),
        weight=_aligned_zeros(size),
        amount=_aligned_zeros(size),
        ranks=np.zeros(size, np.uint32),
        keys=_aligned_zeros(size),
        level_keys=_aligned_zeros(size),
        best_keys=_aligned_zeros(size),
    )


def _aligned_zeros(size: int) -> np.ndarray:
    """Idle lanes are computed too, and some stray bits make arithmetic very slow."""
    floats = aligned_empty(size)
    floats[:] = 0
    return floats
