"""Drive the kernels that grow CART's binary trees."""

import numpy as np

from treeshelf.growing import local_copy
from treeshelf.growing.arena import Arena
from treeshelf.growing.grower import Grower, doubled, in_units, with_log_table
from treeshelf.growing.many_levels import with_level_orders
from treeshelf.growing.monotonic import make_monotonic
from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import MAX_ROWS, RankedTable
from treeshelf.growing.sparse import place_sparse_thresholds, with_own_scratch
from treeshelf.kernels.cart.builder import (
    BINARY_NODE,
    COUNTS,
    TreeBuilder,
    finish,
    place_thresholds,
    thresholds_between,
)
from treeshelf.kernels.cart.grow import LIMITS, grow
from treeshelf.kernels.cart.queue import QUEUED_NODE
from treeshelf.kernels.cart.surrogates import SURROGATE_SPLIT, new_surrogate_search
from treeshelf.kernels.dtypes import new_record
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

MIN_ARENA_NODES = 1000  # a smaller tree takes longer to cut from an arena than it saves
CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "error": ERROR,
    "squared_error": SQUARED_ERROR,
}


class CARTGrower(Grower):
    """Surrogates are ranked on `case_weights`, which are free of priors and losses."""

    def __init__(
        self, table: RankedTable, params: GrowthParams, case_weights: np.ndarray | None = None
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
            weights = in_units(weights, self.weight_unit(weights))
            is_eligible = directions == 0  # a surrogate obeys no direction
            self.surrogates = new_surrogate_search(
                columns, weights, params.max_surrogates, is_eligible
            )
        self.sampling = new_record(SAMPLING)
        self.constant_in = np.zeros((n_features, 2), np.int64)
        self.limits = new_record(LIMITS)
        spare_records = 2 * int(columns.n_levels.sum() + n_features)
        self.limits.spare_records = spare_records
        self.builder = TreeBuilder(
            counts=new_record(COUNTS),
            rows=np.empty(n_rows + 1, np.uint32),
            nodes=np.empty(2 * n_rows, BINARY_NODE),
            queue=np.empty(n_rows + 1, QUEUED_NODE),
            levels=np.empty(4 * spare_records + 4096, LEVEL),
            surrogates=np.empty(4 * spare_records, SURROGATE_SPLIT),
            branch_of_level=np.full(n_levels + 1, UNDECIDED, np.uint32),
        )
        self.arena: Arena | None = None  # until a tree is done: one alone is not worth a block
        self._apply_params()
        self.max_copied_rows = local_copy.max_copied_rows(columns.ranks, self.sampling.max_features)
        if params.max_leaf_nodes or self.surrogates:  # a subtree must grow in one go, on its keys
            self.max_copied_rows = 0

    def _apply_params(self) -> None:
        params = self.params
        settings = self.work.settings
        settings.criterion = CRITERIA[params.criterion]
        settings.min_leaf_rows = min(params.min_samples_leaf, MAX_ROWS)
        settings.learns_missing = self.surrogates is None
        settings.uses_lanes = self._may_use_lanes()
        settings.splits_pairs = settings.uses_lanes and self.columns.min_subset_rows.min() > 2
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

    def _may_use_lanes(self) -> bool:
        """That search tries every cut of one order of the keys, and nothing else."""
        params = self.params
        if params.one_vs_rest and self.table.columns.n_levels.any():
            return False
        return not (params.random_cuts or params.directions or self.surrogates)

    def rows_by_leaf(self) -> np.ndarray:
        """The rows of the last tree grown, leaf by leaf from the left."""
        return self.builder.rows[: self.builder.nodes["n_rows"][0]].copy()

    def _grow(self, weights: np.ndarray, seed: int, features: np.ndarray) -> Tree:
        table = self.table
        if self.params.criterion == "entropy":
            self.work = with_log_table(self.work, weights)
        if self.params.min_split_impurity:
            least = self.params.min_split_impurity / table.target_unit**2
            self.limits.min_split_cost = least * weights.sum()
        if len(self.columns.drawn_keys):
            self._draw_level_orders(weights, seed)
        self._build(weights, seed, features)
        tree = self._finish(weights)
        return make_monotonic(tree, self.params.directions) if self.params.directions else tree

    def _draw_level_orders(self, weights: np.ndarray, seed: int) -> None:
        columns = self.columns
        draw_level_orders(
            columns.ranks,
            columns.n_levels,
            columns.drawn_index,
            weights,
            self.table.target,
            self.table.n_classes,
            int(seed),
            columns.drawn_keys,
        )

    def _build(self, weights: np.ndarray, seed: int, features: np.ndarray) -> None:
        """Run the kernel until the builder holds the whole tree."""
        columns = self.columns
        target = self.table.target
        counts = self.builder.counts
        self.sampling["seed"] = seed
        counts["n_nodes"] = 0
        sampler = FeatureSampler(self.sampling, features, self.constant_in)
        if self.max_copied_rows:
            self._set_stops(n_left_queued=0, with_copies=True)
        self._run(columns, weights, target, sampler)
        while self.max_copied_rows and counts["n_queued"]:
            self._set_stops(n_left_queued=counts["n_queued"] - 1, with_copies=False)
            self._run_on_copy(weights, sampler)
            self._set_stops(n_left_queued=0, with_copies=True)
            self._run(columns, weights, target, sampler)

    def _run_on_copy(self, weights: np.ndarray, sampler: FeatureSampler) -> None:
        """Grow the next node's subtree on a copy of its rows."""
        columns = self.columns
        with local_copy.renumbered_rows(self.builder) as rows:
            copied = columns._replace(
                ranks=columns.ranks.take(rows, axis=1),
                drawn_keys=columns.drawn_keys.take(rows, axis=1),
            )
            self._run(copied, weights[rows], self.table.target[rows], sampler)

    def _set_stops(self, n_left_queued: int, with_copies: bool) -> None:
        self.limits["n_left_queued"] = n_left_queued
        self.limits["min_copied_rows"] = local_copy.MIN_COPIED_ROWS
        self.limits["max_copied_rows"] = self.max_copied_rows if with_copies else 0

    def _run(
        self, columns: Columns, weights: np.ndarray, target: np.ndarray, sampler: FeatureSampler
    ) -> None:
        while not grow(
            columns,
            weights,
            target,
            self.limits,
            self.work,
            self.levels,
            sampler,
            self.builder,
            self.surrogates,
            self.sparse,
        ):
            self._make_room()

    def _make_room(self) -> None:
        counts = self.builder.counts
        needed = self.limits.spare_records
        if counts.n_levels + needed > len(self.builder.levels):
            self.builder = self.builder._replace(levels=doubled(self.builder.levels))
        if counts.n_surrogates + needed > len(self.builder.surrogates):
            self.builder = self.builder._replace(surrogates=doubled(self.builder.surrogates))

    def _finish(self, weights: np.ndarray) -> Tree:
        table = self.table
        builder = self.builder
        n_nodes, _, n_levels, n_surrogates = builder.counts.item()
        empty = self.arena.empty if self.arena and n_nodes >= MIN_ARENA_NODES else np.empty
        self.arena = self.arena or Arena()
        nodes = builder.nodes[:n_nodes]
        if isinstance(table.values, SparseValues):
            place_sparse_thresholds(nodes, table.values)
        else:
            place_thresholds(nodes, table.values, table.columns.n_levels)
        levels = empty(n_levels, LEVEL)
        levels.view(np.uint8)[:] = builder.levels[:n_levels].view(np.uint8)  # quicker than records
        surrogates = np.empty(n_surrogates, SURROGATE)
        if n_surrogates:
            self._fill_surrogates(surrogates)
            levels = levels[np.lexsort((levels["feature"], levels["node"]))]
        if self.params.max_leaf_nodes:  # drop the tests of nodes that were left in the queue
            is_split = nodes["first_child"] != LEAF
            levels = levels[is_split[levels["node"]]]
            surrogates = surrogates[is_split[surrogates["node"]]]
        tree = Tree.blank(n_nodes, max(table.n_classes, 1), levels, surrogates, empty)
        finish(nodes, builder.rows, weights, table.target, table.target_unit, table.n_classes, tree)
        return tree

    def _fill_surrogates(self, surrogates: np.ndarray) -> None:
        found = self.builder.surrogates[: len(surrogates)]
        for field in ("node", "feature", "low_branch", "agreement", "adjusted"):
            surrogates[field] = found[field]
        sides = self.table.values[[found["row_below"], found["row_above"]], found["feature"]]
        thresholds = thresholds_between(np.array(sides, dtype=np.float64, order="C"))
        is_category = self.table.columns.n_levels[found["feature"]] > 0
        surrogates["threshold"] = np.where(is_category, np.nan, thresholds)
