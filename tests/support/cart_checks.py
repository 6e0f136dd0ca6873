"""Check a CART tree against the plain search, or against another tree."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from treeshelf.routing import node_shares
from treeshelf.splits.candidates import best_split

SUMMED_FIELDS = ("weight", "impurity", "value")


def rows_at_nodes(tree, table):
    return (node_shares(tree, table[0]).toarray() > 0).T & (table[4] > 0)


def decrease_at(tree, node):
    cost = tree.weight * tree.impurity
    return cost[node] - cost[tree.children(node)].sum()


def check_against_plain_search(table, tree, max_depth, **rules):
    values, n_levels, target, n_classes, weights = table
    for node, (rows, depth) in enumerate(
        zip(rows_at_nodes(tree, table), tree.depths(), strict=True)
    ):
        here = values[rows], target[rows], weights[rows], n_levels
        outputs = np.eye(n_classes)[target[rows]] if n_classes else target[rows, None]
        assert tree.n_rows[node] == rows.sum()
        assert_allclose(tree.weight[node], weights[rows].sum())
        assert_allclose(tree.value[node], np.average(outputs, 0, weights[rows]), atol=1e-12)
        if depth == max_depth:
            continue
        best = best_split(*here, n_classes=n_classes or None, **rules)
        assert tree.is_leaf[node] == (best is None)
        if best is None:
            continue
        assert tree.feature[node] == best.feature
        assert_array_equal(tree.threshold[node], best.threshold)
        if rules.get("missing") != "known":
            assert_allclose(decrease_at(tree, node), best.decrease, atol=1e-9 * tree.weight[node])
            assert n_levels[best.feature] or tree.missing_branch[node] == best.missing_branch


def assert_same_bytes(tree, expected):
    for name, part, expected_part in zip(tree._fields, tree, expected, strict=True):
        assert part.tobytes() == expected_part.tobytes(), name


def assert_same_but_for_rounding(tree, expected):
    """The same splits exactly. Sums may have been added in another order."""
    for name, part, expected_part in zip(tree._fields, tree, expected, strict=True):
        if name in SUMMED_FIELDS:
            assert_allclose(part, expected_part, rtol=1e-12, atol=1e-13, err_msg=name)
        else:
            assert_array_equal(part, expected_part, err_msg=name)
