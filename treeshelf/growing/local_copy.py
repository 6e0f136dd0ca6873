"""Grow the subtrees of a large table on copies of their own rows.

Deep in such a tree a node's rows lie far apart, so each key that it reads costs a trip to main
memory, and each node below it makes the same trips again. A copy of its rows fits in the
processor's cache. The kernel sees the same keys in the same order, so the tree is unchanged.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from treeshelf.kernels.cart.builder import TreeBuilder

MAX_COPIED_KEYS = 2**22  # about what the cache holds, so a smaller table needs no copies
MIN_COPIED_ROWS = 1000  # a smaller subtree would not repay the pause
MIN_SHARE_TRIED = 1 / 6  # of the features at each node; with fewer, most of a copy goes unread


def max_copied_rows(ranks: np.ndarray, max_features: int) -> int:
    """The size of the largest node to copy, or 0. It takes in a bootstrap bag, if that fits."""
    n_features, n_rows = ranks.shape
    if ranks.size <= MAX_COPIED_KEYS or max_features < MIN_SHARE_TRIED * n_features:
        return 0
    return min(MAX_COPIED_KEYS // n_features, 2 * n_rows // 3)


@contextmanager
def renumbered_rows(builder: TreeBuilder) -> Iterator[np.ndarray]:
    """Number the rows of the next node from 0 while its subtree grows. Give their real numbers."""
    node = builder.nodes[builder.queue[builder.counts.n_queued - 1].node_id]
    listed = builder.rows[node.start : node.start + node.n_rows]
    rows = listed.astype(np.intp)
    first_new = builder.counts.n_nodes
    listed[:] = np.arange(len(rows))
    yield rows
    listed[:] = rows[listed]
    new_nodes = builder.nodes[first_new : builder.counts.n_nodes]
    for field in ("row_below", "row_above"):
        new_nodes[field] = rows[new_nodes[field]]
