"""From a regression tree to a model tree: prune, smooth and regrow (chapter 13)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treeshelf.impurity import ratio
from treeshelf.kernels.model_tree import prune_models, smooth_models
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.model_tree.least_squares import Lines
from treeshelf.routing import leaves
from treeshelf.tree import Tree

TEST_PARAMETERS = 2  # a test chooses a feature and a threshold
REGROWTHS = 2
NARROW = 0.1  # a slope fitted within this share of a term's range is no trend


class ModelTree(NamedTuple):
    """A pruned tree and, for each node, the smoothed model ``y = intercept + slopes @ x``."""

    tree: Tree
    lines: Lines  # each node's own model, before smoothing
    intercept: np.ndarray
    slopes: np.ndarray
    error: float  # the mean squared error expected on new rows


class Recipe(NamedTuple):
    """How to make a model tree of a grown tree."""

    charge: float  # what a parameter counts for in pruning, from 0 to M5's 1
    smoothing: float  # the most rows that an ancestor's model is worth
    has_slopes: bool = True


class Candidate(NamedTuple):
    """What a recipe makes of each node of a grown tree."""

    ends: np.ndarray  # the node itself or, if it is pruned away, the leaf above it
    equations: np.ndarray  # its smoothed slopes, and last its intercept
    cut: np.ndarray
    error: float


class NodeModels:
    """A grown tree and its nodes' own models, ready to be pruned and smoothed in many ways."""

    def __init__(self, tree: Tree, lines: Lines, has_slopes: bool) -> None:
        if not has_slopes:
            lines = lines._replace(slopes=np.zeros_like(lines.slopes), error=lines.variance[:, -1])
        self.tree = tree
        self.lines = lines
        self.equations = np.column_stack([lines.slopes, lines.intercepts()])
        self.error_parts = lines.error * (tree.weight / tree.weight[0])
        self.n_parameters = 1 + np.count_nonzero(lines.slopes, axis=1)
        self.test_parameters = count_test_parameters(tree)

    def candidate(self, charge: float, smoothing: float) -> Candidate:
        """Prune, with each parameter counted as `charge` of one, and smooth."""
        shape = self.tree.first_child, self.tree.n_rows
        cut, error = prune_models(
            *shape, self.error_parts, charge * self.n_parameters, charge * self.test_parameters
        )
        # A parent that fits far worse than the whole tree is plainly wrong, and pulls less.
        pull = smoothing * ratio(error, np.maximum(self.lines.error, error))
        equations, ends = smooth_models(*shape, cut, self.equations, pull)
        return Candidate(ends, equations, cut, error)


def count_test_parameters(tree: Tree) -> np.ndarray:
    """A subset costs half a parameter a level, but a cut along many levels is just a threshold."""
    node = tree.levels["node"]
    n_levels = np.bincount(node, minlength=tree.n_nodes)
    turns_back = (np.diff(tree.levels["branch"]) < 0) & (np.diff(node) == 0)
    is_cut = n_levels > MAX_PLAIN_LEVELS
    is_cut[node[1:][turns_back]] = False
    return np.where(is_cut, TEST_PARAMETERS, np.maximum(TEST_PARAMETERS, n_levels / 2))


def build(tree: Tree, lines: Lines, recipe: Recipe) -> ModelTree:
    """Prune and smooth a grown tree, given its nodes' models from `fit_nodes`."""
    models = NodeModels(tree, lines, recipe.has_slopes)
    made = models.candidate(recipe.charge, recipe.smoothing)
    kept = made.ends == np.arange(tree.n_nodes)
    intercept = made.equations[kept, -1]
    slopes = made.equations[kept, :-1]
    return ModelTree(tree.pruned(made.cut), models.lines.take(kept), intercept, slopes, made.error)


def regrow(
    model: ModelTree, values: np.ndarray, rebuild: Callable[[np.ndarray], ModelTree]
) -> ModelTree:
    """Move the splits to where the equations change, if that lowers the expected error.

    `rebuild` grows a tree that predicts the numbers it is given, and makes a model tree of it.
    """
    for _ in range(REGROWTHS):
        if model.tree.n_leaves <= 2:
            break
        row_scores = equation_scores(model)[leaves(model.tree, values)]
        rival = rebuild(row_scores)
        if (rival.error, rival.tree.n_leaves) >= (model.error, model.tree.n_leaves):
            break
        model = rival
    return model


