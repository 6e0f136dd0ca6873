"""How alike two rows are to a forest: how often they share a leaf (chapter 16)."""

from typing import Any, NamedTuple

import numpy as np

from treeshelf.estimators.parameters import FLAG, whole
from treeshelf.explain.arguments import choose_jobs, fitted_ensemble, training_bags
from treeshelf.fitted import FittedModel
from treeshelf.kernels.explain.nearest import (
    WORD,
    BlockIndex,
    find_nearest,
    list_blocks,
    new_search,
)
from treeshelf.kernels.explain.proximity import (
    LeafIndex,
    add_agreements,
    list_members,
    renumber,
)
from treeshelf.parallel.threads import run_all

MAX_DENSE_ROWS = 20_000  # a matrix of 3.2 GB
MAX_ROWS_TIMES_TREES = 2**31 - 1
ROWS_AT_A_TIME = 256


class Neighbours(NamedTuple):
    """Positions in the table and their proximities, nearest first: each (n_asked, k)."""

    indices: np.ndarray
    proximities: np.ndarray


def proximity(forest: Any, X: Any, *, oob: bool = False, n_jobs: int | None = None) -> np.ndarray:
    """For each pair of rows, the share of trees in which they share a leaf (chapter 16).

    Parameters
    ----------
    forest : a fitted forest
    X : table of shape (n_rows, n_features)
        At most 20,000 rows. `nearest`, `outlier_scores` and `proximity_map` take more.
    oob : bool, default False
        Count only the trees that saw neither row; a pair with no such tree gets 0.
        `X` must then be the training table.
    n_jobs : int, optional
        Threads; by default the forest's own. The result is the same.

    Returns
    -------
    array of shape (n_rows, n_rows)
        Symmetric, with ones on the diagonal.

    Examples
    --------
    >>> import treeshelf as ts
    >>> X, y = [[1], [2], [8], [9]], ["a", "a", "b", "b"]
    >>> forest = ts.ForestClassifier(5, bootstrap=False).fit(X, y)
    >>> ts.proximity(forest, X)[0]
    array([1., 1., 0., 0.])
    """
    model = fitted_ensemble(forest, "proximity")
    FLAG.check("oob", oob)
    n_jobs = choose_jobs(model, n_jobs)
    values = model.encode(X)
    n_rows = len(values)
    n_trees = len(model.trees)
    if n_rows > MAX_DENSE_ROWS:
        raise ValueError(
            f"A proximity matrix may have {MAX_DENSE_ROWS:,} rows; one of {n_rows:,} would take "
            f"{8e-9 * n_rows**2:,.1f} GB. Use nearest, outlier_scores or proximity_map, which "
            "need no matrix, or pass fewer rows."
        )
    is_counted = np.ones((n_trees, n_rows), bool)
    if oob:
        bags = training_bags(model, values, "proximity with oob=True")
        is_counted[:, bags.present] = [bags.draw(b) == 0 for b in range(n_trees)]
    leaves, n_leaves = numbered_leaves(model, values, n_jobs)
    return shared_leaves(index_leaves(leaves, n_leaves, is_counted), is_counted, n_jobs)


