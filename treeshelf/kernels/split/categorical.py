"""Find the best way to divide a categorical feature's levels in two.

There are three families of candidates:

ORDERED
    Sort the levels by their mean target, and cut the order. For a numeric target or two
    classes this finds the best subset. For more classes, it tries one order for each of the
    heaviest few.
ONE_VS_REST
    Each level against all the others.
EVERY_SUBSET
    All of them, in a Gray code, so that each differs from the last by one level.

Each family is written into the histogram as a sequence of *moves*: the change in the left
side's stats from one candidate to the next. So the sweep that scores bins scores subsets too.
The last move always leaves every level on the left, facing the missing rows.
"""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, new_record, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.rng import mix
from treeshelf.kernels.split.criteria import TINY
from treeshelf.kernels.split.histogram import build_histogram
from treeshelf.kernels.split.sorting import pack_keys, sort_packed
from treeshelf.kernels.split.sweep import count_cuts, has_leaf_limits, start_sweep, sweep_bins
from treeshelf.kernels.split.workspace import (
    BEST_SPLIT,
    MAX_LANE_LEVELS,
    MISSING,
    POSITION,
    SUMS,
    WEIGHT,
    SplitWorkspace,
)

ORDERED, ONE_VS_REST, EVERY_SUBSET = range(3)
MAX_ORDERS = 4
LEVEL_BITS = 24  # the low bits of a sort key, which say whose it is
RESOLUTION = 2.0**37  # shares are rounded to about eleven digits, so that equal ones tie


class Levels(NamedTuple):
    """Scratch space, indexed by a level's place among those present at the node."""

    present: np.ndarray  # the level's code
    stats: np.ndarray
    flat_stats: np.ndarray  # the same memory
    best_level: np.ndarray  # `present` as it was for the best split so far
    best_branch: np.ndarray

    # For a column of many levels. The rows with no level then have the last place.
    place: np.ndarray  # by code, and last for MISSING
    sides: np.ndarray  # the stats of the two branches
    side_means: np.ndarray
    rival: Record  # the best split before this column was tried
    rival_level: np.ndarray
    rival_branch: np.ndarray


def new_levels(n_levels: int, work: SplitWorkspace) -> Levels:
    n_levels = max(n_levels, MAX_LANE_LEVELS)
    stats = np.empty((n_levels + 1, len(work.node_stats)))
    return Levels(
        present=np.empty(n_levels, np.uint32),
        stats=stats,
        flat_stats=stats.ravel(),
        best_level=np.empty(n_levels, np.uint32),
        best_branch=np.empty(n_levels + 1, np.uint32),
        place=np.empty(n_levels + 1, np.uint32),
        sides=np.empty((2, len(work.node_stats))),
        side_means=np.empty((2, len(work.node_stats))),
        rival=new_record(BEST_SPLIT),
        rival_level=np.empty(n_levels, np.uint32),
        rival_branch=np.empty(n_levels, np.uint32),
    )


@routine
def count_levels(work: SplitWorkspace, levels: Levels, n_levels: int) -> int:
    """Fill `levels` and `work.missing` from the loaded keys. Return the number present."""
    is_sparse = n_levels > 4 * work.node.n_rows + 16
    n_bins = _renumber_keys(work, levels) if is_sparse else n_levels
    build_histogram(work, 0, 0, n_bins)
    return collect_levels(work, levels, n_bins, is_sparse)


@routine
def collect_levels(work: SplitWorkspace, levels: Levels, n_bins: int, is_renumbered: bool) -> int:
    """Copy the histogram's bins that have rows into `levels`, and return their number."""
    n_stats = work.node.n_stats
    n_present = 0
    for b in range(n_bins):
        if work.histogram[unsigned(b * n_stats + WEIGHT)] > 0:
            levels.present[unsigned(n_present)] = levels.present[b] if is_renumbered else b
            for k in range(n_stats):
                levels.stats[unsigned(n_present), k] = work.histogram[unsigned(b * n_stats + k)]
            n_present += 1
    return n_present


@inlined
def _renumber_keys(work: SplitWorkspace, levels: Levels) -> int:
    """Number the levels present from 0, so that a small node does not pay for all of them."""
    n_rows = pack_keys(work)
    sort_packed(work.packed_keys, work.sort_buffer, n_rows)
    n_present = 0
    previous = -1
    for i in range(n_rows):
        key = work.packed_keys[i] >> 32
        if key == MISSING:
            break
        n_present += key != previous
        previous = key
        levels.present[unsigned(n_present - 1)] = key
        work.keys[work.packed_keys[i] & POSITION] = n_present - 1
    return n_present


@routine
def search_levels(
    work: SplitWorkspace,
    levels: Levels,
    feature: int,
    n_present: int,
    order_seed: int,
) -> bool:
    """Try subsets of the levels in `levels`. Return False if the rows are all alike.

    An `order_seed` other than 0 puts the levels in a random order, and just one cut of that
    order is tried.
    """
    has_missing = work.missing[WEIGHT] > 0
    if n_present + i64(has_missing) < 2:
        return False
    n_sides = 2 if has_missing and work.settings.learns_missing else 1
    family = _choose_family(work, n_present, order_seed)
    n_labels = work.node.n_stats - SUMS
    orders_by_class = family == ORDERED and n_labels > 2 and not order_seed
    n_orders = min(n_labels, MAX_ORDERS) if orders_by_class else 1

    for order in range(n_orders):
        if family == ORDERED:
            label = _nth_heaviest_label(work, order) if orders_by_class else 1
            _sort_levels(work, levels, n_present, label, order_seed)
        n_moves = _count_moves(family, n_present)
        n_skipped = i64(0)
        if order_seed and n_moves > 2:
            n_skipped = mix(order_seed, i64(-2)) % (n_moves - 1)
            n_moves = 2
        _write_moves(work, levels, n_present, family, n_moves, n_skipped)

        first_cut = order * n_moves  # cuts are numbered through all the orders, for ties
        for missing_left in range(n_sides):
            start_sweep(work, missing_left)
            n_cuts = count_cuts(n_moves, n_sides, missing_left)
            sweep_bins(work, feature, n_cuts, n_cuts, first_cut, 0, missing_left)
        if work.best.feature == feature and work.best.cut >= first_cut:
            move = work.best.cut - first_cut
            work.best.n_levels = n_present
            for j in range(n_present):
                is_left = move == n_moves - 1 or _is_left(family, move + n_skipped, j)
                levels.best_branch[unsigned(_level_at(work, family, j))] = not is_left
                levels.best_level[j] = levels.present[j]
    return True


