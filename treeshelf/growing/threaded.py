"""Grow one large CART tree on several threads, with the same result as on one.

The subtrees of two nodes share no rows, so they can grow at the same time. Large nodes are
split a level at a time until there are enough subtrees to go round. Then each grows whole, and
all are joined with the node numbers that depth-first growth would have given them.
"""

from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

import numpy as np
from joblib import effective_n_jobs

from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import RankedTable
from treeshelf.kernels.cart.batch import Batch
from treeshelf.kernels.lanes import LANES, lane_sum, padded
from treeshelf.parallel.threads import run_all
from treeshelf.tree import LEAF

MIN_ROWS = 10_000  # a smaller tree is done before threads could help
SUBTREES_PER_THREAD = 3  # at least, so that the threads finish at about the same time


@dataclass
class Subtree:
    """A part of the tree, whose nodes are numbered from its own root."""

    start: int  # in the tree's list of rows
    n_rows: int
    depth: int
    nodes: np.ndarray = field(init=False)
    levels: np.ndarray = field(init=False)
    surrogates: np.ndarray = field(init=False)
    children: list["Subtree"] = field(default_factory=list)  # if only its root was split
    root_id: int = 0  # in the whole tree
    offset: int = 0  # which turns the numbers of its other nodes into the whole tree's


def cart_grower(
    table: RankedTable, params: GrowthParams, case_weights: np.ndarray, n_jobs: int | None
) -> CARTGrower:
    """A grower that uses threads, if that would help and would change nothing."""
    # With these, what happens at a node depends on the nodes that came before it.
    is_sequential = params.max_features or params.random_cuts or params.max_leaf_nodes
    if is_sequential or len(case_weights) < MIN_ROWS or effective_n_jobs(n_jobs) == 1:
        return CARTGrower(table, params, case_weights)
    return ThreadedGrower(table, params, case_weights, effective_n_jobs(n_jobs))


class ThreadedGrower(CARTGrower):
    def __init__(
        self, table: RankedTable, params: GrowthParams, case_weights: np.ndarray, n_threads: int
    ) -> None:
        super().__init__(table, params, case_weights)
        self.n_threads = n_threads
        self.subtree_nodes = np.empty_like(self.builder.nodes)  # two places for each row
        self.idle_workers: SimpleQueue[CARTGrower] = SimpleQueue()
        for _ in range(n_threads):
            self.idle_workers.put(CARTGrower(table, params, case_weights))

    def _build(self, batch: Batch) -> None:
        (weights,) = batch.weights
        rows = np.flatnonzero(weights)
        self.builder.rows[: len(rows)] = rows
        self.limits.tree_weight = _total_in_lanes(weights[rows])
        grow = partial(self._grow_subtree, batch)
        max_rows = len(rows) // (SUBTREES_PER_THREAD * self.n_threads)

        root = Subtree(start=0, n_rows=len(rows), depth=0)
        large = [root]
        small = []
        while large:
            run_all(partial(grow, only_root=True), _largest_first(large), self.n_threads)
            children = [child for subtree in large for child in subtree.children]
            large = [child for child in children if child.n_rows > max_rows]
            small += [child for child in children if child.n_rows <= max_rows]
        run_all(partial(grow, only_root=False), _largest_first(small), self.n_threads)
        self._join(root)

    def _grow_subtree(self, batch: Batch, subtree: Subtree, only_root: bool) -> None:
        start = subtree.start
        stop = start + subtree.n_rows
        max_depth = self.limits.max_depth - subtree.depth
        worker = self.idle_workers.get()
        try:
            self._share_settings(worker)
            worker.limits.max_depth = min(max_depth, 1) if only_root else max_depth
            worker.builder = worker.builder._replace(
                rows=self.builder.rows[start:stop], nodes=self.subtree_nodes[2 * start : 2 * stop]
            )
            worker._build(batch)
            built = worker.builder
            subtree.nodes = built.nodes[: built.counts.n_nodes]
            subtree.levels = built.levels[: built.counts.n_levels].copy()
            subtree.surrogates = built.surrogates[: built.counts.n_surrogates].copy()
        finally:
            self.idle_workers.put(worker)
        if only_root:
            for child in subtree.nodes[1:]:
                child_start = start + int(child["start"])
                subtree.children.append(
                    Subtree(child_start, int(child["n_rows"]), subtree.depth + 1)
                )
            subtree.nodes = subtree.nodes[:1].copy()  # its children's subtrees will take the place

    def _share_settings(self, worker: CARTGrower) -> None:
        """Pass on what depends on the weights of the whole tree."""
        limits = self.limits
        worker.limits.is_subtree = True
        worker.limits.tree_weight = limits.tree_weight
        worker.limits.min_split_cost = limits.min_split_cost
        worker.work.settings.min_leaf_weight = limits.min_leaf_share * limits.tree_weight
        worker.work.settings.has_log_table = self.work.settings.has_log_table
        worker.work = worker.work._replace(x_log_x=self.work.x_log_x)

    def _join(self, root: Subtree) -> None:
        """Put all the subtrees in the builder, as one tree."""
        subtrees = []
        n_nodes = 1
        stack = [root]
        while stack:  # the right child comes first, as in the kernel
            subtree = stack.pop()
            subtrees.append(subtree)
            subtree.offset = n_nodes - 1
            for branch, child in enumerate(subtree.children):
                child.root_id = n_nodes + branch
            n_nodes += len(subtree.children) + len(subtree.nodes) - 1
            stack += subtree.children
        run_all(self._copy_nodes, _largest_first(subtrees), self.n_threads)
        levels = _in_node_order([subtree.levels for subtree in subtrees])
        surrogates = _in_node_order([subtree.surrogates for subtree in subtrees])
        self.builder = self.builder._replace(levels=levels, surrogates=surrogates)
        self.builder.counts.n_nodes = n_nodes
        self.builder.counts.n_levels = len(levels)
        self.builder.counts.n_surrogates = len(surrogates)

    def _copy_nodes(self, subtree: Subtree) -> None:
        nodes = subtree.nodes
        offset = subtree.offset
        nodes["start"] += subtree.start
        nodes["first_child"] += np.where(nodes["first_child"] == LEAF, 0, offset)
        self.builder.nodes[subtree.root_id] = nodes[0]
        self.builder.nodes[offset + 1 : offset + len(nodes)] = nodes[1:]
        for records in (subtree.levels, subtree.surrogates):
            own_ids = records["node"]
            records["node"] = np.where(own_ids == 0, subtree.root_id, own_ids + offset)


def _total_in_lanes(weights: np.ndarray) -> float:
    """The total, added in the order that the kernel uses for a node's rows."""
    filled = np.pad(weights, (0, padded(len(weights)) - len(weights)))
    return lane_sum(filled.reshape(-1, LANES).cumsum(axis=0)[-1])


def _largest_first(subtrees: list[Subtree]) -> list[Subtree]:
    return sorted(subtrees, key=lambda subtree: -subtree.n_rows)


def _in_node_order(parts: list[np.ndarray]) -> np.ndarray:
    records = np.concatenate(parts)
    return records.take(np.argsort(records["node"], kind="stable"))
