"""Why the winner won, or why the fitted tree does something else at this node."""

import math

import numpy as np

from treeshelf.class_choice import first_best
from treeshelf.explain.working.arithmetic import branch_names, figure, gain_name, shorten
from treeshelf.explain.working.node_rows import NodeRows, refusal
from treeshelf.explain.working.render import Block, Heading, Table
from treeshelf.explain.working.search import SearchResult
from treeshelf.kernels.multiway.constants import GUARD_MARGIN, LEAST_MINORITY, PRUNING_MARGIN
from treeshelf.kernels.multiway.error_bound import error_bound, normal_deviate
from treeshelf.splits.many_levels import held_out_agreement
from treeshelf.splits.multiway import FeatureSplit
from treeshelf.text.condition_text import sentence
from treeshelf.text.conditions import Condition, surrogate_conditions
from treeshelf.text.formatting import quoted
from treeshelf.text.single_leaf import settings_in_force
from treeshelf.tolerances import C45_SLACK

MAX_NAMES = 5  # in a list of features
_CUT_LATER = "Its subtree was cut off after fitting, as the prune functions do."


def reason_to_stop(rows: NodeRows) -> str | None:
    """Why the grower would not have searched this node at all, if so."""
    params = rows.params
    needed = max(params.min_samples_split, 2 * params.min_samples_leaf)
    if len(rows.target) == 0:
        return "No training row reaches it, so it predicts as its parent does."
    if (rows.target == rows.target[0]).all():
        return f"All its rows have the same {'class' if rows.data.n_classes else 'target'}."
    if len(rows.path) - 1 == params.max_depth:
        return f"It is at max_depth={params.max_depth}."
    if rows.algorithm == "c45" and rows.total < needed - C45_SLACK:
        return f"It holds {figure(rows.total)} cases, and a split needs {needed}."
    if rows.algorithm != "c45" and len(rows.target) < needed:
        return f"It holds {len(rows.target)} rows, and a split needs {needed}."
    if rows.algorithm != "cart":
        shares = np.bincount(rows.target, rows.weights) / rows.total
        is_other = rows.target != first_best(shares[None])[0]
        if rows.algorithm == "id3":
            minority = rows.shares[is_other].sum()
            least = LEAST_MINORITY - C45_SLACK
        else:
            minority = rows.weights[is_other].sum()
            least = C45_SLACK
        if minority < least:
            return f"Only {figure(minority)} of a row is outside its majority class."
    return None


def verdict(rows: NodeRows, result: SearchResult) -> str:
    winner = result.winner
    own = result.own
    words = _why_it_wins(rows, result, winner) if winner else _why_none_wins(rows, result)
    if own is None:
        return f"{words} {_why_a_leaf(rows, winner) if winner else 'So the node is a leaf.'}"
    if not result.agrees:
        score = f"whose {gain_name(rows)} on these rows is {figure(own.gain)}"
        return f"{words} But the tree tests {_test(rows, own)}, {score}. {_why_another(rows)}"
    threshold = rows.tree.threshold[rows.node]
    if rows.algorithm == "c45" and not math.isnan(threshold):
        value = rows.schema.columns[own.feature].describe(threshold)
        words += f" The threshold is the greatest training value not above the midpoint: {value}."
    return f"{words} This is the tree's test."


def _name(rows: NodeRows, best: FeatureSplit) -> str:
    return shorten(quoted(rows.schema.names[best.feature]))


def _names(rows: NodeRows, splits: list[FeatureSplit]) -> str:
    names = [_name(rows, best) for best in splits[:MAX_NAMES]]
    if len(splits) > MAX_NAMES:
        names.append(f"{len(splits) - MAX_NAMES} more")
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _test(rows: NodeRows, best: FeatureSplit) -> str:
    assert best.split is not None
    is_multiway = rows.algorithm != "cart" and math.isnan(best.split.threshold)
    return _name(rows, best) if is_multiway else branch_names(rows, best.split, 1)[0]


