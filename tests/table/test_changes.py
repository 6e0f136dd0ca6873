"""New rows are read as the training rows were, whatever type they arrive in."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import treeshelf as ts
from tests.support.fixes import mend
from treeshelf.table.features import encode_table, learn_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
nan = np.nan
DAY = 864e8
NAIVE = [dt.datetime(1970, 1, 2)]
ZONED = [dt.datetime(1970, 1, 2, tzinfo=dt.UTC)]


def encode(fitted, new):
    schema = learn_table(pd.DataFrame({"a": fitted}))[1]
    return encode_table(pd.DataFrame({"a": new}), schema)[:, 0]


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (["Oak", "elm"], ["oak ", "yew", "ELM"], [0, nan, 1]),
        (pd.Categorical(["Oak", "oak", "elm"]), ["oak", " Oak", "Elm"], [2, 0, 1]),
        (pd.Categorical(["AA", "Aa"]), ["aa", " Aa"], [nan, 1]),
        (["0", "a"], [0.0, nan], [0, nan]),
        (["02134", "10001"], [2134, 10001], [0, 1]),
        (["1.1", "beta"], ["1.10", "beta"], [nan, 1]),
        (pd.Categorical([1, 2]), ["2", "1.0"], [1, 0]),
        (pd.Categorical(np.float32([0.1, 0.2])), [0.2, 0.1, 0.100000001], [1, 0, nan]),
        (pd.Categorical([0.1, 0.2]), [np.float32(0.2)], [1]),
        ([True, False], ["TRUE", "false", "yes", "0"], [1, 0, 1, 0]),
        (pd.Categorical([0, 1]), ["yes", "No"], [1, 0]),
        (pd.Categorical([1, 2, 3]), ["yes", "2"], [nan, 1]),
        (["no", "yes"], [True, False], [1, 0]),
        (pd.cut([1, 15], [0, 10, 20]), ["(10, 20]"], [1]),
        (pd.cut([1, 15], [0, 10, 20]), ["(10.0, 20.0]"], [1]),
        (pd.Categorical(NAIVE), ["1970-01-02"], [0]),
        ([1.0, 2.0], ["3", "?", "007"], [3, nan, 7]),
        ([1.0], [np.inf, -np.inf], [np.inf, -np.inf]),
        (NAIVE, ["1970-01-02", "1970-02", ""], [DAY, 31 * DAY, nan]),
        (ZONED, ["1970-01-02T01:00+01:00"], [DAY]),
        ([dt.timedelta(1)], ["2 days", "00:01:00"], [172_800, 60]),
    ],
)
def test_a_value_that_can_be_only_one_thing(fitted, new, expected, copies):
    assert_array_equal(encode(fitted, new * copies), expected * copies)
    for missing in None, nan, pd.NA, pd.NaT:
        assert np.isnan(encode(fitted, [missing] * copies)).all()


@pytest.mark.parametrize(
    ("fitted", "new", "expected", "message"),
    [
        ([1.0], ["2", "see note"], [2, nan], "should hold numbers.*'see note'"),
        ([1.0], ["3+"], [nan], "should hold numbers"),
        (NAIVE, ["soon"], [nan], "should hold dates"),
        (["01", "1", "02"], [1, 2], [nan, 1], "several levels"),
        (pd.Categorical(["Oak", "oak"]), ["OAK", "oak "], [nan, 1], "several levels"),
        (["Male", "Female"], ["M", "F"] * 5, [nan] * 10, "none of the levels"),
        (["Male", "Female"], [1], [nan], "none of the levels"),
    ],
)
def test_a_value_that_counts_as_missing_with_a_warning(fitted, new, expected, message):
    with pytest.warns(UserWarning, match=f"Column 'a' .*{message}"):
        assert_array_equal(encode(fitted, new), expected)


def test_new_levels_matter_only_in_a_column_that_the_model_uses():
    X = pd.DataFrame({"sex": ["Male", "Female"] * 10, "town": "Ely"})
    model = ts.CARTClassifier().fit(X, X["sex"])
    assert model.score(X.assign(town="Rye"), X["sex"]) == 1
    with pytest.warns(UserWarning, match="'sex'"):
        model.predict(X.assign(sex="M"))


@pytest.mark.parametrize(
    ("fitted", "new", "readings"),
    [
        (["F", "M"], ["m", "F"], [[1, 0], [nan, 0]]),
        (["Na", "bB", "Cu"], ["BB ", "CU"], [[2, 0], [nan, nan]]),
        ([1.0], ["$1,200.50", "3"], [[1200.5, 3]]),
        ([1.0], [dt.timedelta(minutes=1)], [[60]]),
        ([1.0], NAIVE, [[nan]]),
        (NAIVE, ["02/01/1970"], [[DAY], [31 * DAY]]),
        (NAIVE, ZONED, [[DAY]]),
        (NAIVE, [25_570], [[25_570e6], [DAY]]),
        (ZONED, ["1970-01-02"], [[DAY]]),
    ],
)
def test_a_change_with_another_reading_is_refused_with_a_fix(fitted, new, readings):
    for number, expected in enumerate(readings):
        X = mend(lambda X: encode(fitted, X["a"]), number, X=pd.DataFrame({"a": new}))["X"]
        assert_array_equal(encode(fitted, X["a"]), expected)
