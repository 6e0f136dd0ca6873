"""Default intervals hold the share of new targets that was asked for."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import norm
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import RepeatedKFold

import treeshelf as ts
from tests.saved import make
from treeshelf.ensemble import calibration
from treeshelf.ensemble.calibration import oob_rows
from treeshelf.ensemble.losses import pinball_loss
from treeshelf.ensemble.quantiles import LeafTargets
from treeshelf.fitted import fitted_model

COVERAGES = np.array([0.5, 0.8, 0.9, 0.95])


def categories(rng, n):
    X = pd.DataFrame({f"c{j}": rng.choice(list("wxyz"), n) for j in range(4)})
    return X, 3.0 * (X["c1"] == "x").to_numpy() + rng.normal(size=n)


def related_columns(rng, n):
    z = rng.uniform(1, 3, n)
    return np.c_[z, z**3, -z, np.exp(z), 1 / z], z + rng.normal(size=n)


def quiet_signal(rng, n):
    return make_friedman1(n, noise=0.1, random_state=rng.integers(1000))


def growing_noise(rng, n):
    x = rng.random(n)
    return x[:, None], np.sin(6 * x) + (0.2 + x) * rng.normal(size=n)


def whole_numbers(rng, n):
    X = rng.random((n, 4))
    return X, np.rint(10 * X[:, 0] + 2 * rng.normal(size=n))


def is_inside(forest, X, y):
    ends = forest.predict_quantiles(X, np.r_[1 - COVERAGES, 1 + COVERAGES] / 2)
    return (ends[:, :4] <= y[:, None]) & (y[:, None] <= ends[:, 4:])


@pytest.mark.parametrize(
    "table", [categories, related_columns, quiet_signal, growing_noise, whole_numbers]
)
def test_coverage_is_within_three_points(table):
    inside = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        forest = ts.ForestRegressor(random_state=seed).fit(*table(rng, 1000))
        inside.append(is_inside(forest, *table(rng, 1500)))
    assert_allclose(np.vstack(inside).mean(axis=0), COVERAGES, atol=0.03)


def test_coverage_on_a_small_real_table():
    X, y = load_diabetes(return_X_y=True)
    inside = []
    folds = RepeatedKFold(n_splits=10, n_repeats=3, random_state=0)
    for seed, (train, test) in enumerate(folds.split(X)):
        forest = ts.ForestRegressor(random_state=seed).fit(X[train], y[train])
        inside.append(is_inside(forest, X[test], y[test]))
    assert_allclose(np.vstack(inside).mean(axis=0), COVERAGES, atol=0.03)


def test_intervals_follow_the_noise_almost_as_the_true_quantiles_do():
    rng = np.random.default_rng(0)
    forest = ts.ForestRegressor(random_state=0).fit(*growing_noise(rng, 2000))
    X, y = growing_noise(rng, 4000)
    truth = norm(np.sin(6 * X[:, 0]), 0.2 + X[:, 0])
    for level in (0.05, 0.5, 0.95):
        loss = mean_pinball_loss(y, forest.predict_quantiles(X, level), alpha=level)
        assert loss < 1.1 * mean_pinball_loss(y, truth.ppf(level), alpha=level)


def test_a_mostly_zero_target_keeps_its_low_quantiles_at_zero():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3))
    claims = (rng.random(2000) < 0.1 + 0.5 * X[:, 0]) * rng.lognormal(size=2000)
    forest = ts.ForestRegressor(random_state=0).fit(X, claims)
    assert not forest.predict_quantiles(rng.random((500, 3)), 0.05).any()


def test_ratings_get_their_true_quantiles_and_intervals_that_hold_at_least_enough():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 3))
    mean = 2 + 2 * X[:, 0]
    y = np.rint(mean + 0.45 * rng.normal(size=4000))
    forest = ts.ForestRegressor(random_state=0).fit(X[:2000], y[:2000])
    assert (is_inside(forest, X[2000:], y[2000:]).mean(axis=0) > COVERAGES).all()
    for level in (0.1, 0.25, 0.75, 0.9):
        found = forest.predict_quantiles(X[2000:], level)
        truth = np.rint(norm(mean[2000:], 0.45).ppf(level))
        loss, least = (mean_pinball_loss(y[2000:], q, alpha=level) for q in (found, truth))
        assert loss < 1.1 * least


def ratings(rng, n):
    X = rng.random((n, 3))
    return X, np.rint(2 + 2 * X[:, 0] + 0.45 * rng.normal(size=n))


def often_zero(rng, n):
    X = rng.random((n, 3))
    return X, (rng.random(n) < 0.3 + 0.6 * X[:, 0]) * rng.lognormal(size=n)


@pytest.mark.parametrize("table", [ratings, often_zero, whole_numbers, quiet_signal])
def test_an_interval_holds_what_was_asked_or_else_is_just_the_median(table):
    held = []
    at_median = []
    for seed in range(4):  # one forest's coverage has a standard error of up to two points
        rng = np.random.default_rng(seed)
        forest = ts.ForestRegressor(random_state=seed).fit(*table(rng, 1000))
        X, y = table(rng, 1500)
        low, high = np.transpose([forest.predict_interval(X, c) for c in COVERAGES], (2, 0, 1))
        held.append(((low <= y) & (y <= high)).mean(axis=1))
        at_median.append(np.mean(forest.predict_quantiles(X, 0.5) == y))
    assert_allclose(np.mean(held, axis=0), np.maximum(COVERAGES, np.mean(at_median)), atol=0.03)


def test_without_ties_an_interval_lies_between_the_usual_quantiles():
    X, y = growing_noise(np.random.default_rng(0), 1000)
    forest = ts.ForestRegressor(random_state=0).fit(X, y)
    low, high = forest.predict_interval(X).T
    bounds = forest.predict_quantiles(X, [0.045, 0.055, 0.945, 0.955]).T
    assert ((bounds[0] <= low) & (low <= bounds[1])).all()
    assert ((bounds[2] <= high) & (high <= bounds[3])).all()
    with pytest.raises(ValueError, match="coverage"):
        forest.predict_interval(X, 90)


def test_quantiles_never_cross_and_reach_only_training_targets():
    rng = np.random.default_rng(0)
    X, y = whole_numbers(rng, 300)
    forest = ts.ForestRegressor(20, random_state=0).fit(X, y, rng.lognormal(size=300))
    found = forest.predict_quantiles(rng.random((50, 4)), np.linspace(0, 1, 101))
    assert (np.diff(found) >= 0).all()
    assert np.isin(found, y).all()


def test_an_out_of_bag_rows_level_is_that_of_the_trees_that_missed_it():
    X, y = whole_numbers(np.random.default_rng(0), 60)
    forest = ts.ForestRegressor(30, min_samples_leaf=3, random_state=0).fit(X, y)
    bags = fitted_model(forest).bags
    oob = oob_rows(forest.calibration_rows_, forest.calibration_leaves_, y, bags)
    targets = LeafTargets(forest.trees_, forest.leaf_rows_, y, bags, 2, None)

    leaves = forest.apply(X)
    counts = np.column_stack([forest.bag_weights(b) for b in range(30)])
    for inclusive, compare in ((False, np.less), (True, np.less_equal)):
        expected = []
        for row in range(60):
            together = ((leaves == leaves[row]) * counts)[:, counts[row] == 0]
            expected.append(compare(y, y[row]) @ (together / together.sum(axis=0)).mean(axis=1))
        assert_allclose(targets.share_below(oob.leaves, y, inclusive), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["numbers", "gaps and levels", "sparse"])
@pytest.mark.parametrize("options", [{}, {"ccp_alpha": 0.01, "n_jobs": 2}, {"max_depth": 1}])
def test_a_fit_keeps_the_leaves_of_just_the_out_of_bag_rows(kind, options, monkeypatch):
    monkeypatch.setattr(calibration, "MAX_ROWS", 150)
    rng = np.random.default_rng(0)
    X, y = whole_numbers(rng, 400)
    if kind == "sparse":
        X = csr_array(X * (X > 0.8))
    elif kind == "gaps and levels":
        X = pd.DataFrame(np.where(X < 0.1, np.nan, X)).add_prefix("x")
        X["few"] = rng.choice(["a", "b", "c", None], 400)
        X["many"] = [f"shop {level}" for level in (5 * y + rng.integers(5, size=400)).astype(int)]
    weights = rng.integers(5, size=400)
    forest = ts.ForestRegressor(7, random_state=0, **options).fit(X, y, weights)

    rows = np.flatnonzero(weights)[forest.calibration_rows_]
    is_out = np.column_stack([forest.bag_weights(b) == 0 for b in range(7)])
    assert len(rows) == 150
    assert np.array_equal(forest.calibration_leaves_, (forest.apply(X) * is_out)[rows])


def test_intervals_are_the_same_from_a_copy_and_from_threads_that_race_to_calibrate(tmp_path):
    X, y = growing_noise(np.random.default_rng(0), 300)
    forest = ts.ForestRegressor(20, random_state=0).fit(X, y)
    ts.save(forest, tmp_path / "forest")
    copies = [pickle.loads(pickle.dumps(forest)), ts.load(tmp_path / "forest")]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: model.predict_quantiles(X), [forest] * 4 + copies))
    assert all(np.array_equal(each, found[0]) for each in found[1:])


def test_pinball_loss_by_hand():
    losses = pinball_loss(np.array([10.0]), np.array([[6.0, 12.0]]), np.array([0.25, 0.9]))
    assert_allclose(losses, [[1.0, 0.2]])


@pytest.mark.parametrize(("n_rows", "bootstrap"), [(200, False), (10, True)])
def test_a_forest_that_cannot_be_calibrated_says_so(n_rows, bootstrap):
    X, y = growing_noise(np.random.default_rng(0), n_rows)
    forest = ts.ForestRegressor(10, bootstrap=bootstrap, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="cannot be calibrated"):
        found = forest.predict_quantiles(X)
    assert np.array_equal(
        forest.predict_interval(X, 0.5), forest.predict_quantiles(X, [0.25, 0.75])
    )
    assert np.array_equal(found, forest.predict_quantiles(X, min_samples_split=2))


def test_a_version_1_forest_says_that_it_is_not_calibrated_even_when_saved_again(tmp_path):
    forest = ts.load(make.FOLDER / "ForestRegressor.v1.treeshelf")
    ts.save(forest, tmp_path / "again")
    X, _ = make.table(forest)
    with pytest.warns(UserWarning, match="Fit it again"):
        first = forest.predict_quantiles(X)
    with pytest.warns(UserWarning, match="Fit it again"):
        assert np.array_equal(ts.load(tmp_path / "again").predict_quantiles(X), first)
