"""What a node would lose as a leaf, on its own rows and on rows that it has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treeshelf.kernels.pruning import sum_losses
from treeshelf.routing import leaves
from treeshelf.tolerances import ROUNDING
from treeshelf.tree import Tree

# From the class shares of some nodes to each node's loss on a row of each class.
# None stands for the squared error of a numeric target.
Loss = Callable[[np.ndarray], np.ndarray] | None


class Rows(NamedTuple):
    """Encoded rows. `target` holds numbers, or the classes' indices as floats."""

    values: np.ndarray
    target: np.ndarray
    weights: np.ndarray


def gini_loss(shares: np.ndarray) -> np.ndarray:
    """The squared distance from the shares to each one-hot target. It averages to Gini."""
    return (1 - shares) ** 2 + ((shares**2).sum(axis=1, keepdims=True) - shares**2)


def node_risks(tree: Tree, loss: Loss) -> np.ndarray:
    """R(t): each node's loss on its training rows, for each unit of the root's weight."""
    mean_loss = tree.impurity if loss is None else np.vecdot(tree.value, loss(tree.value))
    return tree.weight / tree.weight[0] * mean_loss


def held_out_losses(tree: Tree, rows: Rows, table: np.ndarray, is_numeric: bool) -> np.ndarray:
    """For each node as a leaf, the sums of w e, w² e and w² e² over the rows that reach it.

    `table` holds each node's prediction if `is_numeric`, and else its loss on each class.
    """
    ends = np.ascontiguousarray(leaves(tree, rows.values))
    table = np.require(table, requirements="W")  # a read-only one would be compiled for afresh
    return sum_losses(
        tree.first_child, tree.n_children, ends, rows.target, rows.weights, table, is_numeric
    )


def smallest_within(risks: np.ndarray, limit: float) -> int:
    """Of ever smaller subtrees, the last whose risk is at most `limit`, up to rounding."""
    return int(np.flatnonzero(risks <= limit + ROUNDING * np.maximum.accumulate(risks))[-1])
