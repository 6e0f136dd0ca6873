"""What both kinds of boosted model do: set rows aside, add trees, and follow the loss."""

import warnings
from collections.abc import Iterator
from itertools import islice
from numbers import Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state

from treeshelf.ensemble.boosting import Growers, Rows, boost, held_out_rows, tree_scores
from treeshelf.ensemble.losses import Loss
from treeshelf.estimators.cart import CARTRegressor
from treeshelf.estimators.ensemble import Ensemble
from treeshelf.estimators.parameters import (
    ALLOWED,
    FLAG,
    Allowed,
    growth_params,
    number,
    whole,
)
from treeshelf.estimators.single_tree import SingleTree
from treeshelf.estimators.training_data import TrainingData, is_present
from treeshelf.fitted import UNSEEN, Combination, FittedModel, fitted_model
from treeshelf.growing.bins import bin_columns
from treeshelf.growing.newton import NewtonGrower
from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import RankedTable
from treeshelf.importance import total_impurity_importance
from treeshelf.kernels.jit import repeated
from treeshelf.parallel.progress import progress_bar
from treeshelf.table.features import encode_table
from treeshelf.table.target import encode_numbers, encode_weights, match_classes, refuse_reordered
from treeshelf.tree import Tree


def above_zero(wording: str, most: float) -> Allowed:
    return Allowed(
        wording, lambda v: isinstance(v, Real) and not isinstance(v, bool) and 0 < float(v) <= most
    )


INNER_FRACTION = above_zero("a number between 0 and 1", np.nextafter(1, 0))
BOOSTING_ALLOWED = ALLOWED | {
    "learning_rate": above_zero("a finite number above 0", np.finfo(float).max),
    "l2_regularization": number(0),
    "subsample": above_zero("a fraction in (0, 1]", 1),
    "early_stopping": FLAG,
    "validation_fraction": INNER_FRACTION,
    "n_iter_no_change": whole(1),
}
# How the trees of `estimators_` describe themselves.
TREE_PARAMETERS = ("max_depth", "max_leaf_nodes", "min_samples_leaf", "categorical_features")


