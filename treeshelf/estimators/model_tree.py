"""The model tree: a regression tree with a linear model in each leaf (chapter 13)."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treeshelf.estimators.base import Regressor
from treeshelf.estimators.parameters import ALLOWED, growth_params, is_whole, number, whole
from treeshelf.estimators.single_tree import SingleTree
from treeshelf.estimators.training_data import TrainingData
from treeshelf.fitted import fitted_model
from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.many_levels import forget_lone_levels
from treeshelf.importance import impurity_importance
from treeshelf.impurity import shares
from treeshelf.model_tree.equations import LeafEquations, refuse_infinity
from treeshelf.model_tree.m5 import (
    ModelTree,
    build,
    fill_values,
    regrow,
    term_limits,
    variance_explained,
)
from treeshelf.model_tree.node_models import GrownTree, fit_nodes
from treeshelf.model_tree.terms import NUMBER, choose_terms, scaled_table
from treeshelf.model_tree.validation import choose_recipe
from treeshelf.routing import leaves
from treeshelf.text.equation import equation_text


class ModelTreeRegressor(Regressor, SingleTree):
    """A regression tree with a linear model in each leaf, pruned and smoothed as in M5.

    Chapter 13 derives it. A row that reaches leaf ``t`` is predicted by starting from
    ``intercept_[t]`` and adding, for each term ``j`` in order whose slope is not 0,
    ``coef_[t, j] * min(max(z, low_[t, j]), high_[t, j])``. Here ``z`` is the term's value,
    or ``fill_[t, j]`` if its column is missing or has an unseen level.

    Parameters
    ----------
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes
        Limits on the tree before it is pruned, as in `CARTRegressor`.
    min_impurity_decrease : float, default 0.0
        As in `CARTRegressor`. Above 0, the tree is not regrown to find kinks.
    smoothing : float, default 15.0
        The most rows that an ancestor's model is worth when it is blended with a leaf's.
        With 0, each leaf keeps its own least-squares fit. If held-out rows clearly favour
        less smoothing, the model uses less.
    categorical_features : list of names or positions, or a mask, optional
        Columns to treat as categories whatever they hold.

    Attributes
    ----------
    tree_ : Tree
        The pruned tree. Its `value` and `impurity` are each node's mean and variance.
    terms_ : record array of shape (n_terms,), with at most 64 terms
        Fields `feature`, `level`, `origin` and `had_missing` (in training). With ``x`` the
        encoded value of column `feature`, a term is ``x - origin`` if `level` is -1, and
        otherwise 1 where ``x == level`` and 0 elsewhere.
    intercept_ : float64 array of shape (n_nodes,)
    coef_, fill_, low_, high_ : float64 arrays of shape (n_nodes, n_terms)
        Each leaf's equation, with the smoothing folded in. Most bounds are infinite.
        The entries of inner nodes are not used.
    explained_ : float64 array of shape (n_features,)
        The variance that each feature accounts for, through splits and through slopes.

    Examples
    --------
    >>> x = np.arange(40.0)
    >>> model = ModelTreeRegressor().fit(x[:, None], np.where(x < 20, 1 + 2 * x, 200 - x))
    >>> model.leaf_equation(1), model.leaf_equation(2)
    ('1 + 2 * x0', '200 - 1 * x0')
    >>> model.predict([[10.5], [50]]).round(6).tolist()
    [22.0, 150.0]
    """

    _allowed = ALLOWED | {"smoothing": number(0, 1e9)}
    terms_: np.ndarray
    intercept_: np.ndarray
    coef_: np.ndarray
    fill_: np.ndarray
    low_: np.ndarray
    high_: np.ndarray
    explained_: np.ndarray

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 4,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        smoothing: float = 15.0,
        categorical_features: Any = None,
    ) -> None:
        self._store_params(locals())

    def _fit(self, data: TrainingData) -> dict[str, Any]:
        values = data.values
        schema = data.schema
        refuse_infinity(values, schema.names)
        params = growth_params(vars(self), data, criterion="squared_error")
        grower = CARTGrower(forget_lone_levels(data.ranked()), params)
        grown = _grow(grower, data.weights)
        importance = impurity_importance(grown.tree, len(schema.columns))
        terms = choose_terms(values, schema, grower.table.target, data.weights, importance)
        y_origin = data.target[0]
        table, units = scaled_table(terms, values, schema, data.target - y_origin)
        model = self._model_tree(data, grower, grown, table)

        term_units = units[:-1]
        y_unit = units[-1]
        low, high = _limits(model, terms, values, table, term_units)
        tree = model.tree._replace(
            value=y_origin + model.lines.centre[:, -1:] * y_unit,
            impurity=model.lines.variance[:, -1] * y_unit**2,
        )
        return {
            "tree_": tree,
            "terms_": terms,
            "intercept_": y_origin + model.intercept * y_unit,
            "coef_": model.slopes * (y_unit / term_units),
            "fill_": fill_values(model.tree, model.lines) * term_units,
            "low_": low * term_units,
            "high_": high * term_units,
            "explained_": variance_explained(model, terms["feature"], len(importance)) * y_unit**2,
        }

    def _grows_on_sparse(self) -> bool:
        return False

    def _model_tree(
        self, data: TrainingData, grower: CARTGrower, grown: GrownTree, table: np.ndarray
    ) -> ModelTree:
        """Fit the grown tree's nodes to `table`, prune, smooth and regrow."""
        values = data.values
        weights = data.weights
        grow = partial(_grow, grower)
        recipe, lines = choose_recipe(grown, grow, values, table, weights, self.smoothing)
        model = build(grown.tree, lines, recipe)

        def rebuild(scores: np.ndarray) -> ModelTree:
            scored = replace(grower.table, target=scores, target_unit=1.0)
            regrown = _grow(CARTGrower(scored, grower.params), weights)
            [new_lines] = fit_nodes([regrown], table, weights)
            return build(regrown.tree, new_lines, recipe)

        if self.min_impurity_decrease:  # a limit on splits of the target itself
            return model
        return regrow(model, values, rebuild)

    def _view_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {"equations": LeafEquations(*(state[f"{name}_"] for name in LeafEquations._fields))}

    def leaf_equation(self, node: int, digits: int = 4, *, all_fills: bool = False) -> str:
        """The equation that `predict` uses at a leaf, to `digits` significant digits.

        ``[colour = red]`` is 1 or 0; ``rank(size)`` counts an ordered column's levels from 0;
        ``days(sold since 2020-01-01)`` is a date. What stands for a missing value is shown
        for the columns that had any in training, or with `all_fills` for every column.
        """
        whole(1).check("digits", digits)
        tree = fitted_model(self).trees[0]
        if not (is_whole(node) and 0 <= node < tree.n_nodes and tree.is_leaf[node]):
            raise ValueError(f"Node {node!r} is not a leaf. apply and to_text give their numbers.")
        return equation_text(fitted_model(self), node, digits, all_fills)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of `explained_`."""
        return shares(fitted_model(self).attributes["explained_"])


def _grow(grower: CARTGrower, weights: np.ndarray) -> GrownTree:
    tree = grower.grow(weights)
    return GrownTree(tree, grower.rows_by_leaf())


def _limits(
    model: ModelTree, terms: np.ndarray, values: np.ndarray, table: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's bounds on each term, in the units of `table`."""
    tree = model.tree
    leaf = leaves(tree, values)
    low = np.full(model.slopes.shape, -np.inf)
    high = np.full(model.slopes.shape, np.inf)
    for j in np.flatnonzero((terms["level"] == NUMBER) & model.slopes.any(axis=0)):
        tested = np.where(tree.feature == terms["feature"][j], tree.threshold, np.nan)
        thresholds = (tested - terms["origin"][j]) / units[j]
        low[:, j], high[:, j] = term_limits(model, leaf, table[:, j], int(j), thresholds)
    return low, high
