"""The order that a forest's tree draws for a column of many levels."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from treeshelf.kernels.level_order import draw_level_orders, level_correlation
from treeshelf.kernels.split.workspace import MISSING

N_LEVELS = 400
CODES = np.arange(2000) % N_LEVELS


def draw(target, weights=None, codes=CODES, n_classes=0, seed=0):
    weights = np.ones(len(codes)) if weights is None else weights
    keys = np.empty((1, len(codes)), np.uint32)
    columns = codes[None].astype(np.uint32), np.array([N_LEVELS]), np.array([0])
    draw_level_orders(*columns, weights, target * 1.0, n_classes, seed, keys)
    return keys[0]


def test_each_level_has_a_place_of_its_own_and_a_missing_value_has_none():
    codes = np.append(CODES, MISSING)
    keys = draw(np.ones(len(codes)), codes=codes)
    assert sorted(keys[:N_LEVELS]) == list(range(N_LEVELS))
    assert keys.tolist() == [*keys[CODES], MISSING]


@pytest.mark.parametrize("spread", [0, 0.5, 1, 10])
def test_the_order_fits_the_bag_as_well_as_the_true_order_does_and_no_better(spread):
    rng = np.random.default_rng(0)
    drawn, true = [], []
    for seed in range(5):
        effects = rng.normal(size=N_LEVELS)[CODES]
        target = spread * effects + rng.normal(size=len(CODES))
        drawn.append(spearmanr(draw(target, seed=seed), target).statistic ** 2)
        true.append(spearmanr(effects, target).statistic ** 2)
    assert np.mean(drawn) == pytest.approx(np.mean(true), abs=0.03)  # by means, noise gets 0.2


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_targets_of_rows_out_of_the_bag_play_no_part(n_classes):
    rng = np.random.default_rng(0)
    weights = rng.poisson(1, len(CODES)) * 1.0
    target = CODES % 3
    changed = np.where(weights > 0, target, 0)
    keys = [draw(each, weights, n_classes=n_classes) for each in (target, changed)]
    assert keys[0].tolist() == keys[1].tolist()


def test_levels_that_decide_the_class_are_grouped_by_it():
    target = CODES % 5
    in_order = target[draw(target, n_classes=5).argsort()]
    assert np.count_nonzero(np.diff(in_order)) == 4


def test_the_correlation_is_the_mean_product_of_two_rows_of_a_level():
    deviations = np.array([[-1.4, -0.2], [0.2, 1.4]])
    sums = np.array([[2, pair.sum(), 2, pair @ pair] for pair in deviations])
    assert level_correlation(sums.ravel(), 2) == pytest.approx(1.4 * 0.2)
