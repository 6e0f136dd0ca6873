"""Put a small node's keys in `work.lane_keys`, in the order along which they are to be cut.

For a number, that is its ranks. For a category, it is the means of the levels at this node.
"""

import math

from treeshelf.kernels.dtypes import unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.lanes import (
    LANES,
    floor,
    full,
    gather,
    lane_max,
    lane_min,
    load,
    maximum,
    minimum,
    store,
    where,
)
from treeshelf.kernels.split.categorical import RESOLUTION
from treeshelf.kernels.split.columns import Columns, is_unordered, locate_keys
from treeshelf.kernels.split.criteria import TINY
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.kernels.split.workspace import MISSING, SplitWorkspace

BEFORE_ALL = -(2.0**60)  # less than any key


@inlined
def load_small_keys(columns: Columns, work: SplitWorkspace, feature: int) -> tuple[float, float]:
    """Load the ranks or codes, and return the least and the greatest."""
    table, index = locate_keys(columns, feature)
    column = table[unsigned(index)]
    low = full(MISSING)
    high = full(0)
    for start in range(0, work.node.n_rows, LANES):
        keys = gather(column, work.rows, start)
        store(work.lane_keys, start, keys)
        low = minimum(low, keys)
        high = maximum(high, keys)
    return lane_min(low), lane_max(high)


@inlined
def needs_ordering(columns: Columns, work: SplitWorkspace, feature: int, first: float) -> bool:
    """Whether the loaded keys, of which `first` is the least, are of three or more levels."""
    may_have_three = (columns.n_levels[unsigned(feature)] > 2) & (work.node.n_rows > 2)
    if not (is_unordered(columns, feature) & may_have_three):
        return False
    second = full(MISSING)
    last = full(0)
    for start in range(0, work.node.n_rows, LANES):
        codes = load(work.lane_keys, start)
        second = minimum(second, where(codes > first, codes, MISSING))
        last = maximum(last, where(codes < MISSING, codes, 0))
    return lane_min(second) < lane_max(last)


@routine
def order_levels(work: SplitWorkspace) -> float:
    """Replace each code by a key that orders the levels by mean, and then by code.

    The keys are negative, so that MISSING still comes last. Return the greatest.
    """
    new_keys = work.gains  # which this search does not use
    spread = max(math.sqrt(work.node.max_square), TINY)  # no mean amount is further from 0
    for start in range(0, work.node.n_rows, LANES):
        codes = load(work.lane_keys, start)
        weight = full(0)
        amount = full(0)
        for i in range(work.node.n_rows):
            is_same = work.lane_keys[i] == codes
            weight = where(is_same, weight + work.weight[i], weight)
            amount = where(is_same, amount + work.amount[i], amount)
        negative_mean = amount / spread / weight - 1.5
        rounded = floor(negative_mean * RESOLUTION + 0.5)  # so that equal means tie
        keys = rounded * MAX_PLAIN_LEVELS + codes
        store(new_keys, start, where(codes < MISSING, keys, MISSING))
    high = full(BEFORE_ALL)
    for start in range(0, work.node.n_rows, LANES):
        keys = load(new_keys, start)
        store(work.lane_keys, start, keys)
        high = maximum(high, keys)
    return lane_max(high)


@inlined
def put_missing_first(work: SplitWorkspace) -> float:
    """Give the missing rows the key BEFORE_ALL, and return the greatest key that is left."""
    high = full(BEFORE_ALL)
    for start in range(0, work.node.n_rows, LANES):
        keys = load(work.lane_keys, start)
        keys = where(keys < MISSING, keys, BEFORE_ALL)
        store(work.lane_keys, start, keys)
        high = maximum(high, keys)
    return lane_max(high)
