"""The decorators that mark kernels, and the choice between running one as Python and compiling it.

Compiling a kernel takes seconds, which a small job would never win back. So a kernel starts as
plain Python, and is compiled once the time that it has taken, or is about to take, exceeds the
cost of compiling. Earlier processes count too.

Both ways run the same source and give the same bits. For that, a kernel must not depend on the
places where NumPy's scalars differ from Numba's:

- widen a narrow or unsigned integer with `i64` before arithmetic that could leave its type;
- do not add two booleans, and write ``x * x`` for ``x ** 2``;
- take logarithms and powers from `math`, since NumPy's own may differ in the last bit.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, update_wrapper
from time import process_time
from typing import Any

import numpy as np

from treeshelf.kernels.cache import (
    add_seconds_in_python,
    clear_seconds_in_python,
    may_be_cached,
    seconds_in_python,
)
from treeshelf.kernels.fingerprint import code_size

Function = Callable[..., Any]

FLAGS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Code that allocates nothing need not count references to its arrays, which costs more
# than the arithmetic of a small node and makes threads wait for each other.
NO_ALLOCATION = {"_nrt": False}
MASK_BITS = 32

# Rough costs. They decide only when to compile, and never a result.
SECONDS_PER_STEP = 3e-6  # in Python; unless `costs` says otherwise, a step is an array's element
COMPILE_SECONDS = 0.5
COMPILE_SECONDS_PER_BYTE = 1.2e-4  # of bytecode, in a kernel and all that it calls
QUICK_COMPILE_SECONDS = 3


def _read_mode() -> str:
    is_disabled = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
    chosen = "never" if is_disabled else os.environ.get("TREESHELF_COMPILE") or "auto"
    if chosen not in ("auto", "always", "never"):
        raise ValueError(f"TREESHELF_COMPILE must be auto, always or never, not {chosen!r}.")
    return chosen


mode = _read_mode()
_repeats: list[int] = []  # of each `repeated` block that is open, on any thread


class Kernel:
    """A function that runs as Python until compiling it would pay."""

    any_is_compiled = False

    def __init__(self, function: Function, **options: bool) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.jit_options = {"nogil": True, **FLAGS, **options}
        self.count_steps: Function = _count_elements
        self.is_compiled = False
        self.python_seconds = 0.0
        self.last_seconds = 0.0

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def __call__(self, *arguments: Any) -> Any:
        if mode == "never":
            return self._run_as_python(arguments)
        if not self.is_compiled:
            if not self._should_compile(arguments) or load_compiler() is None:
                return self._run_as_python(arguments)
            self.is_compiled = Kernel.any_is_compiled = True
            clear_seconds_in_python(self)  # or a full disk would have every later process compile
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's version, which compiles or reads the cache when it is first called."""
        return load_compiler().dispatcher_of(self)

    def _should_compile(self, arguments: tuple) -> bool:
        if mode == "always":
            return True
        if Kernel.any_is_compiled and self._compile_seconds < QUICK_COMPILE_SECONDS:
            return True  # or small kernels would hold back the compiled ones in every run
        if self.python_seconds == 0 and self._is_cached(arguments):
            return True
        this_call = self.count_steps(*arguments) * SECONDS_PER_STEP
        whole_job = (self.last_seconds or this_call) * max(_repeats, default=1)
        this_process = max(self.python_seconds + this_call, whole_job)
        return self._earlier_seconds + this_process > self._compile_seconds

    def _is_cached(self, arguments: tuple) -> bool:
        if not may_be_cached(self) or load_compiler() is None:
            return False
        return load_compiler().is_cached(self, arguments)

    @cached_property
    def _earlier_seconds(self) -> int:
        """The kernel's time as Python in earlier processes."""
        return seconds_in_python(self)

    @cached_property
    def _compile_seconds(self) -> float:
        return COMPILE_SECONDS + COMPILE_SECONDS_PER_BYTE * code_size(self)

    def _run_as_python(self, arguments: tuple) -> Any:
        start = process_time()
        with np.errstate(all="ignore"):  # compiled code overflows and divides by 0 in silence
            result = self.py_func(*_map_scalars(_to_numpy, arguments))
        self.last_seconds = process_time() - start
        self._add_python_time(self.last_seconds)
        return _map_scalars(_to_python, result)

    def _add_python_time(self, seconds: float) -> None:
        """Only whole seconds count for later processes. A shorter job is hardly worth loading
        Numba for, however often it is run."""
        n_recorded = int(self.python_seconds)
        self.python_seconds += seconds
        if mode == "auto" and int(self.python_seconds) > n_recorded:
            add_seconds_in_python(self, int(self.python_seconds) - n_recorded)


