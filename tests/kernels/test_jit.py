"""A kernel runs as Python until compiling would pay, and gives the same bits either way."""

import compileall
import importlib
import os
import pkgutil
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeshelf as ts
from treeshelf import kernels
from treeshelf.fitted import fitted_model
from treeshelf.kernels import cache, jit
from treeshelf.kernels.jit import popcount, trailing_zeros
from treeshelf.precompile import use_every_kernel

pytestmark = pytest.mark.skipif(jit.mode == "never", reason="compares with compiled code")

FOREST = {"n_estimators": 3, "random_state": 0}
CLASSIFIERS = [
    ts.CARTClassifier(),
    ts.CARTClassifier(criterion="entropy", missing="surrogate"),
    ts.CARTClassifier(max_leaf_nodes=6, prune="1se", cv=2, random_state=0),
    ts.ID3Classifier(),
    ts.C45Classifier(),
    ts.ForestClassifier(**FOREST, voting="hard"),
    ts.ForestClassifier(**FOREST, splitter="random", bootstrap=False, max_samples=0.7),
    ts.ForestClassifier(**FOREST, algorithm="c45"),
    ts.BoostingClassifier(2, min_samples_leaf=3, random_state=0),
]
REGRESSORS = [
    ts.CARTRegressor(),
    ts.CARTRegressor(missing="surrogate", min_samples_leaf=3, cp=0.01),
    ts.CARTRegressor(monotonic_cst={"wide": 1}),
    ts.ForestRegressor(**FOREST),
    ts.BoostingRegressor(3, min_samples_leaf=3, random_state=0),
    ts.ModelTreeRegressor(),
]


def awkward_table(rng, n_rows, is_classes):
    """Wide, tied and nearly equal numbers, few and many levels, gaps, and perhaps weights."""
    X = pd.DataFrame(
        {
            "wide": rng.normal(size=n_rows) * 10.0 ** rng.integers(-100, 100),
            "tied": rng.integers(-2, 3, n_rows),
            "close": 1 + rng.integers(9, size=n_rows) * 2.0**-52,
            "few": pd.Categorical(rng.integers(4, size=n_rows)),
            "many": pd.Categorical(rng.integers(rng.choice([15, 90]), size=n_rows)),
        }
    )
    y = X["wide"].rank(pct=True) + X["few"].cat.codes % 2 + 0.5 * rng.normal(size=n_rows)
    if is_classes:
        y = pd.qcut(y, rng.integers(2, 5), labels=False)
    weights = [None, rng.integers(1, 4, n_rows), rng.uniform(1, 3, n_rows)][rng.integers(3)]
    return X.mask(rng.random(X.shape) < rng.choice([0, 0.15])), y, weights


def everything_learnt(model, X, y, weights):
    model.fit(X, y, sample_weight=weights)
    view = fitted_model(model)
    arrays = [array for tree in view.trees for array in tree]
    arrays += [view.outputs(view.encode(X)), model.apply(X)]
    if not isinstance(model, ts.ModelTreeRegressor):
        arrays.append(ts.shap_values(model, X[:3]).values)
    if view.bags is not None:
        arrays.append(ts.oob_importance(model, X, y).to_numpy())
        arrays += [*ts.nearest(model, X), ts.outlier_scores(model, X), ts.proximity(model, X[:20])]
    if isinstance(model, ts.ForestRegressor):
        arrays.append(model.predict_quantiles(X[:9], [0, 0.3, 1]))
    return [(array.dtype, array.tobytes()) for array in arrays]


@pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=str)
@settings(max_examples=3, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), n_rows=st.sampled_from([130, 24, 300]))
def test_python_and_machine_code_give_the_same_bits(model, seed, n_rows):
    table = awkward_table(np.random.default_rng(seed), n_rows, model in CLASSIFIERS)
    results = []
    for mode in ("always", "never"):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
            patch.setattr(jit, "mode", mode)
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", RuntimeWarning)
            results.append(everything_learnt(model, *table))
    assert results[0] == results[1]


