"""Forests: what each tree sees, how they are combined and scored, and how they share work."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score, recall_score

import treeshelf as ts
from tests.support.hand_trees import assert_same_trees
from tests.support.mixed_tables import mixed_table
from treeshelf.kernels.cart.grow import grow

each_kind = pytest.mark.parametrize("n_classes", [0, 3])
SAMPLINGS = [
    {},
    {"bootstrap": False, "max_samples": 2 / 3},
    {"feature_sampling": "tree", "max_features": 3},
    {"splitter": "random", "max_leaf_nodes": 20},
]


def forest(n_classes, n_trees=8, **options):
    kind = ts.ForestClassifier if n_classes else ts.ForestRegressor
    return kind(n_trees, **{"random_state": 0} | options)


def table(n_classes, n_rows=150):
    """Mixed columns, one with too many levels for subsets."""
    X, y = mixed_table(n_rows, n_classes)
    return X.assign(shop=[f"s{row % 30}" for row in range(n_rows)]), y


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


@pytest.mark.parametrize("ccp_alpha", [0, 0.01])
@pytest.mark.parametrize(
    "options, n_draws", [({}, 150), (SAMPLINGS[1], 100), ({"max_samples": 90}, 90)]
)
def test_plain_bagging_grows_cart_on_each_bag(options, n_draws, ccp_alpha):
    (X, y), weights = mixed_table(150), np.random.default_rng(0).uniform(1, 3, 150)
    limits = {"min_samples_leaf": 8, "ccp_alpha": ccp_alpha}
    model = forest(0, 3, max_features=None, **limits, **options).fit(X, y, weights)
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        counts = np.bincount(rows, minlength=150)
        assert len(rows) == n_draws and (counts.max() > 1) == model.bootstrap
        alone = ts.CARTRegressor(**limits).fit(X, y, counts * weights)
        assert_allclose(tree.predict(X.iloc[rows]), alone.predict(X.iloc[rows]))


def test_a_pruned_forest_keeps_the_right_rows_in_its_leaves():
    X, y = make_friedman1(100, random_state=0)
    model = forest(0, 1, ccp_alpha=1.0, bootstrap=False).fit(X, y)
    together = model.apply(X) == model.apply(X).T
    assert 1 < model.trees_[0].n_leaves < 20
    ends = [[y[rows].min(), y[rows].max()] for rows in together]
    assert_array_equal(model.predict_quantiles(X, [0, 1], min_samples_split=2), ends)


def test_features_are_drawn_for_each_node_or_each_tree():
    X, y = make_friedman1(100, random_state=0)

    def used(**options):
        trees = forest(0, 40, **options).fit(X, y).trees_
        return [frozenset(tree.feature[~tree.is_leaf]) for tree in trees]

    assert min(map(len, used())) > 6
    for_each_tree = used(feature_sampling="tree")
    assert {*map(len, for_each_tree)} == {3} and len({*for_each_tree}) > 25


@pytest.mark.parametrize("n_classes, n_tried", [(2, 4), (0, 6)])
def test_the_defaults_try_a_square_root_or_a_third(n_classes, n_tried):
    X = np.random.default_rng(0).random((30, 18))
    stumps = forest(n_classes, 1000, max_depth=1).fit(X, X[:, 5] > 0.5).trees_
    share = np.mean([tree.feature[0] == 5 for tree in stumps])
    assert share == pytest.approx(n_tried / 18, abs=0.04)


def test_constant_features_do_not_end_a_branch():
    X = np.column_stack([np.zeros((40, 9)), np.arange(40)])
    model = forest(0, max_features=1, bootstrap=False).fit(X, X[:, -1])
    assert_array_equal(model.predict(X), X[:, -1])


def test_random_thresholds_are_uniform_over_the_range():
    x = np.array([2, 2.1, 2.2, 3, 12])
    stumps = forest(0, 500, splitter="random", bootstrap=False, max_depth=1).fit(x[:, None], x)
    assert kstest([tree.threshold[0] for tree in stumps.trees_], "uniform", (2, 10)).pvalue > 0.01


@pytest.mark.parametrize("options", SAMPLINGS, ids=str)
@pytest.mark.parametrize("n_classes, voting", [(0, None), (3, "soft"), (3, "hard")])
def test_predictions_and_out_of_bag_figures_match_a_hand_loop(n_classes, voting, options):
    (X, y), weights = table(n_classes), np.random.default_rng(0).integers(4, size=150)
    options = options | ({"voting": voting, "class_weight": {0: 2}} if voting else {})
    model = forest(n_classes, 5, oob_score=True, min_samples_leaf=3, **options).fit(X, y, weights)
    said = np.array([outputs(tree, X) for tree in model.estimators_])
    said = np.eye(3)[said.argmax(axis=2)] if voting == "hard" else said
    assert_allclose(outputs(model, X), said.mean(axis=0))

    unseen = np.array([~np.isin(range(150), rows) for rows in model.estimators_samples_])
    assert unseen[:, weights == 0].all()
    unseen &= weights > 0
    for b in range(1, 6):
        rows = np.flatnonzero(unseen[:b].any(axis=0))
        means = np.array([said[:b][unseen[:b, row], row].mean(axis=0) for row in rows])
        losses = means.round(12).argmax(1) != y[rows] if voting else (means[:, 0] - y[rows]) ** 2
        error = np.average(losses, weights=weights[rows])
        assert model.oob_curve_[b - 1] == pytest.approx(error)
    score = 1 - error if voting else r2_score(y[rows], means, sample_weight=weights[rows])
    assert model.oob_score_ == pytest.approx(score)
    reported = model.oob_decision_function_ if voting else model.oob_prediction_[:, None]
    assert_allclose(reported[rows], means)
    assert len(rows) < np.count_nonzero(weights) and np.isnan(np.delete(reported, rows, 0)).all()


def test_coin_flips_score_a_half_out_of_bag_whatever_the_levels():
    rng = np.random.default_rng(0)
    X, y = rng.integers([5, 14, 200], size=(800, 3)), rng.integers(2, size=800)
    model = forest(2, 30, oob_score=True, categorical_features=[0, 1, 2]).fit(X, y)
    assert 0.44 < model.oob_score_ < 0.56
    assert model.score(X, y) > model.oob_score_ + 0.2  # though it has fitted much of the noise


@each_kind
@pytest.mark.parametrize("options", SAMPLINGS, ids=str)
def test_threads_and_warm_starts_give_the_same_bits(n_classes, options):
    X, y = table(n_classes)
    want = forest(n_classes, oob_score=True, **options).fit(X, y)
    warm = clone(want).set_params(n_estimators=3, warm_start=True).fit(X, y)
    assert len(warm.estimators_) == 3
    warm = pickle.loads(pickle.dumps(warm)).set_params(n_estimators=8)
    for model in (warm, *(clone(want).set_params(n_jobs=n_jobs) for n_jobs in (3, -1))):
        assert_same_trees([tree.tree_ for tree in model.fit(X, y).estimators_], want.trees_)
        assert_array_equal(outputs(model, X), outputs(want, X))
        assert_array_equal(model.oob_curve_, want.oob_curve_)
        assert len(model.seconds_) == 8


def test_a_warm_start_refuses_to_mix_forests():
    X, y = table(3)
    model = forest(3, warm_start=True).fit(X, y)
    trees = model.trees_
    for arguments in [(X[::-1], y), (X, y[::-1]), (X, y + 1), (X, y, np.arange(150))]:
        with pytest.raises(ValueError, match="warm_start"):
            model.fit(*arguments)
    with pytest.raises(ValueError, match="at least the 8"):
        model.set_params(n_estimators=7).fit(X, y)
    assert model.trees_ is trees
    assert_same_trees(model.set_params(n_estimators=8).fit(X, y).trees_, trees)


def test_a_warm_start_refuses_another_algorithm(tmp_path):
    X, y = table(3)
    model = forest(3, warm_start=True).fit(X, y).set_params(algorithm="id3", n_estimators=9)
    ts.save(model, tmp_path / "forest")
    for changed in (model, ts.load(tmp_path / "forest")):
        with pytest.raises(ValueError, match="algorithm='id3' to a forest grown with 'cart'"):
            changed.fit(X, y)
        assert [type(tree) for tree in changed.estimators_] == [ts.CARTClassifier] * 8
        assert len(changed.set_params(algorithm="cart").fit(X, y).trees_) == 9
    model.set_params(algorithm="id3", warm_start=False).fit(X, y)
    assert type(model.estimators_[0]) is ts.ID3Classifier


def test_seeds_differ_and_leave_the_global_state_alone():
    X, y = table(0)
    state = pickle.dumps(np.random.get_state())
    bags = [forest(0, random_state=seed).fit(X, y).estimators_samples_ for seed in (0, 1)]
    assert len({tuple(rows) for rows in bags[0] + bags[1]}) == 16
    assert pickle.dumps(np.random.get_state()) == state


def test_processes_give_the_same_bits_from_the_same_compiled_code():
    X, y = table(0)
    with joblib.parallel_config("loky", n_jobs=2, max_nbytes=100):  # shares arrays read-only
        model = forest(0, oob_score=True).fit(X, y)
        compiled = joblib.Parallel()(joblib.delayed(kernel_types)() for _ in range(4))
    assert_same_trees(model.trees_, forest(0).fit(X, y).trees_)
    assert set().union(*compiled) <= kernel_types()


def kernel_types():
    return {str(signature) for signature in grow.dispatcher.signatures}


def test_concurrent_calls_to_predict_agree():
    X, y = make_friedman1(300, random_state=0)
    new = [np.random.default_rng(seed).random((5000, 10)) for seed in range(8)]
    model = forest(0, n_jobs=2).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.predict, new))
    assert_array_equal(together, list(map(model.set_params(n_jobs=1).predict, new)))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_worker_can_fit_and_predict_on_threads():
    X, y = make_friedman1(100, random_state=0)
    model, new = forest(0, n_jobs=2).fit(X, y), np.tile(X, (50, 1))
    want = model.predict(new)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        refitted = pool.apply_async(model.fit, (X, y)).get(timeout=300)
        assert_array_equal(pool.apply_async(refitted.predict, (new,)).get(timeout=300), want)


def test_verbose_shows_a_bar(capsys):
    forest(0).fit(*table(0))
    assert capsys.readouterr() == ("", "")
    forest(0, verbose=1, n_jobs=2).fit(*table(0))
    assert "8/8" in capsys.readouterr().err


INTERRUPTED_FIT = """
import os, signal, threading
import numpy as np
import treeshelf as ts
from treeshelf.ensemble.bagging import Bags

