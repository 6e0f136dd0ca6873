"""Take a category's levels from a histogram and, if they are many, discount what is noise.

The best subset of many levels fits a node's rows well even if the column is noise. A single tree
checks it on rows left out (split/many_levels.py), but that needs a pass over the rows, which is
what histograms are there to save. So here each level's mean is pulled towards the others', as far
as it is unreliable. treeshelf.splits.shrinkage explains the rule, and is its plain twin.
"""

import math

import numpy as np

from treeshelf.kernels.boosting.histograms import Bins, bin_stats, load_missing
from treeshelf.kernels.dtypes import unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.kernels.split.workspace import COUNT, SUMS, WEIGHT, SplitWorkspace

LEAST_RELIABILITY = 0.2  # a level that is less reliable than this counts as missing
LEAST_SHARE = 1e-15  # of a node's weight: a lighter level may be lost in a subtraction


@routine
def gather_levels(
    work: SplitWorkspace,
    levels: Levels,
    bins: Bins,
    histogram: np.ndarray,
    feature: int,
    n_levels: int,
) -> int:
    """Fill `levels` and `work.missing`, as `count_levels` does. Return the number present."""
    start = bins.start[feature]
    stop = bins.start[feature + 1] - 1
    least_rows = 1
    prior = 0.0
    if n_levels > MAX_PLAIN_LEVELS:
        least_rows = 2
        prior = _prior_weight(histogram, start, stop)
        if prior == math.inf:
            return 0

    load_missing(work, histogram, stop)
    least_weight = prior * LEAST_RELIABILITY / (1 - LEAST_RELIABILITY)
    n_present = 0
    for b in range(start, stop):
        count, weight, fall, rise = bin_stats(histogram, b)
        weight = max(weight, LEAST_SHARE * histogram[WEIGHT])
        if count >= least_rows and weight >= least_weight:
            j = unsigned(n_present)
            levels.present[j] = bins.level[unsigned(b)]
            levels.stats[j, COUNT] = count
            levels.stats[j, WEIGHT] = weight
            levels.stats[j, SUMS] = fall + rise
            levels.stats[j, SUMS + 1] = 0.0
            n_present += 1
        elif count:
            work.missing[COUNT] += count
            work.missing[WEIGHT] += weight
            work.missing[SUMS] += fall + rise
    if prior > 0:
        _shrink(levels.stats, n_present, work.missing, prior)
    return n_present


@inlined
def _prior_weight(histogram: np.ndarray, start: int, stop: int) -> float:
    """The weight at which a level's mean is half signal and half noise; infinite if no signal."""
    _, total, fall, rise = bin_stats(histogram, 0)
    amount_squares, products, weight_squares, _ = bin_stats(histogram, 1)
    mean = (fall + rise) / total
    noise = max(amount_squares - 2 * mean * products + mean * mean * weight_squares, 0.0) / total
    least_weight = LEAST_SHARE * total

    n_counted = 0.0
    counted_weight = 0.0
    between = 0.0
    for b in range(start, stop):
        count, weight, fall, rise = bin_stats(histogram, b)
        is_counted = 1.0 if count > 1 else 0.0  # a factor, since the processor cannot guess an `if`
        excess = fall + rise - mean * weight
        n_counted += is_counted
        counted_weight += is_counted * weight
        between += is_counted * (excess * excess / max(weight, least_weight))
    signal = between - noise * (n_counted + math.sqrt(2 * n_counted))
    return noise * counted_weight / signal if signal > 0 else math.inf


@inlined
def _shrink(stats: np.ndarray, n_present: int, missing: np.ndarray, prior: float) -> None:
    """Pull the means of the levels, and of the missing rows, to a centre that keeps their total."""
    missing_amount = missing[SUMS] + missing[SUMS + 1]
    missing_pull = prior / (missing[WEIGHT] + prior)
    amount = missing_pull * missing_amount
    weight = missing_pull * missing[WEIGHT]
    for j in range(n_present):
        pull = prior / (stats[j, WEIGHT] + prior)
        amount += pull * stats[j, SUMS]
        weight += pull * stats[j, WEIGHT]
    centre = amount / weight

    missing[SUMS] -= missing_pull * (missing_amount - centre * missing[WEIGHT])
    for j in range(n_present):
        pull = prior / (stats[j, WEIGHT] + prior)
        stats[j, SUMS] -= pull * (stats[j, SUMS] - centre * stats[j, WEIGHT])
