"""The training table, as the split search reads it."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined


class Columns(NamedTuple):
    """The training table, shared by every tree and thread."""

    ranks: np.ndarray  # uint32, (features, rows): the keys; of no rows if the table is sparse
    n_keys: np.ndarray  # by feature: its distinct values, or its levels
    n_levels: np.ndarray  # 0 for a feature that is cut by threshold
    is_shuffled: np.ndarray  # whether a multiway tree cuts the levels along a random order
    distinct: np.ndarray  # if they were kept: the value of each rank, feature after feature
    distinct_start: np.ndarray

    # For many levels. Each CART grower has its own (treeshelf.growing.many_levels).
    has_fixed_order: np.ndarray  # whether the levels are cut along one order, like numbers
    min_subset_rows: np.ndarray  # from this size, a node tries their best subset too
    drawn_index: np.ndarray  # where the feature is in `drawn_keys`, or -1 if its codes are its keys
    drawn_keys: np.ndarray  # as `ranks`: each level's place in the order that the tree drew


@inlined
def locate_keys(columns: Columns, feature: int) -> tuple[np.ndarray, int]:
    """The array that holds the feature's keys for the tree in hand, and their index in it."""
    index = columns.drawn_index[unsigned(feature)]
    if index < 0:
        return columns.ranks, i64(feature)
    return columns.drawn_keys, index


@inlined
def is_unordered(columns: Columns, feature: int) -> bool:
    """Whether the feature is a category whose levels each node arranges afresh."""
    is_category = columns.n_levels[unsigned(feature)] > 0
    return is_category & (not columns.has_fixed_order[unsigned(feature)])


def steps_to_grow(columns: Columns, weights: np.ndarray, *_: object) -> int:
    """Roughly: each level of a balanced tree reads the whole table."""
    return len(columns.ranks) * len(weights) * len(weights).bit_length()