@pytest.mark.parametrize("mode", ["always", "never"])
def test_bit_counts_and_scalars_behave_as_the_processors_do(mode, monkeypatch):
    monkeypatch.setattr(jit, "mode", mode)
    count = jit.kernel(lambda bits: (popcount(bits), trailing_zeros(bits)))
    assert [count(bits) for bits in (0, 12, -1, -(2**63))] == [(0, 64), (2, 2), (64, 0), (1, 63)]
    with warnings.catch_warnings(action="error"):
        wrapped, infinite = jit.kernel(lambda n, x: (n + 1, 1.0 / x))(2**63 - 1, 0.0)
    assert (wrapped, infinite) == (-(2**63), np.inf)
    assert (type(wrapped), type(infinite)) == (int, float)


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """A kernel as a new process with an empty cache would find it. Each call takes 0.1 s."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "mode", "auto")
    monkeypatch.setattr(jit, "may_be_cached", lambda kernel: False)
    monkeypatch.setattr(jit.Kernel, "any_is_compiled", False)
    monkeypatch.setattr(jit, "process_time", iter(np.arange(0, 100, 0.1)).__next__)
    monkeypatch.setattr(jit, "COMPILE_SECONDS", 0.45)
    return jit.kernel(lambda array: len(array))


def test_a_kernel_compiles_once_it_has_run_for_as_long_as_that_takes(fresh):
    was_compiled = []
    for _ in range(7):
        assert fresh(np.zeros(3)) == 3
        was_compiled.append(fresh.is_compiled)
    assert was_compiled == [False] * 5 + [True] * 2


def run_as_new_process(kernel, n_calls):
    """Return the number of calls that ran as Python."""
    again = jit.kernel(kernel.py_func)
    for _ in range(n_calls):
        assert again(np.zeros(3)) == 3
    return round(again.python_seconds / 0.1)


def test_time_in_python_adds_up_across_processes(fresh, monkeypatch):
    monkeypatch.setattr(jit, "COMPILE_SECONDS", 3.25)
    assert [run_as_new_process(fresh, 15) for _ in range(3)] == [15, 15, 13]
    # Compiling starts the count again, in case the machine code could not be kept.
    monkeypatch.setattr(jit.Kernel, "any_is_compiled", False)
    assert run_as_new_process(fresh, 15) == 15


def test_jobs_of_under_a_second_never_add_up(fresh, monkeypatch):
    monkeypatch.setattr(jit, "COMPILE_SECONDS", 1.25)
    assert [run_as_new_process(fresh, 9) for _ in range(5)] == [9] * 5


def test_a_count_that_cannot_be_kept_is_done_without(fresh, monkeypatch, tmp_path):
    monkeypatch.setattr(jit, "COMPILE_SECONDS", 1.75)
    monkeypatch.setattr(cache, "cache_folders", lambda: [tmp_path / "absent"])
    assert [run_as_new_process(fresh, 15) for _ in range(3)] == [15] * 3


def test_a_large_first_job_never_runs_as_python(fresh):
    assert fresh(np.zeros(10**6)) == 10**6
    assert fresh.python_seconds == 0


def test_one_call_of_many_shows_that_compiling_will_pay(fresh):
    with jit.repeated(50):
        fresh(np.zeros(3))
        assert not fresh.is_compiled
        fresh(np.zeros(3))
        assert fresh.is_compiled


def test_a_forest_on_threads_may_change_to_machine_code_midway(monkeypatch):
    X, y = ts.datasets.penguins()
    forest = ts.ForestClassifier(8, random_state=0, n_jobs=2)
    want = forest.fit(X, y).predict_proba(X)
    answers = iter([False] * 12)
    monkeypatch.setattr(jit.Kernel, "_should_compile", lambda *_: next(answers, True))
    for kernel in all_kernels():
        monkeypatch.setattr(kernel, "is_compiled", False)
    assert np.array_equal(forest.fit(X, y).predict_proba(X), want)


FIRST_CALLS = """
import sys, treeshelf as ts
X, y = ts.datasets.penguins()
ts.ID3Classifier().fit(*ts.datasets.weather())
ts.C45Classifier().fit(X[::4], y[::4])
print(ts.CARTClassifier().fit(X, y).score(X, y), sys.modules.get("numba"), ts.__file__[-3:])
"""


@pytest.mark.parametrize(
    ("mode", "prelude"), [("auto", ""), ("always", "import sys; sys.modules['numba'] = None")]
)
def test_small_trees_need_neither_numba_nor_source_files(mode, prelude, tmp_path):
    package = tmp_path / "treeshelf"
    shutil.copytree(Path(ts.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(package, legacy=True, quiet=1)
    for source in package.rglob("*.py"):
        source.unlink()
    environment = os.environ | {"TREESHELF_COMPILE": mode, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", prelude + FIRST_CALLS]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == (["1.0", "None", "pyc"], "")


def all_kernels():
    modules = pkgutil.walk_packages(kernels.__path__, "treeshelf.kernels.")
    members = [vars(importlib.import_module(module.name)).values() for module in modules]
    return {value for values in members for value in values if isinstance(value, jit.Kernel)}


def test_precompiling_reaches_every_kernel_and_none_twice_for_a_read_only_array(monkeypatch):
    import numba

    signatures = {kernel: set() for kernel in all_kernels()}
    run = jit.Kernel.__call__

    def record(kernel, *arguments):
        signatures[kernel].add(repr([str(numba.typeof(argument)) for argument in arguments]))
        return run(kernel, *arguments)

    monkeypatch.setattr(jit.Kernel, "__call__", record)
    use_every_kernel()
    assert [kernel.__name__ for kernel, seen in signatures.items() if not seen] == []
    for kernel, seen in signatures.items():
        assert len({each.replace("readonly ", "") for each in seen}) == len(seen), kernel.__name__
