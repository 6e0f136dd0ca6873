"""What fits whole fits in every fold, and can then read every other row, from a file too."""

import io
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import treeshelf as ts
from treeshelf.table.ambiguity import FEW
from treeshelf.table.features import encode_table, learn_table
from treeshelf.table.text import kind_of

pytestmark = pytest.mark.filterwarnings("ignore:Column")
DAYS = pd.date_range("2020-12-25", periods=30)
POOLS = [
    [str(n) for n in range(30)],
    [f"{n / 4:.2f}" for n in range(30)],
    ["02134", "00501", "10001", "94110"],
    ["?", "n/a", "-", "", None],
    ["3+", "see note", "X", "<5"],
    [f"see note {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"],
    [f"PC {n}" for n in range(30)],
    ["oak", "Oak ", "ASH", "ash", "No", "no", "caf\u00e9", "cafe\u0301"],
    ["AA", "Aa", "aa", "M"],
    ["True", "False"],
    ["$5", "1,200", "7%"],
    [f"{n} kg" for n in range(30)],
    list(DAYS.strftime("%Y-%m-%d")),
    ["2020-01", "2020-02", "2020-13"],
    ["2020-01-01T10:00Z", "2020-01-01 12:00+01:00"],
    ["Jan-2018", "Feb-2018"],
    ["01/02/2020", "2018Q1", "01-03-22"],
    ["08:00:00", "17:30:00", "2 days"],
]
TYPED = [
    np.arange(30),
    np.append(np.arange(28) / 4, [np.inf, np.nan]),
    np.arange(30) % 2 == 0,
    DAYS,
    DAYS.tz_localize("Asia/Tokyo"),
    DAYS.to_period("M"),
    DAYS - DAYS[0],
    pd.cut(np.arange(30), 3),
    pd.Categorical(["AA", "Aa", "aa"] * 10),
    pd.Categorical(np.arange(30, dtype=np.float32) / 10),
    [f"P{n}" for n in range(30)],
]


@st.composite
def tables(draw):
    """A column that mixes up to three kinds of text, beside one of a proper type."""
    pools = draw(st.lists(st.sampled_from(POOLS), min_size=1, max_size=3))
    words = [w for pool in pools for w in draw(st.permutations(pool))[: draw(st.integers(1, 30))]]
    typed = pd.Series(draw(st.sampled_from(TYPED)))
    rows = np.arange(max(len(words), 10))
    X = pd.DataFrame({"typed": typed.take(rows % 30).reset_index(drop=True)})
    return X.assign(text=np.array(words, dtype=object)[rows % len(words)])


def through_csv(X):
    return pd.read_csv(io.StringIO(X.to_csv(index=False)), keep_default_na=False, na_values="")


def is_refused(X):
    try:
        learn_table(X)
    except ValueError:
        return True
    return False


def has_many_words(column):
    """The reference's sign of titles or ids, which is the one thing that a fold can lose."""
    words = {text for text in column.dropna() if kind_of(text) in ("word", "with_unit", "days")}
    return len(words) > FEW


SETTINGS = settings(
    derandomize=True,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.filter_too_much],
)


@SETTINGS
@given(tables(), st.data())
def test_what_fits_whole_fits_in_every_fold(X, data):
    assume(not is_refused(X))
    order = data.draw(st.permutations(range(len(X))))
    n_training = data.draw(st.integers(1, len(X) - 1))
    training = X.take(order[:n_training])
    others = X.take(order[n_training:])

    if is_refused(training):
        assert has_many_words(X["text"])
        learn_table(training, ["text"])
        return
    values, schema = learn_table(training)
    assert_array_equal(encode_table(training, schema), values)
    expected = encode_table(others, schema)
    assert_array_equal(encode_table(others[:1], schema), expected[:1])
    from_file = encode_table(through_csv(others), schema)
    assert_array_equal(from_file[:, 0], expected[:, 0])
    # Where pandas has made "1.50" into 1.5, a new level may have become a known one.
    known = ~np.isnan(expected[:, 1]) & ~np.isnan(from_file[:, 1])
    assert_array_equal(from_file[known, 1], expected[known, 1])
    for value in others["text"][~np.isnan(expected[:, 1]) & np.isnan(from_file[:, 1])]:
        assert len(schema.columns[1].matcher.candidates(float(value))) > 1


@SETTINGS
@given(
    st.sampled_from([POOLS[1], DAYS.strftime("%Y-%m-%d"), [f"${n}" for n in range(30)]]),
    st.integers(FEW + 1, 30),
    st.lists(st.sampled_from([word for pool in POOLS for word in pool]), max_size=80),
    st.integers(0, 200),
)
def test_no_number_of_words_excuses_precise_measurements(pool, n_measures, others, n_titles):
    titles = [f"Part {n}" for n in range(n_titles)]
    assert is_refused(pd.DataFrame({"a": [*pool[:n_measures], "see note", *others, *titles]}))


@pytest.mark.parametrize("n_notes", [1, FEW, FEW + 1, 26])
def test_many_different_notes_do_not_make_ids_of_integers(n_notes):
    notes = [f"see note {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    assert is_refused(pd.DataFrame({"a": [*map(str, range(60)), *notes[:n_notes]]}))


@settings(SETTINGS, max_examples=50)
@given(st.integers(10, 40), st.lists(st.integers(0, 9), min_size=1, max_size=5), st.data())
def test_id3_refuses_a_fold_only_if_it_has_lost_every_repeat(n_names, repeats, data):
    X = pd.DataFrame({"name": [f"P{n}" for n in [*range(n_names), *repeats]]})
    ts.ID3Classifier().fit(X, X.index % 2)
    fold = X.drop(index=data.draw(st.sets(st.sampled_from([*repeats, *X.index]), max_size=8)))
    ts.ID3Classifier(categorical_features=["name"]).fit(fold, fold.index % 2)
    if len(fold) >= 20 and fold["name"].is_unique:
        with pytest.raises(ValueError, match="categorical_features"):
            ts.ID3Classifier().fit(fold, fold.index % 2)
    else:
        ts.ID3Classifier().fit(fold, fold.index % 2)


@pytest.mark.parametrize(
    "cells",
    [
        [f"PC {n}" if n % 4 == 0 else str(3000 + n) for n in range(200)],
        [*map(str, range(1990, 2010)), "2.0", "$9.99", *map("".join, permutations("shelf"))],
    ],
)
def test_tickets_and_titles_are_plainly_text_in_every_fold(cells):
    X = pd.DataFrame({"a": cells})
    for training, others in KFold(3, shuffle=True, random_state=0).split(X):
        schema = learn_table(X.take(training))[1]
        assert schema.n_levels == [len(training)]
        assert np.isnan(encode_table(through_csv(X.take(others)), schema)).all()