def _why_it_wins(rows: NodeRows, result: SearchResult, winner: FeatureSplit) -> str:
    test = _test(rows, winner)
    rivals = [best for best in result.splits if best.split and best.feature != winner.feature]
    if rows.algorithm == "c45":
        least_gain = result.average - GUARD_MARGIN
        least_ratio = winner.gain_ratio - C45_SLACK
        rivals = [rival for rival in rivals if rival.is_valid and rival.gain_ratio > least_ratio]
        barred = [rival for rival in rivals if rival.gain < least_gain]
        tied = [rival for rival in rivals if rival.gain >= least_gain]
        words = (
            f"The average gain is {figure(result.average)}. Of the tests that come within "
            f"{GUARD_MARGIN} of it or exceed it, {test} has the greatest gain "
            f"ratio, {figure(winner.gain_ratio)}."
        )
        if barred:
            words += f" Ruled out for too little gain, despite the ratio: {_names(rows, barred)}."
    else:
        tied = [rival for rival in rivals if rival.gain >= winner.gain - result.tolerance]
        words = f"The greatest {gain_name(rows)} is {figure(winner.gain)}, for {test}."
        if any(best.held_out_share is not None for best in result.splits):
            words += " A subset of many levels counts only what holds up on held-out rows."
    if tied:
        first = "column" if rows.params.max_features is None else "feature drawn"
        words += f" It ties with {_names(rows, tied)}. The first {first} wins a tie."
    return words


def _why_none_wins(rows: NodeRows, result: SearchResult) -> str:
    if rows.algorithm == "c45":
        allowed = [best for best in result.splits if best.is_valid]
    else:
        allowed = [best for best in result.splits if best.split]
    if not allowed:
        return "No feature offers a split that the rules allow."
    greatest = max(best.gain for best in allowed)
    if greatest <= result.tolerance:
        return "No split gains anything."
    if rows.algorithm == "id3":
        min_gain = rows.model.parameters["min_gain"]
        return f"The greatest gain, {figure(greatest)}, is under min_gain={min_gain}."
    if math.isinf(result.average):
        return "Only features with many levels offer a split, and C4.5 takes none of those alone."
    return "No test has both an average gain and a gain ratio above zero."


def _why_a_leaf(rows: NodeRows, winner: FeatureSplit) -> str:
    removed = winner.gain * rows.total / rows.table_weight
    if rows.model.parameters.get("criterion") == "error" and rows.params.criterion == "gini":
        removed = 0.0  # Gini only broke the tie
    if removed < rows.params.min_impurity_decrease:
        return (
            f"But times the node's share of the weight that is {figure(removed)}, under "
            f"min_impurity_decrease={rows.params.min_impurity_decrease}. So the node is a leaf."
        )
    if rows.algorithm == "c45" and rows.params.max_features is None:
        return _why_a_c45_leaf(rows)

    given = rows.model.parameters
    limits = ["max_leaf_nodes", "ccp_alpha", "prune", "cp", "confidence"]
    if rows.algorithm == "c45" or given.get("min_gain") or rows.params.min_impurity_decrease:
        limits.append("max_features")  # the features drawn may have fallen short
    if causes := settings_in_force(given, limits):
        return f"But the node is a leaf: its split was not kept under {' and '.join(causes)}."
    return f"But the node is a leaf, and none of the model's parameters makes it one. {_CUT_LATER}"


def _why_a_c45_leaf(rows: NodeRows) -> str:
    """Fit again, with pruning and without, to see which step made the node a leaf."""
    if rows.first_difference(rows.refitted()) is not None:
        return f"But the node is a leaf, which fit does not make it. {_CUT_LATER}"
    changed = rows.first_difference(rows.refitted(confidence=None))
    if changed is None:
        return "But its subtree made no fewer training errors than a leaf, so it was collapsed."
    if changed == rows.node:
        return "But error-based pruning replaced its subtree by a leaf."
    return f"But the node is a leaf. {_raised(rows, changed)}"


