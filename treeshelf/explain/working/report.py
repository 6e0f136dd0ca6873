"""The arithmetic behind one node of a fitted tree (chapters 7, 8 and 18)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from treeshelf.estimators.parameters import is_whole, whole
from treeshelf.explain.working import boosted
from treeshelf.explain.working.arithmetic import (
    branch_names,
    feature_blocks,
    figure,
    gain_name,
    impurity_lines,
    shorten,
    why_no_split,
)
from treeshelf.explain.working.node_rows import NodeRows
from treeshelf.explain.working.render import (
    Block,
    Formulas,
    Heading,
    Table,
    as_html,
    as_latex,
    as_text,
)
from treeshelf.explain.working.search import SearchResult, needs_gini, search_again
from treeshelf.explain.working.verdict import (
    pruning_blocks,
    reason_to_stop,
    surrogate_blocks,
    verdict,
)
from treeshelf.fitted import fitted_model
from treeshelf.kernels.multiway.constants import GUARD_MARGIN
from treeshelf.splits.multiway import FeatureSplit
from treeshelf.text.condition_text import sentence
from treeshelf.text.conditions import walk
from treeshelf.text.formatting import quoted
from treeshelf.text.node_text import NodeText

MAX_FEATURES_WORKED = 10
ALGORITHMS = {"id3": "ID3", "c45": "C4.5", "cart": "CART"}


@dataclass(frozen=True, repr=False, eq=False)
class Working:
    """What `working` returns. It prints as text, and a notebook shows it as maths.

    Attributes
    ----------
    rows : pandas.Series
        The weight of each row at the node, indexed by the table's own labels.
    scores : pandas.DataFrame
        Each feature's best split, unrounded: `gain` (`decrease` for CART) and `threshold`, and
        for C4.5 `penalty`, `split_information` and `gain_ratio`. Empty if none was tried.
        A subset of many levels shows the decrease that holds up on held-out rows.
    winner : str or None
        The feature that the rules choose on these rows.
    verdict : str
        Why it wins, and whether the tree agrees.
    blocks : list
        The headings, paragraphs, tables and formulas from which each form is made.
    """

    rows: pd.Series
    scores: pd.DataFrame
    winner: str | None
    verdict: str
    blocks: list[Block] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The working as plain text."""
        return as_text(self.blocks)

    @property
    def latex(self) -> str:
        """The working as part of a LaTeX document that loads amsmath."""
        return as_latex(self.blocks)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return as_html(self.blocks)

    def _repr_latex_(self) -> str:
        return self.latex


def working(
    tree: Any,
    X: Any,
    y: Any,
    node: int = 0,
    sample_weight: Any = None,
    *,
    index: int | None = None,
    features: Sequence[str] | None = None,
    max_lines: int = 20,
) -> Working:
    """Show how one node's split was chosen, with the numbers put in (chapter 7).

    The figures are computed afresh by treeshelf.splits. If they point to another test than
    the tree's, as they can after pruning or under `max_features`, the verdict says why.

    Parameters
    ----------
    tree : a fitted ID3, C4.5, CART or boosted model
    X, y, sample_weight
        Those given to `fit`. A table that does not add up to the tree is refused.
    node : int, default 0
        Numbered as in `to_text`, `apply` and ``plot_tree(node_ids=True)``.
    index : int, optional
        For a boosted model: which of `estimators_`, by default the first. The page then shows each
        row's gradient and Hessian, the node's step, and the gain of each split.
    features : list of names, optional
        The features to work through; the closing table compares them all regardless. By
        default the ten best.
    max_lines : int, default 20
        A longer list of rows, candidates, branches or features is summarised.

    Returns
    -------
    Working

    Examples
    --------
    >>> import treeshelf as ts
    >>> X, y = ts.datasets.weather()
    >>> ts.working(ts.ID3Classifier().fit(X, y), X, y).verdict
    "The greatest gain is 0.2467, for outlook. This is the tree's test."
    """
    whole(2).check("max_lines", max_lines)
    if not fitted_model(tree, "working").combination.averages:
        return _boosted(tree, (X, y, sample_weight), index or 0, node, features, max_lines)
    nodes = NodeText(tree, "working")
    if nodes.has_equations:
        raise TypeError("working explains ID3, C4.5 and CART trees, not model trees.")
    if index is not None:
        raise ValueError("index picks a boosted model's tree, and this model has only one.")
    _check_position("node", node, nodes.tree.n_nodes)
    names = nodes.schema.names
    asked = None if features is None else _positions(features, names)

    rows = NodeRows(tree, X, y, sample_weight, int(node))
    labels = X.index[rows.positions] if isinstance(X, pd.DataFrame) else rows.positions
    weights = pd.Series(rows.weights, index=labels, name="weight")
    blocks = _opening(rows, weights, max_lines)
    is_leaf = nodes.tree.is_leaf[node]
    prediction = f"It predicts {nodes.outcome(node)}."
    if is_leaf and (reason := reason_to_stop(rows)):
        words = f"The node is a leaf. {reason} {prediction}"
        return Working(weights, pd.DataFrame(), None, words, [*blocks, words])

    result = search_again(rows)
    preface = ""
    if needs_gini(rows, result):
        preface = "No split lowers the error rate, so Gini breaks the tie. "
        rows = rows.under_gini()
        gini_lines, _ = impurity_lines(rows, "D", rows.weights > 0)
        blocks += [preface.strip(), Formulas(gini_lines)]
        result = search_again(rows)
    words = preface + verdict(rows, result)
    if is_leaf:
        words += f" {prediction}"
    if asked is None:
        worked = [best for best in _leading(result, MAX_FEATURES_WORKED) if best.split]
    else:
        worked = [result.splits[feature] for feature in asked]
    for best in worked:
        blocks += feature_blocks(rows, best, max_lines)
    blocks += [Heading("The choice"), *_comparison(rows, result, max_lines), words]
    if result.own:
        blocks += surrogate_blocks(rows, result.own)
    blocks += pruning_blocks(rows)
    winner = names[result.winner.feature] if result.winner else None
    return Working(weights, _scores(rows, result), winner, words, blocks)


