import numpy as np
import pytest

from treeshelf.model_tree.validation import noise_bound


@pytest.mark.parametrize("period", [2.5, 7, 100])
@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_the_noise_bound_is_a_little_above_the_noise_under_any_wave(period, noise):
    rng = np.random.default_rng(0)
    x = rng.permutation(2000)
    errors = noise * rng.normal(size=2000)
    bound = noise_bound(x, np.sin(2 * np.pi * x / period) + errors, np.ones(2000))
    assert errors.var() <= bound <= 1.25 * errors.var() + 0.002
