"""C4.5's error-based pruning, with subtree raising (chapter 8).

A visit to a node passes through three stages.

1. The rows that now reach the node are sent down its branches, and its children are pruned.
2. All those rows are sent down its heaviest child's subtree, to estimate the errors if that
   were raised in its place. This is a *dry run*: its visits change no node.
3. The best of the leaf, the subtree and the raised child is kept. If the child is raised, the
   visit starts again.
"""

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import as_pointers, inlined, nonallocating_kernel, routine
from treeshelf.kernels.multiway.builder import (
    ENTERED,
    NEW,
    NO_NODE,
    STEPS_BETWEEN_PAUSES,
    TO_ENTER,
    TO_SKIP,
    MultiwayBuilder,
    add_children,
    add_class_weights,
    children_errors,
    enter,
    has_room,
    leave,
    load_ordered_keys,
    move_to_front,
    partition_rows,
    push_visit,
    skip,
    summarise_node,
    top_visit,
)
from treeshelf.kernels.multiway.constants import PRUNING_MARGIN
from treeshelf.kernels.multiway.error_bound import error_bound
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.workspace import SplitWorkspace
from treeshelf.tolerances import C45_SLACK

CHILDREN_PRUNED, RAISING_ESTIMATED, DONE = range(ENTERED, ENTERED + 3)

PRUNING = record_type(
    confidence=np.float64,
    z=np.float64,
    subtree_raising=np.bool_,
    is_dry_run=np.bool_,
    only_new_rows=np.bool_,  # the dry run adds rows to the leaves, rather than refilling them
    raised_errors=np.float64,
    heaviest_child=np.int64,
)

_error_bound = routine(error_bound)


@nonallocating_kernel
def prune_branches(
    columns: Columns, workspace: SplitWorkspace, pruning: Record, builder: MultiwayBuilder
) -> bool:
    """Prune for a while, and return whether the tree is finished."""
    work = as_pointers(workspace)
    leaf_class_weights = workspace.running[: builder.class_weights.shape[1]]
    steps = 0
    while builder.counts.n_visits and steps < 2 * STEPS_BETWEEN_PAUSES and has_room(builder):
        visit = top_visit(builder)
        if visit.stage == NEW:
            _summarise(pruning, builder, visit, leaf_class_weights)
        elif visit.stage == TO_SKIP:
            skip(builder)
        elif visit.stage == TO_ENTER:
            steps += i64(visit.stop) - visit.start + 16
            enter(builder, visit)
            _send_rows_down(columns, work, pruning, builder, visit, leaf_class_weights)
        elif visit.stage == CHILDREN_PRUNED:
            _start_dry_run(pruning, builder, visit)
        elif visit.stage == RAISING_ESTIMATED:
            _keep_best(pruning, builder, visit)
        else:
            leave(builder, columns.ranks, work.sort_buffer)
    return builder.counts.n_visits == 0


@routine
def _summarise(
    pruning: Record, builder: MultiwayBuilder, visit: Record, leaf_class_weights: np.ndarray
) -> None:
    """Bound the errors of a NEW visit's node as a leaf. If it is one, it need not be entered."""
    node = builder.nodes[unsigned(max(visit.node_id, 0))]  # unused if there is NO_NODE
    is_leaf = visit.node_id == NO_NODE or node.n_children == 0
    visit.stage = TO_SKIP if is_leaf else TO_ENTER
    if not pruning.is_dry_run:
        errors = summarise_node(builder, visit)
        node.errors = _error_bound(node.weight, errors, pruning.confidence, pruning.z)
        node.tests_missing = False
    elif is_leaf:
        _add_raised_errors(pruning, builder, visit, leaf_class_weights)


