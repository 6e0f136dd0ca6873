"""The terms of a model tree's equations: which there are, and their values (chapter 13)."""

import math

import numpy as np

from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.table.schema import Column, Schema

MAX_TERMS = 64
MIN_LEVEL_ROWS = 5
NUMBER = -1  # the `level` of a term that is a column's own value
FAR = 100  # a column this many times its range away from 0 is measured from a nearer origin
MAX_EXPONENT = 800  # of two, in a slope
DAY = 86_400e6

TERM = np.dtype([("feature", "i4"), ("level", "i4"), ("origin", "f8"), ("had_missing", "?")])


def term_values(term: np.void, values: np.ndarray) -> np.ndarray:
    """One term for each encoded row, with NaN where its column is missing."""
    x = values[:, term["feature"]].astype(np.float64)
    if term["level"] == NUMBER:
        return x - term["origin"]
    return np.where(np.isnan(x), np.nan, x == term["level"])


def scaled_table(
    terms: np.ndarray, values: np.ndarray, schema: Schema, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The terms and then the target as columns that are safe to square, and each one's unit."""
    table = np.column_stack([*(term_values(term, values) for term in terms), y])
    exponents = np.frexp(np.nanmax(np.abs(table), axis=0))[1] - 1
    extreme = np.flatnonzero(np.abs(exponents - exponents[-1]) > MAX_EXPONENT)
    if len(extreme):
        raise ValueError(
            f"Column {schema.names[terms['feature'][extreme[0]]]!r} is so far from the target "
            "in size that its slope is not a float. Give it in another unit."
        )
    units = np.ldexp(1.0, exponents)
    return table / units, units


def choose_terms(
    values: np.ndarray, schema: Schema, y: np.ndarray, weights: np.ndarray, importance: np.ndarray
) -> np.ndarray:
    """The TERM records of the table, in the order of its columns.

    Of more than `MAX_TERMS`, keep those with the highest score: the share of the target's
    variance that the term explains alone, plus its part of its column's `importance`.
    """
    shares = weights / weights.sum()
    y = y - shares @ y
    y = y / (math.sqrt(shares @ y**2) or 1.0)
    terms = []
    scores = []
    for feature, column in enumerate(schema.columns):
        x = values[:, feature].astype(np.float64)
        known = ~np.isnan(x)
        x = x[known]
        if not len(x) or x.min() == x.max():
            continue
        if column.kind == "category":
            origin = 0.0
            levels, explained = _levels(x.astype(np.intp), y[known], shares[known])
        else:
            origin = _origin(column, float(x.min()), float(x.max()))
            levels = np.array([NUMBER])
            explained = _explained(x - origin, y[known], shares[known])
        had_missing = not known.all()
        terms += [(feature, level, origin, had_missing) for level in levels]
        scores += list(explained + importance[feature] / max(len(levels), 1))
    best = np.argsort(-np.round(scores, 10), kind="stable")[:MAX_TERMS]
    return np.array(terms, TERM)[np.sort(best)]


def _levels(codes: np.ndarray, y: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels common enough for a term, and the variance that each explains."""
    counts = np.bincount(codes)
    levels = np.flatnonzero(counts >= MIN_LEVEL_ROWS)
    if np.count_nonzero(counts) == 2:  # one term says it all
        levels = levels[1:]
    sums = np.bincount(codes, shares * y)[levels]
    level_shares = np.bincount(codes, shares)[levels]
    explained = sums**2 / level_shares
    # Of many useless levels some are always lucky. Together, V of them explain about V / n of the
    # variance, give or take √(2V) / n, and the luckiest about 2 ln(V) / n.
    n_levels = len(levels)
    by_chance = n_levels + 2 * math.sqrt(2 * n_levels)
    if n_levels <= MAX_PLAIN_LEVELS or explained.sum() * len(y) > by_chance:
        return levels, explained
    stands_out = explained * len(y) > 2 * math.log(n_levels)
    return levels[stands_out], explained[stands_out]


def _explained(x: np.ndarray, y: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The variance that a line in `x` explains, as an array of one."""
    x = x / np.abs(x).max()
    x -= np.average(x, weights=shares)
    return np.array([(shares @ (x * y)) ** 2 / (shares @ x**2 or 1.0)])


def _origin(column: Column, low: float, high: float) -> float:
    """Zero if that is near the values, and otherwise a round value just below them."""
    if column.kind == "date":
        return math.floor(low / DAY) * DAY
    if column.kind == "ordered" or abs(low) <= FAR * (high - low):
        return 0.0
    return round(low, -math.ceil(math.log10(high - low)))
