"""Find the best split of each of the eight nodes in hand.

Each node draws its own features. There is a cut after each row's key, and a pass over the rows
sums its left side. The winning feature's keys are left in `best_keys`.
"""

import math
from typing import NamedTuple

from treeshelf.kernels.cart.tiny.load import Summaries
from treeshelf.kernels.cart.tiny.workspace import TinyNodes
from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, trailing_zeros
from treeshelf.kernels.lanes import (
    LANES,
    Lanes,
    any_lane,
    count_from,
    full,
    lane_bits,
    load,
    maximum,
    minimum,
    store,
    where,
)
from treeshelf.kernels.split.columns import Columns, is_unordered, locate_keys
from treeshelf.kernels.split.criteria import squared_gain
from treeshelf.kernels.split.lanewise.levels import key_by_mean_and_code
from treeshelf.kernels.split.sampling import (
    FeatureSampler,
    needs_more_features,
    node_seed,
    restore_order,
    shuffle_step,
)
from treeshelf.kernels.split.workspace import MISSING, NO_GAIN

BEFORE_ALL = -(2.0**60)  # the key of missing rows that go left


class BestSplits(NamedTuple):
    """Each is of lanes."""

    gain: Lanes
    cut: Lanes
    attempt: Lanes  # twice the number of features drawn before it, plus 1 if missing rows go left
    feature: Lanes


@inlined
def search_tiny_nodes(
    columns: Columns, tiny: TinyNodes, sampler: FeatureSampler, nodes: Summaries, n_nodes: int
) -> BestSplits:
    sampling = sampler.sampling
    best = BestSplits(full(NO_GAIN), full(math.inf), full(-1.0), full(-1.0))
    is_searching = (nodes.spread > 0) & (count_from(0.0) < n_nodes)
    for lane in range(LANES):
        tiny.seed[lane] = node_seed(sampling, i64(tiny.start[lane]), i64(tiny.n_rows[lane]))
    n_drawn = 0
    while n_drawn < len(sampler.features) and any_lane(is_searching):
        _draw_keys(columns, tiny, sampler, nodes.size, n_drawn, lane_bits(is_searching))
        best = _try_keys(tiny, nodes, best, is_searching, n_drawn)
        n_drawn += 1
        needs_more = needs_more_features(sampling, n_drawn, best.gain, nodes.cost, nodes.tolerance)
        is_searching = is_searching & needs_more
    for lane in range(LANES):
        restore_order(tiny.orders[lane], n_drawn)
    return best


@inlined
def _draw_keys(
    columns: Columns, tiny: TinyNodes, sampler: FeatureSampler, size: int, n_drawn: int, lanes: int
) -> None:
    """Load the keys of the next feature of each node whose bit is set in `lanes`."""
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        place = n_drawn
        if sampler.sampling.shuffles:
            order = tiny.orders[unsigned(lane), : len(sampler.features)]
            place = shuffle_step(order, n_drawn, tiny.seed[lane], n_drawn + 1)
        feature = sampler.features[unsigned(place)]
        tiny.feature[lane] = feature
        tiny.is_unordered[lane] = is_unordered(columns, feature)
        table, index = locate_keys(columns, feature)
        for i in range(lane, size, LANES):
            tiny.ranks[i] = table[unsigned(index), tiny.rows[i]]


@inlined
def _try_keys(
    tiny: TinyNodes, nodes: Summaries, best: BestSplits, is_searching: Lanes, n_drawn: int
) -> BestSplits:
    """Return the best splits, now that the drawn features have been tried."""
    low = full(math.inf)
    high = full(0.0)
    for i in range(0, nodes.size, LANES):
        store(tiny.keys, i, load(tiny.ranks, i))
        low = minimum(low, load(tiny.keys, i))
        high = maximum(high, load(tiny.keys, i))
    varies = is_searching & (low < high)
    if not any_lane(varies):
        return best
    may_have_three_levels = nodes.size > 2 * LANES
    if may_have_three_levels and any_lane(varies & (load(tiny.is_unordered, 0) > 0)):
        _order_levels(tiny, nodes, low)
    return _try_cuts(tiny, nodes, best, varies, n_drawn)


