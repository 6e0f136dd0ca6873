"""Put a node's rows in order of a feature, by filtering an ancestor's list instead of sorting.

A shared row reaches many nodes, and would be sorted again at each. So every feature has a stack
of sorted lists, which belong to nodes on the path from the root. They leave out the rows that
lack the feature. A node's list is kept only if it is under half as long as the one before, so a
whole stack has fewer than two entries for each row of the table.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.multiway.builder import MultiwayBuilder, ordered_key, top_visit
from treeshelf.kernels.split.sorting import sort_packed
from treeshelf.kernels.split.workspace import MISSING, POSITION, SplitWorkspace

ABSENT = -1  # the position of a row that is not at the node
FILTERS_WORTH_A_SORT = 8  # sorting a row takes as long as filtering about this many

SORTED_LIST = record_type(
    start=np.int64,  # it is entries[feature, start:stop]
    stop=np.int64,
    node_id=np.int32,
    height=np.int32,  # of the builder's stack, when that node's visit was on top
)


class SortedLists(NamedTuple):
    positions: np.ndarray  # by row: where it is among the rows of the node in hand
    entries: np.ndarray  # by feature: its lists end to end, each key packed with its row
    stacks: np.ndarray  # by feature: SORTED_LIST records
    n_lists: np.ndarray  # by feature


def new_sorted_lists(n_features: int, n_rows: int) -> SortedLists:
    return SortedLists(
        positions=np.full(n_rows, ABSENT, np.int32),
        entries=np.empty((n_features, 2 * n_rows), np.int64),
        stacks=np.empty((n_features, n_rows.bit_length() + 1), SORTED_LIST),
        n_lists=np.zeros(n_features, np.int64),
    )


@inlined
def mark_rows(lists: SortedLists, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        lists.positions[rows[i]] = i


@inlined
def unmark_rows(lists: SortedLists, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        lists.positions[rows[i]] = ABSENT


@inlined
def pack_in_order(
    builder: MultiwayBuilder,
    work: SplitWorkspace,
    lists: SortedLists,
    column: np.ndarray,
    feature: int,
    order_seed: int,
) -> int:
    """Fill `work.packed_keys` from the marked rows that have the feature. Return their number."""
    visit = top_visit(builder)
    rows = builder.rows[visit.start : visit.stop]
    entries = lists.entries[unsigned(feature)]
    stack = lists.stacks[unsigned(feature)]
    n_lists = lists.n_lists[unsigned(feature)]
    while n_lists and not _is_on_path(builder, stack[n_lists - 1]):
        n_lists -= 1
    start = stack[n_lists - 1].start if n_lists else 0
    stop = stack[n_lists - 1].stop if n_lists else 0

    if n_lists and stop - start <= FILTERS_WORTH_A_SORT * len(rows):
        n_known = _filter(work, lists, entries[start:stop])
    else:
        n_known = _sort(work, column, rows, order_seed)

    if n_lists == 0 or 2 * n_known < stop - start:
        for i in range(n_known):
            packed = work.packed_keys[i]
            entries[unsigned(stop + i)] = packed & ~POSITION | i64(rows[packed & POSITION])
        kept = stack[n_lists]
        kept.start = stop
        kept.stop = stop + n_known
        kept.node_id = visit.node_id
        kept.height = builder.counts.n_visits
        n_lists += 1
    lists.n_lists[unsigned(feature)] = n_lists
    return n_known


@inlined
def _is_on_path(builder: MultiwayBuilder, kept: Record) -> bool:
    """Whether the visit that made this list is still going on."""
    if kept.height > builder.counts.n_visits:
        return False
    return builder.stack[unsigned(kept.height - 1)].node_id == kept.node_id


@inlined
def _filter(work: SplitWorkspace, lists: SortedLists, entries: np.ndarray) -> int:
    n_known = 0
    for i in range(len(entries)):
        position = i64(lists.positions[entries[i] & POSITION])
        work.packed_keys[unsigned(n_known)] = entries[i] & ~POSITION | position
        n_known += i64(position != ABSENT)
    return n_known


@inlined
def _sort(work: SplitWorkspace, column: np.ndarray, rows: np.ndarray, order_seed: int) -> int:
    n_known = 0
    for i in range(len(rows)):
        key = ordered_key(order_seed, i64(column[rows[i]]))
        work.packed_keys[unsigned(n_known)] = key << 32 | i
        n_known += i64(key != MISSING)
    sort_packed(work.packed_keys, work.sort_buffer, n_known)
    return n_known
