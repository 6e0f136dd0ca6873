"""Files read carelessly are refused with the cause; tables that only resemble them pass."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine

from tests.support.fixes import mend
from treeshelf.datasets import penguins
from treeshelf.table.features import encode_table, learn_table
from treeshelf.table.target import encode_classes

BIRDS = penguins()[0]
TEXT = BIRDS.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
rng = np.random.default_rng(0)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "table",
    [
        BIRDS,
        BIRDS.assign(**{name: BIRDS[name] + rng.random(344) for name in BIRDS.columns[1:5]}),
        BIRDS[3:],  # its first row is mostly gaps
        pd.DataFrame(load_iris().data),
        pd.DataFrame(load_wine().data),
        pd.DataFrame(load_digits().data),
        pd.DataFrame(rng.choice(list("xob"), (50, 9))),
    ],
)
@pytest.mark.parametrize("gap", ["", "?"])
def test_a_row_of_data_is_no_header(table, gap):
    text = table.to_csv(index=False, header=False, na_rep=gap)
    with pytest.raises(ValueError, match="header=None"):
        learn_table(read(text))
    assert learn_table(read(text, header=None, na_values="?"))[0].shape == table.shape
    assert len(learn_table(read(text, na_values="?").add_prefix("x"))[0]) == len(table) - 1


@pytest.mark.parametrize(
    "names",
    [
        ["0", "1", "2", "3"],
        ["7", "2", "40", "11"],
        ["1.5", "2", "2.5", "3"],
        [f"{9.5 - step / 2}" for step in range(12)],
        ["age", "20", "10.5", "30"],
        ["score", "score.1", "score.2"],
        ["1200.5", "850.1", "930.7"],
    ],
)
def test_names_that_are_numbers_pass(names):
    X = pd.DataFrame(rng.uniform(0, 50, (200, len(names))), columns=names)
    assert learn_table(X)[1].names == names


@pytest.mark.parametrize(
    "names",
    [
        range(2000, 2018),
        [1990, 2000, 2005, 2010],
        [2020, 2019, 2015],
        range(1, 6),
        1.5 ** np.arange(9),
    ],
)
def test_a_series_of_numbers_beside_a_word_passes_as_names(names):
    X = pd.DataFrame(rng.uniform(0, 5000, (2000, len(names))), columns=list(map(str, names)))
    X[:1] = 0
    X.insert(0, "country", rng.choice(["Chad", "Peru"], 2000))
    assert learn_table(X)[1].names == list(X)


def test_columns_named_after_one_of_their_levels_pass():
    ticks = {name: rng.choice([name, None], 30) for name in ["milk", "tea", "tea.1"]}
    pairs = {name: rng.choice([name, "not"], 30) for name in ["married", "smoker", "insured"]}
    for table in (ticks, pairs):
        assert learn_table(pd.DataFrame(table))[1].names == list(table)


@pytest.mark.parametrize("separator", [";", "\t", " ", "|"])
def test_the_right_separator_is_named(separator):
    text = BIRDS.dropna().to_csv(index=False, header=False, sep=separator)
    with pytest.raises(ValueError, match="wrong separator") as caught:
        learn_table(read(text, header=None))
    call = str(caught.value).split("Use ")[1].rstrip(".")
    assert eval(call, {"pd": pd, "path": io.StringIO(text)}).shape[1] == BIRDS.shape[1]


@pytest.mark.parametrize("title", ["sep=,\n", "Penguins,,,,,,\n", "Penguins,,,,,,\n,,,,,,\n"])
def test_a_title_is_no_header(title):
    with pytest.raises(ValueError, match="title"):
        learn_table(read(title + TEXT))


@pytest.mark.parametrize("units", [",mm,mm,mm,g,,", "name,mm,cm,in,g,text,year"])
def test_a_row_of_units_is_named(units):
    with pytest.raises(ValueError, match=r"skiprows=\[1\]"):
        learn_table(read(f"{HEADER}\n{units}\n{BODY}"))


@pytest.mark.parametrize("reader", [read, lambda text: pl.read_csv(text.encode())])
@pytest.mark.parametrize("n_saves", [1, 2, 3])
def test_a_saved_index_is_no_feature(reader, n_saves):
    X = BIRDS.sample(100, random_state=0)
    for _ in range(n_saves):
        text = X.to_csv()
        X = read(text)
    assert learn_table(mend(learn_table, X=reader(text))["X"])[1].names == list(BIRDS)


def test_an_index_of_names_is_a_feature():
    assert (
        learn_table(read(BIRDS.set_index("island").rename_axis(None).to_csv()))[1].n_levels[0] == 3
    )


@pytest.mark.parametrize(
    "table", [BIRDS, pd.DataFrame(rng.choice(list("xob"), (50, 4))).add_prefix("c")]
)
def test_a_header_is_no_row_of_data(table):
    with pytest.raises(ValueError, match="header=0"):
        learn_table(read(table.to_csv(index=False), header=None))


def test_a_row_of_totals_is_refused():
    totals = BIRDS.sum(numeric_only=True).round(1).to_dict()
    X = pd.concat([BIRDS, pd.DataFrame([totals | {"island": "Total"}])])
    for table in (X, X[["island", "body_mass_g"]], X[list(totals)].to_numpy()):
        with pytest.raises(ValueError, match="totals"):
            learn_table(table)
        learn_table(table[:-1])
        learn_table(table, present=np.arange(len(X)) < len(BIRDS))


def test_a_large_last_row_is_not_a_total():
    doubling = np.array([1, 1, 2, 4, 8, 16, 32, 64, 128.0])
    by_chance = np.array([[1, 0, 1, 0, 1, 0, 0, 0, 3], range(9)]).T
    outlier = np.vstack([rng.random((20, 3)), [1e3] * 3])
    for X in (np.c_[doubling, doubling], by_chance, outlier):
        assert_array_equal(learn_table(X)[0], X)


def test_a_few_arrow_rows_are_matched_by_name():
    values, schema = learn_table(BIRDS)
    table = pa.Table.from_pandas(BIRDS[:5].assign(extra=1).iloc[:, ::-1])
    for rows in (table, table.to_batches()[0]):
        assert_array_equal(encode_table(rows, schema), values[:5])
    with pytest.raises(ValueError, match="lacks"):
        encode_table(table.drop_columns("sex"), schema)


@pytest.mark.parametrize("others", [["ash", "elm", None], [0.5, 1.5, None], [True, False, True]])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_one_row_of_a_wide_frame_is_encoded_like_many(others, dtype):
    X = pd.DataFrame({f"c{j}": others for j in range(12)}, dtype=dtype)
    X["code"] = [2**60, 2**60 + 1, 3]
    for table in (X, X.assign(small=np.float32(0.1), wait=pd.Timedelta("1s"))):
        values, schema = learn_table(table, ["code"])
        assert_array_equal([encode_table(table[i : i + 1], schema)[0] for i in range(3)], values)


def test_an_empty_target_or_table_points_to_the_separator():
    with pytest.raises(ValueError, match="separator at the end"):
        encode_classes(read(TEXT.replace("\n", ",\n")).iloc[:, -1])
    with pytest.raises(ValueError, match="`sep`"):
        learn_table(read(TEXT.replace(",", ";")).iloc[:, :-1])
