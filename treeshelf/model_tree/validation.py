"""Check M5's pruning and smoothing, and use less of either if they do harm (chapter 13).

The inflated error supposes that a model with nearly as many parameters as rows has fitted
noise, and smoothing supposes that a parent is roughly right. But a wave of many periods needs
a leaf for every few rows, and at a step the parent is wrong on both sides.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from treeshelf.kernels.model_tree import inflation
from treeshelf.model_tree.least_squares import Lines
from treeshelf.model_tree.m5 import NodeModels, Recipe, fill_values
from treeshelf.model_tree.node_models import GrownTree, fit_nodes
from treeshelf.routing import leaves
from treeshelf.tree import Tree

CHARGES = 1.0, 0.5, 0.25, 0.0
SMOOTHING_SHARES = 1.0, 0.25, 0.0
M5_SMOOTHING = 15.0
N_FOLDS = 10
ENOUGH_TESTED = 1000  # rows; a large table needs only one of its folds
SMALL_LOSS = 0.02  # a share of the error that is not worth a larger tree
SMALL_R2 = 0.001  # nor is this share of the target's variance, however small the error
NEIGHBOURS = 8  # on each side of a row


def list_recipes(smoothing: float) -> list[Recipe]:
    """From M5 itself, through no pruning or smoothing, to the regression tree as it was grown."""
    with_slopes = [Recipe(c, share * smoothing) for c in CHARGES for share in SMOOTHING_SHARES]
    return [*with_slopes, Recipe(0.0, 0.0, has_slopes=False)]


def choose_recipe(
    grown: GrownTree,
    grow: Callable[[np.ndarray], GrownTree],
    values: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
    smoothing: float,
) -> tuple[Recipe, Lines]:
    """The first recipe that is not clearly beaten, and the models of the grown tree's nodes.

    `grow` makes another tree from a weight for each row of the encoded `values`.
    """
    if grown.tree.n_leaves == 1 or len(table) < N_FOLDS:
        return Recipe(1.0, smoothing), fit_nodes([grown], table, weights)[0]
    shuffled = _shuffled_rows(table)
    folds = list(_folds(shuffled))
    fold_trees = [grow(np.where(tested, 0.0, weights)) for tested in folds]
    lines, *fold_lines = fit_nodes([grown, *fold_trees], table, weights)

    tried = list_recipes(min(smoothing, M5_SMOOTHING))  # more is the user's choice, and stands
    target = table[:, -1]
    weights = weights / weights.max()
    weights /= weights.mean()

    def losses(tree: Tree, lines: Lines, rows: np.ndarray | slice) -> np.ndarray:
        predictions = _predict(tree, lines, tried, values[rows], table[rows, :-1])
        # One wild extrapolation must not decide the matter.
        return weights[rows] * (predictions.clip(target.min(), target.max()) - target[rows]) ** 2

    held_out = np.hstack(list(map(losses, (each.tree for each in fold_trees), fold_lines, folds)))

    # Holding out a row leaves a gap, which a very fine signal may not bridge. But fitting noise
    # cannot lower the training error by more than the noise, so a greater excess is lost signal.
    errors = losses(grown.tree, lines, slice(None)).mean(axis=1)
    most_split = np.bincount(grown.tree.feature[~grown.tree.is_leaf]).argmax()
    noise = noise_bound(values[shuffled, most_split], target[shuffled], weights[shuffled])
    slack = SMALL_R2 * lines.variance[0, -1]
    allowed = np.flatnonzero(errors <= errors.min() + noise + slack)
    chosen = allowed[first_not_beaten(held_out[allowed], slack)]
    return list_recipes(smoothing)[chosen], lines


def first_not_beaten(losses: np.ndarray, slack: float = 0.0) -> int:
    """The first model within 2% of the last, and within 2% and a standard error of the best.

    `losses` has a line for each model and a column for each held-out row. A mean loss may
    exceed either limit by `slack`.

    Examples
    --------
    >>> first_not_beaten(np.array([[9.0, 8, 9, 8], [1, 3, 1, 2], [2, 1, 2, 1], [3, 3, 3, 3]]))
    1
    >>> first_not_beaten(np.array([[1.0, 3, 1, 2], [2, 1, 2, 1]]))
    1
    """
    errors = losses.mean(axis=1)
    standard_errors = (losses - losses[errors.argmin()]).std(axis=1) / np.sqrt(losses.shape[1])
    limits = np.minimum(errors.min() + standard_errors, errors[-1])
    return int(np.argmax(errors <= (1 + SMALL_LOSS) * limits + slack))


def noise_bound(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The error of predicting each target from its neighbours in the order of `x`.

    They know nothing of its noise, so the noise's variance is no more than this.
    """
    order = np.argsort(x, kind="stable")
    y = y[order]
    pairs = [np.roll(y, k) + np.roll(y, -k) for k in range(1, NEIGHBOURS + 1)]
    design = np.column_stack([np.ones(len(y)), *pairs])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    error = np.average(residuals**2, weights=weights[order])
    return float(error * np.sqrt(inflation(len(y), design.shape[1])))


def _shuffled_rows(table: np.ndarray) -> np.ndarray:
    """The rows in a random order, which does not depend on the order that they came in."""
    return np.lexsort(table.T)[np.random.default_rng(0).permutation(len(table))]


def _folds(shuffled: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the rows to hold out."""
    fold = np.argsort(shuffled) % N_FOLDS
    for k in range(N_FOLDS):
        yield fold == k
        if np.count_nonzero(fold <= k) >= ENOUGH_TESTED:
            return


def _predict(
    tree: Tree, lines: Lines, recipes: Sequence[Recipe], values: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """What each recipe would predict for some rows, of shape (recipes, rows)."""
    leaf = leaves(tree, values)
    terms = np.column_stack([terms, np.ones(len(terms))])
    rows, missing = np.nonzero(np.isnan(terms))
    fill = np.nan_to_num(fill_values(tree, lines))  # a term that no row had has no slope
    models = {has_slopes: NodeModels(tree, lines, has_slopes) for has_slopes in (True, False)}
    predictions = np.empty((len(recipes), len(terms)))
    for i, recipe in enumerate(recipes):
        made = models[recipe.has_slopes].candidate(recipe.charge, recipe.smoothing)
        ends = made.ends[leaf]
        terms[rows, missing] = fill[ends[rows], missing]
        predictions[i] = np.einsum("ij,ij->i", made.equations[ends], terms)
    return predictions
