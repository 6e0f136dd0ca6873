"""Find the best cut along the loaded keys, exactly, while sorting as little as possible.

A small node is sorted and swept. A large one is *bounded, then refined*: sum its rows into
bins, score the cuts between bins, and sort only the *open* bins, whose upper bound says that a
cut inside them could still match the best so far.
"""

import math

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.lanes import LANES, append, count_from, gather, load, minimum, store, where
from treeshelf.kernels.split.criteria import add_bins
from treeshelf.kernels.split.histogram import build_histogram, choose_bins
from treeshelf.kernels.split.node import key_range
from treeshelf.kernels.split.sorting import pack_keys, sort_rows
from treeshelf.kernels.split.sweep import (
    count_cuts,
    gain_to_match,
    start_sweep,
    sweep_bins,
    sweep_rows,
)
from treeshelf.kernels.split.workspace import COUNT, MISSING, POSITION, SUMS, WEIGHT, SplitWorkspace


@inlined
def search_cuts(work: SplitWorkspace, feature: int) -> bool:
    """Try every cut of the loaded keys. Return False if they are all alike."""
    low, high, has_missing = key_range(work)
    if high < 0 or (low == high and not has_missing):
        return False
    search_range(work, feature, low, high, has_missing)
    return True


@routine
def search_range(
    work: SplitWorkspace, feature: int, low: int, high: int, has_missing: bool
) -> None:
    """As `search_cuts`, given the `key_range` of keys that differ."""
    n_sides = 2 if has_missing and work.settings.learns_missing else 1
    shift, n_bins = choose_bins(work.node, high - low)
    if n_bins:
        build_histogram(work, low, shift, n_bins)

    for missing_left in range(n_sides):
        if n_bins:
            start_sweep(work, missing_left)
            n_cuts = count_cuts(n_bins, n_sides, missing_left)
            sweep_bins(work, feature, n_bins, n_cuts, low, shift, missing_left)
            if shift == 0:  # a bin for each key leaves nothing to refine
                continue
            n_sorted = _pack_open_bins(work, low, shift, n_bins)
        else:
            n_sorted = pack_keys(work)
        sort_rows(work, n_sorted)
        if n_bins == 0:
            n_known = _set_aside_missing(work)
            n_sorted = count_cuts(n_known, n_sides, missing_left) + 1
            start_sweep(work, missing_left)

        start = i64(0)
        n_bins_passed = i64(0)
        while start < n_sorted:  # sweep each open bin in turn, or the whole of a small node
            stop = n_sorted
            if n_bins:
                b, stop = next_open_bin(work, low, shift, start, n_sorted)
                add_bins(work, n_bins_passed, b, work.left)
                n_bins_passed = b
            sweep_rows(work, feature, start, stop - 1, missing_left)
            start = stop


@inlined
def _set_aside_missing(work: SplitWorkspace) -> int:
    """Sum the missing rows, which sort last, into `work.missing`. Return the number known."""
    for k in range(work.node.n_stats):
        work.missing[k] = 0.0
    n_known = work.node.n_rows
    while work.packed_keys[unsigned(n_known - 1)] >> 32 == MISSING:
        n_known -= 1
        row = work.packed_keys[unsigned(n_known)] & POSITION
        work.missing[COUNT] += 1
        work.missing[WEIGHT] += work.weight[row]
        work.missing[SUMS + work.label[row]] += work.amount[row]
    return n_known


@inlined
def _pack_open_bins(work: SplitWorkspace, low: int, shift: int, n_bins: int) -> int:
    """Pack the keys of the rows in open bins, and return their number."""
    needed = gain_to_match(work)
    n_open = 0
    for b in range(n_bins):
        n_open += work.upper_bounds[b] >= needed
    if n_open == 0:
        return 0
    work.upper_bounds[n_bins] = -math.inf  # the bin of the missing rows
    positions = work.bin_offset  # free once the histogram is built
    bins = work.short_keys  # and so is this until the sort
    n_rows = work.node.n_rows
    n_packed = 0
    for start in range(0, n_rows, LANES):
        places = count_from(start)
        unclipped = (load(work.keys, start) - low) >> shift
        store(bins, 0, where(places < n_rows, minimum(unclipped, n_bins), n_bins))
        is_open = gather(work.upper_bounds, bins, 0) >= needed
        n_packed = append(positions, n_packed, places, is_open)
    for j in range(n_packed):
        work.packed_keys[j] = i64(work.keys[positions[j]]) << 32 | i64(positions[j])
    return n_packed


@inlined
def next_open_bin(
    work: SplitWorkspace, low: int, shift: int, start: int, n_sorted: int
) -> tuple[int, int]:
    """The bin of the sorted row at `start`, and where that bin's rows stop."""
    b = ((work.packed_keys[unsigned(start)] >> 32) - low) >> shift
    next_bin_key = low + ((b + 1) << shift)
    stop = start + 1
    while stop < n_sorted and work.packed_keys[unsigned(stop)] >> 32 < next_bin_key:
        stop += 1
    return b, stop
