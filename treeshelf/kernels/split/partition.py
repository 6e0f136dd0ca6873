"""Work out which way each row goes at a split, and reorder the rows to match.

Marking turns each loaded key into the row's branch.
"""

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import (
    LANES,
    append,
    count_from,
    full,
    gather,
    lane_max,
    lane_min,
    load,
    maximum,
    minimum,
    padded,
    store,
    where,
)
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.workspace import MISSING, SplitWorkspace

UNDECIDED = 2  # in place of a branch, for a row that lacks the feature


@inlined
def mark_levels(work: SplitWorkspace, levels: Levels, branch_of_level: np.ndarray) -> bool:
    """Mark the rows by the best split's levels, and return whether any is UNDECIDED.

    `branch_of_level` is all UNDECIDED between uses, so a level that is not listed counts as missing.
    """
    for j in range(work.best.n_levels):
        branch_of_level[levels.best_level[j]] = levels.best_branch[j]
    no_level = len(branch_of_level) - 1
    greatest = full(0)
    for start in range(0, work.node.n_rows, LANES):
        store(work.keys, start, minimum(load(work.keys, start), no_level))
        branches = gather(branch_of_level, work.keys, start)
        store(work.keys, start, branches)
        greatest = maximum(greatest, branches)
    for j in range(work.best.n_levels):
        branch_of_level[levels.best_level[j]] = UNDECIDED
    return lane_max(greatest) == UNDECIDED


@inlined
def mark_cut(work: SplitWorkspace, rows: np.ndarray, cut: int) -> tuple[bool, int, int]:
    """As `mark_levels`, but also return the rows just below and just above the cut."""
    below = full(-1)  # each lane's nearest keys so far, and where they are
    above = full(MISSING)
    place_below = full(0)
    place_above = full(0)
    greatest = full(0)
    for start in range(0, len(rows), LANES):
        places = count_from(start)
        is_row = places < len(rows)
        keys = load(work.keys, start)
        is_nearer = is_row & (keys <= cut) & (keys > below)
        below = where(is_nearer, keys, below)
        place_below = where(is_nearer, places, place_below)
        is_nearer = is_row & (keys > cut) & (keys <= above)
        above = where(is_nearer, keys, above)
        place_above = where(is_nearer, places, place_above)
        greatest = maximum(greatest, where(is_row, keys, 0))
        store(work.keys, start, where(keys == MISSING, UNDECIDED, where(keys > cut, 1, 0)))
    row_below = rows[unsigned(lane_max(where(below == lane_max(below), place_below, 0)))]
    row_above = rows[unsigned(lane_max(where(above == lane_min(above), place_above, 0)))]
    return lane_max(greatest) == MISSING, i64(row_below), i64(row_above)


@inlined
def partition(work: SplitWorkspace, rows: np.ndarray, missing_branch: int) -> int:
    """Move the loaded rows marked 0 to the front, keeping their order. Return their number."""
    reordered = work.bin_offset  # free once the search is over
    n_left = 0
    n_placed = 0
    for branch in range(2):
        n_left = n_placed  # on the second round, the left rows are all placed
        for start in range(0, len(rows), LANES):
            marks = load(work.keys, start)
            branches = where(marks == UNDECIDED, missing_branch, marks)
            is_wanted = (branches == branch) & (count_from(start) < len(rows))
            n_placed = append(reordered, n_placed, load(work.rows, start), is_wanted)
    last_start = padded(len(rows)) - LANES
    for start in range(0, last_start, LANES):
        store(rows, start, load(reordered, start))
    for lane in range(LANES):  # always eight steps, so that there is no end to guess
        i = unsigned(min(last_start + lane, len(rows) - 1))
        rows[i] = reordered[i]
    return n_left
