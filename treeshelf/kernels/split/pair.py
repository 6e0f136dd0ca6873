"""Split a node of two rows. In a full regression tree, a third of the splits are of such nodes.

Any feature in which the rows differ leaves two pure leaves, so the first such feature wins.
"""

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined
from treeshelf.kernels.split.columns import Columns, locate_keys
from treeshelf.kernels.split.sampling import FeatureSampler, draw_feature
from treeshelf.kernels.split.sweep import has_leaf_limits
from treeshelf.kernels.split.workspace import MISSING, SplitWorkspace


@inlined
def is_pair(work: SplitWorkspace) -> bool:
    is_plain = work.settings.splits_pairs and not has_leaf_limits(work)
    return is_plain and work.node.n_rows == 2


@inlined
def split_pair(
    columns: Columns, work: SplitWorkspace, sampler: FeatureSampler, rows: np.ndarray
) -> bool:
    """Put the split, if there is one, in `work.best`, and the lower row first.

    Return whether the higher row's value is missing.
    """
    for draw in range(len(sampler.features)):
        feature = draw_feature(sampler.sampling, sampler.features, draw)
        table, index = locate_keys(columns, feature)
        first_key = table[unsigned(index), rows[0]]
        second_key = table[unsigned(index), rows[1]]
        if first_key != second_key:
            lower = i64(second_key < first_key)
            rows[0] = work.rows[unsigned(lower)]
            rows[1] = work.rows[unsigned(1 - lower)]
            work.best.gain = work.node.cost
            work.best.feature = feature
            work.best.missing_left = 0  # MISSING is the higher key
            return max(first_key, second_key) == MISSING
    return False
