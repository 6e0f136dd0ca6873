"""Which way one row goes at one node, and which leaves it reaches from there.

A row is given by its `keys`. Nodes are numbered as steps of the packed trees.
"""

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.predict.keys import MISSING_KEY, ordered
from treeshelf.kernels.predict.steps import (
    AT_LEAF,
    FINDS_MASK,
    FLAG_BITS,
    LOOK_UP,
    LOOK_UP_MISSING,
    MISSING_RIGHT,
    SHIFT,
    PackedTrees,
)
from treeshelf.tree import SHARED

UNDECIDED = -1


@inlined
def next_step(steps: np.ndarray, node: int, keys: np.ndarray, start: int) -> int:
    """Where the row whose keys begin at `start` goes from `node`."""
    step = steps[unsigned(node)]
    test = i64(step["test"])
    key = keys[unsigned(start + (test >> FLAG_BITS))]
    number = step["number"] << (key & test & SHIFT)  # only a mask is shifted
    # Taking anything from a missing key, the least integer, wraps it round to a huge one.
    key -= test & MISSING_RIGHT
    return i64(step["child"]) + i64(number < key)


@inlined
def child_at(packed: PackedTrees, node: int, keys: np.ndarray) -> int:
    """The child to which any kind of node sends a row, or SHARED. A leaf is its own child."""
    test = i64(packed.steps[unsigned(node)]["test"])
    is_missing = keys[unsigned(test >> FLAG_BITS)] == MISSING_KEY
    if test & (LOOK_UP | FINDS_MASK | (LOOK_UP_MISSING if is_missing else 0)):
        return _child_by_search(packed, node, keys)
    return next_step(packed.steps, node, keys, i64(0))


@routine
def _child_by_search(packed: PackedTrees, node: int, keys: np.ndarray) -> int:
    step = packed.steps[unsigned(node)]
    if step["test"] & FINDS_MASK:
        while packed.steps[unsigned(node)]["test"] & FINDS_MASK:
            node = next_step(packed.steps, node, keys, i64(0))
        return next_step(packed.steps, node, keys, i64(0))

    feature = (i64(step["test"]) >> FLAG_BITS) - 1
    branch = branch_of_test(packed, node, feature, np.nan, keys)
    place = packed.details[unsigned(node)].surrogate_start
    while branch == UNDECIDED and place < packed.details[unsigned(node + 1)].surrogate_start:
        surrogate = packed.surrogates[unsigned(place)]
        branch = branch_of_test(
            packed, node, i64(surrogate["feature"]), surrogate["threshold"], keys
        )
        if branch != UNDECIDED and not np.isnan(surrogate["threshold"]):
            branch ^= surrogate["low_branch"]
        place += 1
    if branch == UNDECIDED:
        branch = i64(packed.details[unsigned(node)].missing_branch)
    return SHARED if branch == SHARED else i64(step["child"]) + branch


@routine
def branch_of_test(
    packed: PackedTrees, node: int, feature: int, threshold: float, keys: np.ndarray
) -> int:
    """The side of the threshold or, if that is NaN, the branch listed for the level."""
    key = keys[unsigned(feature + 1)]
    if key == MISSING_KEY:
        return UNDECIDED
    if not np.isnan(threshold):
        return i64(ordered(np.float64(threshold).view(np.int64)) < key)
    start = packed.details[unsigned(node)].level_start
    stop = packed.details[unsigned(node + 1)].level_start
    return listed_branch(packed.levels, start, stop, feature, key)


@inlined
def listed_branch(levels: np.ndarray, start: int, stop: int, feature: int, level: int) -> int:
    """The level's branch, if one of the records from `start` to `stop` lists it."""
    size = stop - start
    if size == 0:
        return UNDECIDED
    wanted = feature << 32 | level
    while size > 1:  # a binary search with no branch to guess
        half = size >> 1
        record = levels[unsigned(start + half)]
        start += half * (i64(record["feature"]) << 32 | i64(record["level"]) <= wanted)
        size -= half
    record = levels[unsigned(start)]
    is_listed = record["feature"] == feature and record["level"] == level
    return i64(record["branch"]) if is_listed else UNDECIDED


@routine
def list_leaves(
    packed: PackedTrees, node: int, keys: np.ndarray, nodes: np.ndarray, shares: np.ndarray
) -> int:
    """List the leaves that the row reaches from `node`, with its shares. Return their number."""
    nodes[0] = node
    shares[0] = 1.0
    n_listed = 1
    place = 0  # the nodes before this place are leaves
    while place < n_listed:
        node = nodes[place]
        if packed.steps[node]["test"] & AT_LEAF:
            place += 1
            continue
        child = child_at(packed, node, keys)
        if child != SHARED:
            nodes[place] = child
            continue
        # Fill the node's place from the end of the list, and append its children.
        share = shares[place]
        n_listed -= 1
        nodes[place] = nodes[n_listed]
        shares[place] = shares[n_listed]
        first = i64(packed.steps[node]["child"])
        for child in range(first, first + packed.details[node].n_children):
            if packed.details[child].share > 0:
                nodes[n_listed] = child
                shares[n_listed] = share * packed.details[child].share
                n_listed += 1
    return n_listed
