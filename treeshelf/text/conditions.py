"""What a row must satisfy to take a branch, or to follow a path. `condition_text` words it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeshelf.decisions import Decision, LevelSplit, Split, decision_at
from treeshelf.table.schema import Column, Schema
from treeshelf.tree import Tree


class Cut(NamedTuple):
    """A threshold, and how far from it the nearest training row lies."""

    threshold: float
    margin: float = 0.0


class Detour(NamedTuple):
    """How a row that a test cannot place enters `child`: in part, or if the surrogates say so."""

    child: int
    share: float | None  # None where surrogates decide


Route = tuple[Detour, ...]  # empty when the whole row gets through with no further question


@dataclass(frozen=True)
class Condition:
    """The values of one feature that get through one or more tests.

    Attributes
    ----------
    column : Column
    low, high : Cut
        For all but categories, a known value needs ``low.threshold < x <= high.threshold``.
    levels : dict or None
        For a category, the index of each level that gets through, with its route.
    missing : Route or None
        The route of a missing value or an unseen level, or None if it is stopped.
    """

    column: Column
    low: Cut = Cut(-math.inf)
    high: Cut = Cut(math.inf)
    levels: dict[int, Route] | None = None
    missing: Route | None = None

    def __and__(self, later: "Condition") -> "Condition":
        """The values that get through this condition and then a later one."""
        levels = None
        if self.levels is not None and later.levels is not None:
            levels = _followed_by(self.levels, later.levels)
        missing = None
        if self.missing is not None and later.missing is not None:
            missing = self.missing + later.missing
        low = max(self.low, later.low)
        high = min(self.high, later.high)
        return Condition(self.column, low, high, levels, missing)


def _followed_by(first: dict[int, Route], later: dict[int, Route]) -> dict[int, Route]:
    if later.keys() <= first.keys() and not any(first.values()):
        return later  # the usual case, found without a loop in Python over thousands of levels
    return {level: first[level] + route for level, route in later.items() if level in first}


class Step(NamedTuple):
    """A node met on a walk, the condition on the branch into it, and those of its whole path."""

    node: int
    depth: int
    branch: Condition | None
    path: dict[int, Condition]


def walk(tree: Tree, schema: Schema, max_depth: int | None = None) -> Iterator[Step]:
    """Visit the nodes in reading order. A path holds one merged condition for each feature."""
    waiting = [Step(node=0, depth=0, branch=None, path={})]
    while waiting:
        step = waiting.pop()
        yield step
        if tree.n_children[step.node] > 0 and step.depth != max_depth:
            waiting.extend(reversed(_next_steps(tree, schema, step)))


def path_from_root(tree: Tree, node: int) -> list[int]:
    """The root, and each node on the way down to this one."""
    parents = tree.parents()
    path = [node]
    while path[-1] != 0:
        path.append(int(parents[path[-1]]))
    return path[::-1]


def surrogate_conditions(
    tree: Tree, schema: Schema, node: int
) -> Iterator[tuple[np.void, list[Condition]]]:
    """Each of a node's surrogates, best first, with its conditions for the two branches."""
    surrogates = decision_at(tree, node).surrogates
    for record, split in zip(tree.surrogates_at(node), surrogates, strict=True):
        yield record, _known_values(split, schema.columns[split.feature])


def _next_steps(tree: Tree, schema: Schema, step: Step) -> list[Step]:
    """A step down each of the node's branches."""
    decision = decision_at(tree, step.node)
    split = decision.split
    column = schema.columns[split.feature]
    earlier = step.path.get(split.feature)
    known = _known_values(split, column, float(tree.margin[step.node]))
    routes = _missing_routes(decision)
    unlisted = _unlisted_levels(split, column, earlier)

    steps = []
    for child, condition, route in zip(decision.children, known, routes, strict=True):
        arriving = _drop_stopped_levels(condition, earlier) if earlier else condition
        branch = _add_missing(arriving, route, unlisted)
        merged = earlier & branch if earlier else branch
        steps.append(Step(child, step.depth + 1, branch, step.path | {split.feature: merged}))
    return steps


def _known_values(split: Split, column: Column, margin: float = 0.0) -> list[Condition]:
    """For each branch, the values that the split itself sends there."""
    if isinstance(split, LevelSplit):
        return [Condition(column, levels=dict.fromkeys(group, ())) for group in split.groups]
    cut = Cut(split.threshold, margin)
    low = Condition(column, high=cut)
    high = Condition(column, low=cut)
    return [low, high] if split.low_branch == 0 else [high, low]


def _unlisted_levels(split: Split, column: Column, earlier: Condition | None) -> set[int]:
    """The levels that can reach the node, and that its split does not list."""
    if not isinstance(split, LevelSplit):
        return set()
    if earlier is None or earlier.levels is None:
        return set(range(len(column.levels))).difference(split.listed())
    return set(earlier.levels).difference(split.listed())


def _missing_routes(decision: Decision) -> list[Route | None]:
    """For each branch, how a missing value enters it, or None if it cannot."""
    children = decision.children
    if decision.surrogates:
        return [(Detour(child, None),) for child in children]
    if decision.missing_branch is not None:
        chosen = children[decision.missing_branch]
        return [() if child == chosen else None for child in children]
    return [
        (Detour(child, share),) if share else None
        for child, share in zip(children, decision.shares, strict=True)
    ]


def _add_missing(known: Condition, route: Route | None, unlisted: set[int]) -> Condition:
    """Let missing values in by `route`, and with them the levels that the split does not list."""
    if known.levels is None or route is None:
        return Condition(known.column, known.low, known.high, known.levels, route)
    levels = dict.fromkeys(unlisted, route)
    levels.update(known.levels)
    return Condition(known.column, levels=levels, missing=route)


def _drop_stopped_levels(branch: Condition, earlier: Condition) -> Condition:
    """Leave out the levels that cannot reach the node."""
    if branch.levels is None or earlier.levels is None:
        return branch
    arriving = {level: route for level, route in branch.levels.items() if level in earlier.levels}
    return replace(branch, levels=arriving)
