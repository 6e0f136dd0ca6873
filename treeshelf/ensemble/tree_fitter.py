"""Grow a forest's trees. Each depends only on the table and its seed, not on where it grows."""

import threading
import time
from collections.abc import Callable
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from treeshelf.ensemble.bagging import Bags
from treeshelf.kernels.cart.grow import grow
from treeshelf.kernels.jit import repeated
from treeshelf.parallel.backends import run_on_backend
from treeshelf.parallel.progress import progress_bar
from treeshelf.tree import Tree

STEPS_PER_TASK = 200_000  # rows × features tried: enough to outweigh the cost of a task


class FittedTree(NamedTuple):
    tree: Tree
    rows: np.ndarray | None  # the bag's rows, leaf by leaf from the left, if they were asked for
    seconds: float


class TreeFitter:
    """All that is needed to grow any one of a forest's trees.

    Parameters
    ----------
    new_grower
        Makes a grower. Each thread keeps its own, for the sake of its scratch space.
    bags
    subspace : (features in the table, features for each tree), or None to give a tree all
    keeps_rows
        Whether to note which rows end in which leaf.
    """

    def __init__(
        self,
        new_grower: Callable[[], Any],
        bags: Bags,
        subspace: tuple[int, int] | None,
        keeps_rows: bool,
    ) -> None:
        self.new_grower = new_grower
        self.bags = bags
        self.subspace = subspace
        self.keeps_rows = keeps_rows
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeFitter, (self.new_grower, self.bags, self.subspace, self.keeps_rows)

    def grow(self, indices: range) -> list[FittedTree]:
        if not hasattr(self._local, "grower"):
            self._local.grower = self.new_grower()
        grower = self._local.grower
        # As Python, a tree at a time, so that the choice to compile can be made between them.
        size = grower.batch_size if grow.is_compiled else 1
        batches = _in_runs(indices, size)
        return [fitted for batch in batches for fitted in self._grow_batch(grower, batch)]

    def _grow_batch(self, grower: Any, indices: range) -> list[FittedTree]:
        start = time.perf_counter()
        seeds = [self.bags.tree_seed(index) for index in indices]
        features = None
        if self.subspace:
            generators = map(np.random.default_rng, seeds)
            features = [rng.choice(*self.subspace, replace=False) for rng in generators]
        trees = grower.grow_batch(self.bags.draw_many(indices), seeds, features)
        rows = [grower.rows_by_leaf(i) if self.keeps_rows else None for i in range(len(trees))]
        seconds = (time.perf_counter() - start) / len(trees)
        return list(map(FittedTree, trees, rows, repeat(seconds)))


def _in_runs(indices: range, size: int) -> list[range]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def grow_all(
    fitter: TreeFitter, indices: range, steps_per_tree: int, n_jobs: int | None, verbose: bool
) -> list[FittedTree]:
    """The forest's trees of these indices, in order."""
    trees_per_worker = len(indices) // effective_n_jobs(n_jobs)
    size = max(min(STEPS_PER_TASK // steps_per_tree, trees_per_worker), 1)
    tasks = _in_runs(indices, size)
    with progress_bar(len(indices), "tree", verbose) as advance, repeated(len(indices)):

        def report(grown: list[FittedTree]) -> list[FittedTree]:
            advance(len(grown))
            return grown

        return list(chain.from_iterable(run_on_backend(fitter.grow, tasks, n_jobs, report)))
