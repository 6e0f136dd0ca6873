"""Calibrate a forest's quantiles on its own out-of-bag rows (chapter 17).

To the trees that never saw it, a training row is a new row. So such rows can show which
size of node gives the best quantiles, and which level to ask for to get the level wanted.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs

from treeshelf import routing
from treeshelf.ensemble.bagging import Bags
from treeshelf.ensemble.losses import pinball_loss
from treeshelf.ensemble.quantiles import LeafTargets
from treeshelf.kernels.jit import repeated
from treeshelf.kernels.predict.quantiles import SKIPPED
from treeshelf.kernels.predict.walk import make_cells, walk
from treeshelf.parallel.threads import run_all
from treeshelf.table.sparse import SparseValues
from treeshelf.tree import Tree

MAX_ROWS = 2000  # enough to measure any coverage to about one point
MIN_ROWS = 20  # with fewer, a 90% interval is expected to miss less than one on each side
TRIAL_LEVELS = np.array([0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975])
GRID = np.arange(2 * MAX_ROWS + 1) / (2 * MAX_ROWS)  # the levels that are calibrated
PATIENCE = 2  # node sizes tried beyond the best so far


class OobRows(NamedTuple):
    leaves: np.ndarray  # (rows, trees); SKIPPED where the row was in the tree's bag
    target: np.ndarray
    weights: np.ndarray


class QuantileForest(NamedTuple):
    """A forest's weights and, once calibrated, two tables with an entry for each level of GRID.

    `asked` holds the level at which to read the weights to get that quantile. `tails` holds the
    quantile at which an interval must start to miss that share of the rows.
    """

    targets: LeafTargets
    asked: np.ndarray | None = None
    tails: np.ndarray | None = None

    def predict(self, leaves: np.ndarray, levels: np.ndarray) -> np.ndarray:
        if self.asked is not None:
            levels = np.interp(levels, GRID, self.asked)
        return self.targets.quantiles(leaves, levels)

    def interval_levels(self, coverage: float) -> np.ndarray:
        """The two quantiles between which that share of the targets lie, ends included."""
        missed = 1 - coverage
        tail = missed / 2 if self.tails is None else np.interp(missed, GRID, self.tails)
        return np.array([tail, 1 - tail])


def choose_rows(n_rows: int, seed: int) -> np.ndarray:
    """The training rows on which to calibrate."""
    return np.sort(np.random.default_rng(seed).choice(n_rows, min(n_rows, MAX_ROWS), replace=False))


def oob_leaves(
    trees: Sequence[Tree],
    bag_rows: Sequence[np.ndarray],
    values: np.ndarray,
    rows: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """The leaves of the chosen rows, of shape (rows, trees); 0 where the row was in the bag.

    This alone needs the features, so it is all that a fit does towards calibration.
    """
    chosen = values[rows]
    places = np.full(len(values), len(rows), np.uint32)
    places[rows] = np.arange(len(rows))
    for array in (places, *bag_rows):
        array.setflags(write=False)  # as a warm start's are, so that one kernel serves
    found = np.zeros((len(trees), len(rows)), np.int32)
    cells = None if isinstance(chosen, SparseValues) else make_cells(chosen)

    def find(batch: np.ndarray) -> None:
        for b in batch.tolist():
            if cells is None or not walk(trees[b], cells, found[b], bag_rows[b], places):
                missed = np.setdiff1d(np.arange(len(rows)), places[bag_rows[b]])
                found[b, missed] = routing.leaves(trees[b], chosen[missed])

    with repeated(len(trees)):
        run_all(find, np.array_split(np.arange(len(trees)), effective_n_jobs(n_jobs)), n_jobs)
    return found.T


def oob_rows(rows: np.ndarray, leaves: np.ndarray, target: np.ndarray, bags: Bags) -> OobRows:
    """Those of the chosen rows that some tree missed, with their leaves in just those trees."""
    is_in_bag = np.column_stack([bags.counts(b)[rows] > 0 for b in range(leaves.shape[1])])
    is_missed = ~is_in_bag.all(axis=1)
    weights = bags.row_weights[bags.present][rows]
    return OobRows(
        np.where(is_in_bag, SKIPPED, leaves)[is_missed],
        target[rows][is_missed],
        weights[is_missed] / weights.max(),
    )


def is_coarse(targets: LeafTargets, oob: OobRows) -> bool:
    """Whether most rows' targets are exactly their median, as with ratings from 1 to 5.

    Then even a single value holds more than a 50% interval should, and narrowing the intervals
    would only spoil the quantiles.
    """
    medians = targets.quantiles(oob.leaves, np.array([0.5]))[:, 0]
    return bool(np.average(medians == oob.target, weights=oob.weights) > 0.5)


def levels_to_ask(targets: LeafTargets, oob: OobRows, coarse: bool) -> np.ndarray:
    """For each level of GRID, the level below which that share of the rows' targets fell."""
    below, up_to = _shares_around(targets, oob)
    # A target that ties with others could stand anywhere among them.
    asked = _quantiles_of(np.random.default_rng(0).uniform(below, up_to), oob.weights)
    if coarse:
        return asked
    # But an interval holds every target that ties with one of its ends, so the ends move inwards.
    # Limiting that to twice the tail keeps the low quantiles of a mostly zero target at zero.
    median = np.interp(0.5, GRID, asked)
    low = np.minimum(_quantiles_of(up_to, oob.weights), 2 * asked).clip(0, median)
    high = np.maximum(_quantiles_of(below, oob.weights), 1 - 2 * (1 - asked)).clip(median, 1)
    return np.select([GRID < 0.5, GRID > 0.5], [low, high], median)


