import datetime as dt
import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.support.fixes import mend
from treeshelf.table.features import FEW_ROWS, encode_table, learn_table
from treeshelf.table.schema import Column, Schema

nan = np.nan
PLUS_ONE = dt.timezone(dt.timedelta(hours=1))
COLUMNS = {
    "float": ([1.5, None, -2.0], [1.5, nan, -2]),
    "int": ([3, None, 1], [3, nan, 1]),
    "text": (["elm", None, "ash"], [1, nan, 0]),
    "blank": (["elm", " ", ""], [0, nan, nan]),
    "bool": ([True, None, False], [1, nan, 0]),
    "decimal": ([Decimal("0.1"), None, Decimal("2.0")], [0.1, nan, 2]),
    "day": ([dt.date(1970, 1, 2), None, dt.date(1969, 12, 31)], [864e8, nan, -864e8]),
    "zoned": ([dt.datetime(1970, 1, 1, 2, tzinfo=PLUS_ONE), None, None], [36e8, nan, nan]),
    "wait": ([dt.timedelta(minutes=1), None, dt.timedelta(0)], [60, nan, 0]),
    "clock": ([dt.time(1), None, dt.time(0, 1)], [3600, nan, 60]),
    "nothing": ([None] * 3, [nan] * 3),
}
MAKERS = {
    "pandas": pd.DataFrame,
    "object": lambda data: pd.DataFrame(data, dtype=object),
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "arrow-backed": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dicts": lambda data: pa.table(data).to_pylist(),
    "structured": lambda data: pd.DataFrame(data, dtype=object).to_records(index=False),
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("copies", [1, FEW_ROWS])
def test_every_library_gives_one_result(maker, copies):
    data = {name: given * copies for name, (given, _) in COLUMNS.items()}
    expected = np.array([encoded * copies for _, encoded in COLUMNS.values()]).T
    X = MAKERS[maker](data)
    values, schema = learn_table(X)
    assert_array_equal(values, expected)
    assert_array_equal(encode_table(X, schema), expected)
    assert schema == learn_table(pd.DataFrame(data))[1]
    assert schema == pickle.loads(pickle.dumps(schema)) == Schema.from_json(schema.to_json())


@pytest.mark.filterwarnings("ignore:Column")
@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(["a", "b", "b ", None]), st.floats(-9, 9)), min_size=1))
def test_few_rows_encode_as_many_do(rows):
    schema = learn_table([["b", 0.0], ["c", 1.0]])[1]
    expected = [[0 if word in ("b", "b ") else nan, number] for word, number in rows]
    assert_array_equal(encode_table(rows, schema), expected)
    assert_array_equal(encode_table(rows * 40, schema), expected * 40)


def test_ordered_levels_keep_their_order_and_unused_ones():
    order, sizes = ["low", "mid", "high"], ["high", "low", None]
    frame = pd.DataFrame({"a": pd.Categorical(sizes, order, ordered=True)})
    for X in frame, pa.table(frame), pl.DataFrame({"a": sizes}, {"a": pl.Enum(order)}):
        values, schema = learn_table(X)
        assert_array_equal(values[:, 0], [2, 0, nan])
        assert (schema.columns[0].kind, schema.columns[0].levels) == ("ordered", tuple(order))
    unordered = pd.DataFrame({"a": pd.Categorical(sizes, order)})
    assert learn_table(unordered)[1].columns[0].levels == ("high", "low")


def test_levels_keep_their_types_in_json():
    X = pd.DataFrame({"a": pd.cut([1, 5], [-np.inf, 2, np.inf]), "b": [2**60 + 1, 2**60]})
    X["c"], X["d"] = pd.date_range("2020", periods=2, tz="Asia/Tokyo"), [1, "x"]
    X["e"] = pd.to_timedelta([1, 2], unit="s")
    X["f"] = [-np.inf, 1.5]
    values, schema = learn_table(X, list(X))
    assert_array_equal(encode_table(X, Schema.from_json(schema.to_json())), values)
    assert values.tolist() == [[0, 1, 0, 0, 0, 0], [1, 0, 1, 1, 1, 1]]


@pytest.mark.parametrize("listed", [["b"], [1], [-1], [False, True], "b"])
def test_listed_categories_match_across_number_types(listed):
    schema = learn_table(pd.DataFrame({"a": [1, 2], "b": [7, 1]}), listed)[1]
    assert_array_equal(
        encode_table(pd.DataFrame({"a": 5, "b": [1.0, 3]}), schema), [[5, 0], [5, nan]]
    )


def test_a_polars_column_of_null_text_is_empty():
    X = pl.DataFrame({"a": pl.Series([None] * 40, dtype=pl.String)})
    assert learn_table(X)[1].columns[0].empty
    assert np.isnan(encode_table(X, learn_table(pl.DataFrame({"a": ["elm"]}))[1])).all()


def test_a_named_pandas_index_is_a_column_of_an_arrow_table():
    frame = pd.DataFrame({"a": [1.5, 7.0, 2.0], "b": 0.0}, index=[7, 2, 3])
    assert learn_table(pa.Table.from_pandas(frame.set_index("a")))[1].names == ["b", "a"]
    assert learn_table(pa.Table.from_pandas(frame))[1].names == ["a", "b"]


@pytest.mark.parametrize("n_rows", [1, 4, 40])
def test_bands_in_arrow_are_read_as_in_pandas(n_rows):
    X = pd.DataFrame({"band": pd.cut(np.arange(40) % 5, [0, 2, 4])})
    X["month"] = pd.Categorical(pd.period_range("2020-01", periods=2, freq="M").repeat(20))
    values, schema = learn_table(X)
    table = pa.concat_tables([pa.table(X[:20]), pa.table(X[20:])])
    assert learn_table(table)[1] == schema
    for rows in table[:n_rows], pa.RecordBatch.from_pandas(X[:n_rows]):
        assert_array_equal(encode_table(rows, schema), values[:n_rows])
    assert_array_equal(values[:5, 0], [nan, 0, 0, 1, 1])


