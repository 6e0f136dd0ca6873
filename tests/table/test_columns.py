"""How one column is read at fit: in the only way that makes sense, or not at all."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import treeshelf as ts
from tests.support.fixes import mend
from treeshelf.table.features import learn_table

nan = np.nan
DAY = 864e8


def learn(cells):
    values, schema = learn_table(pd.DataFrame({"a": cells}))
    return values[:, 0], schema.columns[0]


@pytest.mark.parametrize(
    ("cells", "family", "expected"),
    [
        (
            ["1", " ?", "-2.5e1 ", "N/A", "#DIV/0!", "inf"],
            "numbers",
            [1, nan, -25, nan, nan, np.inf],
        ),
        ([1, "2", "-"], "numbers", [1, 2, nan]),
        (["0", "0.5"], "numbers", [0, 0.5]),
        (["1970-01-02", "?", "1970-01-01T12:00"], "dates", [DAY, nan, DAY / 2]),
        (["1970-02", "1970-02-01", "1970-01"], "dates", [31 * DAY, 31 * DAY, 0]),
        (["1970-01-02T00:00Z", "1970-01-02 12:00:00+12:00"], "dates with a time zone", [DAY, DAY]),
        (["01:00:00", "1 days 00:00:01"], "durations", [3600, 86401]),
    ],
)
def test_text_that_spells_measurements(cells, family, expected):
    values, column = learn(cells)
    assert column.family == family
    assert_array_equal(values, expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "4", "5more"],
        [2, 3, "5more"],
        ["y", "n", "?"],
        ["1st", "2nd"],
        ["Jan-2018", "Feb-2018", "March 2018"],
        ["30 days", "60 days"],
        ["02134", *map(str, range(10001, 10031))],
        [str(10**18 + n) for n in range(30)],
        [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2020)],
        [f"P{n}" for n in range(30)],
        [*map(str, range(100, 160)), *(f"PC {n}" for n in range(20))],
    ],
)
def test_ordinary_categories(cells):
    assert learn(cells)[1].levels == tuple(sorted(map(str, cells)))


@pytest.mark.parametrize(
    ("cells", "levels", "expected"),
    [
        (["Oak", " oak", "oak ", "ELM"], ("ELM", "oak"), [1, 1, 1, 0]),
        (["cafe\u0301", "CAFÉ", "caf\u00e9", "caf\u00e9"], ("caf\u00e9",), [0, 0, 0, 0]),
        (["St Ives", "St\u00a0Ives", "Ｓｔ Ives."], ("St Ives",), [0, 0, 0]),
        (["No", "no", "No"], ("No",), [0, 0, 0]),
        (["M ", "F", "M"], ("F", "M"), [1, 0, 1]),
    ],
)
def test_spellings_merge_into_the_commonest(cells, levels, expected):
    values, column = learn(cells)
    assert (column.levels, values.tolist()) == (levels, expected)


def test_declared_levels_are_taken_as_they_are():
    X = pd.DataFrame({"a": ["x", "x ", "X", "", "1", "1.0"]})
    for values, _ in learn_table(X, ["a"]), learn_table(X.astype("category")):
        assert values[:, 0].tolist() == [4, 5, 3, 0, 1, 2]


@pytest.mark.parametrize("maker", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("cells", "readings"),
    [
        (["1,5", "-2,25", "3"], [[1.5, -2.25, 3]]),
        (["1.234,5", "2,5"], [[1234.5, 2.5]]),
        (["1\u202f234,5", "2,5-"], [[1234.5, -2.5]]),
        (["$1,200.50", "($3.00)", "n/a"], [[1200.5, -3, nan]]),
        (["1,200", "950"], [[1200, 950], [1.2, 950]]),
        (["5%", "7.5 %", "<1%"], [[5, 7.5, nan]]),
        ([f"{n} kg" for n in range(15)], [range(15)]),
        ([*map(str, range(15)), "<5"], [[*range(15), nan]]),
        (["1.5", "2.5", "3", "see note"], [[1.5, 2.5, 3, nan]]),
        (["02/01/1970", "01/01/1970"], [[DAY, 0], [31 * DAY, 0]]),
        (["02-01-22", "01-01-22"], [[18994 * DAY, 18993 * DAY], [19024 * DAY, 18993 * DAY]]),
        (["1970年1月2日", "1970年1月3日"], [[DAY, 2 * DAY]]),
        (["2 Jan 1970", "Feb 1970"], [[DAY, 31 * DAY]]),
        ([f"Jan {1970 + 4 * n}" for n in range(13)], [np.arange(13) * 1461 * DAY]),
        (["Jan-70", "Feb-70"], [[0, 31 * DAY]]),
        (["1970Q1", "Q2 1970", "?"], [[0, 90 * DAY, nan]]),
        (["1970-W02", "1970-W03"], [[4 * DAY, 11 * DAY]]),
        (["1970-01-02", "1970-02-30", "soon"], [[DAY, nan, nan]]),
        (["00:00:01", "00:00:02", "DNF"], [[1, 2, nan]]),
        (["AA", "Aa", "aa", "not typed"], [[0, 0, 0, 1]]),
    ],
)
def test_each_reading_that_is_offered_works(maker, cells, readings):
    X = {"it's {}": cells, "b": cells}
    for number, expected in enumerate(readings):
        assert_array_equal(
            learn_table(mend(learn_table, number, X=maker(X))["X"])[0].T, [expected] * 2
        )
    as_categories = mend(learn_table, len(readings), X=maker(X))["X"]
    assert learn_table(as_categories)[1].columns[0].levels == tuple(sorted(cells))


def test_the_cells_that_a_conversion_would_blank_are_named():
    with pytest.raises(ValueError, match="blank 3 of its cells: 'X', 'Y'"):
        learn([*map(str, range(1, 23)), "X", "X", "Y"])


def test_values_that_have_no_common_scale():
    def mended(X):
        return learn_table(mend(learn_table, X=X)["X"])[0][:, 0]

    assert np.diff(mended(np.array([[2**60], [2**60 + 1]]))) == 1
    assert np.diff(mended([[2**60, 0.5], [2**60 + 1, 0.5]])) == 1
    assert mended([[2**60], [2**60 + 1], [0]]).tolist() == [1, 2, 0]
    assert mended([["1970-01-02"], ["1970-01-02T00:00Z"]]).tolist() == [DAY, DAY]


@pytest.mark.parametrize("learner", [ts.ID3Classifier, ts.C45Classifier])
def test_only_a_branch_for_each_level_rules_out_ids(learner):
    X = pd.DataFrame({"id": [f"P{n}" for n in range(30)], "a": np.arange(30) % 2})
    assert list(mend(lambda X: learner().fit(X, X["a"]), X=X)["X"]) == ["a"]
    assert learner(categorical_features=["id"]).fit(X, X["a"]).n_features_in_ == 2
    assert learner().fit(X.replace("P1", "P3"), X["a"]).n_features_in_ == 2
    assert ts.CARTClassifier().fit(X, X["a"]).n_features_in_ == 2


@pytest.mark.parametrize(
    ("spelling", "step"),
    [
        ("%Y %b", "MS"),
        ("%YM%m", "MS"),
        ("%G W%V", "W-MON"),
        ("%G-W%V", "W-MON"),
        ("%A, %d %B %Y", "D"),
        ("%a %m/%d/%Y", "D"),
        ("%dth %B %Y", "D"),
        ("%B %dth, %Y", "D"),
        ("%d/%b/%Y", "D"),
        ("%Y-%b-%d", "D"),
        ("%a %b %d %H:%M:%S %Y", "7h"),
        ("%Y%m%dT%H%M%S", "7h"),
    ],
)
def test_other_spellings_of_dates_are_refused_with_a_line_that_reads_them(spelling, step):
    dates = pd.date_range("2020-03-13", periods=15, freq=step)
    X = pd.DataFrame({"a": dates.strftime(spelling)})
    assert mend(learn_table, X=X)["X"]["a"].tolist() == dates.tolist()


def test_a_duration_may_have_hundreds_of_hours():
    assert learn(["50:41:00", "100:05:00"])[0].tolist() == [182_460, 360_300]
