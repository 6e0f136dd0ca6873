"""Score cuts under each criterion, moving rows to the left one at a time or a bin at a time.

Every sweep divides the rows of `work.total`, and starts with those of `work.left` on the left.

- A `*_rows` sweep sets ``gains[i]`` for the cut after the i-th sorted row.
- A `*_bins` sweep sets ``gains[b]`` for the cut after bin b. If `with_bounds`, it also sets
  ``upper_bounds[b]``, which no cut inside the bin can exceed. Chapter 20 proves the bounds.

Both kinds return their greatest gain.

Squared error and Gini share one form. If the left side's sum of targets exceeds its fair
share by E, the *excess*, the gain is ``|E|² W / (W_L W_R)``. For Gini the targets are one-hot
vectors.
"""

import math

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.lanes import maximum
from treeshelf.kernels.split.workspace import (
    ENTROPY,
    GINI,
    NO_GAIN,
    POSITION,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)

TINY = 1e-300  # keeps a divisor, or the argument of a logarithm, above zero


@inlined
def squared_gain(scale: float, square: float, left: float, total: float) -> float:
    """The gain for |E|² = `square`, where `scale` is W times the node's `gain_scale`."""
    right = maximum(total - left, 1e-14 * total)  # a very light side can be lost in rounding
    return scale * (square / (left * right + TINY))


@inlined
def squared_bound(node: Record, square: float, start: float, span: float, total: float) -> float:
    """The most gain with |E|² at most `square` and W_L from `start` to `start` + `span`."""
    end = start + span
    least_product = min(start * (total - start), end * (total - end))
    if least_product > 1e-9 * total * total:
        return node.gain_scale * total * (square / least_product)
    # In the first or last bin, |E| is at most √max_square times the lighter side's weight.
    heavier = max(total - min(end, total - start), 1e-30 * total)
    return node.gain_scale * total * (math.sqrt(node.max_square) * math.sqrt(square) / heavier)


@inlined
def _scalar_start(work: SplitWorkspace) -> tuple[float, float]:
    """The mean amount of the rows being divided, and the excess of those already on the left."""
    mean = (work.total[SUMS] + work.total[SUMS + 1]) / max(work.total[WEIGHT], TINY)
    return mean, work.left[SUMS] + work.left[SUMS + 1] - mean * work.left[WEIGHT]


