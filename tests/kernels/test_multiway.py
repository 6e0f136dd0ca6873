"""The compiled multiway grower against a recursive one built on the plain search."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import config
from numpy.testing import assert_allclose, assert_array_equal

from treeshelf.growing.multiway import MultiwayGrower, as_cases
from treeshelf.growing.params import MultiwayParams
from treeshelf.growing.ranked_table import rank_table
from treeshelf.kernels import jit
from treeshelf.kernels.multiway import sorted_lists
from treeshelf.kernels.multiway.error_bound import error_bound, normal_deviate
from treeshelf.routing import leaf_shares
from treeshelf.splits.multiway import c45_choice, c45_split, id3_choice, id3_split, is_averaged
from treeshelf.splits.sums import ClassSums


@dataclass
class Node:
    weights: np.ndarray
    feature: int = -1
    threshold: float = np.nan
    children: list = field(default_factory=list)


class Plain:
    def __init__(self, values, n_levels, target, weights, params):
        self.values, self.n_levels, self.target = values, n_levels, target
        self.weights, self.params, self.n_raised = weights, params, 0

    def classes(self, weights):
        return np.bincount(self.target, weights, self.target.max() + 1)

    def errors(self, weights):
        return weights.sum() - self.classes(weights).max()

    def branch_weights(self, node, weights):
        x, n_levels = self.values[:, node.feature], self.n_levels[node.feature]
        masks = [x == v for v in range(n_levels)] or [x <= node.threshold, x > node.threshold]
        known = weights[~np.isnan(x)].sum() or 1
        return [weights * (mask + np.isnan(x) * weights[mask].sum() / known) for mask in masks]

    def choose(self, weights):
        params, here = self.params, weights > 0
        sums = ClassSums(self.target[here], weights[here], "entropy", self.target.max() + 1)
        columns = [(j, x[here], self.n_levels[j] > 0, sums) for j, x in enumerate(self.values.T)]
        if params.algorithm == "id3":
            is_minor = here & (self.target != self.classes(weights).argmax())
            if (weights[is_minor] / self.weights[is_minor]).sum() < 0.1 - 1e-6:
                return None
            return id3_choice([id3_split(*c, params.min_samples_leaf) for c in columns])
        n_classes = np.count_nonzero(self.classes(self.weights))
        splits = [c45_split(*c, params.min_samples_leaf, n_classes) for c in columns]
        return c45_choice(splits, is_averaged(self.n_levels, self.weights.sum()))

    def grow(self, weights):
        node = Node(weights)
        if self.errors(weights) < 1e-9 or not (winner := self.choose(weights)):
            return node
        node.feature, node.threshold = winner.feature, winner.split.threshold
        if self.params.algorithm == "c45" and not np.isnan(node.threshold):
            x = self.values[self.weights > 0, node.feature]
            node.threshold = x[x <= node.threshold].max()
        node.children = [self.grow(part) for part in self.branch_weights(node, weights)]
        return node

    def total(self, node, weights, measure):
        if not node.children:
            return measure(weights)
        parts = zip(node.children, self.branch_weights(node, weights), strict=True)
        return sum(self.total(child, part, measure) for child, part in parts)

    def collapse(self, node):
        if self.total(node, node.weights, self.errors) >= self.errors(node.weights) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def bound(self, weights):
        confidence = self.params.confidence
        return error_bound(
            weights.sum(), self.errors(weights), confidence, normal_deviate(confidence)
        )

    def prune(self, node, weights):
        node.weights = weights
        if not node.children:
            return node
        parts = self.branch_weights(node, weights)
        node.children = [self.prune(*pair) for pair in zip(node.children, parts, strict=True)]
        heaviest = node.children[
            np.flatnonzero(np.sum(parts, 1) > np.sum(parts, 1).max() - 1e-6)[-1]
        ]
        as_tree = self.total(node, weights, self.bound)
        as_raised = (
            self.total(heaviest, weights, self.bound) if self.params.subtree_raising else np.inf
        )
        if self.bound(weights) <= min(as_tree, as_raised) + 0.1:
            return Node(weights)
        self.n_raised += as_raised <= as_tree + 0.1
        return self.prune(heaviest, weights) if as_raised <= as_tree + 0.1 else node

    def nodes(self):
        root = self.grow(self.weights)
        if self.params.algorithm == "c45":
            self.collapse(root)
        nodes = [self.prune(root, self.weights) if self.params.confidence else root]
        for node in nodes:
            nodes.extend(node.children)
        return nodes


def random_table(seed, n_rows, missing_share, weighting):
    rng = np.random.default_rng(seed)
    n_levels = rng.choice([0, 0, 0, 2, 3, 7, 40], 4)
    values = np.column_stack([rng.integers(0, v or rng.choice([4, 999]), n_rows) for v in n_levels])
    signal = (values > np.median(values, axis=0)) @ rng.integers(0, 3, 4)
    target = (signal + (rng.random(n_rows) < 0.3)) % rng.integers(2, 5)
    values = np.where(
        rng.random(values.shape) < missing_share * rng.integers(0, 2, 4), np.nan, values
    )
    weights = {"none": np.ones(n_rows), "counts": rng.poisson(1.2, n_rows) * 1.0}.get(
        weighting, rng.uniform(0.2, 3, n_rows)
    )
    weights[0] = 1
    return values, n_levels, target, weights


def grower_for(values, n_levels, target, params, is_shuffled=None):
    training = rank_table(values, n_levels, target, int(target.max()) + 1, True, 1, is_shuffled)
    return MultiwayGrower(training, params)


def compare(table, params):
    values, n_levels, target, weights = table
    tree = grower_for(values, n_levels, target, params).grow(weights)
    cases = as_cases(weights) if params.algorithm == "c45" else weights
    plain = Plain(values, n_levels, target, cases, params)
    nodes = plain.nodes()
    assert_array_equal(tree.feature, [n.feature if n.children else -1 for n in nodes])
    assert_array_equal(tree.threshold, [n.threshold if n.children else np.nan for n in nodes])
    assert_array_equal(tree.n_rows, [np.count_nonzero(n.weights) for n in nodes])
    assert_allclose(tree.value * tree.weight[:, None], [plain.classes(n.weights) for n in nodes])
    return plain.n_raised


tables = st.builds(
    random_table,
    st.integers(0, 10**6),
    st.sampled_from([3, 12, 40, 90]),
    st.sampled_from([0, 0.3]),
    st.sampled_from(["none", "counts", "real"]),
)
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@quick
@given(tables, st.sampled_from([1, 3]))
def test_id3_matches_the_plain_search(table, least):
    compare(table, MultiwayParams(algorithm="id3", min_samples_leaf=least))


@quick
@given(tables, st.sampled_from([1, 2]), st.sampled_from([None, 0.25, 0.02]), st.booleans())
def test_c45_matches_the_plain_search(table, least, confidence, raises):
    options = {"confidence": confidence, "subtree_raising": raises, "min_samples_leaf": least}
    compare(table, MultiwayParams(algorithm="c45", **options))


@pytest.mark.parametrize("missing_share", [0, 0.2])
def test_raised_subtrees_match_the_plain_pruning(missing_share):
    params = MultiwayParams(algorithm="c45", confidence=0.25)
    assert (
        sum(
            compare(random_table(seed, 200, missing_share, "counts"), params)
            for seed in range(14, 20)
        )
        >= 3
    )


@pytest.mark.parametrize("algorithm", ["id3", "c45"])
@pytest.mark.parametrize(("n_classes", "n_wide_levels"), [(2, 0), (11, 0), (3, 30)])
def test_a_table_full_of_gaps_matches_the_plain_search(algorithm, n_classes, n_wide_levels):
    """Rows are filtered from lists, merged by key, and sorted afresh below many levels."""
    rng = np.random.default_rng(n_classes)
    values = rng.integers(0, [999, 999, 3, 30], (150, 4)) * 1.0
    target = (values @ [0.004, 0.002, 1, 0.2] + rng.random(150)).astype(int) % n_classes
    values[rng.random(values.shape) < [0.4, 0.4, 0.4, 0.05]] = np.nan
    table = values, np.array([0, 0, 0, n_wide_levels]), target, np.full(150, 3.0)
    compare(table, MultiwayParams(algorithm=algorithm))


def test_shared_rows_are_not_sorted_again_at_every_node(monkeypatch):
    n_sorted = []
    monkeypatch.setattr(jit, "mode", "never")
    sort = sorted_lists.sort_packed
    monkeypatch.setattr(sorted_lists, "sort_packed", lambda *a: (n_sorted.append(a[2]), sort(*a)))
    rng = np.random.default_rng(0)
    values = np.where(rng.random((150, 2)) < 0.4, np.nan, rng.random((150, 2)))
    grower = grower_for(values, np.zeros(2, int), rng.integers(0, 2, 150), MultiwayParams())
    tree = grower.grow(np.ones(150))
    assert tree.n_rows[~tree.is_leaf].sum() > 30 * 150
    assert sum(n_sorted) < 2 * values.size


@pytest.mark.parametrize("algorithm", ["id3", "c45"])
def test_a_grower_forgets_its_last_tree_and_rows_of_no_weight(algorithm):
    values, n_levels, target, weights = random_table(3, 3000, 0.2, "counts")
    params = MultiwayParams(algorithm=algorithm, max_features=2)
    new_grower = partial(grower_for, params=params, is_shuffled=n_levels > 5)
    used, kept = new_grower(values, n_levels, target), weights > 0
    used.grow(weights[::-1].copy(), seed=1)
    again = used.grow(weights, seed=7, features=np.array([0, 1, 3]))
    fresh = new_grower(values[kept], n_levels, target[kept]).grow(weights[kept], 7, [0, 1, 3])
    assert 2 not in again.feature and again.n_nodes > 9
    for ours, theirs in zip(again, fresh, strict=True):
        assert_array_equal(ours, theirs)


def test_levels_cut_along_a_random_order_route_as_they_grew():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((900, 2)) < 0.1, np.nan, rng.integers(0, 60, (900, 2)))
    table = values, np.array([60, 60]), rng.integers(0, 2, 900)
    tree = grower_for(*table, MultiwayParams(), is_shuffled=np.ones(2, bool)).grow(np.ones(900))
    assert set(tree.n_children) == {0, 2}
    assert_allclose(leaf_shares(tree, values).sum(axis=0), tree.weight * tree.is_leaf)


def test_empty_branches_stay_in_proportion_to_the_table():
    rng = np.random.default_rng(0)
    values, target = rng.integers(0, 1000, (4000, 3)) * 1.0, rng.integers(0, 2, 4000)
    tree = grower_for(values, np.full(3, 1000), target, MultiwayParams()).grow(np.ones(4000))
    assert tree.n_nodes < 8000 and (tree.n_rows > 0).all()
    assert_array_equal(leaf_shares(tree, values) @ tree.value[:, 1], target)


@pytest.mark.parametrize(
    ("params", "weight"),
    [(MultiwayParams(), 1.0), (MultiwayParams(algorithm="c45", confidence=0.25), 50.0)],
)
@pytest.mark.skipif(config.DISABLE_JIT, reason="takes minutes uncompiled")
def test_a_deep_chain_needs_no_recursion(params, weight):
    x = np.arange(1500)
    tree = grower_for(x[:, None] * 1.0, np.array([0]), x % 2, params).grow(np.full(1500, weight))
    assert tree.depths().max() == 1499


@pytest.mark.parametrize("excess", [-1e-14, 0, 1e-14])
def test_rounding_does_not_choose_id3s_majority_class(excess):
    """Level 0 has a row of class 0, and as much weight in a twentieth of a row of class 1."""
    values = np.array([[0, 0], [np.nan, 1], [1, 1], [2, 0]])
    weights = np.array([10, 200 * (1 + excess), 95, 95])
    grower = grower_for(values, np.array([3, 2]), np.array([0, 1, 0, 1]), MultiwayParams())
    tree = grower.grow(weights)
    assert tree.feature[0] == 0 and tree.is_leaf[1]
