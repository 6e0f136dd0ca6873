import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import treeshelf as ts
from treeshelf import ModelTreeRegressor
from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.params import GrowthParams
from treeshelf.model_tree.m5 import NodeModels, Recipe, build
from treeshelf.model_tree.node_models import GrownTree, fit_nodes
from treeshelf.routing import node_shares

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COUNTS_ROWS = (
    "Leaf sizes, pruning and smoothing count rows, so that the unit of weight is free; "
    "a row of weight 2 is therefore less evidence than two rows."
)
EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": COUNTS_ROWS,
    "check_sample_weight_equivalence_on_sparse_data": COUNTS_ROWS,
}


@parametrize_with_checks([ModelTreeRegressor()], expected_failed_checks=lambda _: EXEMPT)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


def uniform(n_rows, n_features, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n_rows, n_features))


def mixed(n=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "far": 1e9 + rng.uniform(0, 50, n),
            "tail": np.exp(2 * rng.normal(size=n)),
            "wood": rng.choice(["ash", "elm", "oak"], n),
            "size": pd.Categorical.from_codes(rng.integers(0, 3, n), ["s", "m", "l"], ordered=True),
            "sold": pd.Timestamp("2020-03-01") + pd.to_timedelta(rng.integers(0, 400, n), "D"),
        }
    )
    y = 5 * X["a"].abs() + 0.1 * (X["far"] - 1e9) + np.log(X["tail"]) + 2 * (X["wood"] == "elm")
    y += X["size"].cat.codes + 0.01 * (X["sold"] - X["sold"].min()).dt.days
    X.loc[::9, "a"], X.loc[::11, "wood"] = np.nan, None
    return X, y + 0.1 * rng.normal(size=n)


def test_a_plane_is_one_leaf_and_extrapolates():
    X = uniform(200, 3)
    model = ModelTreeRegressor().fit(X, 3 + 2 * X[:, 0] - 0.5 * X[:, 2])
    assert model.leaf_equation(0) == "3 + 2 * x0 - 0.5 * x2"
    assert model.predict([[100, 0, -10]]) == pytest.approx([208])
    spreads = np.array([4, 0, 0.25]) * X.var(axis=0)
    assert model.feature_importances_ == pytest.approx(spreads / spreads.sum())


def test_the_ripple_at_each_end_of_a_wave_is_no_trend():
    months = np.arange(240.0)[:, None]
    model = ModelTreeRegressor().fit(months, np.sin(2 * np.pi * (months[:, 0] + 2) / 24))
    assert np.abs(model.predict([[-1000], [-24], [264], [1000]])).max() < 1


def test_a_trend_over_the_last_fifth_of_the_table_goes_on():
    x = np.arange(200.0)
    model = ModelTreeRegressor().fit(x[:, None], np.where(x < 160, 0, x))
    assert model.predict([[1000]]) == pytest.approx([1000])


def test_slopes_that_cancel_do_not_hide_the_feature_that_explains_most():
    planned, delay, load = uniform(1000, 3).T
    X = np.column_stack([planned, planned + delay / 20, load])
    importances = ModelTreeRegressor().fit(X, delay + 2 * load).feature_importances_
    assert importances == pytest.approx(np.array([5, 5, 4]) / 14, abs=0.02)


def test_a_noisy_plane_is_pruned_to_one_leaf():
    X = uniform(3000, 4)
    y = X @ [1, 2, 0, -1] + np.random.default_rng(1).normal(size=3000)
    assert ModelTreeRegressor().fit(X, y).get_n_leaves() == 1


