"""Drive the kernels that grow a boosted model's trees."""

from dataclasses import replace

import numpy as np

from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import RankedTable, power_of_two_below
from treeshelf.kernels.boosting.grow import POOL_STATE, Growth, grow_newton
from treeshelf.kernels.boosting.histograms import N_STATS, Bins, HistogramPool
from treeshelf.kernels.boosting.rows import SCALES, add_steps, describe_nodes, load_derivatives
from treeshelf.kernels.dtypes import aligned_empty, new_record
from treeshelf.kernels.split.workspace import MAX_BINS
from treeshelf.routing import Router
from treeshelf.tree import Tree

POOL_BYTES = 2**27
MIN_LEAF_HESSIAN = 1e-3  # as a share of an average row's, in the first round
MIN_LEAF_SHARE = 1e-9  # of the root's Hessian: a sum found by subtraction is no more exact


class NewtonGrower(CARTGrower):
    """Grows least-squares trees on the targets -g/h with the weights h, under an L2 penalty.

    `bins` come from `bin_columns(table.columns)`. The first round's `gradients` and `hessians`,
    and the `weights`, set the units in which the kernels work.

    Attributes
    ----------
    leaf_of_row : array of shape (n_rows,)
        Where each row that had weight ended in the last tree.
    """

    def __init__(
        self,
        table: RankedTable,
        bins: Bins,
        params: GrowthParams,
        l2: float,
        gradients: np.ndarray,
        hessians: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        hessian_unit = power_of_two_below(hessians.mean() or 1.0)
        weight_unit = power_of_two_below(weights.mean())
        gradient_unit = power_of_two_below(np.abs(gradients).max() or 1.0)
        table = replace(table, target_unit=gradient_unit / hessian_unit, n_classes=0)
        super().__init__(table, params)
        self.limits["max_tiny_rows"] = 0  # so that the nodes keep their numbers
        self.scales = new_record(SCALES)
        self.scales["gradient"] = 1 / gradient_unit
        self.scales["hessian"] = 1 / hessian_unit
        self.scales["weight"] = 1 / weight_unit
        self.work.settings["l2"] = min(l2 / hessian_unit / weight_unit, 1e100)
        average_row = hessians.mean() / hessian_unit * (weights.mean() / weight_unit)
        self.min_leaf_hessian = MIN_LEAF_HESSIAN * average_row

        n_features, n_rows = table.columns.ranks.shape
        self.work = self.work._replace(keys=np.empty(max(len(self.work.keys), MAX_BINS), np.uint32))
        self.bins = bins
        most_leaves = min(params.max_leaf_nodes or n_rows, n_rows // params.min_samples_leaf)
        self.pool = _new_pool(len(self.bins.is_wide), n_features, most_leaves, n_rows)
        self.leaf_of_row = np.zeros(n_rows, np.uint32)

    def newton_tree(
        self, gradients: np.ndarray, hessians: np.ndarray, weights: np.ndarray, seed: int
    ) -> Tree:
        """A tree on the rows of positive weight, whose values are the steps -G / (H + λ)."""
        columns = self.table.columns
        work = self.work
        lightest, total = load_derivatives(
            gradients, hessians, weights, self.scales, work, self.builder
        )
        self.pool.state["lightest_row"] = lightest
        least = max(self.min_leaf_hessian, MIN_LEAF_SHARE * total)
        work.settings["min_leaf_weight"] = least + work.settings["l2"]
        self.sampling["seed"] = seed
        self.sampling["n_draws"] = 0
        sampler = self.sampler._replace(features=np.arange(len(columns.ranks)))
        while not grow_newton(
            Growth(columns, self.bins, self.limits, sampler, self.pool, self.levels, self.builder),
            work,
        ):
            self._make_room()

        sums = np.zeros(4 * self.builder.counts["n_nodes"])
        describe_nodes(weights, self.scales, work, self.builder, sums, self.leaf_of_row)
        return self._finish(self.batch)[0]

    def add_to_scores(self, tree: Tree, scores: np.ndarray) -> None:
        """Add the last tree grown, whose values may have been changed, to its rows' scores."""
        if tree.n_rows[0] < len(scores):
            scores += Router([tree]).total_output(self.table.values)[:, 0]
        else:
            add_steps(scores, tree.value[:, 0].copy(), self.leaf_of_row)


def _new_pool(n_bins: int, n_features: int, most_leaves: int, n_rows: int) -> HistogramPool:
    size = n_bins * N_STATS
    n_slots = max(min(most_leaves, POOL_BYTES // (8 * size)), 2)
    return HistogramPool(
        histograms=aligned_empty(n_slots * size).reshape(n_slots, size),
        bounds=np.empty((n_slots, n_features)),
        node_in=np.empty(n_slots, np.int32),
        slot_of=np.empty(2 * n_rows, np.int32),
        state=new_record(POOL_STATE),
    )
