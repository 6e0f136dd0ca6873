"""What every grower does, whatever kind of tree it grows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import RankedTable, power_of_two_below
from treeshelf.kernels.split.workspace import SplitWorkspace
from treeshelf.tree import Tree

MAX_PLAIN_WEIGHT = 2**24


class Grower(ABC):
    """Grows trees on one table, one after another, reusing its scratch space.

    Callers give weights in any unit, and the tree's weights come back in that unit.
    In between, the kernels get them in a unit that is safe to square.
    """

    batch_size = 1  # the most trees that `grow_batch` takes

    def __init__(self, table: RankedTable, params: GrowthParams) -> None:
        self.table = table
        self.params = params

    def grow(self, weights: np.ndarray, seed: int = 0, features: np.ndarray | None = None) -> Tree:
        """Grow a tree on the rows of positive weight, using only `features` if given."""
        return self.grow_batch(weights[None], [seed], None if features is None else [features])[0]

    def grow_batch(
        self, weights: np.ndarray, seeds: Sequence[int], features: Sequence | None = None
    ) -> list[Tree]:
        """As `grow`, for some trees at once. Each argument has an entry for each tree."""
        if features is None:
            features = [np.arange(len(self.table.columns.n_levels))] * len(seeds)
        units = [self.weight_unit(heaviest) for heaviest in weights.max(axis=1).tolist()]
        scaled = in_units(weights, np.array(units)[:, None])
        trees = self._grow_batch(scaled, np.array(seeds, np.int64), np.array(features, np.int64))
        return [
            tree if unit == 1 else tree._replace(weight=tree.weight * unit).read_only()
            for tree, unit in zip(trees, units, strict=True)
        ]

    def weight_unit(self, heaviest: float) -> float:
        """The weight that the kernels are to see as 1."""
        return 1.0 if 1 <= heaviest <= MAX_PLAIN_WEIGHT else power_of_two_below(heaviest)

    @abstractmethod
    def _grow_batch(
        self, weights: np.ndarray, seeds: np.ndarray, features: np.ndarray
    ) -> list[Tree]:
        """Grow read-only trees on weights that are already scaled."""


def in_units(weights: np.ndarray, unit: np.ndarray | float) -> np.ndarray:
    """The weights over `unit`, as the one type of array for which the kernels are compiled."""
    is_ready = np.equal(unit, 1).all() and weights.dtype == np.float64 and weights.flags.carray
    return weights if is_ready else np.divide(weights, unit, dtype=np.float64, order="C")


def doubled(array: np.ndarray) -> np.ndarray:
    """A copy with room for as many again."""
    larger = np.empty((2 * len(array), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def with_log_table(work: SplitWorkspace, weights: np.ndarray) -> SplitWorkspace:
    """If the weights are integers, spare entropy its logarithms with a table up to their total."""
    total = weights.sum()
    has_table = total <= MAX_PLAIN_WEIGHT and (weights == np.rint(weights)).all()
    work.settings["has_log_table"] = has_table
    if not has_table or len(work.x_log_x) > total:
        return work
    x = np.arange(total + 1.0)
    return work._replace(x_log_x=x * np.log2(np.maximum(x, 1)))
