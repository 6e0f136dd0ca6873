"""Every node of a compiled tree against the plain search, on tables built to hit every path."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import config
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.cart_checks import (
    assert_same_but_for_rounding,
    assert_same_bytes,
    check_against_plain_search,
    decrease_at,
    rows_at_nodes,
)
from tests.support.cart_tables import grow, random_table
from treeshelf.growing import local_copy
from treeshelf.growing.cart import CARTGrower
from treeshelf.kernels.ranking import rank_columns
from treeshelf.kernels.split.workspace import MISSING
from treeshelf.splits.candidates import best_split

EXAMPLES = 12 if config.DISABLE_JIT else 60
CRITERIA = ["gini", "entropy", "error", "squared_error"]
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=EXAMPLES, deadline=None, derandomize=True)
@given(seed=seeds)
def test_every_split_is_the_plain_search_s(criterion, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng, rng.choice([2, 9, 30, 70, 400, 1500]), criterion)
    min_leaf, min_share = rng.choice([1, 1, 4]), rng.choice([0, 0, 0.04])
    one_vs_rest, has_surrogates = rng.random() < 0.25, rng.random() < 0.25
    tree = grow(
        table,
        criterion=criterion,
        max_depth=4,
        min_samples_leaf=min_leaf,
        min_weight_fraction_leaf=min_share,
        one_vs_rest=one_vs_rest,
        max_surrogates=2 if has_surrogates else None,
    )
    check_against_plain_search(
        table,
        tree,
        max_depth=4,
        criterion=criterion,
        min_samples_leaf=min_leaf,
        min_weight_leaf=min_share * table[4].sum(),
        categorical_split="one_vs_rest" if one_vs_rest else "subset",
        missing="known" if has_surrogates else "learned",
    )


@pytest.mark.skipif(config.DISABLE_JIT, reason="too slow uncompiled; the test above covers it")
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(4))
def test_the_bound_loses_nothing_in_large_nodes(criterion, seed):
    table = random_table(np.random.default_rng(seed), 70_000, criterion)
    tree = grow(table, criterion=criterion, max_depth=2)
    check_against_plain_search(table, tree, max_depth=2, criterion=criterion)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@settings(max_examples=EXAMPLES // 3, deadline=None, derandomize=True)
@given(seed=seeds)
def test_with_sampled_features_each_split_is_the_best_on_its_feature(criterion, seed):
    table = values, n_levels, target, n_classes, weights = random_table(
        np.random.default_rng(seed), 120, criterion
    )
    tree = grow(table, seed, criterion=criterion, max_features=1, min_samples_split=10)
    for node, rows in enumerate(rows_at_nodes(tree, table)):
        here = values[rows], target[rows], weights[rows], n_levels
        rules = {"criterion": criterion, "n_classes": n_classes or None}
        if tree.is_leaf[node]:
            assert rows.sum() < 10 or best_split(*here, **rules) is None
        else:
            j = tree.feature[node]
            best = best_split(values[rows][:, [j]], *here[1:3], n_levels[[j]], **rules)
            assert_allclose(decrease_at(tree, node), best.decrease, atol=1e-9 * tree.weight[node])


@pytest.mark.parametrize("params", [{"random_cuts": True}, {"draws_level_orders": True}])
@settings(max_examples=EXAMPLES // 3, deadline=None, derandomize=True)
@given(seed=seeds)
def test_random_cuts_and_orders_route_rows_as_they_were_grown(params, seed):
    table = values, n_levels, target, _, weights = random_table(
        np.random.default_rng(seed), 80, "gini"
    )
    tree = grow(table, seed, criterion="gini", **params)
    at_nodes = rows_at_nodes(tree, table)
    assert_array_equal(at_nodes.sum(axis=1), tree.n_rows)
    for rows in at_nodes[tree.is_leaf]:
        assert best_split(values[rows], target[rows], weights[rows], n_levels) is None


def test_random_thresholds_are_uniform_in_value_not_in_rank():
    values = np.array([[0.0], [1], [2], [100]])
    table = values, np.zeros(1, int), np.arange(4.0), 0, np.ones(4)
    params = {"criterion": "squared_error", "random_cuts": True, "max_depth": 1}
    thresholds = [grow(table, 4 * seed, **params).threshold[0] for seed in range(300)]
    assert_allclose(np.quantile(thresholds, [0.25, 0.5, 0.75]), [25, 50, 75], atol=8)


@settings(max_examples=EXAMPLES // 3, deadline=None, derandomize=True)
@given(seed=seeds, n_leaves=st.integers(2, 25))
def test_a_leaf_limit_keeps_the_splits_that_gain_most(seed, n_leaves):
    table = random_table(np.random.default_rng(seed), 90, "squared_error")
    full = grow(table, criterion="squared_error")
    cut, frontier = np.ones(full.n_nodes, bool), [0]
    for _ in range(min(n_leaves, full.n_leaves) - 1):
        node = max((n for n in frontier if not full.is_leaf[n]), key=lambda n: decrease_at(full, n))
        cut[node], frontier = False, [n for n in frontier if n != node] + [*full.children(node)]
    expected, limited = (
        full.pruned(cut),
        grow(table, criterion="squared_error", max_leaf_nodes=n_leaves),
    )
    assert_allclose(np.sort(limited.value[:, 0]), np.sort(expected.value[:, 0]))
    assert len(limited.levels) == len(expected.levels)


@settings(max_examples=EXAMPLES, deadline=None, derandomize=True)
@given(st.lists(st.floats(), min_size=1, max_size=40), seeds)
def test_ranks_are_numpy_s(numbers, seed):
    rng = np.random.default_rng(seed)
    column = rng.choice(numbers, rng.choice([1, 50, 600]))
    for _ in range(3):  # neighbouring doubles differ only in the bits that packing displaces
        column = np.where(rng.random(len(column)) < 0.5, np.nextafter(column, 0), column)
    ranks = np.empty((1, len(column)), np.uint32)
    n_ranks = rank_columns(column[None].copy(), ranks)
    assert n_ranks == len(np.unique(column[~np.isnan(column)]))
    expected = np.unique(column, return_inverse=True)[1]
    assert_array_equal(ranks[0], np.where(np.isnan(column), MISSING, expected))


@pytest.mark.skipif(config.DISABLE_JIT, reason="too slow uncompiled")
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(("n_rows", "weight"), [(3000, 0.1), (300_000, 1.0)])
def test_of_two_tied_ends_the_first_wins_however_long_the_sweep(criterion, n_rows, weight):
    x = np.arange(n_rows)
    table = np.c_[x, -x] * 1.0, np.zeros(2, int), x % 3, 3, np.full(n_rows, weight)
    tree = grow(table, criterion=criterion, max_depth=1)
    assert (tree.feature[0], tree.threshold[0]) == (0, 0.5)


@pytest.mark.parametrize("heavy", [0, 1])
@pytest.mark.parametrize("light_weight", [1e-8, 1e-18, 1e-60])
def test_a_very_light_class_is_still_set_apart(heavy, light_weight):
    x = np.arange(2000) // 100
    target, weights = np.where(x < 3, 1 - heavy, heavy), np.where(x < 3, light_weight, 1)
    tree = grow((x[:, None] * 1.0, np.zeros(1, int), target, 2, weights), criterion="gini")
    assert (tree.n_leaves, tree.threshold[0]) == (2, 2.5)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("squared_error", 0), ("gini", 2), ("gini", 3), ("entropy", 3)]
)
def test_a_narrow_win_inside_an_end_bin_is_found(criterion, n_classes, side):
    """The second feature cuts off an odd row alone. The first must take a light one with it."""
    order, target, weights = np.arange(1000.0), np.zeros(1000), np.ones(1000)
    target[0], weights[1] = 1, 0.01
    target[500], weights[500] = max(n_classes - 1, 0), 0.01
    values = side * np.column_stack([np.r_[1, 0, order[2:]], order])
    tree = grow((values, np.zeros(2, int), target, n_classes, weights), criterion=criterion)
    assert (tree.feature[0], tree.threshold[0]) == (1, side * 0.5)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=EXAMPLES // 2, deadline=None, derandomize=True)
@given(seed=seeds)
def test_small_subtrees_are_the_plain_search_s_down_to_their_leaves(criterion, seed):
    rng = np.random.default_rng(seed)
    values, n_levels, *rest = random_table(rng, rng.choice([5, 8, 9, 32, 33, 64, 65]), criterion)
    values[:, n_levels > 6] %= 9  # many levels would keep tiny nodes out of their queues
    table = values, np.minimum(n_levels, 9), *rest
    min_leaf = rng.choice([1, 1, 2])
    tree = grow(table, criterion=criterion, min_samples_leaf=min_leaf)
    check_against_plain_search(table, tree, None, criterion=criterion, min_samples_leaf=min_leaf)


@pytest.mark.parametrize("seed", range(5))
def test_small_nodes_keep_the_digits_of_targets_that_are_far_from_their_neighbours(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(4, size=(32, 4)) * 1.0
    target = 1e14 * (values[:, 0] > 1) + rng.integers(4, size=32)
    table = values, np.zeros(4, int), target, 0, np.ones(32)
    tree = grow(table, criterion="squared_error")
    check_against_plain_search(table, tree, None, criterion="squared_error")


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("seed", range(12))
def test_with_sampled_features_lanes_grow_the_same_tree_as_the_sweep(monkeypatch, seed, criterion):
    table = random_table(np.random.default_rng(seed), 150, criterion)
    options = {"criterion": criterion, "max_features": 2, "draws_level_orders": True}
    tree = grow(table, seed, **options)
    monkeypatch.setattr(CARTGrower, "_may_use_lanes", lambda _: False)
    expected = grow(table, seed, **options)
    assert_same_but_for_rounding(tree, expected)


@pytest.mark.parametrize(
    "options", [{}, {"max_features": 2, "draws_level_orders": True}, {"random_cuts": True}], ids=str
)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("seed", range(3))
def test_growing_subtrees_on_copies_of_their_rows_changes_nothing(
    monkeypatch, seed, criterion, options
):
    table = random_table(np.random.default_rng(seed), 400, criterion)
    expected = grow(table, seed, criterion=criterion, **options)
    copied = []
    renumber = local_copy.renumbered_rows
    monkeypatch.setattr(local_copy, "renumbered_rows", lambda b: copied.append(b) or renumber(b))
    monkeypatch.setattr(local_copy, "MIN_COPIED_ROWS", 40)
    monkeypatch.setattr(local_copy, "MAX_COPIED_KEYS", 150 * len(table[1]))
    tree = grow(table, seed, criterion=criterion, **options)
    assert copied
    assert_same_bytes(tree, expected)
