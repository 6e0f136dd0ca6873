"""Drive the kernels that grow, and prune, the multiway trees of ID3 and C4.5."""

import heapq
from collections.abc import Callable
from functools import partial

import numpy as np

from treeshelf.growing.grower import Grower, doubled, with_log_table
from treeshelf.growing.params import MultiwayParams
from treeshelf.growing.ranked_table import MAX_ROWS, RankedTable
from treeshelf.kernels.dtypes import new_record
from treeshelf.kernels.multiway.assemble import assemble, count_nodes
from treeshelf.kernels.multiway.builder import COUNTS, MULTIWAY_NODE, NEW, VISIT, MultiwayBuilder
from treeshelf.kernels.multiway.c45_prune import PRUNING, prune_branches
from treeshelf.kernels.multiway.cuts import new_cut_search
from treeshelf.kernels.multiway.error_bound import normal_deviate
from treeshelf.kernels.multiway.grow import Sample, grow_branches
from treeshelf.kernels.multiway.selection import FEATURE_SPLIT, RULES, SplitSelection
from treeshelf.kernels.multiway.sorted_lists import new_sorted_lists
from treeshelf.kernels.split.categorical import new_levels
from treeshelf.kernels.split.sampling import SAMPLING
from treeshelf.kernels.split.workspace import ENTROPY, MISSING, new_workspace
from treeshelf.splits.multiway import is_averaged
from treeshelf.tolerances import C45_SLACK, TIE
from treeshelf.tree import LEVEL, SURROGATE, Tree

# Empty branches could outnumber the rows many times over. If a tree would have more than
# SPARE_BRANCHES of them, plus one for each row, only columns of FEW_LEVELS keep theirs.
FEW_LEVELS = 32
SPARE_BRANCHES = 10_000


def as_cases(weights: np.ndarray) -> np.ndarray:
    """The weights as C4.5 reads them: as numbers of cases, but at least one a row on average.

    Lighter weights, such as those that add up to 1, say only how the rows compare.

    Examples
    --------
    >>> as_cases(np.array([0.25, 0, 0.75])), as_cases(np.array([1.0, 0, 3]))
    (array([0.5, 0. , 1.5]), array([1., 0., 3.]))
    """
    mean = weights.sum() / np.count_nonzero(weights)
    return weights / mean if mean < 1 - TIE else weights


