"""Search and partition a small scalar node on bit masks (see `masks`).

It tries the same features and cuts as `choose_split`, and breaks ties in the same way. Here a
cut is the mask of the known rows on its left. Those of one feature lie one inside another, so
the lower cut is the smaller number.
"""

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import MASK_BITS, inlined, popcount, routine, trailing_zeros
from treeshelf.kernels.split.categorical import Levels, key_by_mean
from treeshelf.kernels.split.criteria import squared_gain
from treeshelf.kernels.split.masks import MAX_CUTS, RowMasks, compare_keys, sum_of
from treeshelf.kernels.split.splitter import (
    Columns,
    FeatureSampler,
    draw_feature,
    has_searched_enough,
    is_unordered,
    locate_keys,
)
from treeshelf.kernels.split.sweep import has_leaf_limits, is_allowed
from treeshelf.kernels.split.workspace import COUNT, NO_GAIN, WEIGHT, SplitWorkspace


@routine
def choose_small_split(
    columns: Columns, work: SplitWorkspace, masks: RowMasks, sampler: FeatureSampler, node: int
) -> None:
    """Leave the best split of the loaded node, whose mask is `node`, in `work.best`."""
    best = work.best
    work.total[COUNT] = work.node_stats[COUNT]
    work.total[WEIGHT] = work.node_stats[WEIGHT]
    total = work.total[WEIGHT]
    scale = work.node.gain_scale * total
    mean = sum_of(masks.amount_sums, node) / total
    is_limited = has_leaf_limits(work)
    free_list = 0  # where in `masks.cuts` a feature may list its own; the other list is the best's
    n_best_cuts = 0
    for n_drawn in range(len(sampler.features)):
        if has_searched_enough(work, sampler.sampling, n_drawn):
            break
        feature = draw_feature(sampler.sampling, sampler.features, n_drawn)
        keys, index = locate_keys(columns, feature)
        compare_keys(masks, keys[unsigned(index)], feature, node)
        first = feature * MASK_BITS
        missing = masks.missing[unsigned(feature)] & node
        known = node ^ missing

        at_most = masks.at_most
        first_at_most = first
        # The order of two levels does not matter. One `if` for both tests is easier to guess.
        has_third_key = _without_a_key(masks, first, _without_a_key(masks, first, known)) != 0
        if has_third_key & is_unordered(columns, feature):
            _order_levels(work, masks, feature, node, mean)
            at_most = masks.ordered
            first_at_most = 0

        n_cuts = 0
        max_gain = NO_GAIN
        for missing_left in range(2 if missing else 1):
            remaining = known
            while remaining:  # one turn for each distinct key
                bit = trailing_zeros(remaining)
                remaining &= ~i64(masks.equal[unsigned(first + bit)])
                cut = at_most[unsigned(first_at_most + bit)] & node
                left = cut | missing if missing_left else cut
                weight = sum_of(masks.weight_sums, left)
                excess = sum_of(masks.amount_sums, left) - mean * weight
                gain = squared_gain(scale, excess * excess, weight, total)
                gain = NO_GAIN if left == node else gain
                if is_limited and not is_allowed(work, float(popcount(left)), weight):
                    gain = NO_GAIN
                masks.cuts[unsigned(free_list + n_cuts)] = 2 * cut + missing_left
                masks.gains[unsigned(free_list + n_cuts)] = gain
                max_gain = max(max_gain, gain)
                n_cuts += 1

        is_better = max_gain > best.gain + work.node.tolerance
        best.gain = max_gain if is_better else best.gain
        best.feature = feature if is_better else best.feature
        n_best_cuts = n_cuts if is_better else n_best_cuts
        free_list = MAX_CUTS - free_list if is_better else free_list
    _take_first_best(work, masks, MAX_CUTS - free_list, n_best_cuts)


@inlined
def _without_a_key(masks: RowMasks, first: int, rows: int) -> int:
    """The mask `rows`, less its first row and those of the same key. No rows give no rows."""
    bit = trailing_zeros(rows) % MASK_BITS
    return rows & ~i64(masks.equal[unsigned(first + bit)])


