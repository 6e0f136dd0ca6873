"""The queues of tiny nodes, under splits chosen to fill them."""

import numpy as np
import pytest

from tests.support.cart_tables import new_grower
from treeshelf.kernels import jit
from treeshelf.kernels.cart import grow as grow_module
from treeshelf.kernels.cart.builder import BINARY_NODE
from treeshelf.kernels.cart.tiny import split as split_module
from treeshelf.kernels.cart.tiny.queues import NO_QUEUE, enqueue, next_queue, take_nodes
from treeshelf.kernels.cart.tiny.workspace import (
    MAX_TINY_ROWS,
    MOST_ROWS,
    QUEUE_LENGTH,
    new_tiny_nodes,
)
from treeshelf.kernels.lanes import LANES


def split_all(sizes, choose_left):
    """Queue nodes of these sizes, and split them to single rows. Return the longest queue."""
    tiny = new_tiny_nodes(n_features=1)
    nodes = np.zeros(2 * sum(sizes), BINARY_NODE).view(np.recarray)
    queued = []
    taken = []
    lengths = []

    def add(n_rows):
        node_id = len(queued)
        nodes.n_rows[node_id] = n_rows
        enqueue(tiny, node_id, n_rows)
        queued.append(node_id)
        lengths.append(tiny.n_queued.max())

    def split_queued(must_empty):
        while (queue := next_queue(tiny, must_empty)) != NO_QUEUE:
            n_taken = take_nodes(tiny, queue, nodes)
            assert n_taken == LANES or must_empty
            taken.extend(tiny.node_id[:n_taken].tolist())
            for n_rows in tiny.n_rows[:n_taken].tolist():
                if n_rows > 1:
                    n_left = choose_left(n_rows)
                    add(n_left)
                    add(n_rows - n_left)

    for n_rows in sizes:
        add(n_rows)
        split_queued(must_empty=False)
    split_queued(must_empty=True)
    assert sorted(taken) == queued
    return max(lengths)


@pytest.mark.parametrize("n_rows", range(1, MAX_TINY_ROWS + 1))
def test_a_node_joins_the_first_queue_that_is_large_enough(n_rows):
    tiny = new_tiny_nodes(n_features=1)
    enqueue(tiny, 5, n_rows)
    expected = min(queue for queue, most in enumerate(MOST_ROWS) if n_rows <= most)
    assert np.flatnonzero(tiny.n_queued).tolist() == [expected]


@pytest.mark.parametrize("half", range(1, MAX_TINY_ROWS // 2 + 1))
def test_an_almost_full_queue_has_room_for_the_children_of_eight_nodes(half):
    sizes = [half] * (LANES - 1) + [2 * half] * LANES
    longest = split_all(sizes, lambda n_rows: n_rows // 2)
    assert longest == 3 * LANES - 1
    assert longest <= QUEUE_LENGTH


@pytest.mark.parametrize("rule", ["halves", "one row", "random"])
def test_each_node_is_taken_once_and_no_queue_overflows(rule):
    rng = np.random.default_rng(0)
    choose_left = {
        "halves": lambda n_rows: n_rows // 2,
        "one row": lambda n_rows: 1,
        "random": lambda n_rows: rng.integers(1, n_rows),
    }[rule]
    sizes = rng.integers(1, MAX_TINY_ROWS + 1, 100).tolist()
    assert split_all(sizes, choose_left) <= QUEUE_LENGTH


@pytest.mark.parametrize("n_rows", [16 * MAX_TINY_ROWS, 250])
def test_no_queue_overflows_while_a_balanced_tree_grows(monkeypatch, n_rows):
    lengths = []

    def watched_enqueue(tiny, *node):
        enqueue(tiny, *node)
        lengths.append(tiny.n_queued.max())

    monkeypatch.setattr(jit, "mode", "never")  # or the kernels could not be watched
    monkeypatch.setattr(grow_module, "enqueue", watched_enqueue)
    monkeypatch.setattr(split_module, "enqueue", watched_enqueue)
    x = np.arange(float(n_rows))
    weights = np.ones(n_rows)
    grower = new_grower((x[:, None], np.zeros(1, int), x, 0, weights))
    assert grower.grow(weights).n_leaves == n_rows
    assert 2 * LANES <= max(lengths) <= QUEUE_LENGTH
    assert not grower.tiny.n_queued.any()
