"""Send rows down a binary tree that has not been packed.

Each step is slower than in `traverse`, but packing costs far more for each node. So this is the
quicker way for a tree that will see only one table, of no more rows than it has nodes.

A node's *mask* has a bit for each level, one for all higher levels and one for a missing value.
A row goes right if its value is above the node's threshold, or if its value's bit is set.
"""

from typing import Any, NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import costs, inlined, kernel, nonallocating_kernel
from treeshelf.kernels.predict.branching import UNDECIDED, listed_branch
from treeshelf.tree import SHARED, Tree

HIGH_BIT = 62
MISSING_BIT = 63
NO_MASK = 1 << HIGH_BIT  # the node lists a high level, so its records must be searched
STEPS_BETWEEN_CHECKS = 2  # for rows that have reached a leaf
NO_ROWS = np.frombuffer(b"", np.uint32)  # read-only, like any other list of rows to skip


class Cells(NamedTuple):
    """Some rows of a table, end to end, ready for any number of trees."""

    values: np.ndarray
    bits: np.ndarray  # the bit of a mask that each value reads
    n_features: int
    has_missing: bool


def make_cells(values: np.ndarray) -> Cells:
    flat = np.require(values, np.float64, ["C", "W"]).ravel()
    bits = np.empty(len(flat), np.uint8)
    has_missing = _choose_bits(flat, bits)
    return Cells(flat, bits, values.shape[1], has_missing)


@nonallocating_kernel
def _choose_bits(values: np.ndarray, bits: np.ndarray) -> bool:
    """Fill `bits`, and say whether any value is missing."""
    has_missing = False
    for i in range(len(values)):
        is_missing = np.isnan(values[i])
        bits[i] = MISSING_BIT if is_missing else i64(min(max(values[i], 0.0), HIGH_BIT))
        has_missing |= is_missing
    return has_missing


def _count_steps(tree: Tree, _: Cells, leaves: np.ndarray, *__: Any) -> int:
    return len(leaves) * tree.n_nodes.bit_length() + len(tree.levels)


@costs(_count_steps)
@kernel
def walk(
    tree: Tree, cells: Cells, leaves: np.ndarray, skipped: np.ndarray, places: np.ndarray
) -> bool:
    """Set ``leaves[row]`` for each row of `cells` but those in ``places[skipped]``.

    A place of ``len(leaves)`` is no row. Return False, with nothing done, if the tree has
    surrogates or wider splits, or shares rows.
    """
    if not _is_plain(tree):
        return False

    is_wanted = np.ones(len(leaves) + 1, np.uint8)
    for i in range(len(skipped)):
        is_wanted[places[skipped[i]]] = 0
    rows = np.empty(len(leaves), np.uint32)
    n_moving = 0
    for row in range(len(leaves)):
        rows[unsigned(n_moving)] = row
        n_moving += i64(is_wanted[row])

    # Reading the nodes in order also fetches them far sooner than the rows would.
    n_nodes = len(tree.feature)
    features = np.empty(n_nodes, np.uint32)
    children = np.empty(n_nodes, np.uint32)
    masks = np.empty(n_nodes, np.int64)
    for node in range(n_nodes):
        features[node] = max(tree.feature[node], 0)
        children[node] = max(tree.first_child[node], node)  # a leaf is its own child
        first_bit = 0 if np.isnan(tree.threshold[node]) else MISSING_BIT
        masks[node] = -i64(tree.missing_branch[node]) << first_bit
    records = np.empty((n_nodes, 2), np.int64)
    _mark_levels(tree, masks, records)
    needs_masks = cells.has_missing or len(tree.levels) > 0

    nodes = np.zeros(n_moving, np.uint32)
    n_steps = i64(np.log2(n_nodes))
    while n_moving:
        for _ in range(n_steps):
            for i in range(n_moving):  # the rows take a step each in turn, so their loads overlap
                at = nodes[i]
                cell = unsigned(i64(rows[i]) * cells.n_features + i64(features[at]))
                branch = i64(cells.values[cell] > tree.threshold[at])
                if needs_masks:
                    branch |= masks[at] >> (i64(cells.bits[cell]) & MISSING_BIT) & 1
                    if masks[at] == NO_MASK:
                        branch = _branch_by_search(tree, at, records, cells.values[cell])
                nodes[i] = i64(children[at]) + branch
        n_kept = 0
        for i in range(n_moving):
            at = nodes[i]
            leaves[rows[i]] = at
            nodes[unsigned(n_kept)] = at
            rows[unsigned(n_kept)] = rows[i]
            n_kept += i64(children[at] != at)
        n_moving = n_kept
        n_steps = STEPS_BETWEEN_CHECKS
    return True


@inlined
def _is_plain(tree: Tree) -> bool:
    n_others = len(tree.surrogates)
    for node in range(len(tree.feature)):
        n_others += i64(tree.n_children[node] > 2) | i64(tree.missing_branch[node] == SHARED)
    return n_others == 0


@inlined
def _mark_levels(tree: Tree, masks: np.ndarray, records: np.ndarray) -> None:
    """Put the listed levels in the masks, and note where each node's records start and stop."""
    for i in range(len(tree.levels)):
        record = tree.levels[i]
        at = unsigned(record["node"])
        if record["level"] < HIGH_BIT:
            masks[at] ^= i64(record["branch"] != tree.missing_branch[at]) << i64(record["level"])
        else:
            masks[at] = NO_MASK
        records[at, 1] = i + 1
        from_end = unsigned(len(tree.levels) - 1 - i)
        records[unsigned(tree.levels[from_end]["node"]), 0] = from_end


@inlined
def _branch_by_search(tree: Tree, at: int, records: np.ndarray, value: float) -> int:
    level = -1 if np.isnan(value) else i64(value)
    feature = i64(tree.feature[at])
    branch = listed_branch(tree.levels, records[at, 0], records[at, 1], feature, level)
    return i64(tree.missing_branch[at]) if branch == UNDECIDED else branch
