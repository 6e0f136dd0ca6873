"""Find the cut of sorted rows that removes most entropy, while scoring few of the cuts.

Shared rows have fractional weights, whose logarithms cannot come from a table. So the search is
a branch and bound. The class weights at the two ends of a range of cuts bound the gain of every
cut inside it, and the range is halved only if that bound can match the best gain so far.

Here a cut is known by the number of rows on its left, and f(x) is x log2 x.
"""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, new_record, record_type, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.split.criteria import TINY, x_log_x
from treeshelf.kernels.split.histogram import build_histogram
from treeshelf.kernels.split.workspace import POSITION, SUMS, SplitWorkspace
from treeshelf.tolerances import TIE

NO_CUT = 0
MIN_BLOCK_BITS = 3  # adding up to 8 rows to a checkpoint is quick beside a cut's logarithms
MAX_ENDS = 34  # the two of the first range, and one more for each time that it is halved

KNOWN_ROWS = record_type(
    n_rows=np.int64,
    n_labels=np.int64,
    block_bits=np.int64,  # a block has 2**block_bits rows
    weight=np.float64,
    cost=np.float64,  # their weight times their entropy
)


class CutSearch(NamedTuple):
    # The rows that have the feature, in the order of `work.packed_keys`.
    known: Record
    weights: np.ndarray
    labels: np.ndarray
    class_weights: np.ndarray
    checkpoints: np.ndarray  # by block, then label: the weight before the block

    cuts: np.ndarray  # those that the size limits allow
    scored: np.ndarray  # those that have been scored
    gains: np.ndarray  # and their gains

    # The ends of the ranges still to search. End 0 is the leftmost, and the rest are a stack.
    ends: np.ndarray  # as indices into `cuts`
    left_weight: np.ndarray
    left: np.ndarray  # by end, then label: the weight on the left
    terms: np.ndarray  # f of that, plus f of the weight on the right


def new_cut_search(n_rows: int, n_classes: int) -> CutSearch:
    return CutSearch(
        known=new_record(KNOWN_ROWS),
        weights=np.empty(n_rows),
        labels=np.empty(n_rows, np.uint32),
        class_weights=np.empty(n_classes),
        checkpoints=np.empty(n_rows + 2 * n_classes),
        cuts=np.empty(n_rows, np.uint32),
        scored=np.empty(n_rows, np.uint32),
        gains=np.empty(n_rows),
        ends=np.empty(MAX_ENDS, np.int64),
        left_weight=np.empty(MAX_ENDS),
        left=np.empty(MAX_ENDS * n_classes),
        terms=np.empty(MAX_ENDS * n_classes),
    )


@inlined
def load_rows(work: SplitWorkspace, search: CutSearch, n_rows: int) -> None:
    """Take in the rows of ``work.packed_keys[:n_rows]``, which are sorted."""
    for i in range(n_rows):
        position = work.packed_keys[i] & POSITION
        search.weights[i] = work.weight[position]
        search.labels[i] = work.label[position]


@inlined
def load_merged_rows(work: SplitWorkspace, search: CutSearch, n_keys: int) -> int:
    """Take in one row for all those of each loaded key and class, and return how many that makes.

    A histogram merges them and puts them in order at once.
    """
    build_histogram(work, 0, 0, n_keys)
    n_stats = work.node.n_stats
    n_rows = 0
    for key in range(n_keys):
        for k in range(n_stats - SUMS):
            weight = work.histogram[unsigned(key * n_stats + SUMS + k)]
            work.packed_keys[unsigned(n_rows)] = key << 32
            search.weights[unsigned(n_rows)] = weight
            search.labels[unsigned(n_rows)] = k
            n_rows += i64(weight > 0)
    return n_rows


@inlined
def sum_blocks(work: SplitWorkspace, search: CutSearch, n_rows: int) -> None:
    """Describe the loaded rows, and fill in their checkpoints."""
    n_labels = work.node.n_stats - SUMS
    bits = MIN_BLOCK_BITS
    while 1 << bits < n_labels:  # so that the checkpoints take no longer than the rows
        bits += 1
    checkpoints = search.checkpoints
    size = ((n_rows >> bits) + 2) * n_labels
    for i in range(size):
        checkpoints[i] = 0.0
    for i in range(n_rows):
        next_block = (i >> bits) + 1
        checkpoints[unsigned(next_block * n_labels + search.labels[i])] += search.weights[i]

    known = search.known
    known.n_rows = n_rows
    known.n_labels = n_labels
    known.block_bits = bits
    known.weight = 0.0
    known.cost = 0.0
    for k in range(n_labels):
        total = 0.0
        for i in range(k, size, n_labels):
            total += checkpoints[unsigned(i)]
            checkpoints[unsigned(i)] = total
        search.class_weights[k] = total
        known.weight += total
        known.cost -= x_log_x(work, total)
    known.cost += x_log_x(work, known.weight)