class MultiwayGrower(Grower):
    """The table must have been ranked with ``keep_distinct=True``."""

    params: MultiwayParams

    def __init__(self, table: RankedTable, params: MultiwayParams) -> None:
        super().__init__(table, params)
        columns = table.columns
        n_features, n_rows = columns.ranks.shape
        n_levels = int(columns.n_levels.max())
        if len(columns.distinct_start) <= n_features:
            raise ValueError("A multiway tree needs rank_table(..., keep_distinct=True).")
        if params.confidence is not None and columns.is_shuffled.any():
            raise ValueError("A tree that cuts levels along a random order cannot be pruned.")
        self.work = new_workspace(n_rows, table.n_classes, n_levels)
        self.levels = new_levels(n_levels, self.work)
        self.sorted_lists = new_sorted_lists(n_features, n_rows)
        self.cut_search = new_cut_search(n_rows, table.n_classes)
        self.rules = new_record(RULES)
        self.sampling = new_record(SAMPLING)
        self.splits = np.empty(n_features, FEATURE_SPLIT)
        self.has_value = np.empty(len(columns.distinct), bool)
        max_branches = max(min(n_levels, n_rows), 2)
        n_nodes = 2 * max_branches + 1024  # to begin with
        self.builder = MultiwayBuilder(
            counts=new_record(COUNTS),
            stack=np.empty(3 * n_rows + 8, VISIT),
            rows=np.empty(n_rows, np.uint32),
            weights=np.empty(n_rows),
            target=table.target,
            has_missing=columns.ranks.max(axis=1) == MISSING,
            nodes=np.empty(n_nodes, MULTIWAY_NODE),
            class_weights=np.empty((n_nodes, table.n_classes)),
            shared_weights=np.empty(table.n_classes),
            listed_levels=np.empty(2 * max_branches, np.int64),
        )
        self.builder.counts.max_branches = max_branches
        self._apply_params()

    def _apply_params(self) -> None:
        params = self.params
        is_c45 = params.algorithm == "c45"
        min_split = max(params.min_samples_split, 2 * params.min_samples_leaf)
        rules = self.rules
        rules.is_c45 = is_c45
        rules.has_missing = self.builder.has_missing.any()
        rules.max_depth = min(params.max_depth or MAX_ROWS, MAX_ROWS)
        rules.min_gain = params.min_gain
        rules.min_split_rows = 2 if is_c45 else min(min_split, MAX_ROWS)
        rules.min_split_weight = min_split - C45_SLACK

        settings = self.work.settings
        settings.criterion = ENTROPY
        settings.learns_missing = False
        settings.min_leaf_rows = 1 if is_c45 else min(params.min_samples_leaf, MAX_ROWS)

        self.sampling.shuffles = params.max_features is not None
        self.sampling.max_features = params.max_features or len(self.splits)

    def weight_unit(self, heaviest: float) -> float:
        """To C4.5, a weight of 1 is one case."""
        return 1.0 if self.params.algorithm == "c45" else super().weight_unit(heaviest)

    def _grow_batch(
        self, weights: np.ndarray, seeds: np.ndarray, features: np.ndarray
    ) -> list[Tree]:
        """The weights of a C4.5 tree come back as cases."""
        bags = map(as_cases, weights) if self.params.algorithm == "c45" else weights
        return [tree.read_only() for tree in map(self._grow, bags, seeds, features)]

    def _grow(self, weights: np.ndarray, seed: int, features: np.ndarray) -> Tree:
        params = self.params
        columns = self.table.columns
        n_features = len(self.splits)
        if not self.rules["has_missing"]:  # a row that lacks a value is shared in fractions
            self.work = with_log_table(self.work, weights)
        self.sampling["seed"] = seed
        self.sampling["n_draws"] = 0
        self.builder.counts["n_nodes"] = 1
        self.builder.counts["n_listed"] = 0
        self.sorted_lists.n_lists[:] = 0
        selection = SplitSelection(
            rules=self.rules,
            sampling=self.sampling,
            features=features,
            is_averaged=self._apply_weights(weights, features),
            is_used=np.zeros(n_features, bool),
            splits=self.splits,
            sorted_lists=self.sorted_lists,
            cut_search=self.cut_search,
        )
        sample = Sample(
            weights=weights,
            has_value=self.has_value,
            is_indexed=np.zeros(n_features, bool),
            shared_parts=np.empty(self.table.n_classes),
        )
        grow = partial(grow_branches, columns, self.work, self.levels, selection, sample)
        self._traverse(grow, weights)
        if params.confidence is not None:
            pruning = new_record(PRUNING)
            pruning["confidence"] = params.confidence
            pruning["z"] = normal_deviate(params.confidence)
            pruning["subtree_raising"] = params.subtree_raising
            self._traverse(partial(prune_branches, columns, self.work, pruning), weights)
        tree = self._assemble()
        return best_first(tree, params.max_leaf_nodes) if params.max_leaf_nodes else tree

    def _apply_weights(self, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Set the rules that depend on the weights, and return which features are averaged."""
        params = self.params
        columns = self.table.columns
        class_weights = np.bincount(self.table.target.astype(np.intp), weights)
        total = class_weights.sum()
        averaged = np.ones(len(columns.n_levels), bool)
        min_leaf_weight = params.min_weight_fraction_leaf * total * (1 - TIE)
        if params.algorithm == "c45":
            min_leaf_weight = max(min_leaf_weight, params.min_samples_leaf - C45_SLACK)
            n_branches = np.where(columns.is_shuffled, 0, columns.n_levels)
            averaged[features] = is_averaged(n_branches[features], total)
        self.rules["min_leaf_weight"] = min_leaf_weight
        self.rules["is_unweighted"] = ((weights == 0) | (weights == 1)).all()
        self.rules["n_classes"] = np.count_nonzero(class_weights)
        self.rules["min_decrease"] = params.min_impurity_decrease * total
        return averaged

    def _traverse(self, kernel: Callable[[MultiwayBuilder], bool], weights: np.ndarray) -> None:
        """Run a kernel over the whole tree from its root, making room whenever it pauses."""
        builder = self.builder
        rows = np.flatnonzero(weights)
        builder.rows[: len(rows)] = rows
        builder.weights[:] = weights
        builder.stack[:1] = 0
        builder.stack["stop"][0] = len(rows)
        builder.stack["stage"][0] = NEW
        counts = builder.counts
        counts["n_visits"] = 1
        while not kernel(builder):
            if counts["n_nodes"] + counts["max_branches"] > len(builder.nodes):
                builder = builder._replace(
                    nodes=doubled(builder.nodes), class_weights=doubled(builder.class_weights)
                )
            if counts["n_listed"] + counts["max_branches"] > len(builder.listed_levels):
                builder = builder._replace(listed_levels=doubled(builder.listed_levels))
        self.builder = builder

    def _assemble(self) -> Tree:
        nodes = self.builder.nodes
        n_levels = self.table.columns.n_levels
        queue = np.empty(self.builder.counts["n_nodes"], np.int64)
        n_nodes, n_records, n_empty, n_wide_empty = count_nodes(nodes, n_levels, FEW_LEVELS, queue)
        keeps_all = n_empty + n_wide_empty <= SPARE_BRANCHES + nodes["n_rows"][0]
        if keeps_all:
            n_empty += n_wide_empty
        levels = np.empty(n_records + n_empty, LEVEL)
        tree = Tree.blank(n_nodes + n_empty, self.table.n_classes, levels, np.empty(0, SURROGATE))
        assemble(self.builder, n_levels, MISSING if keeps_all else FEW_LEVELS, tree)
        return tree


def best_first(tree: Tree, max_leaves: int) -> Tree:
    """Keep the splits that remove most entropy, passing over any that would exceed the limit."""
    cost = tree.weight / tree.weight[0] * tree.impurity
    removed = np.round(cost - np.bincount(tree.parents()[1:], cost[1:], tree.n_nodes), 12)
    cut = np.ones(tree.n_nodes, bool)
    queue = [(0.0, 0)]
    n_leaves = 1
    while queue:
        _, node = heapq.heappop(queue)
        children = tree.children(node)
        if children and n_leaves + len(children) - 1 <= max_leaves:
            cut[node] = False
            n_leaves += len(children) - 1
            for child in children:
                heapq.heappush(queue, (-removed[child], child))
    return tree.pruned(cut)
