"""Drive the kernels that grow CART's binary trees."""

from itertools import pairwise, repeat

import numpy as np

from treeshelf.growing import local_copy
from treeshelf.growing.arena import Arena
from treeshelf.growing.grower import Grower, doubled, in_units, with_log_table
from treeshelf.growing.many_levels import with_level_orders
from treeshelf.growing.monotonic import make_monotonic
from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import MAX_ROWS, RankedTable
from treeshelf.growing.sparse import place_sparse_thresholds, with_own_scratch
from treeshelf.kernels.cart.batch import Batch, end_tree, new_batch
from treeshelf.kernels.cart.builder import BINARY_NODE, COUNTS, TreeBuilder, thresholds_between
from treeshelf.kernels.cart.finish import finish, place_thresholds
from treeshelf.kernels.cart.grow import LIMITS, grow
from treeshelf.kernels.cart.queue import QUEUED_NODE
from treeshelf.kernels.cart.surrogates import SURROGATE_SPLIT, new_surrogate_search
from treeshelf.kernels.cart.tiny.workspace import MAX_TINY_ROWS, new_tiny_nodes
from treeshelf.kernels.dtypes import new_record
from treeshelf.kernels.lanes import LANES
from treeshelf.kernels.level_order import draw_level_orders
from treeshelf.kernels.split.categorical import new_levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.partition import UNDECIDED
from treeshelf.kernels.split.sampling import SAMPLING, FeatureSampler
from treeshelf.kernels.split.workspace import (
    ENTROPY,
    ERROR,
    GINI,
    SQUARED_ERROR,
    new_workspace,
)
from treeshelf.table.sparse import SparseValues
from treeshelf.tree import LEAF, LEVEL, SURROGATE, Tree

BATCH_ROWS = 2**16  # of all its trees; a larger batch would not stay in the processor's cache
MIN_ARENA_NODES = 1000  # a smaller tree takes longer to cut from an arena than it saves
CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "error": ERROR,
    "squared_error": SQUARED_ERROR,
}


