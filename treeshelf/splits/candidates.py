"""Every candidate split at a node, with its score, in plain NumPy.

The search reads encoded columns and has four steps. Each row becomes a vector of *sums* that
add up over any set of rows (treeshelf.splits.sums). Rows with the same value are added into a
*group*. The groups are dealt to branches in every way that the rules allow. Last, the rows
that lack the value are given a side, and each candidate is scored.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treeshelf.impurity import decrease_of, error_rate_of
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.splits.many_levels import held_out_share, without_lone_levels
from treeshelf.splits.sums import ClassSums, NumberSums, node_sums
from treeshelf.tolerances import TIE
from treeshelf.tree import SHARED

MAX_EXHAUSTIVE_LEVELS = 12
HEAVIEST_CLASSES = 4


@dataclass(frozen=True)
class Rules:
    """Which candidates there are, and how they are scored.

    Attributes
    ----------
    criterion : {"gini", "entropy", "error", "squared_error"}
    categorical_split : {"subset", "one_vs_rest", "multiway", "in_order"}
        The last cuts the levels in the order of their codes.
    missing : {"learned", "known"}
        Try the rows that lack the feature on each side, or count only the rows that have it.
        A multiway split always counts only the rows that have it.
    min_samples_leaf, min_weight_leaf
        At least two branches (so both, when there are two) must hold this much.
    n_classes : int, optional
        The length of a vector of class weights; by default the largest code plus one.
    """

    criterion: str = "gini"
    categorical_split: str = "subset"
    missing: str = "learned"
    min_samples_leaf: int = 1
    min_weight_leaf: float = 0.0
    n_classes: int | None = None

    def __post_init__(self) -> None:
        for name, allowed in {
            "criterion": ("gini", "entropy", "error", "squared_error"),
            "categorical_split": ("subset", "one_vs_rest", "multiway", "in_order"),
            "missing": ("learned", "known"),
        }.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")


class Split(NamedTuple):
    """One candidate. Arrays have an entry for each branch.

    Attributes
    ----------
    threshold : float
        ``x <= threshold`` takes branch 0. Infinity parts known from missing; NaN marks categories.
    levels : tuple of tuples of int
        Each branch's levels, of those present at the node; empty if there is a threshold.
    missing_branch : int
        The learned side, or else the heavier one; `SHARED` in a multiway split.
    decrease : float
        W I(node) minus the sum of W_v I(branch v), over the rows that count.
    class_weights : array of shape (n_branches, n_classes), or None for a numeric target
    mean, squared_error : arrays, or None for classes
    """

    feature: int
    threshold: float
    levels: tuple[tuple[int, ...], ...]
    missing_branch: int
    decrease: float
    n_rows: np.ndarray
    weight: np.ndarray
    impurity: np.ndarray
    class_weights: np.ndarray | None = None
    mean: np.ndarray | None = None
    squared_error: np.ndarray | None = None

    def branches(self, x: np.ndarray) -> np.ndarray:
        """The branch that each value of the encoded feature takes."""
        x = np.asarray(x, dtype=float)
        branch = np.where(x > self.threshold, 1, self.missing_branch)
        branch[x <= self.threshold] = 0
        for index, levels in enumerate(self.levels):
            branch[np.isin(x, levels)] = index
        return branch


class Partitions(NamedTuple):
    """Ways to deal the groups to branches."""

    sums: np.ndarray  # shape (n_ways, n_branches, n_sums)
    members: Callable[[int], list[np.ndarray]]  # for one way, the groups in each branch


@dataclass(frozen=True)
class Candidates:
    """One feature's candidates, in the order that breaks ties. An index gives a `Split`."""

    threshold: np.ndarray
    decrease: np.ndarray
    tolerance: float
    split: Callable[[int], Split]

    def __len__(self) -> int:
        return len(self.decrease)

    def __getitem__(self, index: int) -> Split:
        return self.split(index)

    def __iter__(self) -> Iterator[Split]:
        return map(self.split, range(len(self)))

    def first_reaching(self, decrease: float) -> Split | None:
        """The first candidate that is as good as `decrease`, up to rounding."""
        good = np.flatnonzero(self.decrease >= decrease - self.tolerance)
        return self[good[0]] if len(good) else None

    def best(self) -> Split | None:
        return self.first_reaching(self.decrease.max(initial=0))


def midpoints(values: np.ndarray) -> np.ndarray:
    """A threshold between each pair of neighbours among sorted, distinct values."""
    low, high = values[:-1], values[1:]
    low = np.where(low == -np.inf, np.nextafter(high, -np.inf), low)  # keep thresholds finite
    middle = low / 2 + high / 2  # low + high can overflow
    return np.where(middle < high, middle, low)  # adjacent doubles have nothing between them


