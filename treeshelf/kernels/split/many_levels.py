"""Score the best subset of many levels on rows that did not choose it.

treeshelf.splits.many_levels explains the rule, and is its plain twin.
"""

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.lanes import (
    LANES,
    Lanes,
    full,
    gather,
    lane_sum,
    load,
    minimum,
    store,
    where,
)
from treeshelf.kernels.split.categorical import Levels, collect_levels, count_levels, search_levels
from treeshelf.kernels.split.criteria import TINY
from treeshelf.kernels.split.histogram import build_histogram
from treeshelf.kernels.split.node import gather_keys, reset_best
from treeshelf.kernels.split.sorting import sort_packed
from treeshelf.kernels.split.workspace import COUNT, MISSING, SUMS, WEIGHT, SplitWorkspace
from treeshelf.tolerances import LEFT_OUT

MAX_PLAIN_LEVELS = 12  # a column with more has many levels
SUBSET = -1  # in place of a cut, when an ordered column's best split is a subset


@routine
def search_many_levels(
    work: SplitWorkspace,
    levels: Levels,
    codes: np.ndarray,
    feature: int,
    n_levels: int,
    may_skip: bool,
) -> None:
    """Try the best subset of the column `codes` at the loaded node.

    It must beat the best split so far, which may be a cut of this column, on its held-out gain.
    With `may_skip`, it does not look for a subset that has little hope of that.
    """
    gather_keys(work, codes)
    if work.node.is_scalar and n_levels <= work.node.n_rows + 16:
        build_histogram(work, 0, 0, n_levels)
        _forget_lone_bins(work, levels, n_levels)
        n_present = collect_levels(work, levels, n_levels, False)
    else:
        _forget_lone_levels(work, levels)
        n_present = count_levels(work, levels, n_levels)
    if may_skip and _gain_beyond_chance(work, levels, n_present) <= work.best.gain:
        return
    _set_best_aside(work, levels)
    reset_best(work, work.best.gain)
    search_levels(work, levels, feature, n_present, 0)
    if work.best.feature == feature:
        work.best.gain *= _held_out_share(work, levels, codes)
        work.best.cut = SUBSET
    if work.best.gain <= max(levels.rival.gain, 0.0) + work.node.tolerance:
        _restore_best(work, levels)


@routine
def list_levels_of_cut(
    work: SplitWorkspace, levels: Levels, codes: np.ndarray, rows: np.ndarray, n_left: int
) -> int:
    """List the levels of `rows`, already partitioned by a cut, with their branches.

    They go in `best_level` and `best_branch`, in order of code. Return their number.
    """
    unlisted = _no_level(levels)
    for i in range(len(rows)):
        levels.place[unsigned(min(i64(codes[rows[i]]), unlisted))] = 1
    levels.place[unsigned(unlisted)] = 0
    n_present = 0
    for i in range(len(rows)):
        code = min(i64(codes[rows[i]]), unlisted)
        # Writing every row, and moving on only past the first of a level, is faster than an `if`.
        work.packed_keys[unsigned(n_present)] = code << 32 | i64(i >= n_left)
        n_present += i64(levels.place[unsigned(code)])
        levels.place[unsigned(code)] = 0
    sort_packed(work.packed_keys, work.sort_buffer, n_present)
    for j in range(n_present):
        levels.best_level[j] = work.packed_keys[j] >> 32
        levels.best_branch[j] = work.packed_keys[j] & 1
    return n_present


@inlined
def _no_level(levels: Levels) -> int:
    """What stands for both the code and the place of a row that has no level."""
    return len(levels.place) - 1


@inlined
def _forget_lone_bins(work: SplitWorkspace, levels: Levels, n_levels: int) -> None:
    """Move each level that has only one row from the histogram to the missing rows."""
    n_stats = work.node.n_stats
    for code in range(n_levels):
        offset = code * n_stats
        if work.histogram[unsigned(offset + COUNT)] == 1:
            levels.place[code] = _no_level(levels)
            for k in range(n_stats):
                work.missing[k] += work.histogram[unsigned(offset + k)]
            work.histogram[unsigned(offset + WEIGHT)] = 0.0