def kernel(function: Function) -> Kernel:
    """Mark a function that Python calls. It may allocate arrays."""
    return Kernel(function)


def nonallocating_kernel(function: Function) -> Kernel:
    """A `kernel` that allocates nothing and returns no array."""
    return Kernel(function, **NO_ALLOCATION)


def costs(count: Function) -> Callable[[Kernel], Kernel]:
    """Say how many steps a kernel takes, where the size of its arrays is a poor guide.

    `count` takes the same arguments as the kernel.
    """

    def attach(marked: Kernel) -> Kernel:
        marked.count_steps = count
        return marked

    return attach


@contextmanager
def repeated(n_times: int) -> Iterator[None]:
    """Say that each kernel call inside is one of many, as for the trees of a forest."""
    _repeats.append(n_times)
    try:
        yield
    finally:
        _repeats.remove(n_times)


def routine(function: Function) -> Function:
    """Let kernels call a function, which must allocate nothing."""
    # Left unsaid, `forceinline` is taken from the first caller, and all becomes one huge function.
    return _mark(function, no_cpython_wrapper=True, forceinline=False, **NO_ALLOCATION)


def inlined(function: Function) -> Function:
    """A `routine` whose machine code is copied into its callers, for use in inner loops."""
    return _mark(function, no_cpython_wrapper=True, forceinline=True, **NO_ALLOCATION)


def _mark(function: Any, **options: Any) -> Function:
    function.jit_options = FLAGS | options
    return function


def data_pointer(array: Any) -> Any:
    """In compiled code, just the address of a flat array: it can be indexed and nothing more.

    An array is seven words, copied into every call. A tuple of a dozen arrays is slow to
    pass and slower to compile; a tuple of their addresses is neither.

    An address does not know its array's length, so no index into it can be checked. With
    NUMBA_BOUNDSCHECK=1 the array is therefore left as it is.
    """
    return array


def as_pointers(arrays: Any) -> Any:
    """A named tuple, with each of its flat arrays replaced by its `data_pointer`."""
    return arrays


def add_four(sums: Any, start: int, a: float, b: float, c: float, d: float) -> None:
    """Add four floats to four neighbours in `sums`. Compiled, it is one vector addition."""
    sums[start : start + 4] += (a, b, c, d)


def prefetch(array: Any, index: int) -> None:
    """Compiled, start to fetch an element of the flattened array into the processor's cache."""


def popcount(bits: Any) -> Any:
    """How many of an integer's 64 bits are set. Compiled, it is one instruction."""
    return np.int64((int(bits) % 2**64).bit_count())


def trailing_zeros(bits: Any) -> Any:
    """The place of the lowest set bit, or 64 if there is none. Compiled, it is one instruction."""
    word = int(bits) | 2**64
    return np.int64((word & -word).bit_length() - 1)


def bits_at_most(keys: Any, start: Any, limit: Any) -> Any:
    """An integer whose bit i says if ``keys[start + i] <= limit``, for MASK_BITS signed keys.

    Compiled, the processor compares eight or more at once.
    """
    is_at_most = keys[start : start + MASK_BITS] <= limit
    return np.int64(np.packbits(is_at_most, bitorder="little").view("<u4")[0])


def add_bits(counts: Any, start: Any, bits: Any) -> None:
    """Add bit i of `bits` to ``counts[start + i]``, for MASK_BITS counts.

    Compiled, the processor adds eight or more at once.
    """
    counts[start : start + MASK_BITS] += np.int64(bits) >> np.arange(MASK_BITS) & 1


@cache
def load_compiler() -> Any:
    """The module that compiles kernels, or None without Numba. A small job never waits for it."""
    try:
        import numba  # noqa: F401
    except ImportError:
        return None
    from treeshelf.kernels import compiler

    return compiler


def _count_elements(*arguments: Any) -> int:
    total = 0
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            total += argument.size
        elif isinstance(argument, tuple):
            total += _count_elements(*argument)
    return total


def _map_scalars(convert: Function, value: Any) -> Any:
    if not isinstance(value, tuple):
        return convert(value)
    make = getattr(value, "_make", tuple)
    return make([_map_scalars(convert, item) for item in value])


def _to_numpy(value: Any) -> Any:
    """Unlike Python's numbers, NumPy's wrap round and divide by zero as compiled ones do."""
    return np.array(value)[()] if type(value) in (int, float) else value


def _to_python(value: Any) -> Any:
    """Compiled code returns Python's numbers."""
    return value.item() if isinstance(value, np.number | np.bool_) else value
