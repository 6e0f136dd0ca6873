"""Targets and weights as plain arrays."""

import re
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_series
from scipy.sparse import issparse
from sklearn.utils import column_or_1d

from treeshelf.table.ambiguity import number_fixes
from treeshelf.table.cells import Cells, Labels, as_floats, as_labels, from_arrow, read_column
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
    used = np.flatnonzero(cells.counts()).tolist()
    labels = [cells.labels[code] for code in used]
    is_mark = [isinstance(label, str) and label.strip() in ("", "?") for label in cells.labels]
    _refuse_missing(cells.codes < 0 if cells.declared else cells.spread(is_mark, True), cells)
    if len(examples := {family_of(label): label for label in labels}) > 1:
        raise ValueError(
            f"Unknown label type: y mixes values such as {show(*examples.values())}. "
            "Make them all text:\n    y = pd.Series(y).astype(str)"
        )
    if not cells.declared:
        _refuse_doubtful_labels(labels)
    used.sort(key=cells.labels.__getitem__)
    new_codes = np.zeros(len(cells.labels), dtype=np.intp)
    new_codes[used] = np.arange(len(used))
    return new_codes[cells.codes], _classes([cells.labels[code] for code in used], y, column)


def match_classes(y: Any, classes: np.ndarray, n_rows: int) -> np.ndarray:
    """The index of each row's label among a model's `classes`, or -1 if it is none of them."""
    codes, found = encode_classes(y, n_rows)
    labels = as_labels(read_column(found)).used()
    known = as_labels(read_column(classes))
    matcher = LevelMatcher(tuple(known.labels[code] for code in known.codes))
    places = np.array([matcher.code(label) for label in labels])
    if np.isnan(places).all() and family_of(labels[0]) != family_of(known.labels[0]):
        raise ValueError(f"y holds {show(*labels)}, but the classes are {show(*known.used())}.")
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
        if not all(isinstance(each, pd.DataFrame | pd.Series) for each in (X, column)):
            continue
        is_unlike = len(X) == len(column) and not X.index.equals(column.index)
        if is_unlike and set(X.index) == set(column.index):
            raise ValueError(
                f"The index of {name} holds the labels of X's rows in another order, so one of "
                "them may have been sorted or shuffled alone. To pair the rows\n"
                f"  by label:\n    {name} = {name}.loc[X.index]\n"
                f"  by position:\n    {name} = {name}.to_numpy()"
            )


def encode_numbers(y: Any, n_rows: int | None = None) -> np.ndarray:
    """A regression target as finite float64. It shares no memory with `y`."""
    cells = read_column(_one_column(y, "y", n_rows))
    values = _floats(cells, "y", " If they are classes, use a classifier.")
    _refuse_missing(np.isnan(values), cells)
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"y contains infinity, first at position {infinite.argmax()}. Leave those rows out:\n"
            "    finite = np.isfinite(np.asarray(y, float)); X, y = X[finite], y[finite]"
        )
    return values.copy()


def encode_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """A copy of the weights as float64, or for None, read-only ones that take no room."""
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    cells = read_column(_one_column(sample_weight, "sample_weight", n_rows))
    weights = _floats(cells, "sample_weight")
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
    if isinstance(given, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        column = given if isinstance(given, pd.Series) else pd.Series(given)
    elif is_polars_series(given):
        column = given
    elif hasattr(given, "to_pylist") and hasattr(given, "type"):
        column = from_arrow(given)
    else:
        column = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        if np.ma.is_masked(given):
            column = np.where(given.mask, None, column)  # type: ignore[call-overload]
        if column.ndim == 2 and column.shape[1] == 1 and name == "y":
            column_or_1d(np.empty((1, 1)), warn=True)  # scikit-learn's own warning
            column = given.iloc[:, 0] if isinstance(given, pd.DataFrame) else column[:, 0]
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


def _floats(cells: Cells, name: str, advice: str = "") -> np.ndarray:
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


def _refuse_missing(missing: np.ndarray, cells: Cells) -> None:
    if not missing.any():
        return
    if missing.all():
        raise ValueError(
            "y is missing (NaN) in every row. Is it the right column? A separator at the end of "
            "each line of a file adds an empty one."
        )
    marks = as_labels(cells.rows(missing)).used()
    known = "pd.Series(y).notna()" + (f" & ~pd.Series(y).isin({marks})" if marks else "")
    raise ValueError(
        f"y is missing ({show(*marks[:1]) or 'NaN'}) in {missing.sum()} of {len(missing)} rows, "
        f"first at position {missing.argmax()}. Leave those rows out:\n"
        f"    known = ({known}).to_numpy(); X, y = X[known], y[known]"
    )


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
            f"y has labels that differ only by case or spaces: {show(*clash)}. To read them\n"
            "  as one class:\n"
            "    y = pd.Series(y).str.normalize('NFC').str.strip().str.casefold()\n"
            "  as different classes:\n    y = pd.Series(y, dtype='category')"
        )


def _classes(labels: list, y: Any, column: Any) -> np.ndarray:
    """The labels in the NumPy dtype nearest to the one they came in."""
    if is_polars_series(column):
        dtype = column.drop_nulls().head(1).to_numpy().dtype
    else:
        dtype = column.dtype
        dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
        dtype = getattr(dtype, "numpy_dtype", dtype)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return np.array(labels, dtype=dtype)
    if not labels or family_of(labels[0]) not in (NUMBERS, TEXT):
        return pd.Series(labels).to_numpy()
    if isinstance(column, np.ndarray) and (dtype.kind in "US" or not hasattr(y, "dtype")):
        return np.unique(column.tolist()) if dtype.kind != "U" else np.array(labels, dtype)
    return np.array(labels, dtype=object if family_of(labels[0]) == TEXT else None)
