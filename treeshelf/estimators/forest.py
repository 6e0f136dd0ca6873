"""What both kinds of forest do: draw bags, grow trees, and score them out of bag."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state

from treeshelf.class_choice import first_best
from treeshelf.ensemble.bagging import Bags, class_chances, effective_size
from treeshelf.ensemble.fingerprints import table_fingerprint
from treeshelf.ensemble.out_of_bag import oob_predictions, out_of_bag
from treeshelf.ensemble.tree_fitter import FittedTree, TreeFitter, grow_all
from treeshelf.estimators.cart import PRUNING, prune_on_impurity
from treeshelf.estimators.ensemble import Ensemble
from treeshelf.estimators.parameters import (
    ALLOWED,
    FLAG,
    NONE,
    Allowed,
    count_features,
    growth_params,
    is_whole,
    one_of,
    whole,
)
from treeshelf.estimators.single_tree import SingleTree
from treeshelf.estimators.training_data import TrainingData
from treeshelf.fitted import Combination, FittedModel, fitted_model
from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.grower import Grower
from treeshelf.growing.many_levels import forget_lone_levels
from treeshelf.growing.params import GrowthParams
from treeshelf.kernels.checksum import fingerprint
from treeshelf.routing import Router

# The more subsets a node tries, the likelier it is to find one that fits by chance.
MAX_EXHAUSTIVE_LEVELS = 6
MAX_DRAWS_PER_ROW = 1000

POSITIVE_FLOAT = Allowed(
    "a positive float", lambda v: isinstance(v, float | np.floating) and bool(0 < v < np.inf)
)
FOREST_ALLOWED = ALLOWED | {
    "feature_sampling": one_of("node", "tree"),
    "bootstrap": FLAG,
    "max_samples": whole(1) | POSITIVE_FLOAT | NONE,
    "oob_score": FLAG | Allowed("a metric", callable),
    "ccp_alpha": PRUNING["ccp_alpha"],
    "warm_start": FLAG,
}


class Forest(Ensemble):
    """A subclass supplies its kind of tree, its loss and its out-of-bag attributes.

    Besides its trees, a fitted forest keeps what it needs to draw their bags again:
    `seed_`, `bootstrap_`, `n_draws_`, `row_weights_` and `row_chances_` (see `Bags`), and
    `fingerprints_` of the table and of the target.
    """

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """For each tree, the training rows drawn for it, each as often as it was drawn."""
        model = fitted_model(self)
        bags = bags_of(model.attributes)
        rows = np.flatnonzero(bags.present)
        return [rows.repeat(bags.counts(index).astype(int)) for index in range(len(model.trees))]

    def bag_weights(self, index: int) -> np.ndarray:
        """The weight that tree `index` gave each training row; 0 for a row out of its bag.

        Without sample or class weights, it is the number of times that the row was drawn.
        """
        model = fitted_model(self)
        bags = bags_of(model.attributes)
        weights = np.zeros(len(bags.present))
        weights[bags.present] = bags.draw(range(len(model.trees))[index])
        return weights

    def _view_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        votes = state.get("voting") == "hard"
        return {"bags": bags_of(state), "combination": Combination(votes=votes)}

    def _fit(self, data: TrainingData) -> dict[str, Any]:
        learnt = self._describe_bags(data)
        earlier = self._fitted_view() if self.warm_start else None
        if earlier is None:
            learnt["seed_"] = int(check_random_state(self.random_state).randint(2**31))
            kept: dict[str, Any] = {}
        else:
            kept = dict(earlier.attributes)
            learnt |= {name: kept[name] for name in ("seed_", "row_chances_")}
            self._check_warm_start(earlier, data, learnt)
        bags = bags_of(learnt)
        grown = self._grow(data, bags, range(len(kept.get("trees_", [])), self.n_estimators))

        trees = [prune_on_impurity(each.tree, self.ccp_alpha) for each in grown]
        learnt["trees_"] = router = Router([*kept.get("trees_", []), *trees])
        learnt["seconds_"] = np.append(kept.get("seconds_", []), [each.seconds for each in grown])
        if data.classes is None:
            learnt["leaf_rows_"] = [*kept.get("leaf_rows_", []), *(each.rows for each in grown)]
            learnt["target_"] = np.array(data.target)
        if self.oob_score:
            learnt |= self._score_out_of_bag(router, bags, data)
        return learnt

    def _describe_bags(self, data: TrainingData) -> dict[str, Any]:
        n_rows = len(data.target)
        by_class = _reweighted_classes(data) if self.bootstrap else None
        full_size = n_rows if by_class is None else effective_size(*by_class)
        wanted = self.max_samples or 1.0
        n_draws = int(wanted) if is_whole(wanted) else max(round(wanted * full_size), 1)
        if not self.bootstrap and n_draws > n_rows:
            raise ValueError(
                f"max_samples={wanted} is more than the {n_rows} rows with weight. Only "
                "bootstrap=True can draw a row twice."
            )
        if n_draws > MAX_DRAWS_PER_ROW * n_rows:
            raise ValueError(f"max_samples may be at most {MAX_DRAWS_PER_ROW} times the rows.")
        if self.oob_score and not self.bootstrap and n_draws == n_rows:
            raise ValueError(
                "oob_score=True needs rows that some trees do not see. "
                "Set bootstrap=True, or a max_samples such as 2/3."
            )
        chances = None
        if by_class is not None:
            chances = class_chances(*by_class, n_draws)[data.target]
            chances = data.for_every_row(chances, absent=0.0)
        return {
            "bootstrap_": bool(self.bootstrap),
            "n_draws_": n_draws,
            "row_weights_": data.for_every_row(data.weights, absent=0.0),
            "row_chances_": chances,
            "fingerprints_": (table_fingerprint(data.values), fingerprint(data.target)),
        }

    def _check_warm_start(
        self, earlier: FittedModel, data: TrainingData, bags: dict[str, Any]
    ) -> None:
        is_same = all(np.array_equal(earlier.attributes[name], bags[name]) for name in bags)
        is_same &= data.classes is None or np.array_equal(self.classes_, data.classes)
        if not is_same or earlier.schema != data.schema:
            raise ValueError(
                "warm_start adds trees for the same table, target, weights, bootstrap and "
                "max_samples, and one of these has changed. Set warm_start=False to start afresh."
            )
        if self.n_estimators < len(earlier.trees):
            raise ValueError(
                f"With warm_start, n_estimators={self.n_estimators} must be at least the "
                f"{len(earlier.trees)} trees already grown."
            )
        if self.n_estimators == len(earlier.trees):
            warnings.warn(
                "warm_start adds no trees unless n_estimators is raised.",
                stacklevel=5 if data.n_classes else 6,
            )

    def _grow(self, data: TrainingData, bags: Bags, indices: range) -> list[FittedTree]:
        n_rows, n_features = data.values.shape
        n_tried = count_features(self.max_features, n_features)
        params = growth_params(
            vars(self), data, max_features=n_tried, max_exhaustive_levels=MAX_EXHAUSTIVE_LEVELS
        )
        subspace = (n_features, n_tried) if self.feature_sampling == "tree" else None
        new_grower = self._grower_factory(data, params)
        fitter = TreeFitter(new_grower, bags, subspace, keeps_rows=data.classes is None)
        return grow_all(fitter, indices, n_rows * n_tried, self.n_jobs, self.verbose)

    def _grower_factory(self, data: TrainingData, params: GrowthParams) -> Callable[[], Grower]:
        table = forget_lone_levels(data.ranked(params.random_cuts, self.n_jobs))
        params = replace(params, draws_level_orders=True)
        return partial(CARTGrower, table, params, n_trees=self.n_estimators)

    def _score_out_of_bag(self, router: Router, bags: Bags, data: TrainingData) -> dict[str, Any]:
        votes = vars(self).get("voting") == "hard"
        predictions = oob_predictions(router, bags, data.values, votes, self.n_jobs)
        n_outputs = max(data.n_classes, 1)
        scored = out_of_bag(predictions, n_outputs, data.target, data.sample_weights, self._loss)
        if n_unscored := np.count_nonzero(np.isnan(scored.outputs[:, 0])):
            warnings.warn(
                f"{n_unscored:,} of {len(data.target):,} rows were in the bags of all "
                f"{len(router.trees)} trees, so the out-of-bag score leaves them out. "
                "Grow more trees.",
                stacklevel=5 if data.n_classes else 6,
            )
        return {
            "oob_curve_": scored.curve,
            "oob_score_": self._oob_score(scored.outputs, data),
        } | self._oob_outputs(data.for_every_row(scored.outputs, absent=np.nan))

    def _oob_score(self, outputs: np.ndarray, data: TrainingData) -> float:
        """The metric on the rows that have outputs. As in scikit-learn, classes are 0, 1, ..."""
        is_scored = ~np.isnan(outputs[:, 0])
        if not is_scored.any():
            return np.nan
        outputs = outputs[is_scored]
        predicted = first_best(outputs) if data.n_classes else outputs[:, 0]
        truth = data.target[is_scored].astype(predicted.dtype)
        default = accuracy_score if data.n_classes else r2_score
        metric = self.oob_score if callable(self.oob_score) else default
        if "sample_weight" not in signature(metric).parameters:
            return float(metric(truth, predicted))
        weights = data.sample_weights[is_scored] / data.sample_weights.max()
        return float(metric(truth, predicted, sample_weight=weights))

    @staticmethod
    def _loss(outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @staticmethod
    def _oob_outputs(outputs: np.ndarray) -> dict[str, np.ndarray]:
        raise NotImplementedError


def unfitted_tree(kind: type[SingleTree], forest: FittedModel, **particular: Any) -> SingleTree:
    """An unfitted tree with those of the forest's parameters that mean the same to it."""
    shared = set(signature(kind).parameters) - {"class_weight", "random_state"}
    given = {name: value for name, value in forest.parameters.items() if name in shared}
    given["max_features"] = given["max_features"] or 1.0  # the order is always random
    return kind(**given, **particular)


def _reweighted_classes(data: TrainingData) -> tuple[np.ndarray, np.ndarray] | None:
    """Each class's factor and its number of rows, or None if the factors are all alike."""
    if data.class_factors is None:
        return None
    class_sizes = np.bincount(data.target, minlength=data.n_classes)
    if np.ptp(data.class_factors[class_sizes > 0]) == 0:
        return None
    return np.where(class_sizes > 0, data.class_factors, 0), class_sizes


def bags_of(attributes: Any) -> Bags:
    names = "row_weights_", "row_chances_", "bootstrap_", "n_draws_", "seed_"
    return Bags(*(attributes[name] for name in names))
