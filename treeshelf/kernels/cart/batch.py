"""Several trees of one table, grown in a single call.

A small tree takes little longer to grow than a kernel takes to call from Python. So a forest's
small trees go end to end in one builder's arrays. Each is numbered from its own root.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.cart.builder import TreeBuilder
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.split.columns import Columns


class Batch(NamedTuple):
    """Each array has an entry for each tree."""

    weights: np.ndarray  # by row
    seeds: np.ndarray
    features: np.ndarray  # those that the tree may use
    drawn_keys: np.ndarray  # see `Columns`

    # Where the tree starts in each of the builder's arrays. One more entry ends the last tree.
    node_start: np.ndarray
    level_start: np.ndarray
    row_start: np.ndarray


def new_batch(n_trees: int, n_drawn: int, n_rows: int) -> Batch:
    """Room for `n_trees`, whose weights, seeds and features are yet to be given."""
    return Batch(
        weights=np.empty((1, 0)),
        seeds=np.empty(1, np.int64),
        features=np.empty((1, 0), np.int64),
        drawn_keys=np.empty((n_trees, n_drawn, n_rows), np.uint32),
        node_start=np.zeros(n_trees + 1, np.int64),
        level_start=np.zeros(n_trees + 1, np.int64),
        row_start=np.zeros(n_trees + 1, np.int64),
    )


@inlined
def columns_of(batch: Batch, tree: int, columns: Columns) -> Columns:
    """The table, with the orders of levels that this tree drew. Those are its last field."""
    return Columns(*columns[:-1], batch.drawn_keys[tree])


@inlined
def end_tree(builder: TreeBuilder, batch: Batch, tree: int, n_nodes: int, n_levels: int) -> None:
    """Note where the tree ends, which is where any next one starts."""
    root = batch.node_start[tree]
    batch.node_start[tree + 1] = root + n_nodes
    batch.level_start[tree + 1] = batch.level_start[tree] + n_levels
    batch.row_start[tree + 1] = batch.row_start[tree] + builder.nodes["n_rows"][root]
