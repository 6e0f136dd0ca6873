"""Search a small node without sorting it, eight cuts at a time.

There is a cut after each row's key. Give each of those cuts a lane, and pass over the rows: a row
adds its weight and amount to every lane whose cut sends it left. That is n² steps, but eight are
taken at once, and no step has a branch to guess. Lanes beyond the last row repeat its cut.

It serves squared error and Gini. It tries the same features and cuts as `choose_split`, and
breaks ties in the same way.
"""

import math

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import (
    LANES,
    Lanes,
    append,
    count_from,
    full,
    lane_max,
    lane_min,
    load,
    maximum,
    minimum,
    store,
    where,
)
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.criteria import squared_gain
from treeshelf.kernels.split.sampling import FeatureSampler, draw_feature, has_searched_enough
from treeshelf.kernels.split.small_keys import (
    BEFORE_ALL,
    load_small_keys,
    needs_ordering,
    order_levels,
    put_missing_first,
)
from treeshelf.kernels.split.sweep import has_leaf_limits, is_allowed
from treeshelf.kernels.split.workspace import (
    COUNT,
    GINI,
    MISSING,
    NO_GAIN,
    SMALL_NODE_ROWS,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)

MAX_CLASS_ROWS = 32  # with several classes, each step costs more

# Each lane's best split so far: its gain; its draw, which is its feature's place in the order in
# which the node tries them; and its choice, which is twice its cut, plus 1 if missing rows go left.
BestInLanes = tuple[Lanes, Lanes, Lanes]


@inlined
def _is_small(work: SplitWorkspace) -> bool:
    """Whether the loaded node is one for this search."""
    node = work.node
    if not work.settings.allows_small_search or node.n_rows > SMALL_NODE_ROWS:
        return False
    return node.is_scalar or (work.settings.criterion == GINI and node.n_rows <= MAX_CLASS_ROWS)


@inlined
def choose_small_split(columns: Columns, work: SplitWorkspace, sampler: FeatureSampler) -> bool:
    """Leave the best split of the loaded node in `work.best`.

    Return False if the node needs `choose_split` instead.
    """
    if not _is_small(work):
        return False
    work.total[COUNT] = work.node_stats[COUNT]
    work.total[WEIGHT] = work.node_stats[WEIGHT]
    best = full(NO_GAIN), full(-1), full(0)
    for draw in range(len(sampler.features)):
        if has_searched_enough(work, sampler.sampling, draw):
            break
        feature = draw_feature(sampler.sampling, sampler.features, draw)
        low, high = load_small_keys(columns, work, feature)
        if low == high:
            continue
        if needs_ordering(columns, work, feature, low):
            if not work.node.is_scalar:  # no one order serves several classes
                sampler.sampling.n_ready = draw + 1
                work.best.gain = NO_GAIN
                return False
            low = BEFORE_ALL
            high = order_levels(work)
        for missing_left in range(2):
            best = _try_cuts(work, best, draw, low, high, missing_left)
            if high != MISSING:
                break
            low = BEFORE_ALL
            high = put_missing_first(work)
        work.best.gain = lane_max(best[0])
    if work.best.gain > NO_GAIN:
        _take_first_best(work, sampler, best)
    return True


@inlined
def _try_cuts(
    work: SplitWorkspace, best: BestInLanes, draw: int, low: float, high: float, missing_left: int
) -> BestInLanes:
    """Try the cuts of the loaded keys, which run from `low` to `high`."""
    best_gains, best_draws, best_choices = best
    tolerance = work.node.tolerance
    # If the keys in that range are fewer than the rows, it is quicker to cut after each of them.
    is_narrow = high - low <= work.node.n_rows
    n_cuts = i64(high - low) if is_narrow else work.node.n_rows
    for start in range(0, n_cuts, LANES):
        cuts = count_from(low + start) if is_narrow else load(work.lane_keys, start)
        divides = (cuts > BEFORE_ALL) & (cuts < high)
        gains = where(divides, _score_cuts(work, cuts), NO_GAIN)
        choices = 2 * cuts + missing_left
        wins_ties = (best_draws == draw) & (choices < best_choices)
        is_better = gains > best_gains + where(wins_ties, -tolerance, tolerance)
        best_gains = where(is_better, gains, best_gains)
        best_draws = where(is_better, draw, best_draws)
        best_choices = where(is_better, choices, best_choices)
    return best_gains, best_draws, best_choices


