"""Draw the features that a node tries."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.rng import mix, uniform
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.workspace import NO_GAIN, SplitWorkspace

SAMPLING = record_type(
    seed=np.int64,
    n_draws=np.int64,  # taken from the seed's stream so far
    shuffles=np.bool_,  # each node tries the features in a random order
    max_features=np.int64,
    random_cuts=np.bool_,
)


class FeatureSampler(NamedTuple):
    sampling: Record
    features: np.ndarray  # those that this tree may use
    constant_in: np.ndarray  # by feature: a start and stop in the tree's rows where it is constant


@inlined
def draw_feature(sampling: Record, features: np.ndarray, n_drawn: int) -> int:
    """The next feature to try: one more step of a Fisher-Yates shuffle."""
    if sampling.shuffles:
        pick = unsigned(n_drawn + i64(next_uniform(sampling) * (len(features) - n_drawn)))
        features[n_drawn], features[pick] = features[pick], features[n_drawn]
    return features[n_drawn]


@inlined
def next_uniform(sampling: Record) -> float:
    sampling.n_draws += 1
    return uniform(sampling.seed, sampling.n_draws)


@inlined
def level_order_seed(columns: Columns, sampling: Record, feature: int) -> int:
    """The seed of the tree's random order for a feature's levels, or 0 if they need none."""
    return mix(sampling.seed + 1, feature) | 1 if columns.is_shuffled[unsigned(feature)] else 0


@inlined
def has_searched_enough(work: SplitWorkspace, sampling: Record, n_drawn: int) -> bool:
    """A node tries `max_features` features, or more if none of them gives a split."""
    is_perfect = work.best.gain >= work.node.cost - work.node.tolerance
    return is_perfect or (n_drawn >= sampling.max_features and work.best.gain > NO_GAIN)
