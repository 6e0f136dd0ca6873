"""Where rows go in fitted trees, and what they find there."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import csr_array, issparse

from treeshelf.class_choice import first_best
from treeshelf.kernels.predict.keys import make_keys, sparse_keys
from treeshelf.kernels.predict.packing import pack
from treeshelf.kernels.predict.steps import PackedTrees
from treeshelf.kernels.predict.traverse import add_outputs, find_stops, list_shares, new_scratch
from treeshelf.kernels.predict.walk import NO_ROWS, make_cells, walk
from treeshelf.parallel.threads import run_all
from treeshelf.table.sparse import SparseValues, read_sparse
from treeshelf.tree import SHARED, Tree

BLOCK_ROWS = 2048  # more for large trees, and fewer for wide tables
FEW_CELLS = 2**16  # a block of this size stays in the cache beside a small model
MAX_CELLS = 2**20


class Router:
    """Sends encoded rows down some trees, which it packs on first use."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = tuple(tree.read_only() for tree in trees)

    def __reduce__(self) -> tuple[Any, ...]:
        return Router, (self.trees,)

    @cached_property
    def packed(self) -> PackedTrees:
        return pack(self.trees)

    @cached_property
    def _most_leaves(self) -> int:
        """The most leaves among which one tree can share a row."""
        return max(tree.n_nodes for tree in self.trees) if len(self.packed.details) else 1

    @cached_property
    def narrowed(self) -> tuple["Router", np.ndarray]:
        """A router for a table of only the features that the trees use, and those features.

        Sparse rows are made dense a block at a time, and most of their columns need not be.
        """
        features = np.unique(np.concatenate([[0], *(tree.features_used() for tree in self.trees)]))
        return Router([tree.on_features(features) for tree in self.trees]), features

    def _ready_for(self, values: Any) -> tuple["Router", Any]:
        if not isinstance(values, SparseValues):
            return self, values
        router, features = self.narrowed
        return router, values.take_columns(features)

    def mean_output(
        self, values: np.ndarray, votes: bool = False, n_jobs: int | None = None
    ) -> np.ndarray:
        """The trees' mean class shares, votes or target, of shape (rows, outputs)."""
        totals = self.total_output(values, votes, n_jobs)
        if len(self.trees) > 1:
            totals /= len(self.trees)
        return totals

    def total_output(
        self, values: np.ndarray, votes: bool = False, n_jobs: int | None = None
    ) -> np.ndarray:
        """The same, summed over the trees and not averaged."""
        router, values = self._ready_for(values)
        packed = router.packed
        n_outputs = self.trees[0].value.shape[1]
        totals = np.zeros((len(values), n_outputs))

        def add(rows: slice) -> None:
            scratch = new_scratch(n_outputs, router._most_leaves)
            for first, keys in router._keys(values, rows):
                add_outputs(packed, keys, votes, scratch, totals[first:])

        run_all(add, router._blocks(values, n_jobs), n_jobs)
        return totals

    def leaves(self, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """The leaf that takes most of each row in each tree, of shape (rows, trees)."""
        router, values = self._ready_for(values)
        packed = router.packed
        stops = np.empty((len(self.trees), len(values)), np.int64)

        def find(rows: slice) -> None:
            scratch = new_scratch(1, 1)
            for first, keys in router._keys(values, rows):
                find_stops(packed, keys, scratch, stops, first)

        run_all(find, router._blocks(values, n_jobs), n_jobs)
        if len(packed.details):
            for tree, nodes in zip(router.trees, stops, strict=True):
                is_shared = tree.n_children[nodes] > 0
                if is_shared.any():
                    nodes[is_shared] = _first_largest(leaf_shares(tree, values[is_shared]))
        return stops.T

    def _keys(self, values: Any, rows: slice) -> Iterable[tuple[int, np.ndarray]]:
        """The keys of a block, in one or more parts, each with the place of its first row."""
        if isinstance(values, SparseValues):
            return ((rows.start + first, keys) for first, keys in sparse_keys(values.matrix[rows]))
        return [(rows.start, make_keys(values[rows], self.packed.n_levels))]

    def _blocks(self, values: np.ndarray, n_jobs: int | None) -> list[slice]:
        """Blocks of rows, each of which goes down every tree.

        Each block fetches all the trees from memory again, so large trees want large blocks.
        """
        n_rows, n_features = values.shape
        if n_rows == 1:
            return [slice(0, 1)]
        n_steps = len(self.packed.steps)
        size = BLOCK_ROWS
        if n_rows > BLOCK_ROWS and len(self.trees) > 1:
            rows_per_thread = -(-n_rows // effective_n_jobs(n_jobs))
            steps_per_tree = n_steps // len(self.trees)
            size = max(min(steps_per_tree, rows_per_thread), BLOCK_ROWS)
        most_cells = min(max(2 * n_steps, FEW_CELLS), MAX_CELLS)  # a step is as big as two cells
        if not isinstance(values, SparseValues):
            size = max(min(size, most_cells // n_features), 1)
        return [slice(start, start + size) for start in range(0, n_rows, size)]


def leaves(tree: Tree, values: np.ndarray) -> np.ndarray:
    """The leaf that takes most of each row, in a tree that is to be used once."""
    nodes = _walk_unpacked(tree, values)
    return Router([tree]).leaves(values)[:, 0] if nodes is None else nodes


def apply_to_numbers(tree: Tree, X: Any) -> np.ndarray:
    """`leaves`, for a user's array or sparse matrix, which no schema has checked."""
    values: Any = read_sparse(X) if issparse(X) else np.asarray(X, np.float64)
    if len(tree.levels):
        raise ValueError("This tree tests categories, so use the model's own apply.")
    n_needed = tree.features_used().max(initial=0) + 1
    if values.ndim != 2 or values.shape[1] < n_needed:
        raise ValueError(f"X must have rows of {n_needed} features or more, not {values.shape}.")
    return leaves(tree, values)


def tree_output(tree: Tree, values: np.ndarray, votes: bool = False) -> np.ndarray:
    """`Router.mean_output`, for a tree that is to be used once."""
    nodes = _walk_unpacked(tree, values)
    if nodes is None:
        return Router([tree]).mean_output(values, votes)
    outputs = tree.value.take(nodes, axis=0)
    return np.eye(outputs.shape[1])[first_best(outputs)] if votes else outputs


def _walk_unpacked(tree: Tree, values: np.ndarray) -> np.ndarray | None:
    """Each row's leaf, or None where packing the tree would pay or is needed."""
    if isinstance(values, SparseValues) or len(values) > BLOCK_ROWS + tree.n_nodes:
        return None
    nodes = np.empty(len(values), np.int32)
    is_done = walk(tree.read_only(), make_cells(values), nodes, NO_ROWS, NO_ROWS)
    return nodes.astype(np.int64) if is_done else None


def leaf_shares(tree: Tree, values: np.ndarray) -> csr_array:
    """The share of each row that ends in each leaf, of shape (rows, nodes)."""
    n_rows = len(values)
    shape = (n_rows, tree.n_nodes)
    if not (tree.missing_branch == SHARED).any():
        return csr_array((np.ones(n_rows), leaves(tree, values), np.arange(n_rows + 1)), shape)

    router = Router([tree])
    room = 2 * len(router.packed.steps) + 4 * BLOCK_ROWS
    ends = np.empty(BLOCK_ROWS, np.int64)
    nodes = np.empty(room, np.int64)
    shares = np.empty(room)
    parts = []
    blocks = router._blocks(values, None)
    for _, keys in (part for rows in blocks for part in router._keys(values, rows)):
        while len(keys):
            n_done = list_shares(router.packed, keys, ends, nodes, shares)
            n_listed = ends[n_done - 1]
            counts = np.diff(ends[:n_done], prepend=0)
            parts.append((shares[:n_listed].copy(), nodes[:n_listed].copy(), counts))
            keys = keys[n_done:]
    shares, nodes, counts = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((shares, nodes, np.append(0, np.cumsum(counts))), shape).sorted_indices()


def node_shares(tree: Tree, values: np.ndarray) -> csr_array:
    """The share of each row that passes through each node, of shape (rows, nodes)."""
    in_leaves = leaf_shares(tree, values)
    is_reached = np.bincount(in_leaves.indices, minlength=tree.n_nodes) > 0
    on_path = _paths_to(tree, is_reached)
    if in_leaves.nnz == len(values):  # no row is shared
        return on_path[in_leaves.indices]
    return (in_leaves @ on_path).sorted_indices()


def _paths_to(tree: Tree, is_wanted: np.ndarray) -> csr_array:
    """A row for each node: if it is wanted, ones on its path from the root."""
    starts = np.append(0, np.cumsum(np.where(is_wanted, tree.depths() + 1, 0)))
    paths = np.empty(starts[-1], np.intp)
    parents = tree.parents()
    nodes = np.flatnonzero(is_wanted)
    places = starts[1:][is_wanted] - 1
    while len(nodes):  # climb from all of them together, filling each path from its end
        paths[places] = nodes
        has_parent = nodes > 0
        nodes = parents[nodes[has_parent]]
        places = places[has_parent] - 1
    return csr_array((np.ones(len(paths)), paths, starts), (tree.n_nodes, tree.n_nodes))


def _first_largest(shares: csr_array) -> np.ndarray:
    """The first column of greatest share in each row. (SciPy's argmax varies in its shape.)"""
    starts = shares.indptr[:-1]
    largest = np.repeat(np.maximum.reduceat(shares.data, starts), np.diff(shares.indptr))
    candidates = np.where(shares.data == largest, shares.indices, shares.shape[1])
    return np.minimum.reduceat(candidates, starts)
