"""Number a tree's nodes as depth-first growth would have, in whatever order they were made.

Growth gives a node's two children the next two numbers, and then finishes the right subtree
before it starts on the left.
"""

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.tree import LEAF


@inlined
def number_depth_first(nodes: np.ndarray, new_id: np.ndarray, new_child: np.ndarray) -> None:
    """Give each node its new number and its first child's. Both arrays need two spare places.

    A leaf is treated as the parent of those places, which saves a branch that cannot be guessed.
    """
    spare = len(nodes)
    n_below = new_id  # the number of descendants; each is read just before it is overwritten
    n_below[spare] = -1  # so that a leaf's comes to 0
    n_below[spare + 1] = -1
    for node_id in range(len(nodes) - 1, -1, -1):
        left = _first_child(nodes, node_id)
        n_below[unsigned(node_id)] = 2 + n_below[left] + n_below[left + unsigned(1)]

    new_id[0] = 0
    new_child[0] = 1
    for node_id in range(len(nodes)):
        left = _first_child(nodes, node_id)
        right = left + unsigned(1)
        first = new_child[node_id]
        new_child[left] = first + 2 + n_below[right]
        new_child[right] = first + 2
        new_id[left] = first
        new_id[right] = first + 1


@inlined
def keep_numbers(nodes: np.ndarray, new_id: np.ndarray, new_child: np.ndarray) -> None:
    for node_id in range(len(nodes)):
        new_id[node_id] = node_id
        new_child[node_id] = nodes[node_id].first_child


@inlined
def _first_child(nodes: np.ndarray, node_id: int) -> int:
    first_child = i64(nodes[unsigned(node_id)].first_child)
    return unsigned(len(nodes) if first_child == LEAF else first_child)


@inlined
def sort_levels(
    found: np.ndarray, new_id: np.ndarray, places: np.ndarray, levels: np.ndarray
) -> None:
    """Copy the LEVEL records, in order of their nodes' new numbers: a counting sort.

    `places` is scratch space, with room for each node.
    """
    for node_id in range(len(places)):
        places[node_id] = 0
    for i in range(len(found)):
        places[unsigned(new_id[unsigned(found[i]["node"])])] += 1
    n_before = 0
    for node_id in range(len(places)):
        count = places[node_id]
        places[node_id] = n_before
        n_before += count
    for i in range(len(found)):
        node_id = unsigned(new_id[unsigned(found[i]["node"])])
        place = unsigned(places[node_id])
        places[node_id] += 1
        levels[place] = found[i]
        levels[place]["node"] = node_id
