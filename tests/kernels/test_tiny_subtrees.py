"""A tree whose threads get only tiny subtrees, against the same tree on one thread."""

import numpy as np
import pytest

from tests.support.cart_checks import assert_same_bytes
from tests.support.cart_tables import grow, mixed_columns, ranked
from treeshelf.growing.threaded import SUBTREES_PER_THREAD, ThreadedGrower
from treeshelf.kernels.cart.tiny.workspace import MAX_TINY_ROWS

N_THREADS = 2
N_SUBTREES = N_THREADS * SUBTREES_PER_THREAD


def grow_on_threads(table, **options):
    weights = table[4]
    return ThreadedGrower(*ranked(table, **options), weights, N_THREADS).grow(weights)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("max_depth", [None, 5])
@pytest.mark.parametrize("subtree_rows", [MAX_TINY_ROWS, MAX_TINY_ROWS + 3])
def test_threads_change_no_bit(subtree_rows, max_depth, n_classes):
    rng = np.random.default_rng(n_classes)
    table = mixed_columns(rng, N_SUBTREES * subtree_rows, n_classes, missing_share=0.2)
    assert_same_bytes(grow_on_threads(table, max_depth=max_depth), grow(table, max_depth=max_depth))
