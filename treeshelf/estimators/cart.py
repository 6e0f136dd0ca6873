"""CART: binary trees for classes and for numbers (chapters 6, 11 and 12)."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state

from treeshelf.estimators.base import Classifier, Regressor
from treeshelf.estimators.cart_fitter import CARTFitter
from treeshelf.estimators.costs import read_loss, read_priors
from treeshelf.estimators.folds import CV, make_folds, read_groups
from treeshelf.estimators.parameters import (
    ALLOWED,
    CLASS_CRITERION,
    NONE,
    NUMERIC_CRITERION,
    ClassCriterion,
    MaxFeatures,
    growth_params,
    number,
    one_of,
)
from treeshelf.estimators.single_tree import SingleTree
from treeshelf.estimators.training_data import TrainingData
from treeshelf.growing.many_levels import forget_lone_levels
from treeshelf.growing.params import GrowthParams
from treeshelf.pruning.cross_validation import choose
from treeshelf.pruning.risk import node_risks
from treeshelf.pruning.weakest_link import WeakestLinks
from treeshelf.tree import Tree

PRUNING = {
    "ccp_alpha": number(0),
    "cp": number(0) | NONE,
    "prune": one_of("min", "1se") | NONE,
    "cv": CV,
}


def prune_on_impurity(tree: Tree, ccp_alpha: float) -> Tree:
    if not ccp_alpha:
        return tree
    impurities = node_risks(tree, None)  # with no loss given, a node's risk is its impurity
    return WeakestLinks(tree, impurities).subtree(float(ccp_alpha))


class _CART(SingleTree):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a table. If this fails, the model stays as it was.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 0 is absent.
        groups : array-like of shape (n_rows,), optional
            For `prune`: rows that belong together, such as one patient's, and so share a fold.
        """
        data = self._read(X, y, sample_weight)
        return self._fit_data(data._replace(groups=read_groups(groups, X, len(data.present))))

    def _fit(self, data: TrainingData) -> dict[str, Any]:
        prunes_on_risk = self.cp is not None or self.prune is not None
        if self.ccp_alpha and prunes_on_risk:
            raise ValueError(
                "ccp_alpha prunes on impurity, while cp and prune work on risk, so they cannot "
                "be combined. Set ccp_alpha=0.0, or set cp=None and prune=None."
            )
        costs = self._costs(data)
        params = growth_params(vars(self), data)
        fitter = self._fitter(data, params, costs)
        if prunes_on_risk:
            return costs | self._prune_on_risk(fitter, params)
        tree = fitter.grow(fitter.grower(params), fitter.weights)
        return costs | {"tree_": prune_on_impurity(tree, self.ccp_alpha)}

    def _costs(self, data: TrainingData) -> dict[str, Any]:
        """A classifier's `priors_` and `loss_`."""
        return {}

    def _fitter(
        self, data: TrainingData, params: GrowthParams, costs: dict[str, Any]
    ) -> CARTFitter:
        seed = 0
        shuffles_folds = self.prune is not None and self.random_state is not None
        if params.max_features or params.random_cuts or shuffles_folds:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
        table = forget_lone_levels(data.ranked(params.random_cuts, self.n_jobs))
        return CARTFitter(data, table, seed, costs.get("priors_"), costs.get("loss_"), self.n_jobs)

    def _prune_on_risk(self, fitter: CARTFitter, params: GrowthParams) -> dict[str, Any]:
        cp = float(self.cp or 0)
        fold_seed = 0 if self.random_state is None else fitter.seed
        folds = make_folds(self.cv, fitter.data, fold_seed) if self.prune else []
        grower = fitter.grower(fitter.stopping_early(params, cp, folds))
        tree = fitter.grow(grower, fitter.weights)
        links = WeakestLinks(tree, node_risks(tree, fitter.loss))
        root_risk = float(links.cost[0]) or 1.0
        if self.prune is None:
            return {"tree_": links.subtree(cp * root_risk)}

        alphas = links.alphas(cp * root_risk)
        cps = np.append(cp, alphas[1:] / root_risk)
        n_leaves, risks = links.sizes_and_costs(alphas)
        cv_risks, cv_errors = fitter.cross_validate(grower, folds, alphas)
        chosen = choose(cv_risks, cv_errors, self.prune)
        root_first = {
            "cp": cps[::-1],
            "n_leaves": n_leaves[::-1],
            "risk": risks[::-1] / root_risk,
            "cv_risk": cv_risks[::-1] / root_risk,
            "cv_se": cv_errors[::-1] / root_risk,
        }
        return {
            "tree_": links.subtree(alphas[chosen]),
            "cp_": float(cps[chosen]),
            "pruning_table_": pd.DataFrame(root_first),
        }

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree, unpruned, and list the values of `ccp_alpha` that prune it (chapter 11).

        The arguments are those of `fit`. The model itself stays as it was.

        Returns
        -------
        Bunch
            `ccp_alphas` rises strictly from 0, since equally weak links are cut together.
            `impurities` holds each subtree's weighted mean leaf impurity.

        Examples
        --------
        >>> path = CARTRegressor().cost_complexity_pruning_path([[0], [1], [2], [3]], [0, 2, 8, 10])
        >>> path.ccp_alphas.tolist(), path.impurities.tolist()
        ([0.0, 0.5, 16.0], [0.0, 1.0, 17.0])
        """
        data = self._read(X, y, sample_weight)
        params = growth_params(vars(self), data)
        fitter = self._fitter(data, params, self._costs(data))
        tree = fitter.grow(fitter.grower(params), fitter.weights)
        links = WeakestLinks(tree, node_risks(tree, None))
        alphas = links.alphas()
        return Bunch(ccp_alphas=alphas, impurities=links.sizes_and_costs(alphas)[1])


class CARTClassifier(Classifier, _CART):
    """A binary classification tree, with Breiman's pruning, priors and losses.

    Each node takes the split that most lowers ``W I(D)`` (chapter 6). By default the tree
    grows until its leaves are pure; ``prune="1se"`` sizes it by cross-validation.

    Parameters
    ----------
    criterion : "gini", "entropy" or "error", default "gini"
        The impurity I. Entropy is in bits, and "log_loss" is another name for it.
    splitter : "best" or "random", default "best"
        Search each feature exactly, or try one threshold drawn uniformly from its range.
    max_depth : int, optional
        The most tests on any path.
    min_samples_split, min_samples_leaf : int or float, default 2 and 1
        The fewest rows in a node that splits, and in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : float, default 0.0
        The least share of the total weight in a leaf.
    min_impurity_decrease : float, default 0.0
        The least that a split must take off the whole tree's weighted mean impurity.
    max_leaf_nodes : int, optional
        Grow best split first, up to this many leaves.
    max_features : int, float, "sqrt" or "log2", optional
        How many features, drawn at random, each node tries. By default all.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows. It cannot be combined with `priors`.
    categorical_features : list of names or positions, or a mask, optional
        Columns to treat as categories. Text, boolean and category columns always are.
    categorical_split : "subset" or "one_vs_rest", default "subset"
        Whether a test may send any set of levels left, or only one.
    missing : "learned" or "surrogate", default "learned"
        Learn a side for missing values, or send them by other features (chapter 9).
    max_surrogates : int, default 5
        The most surrogates kept at a node.
    monotonic_cst : dict, or array-like of shape (n_features,), optional
        For features given by name or position, 1 if the probability of the second of two
        classes may only rise with the feature, and -1 if it may only fall.
    ccp_alpha : float, default 0.0
        The price of a leaf in weighted mean impurity, as in scikit-learn. 0 prunes nothing.
        It cannot be combined with `cp` or `prune`.
    cp : float, optional
        The price of a leaf as a share of the root's risk, as in rpart (chapter 11). Risk is
        the cost of the mistakes, so even 0 removes the branches that correct none.
    prune : "min" or "1se", optional
        Of the subtrees of the tree that `cp` leaves, keep the one of least cross-validated
        risk, or the smallest within one standard error of that.
    cv : int, splitter or list of (train, test) pairs, default 10
        The folds for `prune`. A number gives shuffled, stratified folds, at most one a row.
    priors : array-like of shape (n_classes,), dict or Series, optional
        The classes' shares where the tree will be used, in the order of `classes_` or by
        label (chapter 12). By default their shares of the training weight.
    loss : array-like of shape (n_classes, n_classes) or DataFrame, optional
        ``loss[k][l]`` is the cost of predicting l when the class is k; the diagonal is 0.
        It steers the splits, the pruning and `predict`. `predict_proba` stays a probability.
    n_jobs : int, optional
        Threads for fitting and predicting; -1 is one for each core. The tree is the same. With
        `max_features`, `max_leaf_nodes` or a random `splitter`, its nodes grow on one thread.
    random_state : int or RandomState, optional
        Seeds `max_features`, `splitter` and the folds. Without it the folds are always the same.

    Attributes
    ----------
    tree_ : Tree
        Its weights, class shares and impurities are those under the priors.
    classes_ : array of shape (n_classes,)
    priors_, loss_ : array or None
        `priors` and `loss`, in the order of `classes_`.
    pruning_table_ : DataFrame
        With `prune`: `cp`, `n_leaves`, `risk`, `cv_risk` and `cv_se` for each subtree, root
        first. Risks are relative to the root's.
    cp_ : float
        With `prune`: the `cp` of the subtree kept.
    feature_importances_ : array of shape (n_features,)
    n_features_in_, feature_names_in_, schema_
        The training table's columns.

    Examples
    --------
    >>> X, y = [[x] for x in range(8)], list("aaaabbba")
    >>> CARTClassifier().fit(X, y).get_n_leaves(), CARTClassifier(cp=0.4).fit(X, y).get_n_leaves()
    (3, 2)
    >>> CARTClassifier(cp=1, loss=[[0, 1], [2, 0]]).fit(X, y).predict([[0]]).tolist()
    ['b']
    """

    _allowed = ALLOWED | PRUNING | {"criterion": CLASS_CRITERION}

    def __init__(
        self,
        *,
        criterion: ClassCriterion = "gini",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: MaxFeatures = None,
        class_weight: dict | Literal["balanced"] | None = None,
        categorical_features: Any = None,
        categorical_split: Literal["subset", "one_vs_rest"] = "subset",
        missing: Literal["learned", "surrogate"] = "learned",
        max_surrogates: int = 5,
        monotonic_cst: Any = None,
        ccp_alpha: float = 0.0,
        cp: float | None = None,
        prune: Literal["min", "1se"] | None = None,
        cv: Any = 10,
        priors: Any = None,
        loss: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_params(locals())

    def _costs(self, data: TrainingData) -> dict[str, Any]:
        classes = np.asarray(data.classes)
        priors = loss = None
        if self.priors is not None:
            if self.class_weight is not None:
                raise ValueError("priors would cancel class_weight. Set one of the two to None.")
            priors = read_priors(self.priors, classes, data.class_weights())
        if self.loss is not None:
            loss = read_loss(self.loss, classes)
        return {"priors_": priors, "loss_": loss}

    def _view_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {"loss": state.get("loss_")}


class CARTRegressor(Regressor, _CART):
    """A binary regression tree, whose leaves predict their rows' weighted mean.

    Each node takes the split that most lowers the squared error (chapters 5 and 6). By default
    the tree grows until no leaf can be split; ``prune="1se"`` sizes it by cross-validation.

    Parameters
    ----------
    criterion : "squared_error"
    splitter : "best" or "random", default "best"
        As for `CARTClassifier`.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf
        Limits on depth and on the size of nodes, as for `CARTClassifier`.
    min_impurity_decrease, max_leaf_nodes, max_features
        Limits on the splits made and tried, as for `CARTClassifier`.
    categorical_features, categorical_split, missing, max_surrogates
        How categories and missing values are split, as for `CARTClassifier`.
    monotonic_cst : dict, or array-like of shape (n_features,), optional
        For features given by name or position, 1 if the prediction may only rise with the
        feature, and -1 if it may only fall.
    ccp_alpha : float, default 0.0
        The price of a leaf in mean squared error, as in scikit-learn. 0 prunes nothing.
        It cannot be combined with `cp` or `prune`.
    cp : float, optional
        The price of a leaf as a share of the root's squared error, as in rpart: a branch
        stays if it raises R² by more than this for each split (chapter 11).
    prune : "min" or "1se", optional
        Of the subtrees of the tree that `cp` leaves, keep the one of least cross-validated
        squared error, or the smallest within one standard error of that.
    cv : int, splitter or list of (train, test) pairs, default 10
        The folds for `prune`. A number gives shuffled folds, at most one a row.
    n_jobs : int, optional
        Threads for fitting and predicting; -1 is one for each core. The tree is the same. With
        `max_features`, `max_leaf_nodes` or a random `splitter`, its nodes grow on one thread.
    random_state : int or RandomState, optional
        Seeds `max_features`, `splitter` and the folds. Without it the folds are always the same.

    Attributes
    ----------
    tree_ : Tree
    pruning_table_ : DataFrame
        With `prune`: `cp`, `n_leaves`, `risk`, `cv_risk` and `cv_se` for each subtree, root
        first. Risks are relative to the root's.
    cp_ : float
        With `prune`: the `cp` of the subtree kept.
    feature_importances_ : array of shape (n_features,)
    n_features_in_, feature_names_in_, schema_
        The training table's columns.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [0, 2, 16, 18]
    >>> CARTRegressor(cp=0.01).fit(X, y).predict(X)
    array([ 1.,  1., 17., 17.])
    """

    _allowed = ALLOWED | PRUNING | {"criterion": NUMERIC_CRITERION}

    def __init__(
        self,
        *,
        criterion: Literal["squared_error"] = "squared_error",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: MaxFeatures = None,
        categorical_features: Any = None,
        categorical_split: Literal["subset", "one_vs_rest"] = "subset",
        missing: Literal["learned", "surrogate"] = "learned",
        max_surrogates: int = 5,
        monotonic_cst: Any = None,
        ccp_alpha: float = 0.0,
        cp: float | None = None,
        prune: Literal["min", "1se"] | None = None,
        cv: Any = 10,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_params(locals())
