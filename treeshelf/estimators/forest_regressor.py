"""A random forest for numbers (chapters 14 and 15), and its quantiles (chapter 17)."""

import warnings
from collections.abc import Callable
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from treeshelf.ensemble.calibration import (
    MIN_ROWS,
    QuantileForest,
    calibrate,
    choose_rows,
    oob_leaves,
    oob_rows,
)
from treeshelf.ensemble.quantiles import LeafTargets, read_quantiles
from treeshelf.estimators.base import Regressor
from treeshelf.estimators.cart import CARTRegressor
from treeshelf.estimators.forest import FOREST_ALLOWED, Forest, unfitted_tree
from treeshelf.estimators.parameters import (
    FRACTION,
    NONE,
    NUMERIC_CRITERION,
    MaxFeatures,
    whole,
)
from treeshelf.estimators.single_tree import SingleTree
from treeshelf.estimators.training_data import TrainingData
from treeshelf.fitted import FittedModel, fitted_model
from treeshelf.growing.ranked_table import MAX_ROWS
from treeshelf.parallel.threads import run_all
from treeshelf.routing import Router
from treeshelf.tree import Tree

ROWS_AT_A_TIME = 4096

# For each forest's trees, the `min_samples_split` last asked for and what was built for it.
# It is kept for as long as the trees are, and never saved with them.
_QUANTILE_FORESTS: WeakKeyDictionary[Router, tuple[int | None, QuantileForest]]
_QUANTILE_FORESTS = WeakKeyDictionary()