def _shares_around(targets: LeafTargets, oob: OobRows) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the share of its weights below its own target, and the share up to it."""
    below = targets.share_below(oob.leaves, oob.target, inclusive=False)
    up_to = targets.share_below(oob.leaves, oob.target, inclusive=True)
    return below, up_to


def _quantiles_of(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted quantiles of some levels, at each level of GRID."""
    order = np.argsort(levels, kind="stable")
    weights = weights[order]
    share_of_rows = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.interp(GRID, np.r_[0, share_of_rows, 1], np.r_[0, levels[order], 1])


def calibrate(
    targets_for: Callable[[int], LeafTargets], node_sizes: Iterable[int], oob: OobRows
) -> QuantileForest:
    """Of rising node sizes, take the one whose calibrated quantiles do best out of bag."""
    best = None
    least_loss = np.inf
    n_worse = 0
    for node_size in node_sizes:
        targets = targets_for(node_size)
        forest = QuantileForest(targets, levels_to_ask(targets, oob, is_coarse(targets, oob)))
        loss = _mean_loss(forest, oob)
        if best is None or loss < least_loss:
            best = forest
            least_loss = loss
            n_worse = 0
        elif (n_worse := n_worse + 1) == PATIENCE:
            break
    assert best is not None
    return _for_all_trees(best, oob)._replace(tails=_interval_tails(best, oob))


def _interval_tails(forest: QuantileForest, oob: OobRows) -> np.ndarray:
    """For each share in GRID, the t at which the quantiles t and 1 - t miss that share of the rows.

    It is half the share, unless many targets tie with the ends. At 0.5 only the median is left.
    """
    assert forest.asked is not None
    below, up_to = _shares_around(forest.targets, oob)
    # The quantiles from `first` to `last` equal the row's target.
    first = GRID[forest.asked.searchsorted(below, "right").clip(max=len(GRID) - 1)]
    last = GRID[forest.asked.searchsorted(up_to, "right") - 1]
    return _quantiles_of(np.minimum(last, 1 - first), oob.weights).clip(max=0.5)


def _mean_loss(forest: QuantileForest, oob: OobRows) -> float:
    """The pinball loss at TRIAL_LEVELS, scaled so that the tails count as the middle does."""
    quantiles = forest.predict(oob.leaves, TRIAL_LEVELS)
    losses = pinball_loss(oob.target[:, None], quantiles, TRIAL_LEVELS)
    scaled = losses / np.sqrt(TRIAL_LEVELS * (1 - TRIAL_LEVELS))
    return float(np.average(scaled.mean(axis=1), weights=oob.weights))


def _for_all_trees(forest: QuantileForest, oob: OobRows) -> QuantileForest:
    """Allow for a new row being seen by all the trees, and an out-of-bag row by only some.

    The correction that m trees need falls as 1 / m. Measure how it changes when half of each
    row's trees are left out, and follow that line to the whole forest.
    """
    is_used = oob.leaves != SKIPPED
    is_kept = is_used & (is_used.cumsum(axis=1) % 2 == 1)
    halved = oob._replace(leaves=np.where(is_kept, oob.leaves, SKIPPED))
    step = forest.asked - levels_to_ask(forest.targets, halved, is_coarse(forest.targets, oob))
    asked = forest.asked + (1 - is_used.mean()) * step
    return forest._replace(asked=np.sort(asked.clip(0, 1)))
