"""Find a feature's best cut by scoring eight at a time, under squared error or Gini.

Each cut is summed on its own, which is more arithmetic than a sweep. But eight steps are taken at
once, and none has a branch to guess. The cuts and the rule for ties are those of the sweep.
"""

from treeshelf.kernels.dtypes import i64
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import (
    LANES,
    Lanes,
    any_lane,
    count_from,
    full,
    lane_max,
    lane_min,
    load,
    maximum,
    minimum,
    padded,
    store,
    where,
)
from treeshelf.kernels.split.criteria import squared_gain
from treeshelf.kernels.split.lanewise.sums import (
    FEW_CUTS,
    Groups,
    has_few_cuts,
    sum_few_cuts,
    sum_left_sides,
    with_float_keys,
)
from treeshelf.kernels.split.node import update_best
from treeshelf.kernels.split.sweep import has_leaf_limits, is_allowed
from treeshelf.kernels.split.workspace import (
    COUNT,
    GINI,
    MISSING,
    NO_GAIN,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)

MAX_STEPS = 128  # of eight lanes; a sweep is quicker than more


@inlined
def suits_lanes(work: SplitWorkspace, n_cuts: int, has_order: bool) -> bool:
    """Whether this search can score so many cuts of the loaded node, and is the quickest."""
    node = work.node
    is_squared = node.is_scalar | (work.settings.criterion == GINI)
    is_plain = node.is_scalar & (not has_leaf_limits(work))
    is_able = work.settings.uses_lanes & is_squared & (has_order | is_plain)
    n_steps = node.n_rows * padded(min(n_cuts, node.n_rows)) // LANES
    return is_able & ((n_steps <= MAX_STEPS) | (is_plain & (n_cuts <= FEW_CUTS)))


@inlined
def search_in_lanes(
    work: SplitWorkspace, groups: Groups, feature: int, low: int, high: int, n_keys: int
) -> None:
    """Try the cuts of keys that run from `low` to `high`, which may be MISSING."""
    work.total[COUNT] = work.node_stats[COUNT]
    work.total[WEIGHT] = work.node_stats[WEIGHT]
    stop = min(high, n_keys)
    for missing_left in range(2):
        _try_cuts(work, groups, feature, low + missing_left, stop, missing_left)
        if missing_left or high != MISSING:
            break
        stop = _put_missing_first(groups)


@inlined
def _put_missing_first(groups: Groups) -> int:
    """Add 1 to every key, but make the missing ones 0. Return the greatest."""
    high = full(0)
    for start in range(0, groups.n, LANES):
        keys = (load(groups.keys, start) + 1) & MISSING  # which wraps round to 0
        store(groups.keys, start, keys)
        high = maximum(high, keys)
    return lane_max(high)


@inlined
def _try_cuts(
    work: SplitWorkspace, groups: Groups, feature: int, low: int, stop: int, missing_left: int
) -> None:
    """Try the cuts from `low` up to `stop`."""
    # Cut after each key in that range or, if the groups are fewer, after each group's key.
    is_narrow = stop - low <= groups.n
    n_cuts = stop - low if is_narrow else groups.n
    greatest = full(NO_GAIN)
    for start in range(0, n_cuts, LANES):
        cuts = count_from(low + start) if is_narrow else load(groups.keys, start)
        gains = _score_cuts(work, groups, cuts, low, n_cuts)
        gains = where((cuts >= low) & (cuts < stop), gains, NO_GAIN)
        store(work.gains, start, gains)
        store(work.short_keys, start, cuts)
        greatest = maximum(greatest, gains)
    # With the missing rows on the left, a lower cut of this feature may win a tie.
    margin = -work.node.tolerance if missing_left else work.node.tolerance
    if not any_lane(greatest > work.best.gain + margin):
        return
    gain = lane_max(greatest)
    lowest = full(MISSING)
    for start in range(0, n_cuts, LANES):
        is_best = load(work.gains, start) >= gain - work.node.tolerance
        lowest = minimum(lowest, where(is_best, load(work.short_keys, start), MISSING))
    cut = lane_min(lowest) - missing_left  # less the 1 that put the missing rows first
    update_best(work, gain, feature, cut, missing_left)


@inlined
def _score_cuts(work: SplitWorkspace, groups: Groups, cuts: Lanes, low: int, n_cuts: int) -> Lanes:
    """The gains of eight cuts. If there are few in all, they run up from `low`."""
    total = work.total[WEIGHT]
    if work.node.is_scalar:
        if has_few_cuts(groups, n_cuts):
            weight, amount = sum_few_cuts(groups, low, n_cuts, False)
        else:
            weight, amount = sum_left_sides(with_float_keys(groups, work.float_keys), cuts, False)
        excess = amount - weight * (work.node_stats[SUMS] / total)
        square = excess * excess
    else:
        weight, square = _sum_left_classes(work, cuts)
    gains = squared_gain(work.node.gain_scale * total, square, weight, total)
    if has_leaf_limits(work):
        count = full(0)
        for i in range(work.node.n_rows):
            count += where(work.keys[i] <= cuts, 1, 0)
        gains = where(is_allowed(work, count, weight), gains, NO_GAIN)
    return gains


@inlined
def _sum_left_classes(work: SplitWorkspace, cuts: Lanes) -> tuple[Lanes, Lanes]:
    """The weight and the squared excess on the left of each of eight cuts, for several classes."""
    class_weights = work.histogram  # a set of lanes for each label
    n_labels = work.node.n_stats - SUMS
    for label in range(n_labels):
        store(class_weights, LANES * label, full(0.0))
    weight = full(0.0)
    for i in range(work.node.n_rows):
        moved = where(work.keys[i] <= cuts, work.weight[i], 0)
        start = LANES * i64(work.label[i])
        store(class_weights, start, load(class_weights, start) + moved)
        weight += moved
    left_share = weight / work.total[WEIGHT]
    square = full(0.0)
    for label in range(n_labels):
        excess = load(class_weights, LANES * label) - left_share * work.node_stats[SUMS + label]
        square += excess * excess
    return weight, square