def test_two_planes_with_a_jump_are_recovered_exactly():
    X = uniform(500, 2)
    model = ModelTreeRegressor().fit(X, np.where(X[:, 0] < 0, 1 + X[:, 1], 20 - 3 * X[:, 0]))
    assert [model.leaf_equation(1), model.leaf_equation(2)] == ["1 + 1 * x1", "20 - 3 * x0"]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_kink_is_found_where_cart_would_not_split(noise):
    X, new = uniform(2000, 3), uniform(1000, 3, seed=1)
    y = np.abs(X[:, 0]) + 0.3 * X[:, 1] + noise * np.random.default_rng(2).normal(size=2000)
    cart = ts.CARTRegressor(max_depth=1).fit(X[:, :1], y).tree_
    model = ModelTreeRegressor().fit(X, y)
    assert abs(cart.threshold[0]) > 0.4
    assert model.tree_.feature[0] == 0 and abs(model.tree_.threshold[0]) < 0.1
    assert model.get_n_leaves() <= 6
    assert np.abs(model.predict(new) - np.abs(new[:, 0]) - 0.3 * new[:, 1]).mean() < 0.01


@pytest.mark.parametrize(
    "table", [load_diabetes(return_X_y=True), make_friedman1(500, noise=1, random_state=0), mixed()]
)
def test_it_beats_cart_of_any_size(table):
    def score(model):
        return cross_val_score(model, *table, cv=KFold(3, shuffle=True, random_state=0)).mean()

    carts = [score(ts.CARTRegressor(max_leaf_nodes=size)) for size in (4, 8, 16, 32, 64)]
    assert score(ModelTreeRegressor()) > max(carts)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("period", [3, 5, 6, 7, 9, 12, 24, 50])
def test_a_wave_of_many_periods_is_followed_as_well_as_cart_follows_it(period, noise):
    t = np.arange(960.0)[:, None]
    wave = np.sin(t[:, 0] * 2 * np.pi / period)
    y = wave + noise * np.random.default_rng(0).normal(size=960)
    cart = ts.CARTRegressor(min_samples_leaf=4).fit(t, y)
    assert ModelTreeRegressor().fit(t, y).score(t, wave) > cart.score(t, wave) - 0.02


@pytest.mark.parametrize("noise", [0.3, 0.6])
def test_a_noisy_weekly_wave_is_not_flattened(noise):
    days = np.arange(365.0)[:, None]
    wave = np.sin(days[:, 0] * 2 * np.pi / 7)
    y = wave + noise * np.random.default_rng(0).normal(size=365)
    cart = ts.CARTRegressor(min_samples_leaf=4).fit(days, y)
    assert ModelTreeRegressor().fit(days, y).score(days, wave) > cart.score(days, wave) - 0.05


def steps(X):
    return np.array([0.0, 3, 1, 4, 0, 2, 5, 1])[(4 * X[:, 0] + 4).astype(int)]


def checkerboard(X):
    return 3 * (np.floor(2 * X).sum(axis=1) % 2)


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize(("signal", "n_rows"), [(steps, 60), (steps, 150), (checkerboard, 400)])
def test_flat_pieces_are_followed_about_as_well_as_cart_follows_them(signal, n_rows, noise):
    new = uniform(1000, 2, seed=99)
    leads = []
    for seed in range(8):
        X = uniform(n_rows, 2, seed)
        y = signal(X) + noise * np.random.default_rng(seed + 100).normal(size=n_rows)
        models = ModelTreeRegressor(), ts.CARTRegressor(min_samples_leaf=4)
        ours, cart = (model.fit(X, y).score(new, signal(new)) for model in models)
        leads.append(ours - cart)
    assert np.mean(leads) > -0.02


@pytest.mark.parametrize("n_features", [1, 5])
def test_pure_noise_is_not_taken_for_a_fine_signal(n_features):
    for seed in range(5):
        X = uniform(200, n_features, seed)
        y = np.random.default_rng(seed + 100).normal(size=200)
        predicted = ModelTreeRegressor().fit(X, y).predict(uniform(500, n_features, seed=99))
        assert np.mean(predicted**2) < 0.15


def test_smoothing_does_no_harm_on_friedmans_table():
    X, y = make_friedman1(1600, noise=1, random_state=0)
    new, truth = make_friedman1(2000, random_state=1)
    default, unsmoothed = (ModelTreeRegressor(smoothing=k).fit(X, y) for k in (15, 0))
    assert default.score(new, truth) > unsmoothed.score(new, truth) - 0.005


