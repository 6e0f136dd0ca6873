"""What every grower does, whatever kind of tree it grows."""

from abc import ABC, abstractmethod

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

    def __init__(self, table: RankedTable, params: GrowthParams) -> None:
        self.table = table
        self.params = params

    def grow(self, weights: np.ndarray, seed: int = 0, features: np.ndarray | None = None) -> Tree:
        """Grow a tree on the rows of positive weight, using only `features` if given."""
        if features is None:
            features = np.arange(len(self.table.columns.n_levels))
        unit = self.weight_unit(weights)
        tree = self._grow(in_units(weights, unit), seed, np.array(features, np.int64))
        if unit != 1:
            tree = tree._replace(weight=tree.weight * unit)
        return tree.read_only()

    def weight_unit(self, weights: np.ndarray) -> float:
        """The weight that the kernels are to see as 1."""
        heaviest = weights.max()
        return 1.0 if 1 <= heaviest <= MAX_PLAIN_WEIGHT else power_of_two_below(heaviest)

    @abstractmethod
    def _grow(self, weights: np.ndarray, seed: int, features: np.ndarray) -> Tree:
        """Grow a tree on weights that are already scaled."""


def in_units(weights: np.ndarray, unit: float) -> np.ndarray:
    """The weights over `unit`, as the one type of array for which the kernels are compiled."""
    is_ready = unit == 1 and weights.dtype == np.float64 and weights.flags.carray
    return weights if is_ready else np.divide(weights, unit, dtype=np.float64)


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
