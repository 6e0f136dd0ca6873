"""The packed form of a node: a *step* of 16 bytes, which rows can descend quickly.

`child` is the step's first child, or the step itself at a leaf. `test` is the column of keys
that it reads, shifted left by FLAG_BITS, plus flags. What `number` holds depends on the node:

threshold
    The threshold's key, less MISSING_RIGHT if that flag is set.
set of levels
    A mask, with a 1 for each level that goes right (see `masks`).
leaf
    The bits of its mean, or its only class, or (if MIXED) its row of `mixtures`.

The rarer kinds of node, with surrogates, many branches or shared rows, also have a DETAIL.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import record_type

SHIFT = 63  # the bits of the key by which a mask is shifted; none are set at a threshold
MISSING_RIGHT = 64  # both a flag, and the amount that it takes from the key
LOOK_UP = 128  # the branch must be looked up in the details
LOOK_UP_MISSING = 256  # the same, but only if the value is missing
FINDS_MASK = 512  # the step's children are not nodes, but further steps of the same test
AT_LEAF = 1024
MIXED = 1  # at a leaf: it holds more than one class
FLAG_BITS = 11
MAX_FEATURES = 2 ** (32 - FLAG_BITS) - 1

STEP = np.dtype([("number", "i8"), ("test", "u4"), ("child", "u4")])
DETAIL = record_type(
    share=np.float64,  # of its parent's weight
    level_start=np.int64,
    surrogate_start=np.int64,
    missing_branch=np.int32,
    n_children=np.int32,
)


def join_arrays(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, which is several times slower at records than at their bytes."""
    dtype = arrays[0].dtype
    if dtype.names is None:
        return np.concatenate(arrays)
    return np.concatenate([array.view(f"V{dtype.itemsize}") for array in arrays]).view(dtype)


class PackedTrees(NamedTuple):
    """Some trees, end to end. Node t of tree b is step ``roots[b] + t``."""

    roots: np.ndarray
    ends: np.ndarray  # where each tree's steps stop
    mean_depths: np.ndarray  # of each tree's training rows, rounded down
    steps: np.ndarray
    n_levels: np.ndarray  # for each feature, 1 + the highest level that any test lists
    mixtures: np.ndarray  # (mixed leaves, outputs)
    details: np.ndarray  # for each step and one more, or empty if no step needs them
    levels: np.ndarray  # all the trees' records, or none if there are no details
    surrogates: np.ndarray