def friedman(n=300):
    X, y = make_friedman1(n, 5, noise=0.5, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, n)
    return X, np.column_stack([X, y]), weights


def grow(X, table, weights):
    ranked = ts.CARTRegressor()._read(X, table[:, -1], None).ranked()
    grower = CARTGrower(ranked, GrowthParams(criterion="squared_error", min_samples_leaf=4))
    return GrownTree(grower.grow(weights), grower.rows_by_leaf())


def with_models():
    X, table, weights = friedman()
    grown = grow(X, table, weights)
    return grown.tree, fit_nodes([grown], table, weights)[0], X


def test_each_node_of_each_tree_is_fitted_to_its_own_rows():
    X, table, weights = friedman()
    samples = [np.arange(300) % 3 > 0, np.full(300, True)]
    grown = [grow(X, table, weights * sample) for sample in samples]
    fitted = fit_nodes(grown, table, weights)
    for (tree, _), lines, sample in zip(grown, fitted, samples, strict=True):
        for node, rows in enumerate((node_shares(tree, X).toarray().T > 0) & sample):
            residuals = (table[rows] - lines.centre[node]) @ np.append(-lines.slopes[node], 1)
            error = np.average(residuals**2, weights=weights[rows])
            assert error == pytest.approx(lines.error[node])
            assert lines.centre[node, -1] == pytest.approx(tree.value[node, 0])


def test_pruning_equals_the_recursive_rule():
    tree, lines, _ = with_models()

    def best(node):
        n, v = tree.n_rows[node], 1 + np.count_nonzero(lines.slopes[node])
        options = [(lines.error[node] * tree.weight[node], v, {node})]
        if tree.n_children[node]:
            (a, u, left), (b, v, right) = map(best, tree.children(node))
            options += [(a + b, u + v + 2, left | right)] * int(u + v + 2 < n)
        return min(options, key=lambda o: o[0] ** 0.5 * (n + o[1]) / (n - o[1]))

    cut = NodeModels(tree, lines, has_slopes=True).candidate(charge=1.0, smoothing=0.0).cut
    found = set(np.flatnonzero(tree.survivors(cut) & (cut | tree.is_leaf)))
    assert found == best(0)[2] and 2 < len(found) < tree.n_leaves


def test_the_folded_equation_equals_smoothing_up_the_path():
    tree, lines, X = with_models()
    model = build(tree, lines, Recipe(charge=1.0, smoothing=15.0))
    tree, lines, x = model.tree, model.lines, X[0]
    own = lines.centre[:, -1] + ((x - lines.centre[:, :-1]) * lines.slopes).sum(axis=1)
    for leaf in np.flatnonzero(tree.is_leaf):
        node, prediction = leaf, own[leaf]
        while node:
            n, node = tree.n_rows[node], tree.parents()[node]
            k = 15 * min(1, model.error / lines.error[node])
            prediction = (n * prediction + k * own[node]) / (n + k)
        assert model.intercept[leaf] + model.slopes[leaf] @ x == pytest.approx(prediction)


def test_nodes_hold_the_targets_mean_and_variance():
    X = uniform(500, 1)
    y, weights = np.abs(X[:, 0]), np.linspace(1e3, 3e3, 500)
    model = ModelTreeRegressor().fit(X, y, weights)
    for node, rows in enumerate(model.decision_path(X).toarray().T > 0):
        mean = np.average(y[rows], weights=weights[rows])
        variance = np.average((y[rows] - mean) ** 2, weights=weights[rows])
        stored = model.tree_.value[node, 0], model.tree_.impurity[node], model.tree_.weight[node]
        assert stored == pytest.approx((mean, variance, weights[rows].sum()))


