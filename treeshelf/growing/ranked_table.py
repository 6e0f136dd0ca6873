"""A training table as the growers want it: ranked once, then shared by every tree."""

import math
from dataclasses import dataclass

import numpy as np

from treeshelf.growing.sparse import rank_sparse
from treeshelf.kernels.ranking import rank_columns
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.sparse import SparseColumns
from treeshelf.kernels.split.workspace import MISSING
from treeshelf.parallel.threads import run_all
from treeshelf.table.sparse import SparseValues

MAX_ROWS = 500_000_000
NEVER = MAX_ROWS + 1  # a number of rows that no node reaches
MAX_LEVELS = 16_000_000
TARGET_SPREADS = 1e-150, 1e150  # beyond these, a squared error is not a float
VALUES_RANKED_TOGETHER = 2**17


@dataclass(frozen=True)
class RankedTable:
    """Encoded columns, their ranks, and the target.

    `target` holds class numbers as floats or, if `n_classes` is 0, the numeric target in
    multiples of `target_unit`, which keeps its squares far from overflow.
    """

    values: np.ndarray
    columns: Columns
    target: np.ndarray
    target_unit: float
    n_classes: int
    sparse: SparseColumns | None = None  # the keys, if the values are sparse


def rank_table(
    values: np.ndarray,
    n_levels: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    keep_distinct: bool = False,
    n_jobs: int | None = None,
    is_shuffled: np.ndarray | None = None,
) -> RankedTable:
    """Rank the columns.

    `keep_distinct` also keeps each rank's value, for random cuts and multiway trees.
    `is_shuffled` marks the categories that a multiway tree is to cut along a random order.
    """
    n_rows, n_features = values.shape
    if n_rows > MAX_ROWS or n_levels.max() > MAX_LEVELS:
        raise ValueError(
            f"A table may have {MAX_ROWS:,} rows and a column {MAX_LEVELS:,} levels; "
            f"this one has {n_rows:,} and {n_levels.max():,}. Fit on a sample of the rows."
        )
    unit = 1.0 if n_classes else _target_unit(target)
    is_sparse = isinstance(values, SparseValues)
    ranks = np.empty((n_features, 0 if is_sparse else n_rows), np.uint32)
    n_keys = n_levels.astype(np.int64)

    def rank(features: slice) -> None:
        block = np.array(values[:, features].T, dtype=np.float64, order="C")
        if n_levels[features].any():  # a level's code is its key
            ranks[features] = np.nan_to_num(block, nan=MISSING, copy=False)
        else:
            n_keys[features] = rank_columns(block, ranks[features])

    sparse = None
    if isinstance(values, SparseValues):
        sparse = rank_sparse(values)
    else:
        run_all(rank, _runs_of_like_columns(n_levels, n_rows), n_jobs)
    kept = enumerate(n_levels if keep_distinct else [])
    distinct = [np.empty(0) if n else np.unique(values[:, j]) for j, n in kept]
    starts = np.cumsum([0, *map(len, distinct)])
    is_shuffled = np.zeros(n_features, bool) if is_shuffled is None else is_shuffled
    columns = Columns(
        ranks,
        n_keys,
        n_levels.astype(np.int64),
        is_shuffled,
        np.concatenate([[], *distinct], dtype=float),
        starts,
        has_fixed_order=np.zeros(n_features, bool),
        min_subset_rows=np.full(n_features, NEVER),
        drawn_index=np.full(n_features, -1),
        drawn_keys=np.empty((0, ranks.shape[1]), np.uint32),
    )
    return RankedTable(values, columns, target / unit, unit, n_classes, sparse)


def _target_unit(target: np.ndarray) -> float:
    spread = float(target.max()) - float(target.min())
    if spread and not TARGET_SPREADS[0] <= spread <= TARGET_SPREADS[1]:
        raise ValueError(
            f"The target's range is {spread:.3g}, and its squared error can be held only for a "
            f"range from {TARGET_SPREADS[0]:g} to {TARGET_SPREADS[1]:g}. Give y in another unit."
        )
    return power_of_two_below(spread or 1.0)


def power_of_two_below(size: float) -> float:
    """Dividing by a power of two rounds nothing."""
    return math.ldexp(0.5, math.frexp(size)[1])


def _runs_of_like_columns(n_levels: np.ndarray, n_rows: int) -> list[slice]:
    is_category = n_levels > 0
    longest = max(VALUES_RANKED_TOGETHER // n_rows, 1)
    is_start = np.arange(len(n_levels)) % longest == 0
    is_start[1:] |= is_category[1:] != is_category[:-1]
    edges = [*np.flatnonzero(is_start).tolist(), len(n_levels)]
    return [slice(*pair) for pair in zip(edges, edges[1:], strict=False)]
