"""CuPy's allocator."""

import ctypes
import functools
from importlib import import_module
from typing import Any

from ._adaptors import address_of, in_use, prepare_for, shim
from ._library import OUT_OF_MEMORY, Error, last_error
from ._pool import stats


def use_for_cupy() -> None:
    """Has CuPy allocate from gpumem from now on, in the order of its current stream."""
    prepare_for("CuPy")
    cuda = import_module("cupy.cuda")
    calls = shim()
    calls.gpumem_cupy_set_lock(
        ctypes.pythonapi.PyEval_SaveThread, ctypes.pythonapi.PyEval_RestoreThread
    )
    malloc, free = address_of(calls.gpumem_cupy_malloc), address_of(calls.gpumem_cupy_free)
    current_stream = cuda.get_current_stream

    # A call through ctypes would take longer than all of CuPy's own pool. CuPy calls C directly,
    # but passes it one fixed argument and no stream, so each stream gets an allocator.
    @functools.lru_cache(maxsize=256)
    def allocator_on(stream: int) -> Any:
        return cuda.CFunctionAllocator(stream, malloc, free, None).malloc

    def allocate(size: int) -> Any:
        pointer = allocator_on(current_stream().ptr)(size)
        if pointer.ptr or not size:
            return pointer
        status, reason = calls.gpumem_cupy_last_status(), last_error()
        if status != OUT_OF_MEMORY:
            raise Error(reason, status)
        reserved = stats(pointer.device_id).reserved_bytes
        raise cuda.memory.OutOfMemoryError(size, reserved) from MemoryError(reason)

    cuda.set_allocator(allocate)
    in_use.add("CuPy")
