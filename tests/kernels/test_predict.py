"""The routing kernels against a plain walk, on random trees with every kind of node."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from tests.support.hand_trees import chain, hand_model, split
from treeshelf import routing
from treeshelf.kernels.predict import keys
from treeshelf.routing import Router, leaf_shares, leaves, node_shares, tree_output
from treeshelf.table.schema import Column
from treeshelf.table.sparse import SparseValues
from treeshelf.tree import LEVEL, SHARED

N_LEVELS = {2: 4, 3: 55, 4: 300, 5: 63}  # features 0 and 1 are numbers
KINDS = {
    "numbers": {"features": [0, 1]},
    "subsets": {"features": [0, 2, 3]},
    "many levels": {"features": [1, 4, 5]},
    "few of many levels": {"features": [3, 4, 5], "listed_share": 0.02},
    "multiway": {"widest": 4},
    "shared": {"widest": 4, "shares": True},
    "surrogates": {"n_surrogates": 2},
}


def random_tree(rng, features=range(6), widest=2, shares=False, n_surrogates=0, listed_share=0.8):
    def listed(feature, width):
        levels = np.flatnonzero(rng.random(N_LEVELS[feature]) < listed_share).tolist() or [0]
        return {level: rng.integers(width) for level in levels}

    def node(depth):
        if depth == 4 or (depth and rng.random() < 0.2):
            return rng.integers(1, 50, 3).tolist()
        feature, *others = rng.permutation(features).tolist()
        width = rng.integers(2, widest + 1) if feature in N_LEVELS else 2
        test = listed(feature, width) if feature in N_LEVELS else rng.choice([-1, 0, 0.1, np.inf])
        surrogates = [
            (other, np.nan, 0, 1, 1) if other in N_LEVELS else (other, 0.1, rng.integers(2), 1, 1)
            for other in others[:n_surrogates]
        ]
        missing = SHARED if shares and rng.random() < 0.8 else rng.integers(width)
        children = [node(depth + 1) for _ in range(width)]
        return split(feature, test, *children, missing=missing, surrogates=surrogates)

    tree = hand_model(node(0), [], "abc").tree_
    records = tree.levels.tolist()
    for at, feature in tree.surrogates[["node", "feature"]].tolist():
        if feature in N_LEVELS:
            records += [(at, feature, *pair) for pair in listed(feature, 2).items()]
    return as_grown(tree._replace(levels=np.array(sorted(records), LEVEL)))


def as_grown(tree):
    """With the growers' types, so that the kernels need no second compilation."""
    whole = ["feature", "first_child", "n_children", "missing_branch", "n_rows"]
    return tree._replace(**{name: getattr(tree, name).astype(np.int32) for name in whole})


def random_rows(rng, n_rows, gaps):
    numbers = rng.choice([-1.7e308, -1, -0.0, 0.1, np.nextafter(0.1, 1), 1.7e308], (2, n_rows))
    values = np.column_stack([*numbers, *(rng.integers(n, size=n_rows) for n in N_LEVELS.values())])
    return np.where(rng.random(values.shape) < gaps, np.nan, values)


def walk(tree, values):
    """The share of each row at each node, by the rules in `Tree`'s docstring."""
    branch_of = {tuple(record[:3]): record[3] for record in tree.levels.tolist()}

    def branch(node, row):
        tests = tree.surrogates_at(node)[["feature", "threshold", "low_branch"]].tolist()
        for feature, threshold, low in [(tree.feature[node], tree.threshold[node], 0), *tests]:
            if (node, feature, row[feature]) in branch_of:
                return branch_of[node, feature, row[feature]]
            if not np.isnan([threshold, row[feature]]).any():
                return low if row[feature] <= threshold else 1 - low
        return tree.missing_branch[node]

    shares = np.zeros((len(values), tree.n_nodes))
    shares[:, 0] = 1
    for node in np.flatnonzero(~tree.is_leaf):
        children = tree.children(node)
        for i in np.flatnonzero(shares[:, node]):
            if (taken := branch(node, values[i])) == SHARED:
                shares[i, children] = shares[i, node] * tree.weight[children] / tree.weight[node]
            else:
                shares[i, children[taken]] = shares[i, node]
    return shares


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("kind", KINDS)
def test_rows_go_where_the_plain_walk_goes(kind, gaps):
    rng = np.random.default_rng(len(kind))
    values = random_rows(rng, 70, gaps)
    for _ in range(3):
        tree = random_tree(rng, **KINDS[kind])
        passed = walk(tree, values)
        ended = passed * tree.is_leaf
        assert_allclose(node_shares(tree, values).toarray(), passed)
        assert_allclose(leaf_shares(tree, values).toarray(), ended)
        assert_allclose(ended[np.arange(70), leaves(tree, values)], ended.max(axis=1))
        router = Router([tree])
        assert_allclose(router.mean_output(values), ended @ tree.value)
        assert_array_equal(leaves(tree, values), router.leaves(values)[:, 0])
        for votes in (False, True):
            assert_array_equal(tree_output(tree, values, votes), router.mean_output(values, votes))


