"""The numbers of nodes that were made out of turn, against a plain recursion."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.cart_tables import grow, mixed_columns
from treeshelf.kernels.cart.builder import BINARY_NODE
from treeshelf.kernels.cart.numbering import number_depth_first, sort_levels
from treeshelf.tree import LEAF, LEVEL


def split_in_any_order(rng, n_splits):
    first_child = [LEAF]
    for _ in range(n_splits):
        leaves = [node for node, child in enumerate(first_child) if child == LEAF]
        first_child[rng.choice(leaves)] = len(first_child)
        first_child += [LEAF, LEAF]
    return np.array(first_child)


def plain_numbers(first_child):
    in_order = [0]

    def visit(node):
        left = first_child[node]
        if left != LEAF:
            in_order.extend([left, left + 1])
            visit(left + 1)
            visit(left)

    visit(0)
    return np.argsort(in_order)


@pytest.mark.parametrize("n_splits", [0, 1, 2, 3, 10, 100])
@pytest.mark.parametrize("seed", range(3))
def test_nodes_are_numbered_depth_first_and_from_the_right(seed, n_splits):
    first_child = split_in_any_order(np.random.default_rng(seed), n_splits)
    nodes = np.zeros(len(first_child), BINARY_NODE).view(np.recarray)
    nodes.first_child = first_child
    new_id, new_child = np.full((2, len(nodes) + 2), 999, np.int32)
    number_depth_first(nodes, new_id, new_child)

    expected = plain_numbers(first_child)
    splits = np.flatnonzero(first_child != LEAF)
    assert_array_equal(new_id[:-2], expected)
    assert_array_equal(new_child[splits], expected[first_child[splits]])


def test_levels_follow_their_nodes_and_keep_their_order():
    rng = np.random.default_rng(0)
    new_id = rng.permutation(15).astype(np.int32)
    found = np.zeros(40, LEVEL)
    found["node"] = rng.integers(len(new_id), size=len(found))
    found["level"] = np.arange(len(found))
    levels = np.empty_like(found)
    sort_levels(found, new_id, np.full(len(new_id), 999, np.int32), levels)
    assert levels.tolist() == sorted((new_id[node], *rest) for node, *rest in found.tolist())


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_grown_tree_is_in_that_order(n_classes):
    tree = grow(mixed_columns(np.random.default_rng(0), 100, n_classes, missing_share=0.1))
    assert_array_equal(plain_numbers(tree.first_child), np.arange(tree.n_nodes))
    assert tree.levels.tolist() == sorted(tree.levels.tolist())