class ForestRegressor(Regressor, Forest):
    """A random forest for numbers (chapters 14 and 15).

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    criterion : {"squared_error"}, default "squared_error"
    max_features : int, float, "sqrt", "log2" or None, default 1/3
        How many features to try, or what fraction. None tries all, which is plain bagging.
    feature_sampling, splitter, bootstrap, max_samples, oob_score
        As in `ForestClassifier`.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf
        As in `ForestClassifier`.
    min_impurity_decrease, max_leaf_nodes, categorical_features, categorical_split
        As in `ForestClassifier`.
    monotonic_cst : dict, or array-like of shape (n_features,), optional
        As in `CARTRegressor`. It holds for `predict`, and not for quantiles.
    ccp_alpha, warm_start, n_jobs, verbose, random_state
        As in `ForestClassifier`.

    Attributes
    ----------
    oob_score_ : float
        Out-of-bag R², weighted by `sample_weight`, over the rows that some tree missed.
    oob_curve_ : array of shape (n_estimators,)
        The out-of-bag mean squared error of the first 1, 2, ... trees.
    oob_prediction_ : array of shape (n_rows,)
        NaN for a row of no weight, or one that was in every bag.
    seconds_ : array of shape (n_estimators,)
        How long each tree took to grow, with any wait for the kernels to load or compile.
    target_ : array
        The targets of the training rows that have weight.
    leaf_rows_ : list of arrays
        For each tree, its bag's rows as indices into `target_`, leaf by leaf from the left.
    calibration_rows_, calibration_leaves_ : arrays
        Up to 2,000 indices into `target_`, and those rows' leaves in each tree, for quantiles.
        Where a row was in the tree's bag, its entry is 0.

    Examples
    --------
    >>> import treeshelf as ts
    >>> X, _ = ts.datasets.penguins()
    >>> X = X.dropna()
    >>> mass = X.pop("body_mass_g")
    >>> forest = ts.ForestRegressor(50, oob_score=True, random_state=0).fit(X, mass)
    >>> forest.oob_score_ > 0.8
    True
    """

    _allowed = FOREST_ALLOWED | {"criterion": NUMERIC_CRITERION}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Literal["squared_error"] = "squared_error",
        max_features: MaxFeatures = 1 / 3,
        feature_sampling: Literal["node", "tree"] = "node",
        splitter: Literal["best", "random"] = "best",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        categorical_features: Any = None,
        categorical_split: Literal["subset", "one_vs_rest"] = "subset",
        monotonic_cst: Any = None,
        ccp_alpha: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._store_params(locals())

    def predict_quantiles(
        self, X: Any, quantiles: Any = (0.05, 0.5, 0.95), min_samples_split: int | None = None
    ) -> np.ndarray:
        """Quantiles of the target given each row, with no new fit (chapter 17).

        `predict` is a weighted mean of the training targets that share the row's leaves.
        A quantile is the least of those targets at which the same weights add up to its level.
        The first call calibrates the levels, and the size of node read as a leaf, on rows that
        are out of bag. It warns if the forest has too few of those.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        quantiles : float or list of float, each from 0 to 1
            ``[0.05, 0.95]`` gives an interval meant to hold 90% of new rows' targets, or more
            if many tie with its ends. `predict_interval` allows for those.
        min_samples_split : int, optional
            Do not calibrate, and read a node with fewer rows than this as a leaf. With 2, the
            weights are exactly those behind `predict`.

        Returns
        -------
        array of shape (n_rows, n_quantiles)
            Or (n_rows,), if `quantiles` is one number.

        Examples
        --------
        >>> X, y = [[0]] * 4 + [[1]] * 4, [1, 2, 3, 4, 10, 20, 30, 40]
        >>> forest = ForestRegressor(5, bootstrap=False).fit(X, y)
        >>> forest.predict_quantiles([[0], [1]], [0.25, 0.9], min_samples_split=2).tolist()
        [[1.0, 4.0], [10.0, 40.0]]
        """
        model = fitted_model(self)
        values = model.encode(X)
        wanted = read_quantiles(quantiles)
        (whole(2) | NONE).check("min_samples_split", min_samples_split)
        return _read_off(_quantile_forest(model, min_samples_split), model, values, wanted)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """For each row, two quantiles meant to hold a share of new targets, ends included.

        They are those of `predict_quantiles` at t and 1 - t, where t is chosen on out-of-bag
        rows. For a 90% interval it is about 0.05. But where many targets tie, as ratings and
        zeros do, those quantiles hold too many, and t is larger.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float, above 0 and at most 1, default 0.9

        Returns
        -------
        array of shape (n_rows, 2)

        Examples
        --------
        >>> X, y = [[0]] * 100, [1] * 10 + [2] * 80 + [3] * 10
        >>> ForestRegressor(random_state=0).fit(X, y).predict_interval([[0]], 0.75).tolist()
        [[2.0, 2.0]]
        """
        model = fitted_model(self)
        values = model.encode(X)
        FRACTION.check("coverage", coverage)
        forest = _quantile_forest(model, None)
        return _read_off(forest, model, values, forest.interval_levels(coverage))

    def _fit(self, data: TrainingData) -> dict[str, Any]:
        learnt = super()._fit(data)
        rows = choose_rows(len(data.target), learnt["seed_"])
        trees = learnt["trees_"].trees
        leaves = oob_leaves(trees, learnt["leaf_rows_"], data.values, rows, self.n_jobs)
        return learnt | {"calibration_rows_": rows, "calibration_leaves_": leaves}

    @staticmethod
    def _tree_model(model: FittedModel, tree: Tree) -> SingleTree:
        return unfitted_tree(CARTRegressor, model)._set_fitted(model.schema, None, {"tree_": tree})

    @staticmethod
    def _loss(outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return (outputs[:, 0] - target) ** 2

    @staticmethod
    def _oob_outputs(outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_prediction_": outputs[:, 0]}


def _read_off(
    forest: QuantileForest, model: FittedModel, values: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    found = np.empty((len(values), *levels.shape))

    def predict(start: int) -> None:
        rows = slice(start, start + ROWS_AT_A_TIME)
        found[rows] = forest.predict(model.router.leaves(values[rows]), levels)

    run_all(predict, range(0, len(values), ROWS_AT_A_TIME), model.n_jobs)
    return found


def _quantile_forest(model: FittedModel, node_size: int | None) -> QuantileForest:
    asked, forest = _QUANTILE_FORESTS.get(model.router, (None, None))
    if forest is None or asked != node_size:
        forest = _build_quantile_forest(model, node_size)
        _QUANTILE_FORESTS[model.router] = node_size, forest
    return forest


def _build_quantile_forest(model: FittedModel, node_size: int | None) -> QuantileForest:
    """The plain weights at the node size given; otherwise, calibrated ones."""
    learnt = model.attributes
    bags = model.bags
    assert bags is not None

    def targets_for(size: int) -> LeafTargets:
        leaf_rows = learnt["leaf_rows_"]
        target = learnt["target_"]
        return LeafTargets(
            model.trees, leaf_rows, target, bags, int(min(size, MAX_ROWS)), model.n_jobs
        )

    if node_size is not None:
        return QuantileForest(targets_for(node_size))
    if "calibration_rows_" in learnt:
        rows = learnt["calibration_rows_"]
        leaves = learnt["calibration_leaves_"]
        oob = oob_rows(rows, leaves, learnt["target_"], bags)
        if len(oob.target) >= MIN_ROWS:
            powers_of_two = 2 ** np.arange(1, len(learnt["target_"]).bit_length() + 1)
            return calibrate(targets_for, powers_of_two, oob)
        cause = f"only {len(oob.target)} of its rows are out of some bag, and {MIN_ROWS} are needed"
        remedy = "Fit on more rows, with bootstrap=True or a max_samples below 1"
    else:
        cause = "it was saved by a version of treeshelf that kept no rows for that"
        remedy = "Fit it again"
    warnings.warn(
        f"This forest's quantiles cannot be calibrated, because {cause}. Its intervals may be far "
        f"too narrow or too wide. {remedy}, or pass min_samples_split to accept plain quantiles.",
        stacklevel=4,
    )
    return QuantileForest(targets_for(learnt.get("quantile_node_size_", 2)))
