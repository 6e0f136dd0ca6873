"""Work out which way each row goes at a split, and reorder the rows to match.

Marking turns each loaded key into the row's branch, so that the split becomes the cut at 0.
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

UNDECIDED = MISSING  # in place of a branch, for a row that lacks the feature


@inlined
def mark_levels(work: SplitWorkspace, levels: Levels, branch_of_level: np.ndarray) -> bool:
    """Mark the rows by the best split's levels, and return whether any is UNDECIDED.

    `branch_of_level` is all UNDECIDED between uses, so a level not listed counts as missing.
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
def mark_cut(work: SplitWorkspace, n_rows: int, cut: int) -> None:
    for i in range(n_rows):
        work.keys[i] = UNDECIDED if work.keys[i] == MISSING else i64(work.keys[i] > cut)


@inlined
def rows_beside_cut(work: SplitWorkspace, rows: np.ndarray, cut: int) -> tuple[int, int]:
    """The rows whose loaded keys are just below and just above the cut."""
    # Measured from just past the cut, and wrapping round, the key above it is the nearest,
    # and the key below it the furthest.
    nearest = full(MISSING)
    furthest = full(-1)
    above = full(0)
    below = full(0)
    for start in range(0, len(rows), LANES):
        places = count_from(start)
        distance = (load(work.keys, start) - (cut + 1)) & MISSING
        above = where(distance < nearest, places, above)
        below = where(distance > furthest, places, below)
        nearest = minimum(nearest, distance)
        furthest = maximum(furthest, distance)
    place_below = lane_min(where(furthest == lane_max(furthest), below, MISSING))
    place_above = lane_min(where(nearest == lane_min(nearest), above, MISSING))
    return i64(rows[unsigned(place_below)]), i64(rows[unsigned(place_above)])


@inlined
def partition(work: SplitWorkspace, rows: np.ndarray, cut: int, missing_branch: int) -> int:
    """Move the loaded rows that go left to the front, keeping their order. Return their number."""
    right_rows = work.bin_offset  # free once the search is over
    left_key = MISSING if missing_branch == 0 else -1  # which no row has
    n_left = 0
    n_right = 0
    for start in range(0, len(rows), LANES):
        keys = load(work.keys, start)
        keys = where(keys == left_key, 0, keys)
        keys = where(count_from(start) < len(rows), keys, MISSING)
        moving = load(work.rows, start)
        n_left = append(work.rows, n_left, moving, keys <= cut)
        n_right = append(right_rows, n_right, moving, keys > cut)
    for start in range(0, len(rows) - n_left, LANES):
        store(work.rows, n_left + start, load(right_rows, start))
    last_start = padded(len(rows)) - LANES
    for start in range(0, last_start, LANES):
        store(rows, start, load(work.rows, start))
    for lane in range(LANES):  # always eight steps, so that there is no end to guess
        i = unsigned(min(last_start + lane, len(rows) - 1))
        rows[i] = work.rows[i]
    return n_left
