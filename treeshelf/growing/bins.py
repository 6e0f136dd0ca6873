"""Give every column fixed bins, for the histograms of boosted trees.

The bins only speed up the search. A threshold may still fall between any two values.
"""

import math

import numpy as np

from treeshelf.kernels.boosting.histograms import N_RESERVED_BINS, Bins
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.kernels.split.workspace import MAX_BINS, MISSING

MAX_BINNED_ROWS = 100_000_000  # beyond this, a bin and a place in it may not fit in one key
BINS_PER_ROOT_OF_ROWS = 2.5
# A column may exceed the bins wanted by one for every this many rows, if each value then has a
# bin of its own. That costs less than searching inside bins.
ROWS_PER_SPARE_BIN = 25


def bin_columns(columns: Columns) -> Bins:
    """Choose the bins, and respace the ranks so that a key's high bits are its bin."""
    n_features, n_rows = columns.ranks.shape
    if n_rows > MAX_BINNED_ROWS:
        raise ValueError(
            f"Boosting takes up to {MAX_BINNED_ROWS:,} rows, and this table has {n_rows:,}. "
            "Fit on a sample of the rows."
        )
    n_wanted = min(math.ceil(BINS_PER_ROOT_OF_ROWS * math.sqrt(n_rows)), MAX_BINS // 2 - 1)
    shifts = np.zeros(n_features, np.int64)
    widths = [np.zeros(N_RESERVED_BINS)]
    levels = [np.zeros(N_RESERVED_BINS, np.intp)]
    for feature, keys in enumerate(columns.ranks):
        if n_levels := columns.n_levels[feature]:
            binned = _binned_levels(keys, n_levels)
            n_values = np.ones(len(binned))
        else:
            n_values, shifts[feature] = _respace(keys, n_wanted)
            binned = np.zeros(len(n_values), np.intp)
        widths.append(np.append(n_values, 0))
        levels.append(np.append(binned, 0))
    starts = np.cumsum([len(each) for each in widths])

    of_cell = np.empty((n_rows, n_features), np.uint16 if starts[-1] <= 2**16 else np.uint32)
    for feature, keys in enumerate(columns.ranks):
        start = int(starts[feature])
        missing_bin = int(starts[feature + 1]) - 1
        if n_levels := int(columns.n_levels[feature]):
            bin_of_level = np.full(n_levels + 1, missing_bin)
            bin_of_level[levels[feature + 1][:-1]] = np.arange(start, missing_bin)
            of_cell[:, feature] = bin_of_level[np.minimum(keys, n_levels)]
        else:
            known_bins = (keys >> int(shifts[feature])) + start
            of_cell[:, feature] = np.where(keys == MISSING, missing_bin, known_bins)
    is_wide = np.concatenate(widths) > 1
    return Bins(of_cell, starts, shifts, is_wide, np.concatenate(levels).astype(np.uint32))


def _binned_levels(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """The levels that need a bin. Among many, one that has a single row counts as missing."""
    counts = np.bincount(codes[codes != MISSING], minlength=n_levels)
    return np.flatnonzero(counts > (1 if n_levels > MAX_PLAIN_LEVELS else 0))


def _respace(keys: np.ndarray, n_wanted: int) -> tuple[np.ndarray, int]:
    """Change a column's ranks in place. Return each bin's number of values, and the shift."""
    is_known = keys != MISSING
    ranks = keys[is_known]
    counts = np.bincount(ranks)
    if len(counts) <= min(n_wanted + len(keys) // ROWS_PER_SPARE_BIN, MAX_BINS):
        return np.ones(len(counts)), 0
    firsts = first_values(counts, n_wanted)
    widths = np.diff(firsts, append=len(counts))
    shift = int(widths.max() - 1).bit_length()
    moves = (np.arange(len(firsts)) << shift) - firsts
    keys[is_known] = (np.arange(len(counts)) + np.repeat(moves, widths))[ranks]
    return widths, shift


def first_values(counts: np.ndarray, n_wanted: int) -> np.ndarray:
    """The rank at which each bin begins, given the number of rows of each rank.

    A few rows change the gain most where one side is small. So the bins narrow towards both
    ends, which makes their bounds about equally tight. A value that would fill a bin has its own.

    Examples
    --------
    >>> first_values(np.ones(100), 6).tolist()
    [0, 7, 25, 50, 75, 94]
    """
    shares = np.append(0, np.cumsum(counts)) / counts.sum()
    places = np.arcsin(np.sqrt(shares)) * (2 / np.pi * n_wanted) + 1e-9
    begins = np.diff(np.floor(places[:-1]), prepend=-1) > 0
    return np.flatnonzero(begins | (np.diff(places) >= 1))
