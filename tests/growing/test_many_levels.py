"""Forests on columns of many levels, against the same forests on integer codes."""

import numpy as np
import pytest

import treeshelf as ts

TARGETS = {
    "noise": (lambda X, effect: X[:, 0], 1.05),
    "few rows to a level": (lambda X, effect: X[:, 0] + 2 * effect, 0.9),
    "only with another column": (lambda X, effect: 2 * np.sign(X[:, 0]) * effect, 0.9),
    "repeats another column": (lambda X, effect: 2 * X[:, 0] + X[:, 1], 1.05),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_column_of_many_levels_does_no_harm_and_is_used_where_it_helps(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    level = rng.integers(500 if kind == "few rows to a level" else 80, size=3000)
    if kind == "repeats another column":
        level = rng.permutation(150)[X[:, 0].argsort().argsort() // 20]
    target, most = TARGETS[kind]
    y = target(X, rng.normal(size=500)[level]) + rng.normal(size=3000)
    X = np.column_stack([X, level])

    def error(**options):
        forest = ts.ForestRegressor(30, random_state=0, **options).fit(X[:2000], y[:2000])
        return np.mean((forest.predict(X[2000:]) - y[2000:]) ** 2)

    assert error(categorical_features=[4]) < most * error()


def test_no_tree_tests_an_id_though_its_bag_repeats_rows():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(200), rng.normal(size=200)])
    forest = ts.ForestRegressor(10, categorical_features=[0], random_state=0)
    assert forest.fit(X, rng.normal(size=200)).feature_importances_[0] == 0


def test_two_columns_that_matter_only_together_are_learnt():
    rng = np.random.default_rng(0)
    X = np.array([(a, b) for a in range(20) for b in range(20)] * 6)
    y = (rng.permutation(20)[X[:, 0]] + rng.permutation(20)[X[:, 1]]) % 2
    forest = ts.ForestRegressor(10, categorical_features=[0, 1], random_state=0)
    assert forest.fit(X, y).score(X, y) > 0.95


def shops(n_rows, n_shops, effect, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(n_shops, size=n_rows), rng.normal(size=n_rows)])
    effects = effect * rng.normal(size=n_shops)
    return X, effects[X[:, 0].astype(int)] + X[:, 1] + rng.normal(size=n_rows)


@pytest.mark.parametrize("effect", [0, 1])
def test_the_out_of_bag_score_is_that_of_new_rows(effect):
    forest = ts.ForestRegressor(60, categorical_features=[0], oob_score=True, random_state=0)
    differences = []
    for seed in range(5):  # on one table, chance alone parts the two scores by about 0.02
        X, y = shops(8000, 600, effect, seed)
        forest.fit(X[:2000], y[:2000])
        differences.append(forest.oob_score_ - forest.score(X[2000:], y[2000:]))
    assert abs(np.mean(differences)) < 0.03


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_tree_routes_its_bag_as_it_grew_and_is_the_same_on_any_thread(n_classes):
    X, y = shops(600, 30, effect=2)
    X[::11, 0] = np.nan
    kind = ts.ForestClassifier if n_classes else ts.ForestRegressor
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    forest = kind(4, categorical_features=[0], random_state=0).fit(X, y)
    for index, model in enumerate(forest.estimators_):
        tree = model.tree_
        weights = np.bincount(model.apply(X), forest.bag_weights(index), tree.n_nodes)
        assert weights[tree.is_leaf].tolist() == tree.weight[tree.is_leaf].tolist()
    expected = forest.predict(X)
    assert (forest.set_params(n_jobs=2).fit(X, y).predict(X) == expected).all()
