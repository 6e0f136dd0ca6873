"""From a node's histogram alone, bound the gain of each feature. Most need no closer look.

Gains here are those of the sweeps, in which each side has one more row, of weight λ and
amount 0. They exceed the true gain by the node's `gain_offset`.
"""

import numpy as np

from treeshelf.kernels.boosting.histograms import Bins, bin_stats, is_empty
from treeshelf.kernels.boosting.levels import LEAST_SHARE, gather_levels
from treeshelf.kernels.dtypes import Record, i64, unsigned
from treeshelf.kernels.jit import data_pointer, inlined, routine
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.sampling import FeatureSampler, draw_feature
from treeshelf.kernels.split.workspace import COUNT, NO_GAIN, SUMS, WEIGHT, SplitWorkspace


@inlined
def gain_offset(histogram: np.ndarray, l2: float) -> float:
    """G²/(H + λ) - G²/(H + 2λ): a split has two penalised leaves where the node had one."""
    _, weight, fall, rise = bin_stats(histogram, 0)
    amount = fall + rise
    return amount * amount / (weight + l2) * (l2 / (weight + 2 * l2))


@routine
def bound_features(
    columns: Columns,
    bins: Bins,
    work: SplitWorkspace,
    levels: Levels,
    sampler: FeatureSampler,
    lightest_row: float,
    histogram: np.ndarray,
    bounds: np.ndarray,
) -> float:
    """Fill in `bounds`, with NO_GAIN for a feature that is not drawn. Return the greatest."""
    settings = work.settings
    sums = data_pointer(histogram)
    lightest_side = settings.min_leaf_rows * lightest_row + settings.l2
    lightest_side = max(lightest_side, settings.min_leaf_weight)
    for feature in range(len(bounds)):
        bounds[feature] = NO_GAIN
    greatest = 0.0
    for n_drawn in range(len(sampler.features)):
        if n_drawn >= sampler.sampling.max_features and greatest > 0:
            break
        feature = unsigned(draw_feature(sampler.sampling, sampler.features, n_drawn))
        start = bins.start[feature]
        stop = bins.start[feature + unsigned(1)]
        n_levels = columns.n_levels[feature]
        if n_levels:
            n_present = gather_levels(work, levels, bins, histogram, i64(feature), n_levels)
            bound = _bound_subsets(work, levels, n_present, sums)
        else:
            bound = 0.0
            for missing_left in range(1 if is_empty(sums, stop - 1) else 2):
                side = _bound_cuts(sums, bins, start, stop, missing_left, settings, lightest_side)
                bound = max(bound, side)
        bounds[feature] = bound
        greatest = max(greatest, bound)
    return greatest


@inlined
def _bound_subsets(
    work: SplitWorkspace, levels: Levels, n_present: int, histogram: np.ndarray
) -> float:
    """No two subsets of the levels gain more than a branch for each level would."""
    n_rows, total, fall, rise = bin_stats(histogram, 0)
    bound = -(fall + rise) * (fall + rise) / (total + 2 * work.settings.l2)
    most_rows = work.missing[COUNT]
    if most_rows:
        amount = work.missing[SUMS] + work.missing[SUMS + 1]
        bound += amount * amount / max(work.missing[WEIGHT], LEAST_SHARE * total)
    for j in range(n_present):
        bound += levels.stats[j, SUMS] * levels.stats[j, SUMS] / levels.stats[j, WEIGHT]
        most_rows = max(most_rows, levels.stats[j, COUNT])
    return bound if n_present and n_rows - most_rows >= work.settings.min_leaf_rows else 0.0


@inlined
def _bound_cuts(
    histogram: np.ndarray,
    bins: Bins,
    start: int,
    stop: int,
    missing_left: int,
    settings: Record,
    lightest_side: float,
) -> float:
    """The greatest gain after a bin or, by the convex bound of chapter 20, inside a wide one."""
    n_rows, total, fall, rise = bin_stats(histogram, 0)
    total += 2 * settings.l2
    mean = (fall + rise) / total
    most_left = n_rows - settings.min_leaf_rows
    least_product = lightest_side * (total - lightest_side)
    n_left = 0.0
    left = settings.l2
    excess = -mean * left
    if missing_left:
        n_left, weight, fall, rise = bin_stats(histogram, stop - 1)
        left += weight
        excess += fall + rise - mean * weight

    bound = 0.0
    product = left * (total - left)
    for b in range(start, stop - 1):
        if n_left >= most_left:
            break
        count, weight, fall, rise = bin_stats(histogram, b)
        fall -= max(mean, 0.0) * weight
        rise -= min(mean, 0.0) * weight
        furthest = max(excess + rise, -(excess + fall))
        product_before = product
        n_left += count
        left += weight
        excess += fall + rise
        product = left * (total - left)
        if n_left < settings.min_leaf_rows:
            continue
        if bins.is_wide[unsigned(b)]:
            least = max(min(product_before, product), least_product)
            bound = max(bound, furthest * furthest / least)
        elif n_left <= most_left:
            bound = max(bound, excess * excess / max(product, least_product))
    return bound * total