def equation_scores(model: ModelTree) -> np.ndarray:
    """A number for each node's equation: its place along the line on which leaves differ most."""
    lines = model.lines  # before smoothing, which blurs the places where they change
    average_row = lines.centre[0, :-1]
    term_spreads = np.sqrt(lines.variance[0, :-1])
    at_average_row = lines.intercepts() + lines.slopes @ average_row
    points = np.column_stack([at_average_row, lines.slopes * term_spreads])

    leaf_shares = model.tree.is_leaf * model.tree.weight / model.tree.weight[0]
    points -= leaf_shares @ points
    covariance = points.T * leaf_shares @ points
    direction = np.linalg.eigh(covariance).eigenvectors[:, -1]
    sign = np.sign(direction[np.abs(direction).argmax()])  # eigh may return either
    return points @ direction * sign


def fill_values(tree: Tree, lines: Lines) -> np.ndarray:
    """What stands for a missing term: its mean at the node, or at the nearest that has it."""
    fill = lines.centre[:, :-1].copy()
    if np.isnan(fill).any():
        parents = tree.parents()
        for node in np.flatnonzero(np.isnan(fill).any(axis=1)):
            fill[node] = np.where(np.isnan(fill[node]), fill[parents[node]], fill[node])
    return fill


def term_limits(
    model: ModelTree, leaf: np.ndarray, x: np.ndarray, term: int, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds within which each leaf holds a numeric term, whose training values are `x`.

    A leaf follows its slope past its own rows until the prediction has moved by the target's
    standard deviation. The bound is infinite unless the table has values beyond it that the
    tests could send to the leaf, so a slope that spans the table extrapolates freely. But a
    leaf that the tests confine to a narrow stretch, such as the last ripple of a wave, stops at
    the table's edge. `thresholds` has those of the tests on the term's column, and NaN elsewhere.
    """
    least = np.full(model.tree.n_nodes, np.nan)
    most = np.full(model.tree.n_nodes, np.nan)
    np.fmin.at(least, leaf, x)
    np.fmax.at(most, leaf, x)
    target_spread = np.sqrt(model.lines.variance[0, -1])
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = target_spread / np.abs(model.slopes[:, term])
    floor, ceiling = _reachable_range(model.tree, x, thresholds)
    low = np.where(least - reach > floor, least - reach, -np.inf)
    high = np.where(most + reach < ceiling, most + reach, np.inf)
    is_ripple = (ceiling - floor < NARROW * (ceiling[0] - floor[0])) & np.isfinite(most + reach)
    low[is_ripple & (floor == floor[0])] = floor[0]
    high[is_ripple & (ceiling == ceiling[0])] = ceiling[0]
    return low, high


def _reachable_range(
    tree: Tree, x: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The part of the range of `x` that the tests above each node let through."""
    floor = np.full(tree.n_nodes, np.nanmin(x))
    ceiling = np.full(tree.n_nodes, np.nanmax(x))
    for parents in splits_by_depth(tree):
        left = tree.first_child[parents]
        right = left + 1
        floor[left] = floor[parents]
        ceiling[left] = np.fmin(ceiling[parents], thresholds[parents])
        floor[right] = np.fmax(floor[parents], thresholds[parents])
        ceiling[right] = ceiling[parents]
    return floor, ceiling


def variance_explained(model: ModelTree, features: np.ndarray, n_features: int) -> np.ndarray:
    """For each feature, the variance between its splits' sides plus that of its terms in leaves.

    `features` gives each term's feature.
    """
    tree = model.tree
    shares = tree.weight / tree.weight[0]
    means = model.lines.centre[:, -1]
    parents = tree.parents()[1:]
    between_sides = shares[1:] * (means[1:] - means[parents]) ** 2
    # Near copies can have huge slopes that cancel, but none explains more than there is.
    variance = model.lines.variance
    term_variances = np.minimum(model.slopes**2 * variance[:, :-1], variance[:, -1:])
    within_leaves = (shares * tree.is_leaf) @ term_variances

    explained = np.zeros(n_features)
    np.add.at(explained, tree.feature[parents], between_sides)
    np.add.at(explained, features, within_leaves)
    return explained


def splits_by_depth(tree: Tree) -> list[np.ndarray]:
    """The inner nodes at depth 0, those at depth 1, and so on."""
    splits = np.flatnonzero(~tree.is_leaf)
    depths = tree.depths()[splits]
    ends = np.cumsum(np.bincount(depths))
    return np.split(splits[np.argsort(depths, kind="stable")], ends[:-1])
