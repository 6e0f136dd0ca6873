"""Draw the features that a node tries."""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.dtypes import Record, i64, record_type, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.rng import mix, uniform
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.workspace import NO_GAIN

SAMPLING = record_type(
    tree_seed=np.int64,
    seed=np.int64,  # the tree's or, in CART, the node's
    n_draws=np.int64,  # taken from the seed's stream so far
    shuffles=np.bool_,  # each node tries the features in a random order
    max_features=np.int64,
    random_cuts=np.bool_,
)


class FeatureSampler(NamedTuple):
    sampling: Record
    features: np.ndarray  # those that this tree may use
    order: np.ndarray  # of their places in `features`; 0, 1, 2, ... between nodes
    constant_in: np.ndarray  # by feature: a start and stop in the tree's rows where it is constant


@inlined
def node_seed(sampling: Record, start: int, n_rows: int) -> int:
    """A seed for the node of these rows, whatever nodes have come before it."""
    return mix(sampling.tree_seed, start << 32 | n_rows)


@inlined
def next_feature(sampler: FeatureSampler, n_drawn: int) -> int:
    """The next feature of a CART node. When it has tried enough, it must `restore_order`."""
    order = sampler.order[: len(sampler.features)]
    return sampler.features[unsigned(draw_feature(sampler.sampling, order, n_drawn))]


@inlined
def draw_feature(sampling: Record, features: np.ndarray, n_drawn: int) -> int:
    """The next feature to try."""
    if not sampling.shuffles:
        return features[n_drawn]
    sampling.n_draws += 1
    return shuffle_step(features, n_drawn, sampling.seed, sampling.n_draws)


@inlined
def shuffle_step(items: np.ndarray, n_drawn: int, seed: int, index: int) -> int:
    """Draw one more item in a Fisher-Yates shuffle, by that index of the seed's stream."""
    pick = unsigned(n_drawn + i64(uniform(seed, index) * (len(items) - n_drawn)))
    drawn = items[pick]
    items[pick] = items[unsigned(n_drawn)]
    items[unsigned(n_drawn)] = drawn
    return drawn


@inlined
def restore_order(order: np.ndarray, n_drawn: int) -> None:
    """Undo a shuffle of 0, 1, 2, ... Past the drawn items, only their old places have changed."""
    for i in range(n_drawn):
        old_place = order[i] if order[i] >= n_drawn else i
        order[unsigned(old_place)] = old_place
        order[i] = i


@inlined
def next_uniform(sampling: Record) -> float:
    sampling.n_draws += 1
    return uniform(sampling.seed, sampling.n_draws)


@inlined
def level_order_seed(columns: Columns, sampling: Record, feature: int) -> int:
    """The seed of the tree's random order for a feature's levels, or 0 if they need none."""
    return mix(sampling.seed + 1, feature) | 1 if columns.is_shuffled[unsigned(feature)] else 0


@inlined
def needs_more_features(
    sampling: Record, n_drawn: int, gain: float, cost: float, tolerance: float
) -> bool:
    """A node tries `max_features` features, or more if none of them gives a split.

    It stops early at a perfect split. The last three arguments may be lanes, for eight nodes.
    """
    return (gain < cost - tolerance) & ((n_drawn < sampling.max_features) | (gain <= NO_GAIN))
