"""Compile every kernel into the cache, for a container's image or a server.

python -m treeshelf.precompile

It uses each feature once on a small table, so the kernels get the types that real calls give them.
"""

import gc
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from joblib import cpu_count
from scipy.sparse import eye_array

import treeshelf as ts
from treeshelf.kernels import jit
from treeshelf.kernels.cache import cache_folders

HELPER = "from treeshelf.precompile import compile_all, use_others; compile_all(use_others)"


def use_every_kernel() -> None:
    use_cart()
    use_others()


def _small_table() -> tuple[Any, Any, Any]:
    """Features, classes and a numeric target."""
    X, species = ts.datasets.penguins()
    return X[::4], species[::4], X["body_mass_g"][::4].fillna(4000.0)


def use_cart() -> None:
    """CART, and what is built on it. The three versions of its grower come first."""
    X, species, mass = _small_table()
    ts.CARTRegressor(max_depth=1).fit(eye_array(2000), np.arange(2000))
    for tree in (ts.CARTClassifier(missing="surrogate"), ts.CARTClassifier(prune="1se", cv=2)):
        _use_tree(tree, X, species)
    _use_tree(ts.CARTRegressor(prune="1se", cv=2), X, mass)
    ts.CARTRegressor(monotonic_cst={"flipper_length_mm": 1}).fit(X, mass)
    ts.ModelTreeRegressor().fit(X, mass).predict(X)

    ts.ForestRegressor(2, categorical_features=["flipper_length_mm"]).fit(X, mass)  # many levels
    ts.ForestClassifier(2, bootstrap=False, max_samples=0.5).fit(X, species)
    forest = ts.ForestRegressor(20, oob_score=True, random_state=0).fit(X, mass)
    forest.predict_quantiles(X, [0.1, 0.9])
    ts.oob_importance(forest, X, mass)
    ts.shap_values(forest, X[:2])
    ts.outlier_scores(forest, X)  # small leaves and large leaves have a kernel each

    numbers = X.select_dtypes("number").to_numpy()
    for dtype in (np.float64, np.float32):
        for order in ("C", "F"):
            ts.CARTRegressor(max_depth=1).fit(
                np.array(numbers, dtype, order=order), mass.to_numpy()
            )


def use_others() -> None:
    """All that can do without CART's grower, and so be compiled at the same time."""
    X, species, mass = _small_table()
    _use_tree(ts.C45Classifier(), X, species)
    ts.ID3Classifier().fit(*ts.datasets.weather())
    ts.BoostingRegressor(2).fit(X, mass)
    ts.BoostingRegressor(2, subsample=0.9, early_stopping=True).fit(X, mass).predict(X)

    stumps = ts.ForestClassifier(2, algorithm="c45", max_depth=1, random_state=0).fit(X, species)
    ts.oob_importance(stumps, X, species)
    ts.proximity(stumps, X)
    ts.nearest(stumps, X)
    ts.outlier_scores(stumps, X)


def _use_tree(tree: Any, X: Any, y: Any) -> None:
    tree.fit(X, y).predict(X)
    tree.decision_path(X)
    ts.shap_values(tree, X[:2])
    ts.prune_by_validation(tree, X, y)


def compile_all(use: Callable[[], None]) -> None:
    """Compile the kernels that `use` reaches, in a process that is about to end.

    Collecting the compiler's garbage, now or at the end, would take a tenth of the time.
    """
    jit.mode = "always"
    gc.disable()
    use()
    gc.freeze()


def main() -> None:
    if jit.load_compiler() is None:
        sys.exit("Numba cannot be imported, so there is nothing to compile.")
    if jit.mode == "never":
        sys.exit("Compiling is switched off. Unset TREESHELF_COMPILE and NUMBA_DISABLE_JIT.")
    *_, folder = cache_folders()
    with ExitStack() as waiting:
        if cpu_count() > 1:  # Numba compiles one function at a time in each process
            command = [sys.executable, "-c", HELPER]
            waiting.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        compile_all(use_cart)
    compile_all(use_others)  # which only reads the cache, unless there was no helper or it failed
    if not any(folder.glob("*.nbc")):
        sys.exit(f"No kernel was written to {folder}. Set NUMBA_CACHE_DIR to another folder.")
    print(f"The compiled kernels are in {folder}")


if __name__ == "__main__":
    main()
