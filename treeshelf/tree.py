"""The one tree: flat arrays with an entry for each node.

Node 0 is the root. A node's children sit side by side, after it, so binary and multiway
trees are alike, a forward loop visits parents first, and a backward loop children first.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

LEAF = -1  # the `feature` and `first_child` of a leaf
SHARED = -1  # the `missing_branch` of a node that shares such a row among all its branches

LEVEL = np.dtype([("node", "i4"), ("feature", "i4"), ("level", "i4"), ("branch", "i4")])
SURROGATE = np.dtype(
    [
        ("node", "i4"),
        ("feature", "i4"),
        ("threshold", "f8"),
        ("low_branch", "i8"),
        ("agreement", "f8"),
        ("adjusted", "f8"),
    ]
)

DTYPES = {
    "feature": np.dtype(np.int32),
    "threshold": np.dtype(np.float64),
    "margin": np.dtype(np.float32),
    "first_child": np.dtype(np.int32),
    "n_children": np.dtype(np.int32),
    "missing_branch": np.dtype(np.int32),
    "n_rows": np.dtype(np.int32),
    "weight": np.dtype(np.float64),
    "impurity": np.dtype(np.float64),
    "value": np.dtype(np.float64),
    "levels": LEVEL,
    "surrogates": SURROGATE,
}
FLAT_DTYPES = list(DTYPES.values())[:-3]  # of the fields that hold one number for each node


class Tree(NamedTuple):
    """A fitted tree over encoded columns.

    A node with a `threshold` sends ``x <= threshold`` down branch 0 and the rest down
    branch 1; an infinite threshold parts known values from missing ones. A node whose
    threshold is NaN looks the row's level up in `levels`. Where the value is missing, or
    the level is not listed, the node tries its `surrogates` in order and then falls back
    on its `missing_branch`.

    Attributes
    ----------
    feature, first_child, n_children, missing_branch : int32 arrays of shape (n_nodes,)
        Branch ``b`` leads to node ``first_child + b``. At a leaf they are -1, -1, 0 and 0.
    threshold : float64 array of shape (n_nodes,)
        NaN at leaves and at category tests.
    margin : float32 array of shape (n_nodes,)
        No training row at the node is nearer than this to the threshold, so a printout
        knows how far it may round. It is 0 where there is no threshold.
    n_rows : int32 array of shape (n_nodes,)
        The training rows that reach the node, whole or in part.
    weight, impurity : float64 arrays of shape (n_nodes,)
        Those rows' total weight and their impurity (entropy is in bits).
    value : float64 array of shape (n_nodes, n_classes) or (n_nodes, 1)
        Class shares, or the mean target. A node of no weight has its parent's value.
    levels : array of LEVEL records
        The branch of each level at a category test, sorted by node, feature and level.
    surrogates : array of SURROGATE records
        Sorted by node, best first. ``x <= threshold`` takes `low_branch`; a surrogate
        whose threshold is NaN is a category test, listed in `levels`.
    """

    feature: np.ndarray
    threshold: np.ndarray
    margin: np.ndarray
    first_child: np.ndarray
    n_children: np.ndarray
    missing_branch: np.ndarray
    n_rows: np.ndarray
    weight: np.ndarray
    impurity: np.ndarray
    value: np.ndarray
    levels: np.ndarray
    surrogates: np.ndarray

    @classmethod
    def blank(
        cls,
        n: int,
        n_outputs: int,
        levels: np.ndarray,
        surrogates: np.ndarray,
        empty: Callable[[int, Any], np.ndarray] = np.empty,
    ) -> Self:
        """A tree of `n` nodes whose per-node fields, made by `empty`, are yet to be filled in."""
        per_node = [empty(n, dtype) for dtype in FLAT_DTYPES]
        value = empty(n * n_outputs, DTYPES["value"]).reshape(n, n_outputs)
        return cls(*per_node, value, levels, surrogates)  # type: ignore[call-arg]

    def read_only(self) -> Self:
        """Lock the arrays, and return the tree. The kernels trust them, and check no index."""
        for array in self:
            array.setflags(write=False)
        return self

    @property
    def n_nodes(self) -> int:
        return len(self.feature)

    @property
    def is_leaf(self) -> np.ndarray:
        return self.n_children == 0

    @property
    def n_leaves(self) -> int:
        return int(self.is_leaf.sum())

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def levels_at(self, node: int, feature: int) -> np.ndarray:
        """The LEVEL records of the node's test, or surrogate, on a categorical feature."""
        records = _records_of(self.levels, node)
        return records[records["feature"] == feature]

    def surrogates_at(self, node: int) -> np.ndarray:
        return _records_of(self.surrogates, node)

    def parents(self) -> np.ndarray:
        """Each node's parent, with -1 for the root."""
        inner = np.flatnonzero(~self.is_leaf)
        inner = inner[np.argsort(self.first_child[inner], kind="stable")]
        return np.concatenate([[-1], np.repeat(inner, self.n_children[inner])])

    def sum_from_root(self, amounts: np.ndarray) -> np.ndarray:
        """For each node, the sum of `amounts` over its ancestors and itself."""
        totals = np.append(amounts, 0)  # the extra entry, at index -1, is what lies above the root
        above = np.append(self.parents(), -1)
        while (above >= 0).any():  # each round doubles the length of path covered
            totals = totals + totals[above]
            above = above[above]
        return totals[:-1]

    def depths(self) -> np.ndarray:
        return self.sum_from_root(np.ones(self.n_nodes, dtype=int)) - 1

    def survivors(self, cut: np.ndarray) -> np.ndarray:
        """Which nodes remain when those marked in `cut` become leaves."""
        return self.sum_from_root(cut.astype(int)) == cut

    def features_used(self) -> np.ndarray:
        """The features that some test or surrogate reads, in order."""
        return np.union1d(self.feature[~self.is_leaf], self.surrogates["feature"])

    def on_features(self, features: np.ndarray) -> Self:
        """The same tree, for a table of only these features, which are in order."""

        def renumbered(records: np.ndarray) -> np.ndarray:
            records = records.copy()
            records["feature"] = features.searchsorted(records["feature"])
            return records

        feature = np.where(self.is_leaf, LEAF, features.searchsorted(self.feature))
        return self._replace(
            feature=feature.astype(np.int32),
            levels=renumbered(self.levels),
            surrogates=renumbered(self.surrogates),
        )

    def pruned(self, cut: np.ndarray) -> Self:
        """The subtree in which the nodes marked in `cut` are leaves. Nodes keep their order."""
        kept = self.survivors(cut)
        splits = kept & ~cut & ~self.is_leaf
        new_id = np.cumsum(kept, dtype=np.int32) - 1

        def at_splits(field: np.ndarray, at_leaves: float) -> np.ndarray:
            return np.where(splits, field, at_leaves)[kept]

        def renumbered(records: np.ndarray) -> np.ndarray:
            records = records[splits[records["node"]]]
            records["node"] = new_id[records["node"]]
            return records

        subtree = self._replace(
            feature=at_splits(self.feature, LEAF),
            threshold=at_splits(self.threshold, np.nan),
            margin=at_splits(self.margin, 0),
            first_child=at_splits(new_id[self.first_child], LEAF),
            n_children=at_splits(self.n_children, 0),
            missing_branch=at_splits(self.missing_branch, 0),
            n_rows=self.n_rows[kept],
            weight=self.weight[kept],
            impurity=self.impurity[kept],
            value=self.value[kept],
            levels=renumbered(self.levels),
            surrogates=renumbered(self.surrogates),
        )
        return subtree.read_only()

    # scikit-learn's names.

    @property
    def children_left(self) -> np.ndarray:
        self._require_binary()
        return self.first_child

    @property
    def children_right(self) -> np.ndarray:
        self._require_binary()
        right = np.where(self.is_leaf, LEAF, self.first_child + 1)
        right.setflags(write=False)
        return right

    @property
    def node_count(self) -> int:
        return self.n_nodes

    @property
    def max_depth(self) -> int:
        return int(self.depths().max())

    @property
    def n_node_samples(self) -> np.ndarray:
        return self.n_rows

    @property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.weight

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row of an array of numbers. A model's own `apply` takes any table."""
        from treeshelf.routing import apply_to_numbers  # which itself imports this module

        return apply_to_numbers(self, X)

    def _require_binary(self) -> None:
        if self.n_children.max() > 2:
            raise AttributeError(
                "This tree has nodes of more than two children. Use children(node)."
            )


def _records_of(records: np.ndarray, node: int) -> np.ndarray:
    nodes = records["node"]
    return records[bisect_left(nodes, node) : bisect_right(nodes, node)]
