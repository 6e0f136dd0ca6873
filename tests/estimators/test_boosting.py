"""The boosted estimators as people use them: awkward targets, early stopping, and every reader."""

import pickle
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

import treeshelf as ts
from tests.support.databases import Database
from tests.support.hand_trees import with_attributes
from tests.support.mixed_tables import mixed_table
from tests.support.onnx_runs import run_onnx
from treeshelf.kernels import jit
from treeshelf.kernels.boosting.grow import grow_newton

KINDS = {
    "squared_error": (ts.BoostingRegressor(8), 0),
    "absolute_error": (ts.BoostingRegressor(8, loss="absolute_error"), 0),
    "quantile": (ts.BoostingRegressor(8, loss="quantile", quantile=0.8), 0),
    "poisson": (ts.BoostingRegressor(8, loss="poisson"), 0),
    "two classes": (ts.BoostingClassifier(8), 2),
    "three classes": (ts.BoostingClassifier(8), 3),
}
METRICS = {
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "quantile": lambda *pair, **more: metrics.mean_pinball_loss(*pair, alpha=0.8, **more),
    "poisson": metrics.mean_poisson_deviance,
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def problem(kind, n_rows=300, seed=0, **parameters):
    model, n_classes = KINDS[kind]
    X, y = mixed_table(n_rows, n_classes, seed)
    y = np.maximum(y, 0).round() if kind == "poisson" else y
    return clone(model).set_params(**parameters), X, y


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def raw_scores(model, X):
    if is_classifier(model):
        return model.decision_function(X)
    return np.log(model.predict(X)) if model.loss == "poisson" else model.predict(X)


@pytest.mark.parametrize("kind", [ts.BoostingClassifier, ts.BoostingRegressor])
def test_every_check_of_scikit_learn_passes(kind):
    check_estimator(kind(15), on_skip=None)


@every_kind
@pytest.mark.parametrize("subsample", [1.0, 0.6])
def test_the_curves_are_scikit_learns_metrics_of_the_staged_predictions(kind, subsample):
    model, X, y = problem(kind, subsample=subsample, random_state=0)
    _, X_val, y_val = problem(kind, 100, seed=1)
    w, w_val = np.split(np.random.default_rng(0).integers(3, size=400), [300])
    model.fit(X, y, w, X_val=X_val, y_val=y_val, sample_weight_val=w_val)
    staged = model.staged_predict_proba if is_classifier(model) else model.staged_predict
    metric = METRICS.get(kind, metrics.log_loss)
    assert_allclose(model.train_loss_[1:], [metric(y, p, sample_weight=w) for p in staged(X)])
    expected = [metric(y_val, p, sample_weight=w_val) for p in staged(X_val)]
    assert_allclose(model.validation_loss_[1:], expected)
    assert model.validation_loss_[-1] < model.validation_loss_[0]
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


@every_kind
def test_a_whole_weight_is_so_many_copies_of_a_row(kind):
    model, X, y = problem(kind, min_samples_leaf=1, max_depth=2, l2_regularization=2.0)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    copies = np.arange(len(y)).repeat(counts)
    repeated = clone(model).fit(X.iloc[copies], y[copies])
    assert_allclose(outputs(model.fit(X, y, counts), X), outputs(repeated, X), atol=1e-10)


@every_kind
@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_the_unit_of_the_weights_does_not_matter(kind, unit):
    model, X, y = problem(kind)
    scaled = clone(model).fit(X, y, np.full(len(y), unit))
    assert_allclose(outputs(scaled, X), outputs(model.fit(X, y), X))


@pytest.mark.parametrize("kind", METRICS)
@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_the_unit_of_the_target_does_not_matter(kind, unit):
    model, X, y = problem(kind)
    scaled = clone(model).fit(X, y * unit)
    assert_allclose(scaled.predict(X) / unit, model.fit(X, y).predict(X), atol=1e-10)
    assert_allclose(scaled.feature_importances_, model.feature_importances_, atol=1e-10)


@pytest.mark.parametrize("kind", METRICS)
@pytest.mark.parametrize("constant", [0, 3.3, 1e300])
def test_a_constant_target_is_predicted(kind, constant):
    model, X, y = problem(kind)
    predicted = model.fit(X, np.full(len(y), constant)).predict(X)
    assert_allclose(predicted, constant, atol=1e-14)
    assert {tree.n_nodes for tree in model.trees_} == {1}


def test_a_fold_may_have_one_class_or_a_class_of_no_weight():
    X, y = mixed_table(120, 3)
    alone = ts.BoostingClassifier(3).fit(X, ["only"] * len(y))
    assert alone.predict(X[:1]).tolist() == ["only"]
    assert alone.predict_proba(X[:1]).tolist() == [[1.0]]
    for labels in (y, y == 2):
        model = ts.BoostingClassifier(3).fit(X, labels, sample_weight=y != 2)
        assert model.predict_proba(X)[:, -1].max() < 1e-12


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_may_saturate(n_classes):
    X = np.arange(90.0)[:, None]
    y = np.arange(90) * n_classes // 90
    model = ts.BoostingClassifier(150, learning_rate=1, min_samples_leaf=1).fit(X, y)
    assert_allclose(model.predict_proba(X), np.eye(n_classes)[y], atol=1e-4)
    assert np.isfinite(model.decision_function(X)).all()


def test_a_rare_class_does_not_make_the_steps_overshoot():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = rng.random(6000) < 0.002 * np.exp(X[:, 0])
    loss = ts.BoostingClassifier(30).fit(X, y).train_loss_
    assert (np.diff(loss) < 0).all()


def test_counts_that_are_all_zero_in_one_region_stay_finite():
    X = np.arange(100.0)[:, None]
    y = np.where(X[:, 0] < 50, 0, 7)
    model = ts.BoostingRegressor(200, loss="poisson", learning_rate=1).fit(X, y)
    assert_allclose(model.predict(X), y, rtol=1e-3, atol=1e-3)  # as fine as the least leaf


def test_a_median_moves_away_from_a_value_that_most_rows_have():
    X = np.arange(100.0)[:, None]
    y = np.where(X[:, 0] < 70, 0, 7)
    model = ts.BoostingRegressor(1, loss="absolute_error", learning_rate=1).fit(X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("kind", list(KINDS)[:5])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotonic_constraint_holds(kind, direction):
    settings = {"min_samples_leaf": 3, "learning_rate": 0.7, "l2_regularization": 1.0}
    model, X, y = problem(kind, **settings)

    def steps(model):
        model.fit(X, y)
        along = [raw_scores(model, X[:60].assign(a=value)) for value in np.linspace(-3, 3, 25)]
        return np.diff(along, axis=0)

    assert (direction * steps(model)).min() < -0.01
    constrained = direction * steps(model.set_params(monotonic_cst={"a": direction}))
    assert constrained.min() >= -1e-12
    assert constrained.max() > 0


@every_kind
def test_early_stopping_keeps_the_rounds_up_to_the_best(kind):
    settings = {"learning_rate": 0.6, "min_samples_leaf": 3, "n_iter_no_change": 4}
    model, X, y = problem(kind, n_estimators=200, early_stopping=True, **settings)
    _, X_val, y_val = problem(kind, 100, seed=1)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == model.validation_loss_[1:].argmin() + 1
    assert len(model.validation_loss_) == model.n_iter_ + 5
    short = clone(model).set_params(n_estimators=model.n_iter_, early_stopping=False).fit(X, y)
    assert_array_equal(outputs(model, X), outputs(short, X))
    assert not hasattr(short, "validation_loss_")
    lines = ts.plot_loss(model).lines
    assert_array_equal(lines[1].get_ydata(), model.validation_loss_)
    assert lines[2].get_xdata()[0] == model.n_iter_


def test_early_stopping_sets_aside_a_share_of_each_class_but_no_last_row():
    X, _ = mixed_table(201)
    y = np.repeat([0, 1, 2], [150, 50, 1])
    model = ts.BoostingClassifier(2, early_stopping=True, validation_fraction=0.2).fit(X, y)
    assert_allclose(np.exp(model.offset_) * 161, [120, 40, 1])


@every_kind
def test_a_seed_gives_the_same_bits_on_any_number_of_threads(kind):
    model, X, y = problem(kind, subsample=0.5, max_features=2, random_state=0)
    first = outputs(model.fit(X, y), X)
    assert {tree.n_rows[0] for tree in model.trees_} == {150}
    assert_array_equal(first, outputs(model.set_params(n_jobs=2).fit(X, y), X))
    assert (first != outputs(model.set_params(random_state=1).fit(X, y), X)).any()


@every_kind
def test_the_trees_and_the_shapley_values_add_up_to_the_raw_score(kind):
    model, X, y = problem(kind, l2_regularization=1.0)
    expected = raw_scores(model.fit(X, y), X).reshape(len(X), -1)
    n_scores = expected.shape[1]
    added = np.reshape([tree.predict(X) for tree in model.estimators_], (-1, n_scores, len(X)))
    assert_allclose(model.offset_ + added.sum(axis=0).T, expected, atol=1e-12)
    explained = ts.shap_values(model, X)
    total = explained.base_values + explained.values.sum(axis=1)
    assert_allclose(total.reshape(expected.shape), expected, atol=1e-12)
    assert_allclose(explained.base_values[0], expected.mean(axis=0), atol=1e-12)


@every_kind
def test_a_saved_model_gives_the_same_bits(kind, tmp_path):
    model, X, y = problem(kind, early_stopping=True)
    ts.save(model.fit(X, y), tmp_path / "model.treeshelf")
    loaded = ts.load(tmp_path / "model.treeshelf")
    assert_array_equal(outputs(loaded, X), outputs(model, X))
    assert_array_equal(loaded.validation_loss_, model.validation_loss_)


def test_changing_the_loss_after_fitting_changes_no_prediction():
    model, X, y = problem("poisson")
    before = model.fit(X, y).predict(X)
    assert_array_equal(model.set_params(loss="squared_error").predict(X), before)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss": "poisson"}, "a target is -"),
        ({"loss": "quantile"}, "needs a quantile"),
        ({"loss": "quantile", "quantile": 90}, "between 0 and 1"),
        ({"learning_rate": 0}, "above 0"),
        ({"learning_rate": 1e30, "n_estimators": 50}, "overshoots"),
        ({"subsample": 50}, "a fraction"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_model_whole(parameters, message):
    model, X, y = problem("squared_error")
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, y)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("n_levels", [50, 600])
def test_many_levels_cost_little_as_noise_and_are_used_as_signal(n_levels):
    rng = np.random.default_rng(0)
    X, y = mixed_table(4000, missing=0)
    level = rng.integers(n_levels, size=4000)
    wider = X.assign(shop=np.char.add("s", level.astype(str)))

    def error(X, y):
        model = ts.BoostingRegressor(25, learning_rate=0.3, max_leaf_nodes=8)
        return np.mean((model.fit(X[::2], y[::2]).predict(X[1::2]) - y[1::2]) ** 2)

    y = y + rng.normal(size=4000)
    assert error(wider, y) < 1.03 * error(X, y)
    y = y + 2 * rng.normal(size=n_levels)[level]
    assert error(wider, y) < 0.6 * error(X, y)


@every_kind
def test_sql_and_onnx_give_the_predictions(kind):
    model, X, y = problem(kind)
    predicted = model.fit(X, y).predict(X)
    with closing(Database("duckdb")) as database:
        assert_allclose(database.run(model, X), predicted, atol=1e-12)
    assert_allclose(run_onnx(model, X)[-1], outputs(model, X), atol=1e-12)


@pytest.mark.parametrize("kind", ["poisson", "two classes"])
def test_dependence_importance_and_a_tree_are_shown(kind):
    model, X, y = problem(kind, 100)
    grid, drawn = ts.plot_dependence(model.fit(X, y), X, "a").lines[0].get_data()
    means = [outputs(model, X.assign(a=value)).mean(axis=0).flat[-1] for value in grid]
    assert_allclose(drawn, means)
    bars = [bar.get_width() for bar in ts.plot_importance(model).patches]
    assert_allclose(bars, sorted(model.feature_importances_, reverse=True))
    root_feature = X.columns[model.trees_[3].feature[0]]
    assert root_feature in ts.to_text(model.estimators_[3])


@pytest.mark.parametrize("kind", ["absolute_error", "two classes"])
def test_the_kernels_give_the_same_bits_compiled_or_not(kind, monkeypatch):
    model, X, y = problem(kind, 150, n_estimators=2, min_samples_leaf=5, l2_regularization=1.0)
    X["shop"] = np.char.add("s", (np.argsort(np.argsort(y)) // 10).astype(str))
    found = []
    for mode in ("never", "auto", "always"):
        monkeypatch.setattr(jit, "mode", mode)
        monkeypatch.setattr(grow_newton, "is_compiled", False)
        found.append(pickle.dumps(model.fit(X, y).trees_))
    assert found[0] == found[1] == found[2]


def test_a_column_with_more_levels_than_sixteen_bits_can_number():
    level = np.arange(140_000) // 2
    X = pd.DataFrame({"id": pd.Categorical(level)})
    y = (level >= 69_000).astype(float)
    model = ts.BoostingRegressor(1, learning_rate=1, max_leaf_nodes=2).fit(X, y)
    assert_allclose(model.predict(X[::50]), y[::50], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "value"),
    [("link_", "exp"), ("offset_", np.zeros(2)), ("n_iter_", 3), ("train_loss_", np.zeros(2))],
)
def test_attributes_that_do_not_suit_the_trees_are_not_saved(name, value, tmp_path):
    model, X, y = problem("three classes", 60)
    with pytest.raises(ValueError, match=f"{name}|miscounted"):
        ts.save(with_attributes(model.fit(X, y), **{name: value}), tmp_path / "model.treeshelf")


@pytest.mark.filterwarnings("error")
def test_a_table_too_small_for_two_leaves_says_so():
    x = np.arange(40.0)
    assert ts.BoostingRegressor().fit(x[:, None], x).score(x[:, None], x) > 0.7
    with pytest.warns(UserWarning, match="split 39 rows .* Lower min_samples_leaf"):
        ts.BoostingRegressor().fit(x[1:, None], x[1:])