@inlined
def _send_rows_down(
    columns: Columns,
    work: SplitWorkspace,
    pruning: Record,
    builder: MultiwayBuilder,
    visit: Record,
    leaf_class_weights: np.ndarray,
) -> None:
    """Stack a visit for each of the node's branches that gets a row."""
    node = builder.nodes[unsigned(visit.node_id)]
    visit.stage = DONE if pruning.is_dry_run else CHILDREN_PRUNED
    feature = i64(node.feature)
    load_ordered_keys(work, columns.ranks, feature, builder.rows[visit.start : visit.stop], i64(0))
    n_branches = partition_rows(builder, work, visit, node)
    child = i64(node.first_child)
    last_child = child + node.n_children - 1
    for i in range(builder.counts.n_visits - n_branches, builder.counts.n_visits):
        branch = builder.stack[unsigned(i)]  # branches and children are both in order of level
        while child < last_child and builder.nodes[unsigned(child)].level < branch.level:
            child += 1
        if builder.nodes[unsigned(child)].level == branch.level:
            branch.node_id = child
    if not pruning.is_dry_run and n_branches != node.n_children:  # an empty branch has filled
        add_children(builder, node, n_branches)
    for i in range(builder.counts.n_visits - n_branches, builder.counts.n_visits):
        _summarise(pruning, builder, builder.stack[unsigned(i)], leaf_class_weights)


@inlined
def _add_raised_errors(
    pruning: Record, builder: MultiwayBuilder, visit: Record, class_weights: np.ndarray
) -> None:
    """Count a leaf that the dry run has reached."""
    keeps_old_rows = pruning.only_new_rows and visit.node_id != NO_NODE
    for k in range(len(class_weights)):
        class_weights[k] = builder.class_weights[visit.node_id, k] if keeps_old_rows else 0.0
    weight, errors = add_class_weights(builder, visit, class_weights)
    pruning.raised_errors += _error_bound(weight, errors, pruning.confidence, pruning.z)
    if keeps_old_rows:
        pruning.raised_errors -= builder.nodes[unsigned(visit.node_id)].errors


@inlined
def _start_dry_run(pruning: Record, builder: MultiwayBuilder, visit: Record) -> None:
    node = builder.nodes[unsigned(visit.node_id)]
    node.tests_missing = builder.has_missing[node.feature]
    max_weight = 0.0
    n_rows_passed = 0
    n_rows_before = 0  # the heaviest child's own
    for child_id in range(node.first_child, node.first_child + node.n_children):
        child = builder.nodes[unsigned(child_id)]
        if child.weight > max_weight - C45_SLACK:
            pruning.heaviest_child = child_id
            max_weight = child.weight
            n_rows_before = n_rows_passed
        node.tests_missing |= child.tests_missing
        n_rows_passed += i64(child.n_rows)
    heaviest = builder.nodes[unsigned(pruning.heaviest_child)]
    visit.stage = RAISING_ESTIMATED
    if not pruning.subtree_raising or heaviest.n_children == 0:
        pruning.raised_errors = np.inf
        return

    pruning.is_dry_run = True
    pruning.raised_errors = 0.0
    start = i64(visit.start)
    # Where no row is shared, the child's own rows would go where they went before.
    # So move them to the front, and send only the others.
    pruning.only_new_rows = not node.tests_missing
    if pruning.only_new_rows:
        move_to_front(builder.rows, start, n_rows_before, i64(heaviest.n_rows))
        pruning.raised_errors = heaviest.errors
        start += heaviest.n_rows
    push_visit(builder, pruning.heaviest_child, start, i64(visit.stop))


@inlined
def _keep_best(pruning: Record, builder: MultiwayBuilder, visit: Record) -> None:
    node = builder.nodes[unsigned(visit.node_id)]
    as_leaf = node.errors
    as_subtree = children_errors(builder, node)
    as_raised = pruning.raised_errors
    margin = PRUNING_MARGIN + C45_SLACK
    pruning.is_dry_run = False
    visit.stage = DONE
    if as_leaf < min(as_subtree, as_raised) + margin:
        node.n_children = 0
        node.tests_missing = False
    elif as_raised < as_subtree + margin:
        level = node.level
        builder.nodes[unsigned(visit.node_id)] = builder.nodes[unsigned(pruning.heaviest_child)]
        node.level = level
        push_visit(builder, i64(visit.node_id), i64(visit.start), i64(visit.stop))
    else:
        node.errors = as_subtree