class CARTGrower(Grower):
    """Surrogates are ranked on `case_weights`, which are free of priors and losses.

    There is room for a batch of `n_trees`, if they are small enough.
    """

    def __init__(
        self,
        table: RankedTable,
        params: GrowthParams,
        case_weights: np.ndarray | None = None,
        n_trees: int = 1,
    ) -> None:
        super().__init__(table, params)
        self.columns = columns = with_level_orders(table.columns, params)
        n_rows, n_features = table.values.shape
        n_levels = int(columns.n_levels.max())
        self.work = new_workspace(n_rows, table.n_classes, n_levels)
        self.levels = new_levels(n_levels, self.work)
        directions = np.array(params.directions or [0] * n_features, np.int64)
        self.work = self.work._replace(directions=directions)
        self.sparse = None if table.sparse is None else with_own_scratch(table.sparse)
        self.surrogates = None
        if params.max_surrogates is not None:
            weights = np.ones(n_rows) if case_weights is None else case_weights
            weights = in_units(weights, self.weight_unit(weights.max()))
            is_eligible = directions == 0  # a surrogate obeys no direction
            self.surrogates = new_surrogate_search(
                columns, weights, params.max_surrogates, is_eligible
            )
        self.sampling = new_record(SAMPLING)
        self.constant_in = np.zeros((n_features, 2), np.int64)
        self.sampler = FeatureSampler(
            self.sampling, np.arange(n_features), np.arange(n_features), self.constant_in
        )
        self.limits = new_record(LIMITS)
        spare_records = 2 * int(columns.n_levels.sum() + n_features) + LANES * MAX_TINY_ROWS
        self.limits.spare_records = spare_records
        self._apply_params()
        self.tiny = new_tiny_nodes(n_features if self.limits.max_tiny_rows else 0)
        self.max_copied_rows = local_copy.max_copied_rows(columns.ranks, self.sampling.max_features)
        if params.max_leaf_nodes or self.surrogates:  # a subtree must grow in one go, on its keys
            self.max_copied_rows = 0
        self.batch_size = min(n_trees, self._largest_batch())
        n_drawn = int(np.count_nonzero(columns.drawn_index >= 0))
        self.batch = new_batch(self.batch_size, n_drawn, columns.ranks.shape[1])
        self.builder = TreeBuilder(
            counts=new_record(COUNTS),
            rows=np.empty(self.batch_size * n_rows + 1, np.uint32),
            nodes=np.empty(self.batch_size * 2 * n_rows, BINARY_NODE),
            queue=np.empty(n_rows + 1, QUEUED_NODE),
            levels=np.empty(4 * spare_records + 4096, LEVEL),
            surrogates=np.empty(4 * spare_records, SURROGATE_SPLIT),
            branch_of_level=np.full(n_levels + 1, UNDECIDED, np.uint32),
        )
        self.arena: Arena | None = None  # until a tree is done: one alone is not worth a block

    def _largest_batch(self) -> int:
        """Trees share a call only if no step in Python sets anything for each of them."""
        params = self.params
        depends_on_total = params.criterion == "entropy" or params.min_split_impurity
        if depends_on_total or self.surrogates or self.max_copied_rows:
            return 1
        return max(BATCH_ROWS // max(self.table.values.shape), 1)

    def _apply_params(self) -> None:
        params = self.params
        settings = self.work.settings
        settings.criterion = CRITERIA[params.criterion]
        settings.min_leaf_rows = min(params.min_samples_leaf, MAX_ROWS)
        settings.learns_missing = self.surrogates is None
        settings.uses_lanes = self._may_use_lanes()
        settings.is_monotonic = params.directions is not None
        settings.one_vs_rest = params.one_vs_rest
        settings.max_exhaustive_levels = params.max_exhaustive_levels

        self.sampling.shuffles = params.max_features is not None
        self.sampling.random_cuts = params.random_cuts
        self.sampling.max_features = params.max_features or len(self.constant_in)

        limits = self.limits
        min_split_rows = max(params.min_samples_split, 2 * params.min_samples_leaf)
        limits.min_split_rows = min(min_split_rows, MAX_ROWS)
        limits.max_depth = MAX_ROWS if params.max_depth is None else min(params.max_depth, MAX_ROWS)
        limits.max_leaves = min(params.max_leaf_nodes or 0, MAX_ROWS)
        limits.min_decrease = params.min_impurity_decrease / self.table.target_unit**2
        limits.min_leaf_share = params.min_weight_fraction_leaf
        limits.max_tiny_rows = MAX_TINY_ROWS if self._may_queue_tiny_nodes() else 0

    def _may_queue_tiny_nodes(self) -> bool:
        """`kernels.cart.tiny` serves a tree in which every tiny node splits if it can."""
        limits = self.limits
        has_limits = limits.min_split_rows > 2 or limits.max_leaves or limits.min_leaf_share
        needs_gain = limits.min_decrease or self.params.min_split_impurity
        tries_subsets = self.columns.min_subset_rows.min() <= MAX_TINY_ROWS
        if has_limits or needs_gain or tries_subsets or self.sparse:
            return False
        return self._may_use_lanes() and self.params.criterion in ("gini", "squared_error")

    def _may_use_lanes(self) -> bool:
        """`kernels.split.lanewise` tries every cut of one order of the keys, and nothing else."""
        params = self.params
        if params.one_vs_rest and self.table.columns.n_levels.any():
            return False
        return not (params.random_cuts or params.directions or self.surrogates)

    def rows_by_leaf(self, tree: int = 0) -> np.ndarray:
        """The rows of a tree of the last batch, leaf by leaf from the left."""
        row_start = self.batch.row_start
        return self.builder.rows[row_start[tree] : row_start[tree + 1]].copy()

    def _grow_batch(
        self, weights: np.ndarray, seeds: np.ndarray, features: np.ndarray
    ) -> list[Tree]:
        params = self.params
        if params.criterion == "entropy":
            self.work = with_log_table(self.work, weights[0])
        if params.min_split_impurity:
            least = params.min_split_impurity / self.table.target_unit**2
            self.limits.min_split_cost = least * weights[0].sum()
        batch = self.batch._replace(weights=weights, seeds=seeds, features=features)
        if batch.drawn_keys.size:
            self._draw_level_orders(batch)
        self._build(batch)
        trees = self._finish(batch)
        if params.directions:
            return [make_monotonic(tree, params.directions) for tree in trees]
        return trees

    def _draw_level_orders(self, batch: Batch) -> None:
        columns = self.columns
        for tree, seed in enumerate(batch.seeds.tolist()):
            draw_level_orders(
                columns.ranks,
                columns.n_levels,
                columns.drawn_index,
                batch.weights[tree],
                self.table.target,
                self.table.n_classes,
                seed,
                batch.drawn_keys[tree],
            )

    def _build(self, batch: Batch) -> None:
        """Run the kernel until the builder holds all the trees."""
        columns = self.columns
        target = self.table.target
        counts = self.builder.counts
        counts["tree"] = 0
        counts["n_nodes"] = 0
        if self.max_copied_rows:
            self._set_stops(n_left_queued=0, with_copies=True)
        self._run(columns, batch, target)
        while self.max_copied_rows and counts["n_queued"]:
            self._set_stops(n_left_queued=counts["n_queued"] - 1, with_copies=False)
            self._run_on_copy(batch)
            self._set_stops(n_left_queued=0, with_copies=True)
            self._run(columns, batch, target)

    def _run_on_copy(self, batch: Batch) -> None:
        """Grow the next node's subtree on a copy of its rows."""
        with local_copy.renumbered_rows(self.builder) as rows:
            columns = self.columns._replace(ranks=self.columns.ranks.take(rows, axis=1))
            copied = batch._replace(
                weights=batch.weights.take(rows, axis=1),
                drawn_keys=batch.drawn_keys.take(rows, axis=2),
            )
            self._run(columns, copied, self.table.target[rows])

    def _set_stops(self, n_left_queued: int, with_copies: bool) -> None:
        self.limits["n_left_queued"] = n_left_queued
        self.limits["min_copied_rows"] = local_copy.MIN_COPIED_ROWS
        self.limits["max_copied_rows"] = self.max_copied_rows if with_copies else 0

    def _run(self, columns: Columns, batch: Batch, target: np.ndarray) -> None:
        while not grow(
            columns,
            batch,
            target,
            self.limits,
            self.work,
            self.levels,
            self.sampler,
            self.builder,
            self.tiny,
            self.surrogates,
            self.sparse,
        ):
            self._make_room()

    def _make_room(self) -> None:
        counts = self.builder.counts
        needed = self.limits.spare_records
        n_levels = self.batch.level_start[counts.tree] + counts.n_levels
        if n_levels + needed > len(self.builder.levels):
            self.builder = self.builder._replace(levels=doubled(self.builder.levels))
        if counts.n_surrogates + needed > len(self.builder.surrogates):
            self.builder = self.builder._replace(surrogates=doubled(self.builder.surrogates))

    def _finish(self, batch: Batch) -> list[Tree]:
        """The builder's trees, as read-only views of one set of arrays."""
        table = self.table
        builder = self.builder
        n_trees = len(batch.seeds)
        last, n_nodes, _, n_levels, n_surrogates = builder.counts.item()
        end_tree(builder, batch, last, n_nodes, n_levels)
        node_starts = batch.node_start[: n_trees + 1].tolist()
        level_starts = batch.level_start[: n_trees + 1].tolist()
        n_nodes = node_starts[-1]
        is_large = n_nodes >= MIN_ARENA_NODES * n_trees
        empty = self.arena.empty if self.arena and is_large else np.empty
        self.arena = self.arena or Arena()
        nodes = builder.nodes[:n_nodes]
        if isinstance(table.values, SparseValues):
            place_sparse_thresholds(nodes, table.values)
        else:
            place_thresholds(nodes, table.values, table.columns.n_levels)
        levels = empty(level_starts[-1], LEVEL)
        surrogates = np.empty(n_surrogates, SURROGATE)
        joined = Tree.blank(n_nodes, max(table.n_classes, 1), levels, surrogates, empty)
        renumbers = bool(self.limits["max_tiny_rows"])
        finish(builder, batch, table.target, table.target_unit, table.n_classes, renumbers, joined)
        if n_surrogates:
            self._fill_surrogates(surrogates)
            levels[:] = levels[np.lexsort((levels["feature"], levels["node"]))]
        trees = _split_up(joined.read_only(), node_starts, level_starts)
        return list(map(_without_unmade_splits, trees)) if self.params.max_leaf_nodes else trees

    def _fill_surrogates(self, surrogates: np.ndarray) -> None:
        found = self.builder.surrogates[: len(surrogates)]
        for field in ("node", "feature", "low_branch", "agreement", "adjusted"):
            surrogates[field] = found[field]
        sides = self.table.values[[found["row_below"], found["row_above"]], found["feature"]]
        thresholds = thresholds_between(np.array(sides, dtype=np.float64, order="C"))
        is_category = self.table.columns.n_levels[found["feature"]] > 0
        surrogates["threshold"] = np.where(is_category, np.nan, thresholds)


def _split_up(joined: Tree, node_starts: list[int], level_starts: list[int]) -> list[Tree]:
    """The trees that lie end to end in `joined`. If it has surrogates, there is only one."""
    nodes = [slice(start, stop) for start, stop in pairwise(node_starts)]
    levels = [joined.levels[start:stop] for start, stop in pairwise(level_starts)]
    per_node = [map(field.__getitem__, nodes) for field in joined[:-2]]
    return list(map(Tree, *per_node, levels, repeat(joined.surrogates)))


def _without_unmade_splits(tree: Tree) -> Tree:
    """Drop the tests of the nodes that a limit on the leaves left in the queue."""
    is_split = tree.first_child != LEAF
    levels = tree.levels[is_split[tree.levels["node"]]]
    surrogates = tree.surrogates[is_split[tree.surrogates["node"]]]
    return tree._replace(levels=levels, surrogates=surrogates).read_only()
