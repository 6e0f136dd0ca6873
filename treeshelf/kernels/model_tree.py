"""Prune and smooth a model tree, given the linear model of every node (chapter 13)."""

from typing import Any

import numpy as np

from treeshelf.kernels.dtypes import i64
from treeshelf.kernels.jit import inlined, kernel
from treeshelf.tolerances import TIE
from treeshelf.tree import LEAF


@inlined
def inflation(n_rows: Any, n_parameters: Any) -> Any:
    """M5's factor (n + v) / (n - v), squared because it multiplies a squared error."""
    factor = (n_rows + n_parameters) / np.maximum(n_rows - n_parameters, TIE)
    return factor * factor


@kernel
def prune_models(
    first_child: np.ndarray,
    n_rows: np.ndarray,
    own_error: np.ndarray,
    own_parameters: np.ndarray,
    test_parameters: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Mark the nodes whose own model is expected to do as well as their subtree.

    Also returns the inflated error of the pruned tree. A node's error is its part of the whole.
    """
    # Both start as those of each node's own model, and become its subtree's if that is kept.
    error = own_error.copy()
    n_parameters = own_parameters.copy()
    cut = np.ones(len(error), np.bool_)
    for node in range(len(error) - 1, -1, -1):
        left = first_child[node]
        if left == LEAF:
            continue
        right = left + 1
        subtree_error = error[left] + error[right]
        subtree_parameters = n_parameters[left] + n_parameters[right] + test_parameters[node]
        as_leaf = error[node] * inflation(n_rows[node], n_parameters[node])
        as_subtree = subtree_error * inflation(n_rows[node], subtree_parameters)
        if subtree_parameters < n_rows[node] and as_subtree < as_leaf:
            cut[node] = False
            error[node] = subtree_error
            n_parameters[node] = subtree_parameters
    return cut, error[0] * inflation(n_rows[0], n_parameters[0])


@kernel
def smooth_models(
    first_child: np.ndarray,
    n_rows: np.ndarray,
    cut: np.ndarray,
    models: np.ndarray,
    pull: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Blend each node's model with its ancestors', of which node t counts for ``pull[t]`` rows.

    Also returns where each node's rows end: at the node, or at the cut above it.
    """
    n_nodes, width = models.shape
    blend = np.zeros((n_nodes, width))  # until a node's turn, what its ancestors give it
    own_share = np.ones(n_nodes)
    ends = np.arange(n_nodes)
    for node in range(n_nodes):
        first = i64(first_child[node])
        is_pruned_away = ends[node] != node
        for child in range(first, first + (0 if first == LEAF else 2)):
            if cut[node] or is_pruned_away:
                ends[child] = ends[node]
                continue
            parent_share = own_share[node] * pull[node] / (n_rows[child] + pull[node])
            own_share[child] = own_share[node] - parent_share
            for j in range(width):
                blend[child, j] = blend[node, j] + parent_share * models[node, j]
        if not is_pruned_away:
            for j in range(width):
                blend[node, j] += own_share[node] * models[node, j]
    return blend, ends
