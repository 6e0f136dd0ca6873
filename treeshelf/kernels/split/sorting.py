"""Sort packed keys by the cheapest means for their number."""

import numpy as np

from treeshelf.kernels.dtypes import i64, unsigned
from treeshelf.kernels.jit import inlined, routine
from treeshelf.kernels.split.workspace import FEW_ROWS, MISSING, SHORT_BLOCK, SplitWorkspace

MAX_INSERTION_SORT = 8
MAX_COUNTING_SORT = 80
# A short key is a packed key in 31 bits: 24 for the key, and 7 for a position below FEW_ROWS.
SHORT_POSITION_BITS = 7
SHORT_MISSING = 2**24 - 1
SHORT_PADDING = 2**31 - 1  # smaller than no short key


@inlined
def pack_keys(work: SplitWorkspace) -> int:
    """Pack the key of each of the node's rows with its position, and return their number."""
    for i in range(work.node.n_rows):
        work.packed_keys[i] = i64(work.keys[i]) << 32 | i
    return work.node.n_rows


@inlined
def sort_rows(work: SplitWorkspace, n: int) -> None:
    """Sort ``work.packed_keys[:n]``, which are in order of position."""
    if n <= FEW_ROWS and _shorten_keys(work, n):
        _sort_by_counting(work, n)
    else:
        sort_packed(work.packed_keys, work.sort_buffer, n)


@inlined
def _shorten_keys(work: SplitWorkspace, n: int) -> bool:
    """Fill in `work.short_keys`, and return whether every key fits."""
    fits = True
    for i in range(n):
        key = work.packed_keys[i] >> 32
        work.short_keys[i] = min(key, SHORT_MISSING) << SHORT_POSITION_BITS | i
        work.sort_buffer[i] = work.packed_keys[i]
        work.n_smaller[i] = 0
        fits &= (key < SHORT_MISSING) | (key == MISSING)
    return fits


@inlined
def _sort_by_counting(work: SplitWorkspace, n: int) -> None:
    """A key's place in the order is the number of smaller keys.

    That is n² comparisons, but the processor makes eight at once, and has no branch to guess.
    """
    short = work.short_keys
    n_smaller = work.n_smaller
    n_padded = (n + SHORT_BLOCK - 1) & -SHORT_BLOCK  # rounded up to whole blocks
    for i in range(SHORT_BLOCK):
        short[unsigned(n + i)] = SHORT_PADDING
    for j in range(0, n, SHORT_BLOCK):
        a, b, c, d = short[j], short[j + 1], short[j + 2], short[j + 3]
        e, f, g, h = short[j + 4], short[j + 5], short[j + 6], short[j + 7]
        for i in range(n_padded):
            x = short[i]
            count = n_smaller[i] + (a < x) + (b < x) + (c < x) + (d < x)
            n_smaller[i] = count + (e < x) + (f < x) + (g < x) + (h < x)
    for i in range(n):
        work.packed_keys[n_smaller[i]] = work.sort_buffer[i]


@routine
def sort_packed(packed: np.ndarray, buffer: np.ndarray, n: int) -> None:
    """Sort ``packed[:n]``, given in order of position. `buffer` needs SORT_PADDING past `n`."""
    if n <= MAX_INSERTION_SORT:
        _insertion_sort(packed, n)
    elif n <= MAX_COUNTING_SORT:
        _count_smaller_keys(packed, buffer, n)
    else:
        _radix_sort(packed, buffer, n)


@inlined
def _count_smaller_keys(packed: np.ndarray, buffer: np.ndarray, n: int) -> None:
    """As `_sort_by_counting`, for keys of any length."""
    for i in range(n):
        buffer[i] = packed[i]
    for i in range(n):
        place = 0
        for j in range(n):
            place += buffer[j] < buffer[i]
        packed[unsigned(place)] = buffer[i]


@inlined
def _insertion_sort(packed: np.ndarray, n: int) -> None:
    for i in range(1, n):
        moving = packed[unsigned(i)]
        j = i
        while j > 0 and packed[unsigned(j - 1)] > moving:
            packed[unsigned(j)] = packed[unsigned(j - 1)]
            j -= 1
        packed[unsigned(j)] = moving


@inlined
def _radix_sort(packed: np.ndarray, buffer: np.ndarray, n: int) -> None:
    """A stable sort on the top five bytes, skipping any byte in which all agree.

    ``buffer[n + digit]`` first counts the keys with that digit, then says where the next goes.
    """
    differing_bits = 0
    for i in range(n):
        differing_bits |= packed[i] ^ packed[0]
    for shift in range(24, 64, 8):
        if (differing_bits >> shift) & 255 == 0:
            continue
        for digit in range(256):
            buffer[unsigned(n + digit)] = 0
        for i in range(n):
            buffer[i] = packed[i]
            buffer[unsigned(n + ((packed[i] >> shift) & 255))] += 1
        n_before = 0
        for digit in range(256):
            count = buffer[unsigned(n + digit)]
            buffer[unsigned(n + digit)] = n_before
            n_before += count
        for i in range(n):
            counter = unsigned(n + ((buffer[i] >> shift) & 255))
            packed[unsigned(buffer[counter])] = buffer[i]
            buffer[counter] += 1
