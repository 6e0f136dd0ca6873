"""Tables for the CART kernels: tuples of values, n_levels, target, n_classes and weights."""

import numpy as np

from treeshelf.growing.cart import CARTGrower
from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import rank_table


def random_table(rng, n_rows, criterion):
    columns, n_levels = [], []
    for _ in range(rng.integers(1, 5)):
        kind = rng.choice(["continuous", "few", "lumpy", "category"])
        count = rng.choice([2, 3, 6, 14, 300]) if kind == "category" else 0
        column = {
            "continuous": rng.normal(size=n_rows),
            "few": rng.integers(0, rng.integers(1, 9), n_rows),
            "lumpy": rng.normal(size=n_rows).round(2) * (rng.random(n_rows) < 0.6),
            "category": rng.integers(0, max(count, 1), n_rows),
        }[kind].astype(float)
        columns.append(column)
        n_levels.append(count)
    values = np.column_stack(columns)
    signal = rng.choice([0, 1, 5]) * np.sin(values).sum(axis=1) + rng.normal(size=n_rows)
    values[rng.random(values.shape) < rng.choice([0, 0, 0.1, 0.6], values.shape[1])] = np.nan
    n_classes = 0 if criterion == "squared_error" else int(rng.choice([2, 3, 7]))
    edges = np.quantile(signal, np.sort(rng.random(max(n_classes - 1, 0))))
    target = np.searchsorted(edges, signal) if n_classes else signal
    weights = [np.ones(n_rows), rng.poisson(1, n_rows) * 1.0, rng.lognormal(size=n_rows)]
    weights = weights[rng.integers(3)]
    weights[0] += 1
    return values, np.array(n_levels), target, n_classes, weights


def table_of(rng, columns, n_levels, n_classes, missing_share=0, has_ties=False):
    """These columns, with a random target. Small whole targets and weights make gains tie."""
    values = np.column_stack(columns).astype(float)
    values[rng.random(values.shape) < missing_share] = np.nan
    n_rows = len(values)
    is_whole = n_classes or has_ties
    target = rng.integers(n_classes or 3, size=n_rows) if is_whole else rng.normal(size=n_rows)
    weights = np.ones(n_rows) if has_ties else rng.lognormal(size=n_rows)
    return values, np.array(n_levels), target, n_classes, weights


def mixed_columns(rng, n_rows, n_classes, missing_share=0, has_ties=False):
    """A table of numbers with few and with many values, and of categories of up to 12 levels."""
    columns = [rng.integers(count, size=n_rows) for count in (3, 2, 4, 12, 5 * n_rows)]
    return table_of(rng, columns, [0, 2, 4, 12, 0], n_classes, missing_share, has_ties)


def with_many_levels(rng, table, n_levels=20):
    """The table with one more column, first, whose order a forest's tree would draw."""
    values, counts, *rest = table
    codes = rng.integers(n_levels, size=len(values)).astype(float)
    codes[rng.random(len(codes)) < 0.1] = np.nan
    return np.column_stack([codes, values]), np.r_[n_levels, counts], *rest


def criterion_for(n_classes):
    return "gini" if n_classes else "squared_error"


def ranked(table, **options):
    """The first two arguments of a grower. The criterion is Gini or squared error, unless given."""
    values, n_levels, target, n_classes, _ = table
    params = GrowthParams(**{"criterion": criterion_for(n_classes)} | options)
    return rank_table(values, n_levels, target, n_classes, params.random_cuts), params


def new_grower(table, n_trees=1, **options):
    return CARTGrower(*ranked(table, **options), table[4], n_trees)


def grow(table, seed=0, **options):
    return new_grower(table, **options).grow(table[4], seed)
