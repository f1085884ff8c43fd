"""CuPy's allocator."""

import ctypes
import struct
from importlib import import_module

from ._library import OUT_OF_MEMORY, check, last_error, library, require_cuda, stats

# gpumem_request_t with struct_size, bytes, stream and alignment set. Packing one takes a fraction
# of the time that a ctypes.Structure does.
_REQUEST = struct.Struct("NNP8xN16x")
# As from CuPy's own pool, so that a texture can be bound to any array.
_ALIGNMENT = 512
_devices: set[int] = set()


def _join(device: int) -> None:
    # CuPy enables peer access in a way that reaches cudaMalloc's memory alone. Two devices with no
    # path between them refuse, and CuPy then expects none.
    _devices.add(device)
    for other in _devices - {device}:
        library().gpumem_enable_peer_access(device, other)
        library().gpumem_enable_peer_access(other, device)


def use_for_cupy() -> None:
    """Has CuPy allocate from gpumem from now on, in the order of its current stream."""
    require_cuda("CuPy")
    cuda = import_module("cupy.cuda")
    # Bound here, because arrays are still freed after the interpreter has cleared this module.
    free_deferred = library().gpumem_free_deferred
    malloc_ex = library().gpumem_malloc_ex

    def malloc(size: int, device: int) -> int | None:
        if device not in _devices:
            _join(device)
        block = ctypes.c_void_p()
        request = _REQUEST.pack(_REQUEST.size, size, cuda.get_current_stream().ptr, _ALIGNMENT)
        status = malloc_ex(ctypes.byref(block), request)
        if status == OUT_OF_MEMORY:
            reason = MemoryError(last_error())
            raise cuda.memory.OutOfMemoryError(size, stats(device).reserved_bytes) from reason
        check(status)
        return block.value

    def free(block: int, _device: int) -> None:
        # The garbage collector calls this on any thread, and the array's stream may be gone.
        free_deferred(block)

    cuda.set_allocator(cuda.PythonFunctionAllocator(malloc, free).malloc)