@pytest.mark.parametrize("n_rows, n_jobs", [(1, None), (33, None), (100, 2)])
def test_a_mixed_forest_averages_and_votes_block_by_block(n_rows, n_jobs, monkeypatch):
    monkeypatch.setattr(routing, "BLOCK_ROWS", 40)
    rng = np.random.default_rng(n_rows)
    trees = [random_tree(rng, **kind) for kind in KINDS.values()]
    values, router = np.asfortranarray(random_rows(rng, n_rows, 0.2)), Router(trees)
    ended = [walk(tree, values) * tree.is_leaf for tree in trees]
    outputs = np.array([shares @ tree.value for shares, tree in zip(ended, trees, strict=True)])
    votes = np.eye(3)[outputs.round(12).argmax(axis=2)]
    assert_allclose(router.mean_output(values, False, n_jobs), outputs.mean(axis=0))
    assert_allclose(router.mean_output(values, True, n_jobs), votes.mean(axis=0))
    assert_array_equal(router.leaves(values, n_jobs).T, np.array([e.argmax(1) for e in ended]))


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("n_listed", [1, 31, 32, 33, 54, 55, 56, 57, 61, 62, 63, 64, 65, 200])
def test_every_level_finds_its_bit_at_the_edges_of_masks(n_listed, missing):
    values = np.append(np.arange(300.0), np.nan)[:, None]
    for odd_one in (0, n_listed // 2, n_listed - 1):
        for usual in (0, 1):
            test = {level: usual ^ (level == odd_one) for level in range(n_listed)}
            tree = as_grown(hand_model(split(0, test, [1], [2], missing=missing), [], "a").tree_)
            want = [1 + test.get(level, missing) for level in range(301)]
            assert_array_equal(Router([tree]).leaves(values)[:, 0], want)
            assert_array_equal(leaves(tree, values), want)


@pytest.mark.parametrize("n_cells", [1, 14, 1000])
def test_sparse_rows_leave_nothing_behind_for_the_next(n_cells, monkeypatch):
    monkeypatch.setattr(routing, "BLOCK_ROWS", 40)
    monkeypatch.setattr(keys, "SPARSE_CELLS", n_cells)
    rng = np.random.default_rng(n_cells)
    trees = [random_tree(rng, features=[0, 1], shares=shares) for shares in (False, True, False)]
    values = np.where(rng.random((100, 6)) < 0.5, random_rows(rng, 100, 0.2), 0.0)
    values[40:80] = 0  # a block with no entries
    sparse = SparseValues(csr_array(values))
    ended = [walk(tree, values) * tree.is_leaf for tree in trees]
    want = sum(shares @ tree.value for shares, tree in zip(ended, trees, strict=True))
    assert_allclose(Router(trees).total_output(sparse, n_jobs=2), want)
    assert_array_equal(Router(trees).leaves(sparse), Router(trees).leaves(values))
    assert_allclose(leaf_shares(trees[1], sparse).toarray(), ended[1])


def test_small_trees_packed_together_keep_their_own_masks():
    rng = np.random.default_rng(1)
    kinds = ["numbers", "many levels", "subsets", "few of many levels"] * 2
    trees = [random_tree(rng, **KINDS[kind]) for kind in kinds]
    values, router = random_rows(rng, 300, 0.1), Router(trees)
    want = np.array([(walk(tree, values) * tree.is_leaf) @ tree.value for tree in trees])
    assert len(router.packed.details) == 0  # so no step takes the slow loop
    assert_allclose(router.total_output(values), want.sum(axis=0))


def test_rows_shared_among_more_leaves_than_one_pass_holds(monkeypatch):
    monkeypatch.setattr(routing, "BLOCK_ROWS", 8)
    tree = random_tree(np.random.default_rng(0), widest=4)
    tree = tree._replace(missing_branch=np.where(tree.is_leaf, 0, SHARED).astype(np.int32))
    want = np.tile(tree.is_leaf * tree.weight / tree.weight[0], (20, 1))
    assert_allclose(leaf_shares(tree, np.full((20, 6), np.nan)).toarray(), want)


def test_a_lone_root_and_a_long_chain():
    values = np.array([[0], [1], [700], [1e9], [np.nan]])
    for tree in map(
        as_grown, (hand_model([1, 2], [], "ab").tree_, chain(1100, Column("x", "number")).tree_)
    ):
        assert_array_equal(node_shares(tree, values).toarray(), walk(tree, values))


@pytest.mark.parametrize("high", [5_000, 200_000])  # the second is too high for a mask
def test_a_very_high_level_is_found(high):
    tree = as_grown(hand_model(split(0, {0: 0, 1: 1}, [1], [2], missing=0), [], "a").tree_)
    levels = tree.levels.copy()
    levels["level"][1] = high
    values = np.array([[0], [1], [high - 1], [high], [high + 1], [1e18], [np.nan]])
    assert_array_equal(leaves(tree._replace(levels=levels), values), [1, 1, 1, 2, 1, 1, 1])