@pytest.mark.parametrize(
    ("x_unit", "x_shift", "y_unit", "y_shift", "w_unit"),
    [(1e-200, 0, 1, 0, 1e200), (1e200, 0, 1e100, 0, 1e-200), (3.7, 1e6, 1e-3, 1e3, 0.1)],
)
def test_units_do_not_matter(x_unit, x_shift, y_unit, y_shift, w_unit):
    X, table, weights = friedman()
    y, moved = table[:, -1], X * x_unit + x_shift
    model = ModelTreeRegressor().fit(moved, y * y_unit + y_shift, weights * w_unit)
    expected = ModelTreeRegressor().fit(X, y, weights).predict(X)
    assert (model.predict(moved) - y_shift) / y_unit == pytest.approx(expected, abs=1e-5)


def test_a_slope_beyond_floats_is_refused():
    X = uniform(50, 1)
    with pytest.raises(ValueError, match="'x0' is so far from the target"):
        ModelTreeRegressor().fit(X * 1e-300, X[:, 0] * 1e100)


def test_weights_weigh_and_zero_is_absent():
    x, rng = np.linspace(0, 1, 60), np.random.default_rng(0)
    y, weights = 3 * x + 0.1 * rng.normal(size=60), rng.uniform(0.5, 2, 60)
    model = ModelTreeRegressor(min_samples_split=100)
    model.fit(np.append(x, 9)[:, None], np.append(y, -99), np.append(weights, 0))
    assert [model.coef_[0, 0], model.intercept_[0]] == pytest.approx(
        np.polyfit(x, y, 1, w=weights**0.5)
    )


def test_copied_constant_and_empty_columns_change_nothing():
    X, table, _ = friedman()
    wide = np.column_stack([X, 2 * X, np.full(len(X), 0.1), np.full(len(X), np.nan)])
    expected = ModelTreeRegressor().fit(X, table[:, -1]).predict(X)
    assert ModelTreeRegressor().fit(wide, table[:, -1]).predict(wide) == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 2, 3, 5, 9])
def test_tiny_tables_stay_near_their_targets(n):
    X, y = uniform(n, 4), uniform(n, 1, seed=1)[:, 0]
    model = ModelTreeRegressor(min_samples_leaf=1).fit(X, y)
    assert np.abs(model.predict(uniform(100, 4, seed=2))).max() < 4


def test_nothing_to_learn_gives_the_mean():
    assert ModelTreeRegressor().fit(uniform(20, 2), np.full(20, 0.1)).leaf_equation(0) == "0.1"
    assert ModelTreeRegressor().fit(np.ones((4, 2)), [1, 2, 3, 6]).leaf_equation(0) == "3"


def test_a_long_tail_does_not_throw_predictions_far():
    rng = np.random.default_rng(0)
    X = np.exp(2 * rng.normal(size=(4000, 3)))
    y = np.tanh(X).sum(axis=1) + 0.05 * rng.normal(size=4000)
    predicted = ModelTreeRegressor().fit(X[:1000], y[:1000]).predict(X[1000:])
    assert np.abs(predicted - y[1000:]).max() < np.ptp(y)


def evaluate(equation, row):
    """Read an equation as a person would."""
    code = re.sub(r"\[(\w+) = (\w+)\]", r"level(\1, '\2')", equation)
    code = re.sub(r"days\((\w+) since ([\d-]+)\)", r"(\1 - day('\2')).days", code)
    code = re.sub(r"\* \(((?:(?! \* ).)*), or (\S+) if missing\)", r"* fill(\1, \2)", code)
    words = {
        "level": lambda value, level: np.nan if pd.isna(value) else value == level,
        "fill": lambda value, otherwise: otherwise if np.isnan(value) else value,
        "rank": ["s", "m", "l"].index,
        "day": pd.Timestamp,
    }
    return eval(code, words | row)


