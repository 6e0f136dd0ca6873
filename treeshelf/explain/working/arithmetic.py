"""The arithmetic of a node and of each feature, with the numbers put in."""

import math
from dataclasses import replace

import numpy as np

from treeshelf.explain.working.node_rows import NodeRows
from treeshelf.explain.working.render import Block, Formulas, Heading, Table
from treeshelf.explain.working.search import counts_missing_rows
from treeshelf.impurity import IMPURITIES, shares, squared_deviation_of
from treeshelf.splits.candidates import Split
from treeshelf.splits.multiway import FeatureSplit
from treeshelf.text.condition_text import sentence, shortened
from treeshelf.text.conditions import Condition, Cut
from treeshelf.text.formatting import quoted

NAMES = {"entropy": "H", "gini": "Gini", "error": "Err", "squared_error": "LSD"}
MAX_TERMS = 12  # in a sum that is written out
TERMS_IN_A_LINE = 4
LONGEST_LABEL = 70
MAX_DIGITS = 9  # a large number loses decimals to keep within this


def figure(value: float) -> str:
    """A number as one would write it by hand: four decimals, if it is neither large nor small.

    Examples
    --------
    >>> [figure(value) for value in (2 / 3, 0.00123456, 1000000.25, 293013723473.7882)]
    ['0.6667', '0.001235', '1,000,000.25', '293,013,723,474']
    """
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.6g}"
    whole_digits = math.floor(math.log10(abs(value))) + 1
    decimals = max(4, 4 - whole_digits)  # a small number keeps four digits
    decimals = min(decimals, max(MAX_DIGITS - whole_digits, 0))
    separator = "," if whole_digits > 4 else ""
    text = f"{value:{separator}.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def maths(value: float) -> str:
    text = figure(value)
    return rf"\text{{{text}}}" if "e" in text else text


def fraction(top: float, bottom: float) -> str:
    return rf"\frac{{{maths(top)}}}{{{maths(bottom)}}}"


def equation(
    left: str, terms: list[str], *results: str, around: tuple[str, str] = ("", "")
) -> list[str]:
    """``left = terms = results``. Each term starts with its sign; a long sum is broken or cut."""
    if len(terms) > MAX_TERMS:
        sign = terms[-1][0]
        terms = [*terms[: MAX_TERMS - 2], rf"{sign} \cdots", terms[-1]]
    opening, closing = around
    starts = range(0, len(terms), TERMS_IN_A_LINE)
    runs = [" ".join(terms[start : start + TERMS_IN_A_LINE]) for start in starts]
    runs[0] = opening + runs[0].removeprefix("+ ")
    runs[-1] += closing

    lines = [f"{left} &= {runs[0]}"]
    lines += [rf"&\quad {run}" for run in runs[1:]]
    ending = " ".join(f"= {result}" for result in results)
    if len(terms) + len(results) <= TERMS_IN_A_LINE and not opening:
        return [f"{lines[0]} {ending}"]
    return [*lines, f"&{ending}"]


def shorten(text: str) -> str:
    half = LONGEST_LABEL // 2 - 3
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]} ... {text[-half:]}"


def symbol(rows: NodeRows, of: str) -> str:
    name = NAMES[rows.params.criterion]
    return f"H({of})" if name == "H" else rf"\operatorname{{{name}}}({of})"


def _entropy_terms(weights: np.ndarray) -> list[str]:
    parts = [fraction(weight, weights.sum()) for weight in weights[weights > 0]]
    return [rf"- {part} \log_2 {part}" for part in parts]


def impurity_lines(rows: NodeRows, of: str, members: np.ndarray) -> tuple[list[str], float]:
    """The impurity of some of the node's rows, worked out, and its value."""
    criterion = rows.params.criterion
    left = symbol(rows, of)
    target = rows.target[members]
    weights = rows.weights[members]
    if criterion == "squared_error":
        return _squared_deviation_lines(left, target, weights)

    class_weights = np.bincount(target, weights)
    total = class_weights.sum()
    if criterion == "entropy":
        terms = _entropy_terms(class_weights)
    elif criterion == "gini":
        present = class_weights[class_weights > 0]
        terms = ["1", *(rf"- \left({fraction(weight, total)}\right)^2" for weight in present)]
    else:
        terms = ["1", f"- {fraction(class_weights.max(), total)}"]
    value = float(IMPURITIES[criterion](class_weights))
    return equation(left, terms, maths(value)), value


