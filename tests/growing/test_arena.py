import numpy as np

import treeshelf as ts
from treeshelf.growing import arena, cart
from treeshelf.tree import LEVEL


def test_arrays_never_overlap_even_across_blocks(monkeypatch):
    monkeypatch.setattr(arena, "BLOCK_BYTES", 1000)
    source = arena.Arena()
    requests = [(7, np.int32), (0, LEVEL), (100, float), (3, LEVEL), (500, float), (1, np.float32)]
    arrays = [source.empty(size, dtype) for size, dtype in 3 * requests]
    for mark, array in enumerate(arrays):
        array.view(np.uint8)[:] = mark
    for mark, (array, (size, dtype)) in enumerate(zip(arrays, 3 * requests, strict=True)):
        assert (array.shape, array.dtype) == ((size,), dtype)
        assert array.flags.aligned
        assert (array.view(np.uint8) == mark).all()


def test_a_forest_cut_from_an_arena_is_the_same_forest(monkeypatch):
    X, y = ts.datasets.penguins()
    monkeypatch.setattr(cart, "BATCH_ROWS", 1)  # the first batch is never cut from an arena
    forests = []
    for least_nodes in (0, 10**9):
        monkeypatch.setattr(cart, "MIN_ARENA_NODES", least_nodes)
        trees = ts.ForestClassifier(4, random_state=0).fit(X, y).trees_
        is_in_arena = trees[-1].feature.base.nbytes == arena.BLOCK_BYTES
        assert is_in_arena == (least_nodes == 0)
        forests.append([part.tobytes() for tree in trees for part in tree])
    assert forests[0] == forests[1]
