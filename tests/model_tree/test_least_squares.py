import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treeshelf.kernels.model_tree import inflation
from treeshelf.model_tree.least_squares import fit_lines, moments


def least_squares(x, y, weights):
    design = np.column_stack([np.ones(len(y)), x])
    root = np.sqrt(weights)
    solution = np.linalg.lstsq(design * root[:, None], y * root)[0]
    return solution[1:], np.average((y - design @ solution) ** 2, weights=weights)


def forward_selection(x, y, weights):
    """The same search, with a fresh fit for every candidate."""
    n, path, chosen = len(y), [], []

    def inflated(terms):
        v = len(terms) + 1
        return least_squares(x[:, terms], y, weights)[1] ** 0.5 * (n + v) / (n - v)

    def own_share(j):
        own, whole = (least_squares(x[:, terms], x[:, j], weights)[1] for terms in (path, []))
        return own / whole

    while len(path) < min(x.shape[1], n - 2):
        longer = [[*path, j] for j in range(x.shape[1]) if own_share(j) > 1 / n**2]
        if not longer:
            break
        path = min(longer, key=inflated)
        if inflated(path) < inflated(chosen) and n >= 2 * (len(path) + 1):
            chosen = path
        elif 10 * len(path) > n:
            break
    slopes = np.zeros(x.shape[1])
    slopes[chosen], error = least_squares(x[:, chosen], y, weights)
    return slopes, error


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 6))
def test_a_padded_batch_equals_separate_fits(seed, n_terms):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4, 40, n_terms)) @ rng.normal(size=(n_terms, n_terms))
    y = x @ rng.normal(size=n_terms) + rng.normal(size=(4, 40))
    sizes = rng.integers(1, 41, 4)
    weights = rng.uniform(0.2, 3, (4, 40)) * (np.arange(40) < sizes[:, None])
    lines = fit_lines(np.dstack([x, y]), weights)
    for i, n in enumerate(sizes):
        slopes, error = forward_selection(x[i, :n], y[i, :n], weights[i, :n])
        assert lines.slopes[i] == pytest.approx(slopes, rel=1e-6)
        assert lines.error[i] == pytest.approx(error)


def test_copies_and_constants_get_no_slope():
    x = np.linspace(0, 1, 30)
    table = np.column_stack([np.full(30, 0.1), x, 3 * x + 1, x, 2 * x + 5])
    lines = fit_lines(table[None], np.ones((1, 30)))
    assert lines.slopes[0].tolist() == [0, pytest.approx(2), 0, 0]
    assert lines.error[0] == 0


def test_a_term_that_later_ones_replace_is_dropped():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 100))
    table = np.column_stack([a + b + 0.1 * noise, a, b, a + b])
    assert fit_lines(table[None], np.ones((1, 100))).slopes[0, 0] == 0


def test_two_terms_that_only_pay_together_are_found():
    common, gap = np.random.default_rng(0).normal(size=(2, 100))
    table = np.column_stack([100 * common + gap, 100 * common - gap, 2 * gap])
    assert fit_lines(table[None], np.ones((1, 100))).slopes[0] == pytest.approx([1, -1])


def test_a_chance_collinearity_among_few_rows_gets_no_huge_slopes():
    table = np.repeat([[0, 0, 0], [1, 1.001, 3], [2, 2, 2]], 2, axis=0)
    assert np.abs(fit_lines(table[None], np.ones((1, 6))).slopes).max() < 2


def test_a_missing_value_counts_as_the_mean():
    table = np.array([[1, np.nan, 0], [np.nan, np.nan, 3], [3, np.nan, 6]])
    centre, covariance = moments(table[None], np.ones((1, 3)))
    np.testing.assert_allclose(centre[0], [2, np.nan, 3])
    np.testing.assert_allclose(covariance[0], [[2 / 3, 0, 2], [0, 0, 0], [2, 0, 6]])


def test_inflation():
    assert inflation(np.array(10), np.array(2)) == 1.5**2
    assert inflation(np.array(2), np.array(3)) > 1e20
