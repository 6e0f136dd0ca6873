"""A column of many levels must win on more than chance."""

import numpy as np
import pandas as pd
import pytest

import treeshelf as ts
from treeshelf.splits.many_levels import held_out_share


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_share_is_that_of_really_leaving_each_row_out(n_outputs):
    rng = np.random.default_rng(0)
    x = np.arange(60.0) % 15
    targets = rng.normal(size=(60, n_outputs)) + 2 * (x % 2)[:, None]
    weights = rng.uniform(0.5, 2, 60)
    side = (x % 2).astype(int)

    def mean(rows):
        return np.average(targets[rows], 0, weights[rows])

    def error(predictions):
        return weights @ ((targets - predictions) ** 2).sum(axis=1)

    held_out = []
    for i in range(60):
        others = np.arange(60) != i
        level_mean = mean(others & (x == x[i]))
        means = [mean(others & (side == s)) for s in (0, 1)]
        held_out.append(min(means, key=lambda m: np.linalg.norm(m - level_mean)))
    before = error(mean(x >= 0))
    fitted = error([mean(side == s) for s in side])
    expected = (before - error(held_out)) / (before - fitted)
    assert 0 < expected < 1
    assert held_out_share(x, side, targets, weights) == pytest.approx(expected)


def jobs(effect, n_levels=750):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    job = rng.integers(n_levels, size=3000)
    y = X["a"] + 0.5 * X["b"] + effect * rng.normal(size=n_levels)[job] + rng.normal(size=3000)
    return X.assign(job=[f"job {k}" for k in job]), y


def score(model, X, y):
    if isinstance(model, ts.CARTClassifier):
        y = np.digitize(y, [-1, 1])
    return model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])


MODELS = [
    ts.CARTRegressor(max_depth=4),
    ts.CARTRegressor(prune="1se", cv=3),
    ts.CARTClassifier(max_depth=4),
    ts.CARTClassifier(max_depth=4, criterion="entropy", missing="surrogate"),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_job_title_that_says_nothing_does_no_harm(model):
    X, y = jobs(effect=0)
    assert score(model, X, y) > score(model, X[["a", "b"]], y) - 0.01


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_one_that_says_much_is_used(model):
    X, y = jobs(effect=2, n_levels=150)
    assert score(model, X, y) > score(model, X[["a", "b"]], y) + 0.1


@pytest.mark.parametrize("missing", ["learned", "surrogate"])
def test_an_id_is_neither_a_test_nor_a_surrogate_whatever_the_weights(missing):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(300), rng.integers(5, size=300)])
    model = ts.CARTRegressor(categorical_features=[0], missing=missing)
    tree = model.fit(X, X[:, 1] + rng.normal(size=300), rng.integers(1, 9, 300)).tree_
    assert tree.n_leaves == 5
    assert 0 not in tree.feature and len(tree.surrogates) == 0


@pytest.mark.parametrize("missing", ["learned", "surrogate"])
@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy", "error"])
def test_working_agrees_with_the_tree_at_every_node(criterion, missing):
    X, y = (part[:120] for part in jobs(effect=2, n_levels=30))
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    model = ts.CARTRegressor(missing=missing)
    if criterion != "squared_error":
        model = ts.CARTClassifier(criterion=criterion, missing=missing)
        y = np.digitize(y, [-1, 1])
    tree = model.fit(X, y).tree_
    assert 2 in tree.feature
    assert "each row is left out in turn" in " ".join(ts.working(model, X, y).text.split())
    for node in np.flatnonzero(~tree.is_leaf):
        assert ts.working(model, X, y, node).verdict.endswith("This is the tree's test.")


def chessboard(n_repeats):
    """Two columns of 20 levels, neither of which says anything about the target by itself."""
    rng = np.random.default_rng(0)
    X = np.tile(np.indices((20, 20)).reshape(2, -1).T, (n_repeats, 1))
    return X, (rng.permutation(20)[X[:, 0]] + rng.permutation(20)[X[:, 1]]) % 2


@pytest.mark.parametrize("n_repeats", [1, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"criterion": "error"}, {"missing": "surrogate"}, {"categorical_split": "one_vs_rest"}],
    ids=str,
)
def test_a_full_tree_learns_two_columns_that_matter_only_together(options, n_repeats):
    X, y = chessboard(n_repeats)
    X = np.column_stack([np.arange(len(y)), X])
    model = ts.CARTClassifier(categorical_features=[0, 1, 2], **options).fit(X, y)
    assert model.score(X, y) == 1
    assert 0 not in model.tree_.feature


def test_a_pruned_tree_finds_them_through_noise():
    X, truth = chessboard(8)
    y = truth + np.random.default_rng(1).normal(0, 0.5, len(truth))
    model = ts.CARTRegressor(prune="1se", cv=3, categorical_features=[0, 1]).fit(X, y)
    assert model.score(X, truth) > 0.9


def test_a_full_tree_parts_any_two_rows_whose_levels_recur():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(200) // 2, rng.permutation(200) // 2])
    X = np.unique(X, axis=0)
    y = rng.normal(size=len(X))
    assert ts.CARTRegressor(categorical_features=[0, 1]).fit(X, y).get_n_leaves() == len(X)


@pytest.mark.parametrize("seed", range(5))
def test_a_split_of_many_levels_gains_at_least_what_their_codes_would(seed):
    rng = np.random.default_rng(seed)
    X = rng.permutation(90)[:, None] // 3
    y = rng.normal(size=90) + X[:, 0] / 20
    as_levels = ts.CARTRegressor(max_depth=1, categorical_features=[0]).fit(X, y)
    assert as_levels.score(X, y) >= ts.CARTRegressor(max_depth=1).fit(X, y).score(X, y) - 1e-12


def test_working_says_why_a_cut_beat_the_best_subset():
    X, y = chessboard(1)
    model = ts.CARTClassifier(categorical_features=[0, 1]).fit(X, y)
    assert "along the levels' own order" in " ".join(ts.working(model, X, y).text.split())
    for node in range(12):
        verdict = ts.working(model, X, y, node).verdict
        assert verdict.endswith("This is the tree's test.") != model.tree_.is_leaf[node]


def test_gini_breaks_the_tie_when_no_split_lowers_the_error_rate():
    X = np.arange(12.0)[:, None]
    y = np.array([0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0])
    model = ts.CARTClassifier(criterion="error").fit(X, y)
    assert model.tree_.threshold[0] == 6.5
    assert model.tree_.impurity[0] == pytest.approx(2 / 12)
    assert "Gini breaks the tie" in ts.working(model, X, y).verdict
    assert model.set_params(min_impurity_decrease=1e-6).fit(X, y).get_n_leaves() == 1


def test_the_error_rate_grows_no_chain_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 5)), rng.random(3000) < 0.1
    assert ts.CARTClassifier(criterion="error").fit(X, y).get_depth() < 100
