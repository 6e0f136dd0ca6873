"""How one node chooses a branch, read out of a tree's arrays.

Whatever prints, draws or exports a tree reads its nodes through `decision_at`.
"""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.tree import SHARED, Tree


class ThresholdSplit(NamedTuple):
    """``x <= threshold`` takes `low_branch`, and a greater x takes the other branch.

    An infinite threshold sends every known value the same way.
    """

    feature: int
    threshold: float
    low_branch: int = 0


class LevelSplit(NamedTuple):
    """The levels that take each branch. A level in no group is treated as missing."""

    feature: int
    groups: list[list[int]]

    def listed(self) -> list[int]:
        return [level for group in self.groups for level in group]


Split = ThresholdSplit | LevelSplit


class Decision(NamedTuple):
    """A node's test, and what becomes of a row that the test cannot place.

    Attributes
    ----------
    children : range
        The node at the end of each branch.
    split : ThresholdSplit or LevelSplit
    surrogates : list of splits
        Tried in order, until one can place the row.
    missing_branch : int or None
        The branch of a row that no split can place, or None if the row is shared out.
    shares : list of float
        The part of a shared row that takes each branch. Empty if the node does not share rows.
    """

    children: range
    split: Split
    surrogates: list[Split]
    missing_branch: int | None
    shares: list[float]


def decision_at(tree: Tree, node: int) -> Decision:
    """The decision made at a node that is not a leaf.

    Examples
    --------
    >>> import treeshelf as ts
    >>> tree = ts.CARTClassifier().fit([[1], [2], [4]], ["low", "low", "high"]).tree_
    >>> decision_at(tree, 0).split
    ThresholdSplit(feature=0, threshold=3.0, low_branch=0)
    """
    children = tree.children(node)
    split = _split(tree, node, tree.feature.item(node), tree.threshold.item(node), low_branch=0)
    records = tree.surrogates_at(node) if len(tree.surrogates) else ()
    surrogates = [
        _split(tree, node, record["feature"], record["threshold"], record["low_branch"])
        for record in records
    ]
    missing_branch = tree.missing_branch.item(node)
    if missing_branch != SHARED:
        return Decision(children, split, surrogates, missing_branch, shares=[])
    shares = tree.weight[children] / tree.weight[node]
    return Decision(children, split, surrogates, None, shares.tolist())


def decisions(tree: Tree) -> dict[int, Decision]:
    """The decision at each node that is not a leaf, with parents before their children."""
    return {node: decision_at(tree, node) for node in np.flatnonzero(~tree.is_leaf).tolist()}


def _split(tree: Tree, node: int, feature: int, threshold: float, low_branch: int) -> Split:
    if not math.isnan(threshold):
        return ThresholdSplit(int(feature), float(threshold), int(low_branch))
    groups: list[list[int]] = [[] for _ in tree.children(node)]
    for _, _, level, branch in tree.levels_at(node, feature).tolist():
        groups[branch].append(level)
    return LevelSplit(int(feature), groups)
