"""Which rows meet in a forest's leaves (chapter 16).

Two rows' *agreement* is the number of trees in which they share a leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import costs, inlined, kernel, nonallocating_kernel


class LeafIndex(NamedTuple):
    leaves: np.ndarray  # (rows, trees), numbered across the whole forest
    starts: np.ndarray  # leaf l holds members[starts[l] : starts[l + 1]], in ascending order
    members: np.ndarray


@nonallocating_kernel
def renumber(nodes: np.ndarray, new_number: np.ndarray) -> int:
    """Number the leaves in `nodes`, of shape (trees, rows), from 0 with no gaps; count them.

    They keep their order, in which neighbours are alike. `new_number` is scratch, with room for
    the nodes of one tree.
    """
    n_leaves = 0
    for in_tree in nodes:
        for node in range(len(new_number)):
            new_number[node] = 0
        for node in in_tree:
            new_number[node] = 1
        for node in range(len(new_number)):
            is_reached = i64(new_number[node])
            new_number[node] = n_leaves
            n_leaves += is_reached
        for row in range(len(in_tree)):
            in_tree[row] = new_number[in_tree[row]]
    return n_leaves


@kernel
def list_members(
    leaves: np.ndarray, is_listed: np.ndarray, n_leaves: int
) -> tuple[np.ndarray, np.ndarray]:
    """`LeafIndex.starts` and `LeafIndex.members`, from two arrays of shape (trees, rows)."""
    # A counting sort. Leaf l is counted at l + 2, so that the running sum leaves its start at
    # l + 1. Listing its members then moves that entry on to the start of leaf l + 1.
    starts = np.zeros(n_leaves + 2, np.int64)
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            starts[leaves[tree, row] + 2] += is_listed[tree, row]
    for leaf in range(n_leaves):
        starts[leaf + 2] += starts[leaf + 1]
    members = np.empty(starts[-1], np.uint32)
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            if is_listed[tree, row]:
                members[starts[leaves[tree, row] + 1]] = row
                starts[leaves[tree, row] + 1] += 1
    return starts[:-1], members


@inlined
def _span(index: LeafIndex, leaf: int) -> slice:
    return slice(index.starts[unsigned(leaf)], index.starts[unsigned(leaf + 1)])


def _count_meetings(index: LeafIndex, *_: Any) -> int:
    """The pairs of rows in each leaf. Over all its calls, a kernel meets about this many."""
    sizes = np.diff(index.starts)
    return int(sizes @ sizes) // 2


@costs(_count_meetings)
@nonallocating_kernel
def add_agreements(index: LeafIndex, first: int, counts: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the agreements of the rows from `first` on, in the trees where `counts`."""
    for i in range(len(out)):
        for tree in range(index.leaves.shape[1]):
            if counts[tree, first + i]:
                for other in index.members[_span(index, index.leaves[first + i, tree])]:
                    out[i, other] += 1.0


@kernel
def squares_by_row(index: LeafIndex, start: int, stop: int, squares: np.ndarray) -> None:
    """Set each of these rows' sum of squared agreements. It is quick when leaves are small."""
    met = np.zeros(len(index.leaves), np.int32)
    for row in range(start, stop):
        total = 0
        for leaf in index.leaves[row]:
            for other in index.members[_span(index, leaf)]:
                total += 2 * i64(met[other]) + 1  # from m² to (m + 1)²
                met[other] += 1
        squares[row] = total
        for leaf in index.leaves[row]:
            for other in index.members[_span(index, leaf)]:
                met[other] = 0


@kernel
def squares_by_tree(leaves: np.ndarray, tree: int, order: np.ndarray, n_leaves: int) -> np.ndarray:
    """One tree's part of those sums, in a time that does not depend on the leaves' size.

    A squared agreement counts pairs of trees. For this tree and each later one, count the
    rows that share both of a row's leaves. `order` sorts the rows by their leaf in this tree.
    """
    squares = np.zeros(len(leaves), np.int64)
    met = np.zeros(n_leaves, np.int32)
    start = 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and leaves[order[stop], tree] == leaves[order[start], tree]:
            continue
        for row in order[start:stop]:
            for leaf in leaves[row, tree + 1 :]:
                met[unsigned(leaf)] += 1
        for row in order[start:stop]:
            total = 0
            for leaf in leaves[row, tree + 1 :]:
                total += i64(met[unsigned(leaf)])
            squares[row] = stop - start + 2 * total
        for row in order[start:stop]:
            for leaf in leaves[row, tree + 1 :]:
                met[unsigned(leaf)] = 0
        start = stop
    return squares
