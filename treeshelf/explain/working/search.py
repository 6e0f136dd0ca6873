"""Search a node again with treeshelf.splits, and set the result beside the fitted tree's test."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treeshelf.decisions import LevelSplit, decision_at
from treeshelf.explain.working.node_rows import NodeRows
from treeshelf.impurity import split_information_of
from treeshelf.splits.candidates import (
    Rules,
    Split,
    feature_candidates,
    has_many_levels,
    midpoints,
    share_kept,
)
from treeshelf.splits.many_levels import without_lone_levels
from treeshelf.splits.multiway import (
    FeatureSplit,
    average_gain,
    c45_choice,
    c45_split,
    id3_choice,
    id3_split,
    is_averaged,
)
from treeshelf.splits.sums import ClassSums
from treeshelf.tolerances import C45_SLACK


class SearchResult(NamedTuple):
    splits: list[FeatureSplit]  # the best on each feature
    winner: FeatureSplit | None  # by the rules, which may not be what the tree does
    own: FeatureSplit | None  # the tree's test, scored on these rows
    agrees: bool
    tolerance: float  # gains this close are tied
    averaged: np.ndarray  # for C4.5: the features in the average gain, and that average
    average: float


def search_again(rows: NodeRows) -> SearchResult:
    n_levels = rows.schema.n_levels
    splits = [_best_split(rows, feature) for feature in range(len(n_levels))]
    tolerance = splits[0].candidates.tolerance / rows.total
    # Candidates that tie may be listed in another order than the kernels met them.
    slack = 3 * (C45_SLACK if rows.algorithm == "c45" else tolerance)

    own = None
    is_best_on_its_feature = False
    if not rows.tree.is_leaf[rows.node]:
        tested = int(rows.tree.feature[rows.node])
        own = _own_split(rows, splits[tested])
        is_best_on_its_feature = _shortfall(rows, own, splits[tested]) <= slack
        if is_best_on_its_feature:
            splits[tested] = own

    averaged = is_averaged(n_levels, rows.table_weight)
    if rows.algorithm == "c45":
        winner = c45_choice(splits, averaged)
    elif rows.algorithm == "id3":
        winner = id3_choice(splits, rows.model.parameters["min_gain"])
    else:
        winner = _cart_choice(splits, tolerance)
    if own and winner and rows.algorithm != "c45" and own.gain >= winner.gain - slack:
        winner = own

    agrees = is_best_on_its_feature and winner is own
    average = average_gain(splits, averaged)
    return SearchResult(splits, winner, own, agrees, tolerance, averaged, average)


def _shortfall(rows: NodeRows, own: FeatureSplit, best: FeatureSplit) -> float:
    """How much less `own` gains. Two subsets of many levels are compared before any correction."""
    if own.split and best.split and None not in (own.held_out_share, best.held_out_share):
        return (best.split.decrease - own.split.decrease) / rows.total
    return best.gain - own.gain


def _cart_choice(splits: list[FeatureSplit], tolerance: float) -> FeatureSplit | None:
    """The first feature that ties for the greatest decrease."""
    allowed = [best for best in splits if best.split]
    greatest = max((best.gain for best in allowed), default=0)
    return next((best for best in allowed if best.gain >= greatest - tolerance), None)


def needs_gini(rows: NodeRows, result: SearchResult) -> bool:
    """Whether no split lowers the error rate, so that Gini has to break the tie."""
    greatest = max(best.gain for best in result.splits)
    return rows.params.criterion == "error" and greatest <= result.tolerance


def counts_missing_rows(rows: NodeRows) -> bool:
    """Whether rows that lack a feature join a side before a split is scored."""
    return rows.algorithm == "cart" and rows.params.max_surrogates is None


def _best_split(rows: NodeRows, feature: int) -> FeatureSplit:
    params = rows.params
    x = rows.column(feature)
    is_category = rows.schema.n_levels[feature] > 0
    min_rows = params.min_samples_leaf
    min_weight = params.min_weight_fraction_leaf * rows.table_weight
    if rows.algorithm != "cart":
        assert isinstance(rows.sums, ClassSums)
        if rows.algorithm == "id3":
            return id3_split(feature, x, is_category, rows.sums, min_rows, min_weight)
        n_classes = len(np.unique(rows.data.target))
        return c45_split(feature, x, is_category, rows.sums, min_rows, n_classes)

    rules = _cart_rules(rows)
    if not has_many_levels(rows.schema.n_levels[feature], rules):
        return _best_cart_split(rows, feature, x, rules)
    cut = _best_cart_split(rows, feature, x, replace(rules, categorical_split="in_order"))
    subset = _held_out(rows, _best_cart_split(rows, feature, without_lone_levels(x), rules))
    if subset.gain > cut.gain + cut.candidates.tolerance / rows.total:
        return subset
    return cut._replace(beaten_subset=subset)


def _best_cart_split(rows: NodeRows, feature: int, x: np.ndarray, rules: Rules) -> FeatureSplit:
    is_category = rows.schema.n_levels[feature] > 0
    candidates = feature_candidates(feature, x, is_category, rows.sums, rules)
    split = candidates.best()
    missing_weight = float(rows.weights[np.isnan(x)].sum())
    gain = split.decrease / rows.total if split else 0
    return FeatureSplit(feature, candidates, split, missing_weight, rules.min_weight_leaf, gain)


def _cart_rules(rows: NodeRows) -> Rules:
    params = rows.params
    categorical_split = "one_vs_rest" if params.one_vs_rest else "subset"
    missing = "learned" if counts_missing_rows(rows) else "known"
    min_weight = params.min_weight_fraction_leaf * rows.table_weight
    return Rules(params.criterion, categorical_split, missing, params.min_samples_leaf, min_weight)


def _held_out(rows: NodeRows, subset: FeatureSplit) -> FeatureSplit:
    """Keep only the gain that holds up on held-out rows."""
    if subset.split is None:
        return subset
    share = share_kept(subset.split, rows.column_under(subset.split), rows.sums, _cart_rules(rows))
    return subset._replace(gain=subset.gain * share, held_out_share=share)


def _is_held_out(rows: NodeRows, split: Split) -> bool:
    """Whether the split is a subset of many levels, and no cut along their own order."""
    if not has_many_levels(rows.schema.n_levels[split.feature], _cart_rules(rows)):
        return False
    x = rows.column(split.feature)
    return not np.array_equal(np.concatenate(split.levels), np.unique(x[~np.isnan(x)]))


def _own_split(rows: NodeRows, best: FeatureSplit) -> FeatureSplit:
    """Score the tree's own test, as a split on a column that holds each row's branch."""
    test = _own_test(rows, best.feature)
    x = rows.column_under(test)
    branches = test.branches(x).astype(float)
    if not counts_missing_rows(rows):
        branches[np.isnan(x)] = np.nan

    rules = Rules(rows.params.criterion, "multiway", "known")
    scored = feature_candidates(best.feature, branches, True, rows.sums, rules)[0]
    split = scored._replace(
        threshold=test.threshold, levels=test.levels, missing_branch=test.missing_branch
    )
    own = best._replace(
        split=split,
        gain=split.decrease / rows.total - best.penalty,
        split_information=float(split_information_of(split.weight[:, None], best.missing)),
        held_out_share=None,
    )
    return _held_out(rows, own) if rows.algorithm == "cart" and _is_held_out(rows, test) else own


def _own_test(rows: NodeRows, feature: int) -> Split:
    """The tree's test at the node, as a split that has no score yet."""
    x = rows.values[:, feature]
    test = decision_at(rows.tree, rows.node).split
    threshold = np.nan
    levels: tuple[tuple[int, ...], ...] = ()
    if isinstance(test, LevelSplit):
        present = set(x.tolist())
        groups = [tuple(level for level in group if level in present) for group in test.groups]
        levels = tuple(group for group in groups if group)
        if len(levels) == 1:  # the other branch takes only missing values
            levels += ((),)
    elif np.isinf(test.threshold):
        threshold = test.threshold
    else:  # C4.5 scores a midpoint, and then moves it to a training value
        neighbours = np.array([x[x <= test.threshold].max(), x[x > test.threshold].min()])
        threshold = float(midpoints(neighbours)[0])
    missing_branch = rows.tree.missing_branch[rows.node]
    unscored = np.empty(0)
    return Split(feature, threshold, levels, missing_branch, 0, unscored, unscored, unscored)
