"""Traverse a multiway tree depth first, with each node's rows in hand.

Growing and pruning both work this way. A row that lacks the tested value is *shared*: it
belongs to every branch. It is never copied, so one list of rows and one weight for each row
serve the whole tree, however many values are missing.

Partitioning a node's rows puts them in order of branch, with the shared rows last, and pushes
a *visit* for each branch on a stack. The last branch comes off the stack first, and its rows
are already next to the shared ones. Entering it scales the shared rows' weights by its share.
Leaving undoes that, and moves them to its front, where they are next to the branch before.

A leaf needs only its class weights: those of its own rows, plus its share of the shared rows'
totals. So a branch is summarised as soon as it is stacked, and one that is to be a leaf is
skipped. However many leaves a node has, its shared rows are then read only once.

Only branches that receive a row have a node here. `assemble` adds the empty ones.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.rng import mix
from treeshelf.kernels.split.node import load_keys
from treeshelf.kernels.split.sorting import sort_packed
from treeshelf.kernels.split.workspace import MISSING, POSITION, SplitWorkspace

BY_LEVEL = -1  # the `cut` of a node with a branch for each level
NEW, TO_SKIP, TO_ENTER, ENTERED = range(4)  # the first stages of a visit
NO_NODE = -1  # the `node_id` of a visit to a branch that has no node yet
MIN_WEIGHT = 1e-305  # a shared row's weight never rounds to nothing
STEPS_BETWEEN_PAUSES = 10_000_000

MULTIWAY_NODE = record_type(
    weight=np.float64,
    errors=np.float64,  # of its subtree: counted while growing, and bounded while pruning
    threshold=np.float64,
    margin=np.float64,
    feature=np.int32,
    cut=np.int32,
    level=np.int32,  # that leads here from its parent; 0 or 1 after a cut
    first_child=np.int32,
    n_children=np.int32,
    n_rows=np.int32,
    first_listed=np.int32,  # its part of `MultiwayBuilder.listed_levels`
    n_listed=np.int32,
    tests_missing=np.bool_,  # some test in its subtree is on a column with missing values
)
VISIT = record_type(
    share=np.float64,  # of each shared row's weight
    node_id=np.int32,
    start=np.int32,  # its rows are rows[start:stop]
    stop=np.int32,
    n_shared=np.int32,
    feature=np.int32,  # which the shared rows lack
    level=np.int32,
    depth=np.int32,
    stage=np.int32,
)
COUNTS = record_type(
    n_visits=np.int64,
    n_nodes=np.int64,
    n_listed=np.int64,
    max_branches=np.int64,  # that one node can have
)


class MultiwayBuilder(NamedTuple):
    counts: Record  # how much of each array is in use
    stack: np.ndarray  # VISIT records
    rows: np.ndarray
    weights: np.ndarray  # by row, as they are at the node in hand
    target: np.ndarray
    has_missing: np.ndarray  # by feature
    nodes: np.ndarray  # MULTIWAY_NODE records
    class_weights: np.ndarray  # by node
    shared_weights: np.ndarray  # by class: of the shared rows at the latest partition
    listed_levels: np.ndarray  # for cuts along a random order: twice a level, plus its branch


@inlined
def has_room(builder: MultiwayBuilder) -> bool:
    free_nodes = len(builder.nodes) - builder.counts.n_nodes
    free_levels = len(builder.listed_levels) - builder.counts.n_listed
    return min(free_nodes, free_levels) >= builder.counts.max_branches


@inlined
def top_visit(builder: MultiwayBuilder) -> Record:
    return builder.stack[unsigned(builder.counts.n_visits - 1)]


@inlined
def push_visit(builder: MultiwayBuilder, node_id: int, start: int, stop: int) -> Record:
    visit = builder.stack[unsigned(builder.counts.n_visits)]
    builder.counts.n_visits += 1
    visit.node_id = node_id
    visit.start = start
    visit.stop = stop
    visit.stage = NEW
    visit.n_shared = 0
    visit.depth = 0
    return visit


@inlined
def enter(builder: MultiwayBuilder, visit: Record) -> None:
    """Give the visit its share of the shared rows' weights."""
    for i in range(visit.stop - visit.n_shared, visit.stop):
        row = builder.rows[unsigned(i)]
        builder.weights[row] = max(builder.weights[row] * visit.share, MIN_WEIGHT)


