"""Rebuild what a grower saw at one node: its rows, their weights, and the rules in force."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import clone

from treeshelf.estimators.replay import OtherTable, Replay, replay_fit
from treeshelf.fitted import fitted_model
from treeshelf.growing.params import MultiwayParams
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.routing import leaf_shares
from treeshelf.splits.candidates import Split
from treeshelf.splits.many_levels import without_lone_levels
from treeshelf.splits.sums import node_sums
from treeshelf.text.conditions import path_from_root
from treeshelf.tree import Tree

AGREEMENT = 1e-8  # relative: how closely recomputed sums must match those in the tree


def refusal(difference: str) -> ValueError:
    return ValueError(
        f"working needs the training table, but {difference}. Pass the X, y and sample_weight "
        "that were given to fit. For tree b of a forest, sample_weight is its bag: "
        "forest.bag_weights(b). For tree b of a boosted model, pass the whole model and index=b."
    )


class NodeRows:
    """The training rows at a node.

    Attributes
    ----------
    positions, values, target
        The rows' places in the user's table, and their encoded features and targets.
    shares
        The part of each row that reaches the node.
    case_weights
        Each row's sample weight times its class weight.
    weights
        Those that the search used: case weight, priors, loss and share together.
    total, table_weight
        The sum of such weights at the node, and at the root.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any, node: int) -> None:
        self.model = fitted_model(estimator)
        self.tree = self.model.trees[0]
        self.schema = self.model.schema
        self.classes = [] if self.model.classes is None else list(self.model.classes)
        self.node = node
        self.path = path_from_root(self.tree, node)
        self._estimator = estimator
        self._fit_arguments = (X, y, sample_weight)

        try:
            replay = replay_fit(estimator, X, y, sample_weight)
        except OtherTable as difference:
            raise refusal(str(difference)) from None
        self.data = data = replay.data
        self.params = replay.params
        self.factors = replay.split_factors
        self.algorithm = "cart"
        if isinstance(self.params, MultiwayParams):
            self.algorithm = self.params.algorithm
        in_leaves = leaf_shares(self.tree, data.values)
        _check_leaves(self.tree, in_leaves, replay)

        search_weights = data.weights
        if self.factors is not None:
            search_weights = data.weights * self.factors[data.target]
        self.is_below = self.tree.sum_from_root(np.arange(self.tree.n_nodes) == node) > 0
        shares = in_leaves @ self.is_below.astype(float)
        self.at_node = here = shares > 0
        self.positions = np.flatnonzero(data.present)[here]
        self.values = data.values[here].astype(float)
        self.target = data.target[here]
        self.shares = shares[here]
        self.case_weights = data.weights[here]
        self.weights = search_weights[here] * self.shares
        self.total = float(self.weights.sum())
        self.table_weight = float(search_weights.sum())
        if here.any():
            self.sums = node_sums(self.target, self.weights, self.params.criterion, data.n_classes)

    def has_many_levels(self, feature: int) -> bool:
        """Whether CART treated the feature as a column of many levels."""
        return self.algorithm == "cart" and self.schema.n_levels[feature] > MAX_PLAIN_LEVELS

    def column(self, feature: int) -> np.ndarray:
        """The feature's values as the search saw them."""
        if self.has_many_levels(feature):
            return without_lone_levels(self.data.values[:, feature].astype(float))[self.at_node]
        return self.values[:, feature]

    def column_under(self, split: Split) -> np.ndarray:
        """The same for one split, to which any of many levels that it does not list is missing."""
        x = self.values[:, split.feature]
        if self.has_many_levels(split.feature):
            return np.where(np.isin(x, np.concatenate(split.levels)), x, np.nan)
        return x

    def under_gini(self) -> "NodeRows":
        """The same rows, to be searched by Gini."""
        rows = copy(self)
        rows.params = replace(self.params, criterion="gini")
        rows.sums = node_sums(self.target, self.weights, "gini", self.data.n_classes)
        return rows

    def refitted(self, **changes: Any) -> Tree:
        """The tree that the same table gives with these parameters changed."""
        return clone(self._estimator).set_params(**changes).fit(*self._fit_arguments).tree_

    def first_difference(self, other: Tree) -> int | None:
        """The first node on the path to this one at which `other` has another test, if any."""
        tree = self.tree
        counterpart = 0
        for node, child in zip(self.path, [*self.path[1:], None], strict=True):
            is_same = (
                tree.feature[node] == other.feature[counterpart]
                and tree.n_children[node] == other.n_children[counterpart]
                and np.array_equal(
                    tree.threshold[node], other.threshold[counterpart], equal_nan=True
                )
            )
            if not is_same:
                return node
            if child is not None:
                branch = child - tree.first_child[node]
                counterpart = other.first_child[counterpart] + branch
        return None


def _check_leaves(tree: Tree, in_leaves: csr_array, replay: Replay) -> None:
    """Refuse unless the rows, sent down the tree, add up to what each leaf recorded."""
    entries = in_leaves.tocoo()
    leaf = entries.col.astype(np.intp)
    target = replay.data.target[entries.row]
    share_of_leaf = entries.data * replay.tree_weights[entries.row] / tree.weight[leaf]

    def leaf_means(amounts: Any) -> np.ndarray:
        return np.bincount(leaf, share_of_leaf * amounts, tree.n_nodes)

    is_wrong = np.abs(leaf_means(1.0) - 1) > AGREEMENT
    if n_classes := replay.data.n_classes:
        cells = leaf * n_classes + target
        class_shares = np.bincount(cells, share_of_leaf, tree.value.size).reshape(tree.value.shape)
        is_wrong |= (np.abs(class_shares - tree.value) > AGREEMENT).any(axis=1)
    else:
        deviations = target - tree.value[leaf, 0]
        spread = np.sqrt(tree.impurity)
        allowed = AGREEMENT * spread + 1e-13 * np.abs(tree.value[:, 0])
        is_wrong |= np.abs(leaf_means(deviations)) > allowed
        is_wrong |= np.abs(np.sqrt(leaf_means(deviations**2)) - spread) > allowed
    is_wrong &= tree.is_leaf & (tree.weight > 0)
    if is_wrong.any():
        raise refusal(f"other rows, targets or weights reach node {is_wrong.argmax()}")
