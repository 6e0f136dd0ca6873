"""Choose the test at a node of an ID3 or C4.5 tree. treeshelf.splits.multiway is the plain twin."""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import as_pointers, inlined, routine
from treeshelf.kernels.multiway.builder import (
    BY_LEVEL,
    MultiwayBuilder,
    load_ordered_keys,
    top_visit,
)
from treeshelf.kernels.multiway.constants import GUARD_MARGIN, MOST_SIDE_CASES, SIDE_SHARE
from treeshelf.kernels.multiway.cuts import (
    NO_CUT,
    CutSearch,
    best_cut,
    list_cuts,
    load_merged_rows,
    load_rows,
    score_cut,
    sum_blocks,
)
from treeshelf.kernels.multiway.sorted_lists import (
    SortedLists,
    mark_rows,
    pack_in_order,
    unmark_rows,
)
from treeshelf.kernels.split.categorical import Levels, count_levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.criteria import x_log_x
from treeshelf.kernels.split.node import load_keys, reset_best
from treeshelf.kernels.split.numeric import search_cuts
from treeshelf.kernels.split.sampling import draw_feature, level_order_seed
from treeshelf.kernels.split.workspace import (
    COUNT,
    MAX_BINS,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)
from treeshelf.tolerances import C45_SLACK, TIE

RULES = record_type(
    is_c45=np.bool_,
    max_depth=np.int64,
    min_split_rows=np.int64,
    min_split_weight=np.float64,
    min_leaf_weight=np.float64,
    min_gain=np.float64,
    min_decrease=np.float64,  # gain times the node's weight
    n_classes=np.int64,  # that have weight
    has_missing=np.bool_,  # anywhere in the table
    is_unweighted=np.bool_,  # every row of the sample starts with a weight of 1
)
FEATURE_SPLIT = record_type(
    gain=np.float64,  # the information gain, in bits
    score=np.float64,  # the same for ID3, and the gain ratio for C4.5
    feature=np.int64,
    cut=np.int64,
)


class SplitSelection(NamedTuple):
    rules: Record
    sampling: Record
    features: np.ndarray  # those that this tree may use
    is_averaged: np.ndarray  # by feature: whether it counts towards C4.5's average gain
    is_used: np.ndarray  # by feature: a node above has a branch for each of its levels
    splits: np.ndarray  # a FEATURE_SPLIT for each feature that has a valid one
    sorted_lists: SortedLists
    cut_search: CutSearch


@inlined
def select_split(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    selection: SplitSelection,
    builder: MultiwayBuilder,
) -> int:
    """The index in `selection.splits` of the loaded node's best test, or -1."""
    rules = selection.rules
    sampling = selection.sampling
    search = as_pointers(selection.cut_search)
    visit = top_visit(builder)
    rows = builder.rows[visit.start : visit.stop]
    total = work.node_stats[WEIGHT]
    slack = C45_SLACK if rules.is_c45 else TIE
    work.node.tolerance = slack * total
    n_splits = 0
    n_averaged = 0
    sum_of_gains = 0.0
    top_gain = 0.0
    mark_rows(selection.sorted_lists, rows)
    for n_drawn in range(len(selection.features)):
        if n_drawn >= sampling.max_features and sum_of_gains > slack:
            break
        feature = draw_feature(sampling, selection.features, n_drawn)
        if selection.is_used[unsigned(feature)]:
            continue
        split = selection.splits[unsigned(n_splits)]
        split.feature = feature
        n_levels = columns.n_levels[unsigned(feature)]
        order_seed = level_order_seed(columns, sampling, feature)
        if n_levels and not order_seed:
            load_keys(work, columns.ranks, feature, rows)
            is_valid = _split_by_level(work, levels, rules, n_levels, split)
        elif not (rules.is_c45 or rules.has_missing):
            load_ordered_keys(work, columns.ranks, feature, rows, order_seed)
            is_valid = _split_unsorted(work, rules, top_gain, split)
        else:
            n_known = _load_in_order(columns, work, selection, builder, feature, order_seed)
            is_valid = _split_sorted(work, search, rules, n_known, top_gain, split)
        if is_valid:
            n_splits += 1
            top_gain = max(top_gain, split.gain)
            if selection.is_averaged[unsigned(feature)]:
                sum_of_gains += split.gain
                n_averaged += 1
    unmark_rows(selection.sorted_lists, rows)
    if n_averaged == 0:
        return -1

    min_gain = sum_of_gains / n_averaged - GUARD_MARGIN if rules.is_c45 else rules.min_gain - TIE
    winner = -1
    best_score = 0.0
    for i in range(n_splits):
        split = selection.splits[i]
        if split.gain >= min_gain and split.score > best_score + slack:
            winner = i
            best_score = split.score
    if winner >= 0 and (selection.splits[winner].gain + TIE) * total < rules.min_decrease:
        return -1
    return winner


