"""Memory for the trees that one grower makes.

The system hands out fresh memory a small page at a time, which can take a tenth of a forest's
fit. NumPy asks for huge pages instead, but only for an array of several megabytes. So many arrays
are cut from one such block, which stays in memory for as long as any of them does.
"""

import numpy as np
from numpy.typing import DTypeLike

BLOCK_BYTES = 2**24
ALIGNMENT = 64


class Arena:
    def __init__(self) -> None:
        self._free = np.empty(0, np.uint8)

    def empty(self, size: int, dtype: DTypeLike) -> np.ndarray:
        """As `np.empty`."""
        n_bytes = size * np.dtype(dtype).itemsize
        if n_bytes > len(self._free):
            self._free = np.empty(max(n_bytes, BLOCK_BYTES), np.uint8)
        array = np.ndarray(size, dtype, self._free)
        padding = -n_bytes % ALIGNMENT
        self._free = self._free[n_bytes + padding :]
        return array
