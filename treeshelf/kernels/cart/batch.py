"""Several trees of one table, grown in a single call.

A small tree takes little longer to grow than a kernel takes to call from Python. So a forest's
small trees go end to end in one builder's arrays. Each is numbered from its own root.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.cart.builder import TreeBuilder
from treeshelf.kernels.dtypes import record_type
from treeshelf.kernels.jit import inlined

STARTS = record_type(node=np.int64, level=np.int64, row=np.int64)


class Batch(NamedTuple):
    """Each array has an entry for each tree."""

    weights: np.ndarray  # by row
    seeds: np.ndarray
    features: np.ndarray  # those that the tree may use
    drawn_keys: np.ndarray  # see `Columns`
    starts: np.ndarray  # STARTS records, and one more: where the tree is in the builder's arrays


@inlined
def end_tree(builder: TreeBuilder, batch: Batch) -> None:
    """Note where the tree in hand ends, which is where any next one starts."""
    counts = builder.counts
    start = batch.starts[counts["tree"]]
    end = batch.starts[counts["tree"] + 1]
    end["node"] = start["node"] + counts["n_nodes"]
    end["level"] = start["level"] + counts["n_levels"]
    end["row"] = start["row"] + builder.nodes[start["node"]]["n_rows"]
