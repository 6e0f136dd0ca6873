"""The vocabulary of the split search, and the scratch space that one thread needs for it.

key
    What the search sees of a row's value: its rank in the column, its level's code, or MISSING.
cut
    A split of the keys. Those up to the cut go left.
gain
    ``W I(node) - W_L I(left) - W_R I(right)``, not divided by the node's weight.
stats
    The sums that describe some rows: their COUNT, their WEIGHT, and from SUMS onwards one sum
    for each label.
label, amount
    A row adds its amount to the sum for its label. With classes, the label is the class,
    numbered among those at the node, and the amount is the row's weight.
scalar node
    One whose target is a single number: in regression, or for Gini with two classes present.
    There the amount is the weighted deviation from the node's mean, and the label is 0 below
    the mean and 1 above it.
histogram
    The stats of each bin, end to end. A bin holds the rows whose keys lie in one range.
packed key
    A row's key in the high 32 bits of an integer, and its position in the node in the low 32.
    Sorting these integers sorts the rows.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, aligned_empty, new_record, record_type
from treeshelf.kernels.lanes import LANES, padded

GINI, ENTROPY, ERROR, SQUARED_ERROR = range(4)
COUNT, WEIGHT, SUMS = range(3)
MISSING = 2**31 - 1  # above every other key
POSITION = 2**32 - 1  # the bits of a packed key that hold the position
NO_GAIN = -1e300  # marks a cut that is not allowed
MAX_BINS = 4096
MAX_LANE_LEVELS = 16  # that can be ordered in lanes, with the missing rows as one
FEW_ROWS = 128  # up to this many rows are sorted by counting

# The kernels index raw pointers, so nothing stops them at the end of an array. These are the
# places where they go past the rows or bins in hand, on purpose.
EXTRA_BINS = 2  # one for the missing rows, and one for the last move of a subset search
SORT_PADDING = 256  # the radix sort counts each digit just past the keys that it sorts
SHORT_BLOCK = 8  # the sort by counting pads its keys with one block, to read whole blocks only

SETTINGS = record_type(
    criterion=np.int64,
    n_labels=np.int64,  # the table's classes, or 2 for a numeric target
    min_leaf_rows=np.int64,
    min_leaf_weight=np.float64,
    l2=np.float64,  # boosting's penalty λ, and otherwise 0
    learns_missing=np.bool_,  # otherwise only the rows that have the feature are scored
    has_log_table=np.bool_,  # the weights are integers, and `x_log_x` reaches their total
    uses_lanes=np.bool_,  # see lanewise/
    one_vs_rest=np.bool_,
    is_monotonic=np.bool_,  # some feature has a direction
    max_exhaustive_levels=np.int64,
)
NODE_SUMMARY = record_type(
    n_rows=np.int64,
    n_stats=np.int64,  # SUMS, plus the number of labels at this node
    is_scalar=np.bool_,
    is_unweighted=np.bool_,  # leaves need several rows, and a weight can serve as their count
    mean_target=np.float64,
    gain_scale=np.float64,  # the gain for each unit of squared error removed
    max_square=np.float64,  # at least the squared distance from any target to the mean
    cost=np.float64,  # W I(node)
    tolerance=np.float64,  # gains this close are tied
)
BEST_SPLIT = record_type(
    gain=np.float64,
    feature=np.int64,  # -1 until a split is found
    cut=np.int64,
    missing_left=np.int64,
    n_levels=np.int64,  # present at the node, if the feature is categorical
    threshold=np.float64,  # NaN, unless it was drawn at random
)


class SplitWorkspace(NamedTuple):
    settings: Record  # which splits may be chosen
    node: Record  # the node in hand
    best: Record  # its best split so far

    # The node's rows, by position. The last is repeated, with no weight, to fill its lanes.
    rows: np.ndarray
    keys: np.ndarray  # on the feature in hand
    weight: np.ndarray
    amount: np.ndarray
    label: np.ndarray
    bin_offset: np.ndarray  # where the row's bin starts in the histogram, plus its label

    # Stats.
    node_stats: np.ndarray
    missing: np.ndarray  # of the rows that lack the feature in hand
    total: np.ndarray  # of the rows being divided: the node's, or only the known ones
    left: np.ndarray  # of the rows on the left when a sweep starts
    running: np.ndarray  # a sweep's own sums
    histogram: np.ndarray

    gains: np.ndarray  # of the cuts in hand
    upper_bounds: np.ndarray  # by bin: no cut inside it gains more

    float_keys: np.ndarray  # see lanewise/
    packed_keys: np.ndarray
    sort_buffer: np.ndarray
    short_keys: np.ndarray  # for the sorting of a few rows, or any other few integers
    n_smaller: np.ndarray  # for that sort alone

    x_log_x: np.ndarray  # x log2 x for x = 0, 1, 2, ...
    directions: np.ndarray  # by feature, if `is_monotonic`: 1 if the right side must predict more


def new_workspace(n_rows: int, n_classes: int, n_levels: int) -> SplitWorkspace:
    """Scratch space for nodes of up to `n_rows` rows and columns of up to `n_levels` levels."""
    settings = new_record(SETTINGS)
    settings.n_labels = max(n_classes, 2)
    n_stats = SUMS + max(n_classes, 2)
    n_bins = max(MAX_BINS, n_levels) + EXTRA_BINS
    n_cuts = max(n_rows, n_bins)
    return SplitWorkspace(
        settings=settings,
        node=new_record(NODE_SUMMARY),
        best=new_record(BEST_SPLIT),
        rows=np.empty(n_rows + LANES, np.uint32),
        keys=np.empty(padded(n_rows), np.uint32),
        weight=aligned_empty(padded(n_rows)),
        amount=aligned_empty(padded(n_rows)),
        label=np.empty(padded(n_rows), np.uint32),
        bin_offset=np.empty(max(n_rows, MAX_LANE_LEVELS) + LANES, np.uint32),
        node_stats=np.zeros(n_stats),
        missing=np.zeros(n_stats),
        total=np.zeros(n_stats),
        left=np.zeros(n_stats),
        running=np.zeros(n_stats),
        histogram=aligned_empty(padded(n_bins * n_stats)),
        gains=aligned_empty(n_cuts),
        upper_bounds=np.empty(n_bins),
        float_keys=aligned_empty(padded(max(n_rows, MAX_LANE_LEVELS))),
        packed_keys=np.empty(n_cuts, np.int64),
        sort_buffer=np.empty(n_cuts + SORT_PADDING, np.int64),
        short_keys=np.empty(FEW_ROWS + SHORT_BLOCK, np.int32),
        n_smaller=np.zeros(FEW_ROWS + SHORT_BLOCK, np.int32),
        x_log_x=np.empty(0),
        directions=np.empty(0, np.int64),
    )
