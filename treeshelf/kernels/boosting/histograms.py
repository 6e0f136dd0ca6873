"""A histogram of every feature at a node, on bins that are the same at every node.

With fixed bins, the larger child's histogram is its parent's less the smaller child's, so the
rows of the larger child need not be read at all.

The words are those of split/workspace.py, with three differences. A row's weight is its Hessian.
Its amount is minus its gradient, and is not centred on the node's mean. And `work.weight` and
`work.amount` are indexed by row, since they serve the whole tree.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import add_four, data_pointer, inlined, prefetch, routine
from treeshelf.kernels.split.workspace import COUNT, SUMS, WEIGHT, SplitWorkspace

N_STATS = SUMS + 2  # the negative amounts and the positive ones are summed apart
# A histogram begins with two bins for the whole node: its stats, then Σ a², Σ a w and Σ w² of its
# rows' amounts and weights.
N_RESERVED_BINS = 2
ROWS_AHEAD = 12  # a node's rows are scattered, so each is fetched this long before it is needed


class Bins(NamedTuple):
    """The bins of all the features, end to end. Each feature's last holds its missing rows."""

    of_cell: np.ndarray  # (rows, features)
    start: np.ndarray  # feature j has the bins from start[j] up to start[j + 1]
    shift: np.ndarray  # by feature: a key's bin is start[j] + (key >> shift[j])
    is_wide: np.ndarray  # by bin: it holds more than one distinct value
    level: np.ndarray  # by bin, for a category: the code of the level that it holds


class HistogramPool(NamedTuple):
    """Slots for the histograms of the leaves. If they run out, one is reused and later rebuilt."""

    histograms: np.ndarray  # (slots, bins × stats)
    bounds: np.ndarray  # (slots, features): no split of the node on the feature gains more
    node_in: np.ndarray  # by slot
    slot_of: np.ndarray  # by node
    state: Record  # the slot most recently given out, and the weight of the lightest row


@inlined
def holds(pool: HistogramPool, node_id: int) -> bool:
    return pool.node_in[pool.slot_of[node_id]] == node_id


@inlined
def assign_slot(pool: HistogramPool, node_id: int, slot: int) -> None:
    pool.node_in[slot] = node_id
    pool.slot_of[node_id] = slot


@inlined
def next_slot(pool: HistogramPool, in_use: int) -> int:
    """The slots in turn, passing over one that is in use."""
    slot = (pool.state.last_slot + 1) % len(pool.node_in)
    if slot == in_use:
        slot = (slot + 1) % len(pool.node_in)
    pool.state.last_slot = slot
    return slot


@routine
def sum_rows(
    work: SplitWorkspace, of_cell: np.ndarray, rows: np.ndarray, histogram: np.ndarray
) -> None:
    """Make the histogram of some rows. Each adds the same four stats to a bin of every feature."""
    sums = data_pointer(histogram)
    for k in range(len(histogram)):
        sums[k] = 0.0
    n_features = of_cell.shape[1]
    for i in range(len(rows)):
        coming = i64(rows[unsigned(min(i + ROWS_AHEAD, len(rows) - 1))])
        prefetch(of_cell, coming * n_features)
        prefetch(of_cell, (coming + 1) * n_features - 1)
        prefetch(work.weight, coming)
        prefetch(work.amount, coming)

        row = rows[i]
        weight = work.weight[row]
        amount = work.amount[row]
        fall = min(amount, 0.0)
        rise = max(amount, 0.0)
        add_four(sums, 0, 1.0, weight, fall, rise)
        add_four(sums, i64(N_STATS), amount * amount, amount * weight, weight * weight, 0.0)
        for feature in range(n_features):
            add_four(sums, i64(of_cell[row, feature]) * N_STATS, 1.0, weight, fall, rise)


@inlined
def subtract(histogram: np.ndarray, part: np.ndarray) -> None:
    for k in range(len(histogram)):
        histogram[k] -= part[k]


@inlined
def bin_stats(histogram: np.ndarray, b: int) -> tuple[float, float, float, float]:
    """A bin's count, its weight, and the sums of its negative and its positive amounts."""
    offset = b * N_STATS
    return (
        histogram[unsigned(offset + COUNT)],
        histogram[unsigned(offset + WEIGHT)],
        histogram[unsigned(offset + SUMS)],
        histogram[unsigned(offset + SUMS + 1)],
    )


@inlined
def is_empty(histogram: np.ndarray, b: int) -> bool:
    """Only the count can tell, since subtraction may leave a trace of weight."""
    return histogram[unsigned(b * N_STATS + COUNT)] == 0


@inlined
def load_missing(work: SplitWorkspace, histogram: np.ndarray, b: int) -> None:
    for k in range(N_STATS):
        work.missing[k] = 0.0 if is_empty(histogram, b) else histogram[b * N_STATS + k]