def shared_leaves(index: LeafIndex, is_counted: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Of the trees that count for both rows of a pair, the share that put them in one leaf.

    `index` lists each leaf's rows, and ``is_counted[b, i]`` says if tree b counts for row i.
    """
    n_trees, n_rows = is_counted.shape
    all_are_counted = is_counted.all()
    indicators = is_counted.astype(np.float32)
    matrix = np.zeros((n_rows, n_rows))

    def fill(start: int) -> None:
        rows = slice(start, start + ROWS_AT_A_TIME)
        add_agreements(index, start, is_counted, matrix[rows])
        if all_are_counted:
            matrix[rows] /= n_trees
        else:
            trees_for_both = indicators[:, rows].T @ indicators
            matrix[rows] /= np.maximum(trees_for_both, 1)

    run_all(fill, range(0, n_rows, ROWS_AT_A_TIME), n_jobs)
    np.fill_diagonal(matrix, 1.0)
    return matrix


def nearest(
    forest: Any, X: Any, rows: Any = None, k: int = 5, *, n_jobs: int | None = None
) -> Neighbours:
    """The `k` other rows of greatest proximity to each of `rows`, found exactly (chapter 16).

    No matrix of all pairs is formed. Of rows that tie, the first in the table comes first.

    Parameters
    ----------
    forest : a fitted forest
    X : table of shape (n_rows, n_features)
        The rows to search, which need not be the training table.
    rows : int, list of int or boolean mask, optional
        Positions in `X` (not index labels) of the rows to ask about; by default all.
    k : int, default 5
    n_jobs : int, optional
        Threads; by default the forest's own. The result is the same.

    Returns
    -------
    indices, proximities : arrays of shape (n_asked, k)
        A proximity of 0 means that fewer than `k` rows ever share the row's leaf.

    Examples
    --------
    >>> import treeshelf as ts
    >>> X, y = [[1], [2], [8], [9]], ["a", "a", "b", "b"]
    >>> forest = ts.ForestClassifier(5, bootstrap=False).fit(X, y)
    >>> ts.nearest(forest, X, [0, 3], k=1).indices.tolist()
    [[1], [2]]
    """
    model = fitted_ensemble(forest, "nearest")
    n_jobs = choose_jobs(model, n_jobs)
    values = model.encode(X)
    n_rows = len(values)
    asked = _positions(rows, n_rows)
    whole(1).check("k", k)
    if k >= n_rows:
        raise ValueError(
            f"k={k} needs {k + 1} rows, as a row is not its own neighbour; X has {n_rows}."
        )
    if len(asked) * int(k) > MAX_DENSE_ROWS**2:
        raise ValueError(f"nearest returns at most {MAX_DENSE_ROWS**2:,} neighbours. Lower k.")
    leaves, n_leaves = numbered_leaves(model, values, n_jobs)
    return _nearest_by_leaves(leaves, n_leaves, asked, k, n_jobs)


def _nearest_by_leaves(
    leaves: np.ndarray, n_leaves: int, asked: np.ndarray, k: int, n_jobs: int | None
) -> Neighbours:
    n_trees, n_rows = leaves.shape
    positions = np.arange(n_rows)  # where each row of the search stands in the user's table
    is_listed = np.ones(leaves.shape, bool)
    if len(asked) > ROWS_AT_A_TIME:  # enough to repay a sort
        # With similar rows side by side, few blocks have a high bound.
        positions, n_earlier_duplicates = _sort_by_leaves(leaves)
        leaves = leaves.take(positions, axis=1)
        # Of rows with all the same leaves, only the first k + 1 can win a tie.
        is_listed[:] = n_earlier_duplicates <= k
    index = _index_blocks(index_leaves(leaves, n_leaves, is_listed), positions)
    rows = index.row_at[asked]
    queue = np.argsort(rows)
    best = np.empty((len(asked), k), np.int64)
    batch_size = max(ROWS_AT_A_TIME, n_rows // 256)  # each batch clears a bound for every block

    def search(start: int) -> None:
        batch = queue[start : start + batch_size]
        scores = np.empty((len(batch), k), np.int64)
        find_nearest(index, rows[batch], new_search(n_rows, n_trees), scores)
        best[batch] = np.sort(scores, axis=1)[:, ::-1]

    run_all(search, range(0, len(asked), batch_size), n_jobs)
    # A score is n_shared * n_rows - position, so that the earlier row wins a tie.
    found = -best % n_rows
    n_shared = (best + found) // n_rows
    return Neighbours(found, n_shared / n_trees)


def numbered_leaves(
    model: FittedModel, values: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, int]:
    """Each row's leaves, numbered across the forest, of shape (trees, rows); and their count."""
    if len(values) * len(model.trees) > MAX_ROWS_TIMES_TREES:
        raise ValueError(
            f"Rows times trees may be at most {MAX_ROWS_TIMES_TREES:,}. Pass fewer rows."
        )
    leaves = np.array(model.router.leaves(values, n_jobs).T, dtype=np.int32, order="C")
    n_leaves = renumber(leaves, np.empty(leaves.max() + 1, np.int32))
    return leaves, n_leaves


def index_leaves(leaves: np.ndarray, n_leaves: int, is_listed: np.ndarray) -> LeafIndex:
    """List the members of each leaf. Both arrays have shape (trees, rows)."""
    starts, members = list_members(leaves, is_listed, n_leaves)
    return LeafIndex(np.ascontiguousarray(leaves.T), starts, members)


def _index_blocks(index: LeafIndex, positions: np.ndarray) -> BlockIndex:
    n_rows, n_trees = index.leaves.shape
    listed = BlockIndex(
        leaves=index.leaves,
        fingerprints=np.zeros((-(-n_rows // WORD), n_trees), np.int64),
        starts=np.empty_like(index.starts),
        groups=np.empty_like(index.members),
        masks=np.zeros(len(index.members), np.uint32),
        positions=positions,
        row_at=np.argsort(positions),
    )
    list_blocks(index, listed)
    return listed


def _sort_by_leaves(leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the rows, and how many before each in it have all the same leaves."""
    by_row = np.ascontiguousarray(leaves.T, ">i4")  # big-endian bytes sort as the numbers do
    as_bytes = by_row.view(f"V{by_row[0].nbytes}")[:, 0]
    order = np.argsort(as_bytes, kind="stable")
    starts_run = np.append(True, as_bytes[order[1:]] != as_bytes[order[:-1]])
    places = np.arange(len(order))
    run_start = np.maximum.accumulate(np.where(starts_run, places, 0))
    return order, places - run_start


def _positions(rows: Any, n_rows: int) -> np.ndarray:
    given = np.arange(n_rows) if rows is None else np.atleast_1d(rows)
    if given.dtype == bool and given.shape == (n_rows,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise TypeError(
            "rows must be positions in X, such as [0, 7], or a mask as long as X. To ask about "
            "a new row, add it to X; for index labels, pass X.index.get_indexer(labels)."
        )
    if (outside := given[(given < -n_rows) | (given >= n_rows)]).size:
        raise ValueError(f"rows holds {outside[0]}, but X has only {n_rows:,} rows.")
    return given.astype(np.int64) % n_rows