@inlined
def _forget_lone_levels(work: SplitWorkspace, levels: Levels) -> None:
    """Make MISSING the loaded key of each row that is the only one of its level."""
    keys = work.keys
    counts = levels.place  # not yet in use
    for i in range(work.node.n_rows):
        if keys[i] != MISSING:
            counts[keys[i]] = 0
    for i in range(work.node.n_rows):
        if keys[i] != MISSING:
            counts[keys[i]] += 1
    for i in range(work.node.n_rows):
        if keys[i] != MISSING and counts[keys[i]] == 1:
            levels.place[keys[i]] = _no_level(levels)
            keys[i] = MISSING


@inlined
def _gain_beyond_chance(work: SplitWorkspace, levels: Levels, n_present: int) -> float:
    """Roughly what a branch for each level would gain on new rows (chapter 15).

    It is an estimate, not a bound, but a subset seldom does better.
    """
    node = work.node
    weight = work.node_stats[WEIGHT]
    whole = _squares(work, work.node_stats) / weight
    between = _squares(work, work.missing) / max(work.missing[WEIGHT], TINY) - whole
    for j in range(n_present):
        between += _squares(work, levels.stats[j]) / levels.stats[j, WEIGHT]
    total = node.cost / node.gain_scale if node.is_scalar else weight - whole
    by_chance = (n_present - 1) / (node.n_rows - 1)
    return node.cost * (between / total - by_chance)


@inlined
def _squares(work: SplitWorkspace, stats: np.ndarray) -> float:
    """The squared length of a group's sum of targets."""
    if work.node.is_scalar:
        amount = stats[SUMS] + stats[SUMS + 1]
        return amount * amount
    squares = 0.0
    for k in range(SUMS, work.node.n_stats):
        squares += stats[k] * stats[k]
    return squares


@inlined
def _set_best_aside(work: SplitWorkspace, levels: Levels) -> None:
    _copy_split(work.best, levels.rival)
    # After a numeric split, `n_levels` is left over from some other node, perhaps a large one.
    levels.rival.n_levels = min(work.best.n_levels, work.node.n_rows)
    for j in range(levels.rival.n_levels):
        levels.rival_level[j] = levels.best_level[j]
        levels.rival_branch[j] = levels.best_branch[j]


@inlined
def _restore_best(work: SplitWorkspace, levels: Levels) -> None:
    _copy_split(levels.rival, work.best)
    for j in range(levels.rival.n_levels):
        levels.best_level[j] = levels.rival_level[j]
        levels.best_branch[j] = levels.rival_branch[j]


@inlined
def _copy_split(source: Record, copy: Record) -> None:
    copy.gain = source.gain
    copy.feature = source.feature
    copy.cut = source.cut
    copy.missing_left = source.missing_left
    copy.n_levels = source.n_levels
    copy.threshold = source.threshold


@inlined
def _held_out_share(work: SplitWorkspace, levels: Levels, codes: np.ndarray) -> float:
    """The share of the best split's fall in squared error that remains when rows are left out."""
    n_outputs = 1 if work.node.is_scalar else work.node.n_stats - SUMS
    _sum_sides(work, levels)
    _centre(work, levels, n_outputs)
    fall = 0.0
    for side in range(2):
        for k in range(n_outputs):
            fall += levels.sides[side, SUMS + k] * levels.side_means[side, k]
    if not fall > 0:
        return 0.0

    least_pull = LEFT_OUT * fall / (levels.sides[0, WEIGHT] + levels.sides[1, WEIGHT])
    no_level = _no_level(levels)
    places = work.keys
    for start in range(0, work.node.n_rows, LANES):
        store(places, start, minimum(gather(codes, work.rows, start), no_level))
        store(places, start, gather(levels.place, places, start))
    held_out_falls = full(0.0)
    for start in range(0, work.node.n_rows, LANES):
        falls = _row_falls(work, levels, start, n_outputs, least_pull)
        last_counted = no_level if work.settings.learns_missing else no_level - 1
        held_out_falls += where(load(places, start) <= last_counted, falls, 0)
    return min(max(lane_sum(held_out_falls) / fall, 0.0), 1.0)


@inlined
def _sum_sides(work: SplitWorkspace, levels: Levels) -> None:
    """Fill `levels.sides` and `levels.place` for the best split."""
    n_stats = work.node.n_stats
    no_level = _no_level(levels)
    missing_side = 1 - work.best.missing_left
    levels.place[no_level] = no_level
    levels.best_branch[no_level] = missing_side
    for k in range(n_stats):
        levels.stats[no_level, k] = 0.0  # so that such a row never changes sides
        levels.sides[1 - missing_side, k] = 0.0
        levels.sides[missing_side, k] = work.missing[k] if work.settings.learns_missing else 0.0
    for j in range(work.best.n_levels):
        levels.place[levels.present[j]] = j
        for k in range(n_stats):
            levels.sides[levels.best_branch[j], k] += levels.stats[j, k]


