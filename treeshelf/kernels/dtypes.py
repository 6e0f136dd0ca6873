"""The integer casts, record types and aligned arrays that the kernels use."""

from typing import Any

import numpy as np

# Numba guards a signed index against being negative. An unsigned one goes straight through.
unsigned: Any = np.uintp
u32: Any = np.uint32  # a loop that keeps to 32 bits handles twice as many values at once
u64: Any = np.uint64
i64: Any = np.int64  # in compiled code, int() would leave a narrow or unsigned type as it is

Record = Any  # one element of a structured array, which compiled code passes by reference


class KernelRecord(np.record):  # type: ignore[misc]
    """A record that `compiled_records` can tell from other programs' records."""


def record_type(**fields: type) -> np.dtype:
    return np.dtype((KernelRecord, np.dtype(list(fields.items()), align=True)))


def new_record(dtype: np.dtype) -> Record:
    """A record whose fields are all zero."""
    return np.zeros(1, dtype)[0]


def aligned_empty(n: int) -> np.ndarray:
    """Room for `n` floats from a multiple of 64 bytes, so that no vector spans two cache lines."""
    room = np.empty(n + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + n]
