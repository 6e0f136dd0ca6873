"""A random forest for classes (chapters 14 and 15)."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from treeshelf.class_choice import first_best
from treeshelf.estimators.base import Classifier
from treeshelf.estimators.c45 import C45Classifier
from treeshelf.estimators.cart import CARTClassifier
from treeshelf.estimators.forest import FOREST_ALLOWED, Forest, unfitted_tree
from treeshelf.estimators.id3 import ID3Classifier
from treeshelf.estimators.parameters import CLASS_CRITERION, ClassCriterion, MaxFeatures, one_of
from treeshelf.estimators.single_tree import SingleTree
from treeshelf.estimators.training_data import TrainingData
from treeshelf.fitted import FittedModel
from treeshelf.growing.grower import Grower
from treeshelf.growing.multiway import MultiwayGrower
from treeshelf.growing.params import GrowthParams, MultiwayParams
from treeshelf.table.schema import Schema
from treeshelf.tree import Tree

# A branch for each level of a noise column soon leaves no rows to learn from.
MAX_BRANCHES = 5
CART_ONLY = {"criterion": "error", "splitter": "random", "categorical_split": "one_vs_rest"}


class ForestClassifier(Classifier, Forest):
    """A random forest for classes (chapters 14 and 15).

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    algorithm : {"cart", "c45", "id3"}, default "cart"
        The kind of tree, grown unpruned. ID3 and C4.5 always use entropy, and refuse
        ``splitter="random"`` and ``categorical_split="one_vs_rest"``. C4.5's size limits count
        cases, so to them a row that is drawn twice is two. Both cut a column of more than 5
        levels in two, along an order drawn for each tree.
    criterion : {"gini", "entropy", "error"}, default "gini"
        The impurity of CART trees.
    voting : {"soft", "hard"}, default "soft"
        Average the trees' class shares, or count one vote for each tree.
    max_features : int, float, "sqrt", "log2" or None, default "sqrt"
        How many features to try, or what fraction. None tries all, which is plain bagging.
        If none of them can split a node, more are drawn until one can.
    feature_sampling : {"node", "tree"}, default "node"
        Draw the features afresh at each node, or once for each tree.
    splitter : {"best", "random"}, default "best"
        Search each feature exactly, or try one threshold drawn uniformly from its range.
    bootstrap : bool, default True
        Draw rows with replacement, or without. Each draw of a row carries its sample weight.
    max_samples : int, float or None, default None
        How many rows to draw, or what fraction of a full bag. A full bag has a draw for each
        row with weight, or fewer under `class_weight`. A bootstrap may be larger than that.
    oob_score : bool or callable, default False
        Score each training row with the trees that did not see it. A callable is the metric:
        ``metric(y_true, y_pred)`` gets classes as 0, 1, ..., and `sample_weight` if it takes that.
    class_weight : dict, "balanced" or None, default None
        A factor on the weight of each class's rows. A bootstrap then draws fewer rows of the
        lighter classes, so "balanced" gives each tree about as many of one class as of another.
        "balanced_subsample" therefore means the same.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf
        As in `CARTClassifier`. A row that is drawn twice counts as one row of weight 2.
    min_impurity_decrease, max_leaf_nodes, categorical_features, categorical_split
        As in `CARTClassifier`, but a column of more than 12 levels is split along an order
        drawn for each tree, unless its best subset holds up on held-out rows.
        Every subset is tried only up to 6 levels.
    monotonic_cst : dict, or array-like of shape (n_features,), optional
        As in `CARTClassifier`.
    ccp_alpha : float, default 0.0
        Prune each tree on its own bag, at this price of a leaf in impurity. 0 prunes nothing.
    warm_start : bool, default False
        Keep the trees already grown on this same table by this same algorithm, and add to them.
    n_jobs : int or None, default None
        Threads for fitting and predicting; -1 is one for each core. The result is the same.
    verbose : int, default 0
        Show a progress bar.
    random_state : int, RandomState or None, default None

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    algorithm_ : str
        The kind of tree that was grown.
    oob_score_ : float
        Out-of-bag accuracy, weighted by `sample_weight`, over the rows that some tree missed.
    oob_curve_ : array of shape (n_estimators,)
        The out-of-bag error rate of the first 1, 2, ... trees.
    oob_decision_function_ : array of shape (n_rows, n_classes)
        Out-of-bag class shares; NaN for a row of no weight, or one that was in every bag.
    seconds_ : array of shape (n_estimators,)
        How long each tree took to grow, with any wait for the kernels to load or compile.

    Examples
    --------
    >>> import treeshelf as ts
    >>> X, y = ts.datasets.penguins()
    >>> forest = ts.ForestClassifier(50, oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.95
    True
    """

    algorithm_: str
    _allowed = FOREST_ALLOWED | {
        "algorithm": one_of("cart", "c45", "id3"),
        "criterion": CLASS_CRITERION,
        "class_weight": FOREST_ALLOWED["class_weight"] | one_of("balanced_subsample"),
        "voting": one_of("soft", "hard"),
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        algorithm: Literal["cart", "c45", "id3"] = "cart",
        criterion: ClassCriterion = "gini",
        voting: Literal["soft", "hard"] = "soft",
        max_features: MaxFeatures = "sqrt",
        feature_sampling: Literal["node", "tree"] = "node",
        splitter: Literal["best", "random"] = "best",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        class_weight: dict | Literal["balanced", "balanced_subsample"] | None = None,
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

    def _set_fitted(
        self, schema: Schema, classes: np.ndarray | None, learnt: dict[str, Any]
    ) -> Self:
        return super()._set_fitted(schema, classes, {"algorithm_": self.algorithm} | learnt)

    def _check_warm_start(
        self, earlier: FittedModel, data: TrainingData, bags: dict[str, Any]
    ) -> None:
        super()._check_warm_start(earlier, data, bags)
        if self.algorithm != self.algorithm_:
            raise ValueError(
                f"warm_start cannot add trees of algorithm={self.algorithm!r} to a forest grown "
                f"with {self.algorithm_!r}. Set it back, or set warm_start=False to start afresh."
            )

    def _grower_factory(self, data: TrainingData, params: GrowthParams) -> Callable[[], Grower]:
        if self.algorithm == "cart":
            return super()._grower_factory(data, params)
        if params.directions:
            raise ValueError(f"monotonic_cst needs algorithm='cart', not {self.algorithm!r}.")
        for name, value in CART_ONLY.items():
            if getattr(self, name) == value:
                raise ValueError(
                    f"{name}={value!r} needs algorithm='cart', not {self.algorithm!r}, which has "
                    f"its own way to split. Leave {name} at its default."
                )
        is_shuffled = data.schema.n_levels > MAX_BRANCHES
        table = data.ranked(keep_distinct=True, n_jobs=self.n_jobs, is_shuffled=is_shuffled)
        multiway_params = MultiwayParams(**vars(params), algorithm=self.algorithm)
        return partial(MultiwayGrower, table, multiway_params)

    @staticmethod
    def _tree_model(model: FittedModel, tree: Tree) -> SingleTree:
        algorithm = model.attributes["algorithm_"]
        if algorithm == "c45":
            estimator = unfitted_tree(C45Classifier, model, confidence=None)
        elif algorithm == "id3":
            estimator = unfitted_tree(ID3Classifier, model)
        else:
            estimator = unfitted_tree(CARTClassifier, model)
        learnt: dict[str, Any] = {"tree_": tree}
        if "class_counts_" in model.attributes:
            learnt["class_counts_"] = model.attributes["class_counts_"]
        return estimator._set_fitted(model.schema, model.classes, learnt)

    @staticmethod
    def _loss(outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return first_best(outputs) != target

    @staticmethod
    def _oob_outputs(outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_decision_function_": outputs}
