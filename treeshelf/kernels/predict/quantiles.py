"""The distribution of the training targets that share a row's leaves (chapter 17).

A target is known by its *rank*, its place in the sorted targets. Each tree lists the ranks
in its bag leaf by leaf, so a leaf is a *run* of that list, and so is a whole subtree.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, kernel, nonallocating_kernel, routine
from treeshelf.tolerances import ROUNDING
from treeshelf.tree import Tree

SKIPPED = -1  # in place of a leaf: this tree has no say about the row
RANK_BITS = 32  # a packed key is the start of a run, above a rank
RANK_MASK = 2**RANK_BITS - 1
SEARCH_COST = 150  # bisecting a run for one quantile costs about as much as adding this many ranks
START, STOP = range(2)


class Runs(NamedTuple):
    """All the trees' lists, end to end. Within a run the ranks ascend."""

    first_node: np.ndarray  # where each tree's nodes begin in `bounds`
    first_place: np.ndarray  # where its list begins in `ranks`
    bounds: np.ndarray  # (nodes, 2): the START and STOP of a node's run in its tree's list
    ranks: np.ndarray
    cumulative: np.ndarray  # the share of the run's weight up to and including this place


@nonallocating_kernel
def mark_runs(tree: Tree, min_split_rows: int, bounds: np.ndarray, keys: np.ndarray) -> None:
    """Fill `bounds`, and pack each run's start into its keys, so that sorting keeps it whole.

    A node of fewer than `min_split_rows` rows is one run, which the nodes below it share.
    """
    bounds[0, START] = 0
    bounds[0, STOP] = tree.n_rows[0]
    for node in range(len(bounds)):
        start = i64(bounds[node, START])
        stop = i64(bounds[node, STOP])
        is_one_run = tree.n_children[node] == 0 or stop - start < min_split_rows
        if is_one_run and stop - start == tree.n_rows[node]:  # and not part of a larger one
            for place in range(start, stop):
                keys[place] |= start << RANK_BITS
        for child in range(tree.first_child[node], tree.first_child[node] + tree.n_children[node]):
            bounds[child, START] = start
            if is_one_run:
                bounds[child, STOP] = stop
            else:
                start += tree.n_rows[child]
                bounds[child, STOP] = start


@nonallocating_kernel
def weigh_runs(keys: np.ndarray, weights: np.ndarray, cumulative: np.ndarray) -> None:
    """Fill `cumulative` from the sorted keys and the weight of each rank."""
    total = 0.0
    for place in range(len(keys)):
        is_first = keys[place] >> RANK_BITS == place
        total = (0.0 if is_first else total) + weights[keys[place] & RANK_MASK]
        cumulative[place] = total
    for place in range(len(keys) - 1, -1, -1):
        is_last = place == len(keys) - 1 or keys[place + 1] >> RANK_BITS == place + 1
        total = cumulative[place] if is_last else total
        cumulative[place] /= total


@kernel
def find_levels(runs: Runs, leaves: np.ndarray, ranks: np.ndarray, levels: np.ndarray) -> None:
    """For each row of `leaves`, the share of its weight on targets up to its own of `ranks`."""
    spans = np.empty((leaves.shape[1], 2), np.int64)
    for row in range(len(leaves)):
        n_runs = _find_runs(runs, leaves[row], spans)
        levels[row] = _weight_up_to(runs, spans[:n_runs], ranks[row]) / n_runs


