"""The branch and bound over sorted rows, against scoring every cut."""

import numpy as np
import pytest
from scipy.special import xlogy

from treeshelf.kernels.multiway import cuts
from treeshelf.kernels.split.workspace import SUMS, new_workspace


def cost(class_weights):
    total = class_weights.sum(axis=-1)
    return (xlogy(total, total) - xlogy(class_weights, class_weights).sum(axis=-1)) / np.log(2)


def search_for_cut(keys, labels, weights, tolerance, floor=0.0, min_rows=1, min_weight=0.0):
    n_rows = len(keys)
    n_classes = labels.max() + 1
    work = new_workspace(n_rows, n_classes, 0)
    work.settings.min_leaf_rows = min_rows
    work.node.n_stats = SUMS + n_classes
    work.node.tolerance = tolerance
    work.packed_keys[:n_rows] = keys << 32 | np.arange(n_rows)
    work.weight[:n_rows] = weights
    work.label[:n_rows] = labels
    search = cuts.new_cut_search(n_rows, n_classes)
    cuts.load_rows(work, search, n_rows)
    cuts.sum_blocks(work, search, n_rows)
    n_cuts = cuts.list_cuts(work, search, min_weight)
    return n_cuts, cuts.best_cut(work, search, n_cuts, floor) if n_cuts else cuts.NO_CUT


@pytest.mark.parametrize("seed", range(150))
def test_the_first_of_the_best_cuts_is_found(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([2, 8, 9, 64, 300])
    keys = np.sort(rng.integers(rng.choice([5, 10**6]), size=n_rows))
    labels = rng.integers(rng.choice([2, 3, 20]), size=n_rows)
    weights = 10.0 ** -rng.uniform(0, rng.choice([0, 2, 20]), n_rows)  # down to mere slivers
    tolerance = rng.choice([1e-12, 1e-6]) * weights.sum()
    floor = rng.choice([0, 0.02]) * weights.sum()
    min_rows = rng.choice([1, 3])
    min_weight = rng.choice([0, 0.21, 0.6], p=[0.6, 0.3, 0.1]) * weights.sum()

    by_class = np.eye(labels.max() + 1)[labels] * weights[:, None]
    left = by_class.cumsum(axis=0)[:-1]
    right = by_class[::-1].cumsum(axis=0)[::-1][1:]
    n_left = np.arange(1, n_rows)
    is_allowed = (np.diff(keys) > 0) & (np.minimum(n_left, n_rows - n_left) >= min_rows)
    is_allowed &= np.minimum(left.sum(axis=1), right.sum(axis=1)) >= min_weight
    gains = np.where(is_allowed, cost(by_class.sum(axis=0)) - cost(left) - cost(right), -np.inf)
    first_best = n_left[gains >= gains.max() - tolerance][0]
    expected = first_best if gains.max() > floor + tolerance else cuts.NO_CUT

    found = search_for_cut(keys, labels, weights, tolerance, floor, min_rows, min_weight)
    assert found == (is_allowed.sum(), expected)


def test_few_cuts_are_scored_even_in_noise(monkeypatch):
    scored = []
    score_cut = cuts.score_cut
    monkeypatch.setattr(cuts, "score_cut", lambda *a: scored.append(a[2]) or score_cut(*a))
    rng = np.random.default_rng(0)
    search_for_cut(np.arange(10_000), rng.integers(2, size=10_000), rng.random(10_000), 1e-8)
    assert len(set(scored)) == len(scored) < 500