@inlined
def _centre(work: SplitWorkspace, levels: Levels, n_outputs: int) -> None:
    """Turn the sums of the levels and sides into sums of deviations from the mean target.

    A target is one number, or a 0 or 1 for each class. Its mean is left in `work.running`.
    """
    sides = levels.sides
    total = sides[0, WEIGHT] + sides[1, WEIGHT]
    for k in range(n_outputs):
        mean = (_target_sum(work, sides, 0, k) + _target_sum(work, sides, 1, k)) / total
        work.running[k] = mean
        for side in range(2):
            sides[side, SUMS + k] = _target_sum(work, sides, side, k) - mean * sides[side, WEIGHT]
            levels.side_means[side, k] = sides[side, SUMS + k] / sides[side, WEIGHT]
        for j in range(work.best.n_levels):
            expected = mean * levels.stats[j, WEIGHT]
            levels.stats[j, SUMS + k] = _target_sum(work, levels.stats, j, k) - expected


@inlined
def _target_sum(work: SplitWorkspace, stats: np.ndarray, group: int, k: int) -> float:
    """The weighted sum of a group's targets, in their k-th place."""
    if work.node.is_scalar:
        return stats[group, SUMS] + stats[group, SUMS + 1]
    return stats[group, SUMS + k]


@inlined
def _row_falls(
    work: SplitWorkspace, levels: Levels, start: int, n_outputs: int, least_pull: float
) -> Lanes:
    """The fall in each of eight rows' squared error, if the others pick its side and predict it.

    `work.keys` holds the places of their levels.
    """
    sides = levels.sides
    stats_start = work.short_keys  # free, since nothing is being sorted
    store(stats_start, 0, load(work.keys, start) * levels.stats.shape[1])
    is_left = gather(levels.best_branch, work.keys, start) == 0
    weight = load(work.weight, start)
    rest_of_side = where(is_left, sides[0, WEIGHT], sides[1, WEIGHT]) - weight
    rest_of_level = gather(levels.flat_stats[WEIGHT:], stats_start, 0) - weight
    per_weight = 1 / rest_of_side
    labels = load(work.label, start) * i64(n_outputs > 1)

    fall_if_it_stays = full(0.0)
    fall_if_it_moves = full(0.0)
    pull = full(0.0)  # how much nearer the rest of its level is to the other side, times its weight
    for k in range(n_outputs):
        deviation = where(labels == k, load(work.amount, start), 0) - weight * work.running[k]
        own = (where(is_left, sides[0, SUMS + k], sides[1, SUMS + k]) - deviation) * per_weight
        other = where(is_left, levels.side_means[1, k], levels.side_means[0, k])
        fall_if_it_stays += own * (2 * deviation - weight * own)
        fall_if_it_moves += other * (2 * deviation - weight * other)
        level_sum = gather(levels.flat_stats[SUMS + k :], stats_start, 0) - deviation
        pull += (other - own) * (2 * level_sum - (own + other) * rest_of_level)
    moves = (rest_of_level > LEFT_OUT * weight) & (pull > least_pull * rest_of_level)
    fall = where(moves, fall_if_it_moves, fall_if_it_stays)
    return where(rest_of_side > LEFT_OUT * weight, fall, 0)  # without this row there is no split


@inlined
def held_out_agreement(
    work: SplitWorkspace, levels: Levels, codes: np.ndarray, rows: np.ndarray
) -> float:
    """For a surrogate: the weight of the `rows` that go the way of most others of their level."""
    for j in range(work.best.n_levels):
        levels.place[levels.present[j]] = j
    agreeing = 0.0
    for i in range(len(rows)):
        if codes[rows[i]] != MISSING:
            j = levels.place[codes[rows[i]]]
            label = i64(work.label[i])
            lead = levels.stats[j, SUMS + label] - levels.stats[j, SUMS + 1 - label]
            if lead - work.weight[i] > work.node.tolerance:
                agreeing += work.weight[i]
    return agreeing
