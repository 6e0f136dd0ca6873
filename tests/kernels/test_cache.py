"""A cached kernel is used again only if nothing that it depends on has changed."""

import compileall
import importlib
import itertools
import math
import os
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from treeshelf.kernels import jit

pytestmark = pytest.mark.skipif(jit.mode == "never", reason="nothing is compiled")

FILES = {
    "__init__": "",
    "constants": "import numpy as np\nSCALE = 2\nOFFSETS = np.array([0, 100])\nUNUSED = 1\n",
    "helpers": (
        "from treeshelf.kernels.jit import inlined\n"
        "from . import constants\n"
        "@inlined\n"
        "def scaled(x, extra=0):\n"
        "    return x * constants.SCALE + constants.OFFSETS[1] + extra + 0\n"
    ),
    "main": (
        "from treeshelf.kernels.jit import kernel\n"
        "from .helpers import (\n    scaled as step,\n)\n"
        "@kernel\n"
        "def run(x):\n"
        "    return step(x)\n"
        "@kernel\n"
        "def first(pair):\n"
        "    return pair.first\n"
    ),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write a small package of kernels, with one edit, and import it as a new process would."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "mode", "always")
    copies = itertools.count()

    def load(old="", new=""):
        root = tmp_path / str(next(copies))
        (root / "toy").mkdir(parents=True)
        for name, source in FILES.items():
            (root / "toy" / f"{name}.py").write_text(source.replace(old, new))
        monkeypatch.syspath_prepend(root)
        forget_toy()
        return importlib.import_module("toy.main")

    yield load
    forget_toy()


def forget_toy():
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


def was_cached(kernel):
    return sum(kernel.dispatcher.stats.cache_hits.values()) == 1


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ("SCALE = 2", "SCALE = 3", 115),
        ("[0, 100]", "[0, 200]", 210),
        ("extra=0", "extra=7", 117),
        ("extra + 0", "extra + 1", 111),
        ("x * constants", "x - constants", 103),
    ],
)
def test_an_edit_in_another_file_reaches_the_kernel(load, old, new, answer):
    assert load().run(5) == 110
    assert load(old, new).run(5) == answer


def test_a_kernel_is_kept_across_moves_and_edits_that_do_not_touch_it(load):
    first = load().run
    second = load("UNUSED = 1", "# A comment.\nUNUSED = 2").run
    assert first(5) == second(5) == 110
    assert not was_cached(first)
    assert was_cached(second)


def test_the_order_of_a_named_tuples_fields_counts(load):
    assert load().first(namedtuple("Pair", "first second")(1, 2)) == 1
    assert load().first(namedtuple("Pair", "second first")(1, 2)) == 2


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?"])
def test_a_damaged_file_is_compiled_again_and_replaced(load, tmp_path, damage):
    load().run(5)
    (path,) = tmp_path.glob("cache/treeshelf/*")
    path.write_bytes(damage(path.read_bytes()))
    second, third = load().run, load().run
    assert second(5) == third(5) == 110
    assert not was_cached(second)
    assert was_cached(third)


def test_a_full_disk_fails_nothing_and_leaves_nothing(load, tmp_path, monkeypatch):
    def write_half(path, content):
        path.touch()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert load().run(5) == 110
    assert not list(tmp_path.glob("cache/treeshelf/*"))


def test_a_files_name_is_the_same_in_another_process():
    code = (
        "from treeshelf.kernels.cart.grow import grow\n"
        "codegen = grow.dispatcher.targetctx.codegen()\n"
        "print(grow.dispatcher._cache.file_name((), codegen))"
    )
    names = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert names[0].startswith("grow-")
    assert names[0] == names[1]


def test_bounds_checks_reach_a_data_pointer(tmp_path):
    code = (
        "import numpy as np\n"
        "from treeshelf.kernels.jit import data_pointer, nonallocating_kernel\n"
        "nonallocating_kernel(lambda array: data_pointer(array)[3])(np.zeros(9)[:3])"
    )
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"IndexError" in run.stderr


def test_a_package_with_no_source_files_compiles_and_caches(load, tmp_path):
    folder = Path(load().__file__).parent
    compileall.compile_dir(folder, legacy=True, quiet=1)
    for source in folder.glob("*.py"):
        source.unlink()
    runs = []
    for _ in range(2):
        forget_toy()
        importlib.invalidate_caches()
        main = importlib.import_module("toy.main")
        assert main.__file__.endswith(".pyc")
        assert main.run(5) == 110
        runs.append(was_cached(main.run))
    assert runs == [False, True]


def test_a_small_job_uses_a_cached_kernel_but_does_not_compile_one(load, monkeypatch):
    def run_afresh(mode, argument):
        monkeypatch.setattr(jit, "mode", mode)
        monkeypatch.setattr(jit.Kernel, "any_is_compiled", False)
        run = load().run
        assert run(argument) == 110
        return run

    assert not run_afresh("auto", 5).is_compiled
    run_afresh("always", 5)
    assert was_cached(run_afresh("auto", 5))
    assert not run_afresh("auto", 5.0).is_compiled  # only the kernel for integers is there


def test_a_users_own_function_compiles_even_if_it_has_no_module():
    scope = {}
    exec("def double(x): return 2 * x", scope)
    assert jit.load_compiler().njit(scope["double"])(4) == 8


@pytest.mark.parametrize(
    "numbers", [(1, 2.5, -3), (7, 7, 2**62 + 1), (1.5, math.nan, 2.5), (math.nan, 1.0, 2.0)]
)
def test_min_and_max_are_pythons(load, numbers):
    main = load("return step(x)", "return min(x[0], x[1], x[2]), max(x[0], x[1], x[2])")
    assert_array_equal(main.run(numbers), (min(numbers), max(numbers)))
