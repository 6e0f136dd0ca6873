"""Pack fitted trees into `steps`.

This is NumPy rather than a kernel, so a model that has just been loaded, however large, can
predict a few rows without waiting for the compiler.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from treeshelf.kernels.predict.keys import ordered
from treeshelf.kernels.predict.masks import add_masks
from treeshelf.kernels.predict.steps import (
    AT_LEAF,
    DETAIL,
    FLAG_BITS,
    LOOK_UP,
    LOOK_UP_MISSING,
    MAX_FEATURES,
    MISSING_RIGHT,
    MIXED,
    STEP,
    PackedTrees,
    join_arrays,
)
from treeshelf.tree import SHARED, Tree

NODES_AT_A_TIME = 2**14  # small trees are packed together, to share NumPy's cost for each call


def pack(trees: Sequence[Tree]) -> PackedTrees:
    """Pack trees that agree on which features are categories, as those of one model do."""
    n_levels = _count_levels(trees)
    roots, all_steps, mixtures = [], [], []
    n_steps = n_mixed = 0
    needs_details = False
    for batch in _batches(trees):
        joined, starts = _join(batch)
        steps, mixed = _pack_nodes(joined, n_levels, n_steps, n_mixed)
        needs_details |= bool((steps["test"] & (LOOK_UP | LOOK_UP_MISSING)).any())
        roots.append(n_steps + starts)
        all_steps.append(steps)
        mixtures.append(mixed)
        n_steps += len(steps)
        n_mixed += len(mixed)

    starts = np.concatenate(roots)
    detailed = trees if needs_details else ()
    return PackedTrees(
        roots=starts,
        ends=np.append(starts[1:], n_steps),
        mean_depths=np.array([_mean_depth(tree) for tree in trees], np.int64),
        steps=join_arrays(all_steps),
        n_levels=n_levels,
        mixtures=np.concatenate(mixtures),
        details=_details(trees, starts, n_steps) if needs_details else np.empty(0, DETAIL),
        levels=join_arrays([trees[0].levels[:0], *(tree.levels for tree in detailed)]),
        surrogates=join_arrays([trees[0].surrogates[:0], *(t.surrogates for t in detailed)]),
    )


def _count_levels(trees: Sequence[Tree]) -> np.ndarray:
    """`PackedTrees.n_levels`, as far as the last feature that is tested."""
    listed = [tree.levels for tree in trees if len(tree.levels)]
    tested = [tree.feature for tree in trees] + [records["feature"] for records in listed]
    n_features = 1 + max(int(features.max()) for features in tested)
    if n_features > MAX_FEATURES:
        raise ValueError(f"A model may test only the first {MAX_FEATURES:,} columns of a table.")
    n_levels = np.zeros(n_features, np.int64)
    for records in listed:
        np.maximum.at(n_levels, records["feature"], records["level"].astype(np.int64) + 1)
    return n_levels


def _mean_depth(tree: Tree) -> int:
    """A row is counted in `n_rows` once at the root, and once more for each step that it takes."""
    depth = int(tree.n_rows.sum(dtype=np.int64)) // max(int(tree.n_rows[0]), 1) - 1
    return min(depth, tree.n_nodes)


def _batches(trees: Sequence[Tree]) -> Iterator[Sequence[Tree]]:
    size = max(NODES_AT_A_TIME // max(tree.n_nodes for tree in trees), 1)
    return (trees[start : start + size] for start in range(0, len(trees), size))


def _join(trees: Sequence[Tree]) -> tuple[Tree, np.ndarray]:
    """The trees' arrays end to end, with the nodes renumbered; and where each tree starts."""
    if len(trees) == 1:
        return trees[0], np.zeros(1, np.int64)
    joined = Tree(*map(join_arrays, zip(*trees, strict=True)))
    sizes = [tree.n_nodes for tree in trees]
    starts = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
    joined.first_child[:] += np.repeat(starts, sizes)
    joined.levels["node"] += np.repeat(starts, [len(tree.levels) for tree in trees])
    joined.surrogates["node"] += np.repeat(starts, [len(tree.surrogates) for tree in trees])
    return joined, starts


def _pack_nodes(
    tree: Tree, n_levels: np.ndarray, offset: int, n_mixed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The steps, numbered from `offset`, and the class shares of the mixed leaves."""
    is_leaf = tree.is_leaf
    on_levels = np.isnan(tree.threshold) & ~is_leaf
    is_plain = (tree.n_children == 2) & (tree.missing_branch != SHARED)
    is_plain[tree.surrogates["node"]] = False
    missing_right = is_plain & (tree.missing_branch == 1)

    flags = (tree.feature.astype(np.int64) + 1) << FLAG_BITS | missing_right * MISSING_RIGHT
    needs_details = np.flatnonzero(~is_plain & ~is_leaf)
    flags[needs_details] |= np.where(on_levels[needs_details], LOOK_UP, LOOK_UP_MISSING)
    number = ordered(tree.threshold.view(np.int64)) - (flags & MISSING_RIGHT)
    child = tree.first_child.astype(np.int64)

    leaves = np.flatnonzero(is_leaf)
    outputs = tree.value.take(leaves, axis=0)
    number[leaves], is_mixed = _leaf_numbers(outputs, n_mixed)
    flags[leaves] = AT_LEAF | is_mixed * MIXED
    child[leaves] = leaves

    steps = np.empty(tree.n_nodes, STEP)
    steps["number"] = number
    steps["test"] = flags
    steps["child"] = child + offset
    if (has_mask := on_levels & is_plain).any():
        steps = add_masks(steps, tree, has_mask, n_levels, offset)
    return steps, outputs[is_mixed]


def _leaf_numbers(outputs: np.ndarray, n_mixed: int) -> tuple[np.ndarray, np.ndarray]:
    """The `number` of each leaf's step, and which leaves hold more than one class."""
    if outputs.shape[1] == 1:
        return outputs[:, 0].view(np.int64), np.zeros(len(outputs), bool)
    leaves, classes = outputs.nonzero()
    is_mixed = np.bincount(leaves, minlength=len(outputs)) > 1
    numbers = np.zeros(len(outputs), np.int64)
    numbers[leaves] = classes
    numbers[is_mixed] = n_mixed + np.arange(is_mixed.sum())
    return numbers, is_mixed


def _details(trees: Sequence[Tree], roots: np.ndarray, n_steps: int) -> np.ndarray:
    details = np.zeros(n_steps + 1, DETAIL)
    for tree, root in zip(trees, roots, strict=True):
        own = details[root : root + tree.n_nodes]
        own["missing_branch"] = tree.missing_branch
        own["n_children"] = tree.n_children
        if (tree.missing_branch == SHARED).any():
            own["share"][1:] = tree.weight[1:] / tree.weight[tree.parents()[1:]]
        # Each node's count goes one place on, so that running sums give the starts.
        after = details[root + 1 : root + 1 + tree.n_nodes]
        after["level_start"] = np.bincount(tree.levels["node"], minlength=tree.n_nodes)
        after["surrogate_start"] = np.bincount(tree.surrogates["node"], minlength=tree.n_nodes)
    details["level_start"] = details["level_start"].cumsum()
    details["surrogate_start"] = details["surrogate_start"].cumsum()
    return details
