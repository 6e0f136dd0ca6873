"""Find the rows that agree most with a given row, exactly (chapter 16).

The search *opens* the row's leaves, smallest first, and counts how often it meets each other row.
A row's agreement is at most that count plus the number of leaves still closed. Now and then the
rows met most are scored in full. Once few others could beat them, those are scored too, and the
big leaves are never opened.

Similar rows are given neighbouring numbers. So a leaf is listed in *blocks* of 32 rows, with a bit
for each member, and the processor counts a whole block at once.

A *score* is ``agreement * n - position``, so that ties go to the first row of the user's table.
"""

from typing import Any, NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import aligned_empty, i64, u32, unsigned
from treeshelf.kernels.explain.proximity import LeafIndex
from treeshelf.kernels.jit import (
    MASK_BITS,
    add_bits,
    bits_at_most,
    costs,
    inlined,
    nonallocating_kernel,
    popcount,
    routine,
    trailing_zeros,
)

BLOCK = MASK_BITS
FIRST_BUDGET = 2048  # blocks to count before the first try at stopping; it doubles at each try
BLOCKS_WORTH_A_SCORE = 16  # scoring a row in full takes as long as counting about this many


class BlockIndex(NamedTuple):
    leaves: np.ndarray  # (rows, trees)
    starts: np.ndarray  # leaf l has the entries from starts[l] to starts[l + 1] of the next two
    blocks: np.ndarray
    masks: np.ndarray  # bit j says whether the leaf holds the block's row j
    positions: np.ndarray  # each row's place in the user's table
    row_at: np.ndarray  # the inverse of that


class Meetings(NamedTuple):
    """Scratch space, which is all zero between searches."""

    counts: np.ndarray  # by row, to the end of the last block
    is_met: np.ndarray  # by block
    blocks: np.ndarray  # those that have been met, with room for one more