@inlined
def list_cuts(work: SplitWorkspace, search: CutSearch, min_weight: float) -> int:
    """List the cuts between different keys that leave enough on each side. Return how many."""
    n_rows = search.known.n_rows
    min_rows = work.settings.min_leaf_rows
    min_weight -= TIE * search.known.weight
    first = max(min_rows, _rows_to_reach(search, min_weight, 0, 1))
    last = n_rows - max(min_rows, _rows_to_reach(search, min_weight, n_rows - 1, -1))
    packed = work.packed_keys
    n_cuts = 0
    for cut in range(first, last + 1):
        search.cuts[unsigned(n_cuts)] = cut
        n_cuts += i64(packed[unsigned(cut - 1)] >> 32 != packed[unsigned(cut)] >> 32)
    return n_cuts


@inlined
def _rows_to_reach(search: CutSearch, min_weight: float, start: int, step: int) -> int:
    """How many rows from one end it takes to make up a weight, or else all of them."""
    weight = 0.0
    n_taken = 0
    while weight < min_weight and n_taken < search.known.n_rows:
        weight += search.weights[unsigned(start + step * n_taken)]
        n_taken += 1
    return n_taken


@routine
def best_cut(work: SplitWorkspace, search: CutSearch, n_cuts: int, floor: float) -> int:
    """The first listed cut that ties with the best, or NO_CUT if none gains more than `floor`.

    The range in hand runs from end 0 to the end on top of the stack.
    """
    tolerance = work.node.tolerance
    if search.known.cost <= floor + tolerance:
        return NO_CUT
    best_gain = floor
    n_scored = 0
    top = 0
    search.ends[0] = 0
    while True:
        cut = i64(search.cuts[unsigned(search.ends[top])])
        gain = score_cut(work, search, cut, top)
        best_gain = max(best_gain, gain)
        search.scored[n_scored] = cut
        search.gains[n_scored] = gain
        n_scored += 1
        while top and not _may_reach(search, top, best_gain - tolerance):
            _copy_to_leftmost(search, top)  # and so on to the next range
            top -= 1
        if search.ends[0] == n_cuts - 1:
            break
        middle = (search.ends[0] + search.ends[top]) // 2
        search.ends[top + 1] = middle if top else n_cuts - 1  # the first range is of all the cuts
        top += 1
    if best_gain <= floor + tolerance:
        return NO_CUT
    return _first_reaching(search, n_scored, best_gain - tolerance)


@inlined
def _first_reaching(search: CutSearch, n_scored: int, gain: float) -> int:
    first = search.known.n_rows
    for i in range(n_scored):
        if search.gains[i] >= gain:
            first = min(first, i64(search.scored[i]))
    return first


@routine
def score_cut(work: SplitWorkspace, search: CutSearch, cut: int, end: int) -> float:
    """Return the cut's gain, and keep its sums as those of `end`."""
    known = search.known
    n_labels = known.n_labels
    offset = end * n_labels
    block = cut >> known.block_bits
    for k in range(n_labels):
        search.left[unsigned(offset + k)] = search.checkpoints[unsigned(block * n_labels + k)]
    for i in range(unsigned(block << known.block_bits), unsigned(cut)):
        search.left[unsigned(offset + search.labels[i])] += search.weights[i]

    gain = known.cost
    left_weight = 0.0
    for k in range(n_labels):
        left = search.left[unsigned(offset + k)]
        term = x_log_x(work, left) + x_log_x(work, search.class_weights[k] - left)
        search.terms[unsigned(offset + k)] = term
        gain += term
        left_weight += left
    search.left_weight[end] = left_weight
    return gain - x_log_x(work, left_weight) - x_log_x(work, known.weight - left_weight)


@inlined
def _may_reach(search: CutSearch, end: int, gain: float) -> bool:
    """Whether a cut between the leftmost end and this one might gain so much.

    The term for the two sides' weights is concave, and so lies under its tangent at the middle.
    With that in its place the gain is convex in each class's weight, and greatest at an end.
    """
    if search.ends[end] - search.ends[0] < 2:
        return False
    known = search.known
    middle = (search.left_weight[0] + search.left_weight[end]) / 2
    log_right = math.log2(max(known.weight - middle, TINY))
    slope = math.log2(max(middle, TINY)) - log_right
    bound = known.cost - known.weight * log_right
    for k in range(known.n_labels):
        other = unsigned(end * known.n_labels + k)
        at_start = search.terms[k] - slope * search.left[k]
        at_end = search.terms[other] - slope * search.left[other]
        bound += max(at_start, at_end)
    return bound >= gain


@inlined
def _copy_to_leftmost(search: CutSearch, end: int) -> None:
    n_labels = search.known.n_labels
    search.ends[0] = search.ends[end]
    search.left_weight[0] = search.left_weight[end]
    for k in range(n_labels):
        search.left[k] = search.left[unsigned(end * n_labels + k)]
        search.terms[k] = search.terms[unsigned(end * n_labels + k)]