def _why_another(rows: NodeRows) -> str:
    if rows.params.max_features is not None:
        return (
            f"Under max_features the node had to try only {rows.params.max_features} of the "
            f"{len(rows.schema.columns)} features, drawn at random, and the tree does not record "
            "the draw. In a forest, cuts may be random, and columns of many levels have "
            "rules of their own."
        )
    if rows.algorithm == "c45" and rows.first_difference(rows.refitted()) is None:
        changed = rows.first_difference(rows.refitted(confidence=None))
        if changed is not None:
            return _raised(rows, changed)
    raise refusal(
        f"on this one node {rows.node} would get another test, so a column or one of the model's "
        "parameters has changed since the fit"
    )


def _raised(rows: NodeRows, changed: int) -> str:
    place = "this node" if changed == rows.node else f"node {changed}, above this one,"
    return (
        f"Pruning replaced the test that {place} grew with by the subtree of its heaviest child. "
        "That subtree was grown on the child's rows alone, and now receives the others too."
    )


def pruning_blocks(rows: NodeRows) -> list[Block]:
    """C4.5's bounds on the node's errors as a leaf, and as the subtree that it has."""
    confidence = rows.model.parameters.get("confidence")
    if confidence is None:
        return []
    tree = rows.tree
    z = normal_deviate(confidence)
    errors = tree.weight * (1 - tree.value.max(axis=1))
    choices = {"a leaf": [rows.node]}
    if tree.n_children[rows.node]:
        choices["its subtree"] = np.flatnonzero(rows.is_below & tree.is_leaf).tolist()
    table = [["as", "leaves", "training errors", "error bound"]]
    for name, leaves in choices.items():
        bound = sum(error_bound(tree.weight[t], errors[t], confidence, z) for t in leaves)
        table.append([name, str(len(leaves)), figure(errors[leaves].sum()), figure(bound)])
    words = (
        f"With confidence={confidence}, a subtree stays only if the sum of its leaves' bounds is "
        f"more than {PRUNING_MARGIN} under the bound of a single leaf."
    )
    return [Heading("Pruning"), words, Table(table)]


def surrogate_blocks(rows: NodeRows, own: FeatureSplit) -> list[Block]:
    """Each of the node's surrogates, with its agreement counted again."""
    if rows.params.max_surrogates is None or own.split is None:
        return []
    is_known = ~np.isnan(rows.column_under(own.split))
    values = rows.values[is_known]
    weights = rows.case_weights[is_known]
    branches = own.split.branches(values[:, own.feature])
    total = weights.sum()
    majority = np.bincount(branches, weights).max()

    table = [["to the first branch if", "agreeing", "agreement", "adjusted"]]
    for record, (first, second) in surrogate_conditions(rows.tree, rows.schema, rows.node):
        x = values[:, record["feature"]]
        agrees = np.where(branches == 0, _passes(first, x), _passes(second, x))
        agreeing = weights[agrees].sum()
        if rows.has_many_levels(record["feature"]):
            agreeing = held_out_agreement(x, branches, weights)
        adjusted = (agreeing - majority) / (total - majority)
        scores = [figure(agreeing), figure(agreeing / total), figure(adjusted)]
        table.append([shorten(sentence(first)), *scores])
    words = (
        f"The rows that have {_name(rows, own)} weigh {figure(total)}, and {figure(majority)} of "
        "that takes the heavier branch. A surrogate must send more than that the right way. A row "
        "with no usable surrogate takes the heavier branch."
    )
    return [Heading("Surrogates"), words, Table(table) if len(table) > 1 else "None is kept here."]


def _passes(condition: Condition, x: np.ndarray) -> np.ndarray:
    """Which values are known and meet the condition."""
    if condition.levels is not None:
        return np.isin(x, list(condition.levels))
    return (condition.low.threshold < x) & (x <= condition.high.threshold)
