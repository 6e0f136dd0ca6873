"""The losses that boosting can lower, with their derivatives (chapter 18).

`y` has a target for each row. `scores` holds the model's raw scores F, of shape
(n_scores, n_rows); only the softmax has more than one score for a row.
"""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from treeshelf.tolerances import TIE

Derivatives = tuple[np.ndarray, np.ndarray]

LEAST_SHARE = 1e-15  # stands in for 0 where the first score is a logarithm
# Far from the least loss the Hessian is near 0, and a whole Newton step would overshoot wildly.
MAX_LOG_STEP = 10.0


class Loss(ABC):
    link: Literal["identity", "exp", "logistic", "softmax"] = "identity"
    max_step = np.inf

    @abstractmethod
    def best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The scores of least loss if all rows get the same, of shape (n_scores,)."""

    @abstractmethod
    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        """The gradient g and the Hessian h of each row's loss with respect to each score."""

    @abstractmethod
    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's loss, on the scale that is usual for reporting it."""


class SquaredError(Loss):
    """(y - F)² / 2, reported without the half."""

    def best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([y[0] + weighted_mean(y - y[0], weights)])

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        return scores - y, np.ones_like(scores)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (y - scores[0]) ** 2


class Pinball(Loss):
    """q (y - F) above F and (1 - q) (F - y) below it, which is least at the quantile q.

    It has no curvature. So a tree is grown on the gradients alone, with h = 1, and each leaf then
    takes the `best_constant` of its residuals.
    """

    def __init__(self, quantile: float) -> None:
        self.quantile = quantile

    def best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        share = self.quantile * (1 - TIE)
        if weights.min() == weights.max():  # then there is no need to sort
            place = int(share * len(y))
            return np.partition(y, place)[[place]]
        order = np.argsort(y)
        below = np.cumsum(weights[order])
        return y[[order[np.searchsorted(below, share * below[-1])]]]

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        gradients = (1 - self.quantile) * (y < scores) - self.quantile * (y > scores)
        return gradients, np.ones_like(scores)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return pinball_loss(y, scores[0], self.quantile)


class AbsoluteError(Pinball):
    """|y - F|, which is twice the pinball loss of the median."""

    def __init__(self) -> None:
        super().__init__(0.5)

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        return np.sign(scores - y), np.ones_like(scores)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.abs(y - scores[0])


class Poisson(Loss):
    """exp(F) - y F, for counts whose mean is exp(F). It is reported as the deviance."""

    link = "exp"
    max_step = MAX_LOG_STEP

    def best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.log([weighted_mean(y, weights) or LEAST_SHARE])

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        means = np.exp(scores)
        return means - y, means

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        log_y = np.log(np.where(y > 0, y, 1))
        return 2 * (y * (log_y - scores[0] - 1) + np.exp(scores[0]))


class Logistic(Loss):
    """Minus the log of the probability of the true class, 0 or 1. F is the log odds of 1."""

    link = "logistic"
    max_step = MAX_LOG_STEP

    def best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.diff(_log_shares(y, weights, 2))

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        p = 1 / (1 + np.exp(-scores))
        return p - y, p * (1 - p)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        against = scores[0] * (1.0 - 2.0 * y)  # the log odds against the true class
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))


class Softmax(Loss):
    """The same for K classes, whose probabilities are in proportion to exp(F_k)."""

    link = "softmax"
    max_step = MAX_LOG_STEP

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def best_constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _log_shares(y, weights, self.n_classes)

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> Derivatives:
        p = np.exp(scores - scores.max(axis=0))
        p /= p.sum(axis=0)
        is_class = y == np.arange(self.n_classes)[:, None]
        # K trees step at once, but only K - 1 scores are free, so each step is shortened.
        caution = self.n_classes / max(self.n_classes - 1, 1)
        return p - is_class, caution * p * (1 - p)

    def errors(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        scores = scores - scores.max(axis=0)
        return np.log(np.exp(scores).sum(axis=0)) - scores[y, np.arange(len(y))]


def pinball_loss(y: np.ndarray, quantile: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    """Each unit by which y is above the quantile costs the level, and each below, 1 - level."""
    error = y - quantile
    return np.maximum(level * error, (level - 1) * error)


def weighted_mean(amounts: np.ndarray, weights: np.ndarray) -> float:
    """Shares are taken first, so that large weights cannot make the sum overflow."""
    return float(np.einsum("i,i", amounts, weights / weights.sum()))


def _log_shares(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    shares = np.bincount(y, weights, n_classes) / weights.sum()
    return np.log(np.maximum(shares, LEAST_SHARE))
