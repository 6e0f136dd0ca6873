"""Sum a node's rows into bins of neighbouring keys."""

import math

from treeshelf.kernels.dtypes import Record, i64, u32, unsigned
from treeshelf.kernels.jit import add_four, inlined, routine
from treeshelf.kernels.lanes import LANES, count_from, full, load, minimum, padded, store
from treeshelf.kernels.split.workspace import (
    COUNT,
    FEW_ROWS,
    MAX_BINS,
    SQUARED_ERROR,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)

N_COPIES = 4
FEW_BINS = 16


@inlined
def choose_bins(node: Record, span: int) -> tuple[int, int]:
    """Return `shift` and the number of bins, each of ``2**shift`` keys, or no bins to sort.

    `span` is the node's greatest key less its least.
    """
    if span < MAX_BINS and span * node.n_stats < (4 if node.is_scalar else 2) * node.n_rows:
        return 0, span + 1
    if node.n_rows <= FEW_ROWS:
        return 0, 0
    max_bins = min(MAX_BINS, i64(math.sqrt(8 * node.n_rows)))
    shift = 0
    while span >> shift >= max_bins:
        shift += 1
    return shift, (span >> shift) + 1


@inlined
def bin_of(key: int, low: int, shift: int, n_bins: int) -> int:
    """The key's bin, where the first starts at `low`. MISSING falls in the bin after the last."""
    return min(u32(u32(key - u32(low)) >> u32(shift & 31)), u32(n_bins))


@routine
def build_histogram(work: SplitWorkspace, low: int, shift: int, n_bins: int) -> None:
    """Sum the rows into bins of ``2**shift`` keys from `low`, and the rest into `work.missing`."""
    node = work.node
    copy_size = _clear_histogram(work, n_bins)
    copies = (count_from(0) & (N_COPIES - 1)) * copy_size
    for start in range(0, node.n_rows, LANES):
        bins = minimum((load(work.keys, start) - low) >> shift, n_bins)
        store(work.bin_offset, start, copies + bins * node.n_stats)
    if node.is_scalar and shift == 0:
        # No cut lies inside such a bin, so it needs no bound, and one sum can hold its amounts.
        for i in range(node.n_rows):
            add_four(
                work.histogram, i64(work.bin_offset[i]), 1.0, work.weight[i], work.amount[i], 0.0
            )
        _merge_copies(work, copy_size)
    else:
        _sum_by_label(work, n_bins, copy_size)
    _note_missing(work, n_bins)


@inlined
def _sum_by_label(work: SplitWorkspace, n_bins: int, copy_size: int) -> None:
    node = work.node
    histogram = work.histogram
    n_stats = node.n_stats
    has_row_limit = work.settings.min_leaf_rows > 1
    with_counts = has_row_limit and not node.is_unweighted
    if with_counts or work.settings.criterion == SQUARED_ERROR or node.n_rows < n_bins * n_stats:
        for i in range(node.n_rows):
            bin_start = work.bin_offset[i]
            histogram[unsigned(SUMS) + bin_start + work.label[i]] += work.amount[i]
            histogram[unsigned(WEIGHT) + bin_start] += work.weight[i]
            if with_counts:
                histogram[unsigned(COUNT) + bin_start] += 1
        _merge_copies(work, copy_size)
    else:  # one addition for each row is enough, since a bin's class weights give the rest
        for i in range(node.n_rows):
            histogram[unsigned(SUMS) + work.bin_offset[i] + work.label[i]] += work.weight[i]
        _merge_copies(work, copy_size)
        _complete_from_class_weights(work, n_bins)
    if has_row_limit and node.is_unweighted:
        for b in range(n_bins + 1):
            histogram[unsigned(b * n_stats + COUNT)] = histogram[unsigned(b * n_stats + WEIGHT)]


@inlined
def _clear_histogram(work: SplitWorkspace, n_bins: int) -> int:
    """Make room for the bins, and return how far apart its copies are, or 0 if there is one.

    An addition to a bin must wait for the one before. So where bins are few, the rows take
    turns among N_COPIES copies of the histogram.
    """
    size = padded((n_bins + 1) * work.node.n_stats)
    rows_to_repay = size // 2 if n_bins <= FEW_BINS else N_COPIES * size
    has_copies = work.node.n_rows >= rows_to_repay and N_COPIES * (n_bins + LANES) <= MAX_BINS
    for start in range(0, N_COPIES * size if has_copies else size, LANES):
        store(work.histogram, start, full(0.0))
    return size if has_copies else 0


@inlined
def _merge_copies(work: SplitWorkspace, copy_size: int) -> None:
    histogram = work.histogram
    for start in range(0, copy_size, LANES):
        first_two = load(histogram, start) + load(histogram, start + copy_size)
        last_two = load(histogram, start + 2 * copy_size) + load(histogram, start + 3 * copy_size)
        store(histogram, start, first_two + last_two)


@inlined
def _note_missing(work: SplitWorkspace, n_bins: int) -> None:
    for k in range(work.node.n_stats):
        work.missing[k] = work.histogram[unsigned(n_bins * work.node.n_stats + k)]


@inlined
def _complete_from_class_weights(work: SplitWorkspace, n_bins: int) -> None:
    histogram = work.histogram
    n_stats = work.node.n_stats
    if work.node.is_scalar:  # the sums are to be of the deviations of targets that are 0 and 1
        mean = work.node.mean_target
        for offset in range(0, (n_bins + 1) * n_stats, SUMS + 2):
            zeros = histogram[unsigned(offset + SUMS)]
            ones = histogram[unsigned(offset + SUMS + 1)]
            histogram[unsigned(offset + WEIGHT)] = zeros + ones
            histogram[unsigned(offset + SUMS)] = zeros * -mean
            histogram[unsigned(offset + SUMS + 1)] = ones * (1 - mean)
        return
    for b in range(n_bins + 1):
        offset = b * n_stats
        weight = 0.0
        for k in range(unsigned(offset + SUMS), unsigned(offset + n_stats)):
            weight += histogram[k]
        histogram[unsigned(offset + WEIGHT)] = weight
