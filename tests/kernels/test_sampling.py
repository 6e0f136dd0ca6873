"""The features that nodes draw: evenly, and whatever their relatives drew."""

from itertools import combinations, permutations

import numpy as np
import pytest
from numba import config
from numpy.testing import assert_array_equal
from scipy.stats import chi2_contingency, chisquare

from tests.support.cart_tables import new_grower, table_of
from treeshelf.kernels.cart.tiny.workspace import MAX_TINY_ROWS
from treeshelf.kernels.split.sampling import restore_order, shuffle_step

N_FEATURES = 4
N_ROWS = 64
N_TREES = 8 if config.DISABLE_JIT else 600
UNLIKELY = 1e-4


@pytest.fixture(scope="module")
def trees():
    """Every column is the same, so each node halves its rows on the one feature that it draws."""
    x = np.arange(float(N_ROWS))
    weights = np.ones(N_ROWS)
    table = np.column_stack([x] * N_FEATURES), np.zeros(N_FEATURES, int), x, 0, weights
    grower = new_grower(table, max_features=1)
    return [grower.grow(weights, seed) for seed in range(N_TREES)]


def families(tree):
    """The features of each node whose children both split, and of those children."""
    for node in np.flatnonzero(tree.n_rows >= 4):
        yield tree.feature[[node, *tree.children(node)]]


def assert_independent(first, second):
    counts = np.zeros((N_FEATURES, N_FEATURES))
    np.add.at(counts, (first, second), 1)
    assert chi2_contingency(counts).pvalue > UNLIKELY


@pytest.mark.parametrize("n_items", range(1, 7))
def test_every_shuffle_of_a_few_items_is_undone(n_items):
    for n_drawn in range(n_items + 1):
        for drawn in permutations(range(n_items), n_drawn):
            order = list(range(n_items))
            for i, item in enumerate(drawn):
                place = order.index(item)
                order[i], order[place] = order[place], order[i]
            order = np.array(order)
            restore_order(order, n_drawn)
            assert order.tolist() == list(range(n_items))


@pytest.mark.parametrize("n_drawn", [1, 7, 49, 50])
def test_a_shuffle_draws_no_item_twice_and_is_undone(n_drawn):
    order = np.arange(50)
    for seed in range(10):
        drawn = [shuffle_step(order, i, seed, i + 1) for i in range(n_drawn)]
        assert len(set(drawn)) == n_drawn
        restore_order(order, n_drawn)
        assert_array_equal(order, np.arange(50))


def test_every_order_of_three_items_is_as_likely():
    counts = dict.fromkeys(permutations(range(3)), 0)
    for seed in range(1500):
        order = np.arange(3)
        counts[tuple(shuffle_step(order, i, seed, i + 1) for i in range(3))] += 1
    assert chisquare(list(counts.values())).pvalue > UNLIKELY


def test_a_tree_leaves_every_order_as_it_found_it():
    rng = np.random.default_rng(0)
    table = table_of(rng, list(rng.integers(3, size=(9, 60))), [0] * 9, n_classes=0)
    grower = new_grower(table, max_features=3)
    grower.grow(table[4])
    for order in (grower.sampler.order, *grower.tiny.orders):
        assert_array_equal(order, np.arange(9))


@pytest.mark.parametrize("is_tiny", [False, True])
def test_each_feature_is_drawn_about_as_often(trees, is_tiny):
    counts = np.zeros(N_FEATURES)
    for tree in trees:
        is_counted = ~tree.is_leaf & ((tree.n_rows <= MAX_TINY_ROWS) == is_tiny)
        counts += np.bincount(tree.feature[is_counted], minlength=N_FEATURES)
    assert chisquare(counts).pvalue > UNLIKELY


def test_a_node_draws_independently_of_its_parent_and_its_sibling(trees):
    parent, left, right = np.array([family for tree in trees for family in families(tree)]).T
    for first, second in combinations([parent, left, right], 2):
        assert_independent(first, second)


def test_a_node_draws_independently_of_the_same_node_in_the_next_tree(trees):
    features = np.array([tree.feature[~tree.is_leaf] for tree in trees])
    assert_independent(features[0::2].ravel(), features[1::2].ravel())