def _squared_deviation_lines(
    left: str, target: np.ndarray, weights: np.ndarray
) -> tuple[list[str], float]:
    total = weights.sum()
    mean = shares(weights) @ target
    value = squared_deviation_of(target, weights)
    quotient = fraction(value * total, total)
    lines = [rf"\bar y &= {fraction(weights @ target, total)} = {maths(mean)}"]
    if len(target) > MAX_TERMS:
        return lines + equation(left, [quotient], maths(value)), value

    less_mean = f"+ {maths(-mean)}" if mean < 0 else f"- {maths(mean)}"
    squares = []
    for y, weight in zip(target, weights, strict=True):
        factor = "" if weight == 1 else rf"{maths(weight)} \times "
        squares.append(f"+ {factor}({maths(y)} {less_mean})^2")
    around = ("[", f"] / {maths(total)}")
    return lines + equation(left, squares, quotient, maths(value), around=around), value


def branch_names(rows: NodeRows, split: Split, n_branches: int = 2) -> list[str]:
    """The conditions of the split's first branches, in words."""
    column = rows.schema.columns[split.feature]
    x = rows.column_under(split)
    if math.isnan(split.threshold):
        groups = split.levels[:n_branches]
        conditions = [Condition(column, levels=dict.fromkeys(group, ())) for group in groups]
    else:
        margin = np.nanmin(np.abs(x - split.threshold)) if math.isfinite(split.threshold) else 0
        cut = Cut(split.threshold, float(margin))
        if column.kind == "number" and margin:  # always "<=", as it is written by hand
            cut = Cut(shortened(cut))
        conditions = [Condition(column, high=cut), Condition(column, low=cut)]
    if counts_missing_rows(rows) and np.isnan(x).any() and split.missing_branch < len(conditions):
        conditions[split.missing_branch] = replace(conditions[split.missing_branch], missing=())
    return [shorten(sentence(condition)) for condition in conditions]


def gain_name(rows: NodeRows) -> str:
    return "decrease" if rows.algorithm == "cart" else "gain"


def feature_blocks(rows: NodeRows, best: FeatureSplit, max_lines: int) -> list[Block]:
    """One feature's candidates, the counts of its best, and that one's score."""
    name = quoted(rows.schema.names[best.feature])
    split = best.split
    blocks: list[Block] = [Heading(f"A = {name}")]
    if split is None:
        return [*blocks, f"No split: {why_no_split(rows, best)}."]
    is_missing = np.isnan(rows.column_under(split))
    if n_lone := _count_lone_rows(rows, best.feature, is_missing):
        where = "of the table has" if best.held_out_share is None else "here has"
        blocks.append(
            f"A level that only one row {where} counts as missing. Such rows: {n_lone:,}."
        )
    if best.beaten_subset and best.held_out_share is None:
        blocks.append(_why_in_order(rows, best.beaten_subset))
    if len(best.candidates) > 1:
        blocks += _candidate_blocks(rows, best, max_lines)
    blocks += _branch_blocks(rows, split, max_lines)

    is_scored = ~is_missing | counts_missing_rows(rows)
    if not is_scored.all():
        blocks.append(
            f"The rows that have {name} weigh {figure(split.weight.sum())} of "
            f"{figure(rows.total)}. Only they are scored, and the {gain_name(rows)} is scaled by "
            "their share."
        )
    lines = _gain_lines(rows, split, is_scored, max_lines)
    if rows.algorithm == "c45":
        lines += _ratio_lines(rows, best, split)
    blocks.append(Formulas(lines))
    if rows.algorithm == "c45" and not best.is_valid:
        blocks.append("The penalty leaves no gain, so this test is not allowed.")
    if best.held_out_share is not None:
        blocks += _held_out_blocks(rows, best, split)
    return blocks


def _count_lone_rows(rows: NodeRows, feature: int, is_missing: np.ndarray) -> int:
    """How many of the rows that count as missing do have a level."""
    return int(np.count_nonzero(is_missing & ~np.isnan(rows.values[:, feature])))


def _why_in_order(rows: NodeRows, subset: FeatureSplit) -> str:
    words = f"With {rows.schema.n_levels[subset.feature]:,} levels, some subset fits by chance. "
    if subset.split:
        words += (
            f"The best has a decrease of {figure(subset.split.decrease / rows.total)}, of which "
            f"{figure(subset.gain)} holds up when each row is left out in turn. "
        )
    return words + "A cut along the levels' own order needs no such check, and does as well here."


def _held_out_blocks(rows: NodeRows, best: FeatureSplit, split: Split) -> list[Block]:
    assert best.held_out_share is not None
    words = (
        f"With {rows.schema.n_levels[best.feature]:,} levels, some subset fits these rows by "
        "chance. So each row is left out in turn: the other rows of its level choose its branch, "
        "and the other rows of that branch predict it. The share of the split's fall in squared "
        f"error that remains is {figure(best.held_out_share)}."
    )
    product = rf"{maths(best.held_out_share)} \times {maths(split.decrease / rows.total)}"
    return [words, Formulas(equation(r"\text{held out}", [product], maths(best.gain)))]