@inlined
def _order_levels(tiny: TinyNodes, nodes: Summaries, first: Lanes) -> None:
    """Where the keys are the codes of three or more levels, put those in order of their means."""
    second = full(math.inf)
    last = full(0.0)
    for i in range(0, nodes.size, LANES):
        codes = load(tiny.keys, i)
        second = minimum(second, where(codes > first, codes, math.inf))
        last = maximum(last, where(codes < MISSING, codes, 0))
    needs_order = (second < last) & (load(tiny.is_unordered, 0) > 0)
    if not any_lane(needs_order):
        return
    for j in range(0, nodes.size, LANES):
        codes = load(tiny.keys, j)
        weight, amount = _sum_rows(tiny, nodes.size, codes, True)
        keys = key_by_mean_and_code(amount / nodes.spread / weight, codes)
        store(tiny.level_keys, j, where(needs_order & (codes < MISSING), keys, codes))
    for i in range(0, nodes.size, LANES):
        store(tiny.keys, i, load(tiny.level_keys, i))


@inlined
def _sum_rows(tiny: TinyNodes, size: int, cuts: Lanes, only_equal: bool) -> tuple[Lanes, Lanes]:
    """The weight and the amount on the left of each node's cut, or only of the cut's own key."""
    weight = full(0.0)
    amount = full(0.0)
    for i in range(0, size, LANES):
        keys = load(tiny.keys, i)
        is_in = keys == cuts if only_equal else keys <= cuts
        weight += where(is_in, load(tiny.weight, i), 0)
        amount += where(is_in, load(tiny.amount, i), 0)
    return weight, amount


@inlined
def _try_cuts(
    tiny: TinyNodes, nodes: Summaries, best: BestSplits, varies: Lanes, n_drawn: int
) -> BestSplits:
    """Try the cut after each row, with the missing rows on the right and then on the left."""
    last_known, missing_weight, missing_amount = _sum_missing(tiny, nodes.size)
    has_missing = varies & (missing_weight > 0)
    n_sides = 2 if any_lane(has_missing) else 1
    # A cut at or past its stop would leave the right side empty.
    first_stop = where(has_missing, MISSING, where(varies, last_known, BEFORE_ALL))
    second_stop = where(has_missing, last_known, BEFORE_ALL)

    mean = nodes.amount / nodes.weight  # zero, but for rounding
    for j in range(0, nodes.size, LANES):
        cut = load(tiny.keys, j)
        weight, amount = _sum_rows(tiny, nodes.size, cut, False)
        stop = first_stop
        for missing_left in range(n_sides):
            excess = amount - weight * mean
            gain = squared_gain(nodes.weight, excess * excess, weight, nodes.weight)
            best = _keep_better(nodes, best, gain, cut, cut < stop, n_drawn, missing_left)
            weight += missing_weight
            amount += missing_amount
            stop = second_stop
    return _keep_winning_features(tiny, nodes.size, best, n_drawn)


@inlined
def _sum_missing(tiny: TinyNodes, size: int) -> tuple[Lanes, Lanes, Lanes]:
    """Each node's greatest known key, and the weight and the amount of its missing rows."""
    last_known = full(BEFORE_ALL)
    weight = full(0.0)
    amount = full(0.0)
    for i in range(0, size, LANES):
        keys = load(tiny.keys, i)
        last_known = maximum(last_known, where(keys == MISSING, BEFORE_ALL, keys))
        weight += where(keys == MISSING, load(tiny.weight, i), 0)
        amount += where(keys == MISSING, load(tiny.amount, i), 0)
    return last_known, weight, amount


@inlined
def _keep_better(
    nodes: Summaries,
    best: BestSplits,
    gain: Lanes,
    cut: Lanes,
    is_allowed: Lanes,
    n_drawn: int,
    missing_left: int,
) -> BestSplits:
    """The rule of `update_best`, in lanes."""
    is_same_feature = best.attempt >= 2 * n_drawn
    wins_ties = is_same_feature & (cut < best.cut)
    margin = where(wins_ties, 0 - nodes.tolerance, nodes.tolerance)
    is_better = is_allowed & (gain > best.gain + margin)
    return BestSplits(
        where(is_better, gain, best.gain),
        where(is_better, cut, best.cut),
        where(is_better, 2 * n_drawn + missing_left, best.attempt),
        best.feature,
    )


@inlined
def _keep_winning_features(
    tiny: TinyNodes, size: int, best: BestSplits, n_drawn: int
) -> BestSplits:
    """Where the feature in hand has the best split, note it and keep its keys."""
    has_won = best.attempt >= 2 * n_drawn
    missing_goes_left = best.attempt == 2 * n_drawn + 1
    missing_key = where(missing_goes_left, BEFORE_ALL, MISSING)
    for i in range(0, size, LANES):
        keys = load(tiny.keys, i)
        keys = where(keys == MISSING, missing_key, keys)
        store(tiny.best_keys, i, where(has_won, keys, load(tiny.best_keys, i)))
    feature = where(has_won, load(tiny.feature, 0), best.feature)
    return BestSplits(best.gain, best.cut, best.attempt, feature)
