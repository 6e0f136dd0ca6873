"""Find the splits on other features that best agree with a node's own, and use them.

A surrogate is itself a split: the one with the least error when the target is the branch
that the node's own test gives. So the ordinary search finds it.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.cart.builder import TreeBuilder, record_levels
from treeshelf.kernels.dtypes import i64, record_type
from treeshelf.kernels.jit import as_pointers, inlined, routine
from treeshelf.kernels.split.categorical import Levels, count_levels, new_levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS, held_out_agreement
from treeshelf.kernels.split.node import load_keys, load_node, reset_best
from treeshelf.kernels.split.numeric import search_cuts
from treeshelf.kernels.split.partition import UNDECIDED, mark_cut, rows_beside_cut
from treeshelf.kernels.split.workspace import (
    ERROR,
    MISSING,
    NO_GAIN,
    SUMS,
    WEIGHT,
    SplitWorkspace,
    new_workspace,
)
from treeshelf.tolerances import TIE

SURROGATE_SPLIT = record_type(
    agreement=np.float64,
    adjusted=np.float64,
    node=np.int32,
    feature=np.int32,
    low_branch=np.int32,
    row_below=np.int32,
    row_above=np.int32,
)


class SurrogateSearch(NamedTuple):
    """Scratch space for the search for surrogates."""

    max_surrogates: int
    is_eligible: np.ndarray  # by feature
    weights: np.ndarray  # by row; priors and losses play no part in agreement
    branch: np.ndarray  # by row: the target, which is the branch under the node's own test
    known: np.ndarray  # the node's rows that have its own feature
    agreeing: np.ndarray  # by feature: the weight that its best surrogate sends the right way
    branch_of_level: np.ndarray  # UNDECIDED between uses
    workspace: SplitWorkspace
    levels: Levels


def new_surrogate_search(
    columns: Columns, weights: np.ndarray, max_surrogates: int, is_eligible: np.ndarray
) -> SurrogateSearch:
    n_features, n_rows = columns.ranks.shape
    n_levels = int(columns.n_levels.max())
    workspace = new_workspace(n_rows, 2, n_levels)
    workspace.settings.criterion = ERROR
    workspace.settings.min_leaf_rows = 2
    return SurrogateSearch(
        max_surrogates=min(max_surrogates, n_features - 1),
        is_eligible=is_eligible & (max_surrogates > 0),
        weights=weights,
        branch=np.empty(n_rows),
        known=np.empty(n_rows, np.uint32),
        agreeing=np.empty(n_features),
        branch_of_level=np.full(n_levels, UNDECIDED, np.uint32),
        workspace=workspace,
        levels=new_levels(n_levels, workspace),
    )


@routine
def add_surrogates(
    columns: Columns,
    search: SurrogateSearch,
    builder: TreeBuilder,
    node_id: int,
    rows: np.ndarray,
    branches: np.ndarray,
) -> int:
    """Record the node's surrogates, and let them settle the UNDECIDED among the rows' `branches`.

    Return the branch for rows that are still undecided: the one with more known weight.
    """
    work = as_pointers(search.workspace)
    n_known = 0
    for i in range(len(rows)):
        search.branch[rows[i]] = branches[i]
        search.known[n_known] = rows[i]
        n_known += branches[i] != UNDECIDED
    known = search.known[:n_known]
    load_node(work, known, search.weights, search.branch)
    total = work.node_stats[WEIGHT]
    majority = max(work.node_stats[SUMS], work.node_stats[SUMS + 1])

    for feature in range(len(search.agreeing)):
        search.agreeing[feature] = 0.0
        if search.is_eligible[feature] and feature != builder.nodes[node_id].feature:
            search.agreeing[feature], _ = _best_surrogate(
                columns, work, search.levels, feature, known
            )

    for _ in range(search.max_surrogates):
        best = -1
        agreeing = majority  # a surrogate must beat sending every row the same way
        for feature in range(len(search.agreeing)):
            if search.agreeing[feature] > agreeing + TIE * total:
                best = feature
                agreeing = search.agreeing[feature]
        if best < 0:
            break
        search.agreeing[best] = 0.0
        surrogate = builder.surrogates[builder.counts.n_surrogates]
        surrogate.node = node_id
        surrogate.feature = best
        surrogate.agreement = agreeing / total
        surrogate.adjusted = (agreeing - majority) / (total - majority)
        _apply_surrogate(columns, search, work, builder, known, rows, branches)
        builder.counts.n_surrogates += 1
    return i64(work.node_stats[SUMS] < total * (0.5 - TIE))


@routine
def _best_surrogate(
    columns: Columns, work: SplitWorkspace, levels: Levels, feature: int, known: np.ndarray
) -> tuple[float, int]:
    """The weight on which the feature's best split agrees, and the branch of its low values."""
    load_keys(work, columns.ranks, feature, known)
    if columns.n_levels[feature]:
        agreeing = _best_subset(work, levels, columns.n_levels[feature])
        if columns.n_levels[feature] > MAX_PLAIN_LEVELS:
            agreeing = held_out_agreement(work, levels, columns.ranks[feature], known)
        return agreeing, 0
    reset_best(work, NO_GAIN)
    search_cuts(work, feature)
    if work.best.feature < 0:
        return 0.0, 0
    same_way = 0.0
    opposite_way = 0.0
    for i in range(len(known)):
        weight = 0.0 if work.keys[i] == MISSING else work.weight[i]
        is_same = (work.keys[i] > work.best.cut) == (work.label[i] == 1)
        same_way += weight if is_same else 0.0
        opposite_way += 0.0 if is_same else weight
    return max(same_way, opposite_way), i64(opposite_way > same_way)


