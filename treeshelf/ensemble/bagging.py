"""Which rows each tree of a forest learns from (chapter 14)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treeshelf.impurity import ratio
from treeshelf.kernels.rng import draw_bootstrap, draw_subsample

MIN_CLASS_ROWS = 5  # a smaller class cannot be learnt, so the others lose no rows for its sake
MAX_DRAW_RATE = 2.0  # a row drawn twice on average is still out of one bag in e², about 7


@dataclass(frozen=True, eq=False)
class Bags:
    """The bag of every tree, drawn again from the forest's seed whenever it is needed.

    A bootstrap makes `n_draws` draws with replacement, and a subsample picks `n_draws`
    different rows. Each draw of a row brings its weight divided by its chance, so on
    average every bag weighs the rows as the table does.

    Attributes
    ----------
    row_weights : array of shape (n_rows,)
        The weight of each row of the training table. A bag covers the rows that have any.
    row_chances : array of shape (n_rows,), or None
        A bootstrap draws the rows in proportion to these. None gives each a chance of 1.
    """

    row_weights: np.ndarray
    row_chances: np.ndarray | None
    bootstrap: bool
    n_draws: int
    seed: int

    @cached_property
    def present(self) -> np.ndarray:
        """Which rows of the training table have weight."""
        return self.row_weights > 0

    @property
    def leave_rows_out(self) -> bool:
        """Whether a tree can miss a row."""
        return self.bootstrap or self.n_draws < int(self.present.sum())

    def tree_seed(self, index: int) -> int:
        """The seed of one tree, spaced so that it may use the next three as well."""
        return (self.seed << 31) + 4 * index

    def counts(self, index: int) -> np.ndarray:
        """How often each present row was drawn for one tree."""
        return self._count_draws([index])[0]

    def draw(self, index: int) -> np.ndarray:
        """The weight of each present row in one tree's bag; 0 for a row that is out of it."""
        return self.draw_many([index])[0]

    def draw_many(self, indices: Sequence[int]) -> np.ndarray:
        """The same for several trees, of shape (trees, present rows)."""
        bags = self._count_draws(indices)
        if self._weights_of_draws is not None:
            bags *= self._weights_of_draws
        return bags

    def _count_draws(self, indices: Sequence[int]) -> np.ndarray:
        all_counts = np.empty((len(indices), np.count_nonzero(self.present)))
        for index, counts in zip(indices, all_counts, strict=True):
            stream = self.tree_seed(index) + 2
            if self.bootstrap:
                draw_bootstrap(stream, self.n_draws, *self._sampling_tables, counts)
            else:
                draw_subsample(stream, self.n_draws, np.ones(len(counts)), counts)
        return all_counts

    @cached_property
    def _weights_of_draws(self) -> np.ndarray | None:
        """What one draw of each present row weighs, or None if that is always 1."""
        weights = self.row_weights[self.present]
        if self.row_chances is not None:
            weights /= self.row_chances[self.present]
        return None if (weights == 1).all() else weights

    @cached_property
    def _sampling_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows' cumulative chances and an index into them; both empty for equal chances."""
        chances = np.ones(1) if self.row_chances is None else self.row_chances[self.present]
        if chances.min() == chances.max():
            return np.empty(0), np.empty(0, np.intp)
        cumulative = np.cumsum(chances)
        cumulative /= cumulative[-1]
        return cumulative, np.searchsorted(cumulative, np.arange(len(chances)) / len(chances))


def effective_size(class_factors: np.ndarray, class_sizes: np.ndarray) -> float:
    """(Σw)² / Σw²: how many evenly weighted rows are worth as much as the reweighted table.

    Examples
    --------
    >>> effective_size(np.array([1.0, 9.0]), np.array([90, 10]))
    36.0
    """
    is_small = class_sizes < MIN_CLASS_ROWS
    sizes = np.where(is_small, 0, class_sizes)
    factors = np.where(is_small, 0, class_factors)
    factors = ratio(factors, factors.max())  # so that their squares cannot overflow
    size_of_large_classes = ratio((sizes @ factors) ** 2, sizes @ factors**2)
    return float(size_of_large_classes + class_sizes[is_small].sum())


def class_chances(class_factors: np.ndarray, class_sizes: np.ndarray, n_draws: int) -> np.ndarray:
    """The chance of a row of each class: its factor, cut down if it would be drawn too often.

    A row that is in every bag can never be scored out of bag.

    Examples
    --------
    >>> class_chances(np.array([1.0, 9.0]), np.array([90, 10]), n_draws=65)
    array([1., 4.])
    """
    max_rate = MAX_DRAW_RATE * max(n_draws / class_sizes.sum(), 1)
    is_capped = np.zeros(len(class_factors), bool)
    while True:  # capping one class leaves more draws for the others, which may then need it too
        draws_left = n_draws - max_rate * class_sizes[is_capped].sum()
        ceiling = max_rate * (class_sizes * class_factors)[~is_capped].sum() / draws_left
        is_over = ~is_capped & (class_factors > ceiling)
        if not is_over.any():
            return np.minimum(class_factors, ceiling)
        is_capped |= is_over
