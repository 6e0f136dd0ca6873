"""Targets and weights as plain arrays."""

import re
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_series
from scipy.sparse import issparse
from sklearn.utils import column_or_1d

from treeshelf.table.ambiguity import number_fixes
from treeshelf.table.cells import Labels, as_floats, as_labels, from_arrow, read_column
from treeshelf.table.faults import fix_lines, show
from treeshelf.table.levels import LevelMatcher, find_clash
from treeshelf.table.text import parse
from treeshelf.table.values import NUMBERS, TEXT, family_of

MAX_NUMERIC_CLASSES = 1000
VOWEL_CODE = re.compile("[a-z][A-Z][a-z]")  # hAd is not had, in the classic table of vowels


def encode_classes(y: Any, n_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The index of each row's class, and the sorted classes in the labels' own dtype."""
    column = _one_column(y, "y", n_rows)
    cells = as_labels(read_column(column))
    labels = cells.used()
    marks = [v for v in labels if not cells.declared and str(v).strip() in ("", "?")]
    missing = cells.spread([label in marks for label in cells.labels], True)
    known = "pd.Series(y).notna()" + (f" & ~pd.Series(y).isin({marks})" if marks else "")
    _refuse_rows(missing, f"missing ({show(*marks) or 'NaN'})", known)
    if len(examples := {family_of(label): label for label in labels}) > 1:
        raise ValueError(
            f"Unknown label type: y mixes values such as {show(*examples.values())}. "
            "Make them all text:\n    y = pd.Series(y).astype(str)"
        )
    if not cells.declared:
        _refuse_doubtful_labels(labels)
    labels.sort()
    places = {label: place for place, label in enumerate(labels)}
    codes = cells.spread([places.get(label, -1) for label in cells.labels], -1)
    return codes.astype(np.intp, copy=False), _classes(labels, y, column)


def match_classes(y: Any, classes: np.ndarray, n_rows: int) -> np.ndarray:
    """The index of each row's label among a model's `classes`, or -1 if it is none of them."""
    codes, found = encode_classes(y, n_rows)
    labels, known = (as_labels(read_column(each)).used() for each in (found, classes))
    places = np.array(list(map(LevelMatcher(tuple(known)).code, labels)))
    if np.isnan(places).all() and family_of(labels[0]) != family_of(known[0]):
        raise ValueError(f"y holds {show(*labels)}, but the classes are {show(*known)}.")
    return np.nan_to_num(places, nan=-1).astype(np.intp)[codes]


def refuse_crowded_classes(y: Any, classes: np.ndarray) -> None:
    """Refuse to fit a classifier to integers, such as prices, that take very many values."""
    is_crowded = len(classes) > MAX_NUMERIC_CLASSES and classes.dtype.kind in "iuf"
    if is_crowded and not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        raise ValueError(
            f"y looks continuous: it has {len(classes)} different numbers, which calls for a "
            "regressor. If each value is a class, say so:\n    y = pd.Series(y, dtype='category')"
        )


def refuse_reordered(X: Any, **columns: Any) -> None:
    """Refuse a pandas column, such as `y`, whose index holds X's labels in another order."""
    for name, column in columns.items():
        is_pandas = all(isinstance(each, pd.DataFrame | pd.Series) for each in (X, column))
        is_unlike = is_pandas and len(X) == len(column) and not X.index.equals(column.index)
        if is_unlike and set(X.index) == set(column.index):
            raise ValueError(
                f"The index of {name} holds the labels of X's rows in another order, so one of "
                "them may have been sorted or shuffled alone. To pair the rows\n"
                f"  by label:\n    {name} = {name}.loc[X.index]\n"
                f"  by position:\n    {name} = {name}.to_numpy()"
            )


def encode_numbers(y: Any, n_rows: int | None = None) -> np.ndarray:
    """A regression target as finite float64. It shares no memory with `y`."""
    values = _floats(y, "y", n_rows, " If they are classes, use a classifier.")
    known = "np.isfinite(pd.to_numeric(pd.Series(y), errors='coerce').astype(float))"
    _refuse_rows(~np.isfinite(values), "missing (NaN) or infinite", known)
    return values.copy()


def encode_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """A copy of the weights as float64, or for None, read-only ones that take no room."""
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _floats(sample_weight, "sample_weight", n_rows)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        problem = "Negative values" if weights[bad[0]] < 0 else "NaN or infinity"
        raise ValueError(
            f"{problem} in sample_weight: row {bad[0]} has {weights[bad[0]]}. Weights must be "
            "finite and not negative; a weight of 0 leaves a row out."
        )
    if n_rows and not weights.any():
        raise ValueError("Every sample_weight is zero. At least one row needs a positive weight.")
    return weights.copy()


def _one_column(given: Any, name: str, n_rows: int | None) -> Any:
    """`given` in a form that `read_column` takes."""
    if given is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    if issparse(given):
        raise TypeError(f"Sparse input is not supported: pass {name}.toarray().ravel().")
    column = given.array if isinstance(given, pd.Series | pd.Index) else given
    if hasattr(given, "to_pylist") and hasattr(given, "type"):
        column = from_arrow(given)
    elif not (isinstance(column, pd.api.extensions.ExtensionArray) or is_polars_series(column)):
        column = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        if np.ma.is_masked(given):
            column = np.where(given.mask, None, column)  # type: ignore[call-overload]
        if column.ndim == 2 and column.shape[1] == 1 and name == "y":
            column_or_1d(np.empty((1, 1)), warn=True)  # scikit-learn's own warning
            column = given.iloc[:, 0].array if isinstance(given, pd.DataFrame) else column[:, 0]
        elif column.ndim != 1:
            advice = " Multi-output is not supported: fit one model for each column of y."
            raise ValueError(
                f"{name} should be a 1d array, with one value for each row, but has shape "
                f"{column.shape}.{advice if name == 'y' and column.ndim > 1 else ''}"
            )
    if n_rows is not None and len(column) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"the table has {n_rows} rows, but {name} has {len(column)}."
        )
    return column


