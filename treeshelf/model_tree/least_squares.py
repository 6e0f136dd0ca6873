"""Weighted least squares with few terms, for many sets of rows at once (chapter 13).

In every array the first axis counts the sets. A set shorter than the others is padded with
rows of weight 0. The last column of a table is the target, and the others are the terms.
"""

from typing import NamedTuple

import numpy as np

from treeshelf.kernels.model_tree import inflation

NEGLIGIBLE = 1e-13  # a share of a sum below this is rounding error
COLLINEAR = 1e-8  # a term needs at least this share of its variance to be its own
TERM_TIE = 1e-9  # elimination loses more digits than a sum does
ROWS_PER_PARAMETER = 2  # with fewer, some terms nearly fit by luck, so only an exact fit counts
ROWS_PER_TRIAL = 10
FEW_TERMS = 8  # `inflation` already pays for a choice among this many


class Lines(NamedTuple):
    """For each set, the model ``y = centre[-1] + slopes @ (x - centre[:-1])``."""

    centre: np.ndarray  # shape (n_sets, n_terms + 1); NaN for a term that no row has
    variance: np.ndarray  # of the same shape
    slopes: np.ndarray  # shape (n_sets, n_terms)
    error: np.ndarray  # the weighted mean squared residual

    def intercepts(self) -> np.ndarray:
        return self.centre[:, -1] - np.nansum(self.slopes * self.centre[:, :-1], axis=1)

    def take(self, sets: np.ndarray | slice) -> "Lines":
        return Lines(*(field[sets] for field in self))


def moments(tables: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each set's means and covariance matrix. A missing value counts as its column's mean."""
    shares = (weights / weights.sum(axis=1, keepdims=True))[:, None, :]
    missing = np.isnan(tables)
    with np.errstate(invalid="ignore"):
        means = shares @ np.where(missing, 0, tables) / (shares @ ~missing)
    deviations = (tables - means) * np.sqrt(shares).mT
    deviations[missing] = 0
    covariance = deviations.mT @ deviations

    means = means[:, 0]
    varies = diagonals(covariance) > (NEGLIGIBLE * means) ** 2
    both_vary = varies[:, :, None] & varies[:, None, :]
    return means, np.where(both_vary, covariance, 0.0)


def diagonals(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=1, axis2=2)


def count_independent(table: np.ndarray, weights: np.ndarray) -> int:
    """How many of one table's terms are neither constant nor a combination of the others."""
    _, [covariance] = moments(table[None, :, :-1], weights[None])
    variance = covariance.diagonal()
    spread = np.sqrt(np.where(variance > 0, variance, 1))
    correlation = covariance / np.outer(spread, spread)
    return int((np.linalg.eigvalsh(correlation) > COLLINEAR).sum())


def eliminate(matrix: np.ndarray, term: np.ndarray) -> np.ndarray:
    """One Gauss-Jordan step on each matrix, about the diagonal entry of its `term`."""
    each = np.arange(len(matrix))
    pivot = matrix[each, term, term]
    row = matrix[each, term] / pivot[:, None]
    column = matrix[each, :, term]
    matrix = matrix - column[:, :, None] * row[:, None, :]
    matrix[each, term] = row
    return matrix


def best_term(matrix: np.ndarray, is_allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each set, the allowed term that would remove most error, and how much that is."""
    variance_left = np.where(is_allowed, diagonals(matrix)[:, :-1], np.inf)
    gains = matrix[:, :-1, -1] ** 2 / variance_left
    gain = gains.max(axis=1)
    is_best = gains >= gain[:, None] * (1 - TERM_TIE)
    return is_best.argmax(axis=1), gain


def select_terms(
    covariance: np.ndarray, n_rows: np.ndarray, n_choices: int
) -> tuple[np.ndarray, np.ndarray]:
    """Add the best term to each model in turn, and keep the model of least inflated error.

    Returns the slopes and the mean squared residuals.
    """
    term_variance = diagonals(covariance)[:, :-1]
    target_variance = covariance[:, -1, -1]
    rounding = NEGLIGIBLE * target_variance
    # Among few rows, terms can be near copies by chance, and would get huge slopes.
    variance_needed = term_variance * np.maximum(1 / n_rows**2, COLLINEAR)[:, None]
    # The best of q useless terms cuts the error by a factor of about q ** (2 / n).
    luck = max(n_choices / FEW_TERMS, 1) ** (2 / n_rows)

    # Each set's best model so far, which to begin with is its mean.
    slopes = np.zeros(term_variance.shape)
    error = target_variance.copy()
    least_inflated = error * inflation(n_rows, 1)

    # The sets that are still adding terms, with their matrices and the terms in them.
    sets = np.arange(len(error))
    matrix = covariance
    is_in = np.zeros(slopes.shape, bool)
    for n_terms in range(1, covariance.shape[1]):
        is_allowed = ~is_in & (diagonals(matrix)[:, :-1] > variance_needed[sets])
        term, gain = best_term(matrix, is_allowed)
        new_error = np.maximum(matrix[:, -1, -1] - gain, rounding[sets])
        inflated = new_error * inflation(n_rows[sets], n_terms + 1) * luck[sets] ** n_terms
        has_rows = n_rows[sets] >= ROWS_PER_PARAMETER * (n_terms + 1)
        is_better = (inflated < least_inflated[sets]) & (has_rows | (new_error <= rounding[sets]))
        error[sets[is_better]] = new_error[is_better]
        least_inflated[sets[is_better]] = inflated[is_better]

        # Two terms may pay together and not alone, so a set with rows to spare looks further.
        has_spare_rows = n_terms * ROWS_PER_TRIAL <= n_rows[sets]
        is_exact = error[sets] <= rounding[sets]
        goes_on = (is_better | (has_spare_rows & ~is_exact)) & (gain > 0)
        if not goes_on.any():
            break
        sets = sets[goes_on]
        matrix = eliminate(matrix[goes_on], term[goes_on])
        is_in = is_in[goes_on]
        is_in[np.arange(len(sets)), term[goes_on]] = True
        is_better = is_better[goes_on]
        slopes[sets[is_better]] = np.where(is_in, matrix[:, :-1, -1], 0.0)[is_better]

    is_idle = slopes**2 * term_variance <= rounding[:, None]  # later terms took over its work
    return np.where(is_idle, 0.0, slopes), np.where(error > rounding, error, 0.0)


def fit_lines(tables: np.ndarray, weights: np.ndarray, n_choices: int = 1) -> Lines:
    """Fit a linear model to each set of rows, by forward selection of its terms.

    Parameters
    ----------
    tables : array of shape (n_sets, n_rows, n_terms + 1)
    weights : array of shape (n_sets, n_rows)
    n_choices : int
        How many unrelated terms compete. Beyond eight, each must do more to be chosen.

    Examples
    --------
    >>> table = np.array([[0.0, 1], [1, 3], [2, 5], [3, 7]])
    >>> fit_lines(table[None], np.ones((1, 4))).slopes
    array([[2.]])
    """
    centre, covariance = moments(tables, weights)
    slopes, error = select_terms(covariance, np.count_nonzero(weights, axis=1), n_choices)
    return Lines(centre, diagonals(covariance), slopes, error)