X = np.random.default_rng(0).random((20_000, 10))
forest = ts.ForestRegressor(2, max_features=None).fit(X[:50], X[:50, 0])
trees, draw, answered = forest.trees_, Bags.draw_many, threading.Event()

def draw_and_interrupt(bags, indices):
    begun.append(indices)
    if begun[2:3] == [indices]:
        os.kill(os.getpid(), signal.SIGINT)
    if len(begun) > 2:
        answered.wait(100)  # a tree that outlasts the user's patience
    return draw(bags, indices)

signal.signal(signal.SIGINT, signal.default_int_handler)
Bags.draw_many = draw_and_interrupt
for n_jobs, n_trees in ((1, 40), (2, 40), (2, 400)):  # only the last is long enough for joblib
    begun = []
    answered.clear()
    try:
        forest.set_params(n_estimators=n_trees, n_jobs=n_jobs).fit(X, X[:, 0])
    except KeyboardInterrupt:
        answered.set()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(100)
        print(sum(map(len, begun)) - n_jobs <= 2, forest.trees_ is trees)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_begins_no_more_trees_and_leaves_the_model_whole():
    run = subprocess.run([sys.executable, "-c", INTERRUPTED_FIT], capture_output=True, text=True)
    assert run.stdout.split() == ["True"] * 6, run.stderr


