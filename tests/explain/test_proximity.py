"""Proximity, and the neighbours, outlier scores and map that do without its matrix."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

import treeshelf as ts
from tests.support.mixed_tables import mixed_table
from treeshelf.explain.outliers import standardised
from treeshelf.explain.proximity import _nearest_by_leaves
from treeshelf.kernels.explain.nearest import FINGERPRINT


def same_leaf(forest, X):
    leaves = forest.apply(X)
    return leaves[:, None] == leaves


def fitted(n_rows, n_trees=12, **parameters):
    X, y = mixed_table(n_rows, 3)
    return ts.ForestClassifier(n_trees, random_state=0, **parameters).fit(X, y), X, y


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_proximity_counts_shared_leaves(algorithm):
    forest, X = fitted(100, algorithm=algorithm)[0], mixed_table(300, seed=1)[0]
    assert np.array_equal(ts.proximity(forest, X, n_jobs=2), same_leaf(forest, X).mean(axis=2))


def test_out_of_bag_proximity_counts_trees_that_saw_neither_row():
    X, y = mixed_table(280, 3)
    forest = ts.ForestClassifier(9, random_state=0).fit(X, y, np.arange(280) % 3)
    unseen = np.array([~np.isin(range(280), drawn) for drawn in forest.estimators_samples_]).T
    both = unseen[:, None] & unseen
    expected = (both & same_leaf(forest, X)).sum(axis=2) / np.maximum(both.sum(axis=2), 1)
    np.fill_diagonal(expected, 1)
    assert np.array_equal(ts.proximity(forest, X, oob=True), expected)
    with pytest.raises(ValueError, match="training table"):
        ts.proximity(forest, X[::-1], oob=True)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    n_rows=st.sampled_from([30, 280]),
    n_trees=st.sampled_from([1, 5, 6, 7, 40]),
    max_depth=st.sampled_from([1, 3, None]),
    k=st.sampled_from([1, 4, 29]),
)
def test_nearest_equals_sorting_the_matrix(n_rows, n_trees, max_depth, k):
    forest, X, _ = fitted(n_rows, n_trees, max_depth=max_depth)
    matrix = same_leaf(forest, X).mean(axis=2) - 2 * np.eye(n_rows)
    expected = np.argsort(-matrix, axis=1, kind="stable")[:, :k]
    indices, proximities = ts.nearest(forest, X, k=k, n_jobs=2)
    assert np.array_equal(indices, expected)
    assert np.array_equal(proximities, np.take_along_axis(matrix, expected, axis=1))
    for rows in ([7, -1, 7], 3, np.arange(n_rows) % 9 == 0, []):
        assert np.array_equal(ts.nearest(forest, X, rows, k).indices, expected[rows].reshape(-1, k))


@pytest.mark.parametrize(
    ("n_rows", "n_trees", "noise", "k"),
    [(3000, 120, 0, 5), (3000, 120, 0.02, 1), (3000, 120, 0.3, 40), (9, 2**15, 0, 3)],
)
def test_a_search_that_stops_early_misses_no_neighbour(n_rows, n_trees, noise, k):
    """Each made-up tree cuts a plane in four, so leaves are big, and many rows tie."""
    rng = np.random.default_rng(k)
    points = rng.integers(40, size=(2, n_rows)) / 40
    points[:, -1] = points[:, 0]
    jittered = points + noise * rng.normal(size=(n_trees, 2, n_rows))
    sides = jittered > rng.random((n_trees, 2, 1))
    leaves = (4 * np.arange(n_trees)[:, None] + 2 * sides[:, 0] + sides[:, 1]).astype(np.int32)
    check_nearest(leaves, 4 * n_trees, k)


@pytest.mark.parametrize(
    ("n_rows", "n_trees", "n_leaves", "k"),
    [(2601, 2, 2000, 4), (2601, 6, 512, 3), (99, 600, 256, 2)],
)
def test_leaves_with_the_same_fingerprint_are_told_apart(n_rows, n_trees, n_leaves, k):
    """Even rows use only the leaves that share a fingerprint, and odd rows meet few others."""
    leaves = np.random.default_rng(k).integers(n_leaves, size=(n_trees, n_rows), dtype=np.int32)
    leaves[:, ::2] &= ~FINGERPRINT
    leaves += n_leaves * np.arange(n_trees, dtype=np.int32)[:, None]
    check_nearest(leaves, n_leaves * n_trees, k)


def check_nearest(leaves, n_leaves, k):
    n_trees, n_rows = leaves.shape
    for asked in (np.arange(0, n_rows, 10), np.arange(5)):  # with the rows sorted, and without
        agreements = np.array([(leaves == leaves[:, [row]]).sum(axis=0) for row in asked])
        agreements[np.arange(len(asked)), asked] = -1
        expected = np.argsort(-agreements, axis=1, kind="stable")[:, :k]
        found = _nearest_by_leaves(leaves, n_leaves, asked, k, None)
        assert np.array_equal(found.indices, expected)
        assert np.array_equal(found.proximities, -np.sort(-agreements)[:, :k] / n_trees)


def test_a_big_table_with_big_leaves_needs_no_matrix():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    y = X[:, 0] > 0
    forest = ts.ForestClassifier(4, max_depth=2, random_state=0).fit(X[:500], y[:500])
    tracemalloc.start()
    found = ts.nearest(forest, X, k=2)
    scores, places = ts.outlier_scores(forest, X, y), ts.proximity_map(forest, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    leaves = forest.apply(X)
    assert np.array_equal((leaves[found.indices[:, 0]] == leaves).mean(1), found.proximities[:, 0])
    assert peak < 200e6 and np.isfinite(scores).all()
    assert abs(np.corrcoef(places[:, 0], y)[0, 1]) > 0.9
    with pytest.raises(ValueError, match="20,000 rows.*nearest"):
        ts.proximity(forest, X)


@pytest.mark.parametrize(("n_trees", "max_depth"), [(40, None), (20, 2)])
def test_outlier_scores_equal_those_from_the_matrix(n_trees, max_depth):
    forest, X, y = fitted(300, n_trees, max_depth=max_depth)
    squares = same_leaf(forest, X).mean(axis=2) ** 2
    for groups in (y, None):
        scores = ts.outlier_scores(forest, X, groups)
        assert np.array_equal(scores, ts.outlier_scores(forest, X, groups, n_jobs=2))
        for rows in [y >= 0] if groups is None else [y == k for k in range(3)]:
            raw = 300 / squares[rows][:, rows].sum(axis=1)
            excess = raw - np.median(raw)
            expected = excess / (1.482602 * np.median(abs(excess)))
            np.testing.assert_allclose(scores[rows], expected, rtol=1e-6, atol=1e-9)


def test_scores_stay_finite_when_most_rows_tie():
    assert standardised(np.ones(3)).tolist() == [0, 0, 0]
    expected = [0, 0, 0, 4 / np.sqrt(np.pi / 2)]
    np.testing.assert_allclose(standardised(np.array([1.0, 1, 1, 9])), expected)


@pytest.mark.parametrize("n_rows", [60, 260])
def test_the_map_is_classical_scaling(n_rows):
    forest, X, _ = fitted(n_rows)
    centring = np.eye(n_rows) - 1 / n_rows
    sizes, axes = np.linalg.eigh(-centring @ (1 - ts.proximity(forest, X)) @ centring / 2)
    expected, found = axes[:, :-4:-1] * np.sqrt(sizes[:-4:-1]), ts.proximity_map(forest, X, 3)
    np.testing.assert_allclose(abs(found), abs(expected), atol=1e-7)
    assert np.array_equal(found, ts.proximity_map(forest, X, 3, n_jobs=2))


@pytest.mark.parametrize("n_groups", [1, 2, 3])
def test_the_map_of_equal_pure_groups_is_exact(n_groups):
    y = np.arange(300) % n_groups
    forest = ts.ForestClassifier(3, bootstrap=False).fit(y[:, None], y)
    distances = squareform(pdist(ts.proximity_map(forest, y[:, None]), "sqeuclidean"))
    np.testing.assert_allclose(distances, y[:, None] != y, atol=1e-9)


def test_refusals():
    forest, X, y = fitted(30)
    for error, words, call in [
        (ValueError, "only 30 rows", lambda: ts.nearest(forest, X, [30])),
        (TypeError, "positions", lambda: ts.nearest(forest, X, X[:1])),
        (TypeError, "positions", lambda: ts.nearest(forest, X, [True, False])),
        (ValueError, "own neighbour", lambda: ts.nearest(forest, X, k=30)),
        (ValueError, "k must", lambda: ts.nearest(forest, X, k=0)),
        (ValueError, "oob must", lambda: ts.proximity(forest, X, oob="no")),
        (ValueError, "less than", lambda: ts.proximity_map(forest, X, 30)),
        (
            ValueError,
            "no classes",
            lambda: ts.outlier_scores(ts.ForestRegressor(2).fit(X, y), X, y),
        ),
    ]:
        with pytest.raises(error, match=words):
            call()