class Boosting(Ensemble):
    """A subclass supplies its loss."""

    _allowed = BOOSTING_ALLOWED

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from a table. If this fails, the model stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for any model. A row of weight 0 is absent.
        X_val, y_val, sample_weight_val : optional
            Other rows, whose loss is recorded in `validation_loss_`. Early stopping then watches
            these, and sets none of `X` aside.
        """
        data = self._read(X, y, sample_weight)
        seed = int(check_random_state(self.random_state).randint(2**31))
        validation = None
        sets_aside = False
        if not (X_val is None and y_val is None and sample_weight_val is None):
            validation = self._read_validation(data, X_val, y_val, sample_weight_val)
        elif self.early_stopping:
            sets_aside = True
            data, validation = set_aside(data, self.validation_fraction, seed)
        _warn_if_too_few_rows(len(data.target), boosting_params(vars(self), data).min_samples_leaf)
        learnt = self._boost(data, validation, seed) | {"sets_aside_": sets_aside}
        return self._set_fitted(data.schema, data.classes, learnt)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all the splits in all the trees."""
        model = fitted_model(self)
        return total_impurity_importance(model.trees, len(model.schema.columns))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` would give after one round, after two, and so on."""
        model = fitted_model(self)
        stages = staged_scores(model, model.encode(X))
        return (model.decide(model.combination.apply_link(scores)) for scores in stages)

    def _loss_for(self, data: TrainingData) -> Loss:
        """The loss, if it suits these rows' targets."""
        raise NotImplementedError

    def _read_validation(
        self, data: TrainingData, X: Any, y: Any, sample_weight: Any
    ) -> TrainingData:
        if X is None or y is None:
            raise ValueError("Validation needs both X_val and y_val.")
        refuse_reordered(X, y_val=y, sample_weight_val=sample_weight)
        values = encode_table(X, data.schema, type(self).__name__, lambda feature: True)
        if data.classes is None:
            target = encode_numbers(y, len(values))
        else:
            target = match_classes(y, data.classes, len(values))
        weights = given = encode_weights(sample_weight, len(values))
        kept = is_present(weights)
        if data.classes is not None:
            kept &= target != UNSEEN  # no round changes the loss of a class that y lacks
            if data.class_factors is not None:
                weights = given * data.class_factors[target]
                kept &= weights > 0
        if not kept.any():
            raise ValueError("No row of X_val has both some weight and a class that is in y.")
        return TrainingData(
            values[kept], data.schema, target[kept], data.classes, weights[kept], kept, given[kept]
        )

    def _boost(
        self, data: TrainingData, validation: TrainingData | None, seed: int
    ) -> dict[str, Any]:
        loss = self._loss_for(data)
        table = data.ranked(n_jobs=self.n_jobs)
        offset = loss.best_constant(data.target, data.weights)
        rows = starting_rows(data, offset)
        watched = {"train_loss_": rows}
        if validation is not None:
            self._loss_for(validation)
            watched["validation_loss_"] = starting_rows(validation, offset)
        curves = {name: [each.mean_loss(loss)] for name, each in watched.items()}

        growers = self._growers(data, table, rows, loss)
        rounds = boost(rows, loss, growers, self.learning_rate, self.subsample, seed)
        trees: list[Tree] = []
        n_kept = 0
        with (
            progress_bar(self.n_estimators, "round", self.verbose) as advance,
            repeated(self.n_estimators * len(offset)),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            for n_rounds, new_trees in enumerate(islice(rounds, self.n_estimators), 1):
                trees += new_trees
                if unseen := watched.get("validation_loss_"):
                    for scores, tree in zip(unseen.scores, new_trees, strict=True):
                        scores += tree_scores(tree, unseen.values)
                for name, each in watched.items():
                    curves[name].append(each.mean_loss(loss))
                self._check_progress(curves["train_loss_"][-1], new_trees)
                advance(1)
                if not self.early_stopping or _is_best(curves["validation_loss_"], n_kept):
                    n_kept = n_rounds
                elif n_rounds - n_kept >= self.n_iter_no_change:
                    break
        return {name: np.array(curve) for name, curve in curves.items()} | {
            "trees_": trees[: n_kept * len(offset)],
            "n_iter_": n_kept,
            "offset_": offset,
            "link_": loss.link,
            "seed_": seed,
        }

    def _growers(self, data: TrainingData, table: RankedTable, rows: Rows, loss: Loss) -> Growers:
        params = boosting_params(vars(self), data)
        bins = bin_columns(table.columns)
        l2 = float(self.l2_regularization)
        gradients, hessians = loss.derivatives(rows.y, rows.scores)
        n_threads = min(effective_n_jobs(self.n_jobs), len(rows.scores))
        return [
            NewtonGrower(table, bins, params, l2, gradients, hessians, rows.weights)
            for _ in range(n_threads)
        ]

    def _check_progress(self, train_loss: float, trees: list[Tree]) -> None:
        if not (np.isfinite(train_loss) and all(np.isfinite(t.impurity[0]) for t in trees)):
            raise ValueError(
                f"With learning_rate={self.learning_rate}, each step overshoots and the loss "
                "grows without limit. Use a learning rate of 1 or less."
            )

    def _grows_on_sparse(self) -> bool:
        return False

    def _view_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {"combination": Combination(offset=state["offset_"], link=state["link_"])}

    @staticmethod
    def _tree_model(model: FittedModel, tree: Tree) -> SingleTree:
        single = CARTRegressor(**{name: model.parameters[name] for name in TREE_PARAMETERS})
        return single._set_fitted(model.schema, None, {"tree_": tree})


def boosting_params(parameters: Any, data: TrainingData) -> GrowthParams:
    return growth_params({**parameters, "min_samples_split": 2}, data, criterion="squared_error")


def _warn_if_too_few_rows(n_rows: int, min_leaf_rows: int) -> None:
    if min_leaf_rows > 1 and n_rows < 2 * min_leaf_rows:
        warnings.warn(
            f"No tree can split {n_rows:,} rows into leaves of at least {min_leaf_rows:,}, so this "
            "model predicts the same for every row. Lower min_samples_leaf.",
            stacklevel=3,
        )


def starting_rows(data: TrainingData, offset: np.ndarray) -> Rows:
    scores = np.repeat(offset[:, None], len(data.target), axis=1)
    weights = np.require(data.weights, np.float64, ["C", "W"])
    return Rows(data.values, data.target, weights, weights / weights.sum(), scores)


def set_aside(data: TrainingData, fraction: float, seed: int) -> tuple[TrainingData, TrainingData]:
    """The rows to learn from, and those on which to stop early."""
    is_held_out = held_out_rows(data.target, data.classes is not None, fraction, seed)
    if not is_held_out.any():
        raise ValueError(
            f"early_stopping=True sets some rows aside, and none of these {len(is_held_out)} can "
            "be spared. Pass X_val and y_val to fit, or set early_stopping=False."
        )
    return _part(data, ~is_held_out), _part(data, is_held_out)


def staged_scores(model: FittedModel, values: np.ndarray) -> Iterator[np.ndarray]:
    """The raw scores after each round, of shape (n_rows, n_scores)."""
    totals = np.zeros((len(values), model.n_scores))
    for index, tree in enumerate(model.trees):
        k = index % model.n_scores
        totals[:, k] += tree_scores(tree, values)
        if k == model.n_scores - 1:
            yield model.attributes["offset_"] + totals


def _is_best(curve: list[float], best_round: int) -> bool:
    """Whether the last round beats the best so far. A model keeps at least its first round."""
    return best_round == 0 or curve[-1] < curve[best_round]


def _part(data: TrainingData, kept: np.ndarray) -> TrainingData:
    present = data.present.copy()
    present[data.present] = kept
    return data._replace(
        values=data.values[kept],
        target=data.target[kept],
        weights=data.weights[kept],
        sample_weights=data.sample_weights[kept],
        present=present,
    )
