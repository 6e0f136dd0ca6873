"""Hold the rows of a small node as the bits of an integer.

A node of up to 32 rows becomes a *block*, in which its i-th row is bit i. Any set of those rows
is then a *mask*: each node below it, and the left side of each cut. Two things are worked out
once for a block, and serve its whole subtree.

- The sums of every subset of each eight rows. A mask's sum is four look-ups, one for each byte.
- For each feature that is tried, and each row, the mask of the rows whose key is no greater.
  The left side of the cut at that row is this mask AND the node's, so nothing is sorted.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, new_record, record_type, unsigned
from treeshelf.kernels.jit import MASK_BITS, bits_at_most, inlined, routine, trailing_zeros
from treeshelf.kernels.split.workspace import MISSING, WEIGHT, SplitWorkspace

MAX_CUTS = 2 * MASK_BITS  # after each row, with the missing rows on either side
# The sums are of deviations from the block's mean. A node whose own mean is more standard
# deviations away than this would lose too many digits, and starts a block of its own.
MAX_DRIFT = 100.0

BLOCK = record_type(
    start=np.int64,  # its part of the tree's list of rows
    stop=np.int64,
    mean_target=np.float64,
)


class RowMasks(NamedTuple):
    block: Record
    rows: np.ndarray  # by bit
    node_masks: np.ndarray  # by where the node starts in the block
    weight_sums: np.ndarray  # 256 for each byte of a mask
    amount_sums: np.ndarray

    # By feature.
    compared: np.ndarray  # the rows for which the next three are filled in
    missing: np.ndarray
    at_most: np.ndarray  # and by bit: the rows whose key is no greater than this row's
    equal: np.ndarray  # likewise

    # Scratch space for the feature in hand.
    keys: np.ndarray  # by bit
    level_bits: np.ndarray  # one row for each level present
    level_masks: np.ndarray
    level_keys: np.ndarray  # to order them by
    ordered: np.ndarray  # by bit: as `at_most`, for that order
    cuts: np.ndarray  # two lists of MAX_CUTS, for this feature and the best one
    gains: np.ndarray


def new_masks(n_features: int) -> RowMasks:
    return RowMasks(
        block=new_record(BLOCK),
        rows=np.empty(MASK_BITS, np.uint32),
        node_masks=np.empty(MASK_BITS, np.int64),
        weight_sums=np.zeros(4 * 256),
        amount_sums=np.zeros(4 * 256),
        compared=np.empty(n_features, np.uint32),
        missing=np.zeros(n_features, np.uint32),
        at_most=np.empty(n_features * MASK_BITS, np.uint32),
        equal=np.empty(n_features * MASK_BITS, np.uint32),
        keys=np.zeros(MASK_BITS, np.int32),
        level_bits=np.empty(MASK_BITS, np.int64),
        level_masks=np.empty(MASK_BITS, np.int64),
        level_keys=np.empty(MASK_BITS, np.int64),
        ordered=np.empty(MASK_BITS, np.uint32),
        cuts=np.empty(2 * MAX_CUTS, np.int64),
        gains=np.empty(2 * MAX_CUTS),
    )


@inlined
def mask_of_node(
    masks: RowMasks, work: SplitWorkspace, rows: np.ndarray, start: int, n_features: int
) -> int:
    """The loaded node's mask. It starts a new block, unless it lies in the one in hand."""
    block = masks.block
    drift = (work.node.mean_target - block.mean_target) / MAX_DRIFT
    is_near = drift * drift * work.node_stats[WEIGHT] <= work.node.cost
    if not ((block.start <= start) & (start < block.stop) & is_near):
        block.start = start
        block.stop = start + len(rows)
        _start_block(masks, work, rows, n_features)
    return masks.node_masks[unsigned(start - block.start)]


@routine
def _start_block(masks: RowMasks, work: SplitWorkspace, rows: np.ndarray, n_features: int) -> None:
    masks.block.mean_target = work.node.mean_target
    masks.node_masks[0] = (1 << len(rows)) - 1
    for bit in range(len(rows)):
        masks.rows[bit] = rows[bit]
    _tabulate(masks.weight_sums, work.weight, len(rows))
    _tabulate(masks.amount_sums, work.amount, len(rows))
    for feature in range(n_features):
        masks.compared[feature] = 0


@inlined
def _tabulate(sums: np.ndarray, values: np.ndarray, n_rows: int) -> None:
    """Each row doubles its byte's table: the subsets so far, then the same with it added."""
    for bit in range(n_rows):
        table = 256 * (bit >> 3)
        size = 1 << (bit & 7)
        value = values[bit]
        for subset in range(unsigned(table), unsigned(table + size)):
            sums[subset + unsigned(size)] = sums[subset] + value


@inlined
def sum_of(sums: np.ndarray, mask: int) -> float:
    """The sum over the rows in `mask`, from `weight_sums` or `amount_sums`."""
    low = sums[mask & 255] + sums[256 + ((mask >> 8) & 255)]
    high = sums[512 + ((mask >> 16) & 255)] + sums[768 + ((mask >> 24) & 255)]
    return low + high


@inlined
def compare_keys(masks: RowMasks, column: np.ndarray, feature: int, node: int) -> None:
    """Fill in the feature's masks for the rows of `node`, unless a node above has done so."""
    f = unsigned(feature)
    if masks.compared[f] & node:
        return
    masks.compared[f] |= node
    remaining = node
    while remaining:
        bit = trailing_zeros(remaining)
        remaining &= remaining - 1
        masks.keys[bit] = column[masks.rows[bit]]
    missing = node & ~bits_at_most(masks.keys, 0, MISSING - 1)
    masks.missing[f] = (masks.missing[f] & ~node) | missing
    remaining = node
    while remaining:
        bit = trailing_zeros(remaining)
        remaining &= remaining - 1
        key = i64(masks.keys[bit])
        at_most = bits_at_most(masks.keys, 0, key)
        below = bits_at_most(masks.keys, 0, key - 1)
        masks.at_most[unsigned(feature * MASK_BITS + bit)] = at_most
        masks.equal[unsigned(feature * MASK_BITS + bit)] = at_most ^ below
