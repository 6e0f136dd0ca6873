"""How to grow a tree: an estimator's parameters, checked and resolved for its grower."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GrowthParams:
    """The limits and options of a CART tree. Sizes are in rows, not fractions."""

    criterion: str
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    min_split_impurity: float = 0.0  # a node's impurity times its share of the weight
    max_leaf_nodes: int | None = None
    max_features: int | None = None  # if given, each node tries features in a random order
    random_cuts: bool = False
    one_vs_rest: bool = False
    max_exhaustive_levels: int = 12
    draws_level_orders: bool = False  # for columns of many levels, as a forest's trees do
    max_surrogates: int | None = None  # None learns a side for missing values instead
    directions: tuple[int, ...] | None = None  # by feature: 1 or -1 if predictions are monotonic


@dataclass(frozen=True)
class MultiwayParams(GrowthParams):
    """The same for ID3 or C4.5, whose criterion is always entropy.

    C4.5's size limits count cases, that is, weight. A column that `rank_table` was told to
    shuffle is cut in two along a random order, in which case the tree cannot be pruned.
    """

    criterion: str = "entropy"
    algorithm: str = "id3"
    min_gain: float = 0.0
    confidence: float | None = None
    subtree_raising: bool = True