@inlined
def scalar_rows(work: SplitWorkspace, start: int, stop: int) -> float:
    total = work.total[WEIGHT]
    left = work.left[WEIGHT]
    scale = work.node.gain_scale * total
    mean, excess = _scalar_start(work)
    max_gain = NO_GAIN
    for i in range(unsigned(start), unsigned(stop)):
        row = work.packed_keys[i] & POSITION
        left += work.weight[row]
        excess += work.amount[row] - mean * work.weight[row]
        gain = squared_gain(scale, excess * excess, left, total)
        work.gains[i] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def scalar_bins(work: SplitWorkspace, n_bins: int, with_bounds: bool) -> float:
    total = work.total[WEIGHT]
    left = work.left[WEIGHT]
    scale = work.node.gain_scale * total
    mean, excess = _scalar_start(work)
    max_gain = NO_GAIN
    for b in range(n_bins):
        offset = b * (SUMS + 2)
        weight = work.histogram[unsigned(offset + WEIGHT)]
        fall = work.histogram[unsigned(offset + SUMS)] - max(mean, 0.0) * weight
        rise = work.histogram[unsigned(offset + SUMS + 1)] - min(mean, 0.0) * weight
        if with_bounds:
            furthest = max(excess + rise, -(excess + fall))
            square = furthest * furthest
            work.upper_bounds[b] = squared_bound(work.node, square, left, weight, total)
        left += weight
        excess += fall + rise
        gain = squared_gain(scale, excess * excess, left, total)
        work.gains[b] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def gini_rows(work: SplitWorkspace, start: int, stop: int) -> float:
    """Follow |E|² and p·E, which need only the moving row's own class."""
    total = work.total[WEIGHT]
    left = work.left[WEIGHT]
    square = 0.0  # |E|²
    product = 0.0  # p·E
    share_square = 0.0  # |p|²
    for k in range(unsigned(SUMS), unsigned(work.node.n_stats)):
        work.running[k] = work.left[k]
        share = work.total[k] * (1 / total)
        excess = work.left[k] - share * left
        square += excess * excess
        product += share * excess
        share_square += share * share

    max_gain = NO_GAIN
    for i in range(unsigned(start), unsigned(stop)):
        row = work.packed_keys[i] & POSITION
        weight = work.weight[row]
        k = unsigned(SUMS + work.label[row])
        share = work.total[k] * (1 / total)
        excess = work.running[k] - share * left
        square += weight * (2 * (excess - product) + weight * (1 - 2 * share + share_square))
        product += weight * (share - share_square)
        work.running[k] += weight
        left += weight
        right = total - left
        clipped = min(square, 2 * (right * right))  # only rounding can exceed this
        gain = squared_gain(total, clipped, left, total)
        work.gains[i] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def gini_bins(work: SplitWorkspace, n_bins: int, with_bounds: bool) -> float:
    n_stats = work.node.n_stats
    total = work.total[WEIGHT]
    left = work.left[WEIGHT]
    excesses = work.running
    for k in range(unsigned(SUMS), unsigned(n_stats)):
        excesses[k] = work.left[k] - work.total[k] * (left / total)

    max_gain = NO_GAIN
    for b in range(n_bins):
        offset = unsigned(b * n_stats)
        weight = work.histogram[offset + unsigned(WEIGHT)]
        square = 0.0
        furthest_square = 0.0
        for k in range(unsigned(SUMS), unsigned(n_stats)):
            share = work.total[k] * (1 / total)
            class_weight = work.histogram[offset + k]
            excess = excesses[k]
            if with_bounds:
                rise = class_weight - share * class_weight
                fall = share * (class_weight - weight)
                furthest = max(excess + rise, -(excess + fall))
                furthest_square += furthest * furthest
            excess = excess + class_weight - share * weight
            excesses[k] = excess
            square += excess * excess
        if with_bounds:
            work.upper_bounds[b] = squared_bound(work.node, furthest_square, left, weight, total)
        left += weight
        gain = squared_gain(total, square, left, total)
        work.gains[b] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def x_log_x(work: SplitWorkspace, x: float) -> float:
    if work.settings.has_log_table:
        return work.x_log_x[unsigned(i64(x))]
    return x * math.log2(x) if x > 0 else 0.0


@inlined
def _both_sides(work: SplitWorkspace, left: float, total: float) -> float:
    return x_log_x(work, left) + x_log_x(work, total - left)


@inlined
def _entropy_start(work: SplitWorkspace) -> float:
    """The gain, less the term for the two sides' weights. `running` takes the left's classes."""
    terms = class_cost(work, work.total)
    for k in range(unsigned(SUMS), unsigned(work.node.n_stats)):
        work.running[k] = work.left[k]
        terms += _both_sides(work, work.left[k], work.total[k])
    return terms


@inlined
def _entropy_move(work: SplitWorkspace, k: int, weight: float) -> float:
    """Move `weight` of the class at `k` to the left, and return the change in its term."""
    before = work.running[k]
    work.running[k] = before + weight
    new_term = _both_sides(work, before + weight, work.total[k])
    return new_term - _both_sides(work, before, work.total[k])