@routine
def leave(builder: MultiwayBuilder, ranks: np.ndarray, shared: np.ndarray) -> None:
    """End the visit on top of the stack. `shared` is scratch space."""
    builder.counts.n_visits -= 1
    visit = builder.stack[unsigned(builder.counts.n_visits)]
    if visit.n_shared == 0:
        return
    first_own = i64(visit.stop)
    n_shared = 0
    for i in range(visit.stop - 1, visit.start - 1, -1):
        row = builder.rows[unsigned(i)]
        is_shared = i64(ranks[unsigned(visit.feature), row] == MISSING)
        # Writing to both lists, and moving on in only one, is faster than an `if`.
        builder.rows[unsigned(first_own - 1)] = row
        shared[unsigned(n_shared)] = row
        first_own -= 1 - is_shared
        n_shared += is_shared
    for i in range(n_shared):
        builder.rows[unsigned(first_own - 1 - i)] = shared[i]
        builder.weights[unsigned(shared[i])] /= visit.share


@inlined
def skip(builder: MultiwayBuilder) -> None:
    """End the visit on top of the stack without entering it."""
    builder.counts.n_visits -= 1
    visit = builder.stack[unsigned(builder.counts.n_visits)]
    n_own = i64(visit.stop) - visit.start - visit.n_shared
    move_to_front(builder.rows, i64(visit.start), n_own, i64(visit.n_shared))


@inlined
def move_to_front(rows: np.ndarray, start: int, n_before: int, n_moved: int) -> None:
    """Make the `n_moved` rows that follow `n_before` others come first, in any order."""
    for i in range(min(n_before, n_moved)):
        front = unsigned(start + i)
        back = unsigned(start + n_before + n_moved - 1 - i)
        rows[front], rows[back] = rows[back], rows[front]


@routine
def add_class_weights(
    builder: MultiwayBuilder, visit: Record, class_weights: np.ndarray
) -> tuple[float, float]:
    """Add a NEW visit's rows to `class_weights`. Return the total and the errors of a leaf."""
    _add_rows(builder, i64(visit.start), i64(visit.stop) - visit.n_shared, class_weights)
    if visit.n_shared:
        for k in range(len(class_weights)):
            class_weights[k] += visit.share * builder.shared_weights[k]
    return weight_and_errors(class_weights)


@inlined
def _add_rows(builder: MultiwayBuilder, start: int, stop: int, class_weights: np.ndarray) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        row = builder.rows[i]
        class_weights[unsigned(i64(builder.target[row]))] += builder.weights[row]


@inlined
def weight_and_errors(class_weights: np.ndarray) -> tuple[float, float]:
    total = 0.0
    majority = 0.0
    for k in range(len(class_weights)):
        total += class_weights[k]
        majority = max(majority, class_weights[k])
    return total, total - majority


@inlined
def summarise_node(builder: MultiwayBuilder, visit: Record) -> float:
    """Record what a NEW visit's node holds, and return the errors it would make as a leaf."""
    node = builder.nodes[unsigned(visit.node_id)]
    class_weights = builder.class_weights[unsigned(visit.node_id)]
    for k in range(len(class_weights)):
        class_weights[k] = 0.0
    node.weight, errors = add_class_weights(builder, visit, class_weights)
    node.n_rows = visit.stop - visit.start
    return errors


