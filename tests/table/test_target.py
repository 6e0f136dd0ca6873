import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treeshelf as ts
from tests.support.fixes import mend
from treeshelf.table.target import (
    encode_classes,
    encode_numbers,
    encode_weights,
    refuse_crowded_classes,
)

nan = np.nan


@pytest.mark.parametrize(
    ("y", "dtype"),
    [
        (np.array([5, 2, 5], np.int8), "i1"),
        ([1.0, 0.0, 1.0], "f8"),
        (["b", "a", "b"], "U1"),
        (np.array([b"b", b"a", b"b"]), "S1"),
        (pd.Series([True, False, True], dtype="boolean"), "?"),
        (pd.Categorical([5, 2, 5], [9, 5, 2]), "i8"),
        (pl.Series(["b", "a", "b"]), "O"),
        (pa.array([5, 2, 5], pa.int32()), "i4"),
    ],
)
def test_classes_keep_their_dtype(y, dtype):
    codes, classes = encode_classes(y)
    assert (codes.tolist(), classes.dtype) == ([1, 0, 1], dtype)


@pytest.mark.parametrize(
    "y",
    [
        ["a", nan, "b"],
        ["a", "?", "b"],
        ["a", "A ", "b"],
        [">50K", ">50K.", "<=50K"],
        ["good", "ｇｏｏｄ", "bad"],
        [0.5, 1, 1],
        [1, "a", 1],
    ],
)
def test_doubtful_classes_are_refused_with_a_fix(y):
    mended = mend(lambda X, y: encode_classes(y), X=np.ones((3, 1)), y=pd.Series(y))
    assert len(encode_classes(mended["y"], len(mended["X"]))[1]) == 2


def test_case_may_be_part_of_a_code():
    assert len(encode_classes(["hAd", "had", "hId", "hid", "hOd"])[1]) == 5


def test_prices_are_not_classes():
    def check(y):
        refuse_crowded_classes(y, encode_classes(y)[1])

    assert mend(check, y=np.arange(1001).repeat(10))["y"].dtype == "category"
    check(pd.Series(np.arange(1001), dtype="category"))
    check(np.arange(1000))


def test_numbers_and_weights():
    assert encode_numbers(["1.5", " 2"]).tolist() == [1.5, 2]
    assert encode_numbers(mend(encode_numbers, y=["$1,200", "$3"])["y"]).tolist() == [1200, 3]
    for y in [1, None], [1, np.inf], [[1, 2]], None:
        with pytest.raises(ValueError, match="missing|infinity|Multi-output|requires y"):
            encode_numbers(y)
    for weights in [1], [1, -1], [0, 0], [1, nan], [[1], [1]]:
        with pytest.raises(ValueError, match="sample_weight"):
            encode_weights(weights, 2)


@pytest.mark.parametrize("y", [[1, None, 3], [1, -np.inf, 3], ["1", "?", "3"], [1, pd.NA, 3]])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_the_rows_without_a_number_can_be_left_out(y, dtype):
    mended = mend(lambda X, y: encode_numbers(y), X=np.arange(3), y=pd.Series(y, dtype=dtype))
    assert (mended["X"].tolist(), encode_numbers(mended["y"]).tolist()) == ([0, 2], [1, 3])


def test_targets_and_weights_are_copies():
    given = np.ones(3)
    assert not np.shares_memory(encode_numbers(given), given)
    assert not np.shares_memory(encode_weights(given, 3), given)


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_a_reordered_index_is_refused_with_both_pairings(name):
    X = pd.DataFrame({"size": [1.0, 2.0, 3.0]}, index=[5, 6, 7])
    given = {"y": X["size"], "sample_weight": X["size"]} | {name: X["size"][::-1]}
    model = ts.CARTRegressor().fit(X, X["size"])
    for method in model.fit, model.score:
        assert list(mend(method, 0, X=X, **given)[name]) == [1, 2, 3]
        assert list(mend(method, 1, X=X, **given)[name]) == [3, 2, 1]
    with pytest.raises(ValueError, match="another order"):
        ts.prune_reduced_error(model, X, **given)
    assert model.score(X, X["size"].reset_index(drop=True)) == 1


@pytest.mark.parametrize(
    "y",
    [
        pd.cut([1, 1, 9, 9], 2),
        pd.Series([True, True, False, False], dtype=object),
        pd.Series([3, 3, 4, 4], dtype=object),
        pd.Categorical([0.5, 0.5, 1.5, 1.5]),
        pd.Series(pd.to_datetime([1, 1, 2, 2], unit="D")).dt.as_unit("ns"),
        pd.Series(pd.period_range("2020", periods=2, freq="Y").repeat(2)),
        pl.Series(["a", "a", "b", "b"], dtype=pl.Categorical),
        pa.array(["a", "a", "b", "b"]),
    ],
)
def test_score_takes_every_y_that_fit_takes(y):
    model = ts.CARTClassifier().fit([[0], [0], [1], [1]], y)
    assert model.score([[0], [1], [1], [1]], y) == 3 / 4
    assert model.score([[0], [1], [1], [1]], y, sample_weight=[1, 5, 1, 1]) == 3 / 8


def test_score_counts_a_new_class_as_wrong_and_refuses_another_type():
    model = ts.CARTClassifier().fit([[0], [1]], ["ash", "elm"])
    assert model.score([[0], [1]], ["ash", "yew"]) == 1 / 2
    with pytest.raises(ValueError, match="the classes are 'ash', 'elm'"):
        model.score([[0], [1]], [0, 1])
