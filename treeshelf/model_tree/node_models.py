"""Fit a linear model to the rows of every node of a tree (chapter 13)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeshelf.model_tree.least_squares import Lines, count_independent, fit_lines
from treeshelf.tree import Tree

BATCH_CELLS = 2**18
SIZES_PER_DOUBLING = 2  # nodes this near in size are fitted together


class GrownTree(NamedTuple):
    tree: Tree
    rows: np.ndarray  # those that it was grown on, leaf by leaf from the left


def fit_nodes(grown: Sequence[GrownTree], table: np.ndarray, weights: np.ndarray) -> list[Lines]:
    """A linear model for every node of each tree. Several trees share the overhead of a batch.

    `table` holds the rows' terms and, in its last column, their target.
    """
    order = np.concatenate([rows for _, rows in grown])
    offsets = np.cumsum([0, *(len(rows) for _, rows in grown)])
    starts = np.concatenate([offsets[i] + _first_rows(tree) for i, (tree, _) in enumerate(grown)])
    n_rows = np.concatenate([tree.n_rows for tree, _ in grown])

    width = table.shape[1]
    n_choices = count_independent(table, weights)
    lines = Lines(
        centre=np.empty((len(n_rows), width)),
        variance=np.empty((len(n_rows), width)),
        slopes=np.empty((len(n_rows), width - 1)),
        error=np.empty(len(n_rows)),
    )
    for nodes in _batches(n_rows, width):
        # A node with fewer rows than the largest repeats its last row, with a weight of 0.
        sizes = n_rows[nodes, None]
        places = np.arange(sizes.max())
        rows = order[starts[nodes, None] + np.minimum(places, sizes - 1)]
        row_weights = np.where(places < sizes, weights[rows], 0.0)
        fitted = fit_lines(table[rows], row_weights, n_choices)
        for field, batch_field in zip(lines, fitted, strict=True):
            field[nodes] = batch_field
    ends = np.cumsum([0, *(tree.n_nodes for tree, _ in grown)])
    return [lines.take(slice(start, stop)) for start, stop in pairwise(ends)]


def _first_rows(tree: Tree) -> np.ndarray:
    """Where each node's rows start, once the rows are in the order of their leaves."""
    left = tree.first_child[~tree.is_leaf]
    rows_before = np.zeros(tree.n_nodes, np.intp)  # within the parent
    rows_before[left + 1] = tree.n_rows[left]
    return tree.sum_from_root(rows_before)


def _batches(n_rows: np.ndarray, width: int) -> list[np.ndarray]:
    """Groups of nodes of about the same size, each small enough for the cache."""
    size_classes = np.ceil(np.log2(n_rows) * SIZES_PER_DOUBLING)
    batches = []
    for size_class in np.unique(size_classes):
        nodes = np.flatnonzero(size_classes == size_class)
        cells_per_node = width * max(int(n_rows[nodes].max()), width)
        nodes_per_batch = max(BATCH_CELLS // cells_per_node, 1)
        batches += np.split(nodes, range(nodes_per_batch, len(nodes), nodes_per_batch))
    return batches
