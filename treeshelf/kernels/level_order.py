"""Draw the order in which one tree of a forest lines up a column's many levels (chapter 15).

Sorting the levels by their mean target would fit the bag's noise. So each level gets an effect
drawn at random from those that its rows leave plausible: its mean, shrunk towards the bag's, plus
noise as large as the doubt that remains. A column that says nothing gets a random order, and one
that says much gets nearly its true order.
"""

import math

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import add_four, costs, data_pointer, inlined, kernel
from treeshelf.kernels.rng import mix, uniform
from treeshelf.kernels.split.criteria import TINY
from treeshelf.kernels.split.sorting import sort_packed
from treeshelf.kernels.split.workspace import MISSING, POSITION, SORT_PADDING

# A level's sums over its rows, of weight w and deviation d: w, wd, w² and (wd)².
WEIGHT, AMOUNT, WEIGHT_SQUARES, AMOUNT_SQUARES = range(4)
N_SUMS = 4
MAX_CORRELATION = 1 - 1e-9
SQUEEZE = 4.0  # an effect of this many standard deviations is halfway to the last key
N_KEYS = 2**24  # to which the effects are rounded


def _count_steps(*arguments: np.ndarray) -> int:
    return arguments[-1].size


@costs(_count_steps)
@kernel
def draw_level_orders(
    codes: np.ndarray,
    n_levels: np.ndarray,
    drawn_index: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    seed: int,
    drawn_keys: np.ndarray,
) -> None:
    """Give each row its level's place in a new order, for each feature that has a `drawn_index`.

    Only rows that have weight shape the order, so the rows that are out of the bag do not.
    """
    stream = seed + 1  # `seed` itself draws the features
    deviations = target.copy()
    if n_classes:  # a random score for each class, so that the trees sort them in different ways
        scores = np.empty(n_classes)
        for k in range(n_classes):
            scores[k] = _roughly_normal(mix(stream, i64(-1)), k)
        for row in range(len(target)):
            deviations[row] = scores[unsigned(i64(target[row]))]
    _standardise(deviations, weights)

    for feature in range(len(drawn_index)):
        if drawn_index[feature] < 0:
            continue
        n = n_levels[feature]
        sums = np.zeros(N_SUMS * (n + 1))  # the missing rows come last
        places = np.empty(n + 1, np.uint32)
        packed = np.empty(n, np.int64)
        buffer = np.empty(n + SORT_PADDING, np.int64)
        column = codes[feature]
        _sum_levels(column, n, weights, deviations, sums)
        _draw_effects(sums, n, mix(stream, feature), packed)
        sort_packed(data_pointer(packed), data_pointer(buffer), n)
        for place in range(n):
            places[unsigned(packed[place] & POSITION)] = place
        places[n] = MISSING
        keys = drawn_keys[drawn_index[feature]]
        for row in range(len(column)):
            keys[row] = places[unsigned(min(i64(column[row]), n))]


@inlined
def _standardise(values: np.ndarray, weights: np.ndarray) -> None:
    """Shift and scale the values to mean 0 and variance 1."""
    total = 0.0
    amount = 0.0
    for row in range(len(values)):
        total += weights[row]
        amount += weights[row] * values[row]
    mean = amount / total
    squares = 0.0
    for row in range(len(values)):
        values[row] -= mean
        squares += weights[row] * values[row] * values[row]
    scale = math.sqrt(total / squares) if squares > TINY * total else 0.0
    for row in range(len(values)):
        values[row] *= scale


@inlined
def _sum_levels(
    column: np.ndarray, n_levels: int, weights: np.ndarray, deviations: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(column)):
        weight = weights[row]
        amount = weight * deviations[row]
        start = N_SUMS * min(i64(column[row]), n_levels)
        add_four(data_pointer(sums), start, weight, amount, weight * weight, amount * amount)


@inlined
def level_correlation(sums: np.ndarray, n_levels: int) -> float:
    """The correlation of two different rows of one level: the share of variance due to levels.

    A square of a sum, less the sum of the squares, leaves the products of different rows.
    """
    products = 0.0
    pairs = 0.0
    for start in range(0, N_SUMS * n_levels, N_SUMS):
        weight = sums[start + WEIGHT]
        amount = sums[start + AMOUNT]
        if weight > 0:
            products += (amount * amount - sums[start + AMOUNT_SQUARES]) / weight
            pairs += (weight * weight - sums[start + WEIGHT_SQUARES]) / weight
    return min(max(products / pairs, 0.0), MAX_CORRELATION) if pairs > 0 else 0.0


@inlined
def _draw_effects(sums: np.ndarray, n_levels: int, seed: int, packed: np.ndarray) -> None:
    """Pack each level's code below its drawn effect, in standard deviations of the effects."""
    correlation = level_correlation(sums, n_levels)
    for level in range(n_levels):
        weight = sums[N_SUMS * level + WEIGHT]
        weight_squares = sums[N_SUMS * level + WEIGHT_SQUARES]
        effect = _roughly_normal(seed, level)
        if weight_squares > 0:
            mean = sums[N_SUMS * level + AMOUNT] / weight
            noise = (1 - correlation) * (weight_squares / weight / weight)  # the mean's variance
            variance = correlation + noise
            shrunk_mean = mean * math.sqrt(correlation) / variance
            doubt = math.sqrt(noise / variance)
            effect = shrunk_mean + effect * doubt
        # Squeezed, not clipped, so that extreme levels keep their order.
        fraction = 0.5 + 0.5 * effect / (SQUEEZE + abs(effect))
        packed[level] = i64(fraction * (N_KEYS - 1)) << 32 | level


@inlined
def _roughly_normal(seed: int, index: int) -> float:
    """A sum of three uniform draws, scaled to mean 0 and variance 1."""
    total = uniform(seed, 3 * index) + uniform(seed, 3 * index + 1) + uniform(seed, 3 * index + 2)
    return 2 * total - 3
