"""Each operation on lanes, compiled and not, against plain loops."""

import math
import operator

import numpy as np
import pytest
from numba import config
from numpy.testing import assert_array_equal

from treeshelf.kernels import jit
from treeshelf.kernels.lanes import (
    LANES,
    any_lane,
    append,
    count_from,
    floor,
    full,
    gather,
    lane_bits,
    lane_max,
    lane_min,
    lane_sum,
    load,
    maximum,
    minimum,
    padded,
    store,
    where,
)
from treeshelf.kernels.split.workspace import MISSING

A = np.array([3.5, -1.25, 0.0, 7.0, 2.0, 2.0, -9.75, 1e-3])
B = np.array([1.0, -1.25, 4.0, 0.5, 2.0, -3.0, 6.0, 8.0])
KEYS = np.array([0, 1, 6, 7, 8, 2**24 + 1, MISSING - 1, MISSING], np.uint32)
MODES = ["never"] if config.DISABLE_JIT else ["never", "always"]


@pytest.fixture(params=MODES, autouse=True)
def mode(request, monkeypatch):
    monkeypatch.setattr(jit, "mode", request.param)


def test_arithmetic_and_comparisons_go_lane_by_lane():
    @jit.kernel
    def work_out(first, second, out):
        a = load(first, 0)
        b = load(second, 0)
        store(out[0], 0, a + b)
        store(out[1], 0, 2 - a)
        store(out[2], 0, a * 3)
        store(out[3], 0, a / b)
        store(out[4], 0, maximum(a, b))
        store(out[5], 0, minimum(a, b))
        store(out[6], 0, floor(a))
        store(out[7], 0, where(a < b, a, 9))
        store(out[8], 0, where((a <= b) & (a >= 0), 1, 0))
        store(out[9], 0, where((a > b) | (a == 0), full(1), 0))

    out = np.empty((10, LANES))
    work_out(A, B, out)
    expected = [
        operator.add,
        lambda a, b: 2 - a,
        lambda a, b: a * 3,
        operator.truediv,
        max,
        min,
        lambda a, b: math.floor(a),
        lambda a, b: a if a < b else 9,
        lambda a, b: 0 <= a <= b,
        lambda a, b: a > b or a == 0,
    ]
    assert out.tolist() == [list(map(each, A, B)) for each in expected]


def test_lanes_are_summed_half_against_half():
    @jit.kernel
    def across(values):
        lanes = load(values, 1)
        return lane_sum(lanes), lane_min(lanes), lane_max(lanes), any_lane(lanes > 1e20)

    # From the left, the large terms would swallow both ones.
    values = np.array([5.0, 1e20, 1, 1, 0, -1e20, 0, 0, 0])
    assert across(values) == (2, -1e20, 1e20, False)
    assert across(2 * values)[3]


def test_integers_of_31_bits_pass_through_lanes_unchanged():
    @jit.kernel
    def look_up(table, rows, out):
        store(out, 1, gather(table, rows, 2))

    table = np.array([2**31 - 1, 0, 2**24 + 1, 5], np.uint32)
    rows = np.array([9, 9, 3, 0, 2, 2, 1, 0, 3, 1], np.uint32)
    out = np.zeros(LANES + 1, np.uint32)
    look_up(table, rows, out)
    assert out.tolist() == [0, *(table[row] for row in rows[2:])]


def test_lanes_are_integers_until_they_meet_a_float():
    @jit.kernel
    def first_lanes(keys, floats):
        whole = load(keys, 0)
        integers = (
            lane_min(full(0)),
            lane_min(count_from(3)),
            lane_min(whole - 2),
            lane_min(where(whole > 0, 5, 4)),
            lane_min(maximum(whole, 5)),
            lane_sum(count_from(0) * 3),
        )
        fractions = (
            lane_min(full(0.0)),
            lane_min(count_from(3.0)),
            lane_min(whole - 2.5),
            lane_min(where(whole > 0, 5, 4.5)),
            lane_min(maximum(whole, 5.5)),
            lane_min(count_from(1) / 2),
            lane_min(count_from(-4) * load(floats, 0)),
        )
        return integers, fractions

    integers, fractions = first_lanes(KEYS, A)
    assert integers == (0, 3, -2, 4, 5, 84)
    assert fractions == (0, 3, -2.5, 4.5, 5.5, 0.5, -19.5)
    assert {type(number) for number in integers} == {int}
    assert {type(number) for number in fractions} == {float}


def test_integer_arithmetic_goes_lane_by_lane_and_keeps_its_sign():
    @jit.kernel
    def work_out(keys, out):
        key = load(keys, 0)
        store(out[0], 0, key >> 2)
        store(out[1], 0, (key - 7) >> 1)
        store(out[2], 0, key & 6)
        store(out[3], 0, key | 9)
        store(out[4], 0, minimum(key - 7, 1))
        store(out[5], 0, maximum(full(-1), 6 - key))
        store(out[6], 0, where(key - 7 < 0, -1, key))
        store(out[7], 0, where(key > 6.5, key, 0.5))

    out = np.empty((8, LANES))
    work_out(KEYS, out)
    expected = [
        lambda key: key // 4,
        lambda key: (key - 7) // 2,
        lambda key: key & 6,
        lambda key: key | 9,
        lambda key: min(key - 7, 1),
        lambda key: max(-1, 6 - key),
        lambda key: -1 if key < 7 else key,
        lambda key: key if key > 6.5 else 0.5,
    ]
    assert out.tolist() == [list(map(each, KEYS.tolist())) for each in expected]


@pytest.mark.parametrize("step", [1, -1, -7, -8, -MISSING])
def test_masking_with_missing_wraps_keys_round(step):
    @jit.kernel
    def wrap(keys, step, out):
        store(out, 0, (load(keys, 0) + step) & MISSING)

    out = np.empty(LANES, np.uint32)
    wrap(KEYS, step, out)
    assert out.tolist() == [(key + step) % 2**31 for key in KEYS.tolist()]


def test_whole_floats_are_stored_as_integers():
    @jit.kernel
    def copy(floats, out):
        store(out, 0, load(floats, 0))

    out = np.empty(LANES, np.uint32)
    copy(KEYS.astype(float), out)
    assert_array_equal(out, KEYS)


def test_lane_bits_spell_every_choice_of_lanes():
    @jit.kernel
    def bits_of(flags):
        return lane_bits(load(flags, 0) > 0)

    for choice in range(2**LANES):
        flags = choice >> np.arange(LANES) & 1
        assert bits_of(flags.astype(np.uint32)) == choice


def test_append_keeps_the_order_of_every_choice_of_lanes():
    @jit.kernel
    def keep(flags, out):
        return append(out, 3, count_from(10), load(flags, 0) > 0)

    for choice in range(2**LANES):
        flags = choice >> np.arange(LANES) & 1
        out = np.zeros(3 + LANES, np.uint32)
        n_used = keep(flags.astype(float), out)
        assert_array_equal(out[:n_used], [0, 0, 0, *(10 + np.flatnonzero(flags))])


def test_padding_is_to_the_next_whole_set_of_lanes():
    assert [padded(n) for n in (0, 1, 8, 9, 64)] == [0, 8, 8, 16, 64]