def _floats(given: Any, name: str, n_rows: int | None, advice: str = "") -> np.ndarray:
    cells = read_column(_one_column(given, name, n_rows), name)
    if isinstance(cells, Labels) or cells.family != NUMBERS:
        found = [value for value in parse(as_labels(cells).used()) if value is not None]
        if others := [value for value in found if family_of(value) != NUMBERS]:
            family = family_of(others[0])
            fixes = {"as seconds after the first": "({} - {}.min()).dt.total_seconds()"}
            if family == TEXT:
                fixes = number_fixes([str(value) for value in found])
            problem = f"{name} must hold numbers, not {family} such as {show(*others)}.{advice}"
            lines = fix_lines(fixes, name, f"pd.Series({name})")
            raise ValueError("\n".join([f"{problem} To read it", *lines]))
    return as_floats(cells, NUMBERS)


def _refuse_rows(bad: np.ndarray, problem: str, known: str) -> None:
    """Refuse the `bad` targets, if any. `known` is code that gives a mask of the others."""
    if not bad.any():
        return
    advice = f"Leave those rows out:\n    known = ({known}).to_numpy(); X, y = X[known], y[known]"
    if bad.all():
        advice = "Is it the right column? A separator at the end of each line adds an empty one."
    where = f"in {bad.sum():.0f} of {len(bad)} rows, first at position {bad.argmax()}"
    raise ValueError(f"y is {problem} {where}. {advice}")


def _refuse_doubtful_labels(labels: list) -> None:
    if fractions := [v for v in labels if isinstance(v, float) and not v.is_integer()]:
        raise ValueError(
            f"Unknown label type: continuous. y holds values such as {fractions[0]}, which call "
            "for a regressor. If each value is a class, say so:\n    y = pd.Series(y).astype(str)"
        )
    # Merging them here would mislead a scorer, which compares predictions with y as written.
    words = [v for v in labels if isinstance(v, str) and not VOWEL_CODE.fullmatch(v)]
    if clash := find_clash(words):
        raise ValueError(
            f"y has labels that differ only by case, spaces or form: {show(*clash)}. To read them\n"
            "  as one class:\n    y = pd.Series(y).str.normalize('NFKC').str.strip()"
            ".str.removesuffix('.').str.casefold()\n"
            "  as different classes:\n    y = pd.Series(y, dtype='category')"
        )


def _classes(labels: list, y: Any, column: Any) -> np.ndarray:
    """The labels in the NumPy dtype nearest to the one they came in."""
    if labels and family_of(labels[0]) in (NUMBERS, TEXT):
        dtype = np.asarray(column[:1]).dtype
        is_numpy = isinstance(column, np.ndarray)
        if dtype.kind in "biuf" or (is_numpy and dtype.kind == "U"):
            return np.array(labels, dtype)
        if is_numpy and (dtype.kind == "S" or not hasattr(y, "dtype")):
            return np.unique(column.tolist())  # NumPy's own choice for a list
    return pd.Series(labels).to_numpy()