@inlined
def _set_score(
    work: SplitWorkspace, rules: Record, split: Record, decrease: float, branch_terms: float
) -> None:
    """`branch_terms` sums W_v log W_v over the branches, and the rows that lack the feature."""
    total = work.node_stats[WEIGHT]
    split.gain = decrease / total
    split.score = split.gain
    if rules.is_c45:
        split.score = decrease / (x_log_x(work, total) - branch_terms)


@routine
def _split_by_level(
    work: SplitWorkspace, levels: Levels, rules: Record, n_levels: int, split: Record
) -> bool:
    """Score a branch for each level. Return whether two of them are large enough."""
    stats = levels.stats
    min_rows = work.settings.min_leaf_rows
    n_present = count_levels(work, levels, n_levels)
    n_large = 0
    for j in range(n_present):
        has_rows = min_rows == 1 or stats[j, COUNT] >= min_rows
        n_large += has_rows and stats[j, WEIGHT] >= rules.min_leaf_weight
    if n_large < 2:
        return False

    known = 0.0
    branch_terms = 0.0
    for j in range(n_present):
        known += stats[j, WEIGHT]
        branch_terms += x_log_x(work, stats[j, WEIGHT])
    decrease = 0.0
    for k in range(unsigned(SUMS), unsigned(work.node.n_stats)):
        class_weight = 0.0
        for j in range(n_present):
            class_weight += stats[j, k]
            decrease += x_log_x(work, stats[j, k])
        decrease -= x_log_x(work, class_weight)
    decrease += x_log_x(work, known) - branch_terms
    split.cut = BY_LEVEL
    _set_score(work, rules, split, decrease, branch_terms + x_log_x(work, work.missing[WEIGHT]))
    return True


@inlined
def _split_unsorted(work: SplitWorkspace, rules: Record, top_gain: float, split: Record) -> bool:
    """Score ID3's best cut of the loaded keys. Return whether one gains more than `top_gain`.

    With no rows to share and no cuts to count, CART's search is the quicker, as it hardly sorts.
    """
    work.settings.min_leaf_weight = rules.min_leaf_weight
    reset_best(work, top_gain * work.node_stats[WEIGHT])
    search_cuts(work, i64(0))
    split.cut = work.best.cut
    _set_score(work, rules, split, work.best.gain, 0.0)
    return work.best.feature >= 0


@inlined
def _load_in_order(
    columns: Columns,
    work: SplitWorkspace,
    selection: SplitSelection,
    builder: MultiwayBuilder,
    feature: int,
    order_seed: int,
) -> int:
    """Give the cut search the rows that have the feature, and return their number."""
    search = as_pointers(selection.cut_search)
    visit = top_visit(builder)
    rows = builder.rows[visit.start : visit.stop]
    n_keys = columns.n_keys[unsigned(feature)]
    has_few_keys = not order_seed and n_keys < MAX_BINS and n_keys * work.node.n_stats <= len(rows)
    if has_few_keys and work.settings.min_leaf_rows == 1:  # merged rows cannot be counted
        load_keys(work, columns.ranks, feature, rows)
        return load_merged_rows(work, search, n_keys)
    column = columns.ranks[unsigned(feature)]
    n_known = pack_in_order(builder, work, selection.sorted_lists, column, feature, order_seed)
    load_rows(work, search, n_known)
    return n_known


@inlined
def _split_sorted(
    work: SplitWorkspace,
    search: CutSearch,
    rules: Record,
    n_known: int,
    top_gain: float,
    split: Record,
) -> bool:
    """Score the best cut of the loaded rows. Return whether there is one that counts.

    C4.5 averages every gain that pays its penalty. ID3 needs only one that beats `top_gain`.
    """
    if n_known < 2 or work.packed_keys[0] >> 32 == work.packed_keys[n_known - 1] >> 32:
        return False
    sum_blocks(work, search, n_known)
    total = work.node_stats[WEIGHT]
    known = search.known.weight
    min_side = rules.min_leaf_weight
    if rules.is_c45:
        side = min(SIDE_SHARE * known / rules.n_classes, MOST_SIDE_CASES)
        min_side = max(min_side, side - C45_SLACK)
    n_cuts = list_cuts(work, search, min_side)
    if n_cuts == 0:
        return False

    penalty = math.log2(n_cuts) if rules.is_c45 else 0.0
    cut = best_cut(work, search, n_cuts, penalty if rules.is_c45 else top_gain * total)
    if cut == NO_CUT:
        return False
    split.cut = work.packed_keys[cut - 1] >> 32
    decrease = score_cut(work, search, cut, i64(0)) - penalty
    left = search.left_weight[0]
    branch_terms = x_log_x(work, left) + x_log_x(work, known - left)
    _set_score(work, rules, split, decrease, branch_terms + x_log_x(work, max(total - known, 0.0)))
    return True