def new_meetings(n_rows: int, n_trees: int) -> Meetings:
    n_blocks = -(-n_rows // BLOCK)
    count_type = np.int16 if n_trees < 2**15 else np.int32  # the narrower is twice as quick
    counts = aligned_empty(n_blocks * BLOCK).view(count_type)[: n_blocks * BLOCK]
    counts[:] = 0
    return Meetings(
        counts=counts,
        is_met=np.zeros(n_blocks, bool),
        blocks=np.zeros(n_blocks + 1, np.uint32),
    )


@nonallocating_kernel
def list_blocks(index: LeafIndex, listed: BlockIndex) -> None:
    """Fill in `starts`, `blocks` and `masks`."""
    entry = -1
    for leaf in range(len(index.starts) - 1):
        listed.starts[leaf] = entry + 1
        last_block = -1
        for place in range(index.starts[leaf], index.starts[leaf + 1]):
            row = i64(index.members[unsigned(place)])
            entry += i64(row // BLOCK != last_block)
            last_block = row // BLOCK
            listed.blocks[unsigned(entry)] = last_block
            listed.masks[unsigned(entry)] |= u32(1 << (row % BLOCK))
    listed.starts[-1] = entry + 1


def _count_steps(index: BlockIndex, *_: Any) -> int:
    """Over all its calls, the kernel counts at most this many blocks."""
    return int(np.diff(index.starts)[index.leaves].sum())


@costs(_count_steps)
@nonallocating_kernel
def find_nearest(
    index: BlockIndex, rows: np.ndarray, orders: np.ndarray, met: Meetings, best: np.ndarray
) -> None:
    """Fill `best` with the scores of each row's nearest rows, as a heap with the worst first.

    `orders` gives each row's leaves, smallest first.
    """
    n_trees = index.leaves.shape[1]
    for i in range(len(rows)):
        row = rows[i]
        heap = best[i]
        n_opened = 0
        n_met = _meet(met, row // BLOCK, 0)  # first, since its rows are the best guess in a tie
        n_counted = 0
        budget = FIRST_BUDGET
        while True:
            while n_opened < n_trees and n_counted < budget:
                leaf = orders[i, n_opened]
                n_met = _open(index, leaf, met, n_met)
                n_counted += index.starts[leaf + 1] - index.starts[leaf]
                n_opened += 1
            met.counts[row] = 0  # a row is not its own neighbour
            n_closed = n_trees - n_opened
            _keep_most_met(index, met, n_met, n_closed == 0, heap)
            if n_closed == 0:
                _fill_with_unmet(index, row, met, heap)
                break
            needed = _least_agreement(index, row, heap) - n_closed
            if needed > 0 and _count_rivals(met, n_met, needed) * BLOCKS_WORTH_A_SCORE <= budget:
                _keep_best_rivals(index, row, met, n_met, needed, heap)
                break
            budget *= 2
        _forget(met, n_met)


@inlined
def _open(index: BlockIndex, leaf: int, met: Meetings, n_met: int) -> int:
    """Count the leaf's members. Return how many blocks have now been met."""
    for entry in range(unsigned(index.starts[leaf]), unsigned(index.starts[leaf + 1])):
        block = index.blocks[entry]
        add_bits(met.counts, i64(block) * BLOCK, index.masks[entry])
        n_met = _meet(met, i64(block), n_met)
    return n_met


@inlined
def _meet(met: Meetings, block: int, n_met: int) -> int:
    met.blocks[unsigned(n_met)] = block
    n_met += i64(not met.is_met[unsigned(block)])
    met.is_met[unsigned(block)] = True
    return n_met


@inlined
def _met_at_least(met: Meetings, block: int, needed: int) -> int:
    """A bit for each of the block's rows whose count is at least `needed`."""
    return ~bits_at_most(met.counts, i64(block) * BLOCK, needed - 1) & (2**BLOCK - 1)


@routine
def _keep_most_met(
    index: BlockIndex, met: Meetings, n_met: int, breaks_ties: bool, heap: np.ndarray
) -> None:
    """Fill the heap as though the counts were agreements. A guess need not break ties."""
    n = len(index.leaves)
    _clear(heap, n)
    needed = 1
    for block in met.blocks[:n_met]:
        rivals = _met_at_least(met, block, needed)
        while rivals:
            other = i64(block) * BLOCK + trailing_zeros(rivals)
            rivals &= rivals - 1
            count = i64(met.counts[unsigned(other)])
            if count >= needed and _push(heap, count * n - index.positions[other]):
                worst_count = -(-heap[0] // n)
                needed = max(worst_count if breaks_ties else worst_count + 1, 1)


@inlined
def _least_agreement(index: BlockIndex, row: int, heap: np.ndarray) -> int:
    """The least true agreement of the rows in the heap, or 0 if it is not full."""
    n = len(index.leaves)
    if heap[0] == -n:
        return 0
    least = index.leaves.shape[1]
    for score in heap:
        least = min(least, _agreement(index.leaves, row, index.row_at[-score % n]))
    return least


@inlined
def _count_rivals(met: Meetings, n_met: int, needed: int) -> int:
    n_rivals = 0
    for block in met.blocks[:n_met]:
        n_rivals += popcount(_met_at_least(met, block, needed))
    return n_rivals


@inlined
def _keep_best_rivals(
    index: BlockIndex, row: int, met: Meetings, n_met: int, needed: int, heap: np.ndarray
) -> None:
    """Fill the heap with the true scores of the rows met at least `needed` times."""
    n = len(index.leaves)
    _clear(heap, n)
    for block in met.blocks[:n_met]:
        rivals = _met_at_least(met, block, needed)
        while rivals:
            other = i64(block) * BLOCK + trailing_zeros(rivals)
            rivals &= rivals - 1
            _push(heap, _agreement(index.leaves, row, other) * n - index.positions[other])


@inlined
def _fill_with_unmet(index: BlockIndex, row: int, met: Meetings, heap: np.ndarray) -> None:
    """Give any places that are left to the first rows that share no leaf."""
    for position in range(len(index.leaves)):
        if -position < heap[0]:
            break
        other = index.row_at[position]
        if met.counts[other] == 0 and other != row:
            _push(heap, -position)


@inlined
def _forget(met: Meetings, n_met: int) -> None:
    for block in met.blocks[:n_met]:
        met.is_met[block] = False
        for j in range(BLOCK):
            met.counts[unsigned(i64(block) * BLOCK + j)] = 0


@inlined
def _agreement(leaves: np.ndarray, row: int, other: int) -> int:
    count = 0
    for tree in range(leaves.shape[1]):
        count += leaves[unsigned(row), tree] == leaves[unsigned(other), tree]
    return count


@inlined
def _clear(heap: np.ndarray, n_rows: int) -> None:
    for place in range(len(heap)):
        heap[place] = -n_rows  # below any score


@routine
def _push(heap: np.ndarray, score: int) -> bool:
    """Replace the heap's worst score, if this one is better. Return whether it was."""
    if score <= heap[0]:
        return False
    place = 0
    while 2 * place + 1 < len(heap):
        left = 2 * place + 1
        right = min(left + 1, len(heap) - 1)
        child = right if heap[right] < heap[left] else left
        if heap[child] >= score:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = score
    return True
