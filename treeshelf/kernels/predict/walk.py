"""Send rows down a binary tree that has not been packed.

Each step is slower than in `traverse`, but packing costs far more for each node. So this is the
quicker way for a tree that will see only one table, of few rows for its nodes.

A node's *mask* has a bit for a missing value, then one for each level up to the last that it
lists, and then one for all higher levels. The masks lie end to end, each in whole 64-bit words.
A row goes right if its value is above the node's threshold, or if its value's bit is set.
"""

from typing import Any, NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import costs, inlined, kernel, nonallocating_kernel
from treeshelf.tree import SHARED, Tree

MAX_LEVEL = 2**31
MAX_WORDS = 32  # for each node and each listed level; with longer masks, packing is quicker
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
    bits = np.empty(len(flat), np.uint32)
    has_missing = _choose_bits(flat, bits)
    return Cells(flat, bits, values.shape[1], has_missing)


@nonallocating_kernel
def _choose_bits(values: np.ndarray, bits: np.ndarray) -> bool:
    """Fill `bits`, and say whether any value is missing."""
    has_missing = False
    for i in range(len(values)):
        is_missing = np.isnan(values[i])
        bits[i] = 0 if is_missing else 1 + i64(min(max(values[i], 0.0), MAX_LEVEL))
        has_missing |= is_missing
    return has_missing


def _count_steps(tree: Tree, _: Cells, leaves: np.ndarray, *__: Any) -> int:
    return len(leaves) * tree.n_nodes.bit_length() + len(tree.levels)


@costs(_count_steps)
@kernel
def walk(
    tree: Tree, cells: Cells, leaves: np.ndarray, skipped: np.ndarray, places: np.ndarray
) -> bool:
    """Set ``leaves[row]`` for each row of `cells` that is not skipped.

    `skipped` lists rows of a larger table, such as a bag. `places` says where each row of that
    table is in `cells`, or holds ``len(leaves)`` if it is not there.

    Return False, with nothing done, if the tree has surrogates or wider splits, shares rows, or
    would need very long masks.
    """
    if not _is_plain(tree):
        return False
    n_nodes = len(tree.feature)
    needs_masks = cells.has_missing or len(tree.levels) > 0
    first_word = np.empty(n_nodes + 1, np.int64)
    last_bit = np.ones(n_nodes, np.uint32)
    n_words = _place_masks(tree, first_word, last_bit) if needs_masks else 0
    if n_words > MAX_WORDS * (n_nodes + len(tree.levels)):
        return False
    words = np.empty(n_words, np.int64)
    if needs_masks:
        _fill_masks(tree, first_word, words)

    is_wanted = np.ones(len(leaves) + 1, np.uint8)
    for i in range(len(skipped)):
        is_wanted[places[skipped[i]]] = 0
    rows = np.empty(len(leaves), np.uint32)
    n_moving = 0
    for row in range(len(leaves)):
        rows[unsigned(n_moving)] = row
        n_moving += i64(is_wanted[row])

    # This pass also brings the nodes into the cache, faster than the rows would.
    features = np.empty(n_nodes, np.uint32)
    children = np.empty(n_nodes, np.uint32)
    for node in range(n_nodes):
        features[node] = max(tree.feature[node], 0)
        children[node] = max(tree.first_child[node], node)  # a leaf is its own child

    nodes = np.zeros(n_moving, np.uint32)
    n_steps = i64(np.log2(n_nodes))
    while n_moving:
        for _ in range(n_steps):
            for i in range(n_moving):  # the rows take a step each in turn, so their loads overlap
                at = nodes[i]
                cell = unsigned(i64(rows[i]) * cells.n_features + i64(features[at]))
                branch = i64(cells.values[cell] > tree.threshold[at])
                if needs_masks:
                    bit = i64(min(cells.bits[cell], last_bit[at]))
                    branch |= words[unsigned(first_word[at] + (bit >> 6))] >> (bit & 63) & 1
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
def _place_masks(tree: Tree, first_word: np.ndarray, last_bit: np.ndarray) -> int:
    """Find where each node's mask starts and how long it is. Return the words that all need."""
    for i in range(len(tree.levels)):  # a node's levels are in order, so its last one counts
        last_bit[unsigned(tree.levels[i]["node"])] = i64(tree.levels[i]["level"]) + 2
    n_words = 0
    for node in range(len(last_bit)):
        first_word[node] = n_words
        n_words += (i64(last_bit[node]) >> 6) + 1
    first_word[len(last_bit)] = n_words
    return n_words


@inlined
def _fill_masks(tree: Tree, first_word: np.ndarray, words: np.ndarray) -> None:
    """At first every level goes the way of a missing value. Then those that differ are flipped."""
    for node in range(len(tree.feature)):
        missing_branch = i64(tree.missing_branch[node])
        # Minus one sets every bit. A threshold needs only the first, for a missing value.
        word = -missing_branch if np.isnan(tree.threshold[node]) else missing_branch
        place = first_word[node]
        while place < first_word[node + 1]:
            words[unsigned(place)] = word
            place += 1
    for i in range(len(tree.levels)):
        record = tree.levels[i]
        node = unsigned(record["node"])
        bit = i64(record["level"]) + 1
        differs = i64(record["branch"] != tree.missing_branch[node])
        words[unsigned(first_word[node] + (bit >> 6))] ^= differs << (bit & 63)