def _boosted(
    estimator: Any,
    fit_arguments: tuple[Any, Any, Any],
    index: int,
    node: int,
    features: Sequence[str] | None,
    max_lines: int,
) -> Working:
    model = fitted_model(estimator)
    _check_position("index", index, len(model.trees))
    _check_position("node", node, model.trees[index].n_nodes)
    names = model.schema.names
    asked = None if features is None else _positions(features, names)
    rows = boosted.BoostedRows(estimator, *fit_arguments, int(index), int(node))
    blocks: list[Block] = [boosted.heading(rows)]
    if node:
        blocks.append(f"Its path: {_listed(_path(rows), max_lines, '; ')}.")
    blocks += boosted.step_blocks(rows, max_lines)

    splits = boosted.search(rows)
    ranked = sorted((each for each in splits if each.split), key=lambda each: -each.gain)
    if asked is None:
        asked = sorted(each.feature for each in ranked[:MAX_FEATURES_WORKED])
    for feature in asked:
        blocks += boosted.feature_blocks(rows, splits[feature], max_lines)
    winner = boosted.choose(rows, splits)
    words = boosted.verdict(rows, winner)
    blocks += [Heading("The choice"), *boosted.comparison(rows, ranked, max_lines), words]
    weights = pd.Series(rows.case_weights, index=rows.labels, name="weight")
    scores = [(s.gain, s.split.threshold) if s.split else (np.nan, np.nan) for s in splits]
    table = pd.DataFrame(scores, pd.Index(names, name="feature"), ["gain", "threshold"])
    return Working(weights, table, names[winner.feature] if winner else None, words, blocks)


def _check_position(name: str, value: Any, count: int) -> None:
    if not (is_whole(value) and 0 <= value < count):
        raise ValueError(f"{name} must be a whole number from 0 to {count - 1}, not {value!r}.")


def _positions(features: Sequence[str], names: list[str]) -> list[int]:
    if isinstance(features, str):
        features = [features]
    if unknown := [name for name in features if name not in names]:
        raise ValueError(f"features names {unknown}, but the columns are {names[:20]}.")
    return [names.index(name) for name in features]


def _opening(rows: NodeRows, weights: pd.Series, max_lines: int) -> list[Block]:
    """Where the node is, which rows reach it, and their impurity."""
    blocks: list[Block] = [Heading(f"Node {rows.node} of the {ALGORITHMS[rows.algorithm]} tree")]
    if rows.node:
        blocks.append(f"Its path: {_listed(_path(rows), max_lines, '; ')}.")
    if weights.empty:
        return blocks

    words = _rows_sentence(weights, max_lines)
    labels = [shorten(quoted(label)) for label in rows.classes]
    if labels:
        totals = np.bincount(rows.target, rows.weights)
        held = [f"{figure(totals[k])} {labels[k]}" for k in np.flatnonzero(totals)]
        words += f" By class: {_listed(held, max_lines)}."
    if rows.factors is not None:
        factors = [f"{figure(rows.factors[k])} for {label}" for k, label in enumerate(labels)]
        cause = "The priors" if rows.model.loss is None else "The priors, altered by the loss,"
        words += f" {cause} have multiplied each row's weight by {_listed(factors, max_lines)}."
    lines, _ = impurity_lines(rows, "D", rows.weights > 0)
    return [*blocks, words, Formulas(lines)]