def test_the_equation_shown_is_the_one_used():
    X, y = mixed()
    model = ModelTreeRegressor().fit(X, y)
    equations = [model.leaf_equation(leaf, digits=17) for leaf in model.apply(X)]
    for part in ("[wood = elm]", "rank(size)", "since 2020-03-0", "(far - 1000000000)", "min("):
        assert part in " ".join(equations)
    read = list(map(evaluate, equations, X.to_dict("records")))
    assert read == pytest.approx(model.predict(X), rel=1e-12, abs=1e-12)
    assert model.leaf_equation(model.apply(X)[0]) in ts.to_text(model)
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


def test_missing_values_and_unseen_levels_count_as_the_leafs_mean():
    X = pd.DataFrame({"x": np.arange(40.0), "wood": ["ash", "elm", "elm", "elm"] * 10})
    model = ModelTreeRegressor().fit(X, 2 * X["x"] + 8 * (X["wood"] == "elm"))
    new = pd.DataFrame({"x": [np.nan, 1], "wood": ["ash", "yew"]})
    assert model.predict(new) == pytest.approx([2 * 19.5, 2 + 8 * 0.75])


def test_a_large_intercept_keeps_its_digits():
    X = uniform(50, 1)
    model = ModelTreeRegressor().fit(X, 1_000_000.25 + X[:, 0])
    assert model.leaf_equation(0) == "1000000.25 + 1 * x0"


def test_a_wide_table_keeps_the_terms_that_matter():
    X = pd.DataFrame(uniform(600, 200)).add_prefix("x")
    X["shop"] = pd.Categorical(np.arange(600) % 100)
    model = ModelTreeRegressor().fit(X, 2 * X["x150"] - X["x199"] + 3 * (X["shop"] == 77))
    assert len(model.terms_) == 64
    assert model.leaf_equation(0).endswith("+ 2 * x150 - 1 * x199 + 3 * [shop = 77]")


def test_a_noise_column_of_many_levels_does_not_hide_a_kink():
    X, rng = pd.DataFrame(uniform(1500, 1), columns=["x"]), np.random.default_rng(1)
    X["shop"] = pd.Categorical(rng.integers(0, 300, 1500))
    y = X["x"].abs() + 0.3 * rng.normal(size=1500)
    errors = [ModelTreeRegressor().fit(Z, y).predict(Z) - X["x"].abs() for Z in (X, X[["x"]])]
    assert errors[0].abs().mean() < 1.25 * errors[1].abs().mean()


def test_a_column_of_many_levels_gives_terms_only_if_it_beats_chance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {name: pd.Categorical(rng.integers(30, size=900)) for name in ("real", "noise")}
    )
    y = rng.normal(size=30)[X["real"].to_numpy()] + rng.normal(size=900)
    features = ModelTreeRegressor().fit(X, y).terms_["feature"]
    assert np.count_nonzero(features == 0) == 30 and np.count_nonzero(features == 1) <= 1


def test_few_of_many_useless_terms_get_a_slope():
    X = uniform(300, 64)
    y = X[:, 0] + 0.5 * np.random.default_rng(1).normal(size=300)
    model = ModelTreeRegressor().fit(X, y)
    assert model.get_n_leaves() == 1 and np.flatnonzero(model.coef_).tolist() == [0]


def test_size_limits_hold():
    X, y = mixed()
    assert ModelTreeRegressor(max_depth=2).fit(X, y).get_depth() <= 2
    assert ModelTreeRegressor(max_leaf_nodes=3).fit(X, y).get_n_leaves() <= 3
    assert ModelTreeRegressor(min_samples_leaf=0.1).fit(X, y).tree_.n_rows.min() >= 60
    assert ModelTreeRegressor(min_impurity_decrease=100).fit(X, y).get_n_leaves() == 1


def test_misuse_is_explained():
    X, y = mixed()
    with pytest.raises(NotFittedError):
        ModelTreeRegressor().leaf_equation(0)
    with pytest.raises(ValueError, match="smoothing must be"):
        ModelTreeRegressor(smoothing=-1).fit(X, y)
    model = ModelTreeRegressor().fit(X, y)
    for node in (0, -1, 10**6, 1.5):
        with pytest.raises(ValueError, match="not a leaf"):
            model.leaf_equation(node)
