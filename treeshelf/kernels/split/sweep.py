"""Sweep along bins or sorted rows, and keep the best cut that the leaf limits allow."""

import math

from treeshelf.kernels.dtypes import unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.lanes import minimum
from treeshelf.kernels.split.criteria import score_bins, score_rows
from treeshelf.kernels.split.monotonic import forbid_bins, forbid_rows, has_direction
from treeshelf.kernels.split.node import update_best
from treeshelf.kernels.split.workspace import COUNT, NO_GAIN, POSITION, WEIGHT, SplitWorkspace
from treeshelf.tolerances import TIE


@inlined
def start_sweep(work: SplitWorkspace, missing_left: int) -> None:
    """Set the rows to be divided, and those that are on the left before any cut."""
    for k in range(work.node.n_stats):
        set_aside = 0.0 if work.settings.learns_missing else work.missing[k]
        work.total[k] = work.node_stats[k] - set_aside
        work.left[k] = work.missing[k] if missing_left else 0.0
    # A penalty on the leaves is the same as one more row on each side, of weight λ and amount 0.
    work.total[WEIGHT] += 2 * work.settings.l2
    work.left[WEIGHT] += work.settings.l2


@inlined
def count_cuts(n_parts: int, n_sides: int, missing_left: int) -> int:
    """The cuts along `n_parts` bins or rows, when missing rows are tried on `n_sides` sides."""
    if n_sides == 2 and not missing_left:
        return n_parts  # a cut after the last parts the known rows from the missing
    return n_parts - 1


@routine
def sweep_bins(
    work: SplitWorkspace,
    feature: int,
    n_bins: int,
    n_cuts: int,
    low: int,
    shift: int,
    missing_left: int,
) -> None:
    """Score the bins, and try the cuts after the first `n_cuts` of them."""
    if score_bins(work, n_bins, shift > 0) <= gain_to_match(work):
        return
    if has_leaf_limits(work):
        n_stats = work.node.n_stats
        count = work.left[COUNT]
        weight = work.left[WEIGHT]
        for b in range(n_cuts):
            count += work.histogram[unsigned(b * n_stats + COUNT)]
            weight += work.histogram[unsigned(b * n_stats + WEIGHT)]
            work.gains[b] = work.gains[b] if is_allowed(work, count, weight) else NO_GAIN
    if has_direction(work, feature):
        forbid_bins(work, feature, n_cuts, missing_left)
    best = _first_best(work, 0, n_cuts)
    if best >= 0:
        last_key = low + ((best + 1) << shift) - 1
        update_best(work, work.gains[best], feature, last_key, missing_left)


@inlined
def sweep_rows(
    work: SplitWorkspace, feature: int, start: int, stop: int, missing_left: int
) -> None:
    """Try the cuts after the sorted rows from `start` up to `stop`."""
    packed_keys = work.packed_keys
    gains = work.gains
    if score_rows(work, start, stop) <= gain_to_match(work):
        return
    for i in range(unsigned(start), unsigned(stop)):
        keys_differ = packed_keys[i] >> 32 != packed_keys[i + unsigned(1)] >> 32
        gains[i] = gains[i] if keys_differ else NO_GAIN
    if has_leaf_limits(work):
        count = work.left[COUNT]
        weight = work.left[WEIGHT]
        for i in range(unsigned(start), unsigned(stop)):
            count += 1
            weight += work.weight[packed_keys[i] & POSITION]
            gains[i] = gains[i] if is_allowed(work, count, weight) else NO_GAIN
    if has_direction(work, feature):
        forbid_rows(work, feature, start, stop, missing_left)
    best = _first_best(work, start, stop)
    if best >= 0:
        update_best(work, gains[best], feature, packed_keys[best] >> 32, missing_left)


@inlined
def gain_to_match(work: SplitWorkspace) -> float:
    """A cut that gains no more than this can neither beat the best split nor tie with it."""
    return work.best.gain - work.node.tolerance


@inlined
def has_leaf_limits(work: SplitWorkspace) -> bool:
    return work.settings.min_leaf_rows > 1 or work.settings.min_leaf_weight > 0


@inlined
def is_allowed(work: SplitWorkspace, count: float, weight: float) -> bool:
    """Whether a left side of this count and weight leaves both sides large enough."""
    settings = work.settings
    fewer = minimum(count, work.total[COUNT] - count)
    lighter = minimum(weight, work.total[WEIGHT] - weight)
    has_rows = fewer >= (settings.min_leaf_rows if settings.min_leaf_rows > 1 else -math.inf)
    has_weight = lighter >= settings.min_leaf_weight - TIE * work.total[WEIGHT]
    return has_rows & has_weight


@inlined
def _first_best(work: SplitWorkspace, start: int, stop: int) -> int:
    """Where the gains first reach their maximum, or -1 if that falls short of the best so far."""
    max_gain = NO_GAIN
    for i in range(unsigned(start), unsigned(stop)):
        max_gain = max(max_gain, work.gains[i])
    if max_gain <= gain_to_match(work):
        return -1
    while work.gains[unsigned(start)] < max_gain - work.node.tolerance:
        start += 1
    return start
