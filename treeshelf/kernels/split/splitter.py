"""Choose a node's split among its features."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.rng import mix, uniform
from treeshelf.kernels.split.categorical import (
    Levels,
    collect_levels,
    count_levels,
    search_levels,
)
from treeshelf.kernels.split.criteria import class_cost
from treeshelf.kernels.split.histogram import build_key_histogram, has_few_keys
from treeshelf.kernels.split.many_levels import SUBSET, search_many_levels
from treeshelf.kernels.split.node import key_range, load_keys, reset_best
from treeshelf.kernels.split.numeric import search_cuts, search_key_histogram
from treeshelf.kernels.split.sparse import SparseColumns, load_sparse_node, search_sparse
from treeshelf.kernels.split.workspace import ERROR, GINI, MISSING, NO_GAIN, SplitWorkspace

SAMPLING = record_type(
    seed=np.int64,
    n_draws=np.int64,  # taken from the seed's stream so far
    n_ready=np.int64,  # features that were drawn for this node by a search that gave up
    shuffles=np.bool_,  # each node tries the features in a random order
    max_features=np.int64,
    random_cuts=np.bool_,
)


class Columns(NamedTuple):
    """The training table, shared by every tree and thread."""

    ranks: np.ndarray  # uint32, (features, rows): the keys; of no rows if the table is sparse
    n_keys: np.ndarray  # by feature: its distinct values, or its levels
    n_levels: np.ndarray  # 0 for a feature that is cut by threshold
    is_shuffled: np.ndarray  # whether a multiway tree cuts the levels along a random order
    distinct: np.ndarray  # if they were kept: the value of each rank, feature after feature
    distinct_start: np.ndarray

    # For many levels. Each CART grower has its own (treeshelf.growing.many_levels).
    is_ordered: np.ndarray  # whether the levels are cut along one order, like a number's values
    min_subset_rows: np.ndarray  # from this size, a node tries their best subset too
    drawn_index: np.ndarray  # where the feature is in `drawn_keys`, or -1 if its codes are its keys
    drawn_keys: np.ndarray  # as `ranks`: each level's place in the order that the tree drew


@inlined
def locate_keys(columns: Columns, feature: int) -> tuple[np.ndarray, int]:
    """The array that holds the feature's keys for the tree in hand, and their index in it."""
    index = columns.drawn_index[unsigned(feature)]
    if index < 0:
        return columns.ranks, i64(feature)
    return columns.drawn_keys, index


@inlined
def is_unordered(columns: Columns, feature: int) -> bool:
    """Whether the feature is a category whose levels each node arranges afresh."""
    return (columns.n_levels[unsigned(feature)] > 0) & (not columns.is_ordered[unsigned(feature)])


@inlined
def best_is_subset(columns: Columns, best: Record) -> bool:
    """Whether the best split is listed in `Levels`. Otherwise it is a cut of the keys."""
    return is_unordered(columns, best.feature) | (best.cut == SUBSET)


def steps_to_grow(columns: Columns, weights: np.ndarray, *_: object) -> int:
    """Roughly: each level of a balanced tree reads the whole table."""
    return len(columns.ranks) * len(weights) * len(weights).bit_length()


class FeatureSampler(NamedTuple):
    sampling: Record
    features: np.ndarray  # those that this tree may use
    constant_in: np.ndarray  # by feature: a start and stop in the tree's rows where it is constant


@inlined
def draw_feature(sampling: Record, features: np.ndarray, n_drawn: int) -> int:
    """The next feature to try: one more step of a Fisher-Yates shuffle."""
    if sampling.shuffles and n_drawn >= sampling.n_ready:
        pick = unsigned(n_drawn + i64(_next_uniform(sampling) * (len(features) - n_drawn)))
        features[n_drawn], features[pick] = features[pick], features[n_drawn]
    return features[n_drawn]


@inlined
def _next_uniform(sampling: Record) -> float:
    sampling.n_draws += 1
    return uniform(sampling.seed, sampling.n_draws)


