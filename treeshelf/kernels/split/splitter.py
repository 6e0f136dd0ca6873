"""Choose a node's split among its features."""

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.split.categorical import (
    Levels,
    count_levels,
    search_levels,
)
from treeshelf.kernels.split.columns import Columns, is_unordered, locate_keys
from treeshelf.kernels.split.criteria import class_cost
from treeshelf.kernels.split.lanewise.cuts import search_in_lanes, suits_lanes
from treeshelf.kernels.split.lanewise.levels import level_groups, list_ordered_levels, order_levels
from treeshelf.kernels.split.lanewise.sums import Groups
from treeshelf.kernels.split.many_levels import SUBSET, search_many_levels
from treeshelf.kernels.split.node import gather_keys, key_range, reset_best
from treeshelf.kernels.split.numeric import search_cuts, search_range
from treeshelf.kernels.split.partition import mark_cut
from treeshelf.kernels.split.sampling import (
    FeatureSampler,
    needs_more_features,
    next_feature,
    next_uniform,
    restore_order,
)
from treeshelf.kernels.split.sparse import SparseColumns, load_sparse_node, search_sparse
from treeshelf.kernels.split.workspace import ERROR, GINI, MISSING, NO_GAIN, SplitWorkspace


@inlined
def best_is_subset(columns: Columns, best: Record) -> bool:
    """Whether the best split is listed in `Levels`. Otherwise it is a cut of the keys."""
    return is_unordered(columns, best.feature) | (best.cut == SUBSET)


@inlined
def choose_split(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    rows: np.ndarray,
    start: int,
    sparse: SparseColumns | None,
) -> None:
    """Leave the best split of the loaded node in `work.best`.

    The node's `rows` begin at `start` in the tree's list of rows.
    """
    if sparse is not None:
        load_sparse_node(sparse, rows, sampler.sampling.max_features)
    criterion = work.settings.criterion
    while True:
        _try_features(columns, work, levels, sampler, rows, start, sparse)
        if work.settings.criterion != ERROR or work.best.gain > work.node.tolerance:
            break
        # No split lowers the error rate, so all of them tie. Gini breaks the tie.
        work.settings.criterion = GINI
        work.node.cost = class_cost(work, work.node_stats)
        reset_best(work, NO_GAIN)
    if work.settings.criterion != criterion:
        work.settings.criterion = criterion
        work.best.gain = 0.0


@inlined
def _try_features(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    rows: np.ndarray,
    start: int,
    sparse: SparseColumns | None,
) -> None:
    sampling = sampler.sampling
    constant_in = sampler.constant_in
    stop = start + len(rows)
    n_drawn = 0
    while n_drawn < len(sampler.features) and needs_more_features(
        sampling, n_drawn, work.best.gain, work.node.cost, work.node.tolerance
    ):
        feature = next_feature(sampler, n_drawn)
        n_drawn += 1
        if constant_in[unsigned(feature), 0] <= start and stop <= constant_in[unsigned(feature), 1]:
            continue
        if sparse is not None:
            varies = search_sparse(sparse, work, feature, rows)
        else:
            varies = _search_dense(columns, work, levels, sampling, feature, rows)
        if not varies:
            constant_in[unsigned(feature), 0] = start
            constant_in[unsigned(feature), 1] = stop
    restore_order(sampler.order, n_drawn)


@inlined
def _search_dense(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    sampling: Record,
    feature: int,
    rows: np.ndarray,
) -> bool:
    """Try the feature's splits. Return False if the node's rows are all alike in it."""
    varies = _search_keys(columns, work, levels, sampling, feature)
    if varies and len(rows) >= columns.min_subset_rows[unsigned(feature)]:
        codes = columns.ranks[unsigned(feature)]
        n_levels = columns.n_levels[unsigned(feature)]
        has_drawn_order = columns.drawn_index[unsigned(feature)] >= 0
        search_many_levels(work, levels, codes, feature, n_levels, has_drawn_order)
    return varies


@inlined
def _search_keys(
    columns: Columns, work: SplitWorkspace, levels: Levels, sampling: Record, feature: int
) -> bool:
    keys, index = locate_keys(columns, feature)
    low, high = gather_keys(work, keys[unsigned(index)])
    if low == high and not sampling.random_cuts:
        return False
    n_keys = columns.n_keys[unsigned(feature)]
    has_order = not is_unordered(columns, feature)
    if suits_lanes(work, min(high, n_keys) - low, has_order):
        _search_lanewise(work, levels, feature, low, high, n_keys, has_order)
    elif not has_order:
        n_present = count_levels(work, levels, n_keys)
        seed = 1 + i64(next_uniform(sampling) * 2**52) if sampling.random_cuts else 0
        return search_levels(work, levels, feature, n_present, seed)
    elif sampling.random_cuts:
        return _try_random_cut(columns, work, sampling, feature)
    elif high == MISSING:
        search_cuts(work, feature)
    else:
        search_range(work, feature, low, high, False)
    return True


@routine
def _try_random_cut(columns: Columns, work: SplitWorkspace, sampling: Record, feature: int) -> bool:
    cut, threshold = _draw_cut(columns, work, sampling, feature)
    varies = search_cuts(work, feature)
    if work.best.feature == feature:
        # Of the keys 0 and 1, a cut after 1 parts the known rows from the missing.
        work.best.cut = MISSING - 1 if work.best.cut == 1 else cut
        work.best.threshold = threshold
    return varies


@inlined
def _search_lanewise(
    work: SplitWorkspace,
    levels: Levels,
    feature: int,
    low: int,
    high: int,
    n_keys: int,
    has_order: bool,
) -> None:
    """Cut the node's rows by their keys or, if those have no order, its levels by their means."""
    groups = Groups(work.node.n_rows, work.keys, work.weight, work.amount)
    first_level = low
    last_level = min(high, n_keys - 1)
    if not has_order:
        has_missing = high == MISSING
        groups = level_groups(work, last_level + 1 - first_level + has_missing)
        n_keys = order_levels(work, levels, first_level, last_level + 1, groups.n)
        low = 0
        high = MISSING if has_missing else n_keys - 1
    search_in_lanes(work, groups, feature, low, high, n_keys)
    if not has_order and work.best.feature == feature:
        list_ordered_levels(work, levels, first_level, last_level + 1)


@inlined
def _draw_cut(
    columns: Columns, work: SplitWorkspace, sampling: Record, feature: int
) -> tuple[int, float]:
    """Draw a threshold uniformly over the node's values, and return its cut and itself.

    The keys become 0 below it and 1 above, which leaves the search only that cut to find.
    """
    low, high, _ = key_range(work)
    fraction = next_uniform(sampling)
    threshold = np.nan
    cut = low
    if low < high:
        values = columns.distinct[columns.distinct_start[feature] :]
        threshold = (1 - fraction) * values[low] + fraction * values[high]
        cut = last_at_most(values, threshold, low, high)
    mark_cut(work, work.node.n_rows, cut)
    return cut, threshold


@inlined
def last_at_most(values: np.ndarray, limit: float, low: int, high: int) -> int:
    """The last index from `low` up to `high` whose sorted value is at most `limit`, or `low`."""
    while high - low > 1:
        middle = (low + high) >> 1
        if values[middle] <= limit:
            low = middle
        else:
            high = middle
    return low
