"""Find the rows that agree most with a given row, exactly (chapter 16).

Similar rows are given neighbouring numbers, and cut into *blocks*. No row of a block can agree
with the given row in more trees than the block's *bound*: the number of that row's leaves that
reach into the block. Blocks are searched from the highest bound down, until none can improve on
the rows already found. So the members of a big leaf are never read one by one.

A leaf is listed by *groups* of 32 blocks, with a bit for each block that it reaches, and the
processor counts a whole group at once.

A block's rows are screened by *fingerprints*, which are seven bits of each leaf's number. One
word holds those of eight rows. Only a row whose fingerprints match well enough is scored in full.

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
    routine,
    trailing_zeros,
)

WORD = 8  # rows, with a byte each
BLOCK = 2 * WORD  # rows
GROUP = MASK_BITS  # blocks
FINGERPRINT = 127  # the bits of a leaf's number that are kept
EACH_BYTE = 0x0101010101010101
MAX_BYTE = 255  # so a byte counts this many trees at a time
NO_BLOCK = -1


class BlockIndex(NamedTuple):
    leaves: np.ndarray  # (rows, trees)
    fingerprints: np.ndarray  # (words, trees)
    starts: np.ndarray  # leaf l has the entries from starts[l] to starts[l + 1] of the next two
    groups: np.ndarray
    masks: np.ndarray  # bit j says whether the leaf reaches the group's block j
    positions: np.ndarray  # each row's place in the user's table
    row_at: np.ndarray  # the inverse of that


class Search(NamedTuple):
    """Scratch space. Between searches, no group is met and no block has a bound or is listed."""

    bounds: np.ndarray  # by block, to the end of the last group
    is_met: np.ndarray  # by group
    met_groups: np.ndarray  # with room for one more
    first_block: np.ndarray  # by bound: the head of a linked list of the blocks that have it
    next_block: np.ndarray
    own: np.ndarray  # by tree: the given row's fingerprint, in every byte
    mismatches: np.ndarray  # by row of a word


def new_search(n_rows: int, n_trees: int) -> Search:
    n_groups = -(-n_rows // (GROUP * BLOCK))
    n_blocks = n_groups * GROUP
    bound_type = np.int16 if n_trees < 2**15 else np.int32  # the narrower is twice as quick
    bounds = aligned_empty(n_blocks).view(bound_type)[:n_blocks]
    bounds[:] = 0
    return Search(
        bounds=bounds,
        is_met=np.zeros(n_groups, bool),
        met_groups=np.zeros(n_groups + 1, np.uint32),
        first_block=np.full(n_trees + 1, NO_BLOCK),
        next_block=np.empty(n_blocks, np.int64),
        own=np.empty(n_trees, np.int64),
        mismatches=np.empty(WORD, np.int64),
    )


@nonallocating_kernel
def list_blocks(index: LeafIndex, listed: BlockIndex) -> None:
    """Fill in `starts`, `groups`, `masks` and `fingerprints`. The last two start as zeros."""
    entry = -1
    for leaf in range(len(index.starts) - 1):
        listed.starts[leaf] = entry + 1
        last_group = -1
        for place in range(index.starts[leaf], index.starts[leaf + 1]):
            block = i64(index.members[unsigned(place)]) // BLOCK
            entry += i64(block // GROUP != last_group)
            last_group = block // GROUP
            listed.groups[unsigned(entry)] = last_group
            listed.masks[unsigned(entry)] |= u32(1 << (block % GROUP))
    listed.starts[-1] = entry + 1

    for row in range(len(index.leaves)):
        words = listed.fingerprints[row // WORD]
        for tree in range(len(words)):
            words[tree] |= (i64(index.leaves[row, tree]) & FINGERPRINT) << 8 * (row % WORD)


def _count_steps(index: BlockIndex, *_: Any) -> int:
    """Roughly, over all its calls: the groups that are counted, and ten words for each row."""
    return int(np.diff(index.starts)[index.leaves].sum()) + 10 * index.leaves.size


@costs(_count_steps)
@nonallocating_kernel
def find_nearest(index: BlockIndex, rows: np.ndarray, search: Search, best: np.ndarray) -> None:
    """Fill `best` with the scores of each row's nearest rows, as a heap with the worst first."""
    n_rows, n_trees = index.leaves.shape
    for i in range(len(rows)):
        row = rows[i]
        heap = best[i]
        _clear(heap, n_rows)
        for tree in range(n_trees):
            search.own[tree] = (i64(index.leaves[row, tree]) & FINGERPRINT) * EACH_BYTE
        n_met = _count_bounds(index, row, search)

        # The row's own block is the best guess, and spares most others a place in the lists.
        _search_block(index, row, search, row // BLOCK, heap)
        search.bounds[row // BLOCK] = 0
        _list_by_bound(search, n_met, _needed(heap, n_rows))
        for bound in range(n_trees, 0, -1):
            block = search.first_block[bound]
            search.first_block[bound] = NO_BLOCK
            while block != NO_BLOCK and bound * n_rows > heap[0]:
                _search_block(index, row, search, block, heap)
                block = search.next_block[block]
        _fill_with_strangers(index, row, heap)


@inlined
def _needed(heap: np.ndarray, n_rows: int) -> int:
    """The least agreement, other than none, that might win a place in the heap."""
    return max(heap[0] // n_rows + 1, 1)


@inlined
def _count_bounds(index: BlockIndex, row: int, search: Search) -> int:
    """Count the row's leaves in each block that they reach. Return how many groups they met."""
    n_met = 0
    for leaf in index.leaves[row]:
        for entry in range(unsigned(index.starts[leaf]), unsigned(index.starts[leaf + 1])):
            group = index.groups[entry]
            add_bits(search.bounds, i64(group) * GROUP, index.masks[entry])
            search.met_groups[unsigned(n_met)] = group
            n_met += i64(not search.is_met[group])
            search.is_met[group] = True
    return n_met


@inlined
def _list_by_bound(search: Search, n_met: int, needed: int) -> None:
    """List the blocks whose bounds are at least `needed`, and clear all the bounds."""
    for group in search.met_groups[:n_met]:
        start = i64(group) * GROUP
        rivals = ~bits_at_most(search.bounds, start, needed - 1) & (2**GROUP - 1)
        while rivals:
            block = start + trailing_zeros(rivals)
            rivals &= rivals - 1
            bound = unsigned(search.bounds[unsigned(block)])
            search.next_block[unsigned(block)] = search.first_block[bound]
            search.first_block[bound] = block
        search.is_met[group] = False
        for j in range(GROUP):
            search.bounds[unsigned(start + j)] = 0


@routine
def _search_block(
    index: BlockIndex, row: int, search: Search, block: int, heap: np.ndarray
) -> None:
    """Offer the heap each of the block's rows that shares a leaf with the given row."""
    n_rows, n_trees = index.leaves.shape
    for first in range(block * BLOCK, min((block + 1) * BLOCK, n_rows), WORD):
        _count_mismatches(index.fingerprints[unsigned(first // WORD)], search)
        for other in range(first, min(first + WORD, n_rows)):
            at_most = n_trees - search.mismatches[unsigned(other - first)]
            position = index.positions[unsigned(other)]
            if at_most * n_rows - position > heap[0] and other != row:
                agreement = _agreement(index.leaves, row, other)
                if agreement:
                    _push(heap, agreement * n_rows - position)


@inlined
def _count_mismatches(words: np.ndarray, search: Search) -> None:
    """For each of a word's rows, count the trees in which its fingerprint is not the given row's.

    Adding 127 to a byte of seven bits sets its eighth, unless the byte is zero.
    """
    for j in range(WORD):
        search.mismatches[j] = 0
    for start in range(0, len(words), MAX_BYTE):
        counts = i64(0)
        for tree in range(unsigned(start), unsigned(min(start + MAX_BYTE, len(words)))):
            differences = words[tree] ^ search.own[tree]
            counts += (differences + FINGERPRINT * EACH_BYTE) >> 7 & EACH_BYTE
        for j in range(WORD):
            search.mismatches[j] += counts >> 8 * j & MAX_BYTE


@inlined
def _fill_with_strangers(index: BlockIndex, row: int, heap: np.ndarray) -> None:
    """Give any places that are left to the first rows that share no leaf."""
    for position in range(len(index.leaves)):
        if -position < heap[0]:
            break
        if _agreement(index.leaves, row, index.row_at[position]) == 0:
            _push(heap, -position)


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
