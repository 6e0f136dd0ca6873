"""Find a node's best split exactly, by giving CART's sweeps the features that may still win."""

import math

import numpy as np

from treeshelf.kernels.boosting.bounds import gain_offset
from treeshelf.kernels.boosting.histograms import N_STATS, Bins, bin_stats, is_empty, load_missing
from treeshelf.kernels.boosting.levels import gather_levels
from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.split.categorical import Levels, search_levels
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.criteria import add_bins
from treeshelf.kernels.split.histogram import bin_of
from treeshelf.kernels.split.node import reset_best
from treeshelf.kernels.split.numeric import next_open_bin
from treeshelf.kernels.split.sorting import sort_rows
from treeshelf.kernels.split.sweep import (
    count_cuts,
    gain_to_match,
    start_sweep,
    sweep_bins,
    sweep_rows,
)
from treeshelf.kernels.split.workspace import COUNT, SUMS, WEIGHT, SplitWorkspace
from treeshelf.tolerances import ROUNDING


@routine
def search_node(
    columns: Columns,
    bins: Bins,
    work: SplitWorkspace,
    levels: Levels,
    rows: np.ndarray,
    histogram: np.ndarray,
    bounds: np.ndarray,
) -> float:
    """Leave the best split in `work.best`, if any gains more than rounding. Return its gain."""
    best = work.best
    _load_node(work, histogram)
    offset = gain_offset(histogram, work.settings.l2)
    reset_best(work, offset)
    likeliest = i64(0)
    for feature in range(len(bounds)):
        if bounds[feature] > bounds[likeliest]:
            likeliest = feature

    # The likeliest goes first, and the cuts inside bins go last, so that most are ruled out.
    for inside_bins in range(2):
        for turn in range(-1, len(bounds)):
            feature = likeliest if turn < 0 else turn
            if turn == likeliest or bounds[feature] <= max(gain_to_match(work), offset):
                continue
            gain = best.gain
            if feature < best.feature:  # the first column wins a tie, whichever is searched first
                best.gain -= 2 * work.node.tolerance
            n_levels = columns.n_levels[feature]
            if n_levels and not inside_bins:
                n_present = gather_levels(work, levels, bins, histogram, feature, n_levels)
                _search_levels(work, levels, feature, n_present)
            elif bins.shift[feature] or not inside_bins:
                keys = columns.ranks[feature]
                _search_bins(keys, bins, work, rows, histogram, feature, inside_bins)
            if best.feature != feature:
                best.gain = gain
    return best.gain - offset


@inlined
def _load_node(work: SplitWorkspace, histogram: np.ndarray) -> None:
    count, weight, fall, rise = bin_stats(histogram, 0)
    for k in range(N_STATS):
        work.node_stats[k] = histogram[k]
    node = work.node
    node.n_rows = i64(count)
    node.n_stats = N_STATS
    node.is_scalar = True
    node.gain_scale = 1.0
    node.tolerance = ROUNDING * (rise - fall) * (rise - fall) / weight


@inlined
def _search_levels(work: SplitWorkspace, levels: Levels, feature: int, n_present: int) -> None:
    max_square = 0.0
    for j in range(n_present):
        mean = levels.stats[j, SUMS] / levels.stats[j, WEIGHT]
        max_square = max(max_square, mean * mean)
    work.node.max_square = max_square
    search_levels(work, levels, feature, n_present, 0)


@routine
def _search_bins(
    keys: np.ndarray,
    bins: Bins,
    work: SplitWorkspace,
    rows: np.ndarray,
    histogram: np.ndarray,
    feature: int,
    inside_bins: int,
) -> None:
    """Bound, then refine, as in split/numeric.py, but from a histogram that is already made."""
    first = bins.start[feature]
    stop = bins.start[feature + 1] - 1
    load_missing(work, histogram, stop)
    while first < stop and is_empty(histogram, first):
        first += 1
    while first < stop and is_empty(histogram, stop - 1):
        stop -= 1
    n_bins = stop - first
    for k in range(n_bins * N_STATS):
        work.histogram[k] = histogram[unsigned(first * N_STATS + k)]
    shift = bins.shift[feature]
    low = (first - bins.start[feature]) << shift
    work.node.max_square = math.inf  # not known, so a bin at either end is always refined

    n_sides = 2 if work.missing[COUNT] else 1
    for missing_left in range(n_sides):
        start_sweep(work, missing_left)
        n_cuts = count_cuts(n_bins, n_sides, missing_left)
        sweep_bins(work, feature, n_bins, n_cuts, low, shift, missing_left)
        if not inside_bins or not _open_bins(work, bins.is_wide[first:stop]):
            continue
        n_sorted = _pack_open_rows(work, keys, rows, low, shift, n_bins)
        sort_rows(work, n_sorted)
        start = i64(0)
        n_bins_passed = i64(0)
        while start < n_sorted:
            b, end = next_open_bin(work, low, shift, start, n_sorted)
            add_bins(work, n_bins_passed, b, work.left)
            n_bins_passed = b
            sweep_rows(work, feature, start, end - 1, missing_left)
            start = end


@inlined
def _open_bins(work: SplitWorkspace, is_wide: np.ndarray) -> int:
    """Set `work.keys[b]` to 1 if a cut inside bin b may win, or else 0. Return how many may."""
    needed = gain_to_match(work)
    n_open = 0
    for b in range(len(is_wide)):
        has_cuts = is_wide[b] & (work.histogram[b * N_STATS + COUNT] > 1)
        is_open = i64(has_cuts & (work.upper_bounds[b] >= needed))
        work.keys[b] = is_open
        n_open += is_open
    work.keys[len(is_wide)] = 0  # the bin of the missing rows
    return n_open


@routine
def _pack_open_rows(
    work: SplitWorkspace, keys: np.ndarray, rows: np.ndarray, low: int, shift: int, n_bins: int
) -> int:
    """Three simple loops are faster than one in which each write must wait for three reads."""
    is_open = work.label  # neither array has another use in boosting's search
    open_rows = work.bin_offset
    for i in range(len(rows)):
        is_open[i] = work.keys[bin_of(keys[rows[i]], low, shift, n_bins)]
    n_packed = 0
    for i in range(len(rows)):
        open_rows[unsigned(n_packed)] = rows[i]
        n_packed += i64(is_open[i])
    for i in range(n_packed):
        work.packed_keys[i] = i64(keys[open_rows[i]]) << 32 | i64(open_rows[i])
    return n_packed