@inlined
def children_errors(builder: MultiwayBuilder, node: Record) -> float:
    errors = 0.0
    for child in range(node.first_child, node.first_child + node.n_children):
        errors += builder.nodes[unsigned(child)].errors
    return errors


@inlined
def ordered_key(order_seed: int, key: int) -> int:
    """The key in a random order of the levels, or as it is if `order_seed` is 0."""
    return mix(order_seed, key) >> 23 if order_seed and key != MISSING else key


@routine
def load_ordered_keys(
    work: SplitWorkspace, ranks: np.ndarray, feature: int, rows: np.ndarray, order_seed: int
) -> None:
    """Load the rows' keys, in a random order of the levels unless `order_seed` is 0."""
    load_keys(work, ranks, feature, rows)
    if order_seed:
        for i in range(len(rows)):
            work.keys[i] = ordered_key(order_seed, i64(work.keys[i]))


@routine
def partition_rows(
    builder: MultiwayBuilder, work: SplitWorkspace, visit: Record, node: Record
) -> int:
    """Order the visit's rows by their loaded keys, stack its branches, and return their number."""
    rows = builder.rows[visit.start : visit.stop]
    packed = work.packed_keys
    n_known = _sort_by_branch(work, rows, i64(node.cut))

    first_visit = builder.counts.n_visits
    stop = 0
    known_weight = 0.0
    while stop < n_known:
        level = packed[unsigned(stop)] >> 32
        start = stop
        weight = 0.0
        while stop < n_known and packed[unsigned(stop)] >> 32 == level:
            weight += builder.weights[rows[unsigned(stop)]]
            stop += 1
        child = push_visit(builder, i64(NO_NODE), visit.start + start, visit.start + stop)
        child.level = level
        child.share = weight  # divided below, once the total is known
        known_weight += weight

    for i in range(first_visit, builder.counts.n_visits):
        child = builder.stack[unsigned(i)]
        child.share = max(child.share / known_weight, MIN_WEIGHT)
        child.n_shared = len(rows) - n_known
        child.stop += child.n_shared
        child.feature = node.feature
        child.depth = visit.depth + 1
    for k in range(len(builder.shared_weights)):
        builder.shared_weights[k] = 0.0
    _add_rows(builder, visit.start + n_known, i64(visit.stop), builder.shared_weights)
    return builder.counts.n_visits - first_visit


@inlined
def _sort_by_branch(work: SplitWorkspace, rows: np.ndarray, cut: int) -> int:
    """Put the shared rows last. Pack the others with their branches, and return their number."""
    packed = work.packed_keys
    shared = work.sort_buffer  # free until the sort
    n_known = 0
    for i in range(len(rows)):
        key = i64(work.keys[i])
        branch = key if cut == BY_LEVEL else i64(key > cut)
        packed[unsigned(n_known)] = branch << 32 | i64(rows[i])
        shared[unsigned(i - n_known)] = rows[i]
        n_known += i64(key != MISSING)
    for i in range(len(rows) - n_known):
        rows[unsigned(n_known + i)] = shared[i]
    sort_packed(packed, work.sort_buffer, n_known)
    for i in range(n_known):
        rows[i] = packed[i] & POSITION
    return n_known


@routine
def add_children(builder: MultiwayBuilder, node: Record, n_branches: int) -> None:
    """Make a child for each visit just stacked: a copy of the node that it names, or a leaf."""
    counts = builder.counts
    node.first_child = counts.n_nodes
    node.n_children = n_branches
    for i in range(counts.n_visits - n_branches, counts.n_visits):
        visit = builder.stack[unsigned(i)]
        child_id = unsigned(counts.n_nodes)
        counts.n_nodes += 1
        if visit.node_id == NO_NODE:
            builder.nodes[child_id].level = visit.level
            builder.nodes[child_id].n_children = 0
        else:
            builder.nodes[child_id] = builder.nodes[unsigned(visit.node_id)]
        visit.node_id = child_id
