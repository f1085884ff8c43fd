"""PyTorch's allocators: the whole interface where it can be built, and plain hooks elsewhere."""

import ctypes
import functools
import struct
import warnings
from importlib import import_module
from typing import Any

from ._adaptors import SHIM, address_of, in_use, prepare_for, shim
from ._extension import BuildError, built_extension
from ._library import library, locate, read_struct

_POINTER_INFO = struct.Struct("N8xP16x")
_has_whole_interface = False


@functools.cache
def _hooks(malloc: str) -> Any:
    allocator = import_module("torch.cuda").CUDAPluggableAllocator(
        locate(SHIM), malloc, "gpumem_torch_free"
    )
    hooks = allocator.allocator()
    hooks.set_record_stream_fn(address_of(shim().gpumem_torch_record_stream))
    hooks.set_reset_fn(address_of(shim().gpumem_torch_empty_cache))
    # A pool may keep only a bare pointer to it, and outlive this module at exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(allocator))
    return allocator


@functools.cache
def use_for_torch() -> None:
    """Makes gpumem PyTorch's CUDA allocator. Call it before PyTorch first uses a GPU."""
    global _has_whole_interface
    prepare_for("PyTorch")
    cuda = import_module("torch.cuda")
    too_late = RuntimeError("gpumem: PyTorch's allocator is already initialized; call this earlier")
    if cuda.is_initialized():
        raise too_late
    shim()
    try:
        install = ctypes.CDLL(str(built_extension())).gpumem_install_in_torch
    except (BuildError, OSError) as error:
        cuda.change_current_allocator(_hooks("gpumem_torch_malloc"))
        _refuse_what_hooks_get_wrong()
        warnings.warn(
            f"gpumem: {error}. PyTorch gets plain hooks, without memory statistics, memory "
            "fractions, cudnn.benchmark, MemPool, shared graph pools or torch.OutOfMemoryError",
            stacklevel=2,
        )
    else:
        install.restype = ctypes.c_bool
        if not install():
            raise too_late
        _has_whole_interface = True
    in_use.add("PyTorch")


def _refuse_what_hooks_get_wrong() -> None:
    """PyTorch would answer these from its own allocator, or do nothing."""
    bindings = import_module("torch._C")

    def refuse(*_arguments: object) -> None:
        raise RuntimeError(
            "gpumem: PyTorch cannot do this through plain hooks; "
            "see gpumem.stats, gpumem.set_limit and gpumem.trim"
        )

    for name in (
        "_cuda_setMemoryFraction",
        "_accelerator_isAllocatorInitialized",
        "_accelerator_getDeviceStats",
        "_accelerator_resetPeakStats",
        "_accelerator_resetAccumulatedStats",
    ):
        setattr(bindings, name, refuse)


@functools.cache
def _refuse_sharing() -> None:
    """PyTorch takes a pool's segment for a whole allocation of the driver's. It may be a part of
    one, and another process would then read the wrong bytes."""
    storage_type = import_module("torch").UntypedStorage
    share = storage_type._share_cuda_

    def share_unless_gpumems(storage: Any, *arguments: Any, **options: Any) -> Any:
        read = library().gpumem_get_pointer_info
        if read_struct(_POINTER_INFO, lambda out: read(out, storage.data_ptr()))[0]:
            raise RuntimeError(
                "gpumem: this tensor cannot be sent to another process; clone it outside the pool"
            )
        return share(storage, *arguments, **options)

    storage_type._share_cuda_ = share_unless_gpumems


def torch_mem_pool() -> Any:
    """A new torch.cuda.MemPool, for torch.cuda.use_mem_pool, whose memory comes from gpumem.

    After use_for_torch it is a plain pool, since PyTorch would count gpumem's memory twice.
    """
    prepare_for("PyTorch")
    cuda = import_module("torch.cuda")
    if _has_whole_interface:
        return cuda.MemPool()
    _refuse_sharing()
    return cuda.MemPool(_hooks("gpumem_torch_pool_malloc").allocator())
