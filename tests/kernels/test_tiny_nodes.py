"""Tiny nodes, split eight at a time, against the plain search and against one at a time."""

import numpy as np
import pytest
from numba import config
from numpy.testing import assert_array_equal

from tests.support.cart_checks import (
    assert_same_but_for_rounding,
    check_against_plain_search,
    rows_at_nodes,
)
from tests.support.cart_tables import (
    criterion_for,
    grow,
    mixed_columns,
    new_grower,
    table_of,
    with_many_levels,
)
from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.many_levels import MIN_SUBSET_ROWS
from treeshelf.kernels.cart.tiny.workspace import MAX_TINY_ROWS
from treeshelf.kernels.split.workspace import MISSING
from treeshelf.splits.candidates import best_split

N_ROWS = 50 if config.DISABLE_JIT else 130
N_COMPARED_ROWS = 60 if config.DISABLE_JIT else 2000


def grow_with_queues(table, seed=0, **options):
    grower = new_grower(table, **options)
    assert grower.limits.max_tiny_rows == MAX_TINY_ROWS
    return grower.grow(table[4], seed)


def check(table, max_depth=None):
    tree = grow_with_queues(table, max_depth=max_depth)
    check_against_plain_search(table, tree, max_depth, criterion=criterion_for(table[3]))
    return tree


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("missing_share", [0, 0.3])
def test_a_full_tree_is_the_plain_search_s(missing_share, has_ties, n_classes):
    rng = np.random.default_rng(n_classes)
    check(mixed_columns(rng, N_ROWS, n_classes, missing_share, has_ties))


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_rows", range(1, MAX_TINY_ROWS + 2))
def test_a_root_of_any_tiny_size(n_rows, n_classes):
    rng = np.random.default_rng(n_rows)
    check(mixed_columns(rng, n_rows, n_classes, missing_share=0.2, has_ties=True))


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("n_levels", [0, 3])
def test_rows_that_no_column_can_part_share_a_leaf(n_levels, n_classes):
    rng = np.random.default_rng(0)
    columns = [np.ones(40), np.full(40, np.nan), *rng.integers(3, size=(2, 40))]
    tree = check(table_of(rng, columns, [n_levels] * 4, n_classes, missing_share=0.1))
    assert tree.impurity[tree.is_leaf].any()


@pytest.mark.parametrize("n_values", [1, 2, 9])
def test_a_constant_target_makes_an_exact_leaf(n_values):
    rng = np.random.default_rng(0)
    x = np.arange(5 * n_values)
    target = 0.1 + x // 5 / 3
    tree = check((x[:, None] * 1.0, np.zeros(1, int), target, 0, rng.lognormal(size=len(x))))
    assert_array_equal(np.sort(tree.value[tree.is_leaf, 0]), np.unique(target))
    assert not tree.impurity[tree.is_leaf].any()


def test_rows_of_no_weight_are_left_out():
    rng = np.random.default_rng(0)
    *table, _ = mixed_columns(rng, N_ROWS, 0, missing_share=0.1)
    check((*table, rng.poisson(1, N_ROWS) * 1.0))


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("max_depth", [1, 3, 6, MAX_TINY_ROWS - 2, MAX_TINY_ROWS])
def test_a_limit_on_depth_stops_a_chain_of_tiny_nodes(max_depth, n_classes):
    """Each split sets one row apart, so the tree is as deep as its rows allow."""
    x = np.arange(MAX_TINY_ROWS)
    target = x % 2 if n_classes else 4.0**x
    table = x[:, None] * 1.0, np.zeros(1, int), target, n_classes, np.ones(len(x))
    tree = grow_with_queues(table, max_depth=max_depth)
    assert tree.depths().max() == min(max_depth, MAX_TINY_ROWS - 1)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_tree_of_limited_depth_is_the_plain_search_s(n_classes):
    table = mixed_columns(np.random.default_rng(1), N_ROWS, n_classes, missing_share=0.1)
    assert check(table, max_depth=6).depths().max() == 6


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_many_levels_are_cut_along_the_order_that_the_tree_drew(n_classes):
    rng = np.random.default_rng(n_classes)
    n_rows = MIN_SUBSET_ROWS - 1
    table = table_of(rng, [rng.integers(3, size=n_rows)], [0], n_classes)
    table = values, _, target, _, weights = with_many_levels(rng, table)
    grower = new_grower(table, draws_level_orders=True)
    assert grower.limits.max_tiny_rows
    tree = grower.grow(weights, seed=5)

    places = grower.batch.drawn_keys[0, 0]
    numbers = np.column_stack([np.where(places == MISSING, np.nan, places), values[:, 1]])
    rules = {"criterion": criterion_for(n_classes), "n_classes": n_classes or None}
    at_nodes = rows_at_nodes(tree, table)
    for node, rows in enumerate(at_nodes):
        best = best_split(numbers[rows], target[rows], weights[rows], [0, 0], **rules)
        assert tree.is_leaf[node] == (best is None)
        if best is not None:
            goes_right = at_nodes[tree.first_child[node] + 1][rows]
            assert tree.feature[node] == best.feature
            assert_array_equal(goes_right, best.branches(numbers[rows, best.feature]))


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("max_features", [None, 1, 3])
def test_the_queues_change_no_split_and_no_number(monkeypatch, max_features, has_ties, n_classes):
    rng = np.random.default_rng(n_classes)
    table = with_many_levels(rng, mixed_columns(rng, N_COMPARED_ROWS, n_classes, 0.2, has_ties))
    options = {"max_features": max_features, "draws_level_orders": True}
    tree = grow_with_queues(table, seed=7, **options)
    monkeypatch.setattr(CARTGrower, "_may_queue_tiny_nodes", lambda _: False)
    assert_same_but_for_rounding(tree, grow(table, seed=7, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"min_samples_split": 3},
        {"min_samples_leaf": 2},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.01},
        {"min_split_impurity": 0.01},
        {"max_leaf_nodes": 9},
    ],
    ids=str,
)
def test_other_limits_still_stop_tiny_nodes(monkeypatch, options):
    table = mixed_columns(np.random.default_rng(0), 24, n_classes=0)
    tree = grow(table, **options)
    monkeypatch.setattr(CARTGrower, "_may_queue_tiny_nodes", lambda _: False)
    assert tree.n_leaves < 24
    assert_same_but_for_rounding(tree, grow(table, **options))
