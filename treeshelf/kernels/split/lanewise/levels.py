"""Order a category's levels by their means at a scalar node, so that they are cut like a number.

Each level is a group, whose key is its place in that order. The missing rows are one more.
"""

import math

from treeshelf.kernels.dtypes import unsigned
from treeshelf.kernels.jit import inlined, popcount, routine
from treeshelf.kernels.lanes import (
    LANES,
    Lanes,
    count_from,
    floor,
    full,
    lane_bits,
    load,
    minimum,
    store,
    where,
)
from treeshelf.kernels.split.categorical import RESOLUTION, Levels
from treeshelf.kernels.split.criteria import TINY
from treeshelf.kernels.split.lanewise.sums import (
    Groups,
    has_few_cuts,
    sum_few_cuts,
    sum_left_sides,
    with_float_keys,
)
from treeshelf.kernels.split.workspace import MAX_LANE_LEVELS, MISSING, SplitWorkspace


@inlined
def level_groups(work: SplitWorkspace, n: int) -> Groups:
    """Room for the levels' groups, in arrays that only a sweep would use."""
    return Groups(n, work.bin_offset, work.histogram, work.upper_bounds)


@inlined
def key_by_mean_and_code(mean: Lanes, code: Lanes) -> Lanes:
    """For means from -1 to 1. The keys are negative, so that MISSING still comes last."""
    rounded = floor((mean - 1.5) * RESOLUTION + 0.5)  # so that equal means tie
    return rounded * MAX_LANE_LEVELS + code


@routine
def order_levels(work: SplitWorkspace, levels: Levels, low: int, stop: int, n_groups: int) -> int:
    """Fill `level_groups` for the loaded codes from `low` up to `stop`. Return how many have rows.

    `levels.place` gets each one's place in the order, or MISSING if it has no rows.
    """
    groups = level_groups(work, n_groups)
    n_levels = stop - low
    n_present = _sum_levels(work, groups, low, stop)
    sort_keys = work.gains
    spread = max(math.sqrt(work.node.max_square), TINY)  # no mean amount is further from 0
    for start in range(0, n_groups, LANES):
        weight = load(groups.weight, start)
        mean = load(groups.amount, start) / spread / weight
        codes = count_from(float(start))
        # Of two levels, the first goes left.
        keys = key_by_mean_and_code(mean, codes) if n_present > 2 else codes
        is_present = (weight > 0) & (codes < n_levels)
        store(sort_keys, start, where(is_present, keys, math.inf))
    for start in range(0, n_groups, LANES):
        own_keys = load(sort_keys, start)
        n_smaller = full(0.0)
        for j in range(n_levels):
            n_smaller += where(sort_keys[j] < own_keys, 1.0, 0.0)
        places = where(own_keys < math.inf, n_smaller, MISSING)
        store(groups.keys, start, places)
        store(levels.place, start, places)
    return n_present


@inlined
def _sum_levels(work: SplitWorkspace, groups: Groups, low: int, stop: int) -> int:
    rows = Groups(work.node.n_rows, work.keys, work.weight, work.amount)
    if low + groups.n > stop:  # the missing rows take the code after the last
        for start in range(0, rows.n, LANES):
            store(rows.keys, start, minimum(load(rows.keys, start), stop))
    n_present = 0
    for start in range(0, groups.n, LANES):
        codes = count_from(low + start)
        if has_few_cuts(rows, groups.n - start):
            weight, amount = sum_few_cuts(rows, low + start, groups.n - start, True)
        else:
            weight, amount = sum_left_sides(with_float_keys(rows, work.float_keys), codes, True)
        store(groups.weight, start, weight)
        store(groups.amount, start, amount)
        n_present += popcount(lane_bits((weight > 0) & (codes < stop)))
    return n_present


@inlined
def list_ordered_levels(work: SplitWorkspace, levels: Levels, low: int, stop: int) -> None:
    """Put the best cut of the order in `best_level` and `best_branch`."""
    n_listed = 0
    for j in range(stop - low):
        levels.best_level[unsigned(n_listed)] = low + j
        levels.best_branch[unsigned(n_listed)] = levels.place[j] > work.best.cut
        n_listed += levels.place[j] != MISSING
    work.best.n_levels = n_listed