def _rows_sentence(weights: pd.Series, max_lines: int) -> str:
    names = []
    for label, weight in weights.iloc[:max_lines].items():
        name = shorten(quoted(label))
        names.append(name if figure(weight) == "1" else f"{name} (weight {figure(weight)})")
    listed = ", ".join(names)
    if len(weights) > max_lines:
        listed += f" and {len(weights) - max_lines:,} more"
    count = f"{len(weights):,} rows" if len(weights) > 1 else "one row"
    return f"D holds {count}: {listed}."


def _path(rows: NodeRows) -> list[str]:
    """A condition for each feature tested above, silent on missing values if the table has none."""
    path = next(step.path for step in walk(rows.tree, rows.schema) if step.node == rows.node)
    has_missing = np.isnan(rows.data.values).any(axis=0)
    sentences = []
    for feature, condition in path.items():
        if not has_missing[feature]:
            condition = replace(condition, missing=None)
        sentences.append(shorten(sentence(condition)))
    return sentences


def _listed(items: list[str], most: int, separator: str = ", ") -> str:
    text = separator.join(items[:most])
    if len(items) > most:
        text += f" and {len(items) - most:,} more"
    return text


def _leading(result: SearchResult, most: int) -> list[FeatureSplit]:
    """The winner, the tree's own test and the features that gain most, in column order."""
    chosen = {best.feature for best in (result.winner, result.own) if best}

    def rank(best: FeatureSplit) -> tuple[bool, bool, float]:
        return best.feature not in chosen, best.split is None, -best.gain

    leading = sorted(result.splits, key=rank)[:most]
    return sorted(leading, key=lambda best: best.feature)


def _comparison(rows: NodeRows, result: SearchResult, max_lines: int) -> list[Block]:
    header = ["feature", "best split", gain_name(rows)]
    if rows.algorithm == "c45":
        header += ["gain ratio", ""]
    shown = _leading(result, max_lines)
    table = [header]
    for best in shown:
        cells = _comparison_cells(rows, result, best)
        table.append(cells + [""] * (len(header) - len(cells)))
    blocks: list[Block] = [Table(table, n_labels=2)]
    if n_hidden := len(result.splits) - len(shown):
        blocks.append(f"{n_hidden:,} features gain less still.")
    return blocks


def _comparison_cells(rows: NodeRows, result: SearchResult, best: FeatureSplit) -> list[str]:
    name = shorten(quoted(rows.schema.names[best.feature]))
    if best.split is None:
        return [name, f"none: {why_no_split(rows, best)}"]
    is_multiway = rows.algorithm != "cart" and np.isnan(best.split.threshold)
    test = "by level" if is_multiway else branch_names(rows, best.split, 1)[0]
    cells = [name, test, figure(best.gain)]
    if best.held_out_share is not None:
        cells[-1] += " held out"
    if rows.algorithm != "c45":
        return cells
    if not best.is_valid:
        return [*cells, "", "no gain left"]
    notes = []
    if best.gain < result.average - GUARD_MARGIN:
        notes.append("below average")
    if not result.averaged[best.feature]:
        notes.append("not in the average")
    return [*cells, figure(best.gain_ratio), ", ".join(notes)]


def _scores(rows: NodeRows, result: SearchResult) -> pd.DataFrame:
    columns = [gain_name(rows)]
    if rows.algorithm == "c45":
        columns += ["penalty", "split_information", "gain_ratio"]
    columns.append("threshold")
    scores = np.full((len(result.splits), len(columns)), np.nan)
    for best in result.splits:
        if best.split is None:
            continue
        row = [best.gain]
        if rows.algorithm == "c45":
            row += [best.penalty, best.split_information, best.gain_ratio]
        scores[best.feature] = [*row, best.split.threshold]
    return pd.DataFrame(scores, pd.Index(rows.schema.names, name="feature"), columns)
