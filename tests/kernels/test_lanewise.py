"""Cuts scored in lanes against the plain search, on each side of every limit on their sizes."""

from itertools import product

import numpy as np
import pytest
from numba import config

from tests.support.cart_checks import check_against_plain_search
from tests.support.cart_tables import criterion_for, grow, mixed_columns, table_of
from treeshelf.growing.cart import CARTGrower
from treeshelf.kernels.lanes import LANES
from treeshelf.kernels.split.lanewise.cuts import MAX_STEPS
from treeshelf.kernels.split.lanewise.sums import FEW_CUTS, MIN_ROWS_FOR_A_PASS
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.kernels.split.workspace import MAX_LANE_LEVELS

N_REPEATS = 1 if config.DISABLE_JIT else 2
VARIANTS = list(product([0, 0.2], [False, True]))  # the share that is missing; whether gains tie


@pytest.fixture(autouse=True)
def without_tiny_queues(monkeypatch):
    """Otherwise the smallest nodes would not reach this search."""
    monkeypatch.setattr(CARTGrower, "_may_queue_tiny_nodes", lambda _: False)


def check(table, max_depth, min_rows=1, min_share=0):
    tree = grow(
        table, max_depth=max_depth, min_samples_leaf=min_rows, min_weight_fraction_leaf=min_share
    )
    check_against_plain_search(
        table,
        tree,
        max_depth,
        criterion=criterion_for(table[3]),
        min_samples_leaf=min_rows,
        min_weight_leaf=min_share * table[4].sum(),
    )


def check_roots(n_rows, n_keys, n_classes, is_category=False):
    """Split tables of two columns, whose keys are as evenly spread as the rows allow."""
    rng = np.random.default_rng([n_rows, n_keys, n_classes])
    n_levels = [n_keys * is_category] * 2
    for missing_share, has_ties in VARIANTS * N_REPEATS:
        columns = [rng.permutation(np.arange(n_rows) % n_keys) for _ in range(2)]
        check(table_of(rng, columns, n_levels, n_classes, missing_share, has_ties), max_depth=1)


def stump(x, target, n_levels=0):
    values = np.array(x, float)[:, None]
    table = values, np.array([n_levels]), np.array(target, float), 0, np.ones(len(x))
    return grow(table, max_depth=1)


def left_levels(tree):
    return tree.levels["level"][tree.levels["branch"] == 0].tolist()


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_cuts", [1, 2, FEW_CUTS - 1, FEW_CUTS, FEW_CUTS + 1])
def test_few_cuts_of_many_rows(n_cuts, n_classes):
    enough = n_cuts * MIN_ROWS_FOR_A_PASS
    for n_rows in (enough - 1, enough, enough + 1, 2 * MAX_STEPS + 3):
        check_roots(n_rows, n_cuts + 1, n_classes)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("n_rows", [2, 3, LANES - 1, LANES, LANES + 1, 2 * LANES + 1])
def test_a_cut_after_each_of_few_rows(n_rows, n_classes):
    check_roots(n_rows, n_rows, n_classes)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("n_sets", [1, 2, 4])
def test_the_most_steps_in_lanes_and_one_more(n_sets, n_classes):
    most_rows = MAX_STEPS // n_sets
    for n_rows in (most_rows, most_rows + 1):
        check_roots(n_rows, n_sets * LANES + 1, n_classes)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_levels", range(3, MAX_PLAIN_LEVELS + 1))
def test_levels_are_cut_in_order_of_their_means(n_levels, n_classes):
    enough = n_levels * MIN_ROWS_FOR_A_PASS
    for n_rows in (n_levels + 2, MAX_STEPS // 2, enough):
        check_roots(n_rows, n_levels, n_classes, is_category=True)


def test_every_level_and_the_missing_rows_fit_in_lanes():
    assert MAX_PLAIN_LEVELS + 1 <= MAX_LANE_LEVELS


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(("missing_share", "has_ties"), VARIANTS)
def test_deep_nodes_whose_keys_have_gaps(missing_share, has_ties, n_classes):
    rng = np.random.default_rng(n_classes)
    for _ in range(N_REPEATS):
        check(mixed_columns(rng, 40, n_classes, missing_share, has_ties), max_depth=None)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("limits", [{"min_rows": 3}, {"min_share": 0.1}], ids=str)
def test_leaf_limits_rule_out_cuts(limits, n_classes):
    rng = np.random.default_rng(n_classes)
    for missing_share, has_ties in VARIANTS * N_REPEATS:
        columns = [rng.integers(count, size=30) for count in (4, 100, 2)]
        table = table_of(rng, columns, [0, 0, 2], n_classes, missing_share, has_ties)
        check(table, max_depth=None, **limits)


@pytest.mark.parametrize("n_copies", [1, 2 * MIN_ROWS_FOR_A_PASS])
@pytest.mark.parametrize(
    ("x", "target", "threshold", "missing_branch"),
    [
        ([3, 2, 1, 0], [0, 1, 1, 0], 0.5, 1),  # the two ends tie
        ([0, 1, np.nan], [0, 2, 1], 0.5, 1),  # the two sides for the missing row tie
        ([0, 1, 2, np.nan], [0, 1, 2, 1], 0.5, 1),  # and so do two cuts
        ([0, 1, np.nan], [1, 0, 2], 0.5, 0),  # a cut ties with known against missing
        ([0, 1, np.nan], [0, 0, 1], np.inf, 1),
    ],
)
def test_ties_go_to_the_lowest_cut_and_then_missing_rows_go_right(
    x, target, threshold, missing_branch, n_copies
):
    tree = stump(x * n_copies, target * n_copies)
    assert (tree.threshold[0], tree.missing_branch[0]) == (threshold, missing_branch)


@pytest.mark.parametrize("n_copies", [1, 3 * MIN_ROWS_FOR_A_PASS])
@pytest.mark.parametrize(
    ("codes", "target", "expected"),
    [
        ([1, 2, 4, 5], [9, 0, 8, 1], [2, 5]),
        ([1, 2, 4], [2, 1, 0], [4]),  # the two cuts tie
        ([2, 4], [9, 0], [2]),  # of two levels the first goes left, whatever its mean
        ([1, 2, 4, np.nan], [0, 1, 0, 9], [1, 2, 4]),
    ],
)
def test_the_levels_of_low_means_go_left(codes, target, expected, n_copies):
    tree = stump(codes * n_copies, target * n_copies, n_levels=7)
    assert left_levels(tree) == expected
    assert tree.levels["level"].tolist() == [code for code in codes if not np.isnan(code)]


@pytest.mark.parametrize("repeats", [1, 100])
def test_both_levels_are_listed_when_a_split_parts_them_from_the_missing_rows(repeats):
    tree = stump([0, 1, np.nan] * repeats, [0, 0, 9] * repeats, n_levels=2)
    assert left_levels(tree) == [0, 1]
    assert tree.missing_branch[0] == 1
