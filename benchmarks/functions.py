"""The other public functions, on a few and on many of the diamonds, beside any peer."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.inspection import permutation_importance

import treeshelf as ts
from benchmarks.peers import with_codes
from benchmarks.timing import best_time
from benchmarks.workloads import FRAMES, Table

Calls = dict[tuple[str, str], Callable[[], Any]]  # by function and library


def calls(n_rows: int, folder: Path) -> Calls:
    import shap
    from quantile_forest import RandomForestQuantileRegressor
    from sklearn.ensemble import RandomForestRegressor

    stones = FRAMES["diamonds"].load()
    X = stones.X[:n_rows]
    y = stones.y[:n_rows]
    X_new = stones.X_new[:n_rows]
    table = Table(X, y, None, X_new, stones.y_new[:n_rows])
    coded = with_codes(table)
    levels = [0.05, 0.5, 0.95]
    settings = {"n_estimators": 20, "max_features": 3, "random_state": 0}
    forest = ts.ForestRegressor(**settings).fit(X, y)
    peer = RandomForestRegressor(**settings).fit(coded.X, y)
    quantile_peer = RandomForestQuantileRegressor(**settings).fit(coded.X, y)
    tree = ts.CARTRegressor(min_samples_leaf=5).fit(X, y)
    explainer = shap.TreeExplainer(peer)
    ours = {
        "shap_values": lambda: ts.shap_values(forest, X_new[:10]),
        "predict_quantiles": lambda: forest.predict_quantiles(X_new, levels),
        "oob_importance": lambda: ts.oob_importance(forest, X, y),
        "save": lambda: ts.save(forest, folder / "ours"),
        "load": lambda: ts.load(folder / "ours"),
        "nearest": lambda: ts.nearest(forest, X, np.arange(100)),
        "proximity": lambda: ts.proximity(forest, X[:2000]),
        "split_table": lambda: ts.split_table(X, y),
        "working": lambda: ts.working(tree, X, y),
        "prune_by_validation": lambda: ts.prune_by_validation(tree, X_new, table.y_new),
        "to_text": lambda: ts.to_text(tree),
        "to_rules": lambda: ts.to_rules(tree),
        "to_sql": lambda: ts.to_sql(tree),
        "ModelTreeRegressor.fit": lambda: ts.ModelTreeRegressor().fit(X, y),
    }
    return {(name, "treeshelf"): call for name, call in ours.items()} | {
        ("shap_values", "shap"): lambda: explainer.shap_values(coded.X_new[:10]),
        ("predict_quantiles", "quantile-forest"): lambda: quantile_peer.predict(
            coded.X_new, levels
        ),
        ("oob_importance", "scikit-learn"): lambda: permutation_importance(
            peer, coded.X, y, n_repeats=1
        ),
        ("save", "joblib"): lambda: joblib.dump(peer, folder / "theirs", compress=3),
        ("load", "joblib"): lambda: joblib.load(folder / "theirs"),
    }


def functions() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (500, 37_500):
            for (name, library), call in calls(n_rows, Path(folder)).items():
                call()  # a first call may do work that is kept, such as calibrating quantiles
                seconds = best_time(call, seconds=0.2)[0]
                yield {"workload": name, "rows": n_rows, "library": library, "seconds": seconds}
