"""Work on eight numbers at once.

*Lanes* are eight floats, integers or truth values that the processor holds in a vector register.
In Python they are a NumPy array, so arithmetic and comparisons apply lane by lane, and a plain
number stands for itself in every lane. Compiled, each such step is an instruction or two, with no
loop and no branch to guess. `compiled_lanes` says how.

Only these operators are compiled: ``+ += - * / >>``, ``< <= == > >=``, and ``& |``. As in NumPy,
integers become floats when they meet a float. Compiled integers have 32 bits, so that eight fit
in half the room: none that is used may reach 2³¹. Arrays hold those, or float64.
"""

from typing import Any

import numpy as np

from treeshelf.kernels.jit import inlined

LANES = 8

Lanes = Any


@inlined
def padded(n: int) -> int:
    """`n`, rounded up to a multiple of LANES."""
    return (n + LANES - 1) // LANES * LANES


def _widened(values: np.ndarray) -> Lanes:
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)


def full(value: Any) -> Lanes:
    """The value in every lane."""
    return _widened(np.full(LANES, value))


def count_from(start: Any) -> Lanes:
    """``start``, ``start + 1``, and so on."""
    return full(start) + np.arange(LANES)


def load(array: Any, start: Any) -> Lanes:
    return _widened(array[start : start + LANES])


def store(array: Any, start: Any, lanes: Lanes) -> None:
    array[start : start + LANES] = lanes


def gather(array: Any, rows: Any, start: Any) -> Lanes:
    """``array[rows[start]]`` and the next seven."""
    return _widened(array[rows[start : start + LANES]])


def where(condition: Lanes, if_true: Any, if_false: Any) -> Lanes:
    return _widened(np.where(condition, if_true, if_false))


def maximum(a: Any, b: Any) -> Any:
    """The greater in each lane, or of two plain numbers. Neither may be NaN."""
    return np.maximum(a, b)


def minimum(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


def floor(lanes: Lanes) -> Lanes:
    return np.floor(lanes)


def append(array: Any, n_used: Any, lanes: Lanes, is_wanted: Lanes) -> Any:
    """Put the wanted integers in `array` from `n_used` on, and return how many it then holds.

    All of the next eight places may be overwritten.
    """
    wanted = lanes[is_wanted]
    array[n_used : n_used + LANES][: len(wanted)] = wanted
    return n_used + len(wanted)


def lane_bits(condition: Lanes) -> Any:
    """An integer whose bit i says whether the condition holds in lane i."""
    return np.int64(np.packbits(condition, bitorder="little")[0])


def any_lane(condition: Lanes) -> Any:
    return condition.any()


def lane_sum(lanes: Lanes) -> Any:
    """Add one half to the other until one lane is left. The order fixes the rounding."""
    four = lanes[:4] + lanes[4:]
    two = four[:2] + four[2:]
    return two[0] + two[1]


def lane_max(lanes: Lanes) -> Any:
    return lanes.max()


def lane_min(lanes: Lanes) -> Any:
    return lanes.min()