@inlined
def sum_left_sides(work: SplitWorkspace, cuts: Lanes) -> tuple[Lanes, Lanes]:
    """The weight and the amount on the left of each of eight cuts."""
    weight = full(0)
    amount = full(0)
    for i in range(work.node.n_rows):
        goes_left = work.lane_keys[i] <= cuts
        weight = where(goes_left, weight + work.weight[i], weight)
        amount = where(goes_left, amount + work.amount[i], amount)
    return weight, amount


@inlined
def _sum_left_classes(work: SplitWorkspace, cuts: Lanes) -> tuple[Lanes, Lanes]:
    """The weight and the squared excess on the left of each of eight cuts, for several classes."""
    class_weights = work.histogram  # a set of lanes for each label
    n_labels = work.node.n_stats - SUMS
    for label in range(n_labels):
        store(class_weights, LANES * label, full(0))
    weight = full(0)
    for i in range(work.node.n_rows):
        moved = where(work.lane_keys[i] <= cuts, work.weight[i], 0)
        start = LANES * i64(work.label[i])
        store(class_weights, start, load(class_weights, start) + moved)
        weight += moved
    left_share = weight / work.total[WEIGHT]
    square = full(0)
    for label in range(n_labels):
        excess = load(class_weights, LANES * label) - left_share * work.node_stats[SUMS + label]
        square += excess * excess
    return weight, square


@inlined
def _score_cuts(work: SplitWorkspace, cuts: Lanes) -> Lanes:
    total = work.total[WEIGHT]
    if work.node.is_scalar:
        weight, amount = sum_left_sides(work, cuts)
        excess = amount - weight * (work.node_stats[SUMS] / total)
        square = excess * excess
    else:
        weight, square = _sum_left_classes(work, cuts)
    gains = squared_gain(work.node.gain_scale * total, square, weight, total)
    if has_leaf_limits(work):
        count = full(0)
        for i in range(work.node.n_rows):
            count = where(work.lane_keys[i] <= cuts, count + 1, count)
        gains = where(is_allowed(work, count, weight), gains, NO_GAIN)
    return gains


@inlined
def _take_first_best(work: SplitWorkspace, sampler: FeatureSampler, best: BestInLanes) -> None:
    """Of the lanes that tie for the best gain, take the first feature's lowest cut."""
    gains, draws, choices = best
    is_best = gains >= work.best.gain - work.node.tolerance
    draw = lane_min(where(is_best, draws, math.inf))
    choice = i64(lane_min(where(is_best & (draws == draw), choices, math.inf)))
    work.best.feature = sampler.features[unsigned(i64(draw))]
    work.best.cut = choice >> 1
    work.best.missing_left = choice & 1


@inlined
def partition_small(
    columns: Columns, work: SplitWorkspace, rows: np.ndarray
) -> tuple[int, bool, int, int]:
    """Move the best split's left rows to the front, keeping the order on both sides.

    Return their number, whether any row is missing, and the rows just below and above the cut.
    """
    best = work.best
    low, high = load_small_keys(columns, work, best.feature)
    if needs_ordering(columns, work, best.feature, low):
        order_levels(work)
    left_key = MISSING if best.missing_left else BEFORE_ALL
    reordered = work.bin_offset  # which this search does not use
    n_left = 0
    n_placed = 0
    for branch in range(2):
        n_left = n_placed  # on the second round, the left rows are all placed
        for start in range(0, len(rows), LANES):
            keys = load(work.lane_keys, start)
            branches = where((keys <= best.cut) | (keys == left_key), 0, 1)
            is_wanted = (branches == branch) & (count_from(start) < len(rows))
            n_placed = append(reordered, n_placed, load(work.rows, start), is_wanted)
    for i in range(len(rows)):
        rows[i] = reordered[i]
    row_below, row_above = _rows_beside_cut(work)
    return n_left, high == MISSING, row_below, row_above


@inlined
def _rows_beside_cut(work: SplitWorkspace) -> tuple[int, int]:
    below = full(0)  # these two hold a row's key, to compare it by, above its position
    above = full(math.inf)
    for start in range(0, work.node.n_rows, LANES):
        keys = load(work.lane_keys, start)
        packed = maximum(keys, 0) * SMALL_NODE_ROWS + count_from(start)
        below = maximum(below, where(keys <= work.best.cut, packed, 0))
        above = minimum(above, where(keys > work.best.cut, packed, math.inf))
    row_below = work.rows[unsigned(i64(lane_max(below)) % SMALL_NODE_ROWS)]
    row_above = work.rows[unsigned(i64(lane_min(above)) % SMALL_NODE_ROWS)]
    return i64(row_below), i64(row_above)