def test_pandas_is_read_alike_through_its_public_interface(monkeypatch):
    X = pd.DataFrame({name: given for name, (given, _) in COLUMNS.items()})
    values, schema = learn_table(X)
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays", raising=False)
    assert learn_table(X)[1] == schema
    for n_rows in 1, 3:
        assert_array_equal(encode_table(X[:n_rows], schema), values[:n_rows])


def test_equal_cells_are_one_level_whether_or_not_they_are_one_object():
    cells = np.array(["elm", None, "".join(["e", "lm"]), "ash", nan] * 300, dtype=object)
    for column in cells, cells[::-1], np.array([0.5, None] * 600):
        expected = [{"ash": 0, "elm": 1, 0.5: 0.5}.get(cell, nan) for cell in column]
        assert_array_equal(learn_table(column[:, None])[0][:, 0], expected)


@pytest.mark.parametrize("maker", ["object", "arrow-backed", "polars", "arrow"])
def test_large_integers_beside_a_gap_are_not_rounded(maker):
    X = MAKERS[maker]({"a": [2**60, None, 2**60 + 1] * 20})
    values, schema = learn_table(X, ["a"])
    assert schema.columns[0].levels == (2**60, 2**60 + 1)
    assert_array_equal(encode_table(X, schema), [[0], [nan], [1]] * 20)


def test_listing_an_ordered_column_makes_it_unordered():
    ordered = pd.DataFrame({"a": pd.Categorical(["red", "blue"], ["red", "blue"], ordered=True)})
    enum = pl.DataFrame({"a": ["red", "blue"]}, {"a": pl.Enum(["red", "blue"])})
    for X in ordered, enum:
        assert learn_table(X, ["a"])[1].columns == (Column("a", "category", ("blue", "red")),)


def test_an_array_for_named_columns_earns_a_warning_at_the_callers_line():
    schema = learn_table(pd.DataFrame({"a": [1.0], "b": [2.0]}))[1]
    with pytest.warns(UserWarning, match="valid feature names") as caught:
        assert encode_table(np.array([[3.0, 4.0]]), schema).tolist() == [[3, 4]]
    assert caught[0].filename == __file__


def test_a_repeated_name_is_refused_with_a_fix():
    X = mend(learn_table, X=pd.DataFrame([[1, 2]], columns=["a", "a"]))["X"]
    assert learn_table(X)[0].tolist() == [[1]]


def test_a_schema_hands_out_nothing_that_could_change_it():
    schema = learn_table([["ash"], ["elm"]])[1]
    schema.columns[0].matcher.candidates("ASH").clear()
    for each in schema, pickle.loads(pickle.dumps(schema)):
        each.names.clear()
        each.n_levels[0] = 9
        with pytest.raises(TypeError):
            each.columns[0].matcher.codes["ash"] = 1
        assert (each.names, each.n_levels.tolist()) == (["x0"], [2])
        assert encode_table([["ASH"]], each).tolist() == [[0]]


def test_columns_are_matched_by_name():
    X = pd.DataFrame({2020: [1.0], "b": [2.0]})
    schema = learn_table(X)[1]
    assert encode_table(X.assign(c="x").iloc[:, ::-1], schema).tolist() == [[1, 2]]
    X = mend(lambda X: encode_table(X, schema), X=X.drop(columns="b"))["X"]
    assert_array_equal(encode_table(X, schema), [[1, nan]])
    with pytest.raises(ValueError, match="X has 1 features, but Elm is expecting 2 features"):
        encode_table(np.ones((1, 1)), schema, "Elm")


def test_absent_rows_teach_nothing():
    values, schema = learn_table([[1, "a"], ["?", "A"], [2, "b"]], present=[True, False, True])
    assert_array_equal(values, [[1, 0], [nan, nan], [2, 1]])
    assert schema == learn_table([[1, "a"], [2, "b"]])[1]
    with pytest.raises(ValueError, match="inconsistent"):
        learn_table([[1]], present=[True, True])


@pytest.mark.parametrize("X", [[], [1, 2], [[1], [1, 2]], [[1j]], [[{}]], None])
def test_what_is_not_a_table(X):
    with pytest.raises((ValueError, TypeError), match="2D|length|a string|a table"):
        learn_table(X)


def test_floats_are_taken_without_a_copy():
    array = np.zeros((200_000, 10), np.float32)
    for X in array, pd.DataFrame(array, copy=False):
        tracemalloc.start()
        values, schema = learn_table(X)
        again, peak = encode_table(X, schema), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert np.shares_memory(values, array) and np.shares_memory(again, array)
        assert peak < array.size / 2


def test_a_sparse_dictionary_of_keys_is_a_table_and_not_a_dict():
    assert learn_table(sparse.dok_array((2, 2)))[0].tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("odd_one", ["oak", " Oak", "yew", None, np.nan, 7])
def test_a_short_column_of_objects_is_encoded_as_a_long_one_is(odd_one):
    _, schema = learn_table(pd.DataFrame({"tree": ["ash", "oak", "elm"]}))
    short = pd.DataFrame({"tree": ["elm", "ash"] * FEW_ROWS + [odd_one]}, dtype=object)
    want = [1, 0] * FEW_ROWS + [2 if str(odd_one).strip().lower() == "oak" else np.nan]
    assert_array_equal(encode_table(short, schema)[:, 0], want)
    assert_array_equal(encode_table(pd.concat([short] * 20), schema)[:, 0], want * 20)