def _gain_lines(rows: NodeRows, split: Split, is_scored: np.ndarray, max_lines: int) -> list[str]:
    """The impurity of each branch, and what the split takes off the node's."""
    scored_weight = split.weight.sum()
    lines, before = impurity_lines(rows, r"\tilde D", is_scored)
    around = (rf"{fraction(scored_weight, rows.total)} \times (", ")")
    if is_scored.all():  # the report has already worked out the whole node's impurity
        lines = []
        around = ("", "")

    branches = split.branches(rows.values[:, split.feature])
    for v in range(min(len(split.weight), max_lines)):
        branch_lines, _ = impurity_lines(rows, f"D_{{{v + 1}}}", is_scored & (branches == v))
        lines += branch_lines

    terms = [maths(before)]
    for weight, impurity in zip(split.weight, split.impurity, strict=True):
        terms.append(rf"- {fraction(weight, scored_weight)} \times {maths(impurity)}")
    after = shares(split.weight) @ split.impurity
    difference = f"{around[0]}{maths(before)} - {maths(after)}{around[1]}"
    left = r"\Delta I" if rows.algorithm == "cart" else r"\operatorname{Gain}(D, A)"
    gain = split.decrease / rows.total
    return lines + equation(left, terms, difference, maths(gain), around=around)


def _ratio_lines(rows: NodeRows, best: FeatureSplit, split: Split) -> list[str]:
    lines = []
    if not math.isnan(split.threshold):
        terms = [maths(best.gain + best.penalty)]
        terms.append(rf"- (\log_2 {max(len(best.candidates), 1)}) / {maths(rows.total)}")
        lines += equation(r"\text{after the penalty}", terms, maths(best.gain))
    if best.is_valid:
        terms = _entropy_terms(np.append(split.weight, best.missing))
        lines += equation(r"\operatorname{SplitInfo}(D, A)", terms, maths(best.split_information))
        ratio = [f"{maths(best.gain)} / {maths(best.split_information)}"]
        lines += equation(r"\operatorname{GainRatio}(D, A)", ratio, maths(best.gain_ratio))
    return lines


def why_no_split(rows: NodeRows, best: FeatureSplit) -> str:
    x = rows.column(best.feature)
    n_values = len(np.unique(x[~np.isnan(x)]))
    if n_values < 2 and _count_lone_rows(rows, best.feature, np.isnan(x)):
        return "too few of its levels here have more than one row in the table"
    if n_values == 0:
        return "no row here has a value"
    if n_values == 1:
        return "it has one value here"
    if rows.algorithm == "c45":
        return f"no two branches would have {figure(best.least_weight)} cases each"
    return "no two branches would be large enough"


def _candidate_blocks(rows: NodeRows, best: FeatureSplit, max_lines: int) -> list[Block]:
    candidates = best.candidates
    shown = np.sort(np.argsort(-candidates.decrease, kind="stable")[:max_lines])
    is_regression = rows.params.criterion == "squared_error"
    measure = "squared error" if is_regression else NAMES[rows.params.criterion]
    table = [["first branch", f"{measure} after", gain_name(rows)]]
    for index in shown:
        split = candidates[index]
        after = split.weight @ split.impurity
        if not is_regression:  # squared error is a sum over the rows; an impurity is a mean
            after /= split.weight.sum()
        name = branch_names(rows, split, 1)[0]
        table.append([name, figure(after), figure(split.decrease / rows.total)])

    words = f"There are {len(candidates):,} candidates"
    if rows.algorithm == "c45":
        words += f" with at least {figure(best.least_weight)} cases on each side"
    words += f". The best {len(shown)}:" if len(shown) < len(candidates) else ":"
    return [words, Table(table), "The best of them has these branches:"]


def _branch_blocks(rows: NodeRows, split: Split, max_lines: int) -> list[Block]:
    if split.class_weights is None:
        header = ["mean", "squared error"]
        numbers = np.array([split.mean, split.squared_error]).T
    else:
        present = np.flatnonzero(split.class_weights.sum(axis=0))
        named = present[:MAX_TERMS]
        header = [shorten(quoted(rows.classes[k])) for k in named]
        numbers = split.class_weights[:, named]
        if len(present) > MAX_TERMS:
            header.append("others")
            others = split.class_weights[:, present[MAX_TERMS:]].sum(axis=1)
            numbers = np.column_stack([numbers, others])

    names = branch_names(rows, split, max_lines)
    table = [["", "branch", *header, "total"]]
    for v, name in enumerate(names):
        table.append([f"D{v + 1}", name, *map(figure, numbers[v]), figure(split.weight[v])])
    blocks: list[Block] = [Table(table, n_labels=2)]
    if n_hidden := len(split.weight) - len(names):
        blocks.append(f"{n_hidden:,} more branches are not shown.")
    return blocks
