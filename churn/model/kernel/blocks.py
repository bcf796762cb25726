"""The kernels work on blocks of rows, in loops of fixed length that LLVM turns into SIMD."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

BLOCK = 512
"""Long enough to hide the start of a loop, short enough for a tree to stay in the first cache."""

_CACHE_LINE = 64
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles at the first call, once for an installation, and lets other threads run."""
    # Numba names a cache after its function, and watches only that function's file. A kernel also
    # holds functions and constants from the package's other files, so its name covers them all.
    function.__qualname__ += f"_{hashlib.sha256(_SOURCES).hexdigest()[:12]}"
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel."""
    return cast(Function, numba.njit(inline="always")(function))


def scratch(lines: int, dtype: DTypeLike) -> NDArray[Any]:
    """Uninitialised lines that each hold a value for every row of a block.

    Lines start on a cache line, so that no vector straddles two. They are padded, because lines
    a power of two apart would compete for the same few places in the cache.
    """
    width = BLOCK * np.dtype(dtype).itemsize + _CACHE_LINE
    memory = np.empty(lines * width + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + lines * width].reshape(lines, width).view(dtype)