@inlined
def _best_subset(work: SplitWorkspace, levels: Levels, n_levels: int) -> float:
    """Send each level the way that most of it goes. Return the weight that then agrees."""
    tolerance = work.node.tolerance
    n_present = count_levels(work, levels, n_levels)
    left_lead = 0.0
    for j in range(n_present):
        left_lead += levels.stats[j, SUMS] - levels.stats[j, SUMS + 1]
    agreeing = 0.0
    for j in range(n_present):
        left = levels.stats[j, SUMS]
        right = levels.stats[j, SUMS + 1]
        is_tied = abs(left - right) <= tolerance
        levels.best_branch[j] = left_lead < -tolerance if is_tied else right > left
        levels.best_level[j] = levels.present[j]
        agreeing += max(left, right)
    work.best.n_levels = n_present
    return agreeing


@inlined
def _apply_surrogate(
    columns: Columns,
    search: SurrogateSearch,
    work: SplitWorkspace,
    builder: TreeBuilder,
    known: np.ndarray,
    rows: np.ndarray,
    branches: np.ndarray,
) -> None:
    """Complete the newest surrogate's record, and give a branch to the rows that it can."""
    levels = search.levels
    surrogate = builder.surrogates[builder.counts.n_surrogates]
    feature = i64(surrogate.feature)
    _, surrogate.low_branch = _best_surrogate(columns, work, levels, feature, known)
    if columns.n_levels[feature]:
        surrogate.row_below = 0
        surrogate.row_above = 0
        n_present = work.best.n_levels
        record_levels(builder, i64(surrogate.node), feature, levels, n_present)
        for j in range(n_present):
            search.branch_of_level[levels.present[j]] = levels.best_branch[j]
        for i in range(len(rows)):
            key = columns.ranks[feature, rows[i]]
            if branches[i] == UNDECIDED and key != MISSING:
                branches[i] = search.branch_of_level[key]
        for j in range(n_present):
            search.branch_of_level[levels.present[j]] = UNDECIDED
        return

    # As in rpart, the threshold is the midpoint to the next value among all the node's rows.
    last_low_row, _ = rows_beside_cut(work, known, work.best.cut)
    cut = i64(columns.ranks[feature, last_low_row])
    load_keys(work, columns.ranks, feature, rows)
    surrogate.row_below, surrogate.row_above = rows_beside_cut(work, rows, cut)
    mark_cut(work, len(rows), cut)
    for i in range(len(rows)):
        if branches[i] == UNDECIDED and work.keys[i] != UNDECIDED:
            branches[i] = work.keys[i] ^ surrogate.low_branch
