"""Work out which way each row goes at a split, and reorder the rows to match."""

import numpy as np

from treeshelf.kernels.dtypes import i64, u32, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import LANES, append, load, where
from treeshelf.kernels.split.categorical import Levels
from treeshelf.kernels.split.workspace import MISSING, SplitWorkspace

UNDECIDED = 2  # in place of a branch, for a row that lacks the feature


@inlined
def mark_levels(work: SplitWorkspace, levels: Levels, branch_of_level: np.ndarray) -> bool:
    """Turn the loaded keys into the best split's branches. Return whether any is UNDECIDED."""
    for i in range(work.node.n_rows):  # a level that the split does not list counts as missing
        if work.keys[i] != MISSING:
            branch_of_level[work.keys[i]] = UNDECIDED
    for j in range(work.best.n_levels):
        branch_of_level[levels.best_level[j]] = levels.best_branch[j]
    has_missing = False
    for i in range(work.node.n_rows):
        key = work.keys[i]
        work.keys[i] = UNDECIDED if key == MISSING else branch_of_level[key]
        has_missing |= work.keys[i] == UNDECIDED
    return has_missing


@inlined
def mark_cut(work: SplitWorkspace, rows: np.ndarray, cut: int) -> tuple[bool, int, int]:
    """As `mark_levels`, but also return the rows just below and just above the cut."""
    # Unsigned differences wrap round. Measured from just past the cut, the key above it is
    # therefore the nearest, and the key below it the furthest.
    origin = u32(cut + 1)
    nearest = u32(2**32 - 1)
    furthest = u32(0)
    greatest_key = u32(0)
    for i in range(len(rows)):
        distance = u32(work.keys[i] - origin)
        nearest = min(nearest, distance)
        furthest = max(furthest, distance)
        greatest_key = max(greatest_key, work.keys[i])

    row_below = u32(0)
    row_above = u32(0)
    for i in range(len(rows)):  # with no `if`, so that many rows go through at once
        key = work.keys[i]
        distance = u32(key - origin)
        row_below = max(row_below, u32(rows[i] * (distance == furthest)))
        row_above = max(row_above, u32(rows[i] * (distance == nearest)))
        work.keys[i] = u32(key >= origin) + u32(key == MISSING)
    return greatest_key == MISSING, i64(row_below), i64(row_above)


@inlined
def partition(work: SplitWorkspace, rows: np.ndarray, missing_branch: int) -> int:
    """Move the rows marked 0 to the front, keeping their order, and return their number."""
    right_rows = work.bin_offset  # free once the search is over
    n_left = 0
    n_right = 0
    n_in_lanes = len(rows) & -LANES
    for start in range(0, n_in_lanes, LANES):
        branches = load(work.keys, start)
        branches = where(branches == UNDECIDED, missing_branch, branches)
        moving = load(rows, start)
        n_left = append(rows, n_left, moving, branches == 0)
        n_right = append(right_rows, n_right, moving, branches == 1)
    for i in range(n_in_lanes, len(rows)):
        branch = missing_branch if work.keys[i] == UNDECIDED else i64(work.keys[i])
        # Writing to both sides, and moving on in only one, is faster than an `if`.
        row = rows[i]
        rows[unsigned(n_left)] = row
        right_rows[unsigned(n_right)] = row
        n_left += 1 - branch
        n_right += branch
    for i in range(n_right):
        rows[unsigned(n_left + i)] = right_rows[i]
    return n_left