@inlined
def _choose_family(work: SplitWorkspace, n_present: int, order_seed: int) -> int:
    settings = work.settings
    if n_present == 2:
        return EVERY_SUBSET
    if order_seed:
        return ORDERED
    if settings.one_vs_rest:
        return ONE_VS_REST
    if settings.n_labels == 2 or n_present > settings.max_exhaustive_levels:
        return ORDERED
    # With only two of several classes present the ordering theorem still holds, but a
    # leaf limit voids it, and then every subset is tried as at any other node.
    if work.node.n_stats == SUMS + 2 and not has_leaf_limits(work):
        return ORDERED
    return EVERY_SUBSET


@inlined
def _is_left(family: int, move: int, j: int) -> bool:
    """Whether the j-th level is on the left after `move`."""
    if family == EVERY_SUBSET:
        gray_code = (move + 1) ^ ((move + 1) >> 1)
        return (gray_code >> j) & 1 == 1
    return j <= move if family == ORDERED else j == move


@inlined
def _level_at(work: SplitWorkspace, family: int, j: int) -> int:
    """The place in `Levels` of the family's j-th level."""
    return work.packed_keys[unsigned(j)] & (2**LEVEL_BITS - 1) if family == ORDERED else j


@inlined
def _count_moves(family: int, n_present: int) -> int:
    if family == EVERY_SUBSET:
        return 1 << (n_present - 1)
    if family == ONE_VS_REST and n_present > 1:
        return n_present + 1
    return n_present


@inlined
def _write_moves(
    work: SplitWorkspace,
    levels: Levels,
    n_present: int,
    family: int,
    n_moves: int,
    n_skipped: int,
) -> None:
    """Write the family's moves into the histogram. The first takes in `n_skipped` more."""
    for k in range(n_moves * work.node.n_stats):
        work.histogram[k] = 0.0
    last = n_moves - 1 + n_skipped
    for move in range(last):
        j = move
        if family == EVERY_SUBSET:  # a Gray code flips the lowest set bit of its counter
            j = 0
            while ((move + 1) >> j) & 1 == 0:
                j += 1
        sign = 1.0 if _is_left(family, move, j) else -1.0
        _add_level(work, levels, max(move - n_skipped, 0), _level_at(work, family, j), sign)
        if family == ONE_VS_REST and move > 0:
            _add_level(work, levels, move, j - 1, -1.0)
    for j in range(n_present):
        if last == 0 or not _is_left(family, last - 1, j):
            _add_level(work, levels, n_moves - 1, _level_at(work, family, j), 1.0)


@inlined
def _add_level(work: SplitWorkspace, levels: Levels, move: int, level: int, sign: float) -> None:
    n_stats = work.node.n_stats
    for k in range(n_stats):
        work.histogram[unsigned(move * n_stats + k)] += sign * levels.stats[unsigned(level), k]


@inlined
def _sort_levels(
    work: SplitWorkspace, levels: Levels, n_present: int, label: int, order_seed: int
) -> None:
    """Sort the levels, into `work.packed_keys`, by mean target, share of `label`, or chance."""
    for j in range(n_present):
        amount = levels.stats[j, unsigned(SUMS + label)]
        if work.node.is_scalar:
            amount += levels.stats[j, SUMS]
        key = key_by_mean(work.node, amount, levels.stats[j, WEIGHT])
        if order_seed:
            key = key_by_chance(order_seed, i64(levels.present[j]))
        work.packed_keys[j] = key << LEVEL_BITS | j
    sort_packed(work.packed_keys, work.sort_buffer, n_present)


@inlined
def key_by_mean(node: Record, amount: float, weight: float) -> int:
    """A key of 39 bits that orders levels by their mean amount."""
    if node.is_scalar:
        amount /= max(math.sqrt(node.max_square), TINY)  # which puts the mean between -1 and 1
    return i64((amount / weight + 1.5) * RESOLUTION + 0.5)


@inlined
def key_by_chance(order_seed: int, level: int) -> int:
    """A key of 39 bits that puts levels in a random order."""
    return (mix(order_seed, level) >> 21) << 7


@inlined
def _nth_heaviest_label(work: SplitWorkspace, n: int) -> int:
    """The label that comes at `n`, from 0, when the node's classes are ranked by weight."""
    last_share = math.inf
    last_label = -1
    for _ in range(n + 1):
        top_share = -1.0
        top_label = 0
        for label in range(work.node.n_stats - SUMS):
            share = work.node_stats[SUMS + label] / work.node_stats[WEIGHT]
            share = math.floor(share * RESOLUTION + 0.5)
            comes_later = share < last_share or (share == last_share and label > last_label)
            if comes_later and share > top_share:
                top_share = share
                top_label = label
        last_share = top_share
        last_label = top_label
    return last_label
