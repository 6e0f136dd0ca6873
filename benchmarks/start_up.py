"""How long a new process waits, with nothing compiled and with everything compiled."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import treeshelf as ts
from benchmarks.timing import run_python

FIRST_TREES = """
import treeshelf as ts
ts.CARTClassifier().fit(*ts.datasets.penguins())
ts.C45Classifier().fit(*ts.datasets.penguins())
ts.ID3Classifier().fit(*ts.datasets.weather())
"""

THEIR_FIRST_TREE = """
from sklearn import datasets, tree
tree.DecisionTreeClassifier().fit(*datasets.load_iris(return_X_y=True))
"""

LOAD_AND_PREDICT = """
import treeshelf as ts
X, _ = ts.datasets.penguins()
ts.load({path!r}).predict(X[:1])
"""

COMPILE_ALL = "import runpy; runpy.run_module('treeshelf.precompile', run_name='__main__')"


def start_up() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forest.treeshelf")
        ts.save(ts.ForestClassifier(random_state=0).fit(*ts.datasets.penguins()), path)
        load = LOAD_AND_PREDICT.format(path=str(path))

        def seconds(code: str, cache: str, **more: str) -> float:
            settings = {"NUMBA_CACHE_DIR": str(Path(folder, cache)), "TREESHELF_COMPILE": "auto"}
            return run_python(code, **settings, **more)[0]

        def with_empty_cache(code: str, name: str) -> float:
            return min(seconds(code, f"{name}{attempt}") for attempt in range(2))

        times = {
            "import treeshelf, fit CART, C4.5 and ID3": with_empty_cache(FIRST_TREES, "first"),
            "import scikit-learn, fit one tree": with_empty_cache(THEIR_FIRST_TREE, "theirs"),
            "load a forest, predict a row": with_empty_cache(load, "load"),
            "compile everything, on one core": seconds(COMPILE_ALL, "one", LOKY_MAX_CPU_COUNT="1"),
            "compile everything, on two": seconds(COMPILE_ALL, "full"),
            "load a forest, predict a row, all compiled": seconds(load, "full"),
        }
    for workload, taken in times.items():
        yield {"workload": workload, "seconds": taken}
