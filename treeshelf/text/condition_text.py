"""Conditions in words, for `to_text`, `to_rules` and `plot_tree` alike."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from treeshelf.table.schema import Column, Schema
from treeshelf.text.conditions import Condition, Cut, Route, surrogate_conditions
from treeshelf.text.formatting import percent, quoted
from treeshelf.tree import Tree

SHORT_DIGITS = 9  # a threshold of up to this many digits is printed whole
ROUNDED_DIGITS = 5  # a longer one keeps at least this many
MAX_LEVELS_LISTED = 12  # a longer list is shortened, unless the exact form is asked for
FIRST_LEVELS = 6  # the levels that a shortened list keeps


@lru_cache(maxsize=1024)
def shortened(cut: Cut) -> float:
    """A short number near the threshold that leaves every training row on its side.

    Examples
    --------
    >>> shortened(Cut(0.38149999999999995, margin=0.0005))
    0.3815
    >>> shortened(Cut(2 / 3, margin=0.1)), shortened(Cut(2 / 3, margin=1e-7))
    (0.66667, 0.6666667)
    """
    threshold, margin = cut
    noise = 4 * math.ulp(abs(threshold) + margin)
    whole_digits = len(f"{abs(threshold):.0f}") if abs(threshold) < 1e15 else 0
    # First try to drop only floating-point noise. Then move by less than the margin.
    attempts = [(SHORT_DIGITS, min(noise, margin))]
    attempts += [(digits, margin) for digits in range(max(ROUNDED_DIGITS, whole_digits), 17)]
    for digits, allowed in attempts:
        short = float(f"{threshold:.{digits}g}")
        if abs(short - threshold) < allowed or _same_test(short, threshold):
            return short
    return threshold


def is_shortened(condition: Condition) -> bool:
    """Whether some number, though in no training row, meets the short wording differently."""
    cuts = [cut for cut in (condition.low, condition.high) if math.isfinite(cut.threshold)]
    return condition.column.kind == "number" and not all(
        _same_test(shortened(cut), cut.threshold) for cut in cuts
    )


def _same_test(short: float, threshold: float) -> bool:
    # For floats, x <= threshold is the same test as x < the next float up.
    return short in (threshold, math.nextafter(threshold, math.inf))


def sentence(condition: Condition, exact: bool = False) -> str:
    """A condition with its feature's name, such as ``2.5 < age <= 6.5 or missing``."""
    if condition.levels is None:
        options = _threshold_options(condition, exact)
        is_named = bool(options)
    else:
        options = _level_options(condition, condition.levels, exact)
        is_named = () in condition.levels.values()
    if condition.missing is not None:
        options.append(_routed("missing", condition.missing, exact))

    text = " or ".join(options) or "impossible"
    return text if is_named else f"{quoted(condition.column.name)} is {text}"


def _threshold_options(condition: Condition, exact: bool) -> list[str]:
    name = quoted(condition.column.name)
    match _bounds(condition, exact):
        case [(sign, value)]:
            return [f"{name} {sign} {value}"]
        case [(low_sign, low), (high_sign, high)]:
            return [f"{low} {low_sign.replace('>', '<')} {name} {high_sign} {high}"]
    return []


def _level_options(condition: Condition, routes: dict[int, Route], exact: bool) -> list[str]:
    column = condition.column
    name = quoted(column.name)
    n_levels = len(column.levels)
    options = []
    for route, levels in _by_route(routes).items():
        if route:
            options.append(_routed(_level_set(column, levels, exact), route, exact))
        elif condition.missing == () and len(levels) > max(5, n_levels / 2):
            # "not in" admits unseen levels, so it is true only of the side that takes them.
            others = sorted(set(range(n_levels)).difference(levels))
            options.append(f"{name} not in {_level_set(column, others, exact)}")
        elif len(levels) == 1:
            options.append(f"{name} = {_level(column, levels[0])}")
        else:
            options.append(f"{name} in {_level_set(column, levels, exact)}")
    return options


class BranchLabel(NamedTuple):
    """A branch's condition for a picture, where the feature's name stands in the box above."""

    values: list[str]  # one comparison, or the levels
    missing: str  # empty if rows without the value never take the branch


def branch_label(condition: Condition) -> BranchLabel:
    if condition.levels is not None:
        values = [condition.column.describe(k) for k in _by_route(condition.levels).get((), [])]
    else:
        values = []
        for sign, value in _bounds(condition, exact=False, quote=False):
            sign = sign.replace("<=", "≤").replace(">=", "≥")
            values.append(value if sign == "is" else f"{sign} {value}")
    match condition.missing:
        case None:
            return BranchLabel(values, "")
        case ():
            missing = "missing"
        case ((_, None),):
            missing = "by surrogate"
        case ((_, share), *_):
            missing = f"{percent(share or 0, decimals=0)} of missing"
    if not values:
        return BranchLabel([missing], "")
    return BranchLabel(values, f"or {missing}")


