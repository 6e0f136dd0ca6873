"""Sum the weights and amounts on the left of eight cuts, with no sorting and no histogram.

There are two ways. With few rows, each cut has a lane, and one pass over the rows serves all
eight. With few cuts, each row has a lane, and each cut takes a pass of eight rows to a step.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.jit import inlined
from treeshelf.kernels.lanes import LANES, Lanes, count_from, full, lane_sum, load, store, where

FEW_CUTS = 7  # with more, a pass for each is slower than one pass for all
MIN_ROWS_FOR_A_PASS = 10  # for each cut, to repay adding up its lanes


class Groups(NamedTuple):
    """What is to be divided: a node's rows, or its levels. Weights of 0 fill the last lanes."""

    n: int
    keys: np.ndarray
    weight: np.ndarray
    amount: np.ndarray


@inlined
def with_float_keys(groups: Groups, room: np.ndarray) -> Groups:
    """Copy the keys as floats, so that a comparison is as wide as the sums that it selects."""
    for start in range(0, groups.n, LANES):
        store(room, start, load(groups.keys, start))
    return Groups(groups.n, room, groups.weight, groups.amount)


@inlined
def sum_left_sides(groups: Groups, cuts: Lanes, only_equal: bool) -> tuple[Lanes, Lanes]:
    """The weight and the amount on the left of each cut, or only of the key that equals it."""
    weight = full(0.0)
    amount = full(0.0)
    for i in range(groups.n):
        key = groups.keys[i]
        is_in = key == cuts if only_equal else key <= cuts
        weight += where(is_in, groups.weight[i], 0)
        amount += where(is_in, groups.amount[i], 0)
    return weight, amount


@inlined
def has_few_cuts(groups: Groups, n_cuts: int) -> bool:
    return (n_cuts <= FEW_CUTS) & (n_cuts * MIN_ROWS_FOR_A_PASS <= groups.n)


@inlined
def sum_few_cuts(groups: Groups, first: int, n_cuts: int, only_equal: bool) -> tuple[Lanes, Lanes]:
    """As `sum_left_sides`, for the `n_cuts` keys from `first` on."""
    weights = full(0.0)
    amounts = full(0.0)
    for cut in range(first, first + n_cuts):
        weight = full(0.0)
        amount = full(0.0)
        for start in range(0, groups.n, LANES):
            keys = load(groups.keys, start)
            is_in = keys == cut if only_equal else keys <= cut
            weight += where(is_in, load(groups.weight, start), 0)
            amount += where(is_in, load(groups.amount, start), 0)
        is_its_lane = count_from(first) == cut
        weights = where(is_its_lane, lane_sum(weight), weights)
        amounts = where(is_its_lane, lane_sum(amount), amounts)
    return weights, amounts
