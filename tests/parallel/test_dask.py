"""Forests on a real Dask cluster of two processes on this machine."""

import os

import joblib
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import treeshelf as ts
from tests.support.hand_trees import assert_same_trees
from tests.support.mixed_tables import mixed_table
from treeshelf.ensemble import tree_fitter as fitter
from treeshelf.ensemble.tree_fitter import TreeFitter
from treeshelf.kernels.cart.grow import grow

X, y = mixed_table(3000)
FOREST = ts.ForestRegressor(16, oob_score=True, random_state=0)


@pytest.fixture(scope="module")
def local():
    return clone(FOREST).fit(X, y)


@pytest.fixture(scope="module")
def client(local):
    # Even with no dashboard, the scheduler answers health checks at that address.
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet)
    with cluster, Client(cluster) as client:
        yield client


def fit_there(monkeypatch):
    monkeypatch.setattr(fitter, "STEPS_PER_TASK", 1)  # a task for each tree
    with joblib.parallel_config(backend="dask"):
        return clone(FOREST).fit(X, y)


def count_tables_and_trees(dask_worker):
    dask_worker.tally = tally = {"tables": 0, "trees": 0}
    receive, grow_trees = TreeFitter.__init__, TreeFitter.grow

    def __init__(self, *arguments, **options):
        tally["tables"] += 1
        receive(self, *arguments, **options)

    def grow(self, seeds):
        tally["trees"] += len(seeds)
        return grow_trees(self, seeds)

    TreeFitter.__init__, TreeFitter.grow = __init__, grow


def test_the_table_goes_once_to_each_worker_and_the_forest_is_the_same(client, local, monkeypatch):
    client.run(count_tables_and_trees)
    forest = fit_there(monkeypatch)
    assert_same_trees(forest.trees_, local.trees_)
    assert_array_equal(forest.oob_prediction_, local.oob_prediction_)
    assert_array_equal(forest.predict_quantiles(X[:20]), local.predict_quantiles(X[:20]))

    tallies = client.run(lambda dask_worker: dask_worker.tally).values()
    assert [tally["tables"] for tally in tallies] == [1, 1]
    assert sum(tally["trees"] for tally in tallies) >= 16
    for plugins in client.run(lambda dask_worker: list(dask_worker.plugins)).values():
        assert not [name for name in plugins if "treeshelf" in name]
    for compiled in client.run(kernel_types).values():
        assert compiled <= kernel_types()


def kernel_types():
    return {str(signature) for signature in grow.dispatcher.signatures}


def test_a_search_on_the_cluster_may_fit_forests(client):
    forest = ts.ForestRegressor(4, random_state=0)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(forest, X[:200], y[:200], cv=3, n_jobs=-1, error_score="raise")
    assert_array_equal(scores, cross_val_score(forest, X[:200], y[:200], cv=3))


def die_at_the_first_tree():
    TreeFitter._grow_batch = lambda *_: os._exit(1)


def test_a_worker_may_die_during_the_fit(client, local, monkeypatch):
    doomed = min(client.nthreads())
    client.run(die_at_the_first_tree, workers=[doomed])
    assert_same_trees(fit_there(monkeypatch).trees_, local.trees_)
    assert doomed not in client.nthreads()