def test_balanced_weights_raise_a_rare_class_recall():
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.05
    X = rng.normal(size=(6000, 4)) + 0.8 * y[:, None]
    plain, balanced = (
        recall_score(y[2000:], model.fit(X[:2000], y[:2000]).predict(X[2000:]))
        for model in (forest(2, 50), forest(2, 50, class_weight="balanced"))
    )
    assert balanced > plain + 0.1


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("effect", [0, 6], ids=["noise", "signal"])
def test_two_hundred_levels_are_harmless_as_noise_and_used_as_signal(n_classes, effect):
    rng = np.random.default_rng(0)
    X, y = make_friedman1(5000, 5, noise=1, random_state=0)
    shop = rng.integers(200, size=5000)
    X, y = np.column_stack([X, shop]), y + effect * rng.normal(size=200)[shop]
    y = (y > np.median(y)).astype(int) if n_classes else y

    def error(model, X):
        return np.mean((model.fit(X[:1500], y[:1500]).predict(X[1500:]) - y[1500:]) ** 2)

    peer = RandomForestClassifier if n_classes else RandomForestRegressor
    ours = error(forest(n_classes, 40, categorical_features=[5]), X)
    assert ours < 1.1 * error(peer(40, max_features=2, random_state=0), X)
    if effect:
        assert ours < 0.6 * error(forest(n_classes, 40, max_features=2), X[:, :5])


@pytest.mark.parametrize(
    "options",
    [
        {"n_estimators": 0},
        {"max_samples": 0},
        {"max_samples": 0.0},
        {"max_samples": 5, "bootstrap": False},
        {"max_samples": 10**9},
        {"oob_score": True, "bootstrap": False},
        {"oob_score": True, "bootstrap": False, "max_samples": 0.99},
        {"feature_sampling": "level"},
        {"voting": "loud"},
        {"bootstrap": "no"},
        {"ccp_alpha": -1},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_invalid_parameters_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ts.ForestClassifier(**options).fit([[0], [1], [2], [3]], [0, 0, 1, 1])


def test_a_forest_keeps_its_own_copy_of_the_weights():
    X, y = np.arange(40.0)[:, None], np.arange(40.0) % 7
    weights = np.arange(1.0, 41)
    model = ts.ForestRegressor(5, random_state=0).fit(X, y, weights)
    drawn = np.concatenate(model.estimators_samples_)
    weights[:] = weights[::-1]
    assert_array_equal(np.concatenate(model.estimators_samples_), drawn)


@pytest.mark.parametrize("n_classes", [127, 128, 255, 256, 257])
def test_class_numbers_fit_their_narrow_type(n_classes):
    y = np.arange(n_classes).repeat(4)
    model = ts.ForestClassifier(30, oob_score=True, class_weight="balanced", random_state=0)
    assert_array_equal(model.fit(y[:, None], y).predict(y[:, None]), y)
    assert model.oob_score_ == 1
