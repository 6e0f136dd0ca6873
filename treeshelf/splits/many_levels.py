"""Score a split of many levels on rows that did not choose it (chapter 6).

The best subset of V levels gives each level the side that suits its own rows. That is V
choices, so it fits the node's rows well even if the column is noise. The remedy is
leave-one-out cross-validation: take each row out in turn, let the other rows of its level choose
its side, and let the other rows of that side predict it.

Beside that subset, a node tries the cuts along one fixed order of the levels. The target did not
choose the order, so they need no correction, and they let a tree go on where no subset holds up.

Targets have shape (n_rows, n_outputs): one column for a number, or one-hot for classes.
"""

import numpy as np

from treeshelf.tolerances import LEFT_OUT, TIE


def without_lone_levels(x: np.ndarray) -> np.ndarray:
    """The column, with NaN for each level that only one row has.

    With that row left out, its level is one never seen, and those count as missing.

    Examples
    --------
    >>> without_lone_levels(np.array([0.0, 1, 0, 2]))
    array([ 0., nan,  0., nan])
    """
    _, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.where(counts[level] > 1, x, np.nan)


def means_of_the_others(group: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the mean target of the other rows of its group, or NaN if there are none.

    Groups are numbered from 0.
    """
    amounts = weights[:, None] * targets
    sums = np.column_stack([np.bincount(group, column) for column in amounts.T])
    rest = np.bincount(group, weights)[group] - weights
    rest = np.where(rest > LEFT_OUT * weights, rest, np.nan)
    return (sums[group] - amounts) / rest[:, None]


def held_out_share(
    x: np.ndarray, side: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> float:
    """The share of a split's fall in squared error that remains when each row is left out.

    `x` holds each row's level, and `side` the branch, 0 or 1, that the split gives it.

    Examples
    --------
    >>> x, side, ones = np.array([0.0, 0, 1, 1]), np.array([0, 0, 1, 1]), np.ones(4)
    >>> held_out_share(x, side, np.array([[0.0], [2], [8], [10]]), ones)
    0.8125
    >>> held_out_share(x, side, np.array([[0.0], [8], [2], [10]]), ones)
    0.0
    """

    def squared(differences: np.ndarray) -> np.ndarray:
        return (differences**2).sum(axis=1)

    targets = targets - np.average(targets, 0, weights)
    means = np.array([np.average(targets[side == s], 0, weights[side == s]) for s in (0, 1)])
    fall = np.average(squared(means[side]), 0, weights)

    _, level = np.unique(x, return_inverse=True)
    level_mean = means_of_the_others(level, targets, weights)
    own_side = np.nan_to_num(means_of_the_others(side, targets, weights))  # or the node's mean
    other_side = means[1 - side]
    pull = squared(level_mean - own_side) - squared(level_mean - other_side)
    moves = (pull > LEFT_OUT * fall) & ~np.isnan(x)
    predictions = np.where(moves[:, None], other_side, own_side)

    held_out_fall = np.average(squared(targets) - squared(targets - predictions), 0, weights)
    return float(np.clip(held_out_fall / fall, 0, 1)) if fall > 0 else 0.0


def held_out_agreement(x: np.ndarray, side: np.ndarray, weights: np.ndarray) -> float:
    """For a surrogate: the weight of the rows that take the side of most others of their level."""
    known = ~np.isnan(x)
    _, level = np.unique(x[known], return_inverse=True)
    votes = np.where(side == 1, weights, -weights)[known]
    others = np.bincount(level, votes)[level] - votes
    return float(weights[known][others * np.sign(votes) > TIE * weights.sum()].sum())
