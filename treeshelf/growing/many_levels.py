"""Say how a CART tree is to search each column of many levels.

Such a column is cut like a number, along one order of its levels that holds for the whole tree.
Its best subset competes as well, with the gain that holds up on held-out rows.

A single tree orders the levels by their codes, and tries the subset at every node. A forest's
tree draws its own order (treeshelf.kernels.level_order), and tries the subset only at a large node
whose levels differ by enough more than chance.
"""

import numpy as np

from treeshelf.growing.params import GrowthParams
from treeshelf.growing.ranked_table import NEVER, RankedTable
from treeshelf.kernels.split.columns import Columns
from treeshelf.kernels.split.many_levels import MAX_PLAIN_LEVELS
from treeshelf.kernels.split.workspace import MISSING

MIN_SUBSET_ROWS = 65  # in a forest; a smaller node has too few rows of each level


def forget_lone_levels(table: RankedTable) -> RankedTable:
    """Make missing, in place, each of many levels that only one row of the table has.

    Otherwise a column of ids could set any row apart, and no new row would gain by it.
    """
    for feature in np.flatnonzero(table.columns.n_levels > MAX_PLAIN_LEVELS):
        keys = table.columns.ranks[feature]
        known = np.flatnonzero(keys != MISSING)
        counts = np.bincount(keys[known])
        keys[known[counts[keys[known]] == 1]] = MISSING
    return table


def with_level_orders(columns: Columns, params: GrowthParams) -> Columns:
    """One grower's view of the shared columns, which says whose orders its trees draw."""
    if params.one_vs_rest or params.random_cuts:  # these have as few candidates as a number
        return columns
    has_many = columns.n_levels > MAX_PLAIN_LEVELS
    min_rows = np.zeros_like(columns.n_levels)
    if params.draws_level_orders:
        min_rows = np.maximum(columns.n_levels + 1, MIN_SUBSET_ROWS)
        columns = columns._replace(
            drawn_index=np.where(has_many, np.cumsum(has_many) - 1, -1),
        )
    return columns._replace(
        has_fixed_order=has_many | (columns.n_levels == 2),  # two levels have only one split
        min_subset_rows=np.where(has_many, min_rows, NEVER),
    )
