"""A batch of trees against the same trees, each from a new grower."""

import numpy as np
import pytest
from numba import config
from numpy.testing import assert_array_equal

from tests.support.cart_checks import assert_same_bytes
from tests.support.cart_tables import mixed_columns, new_grower, with_many_levels
from treeshelf.growing.cart import CARTGrower

N_ROWS = 30 if config.DISABLE_JIT else 300
N_TREES = 3 if config.DISABLE_JIT else 6
FOREST = {"max_features": 2, "draws_level_orders": True}


def forest_table(rng, n_classes):
    return with_many_levels(rng, mixed_columns(rng, N_ROWS, n_classes, missing_share=0.1))


def draw_bags(rng, n_trees=N_TREES):
    return rng.multinomial(N_ROWS, np.full(N_ROWS, 1 / N_ROWS), n_trees).astype(float)


def seeds_for(bags):
    return range(11, 11 + len(bags))


def check_batch(grower, table, options, bags, features=None):
    assert len(bags) <= grower.batch_size
    seeds = seeds_for(bags)
    trees = grower.grow_batch(bags, seeds, features)
    assert len(trees) == len(bags)
    for i, tree in enumerate(trees):
        alone = new_grower(table, **options)
        own_features = None if features is None else features[i]
        assert_same_bytes(tree, alone.grow(bags[i], seeds[i], own_features))
        assert_array_equal(grower.rows_by_leaf(i), alone.rows_by_leaf())
    return trees


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        FOREST,
        FOREST | {"max_depth": 3},
        FOREST | {"max_leaf_nodes": 6},
        FOREST | {"min_weight_fraction_leaf": 0.1},
        FOREST | {"min_impurity_decrease": 0.01},
        {"max_features": 2, "random_cuts": True},
    ],
    ids=str,
)
def test_a_batch_is_its_trees_grown_one_at_a_time(options, n_classes):
    rng = np.random.default_rng(0)
    table = forest_table(rng, n_classes)
    bags = draw_bags(rng)
    bags[1] *= 7  # limits that are shares must follow each tree's own total
    check_batch(new_grower(table, N_TREES, **options), table, options, bags)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("options", [{}, FOREST], ids=str)
def test_each_tree_keeps_to_its_own_features(options, n_classes):
    rng = np.random.default_rng(1)
    table = forest_table(rng, n_classes)
    features = [rng.choice(len(table[1]), 3, replace=False) for _ in range(N_TREES)]
    grower = new_grower(table, N_TREES, **options)
    trees = check_batch(grower, table, options, draw_bags(rng), features)
    for tree, allowed in zip(trees, features, strict=True):
        assert set(tree.feature[~tree.is_leaf]) <= set(allowed)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_trees_of_one_row_and_of_extreme_weights_share_a_batch(n_classes):
    rng = np.random.default_rng(2)
    table = forest_table(rng, n_classes)
    bags = draw_bags(rng, 4) * [[1e-200], [1], [1e200], [1]]
    bags[1] = np.arange(N_ROWS) == 4
    check_batch(new_grower(table, len(bags), **FOREST), table, FOREST, bags)


def test_a_short_batch_keeps_nothing_from_the_last_and_leaves_its_trees_alone():
    rng = np.random.default_rng(3)
    table = forest_table(rng, n_classes=0)
    grower = new_grower(table, N_TREES, **FOREST)
    first = grower.grow_batch(draw_bags(rng), range(N_TREES))[0]
    copied = first._make(part.copy() for part in first)
    check_batch(grower, table, FOREST, draw_bags(rng, 2))
    assert_same_bytes(first, copied)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("n_fitting", [1, N_TREES - 1])
def test_the_table_of_levels_can_be_enlarged_midway(monkeypatch, n_fitting, n_classes):
    rng = np.random.default_rng(4)
    table = forest_table(rng, n_classes)
    bags = draw_bags(rng)
    grower = new_grower(table, N_TREES, **FOREST)
    trees = check_batch(grower, table, FOREST, bags)
    n_records = sum(len(tree.levels) for tree in trees[:n_fitting])
    room = grower.limits.spare_records + n_records + len(trees[n_fitting].levels) // 4
    grower.builder = grower.builder._replace(levels=np.zeros(room, grower.builder.levels.dtype))

    paused_in = []

    def make_room():
        paused_in.append(grower.builder.counts.tree)
        old_room = len(grower.builder.levels)
        CARTGrower._make_room(grower)
        assert len(grower.builder.levels) > old_room

    monkeypatch.setattr(grower, "_make_room", make_room)
    enlarged = grower.grow_batch(bags, seeds_for(bags))
    assert paused_in[0] == n_fitting
    for tree, expected in zip(enlarged, trees, strict=True):
        assert_same_bytes(tree, expected)
