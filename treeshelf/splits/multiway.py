"""How ID3 and C4.5 choose among features, in plain NumPy (chapters 7 and 8).

treeshelf.splits.candidates lists each feature's candidates. Here each feature's best split is
scored, and the best of those is chosen. The multiway kernels are tested against this module.
"""

import math
from typing import NamedTuple

import numpy as np

from treeshelf.impurity import split_information_of
from treeshelf.kernels.multiway.constants import (
    GUARD_MARGIN,
    LEVELS_PER_CASE,
    MOST_SIDE_CASES,
    SIDE_SHARE,
)
from treeshelf.splits.candidates import Candidates, Split, feature_candidates
from treeshelf.splits.candidates import Rules as SplitRules
from treeshelf.splits.sums import ClassSums
from treeshelf.tolerances import C45_SLACK, TIE


class FeatureSplit(NamedTuple):
    """A feature's best split at a node. `split` is None if the size limits allow none."""

    feature: int
    candidates: Candidates
    split: Split | None
    missing: float  # the weight of the rows that lack the feature
    least_weight: float  # that two branches had to hold
    gain: float = 0.0  # after the penalty
    penalty: float = 0.0
    split_information: float = 0.0
    held_out_share: float | None = None  # for CART: what a subset of many levels keeps of its gain
    beaten_subset: "FeatureSplit | None" = None  # that subset, if a cut along the levels is better

    @property
    def is_valid(self) -> bool:
        """Whether there is a split, and it can pay any penalty."""
        return self.split is not None and (
            math.isnan(self.split.threshold) or self.gain > C45_SLACK
        )

    @property
    def gain_ratio(self) -> float:
        return self.gain / self.split_information if self.split_information else 0.0


def id3_split(
    feature: int,
    x: np.ndarray,
    categorical: bool,
    node: ClassSums,
    least_rows: int = 1,
    least_weight: float = 0.0,
) -> FeatureSplit:
    """A branch for each level, or the midpoint that gains most."""
    rules = SplitRules("entropy", "multiway", "known", least_rows, least_weight)
    candidates = feature_candidates(feature, x, categorical, node, rules)
    split = candidates.best()
    missing = float(node.weight(node.rows[np.isnan(x)]).sum())
    gain = split.decrease / node.class_weights.sum() if split else 0.0
    return FeatureSplit(feature, candidates, split, missing, least_weight, gain)


def id3_choice(features: list[FeatureSplit], min_gain: float = 0.0) -> FeatureSplit | None:
    """The first feature with the greatest gain, unless that is zero or under `min_gain`."""
    top = max(scored.gain for scored in features)
    if top <= TIE or top < min_gain - TIE:
        return None
    return next(scored for scored in features if scored.gain >= top - TIE)


def c45_split(
    feature: int, x: np.ndarray, categorical: bool, node: ClassSums, least: float, n_classes: int
) -> FeatureSplit:
    """As for ID3, but a cut needs larger sides, and pays for having been chosen among many."""
    total = node.class_weights.sum()
    if not categorical:
        known = node.weight(node.rows[~np.isnan(x)]).sum()
        least = max(least, min(SIDE_SHARE * known / n_classes, MOST_SIDE_CASES))
    scored = id3_split(feature, x, categorical, node, least_weight=least - C45_SLACK)
    split = scored.candidates.first_reaching((scored.gain - C45_SLACK) * total)
    if split is None:
        return scored._replace(least_weight=least)
    penalty = math.log2(len(scored.candidates)) / total
    return scored._replace(
        split=split,
        least_weight=least,
        gain=split.decrease / total - penalty,
        penalty=penalty,
        split_information=float(split_information_of(split.weight[:, None], scored.missing)),
    )


def is_averaged(n_levels: np.ndarray, n_cases: float) -> np.ndarray:
    """Which features count towards the average gain, in a table of `n_cases` cases."""
    has_few = (n_levels == 0) | (n_levels < LEVELS_PER_CASE * n_cases - C45_SLACK)
    return has_few if has_few.any() else ~has_few


def average_gain(features: list[FeatureSplit], averaged: np.ndarray) -> float:
    """The bar that a winner's gain must reach. It is infinite if no feature counts towards it."""
    gains = [scored.gain for scored in features if scored.is_valid and averaged[scored.feature]]
    return sum(gains) / len(gains) if gains else math.inf


def c45_choice(features: list[FeatureSplit], averaged: np.ndarray) -> FeatureSplit | None:
    """The first feature with the greatest gain ratio, among those of average gain or better."""
    bar = average_gain(features, averaged) - GUARD_MARGIN
    winner = None
    best = 0.0
    for scored in features:
        if scored.is_valid and scored.gain >= bar and scored.gain_ratio > best + C45_SLACK:
            winner = scored
            best = scored.gain_ratio
    return winner
