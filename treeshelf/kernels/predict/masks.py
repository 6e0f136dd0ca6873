"""Pack two-way tests on sets of levels into steps.

A mask has a 1 for each level that goes right, with level 0 in its sign bit. Shifted left by a
level's key, it is negative just if that level goes right. A spare 1 below the levels makes it
greater than the key otherwise. So ``shifted < key`` decides, as ``threshold < key`` does.

One mask serves a feature of up to 56 keys. With more, the levels are taken in groups of 32, and
the node becomes a small search tree: thresholds on the key lead to the mask for its group.
Groups in which every level follows the missing values share masks with their neighbours, so a
node's steps grow with the levels that it lists, and not with those of the whole column.
"""

import numpy as np

from treeshelf.kernels.predict.steps import (
    FINDS_MASK,
    FLAG_BITS,
    MISSING_RIGHT,
    SHIFT,
    STEP,
    join_arrays,
)
from treeshelf.tree import Tree

KEYS_IN_ONE_MASK = 56  # the bits after the spare 1 keep a negative mask below -MISSING_RIGHT
GROUP = 32
NODE_SHIFT = 32  # a mask's id is its node, above the first level that it serves


def add_masks(
    steps: np.ndarray, tree: Tree, has_mask: np.ndarray, n_levels: np.ndarray, offset: int
) -> np.ndarray:
    """Finish the steps of the nodes marked in `has_mask`, and append any more that they need.

    `offset` is the number that ``steps[0]`` will have among all the packed steps.
    """
    ids, masks = _make_masks(steps, tree, has_mask, n_levels)
    places = np.flatnonzero(has_mask)
    n_used = len(steps)
    steps = join_arrays([steps, np.empty(2 * (len(masks) - len(places)), STEP)])

    # The step at places[i] must choose among masks[low[i] : high[i]].
    low = ids.searchsorted(places << NODE_SHIFT)
    high = np.append(low[1:], len(ids))
    while len(places):
        steps.put(places, masks.take(low))
        has_choice = high - low > 1
        places, low, high = places[has_choice], low[has_choice], high[has_choice]
        middle = (low + high) // 2
        left = n_used + 2 * np.arange(len(places))
        n_used += 2 * len(places)
        steps["number"][places] = ids[middle] % 2**NODE_SHIFT - 1
        steps["test"][places] = masks["test"][low] >> FLAG_BITS << FLAG_BITS | FINDS_MASK
        steps["child"][places] = offset + left
        places = np.concatenate([left, left + 1])
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
    return steps


def _make_masks(
    steps: np.ndarray, tree: Tree, has_mask: np.ndarray, n_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted ids of all the masks, and a step for each."""
    records = tree.levels
    node = records["node"].astype(np.int64)
    is_exception = has_mask[node] & (records["branch"] != tree.missing_branch[node])
    kept = np.flatnonzero(is_exception)
    node = node[kept]
    level = records["level"][kept].astype(np.int64)
    top_key = n_levels[tree.feature[node]]

    is_grouped = top_key >= KEYS_IN_ONE_MASK
    position = np.where(is_grouped, level & (GROUP - 1), level)
    own_id = node << NODE_SHIFT | (level - position)
    has_next_group = is_grouped & (level - position + GROUP <= top_key)
    first_ids = np.flatnonzero(has_mask) << NODE_SHIFT
    ids = np.concatenate([first_ids, own_id, own_id[has_next_group] + GROUP])
    ids.sort(kind="stable")  # which merges the three sorted runs
    ids = ids[np.append(True, ids[1:] != ids[:-1])]
    exceptions = np.zeros(len(ids), np.int64)
    np.add.at(exceptions, ids.searchsorted(own_id), 1 << (63 - position))

    node = ids >> NODE_SHIFT
    masks = steps.take(node)
    is_grouped = n_levels[tree.feature[node]] >= KEYS_IN_ONE_MASK
    spare_one = 1 << (63 - np.where(is_grouped, GROUP, KEYS_IN_ONE_MASK))
    all_right = -2 * spare_one  # every bit above it
    default = np.where(masks["test"] & MISSING_RIGHT, all_right, 0)
    masks["number"] = (default ^ exceptions) | spare_one
    masks["test"] |= np.where(is_grouped, GROUP - 1, SHIFT).astype(np.uint32)
    return ids, masks