@inlined
def _take_first_best(work: SplitWorkspace, masks: RowMasks, start: int, n_cuts: int) -> None:
    """Of the listed cuts that tie for the best gain, take the lowest, with missing rows right."""
    needed = work.best.gain - work.node.tolerance
    lowest = 2**62
    for i in range(unsigned(start), unsigned(start + n_cuts)):
        lowest = min(lowest, masks.cuts[i] if masks.gains[i] >= needed else 2**62)
    work.best.cut = lowest >> 1
    work.best.missing_left = lowest & 1


@inlined
def _list_levels(masks: RowMasks, feature: int, node: int) -> int:
    """Fill in `level_bits` and `level_masks`, and return the number of levels present."""
    n_present = 0
    remaining = node & ~i64(masks.missing[unsigned(feature)])
    while remaining:
        bit = trailing_zeros(remaining)
        level = masks.equal[unsigned(feature * MASK_BITS + bit)] & node
        remaining ^= level
        masks.level_bits[n_present] = bit
        masks.level_masks[n_present] = level
        n_present += 1
    return n_present


@routine
def _order_levels(
    work: SplitWorkspace, masks: RowMasks, feature: int, node: int, mean: float
) -> None:
    """Fill in `masks.ordered`, for the levels in order of their means."""
    n_present = _list_levels(masks, feature, node)
    for j in range(n_present):
        bit = masks.level_bits[j]
        weight = sum_of(masks.weight_sums, masks.level_masks[j])
        amount = sum_of(masks.amount_sums, masks.level_masks[j]) - mean * weight
        key = key_by_mean(work.node, amount, weight)
        code_order = popcount(masks.at_most[unsigned(feature * MASK_BITS + bit)] & node)
        masks.level_keys[j] = key << 6 | code_order
    for j in range(n_present):
        at_most = 0
        for other in range(n_present):
            comes_before = masks.level_keys[other] <= masks.level_keys[j]
            at_most |= masks.level_masks[other] & -i64(comes_before)
        masks.ordered[masks.level_bits[j]] = at_most


@inlined
def list_best_levels(
    columns: Columns, work: SplitWorkspace, masks: RowMasks, levels: Levels, node: int
) -> None:
    """Put the best split's levels and their branches in `levels`, in order of code."""
    feature = work.best.feature
    n_present = _list_levels(masks, feature, node)
    one_of_each = 0
    for j in range(n_present):
        one_of_each |= 1 << masks.level_bits[j]
    for j in range(n_present):
        bit = masks.level_bits[j]
        place = popcount(masks.at_most[unsigned(feature * MASK_BITS + bit)] & one_of_each) - 1
        levels.best_level[unsigned(place)] = columns.ranks[unsigned(feature), masks.rows[bit]]
        levels.best_branch[unsigned(place)] = 1 - ((work.best.cut >> bit) & 1)
    work.best.n_levels = n_present


@inlined
def partition_small(
    work: SplitWorkspace, masks: RowMasks, node: int, rows: np.ndarray, start: int
) -> tuple[int, bool, int, int]:
    """Move the best split's left rows to the front, keeping their order.

    Return their number, whether any row is missing, and the rows just below and above the cut.
    """
    best = work.best
    missing = masks.missing[unsigned(best.feature)] & node
    left = best.cut | missing if best.missing_left else best.cut
    n_left = popcount(left)
    masks.node_masks[unsigned(start - masks.block.start)] = left
    masks.node_masks[unsigned(start - masks.block.start + n_left)] = node ^ left

    next_left = 0
    next_right = n_left
    below = 0  # these two hold a row's `at_most`, to compare it by, above its bit
    above = 2**62
    remaining = node
    while remaining:
        bit = trailing_zeros(remaining)
        remaining &= remaining - 1
        goes_left = (left >> bit) & 1
        rows[unsigned(next_left if goes_left else next_right)] = masks.rows[bit]
        next_left += goes_left
        next_right += 1 - goes_left
        packed = (masks.at_most[unsigned(best.feature * MASK_BITS + bit)] & node) << 5 | bit
        is_below = (best.cut >> bit) & 1
        below = max(below, packed if is_below else 0)
        above = min(above, 2**62 if is_below else packed)
    return n_left, missing != 0, i64(masks.rows[below & 31]), i64(masks.rows[above & 31])