def group_rows(x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of `x`, sorted, and the sums of the rows that hold each."""
    order = np.argsort(x)
    values, starts = np.unique(x[order], return_index=True)
    return values, np.add.reduceat(rows[order], starts)


def sweep(groups: np.ndarray) -> np.ndarray:
    """The sums to the left and right of every cut between neighbouring groups."""
    left = np.cumsum(groups[:-1], axis=0)
    right = np.cumsum(groups[:0:-1], axis=0)[::-1]
    return np.stack([left, right], axis=1)


def ordered_cuts(groups: np.ndarray, orders: list[np.ndarray]) -> Partitions:
    """Every cut of the groups, lined up in each of the given orders."""

    def members(way: int) -> list[np.ndarray]:
        order, cut = divmod(way, len(groups) - 1)
        return np.split(orders[order], [cut + 1])

    return Partitions(np.concatenate([sweep(groups[order]) for order in orders]), members)


def all_subsets(groups: np.ndarray) -> Partitions:
    """Count in binary: bit v sends group v left. The last group stays right, to skip mirrors."""
    numbers = np.arange(1, 2 ** max(len(groups) - 1, 0))
    left = (numbers[:, None] >> np.arange(len(groups))) & 1
    sides = np.stack([left, 1 - left], axis=1)
    return Partitions(sides @ groups, lambda way: [np.flatnonzero(side) for side in sides[way]])


def one_against_rest(groups: np.ndarray) -> Partitions:
    """Each group in turn to the left. Two groups give one partition, and one group none."""
    cuts, rest = sweep(groups), np.zeros_like(groups)
    rest[1:] += cuts[:, 0]
    rest[:-1] += cuts[:, 1]
    n_ways = len(groups) if len(groups) > 2 else len(cuts)
    every = np.arange(len(groups))
    sums = np.stack([groups, rest], axis=1)[:n_ways]
    return Partitions(sums, lambda way: [every[[way]], np.delete(every, way)])


def category_partitions(
    groups: np.ndarray, node: ClassSums | NumberSums, rules: Rules
) -> Partitions:
    """The partitions of a categorical feature's levels that are worth a try (chapter 6)."""
    if rules.categorical_split == "multiway":
        return Partitions(groups[None], lambda way: list(np.arange(len(groups))[:, None]))
    if rules.categorical_split == "one_vs_rest":
        return one_against_rest(groups)
    if rules.categorical_split == "in_order":
        return ordered_cuts(groups, [np.arange(len(groups))])
    keys = node.sort_keys(groups)[:HEAVIEST_CLASSES]
    # A leaf limit voids the ordering theorem, so as in rpart a problem with several classes
    # then tries every subset even at a node that holds just two.
    is_limited = rules.min_samples_leaf > 1 or rules.min_weight_leaf > 0
    needs_all = len(keys) > 1 or (is_limited and node.n_classes > 2)
    if needs_all and len(groups) <= MAX_EXHAUSTIVE_LEVELS:
        return all_subsets(groups)
    return ordered_cuts(groups, [np.argsort(key, kind="stable") for key in keys])


def place_missing(
    sums: np.ndarray, known: np.ndarray, missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Try each partition with the missing rows right, then left; then known against missing.

    Returns each candidate's partition (-1 for the last), missing branch and branch sums.
    """
    way = np.repeat(np.arange(len(sums)), 2)
    side = np.tile([1, 0], len(sums))
    sums = sums[way]
    sums[np.arange(len(way)), side] += missing
    return np.append(way, -1), np.append(side, 1), np.concatenate([sums, [[known, missing]]])


def score(sums: np.ndarray, node: ClassSums | NumberSums) -> np.ndarray:
    """Each candidate's decrease, in blocks that fit the cache and a layout that adds quickly."""
    blocks = np.array_split(sums, 1 + sums.size // 2**16)
    return np.concatenate([node.decrease(np.asfortranarray(block)) for block in blocks])


def feature_candidates(
    feature: int, x: np.ndarray, categorical: bool, node: ClassSums | NumberSums, rules: Rules
) -> Candidates:
    """Every allowed split of the node on the encoded column `x`."""
    known = ~np.isnan(x)
    values, groups = group_rows(x[known], node.rows[known])
    if categorical:
        sums, members = category_partitions(groups, node, rules)
        thresholds = np.full(len(sums) + 1, np.nan)
    else:
        sums = sweep(groups)
        thresholds = np.append(midpoints(values), np.inf)

    way = np.arange(len(sums))
    if categorical and rules.categorical_split == "multiway":
        side = np.array([SHARED])
    elif rules.missing == "learned" and not known.all():
        way, side, sums = place_missing(sums, groups.sum(axis=0), node.rows[~known].sum(axis=0))
    else:
        left, right = node.weight(sums).T
        side = (right > left * (1 + TIE)).astype(int)

    large = node.n_rows(sums) >= max(rules.min_samples_leaf, 1)
    large &= node.weight(sums) >= rules.min_weight_leaf * (1 - TIE)
    allowed = large.sum(axis=1) >= 2
    way, side, sums = way[allowed], side[allowed], sums[allowed]
    threshold, decrease = thresholds[way], score(sums, node)

    def split(i: int) -> Split:
        levels: tuple = ()
        if categorical:
            parts = [values[m] for m in members(way[i])] if way[i] >= 0 else [values, values[:0]]
            levels = tuple(tuple(sorted(map(int, part))) for part in parts)
        at, fall = float(threshold[i]), float(decrease[i])
        return Split(feature, at, levels, int(side[i]), fall, **node.describe(sums[i]))

    return Candidates(threshold, decrease, TIE * node.scale, split)


def has_many_levels(n_levels: int, rules: Rules) -> bool:
    """Whether CART scores a subset of this many levels on held-out rows."""
    return n_levels > MAX_PLAIN_LEVELS and rules.categorical_split == "subset"


def share_kept(split: Split, x: np.ndarray, node: ClassSums | NumberSums, rules: Rules) -> float:
    """The `held_out_share` of a split of many levels, among the rows that are scored."""
    scored = ~np.isnan(x) | (rules.missing == "learned")
    x = x[scored]
    weights = node.weight(node.rows)[scored]
    return held_out_share(x, split.branches(x), node.targets()[scored], weights)


def best_of_many_levels(
    feature: int, x: np.ndarray, node: ClassSums | NumberSums, rules: Rules
) -> Candidates:
    """The cuts along the levels' own order, unless their best subset holds up better than all."""
    cuts = feature_candidates(feature, x, True, node, replace(rules, categorical_split="in_order"))
    x = without_lone_levels(x)
    subset = feature_candidates(feature, x, True, node, rules).best()
    kept = subset.decrease * share_kept(subset, x, node, rules) if subset else 0.0
    if subset is None or kept <= cuts.decrease.max(initial=0) + cuts.tolerance:
        return cuts
    return Candidates(np.array([np.nan]), np.array([kept]), cuts.tolerance, lambda _: subset)


def all_splits(
    values: np.ndarray, target: np.ndarray, weights: np.ndarray, n_levels: np.ndarray, **rules: Any
) -> Iterator[Candidates]:
    """Every candidate at a node: one `Candidates` for each column in turn.

    Parameters
    ----------
    values : array of shape (n_rows, n_features)
        The node's rows, encoded, with NaN where a value is missing.
    target, weights : arrays of shape (n_rows,)
        Class codes or numbers, and weights. A row of weight 0 is absent.
    n_levels : array of shape (n_features,)
        0 for a column that is cut at a threshold, and more for a categorical one.
    **rules
        The fields of `Rules`.

    Examples
    --------
    >>> x, y = np.array([[2.0], [3], [10], [19]]), np.array([0, 0, 1, 1])
    >>> [cuts] = all_splits(x, y, np.ones(4), [0], criterion="gini")
    >>> cuts.threshold.tolist(), cuts.best().threshold
    ([2.5, 6.5, 14.5], 6.5)
    """
    chosen, present = Rules(**rules), weights > 0
    node = node_sums(target[present], weights[present], chosen.criterion, chosen.n_classes)
    for feature, count in enumerate(n_levels):
        x = values[present, feature].astype(float)
        yield feature_candidates(feature, x, count > 0, node, chosen)


def best_split(
    values: np.ndarray, target: np.ndarray, weights: np.ndarray, n_levels: np.ndarray, **rules: Any
) -> Split | None:
    """The candidate with the largest decrease, or None if the node is pure or has none.

    Ties, up to rounding, go to the first column, then the lowest threshold, then missing
    rows to the right. The winner's decrease may be 0, and if that is a decrease in error rate,
    Gini chooses it. A column of many levels is cut in the order of its codes, and its best subset
    competes on the part of its decrease that holds up on held-out rows. A fit first passes such
    a column of the whole table through `without_lone_levels`. Arguments are those of `all_splits`.
    """
    chosen = Rules(**rules)
    present = weights > 0
    if len(np.unique(target[present])) < 2:
        return None
    node = node_sums(target[present], weights[present], chosen.criterion, chosen.n_classes)
    columns = []
    for feature, count in enumerate(n_levels):
        x = values[present, feature].astype(float)
        if has_many_levels(count, chosen):
            columns.append(best_of_many_levels(feature, x, node, chosen))
        else:
            columns.append(feature_candidates(feature, x, count > 0, node, chosen))
    top = max(column.decrease.max(initial=0) for column in columns)
    if chosen.criterion == "error" and top <= TIE * node.scale:
        split = best_split(values, target, weights, n_levels, **rules | {"criterion": "gini"})
        return split and _under_error_rate(split)
    return next(filter(None, (column.first_reaching(top) for column in columns)), None)


def _under_error_rate(split: Split) -> Split:
    assert split.class_weights is not None
    decrease = float(decrease_of(split.class_weights, error_rate_of))
    return split._replace(decrease=decrease, impurity=error_rate_of(split.class_weights))