@inlined
def entropy_rows(work: SplitWorkspace, start: int, stop: int) -> float:
    total = work.total[WEIGHT]
    left = work.left[WEIGHT]
    terms = _entropy_start(work)
    max_gain = NO_GAIN
    for i in range(unsigned(start), unsigned(stop)):
        row = work.packed_keys[i] & POSITION
        terms += _entropy_move(work, unsigned(SUMS + work.label[row]), work.weight[row])
        left += work.weight[row]
        gain = terms - _both_sides(work, left, total)
        work.gains[i] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def entropy_bins(work: SplitWorkspace, n_bins: int, with_bounds: bool) -> float:
    """For the bound, each class's term lies under its chord, the weights' over its tangent."""
    n_stats = work.node.n_stats
    total = work.total[WEIGHT]
    left = work.left[WEIGHT]
    terms = _entropy_start(work)
    max_gain = NO_GAIN
    for b in range(n_bins):
        offset = unsigned(b * n_stats)
        weight = work.histogram[offset + unsigned(WEIGHT)]
        log_left = 0.0
        log_right = 0.0
        if with_bounds:
            middle = left + weight / 2
            log_left = math.log2(max(middle, TINY))
            log_right = math.log2(max(total - middle, TINY))
        bound = terms - left * log_left - (total - left) * log_right
        for k in range(unsigned(SUMS), unsigned(n_stats)):
            class_weight = work.histogram[offset + k]
            change = _entropy_move(work, k, class_weight)
            bound += max(change - (log_left - log_right) * class_weight, 0.0)
            terms += change
        work.upper_bounds[b] = bound
        left += weight
        gain = terms - _both_sides(work, left, total)
        work.gains[b] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def _error_gain(work: SplitWorkspace) -> float:
    """The gain in weight classified rightly, with the left's classes in `running`."""
    majority = 0.0
    left_majority = 0.0
    right_majority = 0.0
    for k in range(unsigned(SUMS), unsigned(work.node.n_stats)):
        majority = max(majority, work.total[k])
        left_majority = max(left_majority, work.running[k])
        right_majority = max(right_majority, work.total[k] - work.running[k])
    return left_majority + right_majority - majority


@inlined
def error_rows(work: SplitWorkspace, start: int, stop: int) -> float:
    for k in range(work.node.n_stats):
        work.running[k] = work.left[k]
    max_gain = NO_GAIN
    for i in range(unsigned(start), unsigned(stop)):
        row = work.packed_keys[i] & POSITION
        work.running[SUMS + work.label[row]] += work.weight[row]
        gain = _error_gain(work)
        work.gains[i] = gain
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def error_bins(work: SplitWorkspace, n_bins: int) -> float:
    for k in range(work.node.n_stats):
        work.running[k] = work.left[k]
    max_gain = NO_GAIN
    for b in range(n_bins):
        add_bins(work, b, b + 1, work.running)
        gain = _error_gain(work)
        work.gains[b] = gain
        work.upper_bounds[b] = gain + work.histogram[b * work.node.n_stats + WEIGHT]
        max_gain = max(max_gain, gain)
    return max_gain


@inlined
def class_cost(work: SplitWorkspace, stats: np.ndarray) -> float:
    """``W I`` for the rows that `stats` describes."""
    criterion = work.settings.criterion
    total = stats[WEIGHT]
    squares = 0.0
    logs = 0.0
    majority = 0.0
    for k in range(unsigned(SUMS), unsigned(work.node.n_stats)):
        squares += stats[k] * (stats[k] / total)
        majority = max(majority, stats[k])
        if criterion == ENTROPY:
            logs += x_log_x(work, stats[k])
    if criterion == ENTROPY:
        return x_log_x(work, total) - logs
    return total - (squares if criterion == GINI else majority)


@inlined
def add_bins(work: SplitWorkspace, start: int, stop: int, stats: np.ndarray) -> None:
    """Add the bins from `start` up to `stop` to `stats`."""
    n_stats = work.node.n_stats
    for k in range(n_stats):
        total = stats[k]
        for b in range(start, stop):
            total += work.histogram[unsigned(b * n_stats + k)]
        stats[k] = total


@inlined
def score_rows(work: SplitWorkspace, start: int, stop: int) -> float:
    if work.node.is_scalar:
        return scalar_rows(work, start, stop)
    if work.settings.criterion == GINI:
        return gini_rows(work, start, stop)
    if work.settings.criterion == ENTROPY:
        return entropy_rows(work, start, stop)
    return error_rows(work, start, stop)


@inlined
def score_bins(work: SplitWorkspace, n_bins: int, with_bounds: bool) -> float:
    if work.node.is_scalar:
        return scalar_bins(work, n_bins, with_bounds)
    return _class_bins(work, n_bins, with_bounds)


@routine
def _class_bins(work: SplitWorkspace, n_bins: int, with_bounds: bool) -> float:
    if work.settings.criterion == GINI:
        return gini_bins(work, n_bins, with_bounds)
    if work.settings.criterion == ENTROPY:
        return entropy_bins(work, n_bins, with_bounds)
    return error_bins(work, n_bins)
