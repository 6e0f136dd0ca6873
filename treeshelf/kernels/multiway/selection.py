"""Choose the test at a node of an ID3 or C4.5 tree. treeshelf.splits.multiway is the plain twin."""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.multiway.builder import BY_LEVEL, load_ordered_keys
from treeshelf.kernels.multiway.constants import GUARD_MARGIN, MOST_SIDE_CASES, SIDE_SHARE
from treeshelf.kernels.split.categorical import Levels, count_levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.criteria import x_log_x
from treeshelf.kernels.split.node import reset_best
from treeshelf.kernels.split.numeric import search_cuts
from treeshelf.kernels.split.sampling import draw_feature, level_order_seed
from treeshelf.kernels.split.sorting import sort_packed
from treeshelf.kernels.split.workspace import COUNT, MISSING, POSITION, SUMS, WEIGHT, SplitWorkspace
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


@inlined
def select_split(
    columns: Columns,
    work: SplitWorkspace,
    levels: Levels,
    selection: SplitSelection,
    rows: np.ndarray,
) -> int:
    """The index in `selection.splits` of the loaded node's best test, or -1."""
    rules = selection.rules
    sampling = selection.sampling
    total = work.node_stats[WEIGHT]
    slack = C45_SLACK if rules.is_c45 else TIE
    work.node.tolerance = slack * total
    n_splits = 0
    n_averaged = 0
    sum_of_gains = 0.0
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
        load_ordered_keys(work, columns.ranks, feature, rows, order_seed)
        if n_levels and not order_seed:
            is_valid = _split_by_level(work, levels, rules, n_levels, split)
        else:
            is_valid = _split_by_cut(work, rules, split)
        if is_valid:
            n_splits += 1
            if selection.is_averaged[unsigned(feature)]:
                sum_of_gains += split.gain
                n_averaged += 1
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
def _split_by_cut(work: SplitWorkspace, rules: Record, split: Record) -> bool:
    """Score the best cut of the loaded keys. Return whether there is one."""
    work.settings.min_leaf_weight = rules.min_leaf_weight
    known = 0.0
    penalty = 0.0
    if rules.is_c45:
        known, penalty = _threshold_penalty(work, rules)
    # Starting from the penalty spares the search every bin that could not pay it.
    reset_best(work, penalty)
    if penalty < work.node.cost:
        search_cuts(work, i64(0))
    if work.best.feature >= 0:
        _score_cut(work, rules, split, known, penalty)
    return work.best.feature >= 0


@routine
def _threshold_penalty(work: SplitWorkspace, rules: Record) -> tuple[float, float]:
    """Set C4.5's least weight for a side. Return the known weight, and log2 of the cuts allowed."""
    packed = work.packed_keys
    n_known = 0
    known = 0.0
    for i in range(work.node.n_rows):
        is_known = work.keys[i] != MISSING
        packed[unsigned(n_known)] = i64(work.keys[i]) << 32 | i
        n_known += is_known
        known += work.weight[i] if is_known else 0.0
    side = min(SIDE_SHARE * known / rules.n_classes, MOST_SIDE_CASES)
    min_side = max(rules.min_leaf_weight, side - C45_SLACK)
    work.settings.min_leaf_weight = min_side
    if known < 2 * min_side:
        return known, math.inf

    sort_packed(packed, work.sort_buffer, n_known)
    n_cuts = 0
    left = 0.0
    for i in range(n_known - 1):
        left += work.weight[packed[i] & POSITION]
        keys_differ = packed[i] >> 32 != packed[i + 1] >> 32
        n_cuts += keys_differ & (min(left, known - left) >= min_side)
    return known, math.log2(n_cuts) if n_cuts else math.inf


@routine
def _score_cut(
    work: SplitWorkspace, rules: Record, split: Record, known: float, penalty: float
) -> None:
    branch_terms = 0.0
    if rules.is_c45:
        left = 0.0
        for i in range(work.node.n_rows):
            left += work.weight[i] if work.keys[i] <= work.best.cut else 0.0
        branch_terms = x_log_x(work, left) + x_log_x(work, known - left)
        branch_terms += x_log_x(work, work.node_stats[WEIGHT] - known)
    split.cut = work.best.cut
    _set_score(work, rules, split, work.best.gain - penalty, branch_terms)