@inlined
def level_order_seed(columns: Columns, sampling: Record, feature: int) -> int:
    """The seed of the tree's random order for a feature's levels, or 0 if they need none."""
    return mix(sampling.seed + 1, feature) | 1 if columns.is_shuffled[unsigned(feature)] else 0


@inlined
def has_searched_enough(work: SplitWorkspace, sampling: Record, n_drawn: int) -> bool:
    """A node tries `max_features` features, or more if none of them gives a split."""
    is_perfect = work.best.gain >= work.node.cost - work.node.tolerance
    return is_perfect or (n_drawn >= sampling.max_features and work.best.gain > NO_GAIN)


@routine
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
    sampler.sampling.n_ready = 0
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
    for n_drawn in range(len(sampler.features)):
        if has_searched_enough(work, sampling, n_drawn):
            break
        feature = draw_feature(sampling, sampler.features, n_drawn)
        if constant_in[unsigned(feature), 0] <= start and stop <= constant_in[unsigned(feature), 1]:
            continue
        if sparse is not None:
            varies = search_sparse(sparse, work, feature, rows)
        else:
            varies = _search_dense(columns, work, levels, sampling, feature, rows)
        if not varies:
            constant_in[unsigned(feature), 0] = start
            constant_in[unsigned(feature), 1] = stop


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
    varies = _search_keys(columns, work, levels, sampling, feature, rows)
    if varies and len(rows) >= columns.min_subset_rows[unsigned(feature)]:
        codes = columns.ranks[unsigned(feature)]
        n_levels = columns.n_levels[unsigned(feature)]
        has_drawn_order = columns.drawn_index[unsigned(feature)] >= 0
        search_many_levels(work, levels, codes, rows, feature, n_levels, has_drawn_order)
    return varies


@inlined
def _search_keys(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    sampling: Record,
    feature: int,
    rows: np.ndarray,
) -> bool:
    keys, index = locate_keys(columns, feature)
    n_keys = columns.n_keys[unsigned(feature)]
    needs_keys = sampling.random_cuts or not has_few_keys(work.node, n_keys)
    if needs_keys:
        load_keys(work, keys, index, rows)
    else:
        build_key_histogram(work, keys[unsigned(index)], n_keys)
    if is_unordered(columns, feature):
        if needs_keys:
            n_present = count_levels(work, levels, n_keys)
        else:
            n_present = collect_levels(work, levels, n_keys, np.False_)
        seed = 1 + i64(_next_uniform(sampling) * 2**52) if sampling.random_cuts else 0
        return search_levels(work, levels, feature, n_present, seed, sampling.random_cuts)
    if not needs_keys:
        return search_key_histogram(work, feature, n_keys)
    cut = 0
    threshold = np.nan
    if sampling.random_cuts:
        cut, threshold = _draw_cut(columns, work, sampling, feature)
    varies = search_cuts(work, feature)
    if sampling.random_cuts and work.best.feature == feature:
        # Of the keys 0 and 1, a cut after 1 parts the known rows from the missing.
        work.best.cut = MISSING - 1 if work.best.cut == 1 else cut
        work.best.threshold = threshold
    return varies


@inlined
def _draw_cut(
    columns: Columns, work: SplitWorkspace, sampling: Record, feature: int
) -> tuple[int, float]:
    """Draw a threshold uniformly over the node's values, and return its cut and itself.

    The keys become 0 below it and 1 above, which leaves the search only that cut to find.
    """
    low, high, _ = key_range(work)
    fraction = _next_uniform(sampling)
    threshold = np.nan
    cut = low
    if low < high:
        values = columns.distinct[columns.distinct_start[feature] :]
        threshold = (1 - fraction) * values[low] + fraction * values[high]
        cut = last_at_most(values, threshold, low, high)
    for i in range(work.node.n_rows):
        work.keys[i] = MISSING if work.keys[i] == MISSING else i64(work.keys[i] > cut)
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