def surrogate_lines(
    tree: Tree, schema: Schema, node: int, exact: bool, drop_noise: bool = False
) -> list[str]:
    """Where a node with surrogates sends a row that its own test cannot place."""
    children = tree.children(node)
    lines = []
    for record, sides in surrogate_conditions(tree, schema, node):
        if drop_noise:
            sides = [_without_noise(side) for side in sides]
        moves = ", ".join(
            f"{sentence(side, exact)} -> node {child}"
            for side, child in zip(sides, children, strict=True)
        )
        scores = f"agreement {percent(record['agreement'])}, adjusted {percent(record['adjusted'])}"
        lines.append(f"{moves}  [{scores}]")
    if lines:
        lines.append(f"otherwise -> node {children[tree.missing_branch[node]]}")
    return lines


def _without_noise(condition: Condition) -> Condition:
    """A surrogate records no margin, so only the last bits of its threshold may go."""

    def loosened(cut: Cut) -> Cut:
        return Cut(cut.threshold, margin=4 * math.ulp(cut.threshold))

    return replace(condition, low=loosened(condition.low), high=loosened(condition.high))


def _bounds(condition: Condition, exact: bool, quote: bool = True) -> list[tuple[str, str]]:
    """The signs and values, lower first, that a known value must pass. Empty if none can."""
    if condition.low.threshold >= condition.high.threshold:
        return []
    if condition.column.kind == "ordered":
        return _ordered_bounds(condition, quote)

    bounds = []
    if math.isfinite(condition.low.threshold):
        value, is_rounded_up = _threshold_text(condition.column, condition.low, exact)
        bounds.append((">=" if is_rounded_up else ">", value))
    if math.isfinite(condition.high.threshold):
        value, is_rounded_up = _threshold_text(condition.column, condition.high, exact)
        bounds.append(("<" if is_rounded_up else "<=", value))
    return bounds or [("is", "known")]


def _threshold_text(column: Column, cut: Cut, exact: bool) -> tuple[str, bool]:
    """The threshold as printed, and whether that number lies on its high side."""
    if column.kind == "date":
        return column.describe(math.floor(cut.threshold)), False
    shown = cut.threshold if exact else shortened(cut)
    return column.describe(shown), shown > cut.threshold


def _ordered_bounds(condition: Condition, quote: bool) -> list[tuple[str, str]]:
    column = condition.column
    top = len(column.levels) - 1
    first = math.floor(max(condition.low.threshold, -1)) + 1
    last = math.floor(min(condition.high.threshold, top))

    def name(level: int) -> str:
        return _level(column, level) if quote else column.describe(level)

    if first > last:
        return []
    if first == last:
        return [("=", name(first))]
    bounds = []
    if first > 0:
        bounds.append((">=", name(first)))
    if last < top:
        bounds.append(("<=", name(last)))
    return bounds or [("is", "known")]


def _by_route(levels: dict[int, Route]) -> dict[Route, list[int]]:
    """The levels that share each route, those that get straight through first."""
    if levels and not any(levels.values()):
        return {(): sorted(levels)}
    groups = defaultdict(list)
    for level in sorted(levels, key=lambda level: (len(levels[level]), level)):
        groups[levels[level]].append(level)
    return groups


def _routed(values: str, route: Route, exact: bool) -> str:
    shares = [detour.share for detour in route if detour.share is not None]
    children = [str(detour.child) for detour in route if detour.share is None]
    if shares:
        values = f"{percent(math.prod(shares), None if exact else 1)} of {values}"
    return f"{values} if sent to node {' & '.join(children)}" if children else values


def _level(column: Column, level: int) -> str:
    return quoted(column.describe(level))


def _level_set(column: Column, levels: Sequence[int], exact: bool) -> str:
    return "{" + ", ".join(level_names(column, levels, exact)) + "}"


def level_names(column: Column, levels: Sequence[int], exact: bool) -> list[str]:
    """The levels' names. Unless `exact`, a long list ends in a count of the rest."""
    if exact or len(levels) <= MAX_LEVELS_LISTED:
        return [_level(column, level) for level in levels]
    names = [_level(column, level) for level in levels[:FIRST_LEVELS]]
    return [*names, f"... {len(levels) - FIRST_LEVELS:,} more levels"]


def omitted_levels_note(text: str) -> list[str]:
    """A note for a text in which `level_names` has shortened a list; otherwise nothing."""
    if re.search(r"\.\.\. [\d,]+ more levels", text):
        return ["Long lists of levels are shortened. exact=True prints every level."]
    return []