@kernel
def find_quantiles(
    runs: Runs, leaves: np.ndarray, levels: np.ndarray, n_ranks: int, found: np.ndarray
) -> None:
    """For each row of `leaves`, the first rank at which each of the rising `levels` is reached."""
    block_bits = 0  # there are about as many blocks as there are ranks in a block
    while 1 << 2 * block_bits < n_ranks:
        block_bits += 1
    by_rank = np.zeros(n_ranks)
    by_block = np.zeros((n_ranks >> block_bits) + 1)
    all_spans = np.empty((leaves.shape[1], 2), np.int64)
    for row in range(len(leaves)):
        spans = all_spans[: _find_runs(runs, leaves[row], all_spans)]
        n_places = 0
        for run in range(len(spans)):
            n_places += spans[run, STOP] - spans[run, START]
        if n_places < SEARCH_COST * len(spans) * len(levels):
            _by_histogram(runs, spans, levels, block_bits, by_rank, by_block, found[row])
        else:
            for i in range(len(levels)):
                found[row, i] = _by_bisection(runs, spans, levels[i], n_ranks)


@inlined
def _find_runs(runs: Runs, leaves: np.ndarray, spans: np.ndarray) -> int:
    """Put the START and STOP of one row's run in each tree in `spans`, and count them."""
    n_runs = 0
    for tree in range(len(leaves)):
        if leaves[tree] != SKIPPED:
            node = unsigned(runs.first_node[tree] + leaves[tree])
            spans[n_runs, START] = runs.first_place[tree] + runs.bounds[node, START]
            spans[n_runs, STOP] = runs.first_place[tree] + runs.bounds[node, STOP]
            n_runs += 1
    return n_runs


@inlined
def _weight_needed(level: float, n_runs: int) -> float:
    """Each run weighs 1. Even level 0 needs some weight, so that it gives the least target."""
    return max(level * n_runs * (1 - ROUNDING), 5e-324)


@routine
def _by_histogram(
    runs: Runs,
    spans: np.ndarray,
    levels: np.ndarray,
    block_bits: int,
    by_rank: np.ndarray,
    by_block: np.ndarray,
    found: np.ndarray,
) -> None:
    """Add up the weight of each rank, and of each block of ranks so as to skip most of them."""
    for run in range(len(spans)):
        before = 0.0
        for place in range(unsigned(spans[run, START]), unsigned(spans[run, STOP])):
            weight = runs.cumulative[place] - before
            before = runs.cumulative[place]
            by_rank[runs.ranks[place]] += weight
            by_block[unsigned(runs.ranks[place] >> block_bits)] += weight

    block = rank = 0
    below_block = below_rank = 0.0
    for i in range(len(levels)):
        needed = _weight_needed(levels[i], len(spans))
        while below_block + by_block[unsigned(block)] < needed and block < len(by_block) - 1:
            below_block += by_block[unsigned(block)]
            below_rank = below_block
            block += 1
            rank = block << block_bits
        while rank < len(by_rank) - 1 and below_rank + by_rank[unsigned(rank)] < needed:
            below_rank += by_rank[unsigned(rank)]
            rank += 1
        found[i] = min(rank, len(by_rank) - 1)

    for run in range(len(spans)):  # leave the histograms empty for the next row
        for place in range(unsigned(spans[run, START]), unsigned(spans[run, STOP])):
            by_rank[runs.ranks[place]] = 0.0
            by_block[unsigned(runs.ranks[place] >> block_bits)] = 0.0


@routine
def _by_bisection(runs: Runs, spans: np.ndarray, level: float, n_ranks: int) -> int:
    """For big leaves: halve the range of ranks until one is left."""
    needed = _weight_needed(level, len(spans))
    low = 0
    high = n_ranks - 1
    while low < high:
        middle = (low + high) >> 1
        if _weight_up_to(runs, spans, middle) < needed:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _weight_up_to(runs: Runs, spans: np.ndarray, rank: int) -> float:
    """The runs' weight on ranks up to `rank`, by a binary search in each that never branches."""
    total = 0.0
    for run in range(len(spans)):
        place = spans[run, START]
        size = spans[run, STOP] - place
        while size > 1:
            half = size >> 1
            place += half * (runs.ranks[unsigned(place + half)] <= rank)
            size -= half
        total += runs.cumulative[unsigned(place)] * (runs.ranks[unsigned(place)] <= rank)
    return total
