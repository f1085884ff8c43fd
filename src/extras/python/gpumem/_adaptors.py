"""What the adaptors for PyTorch and CuPy share."""

import contextlib
import ctypes
import functools
import os
import struct

from ._library import UNSUPPORTED, Error, library, locate, read_struct
from ._pool import chosen_settings, get_setting, set_setting

_PROPERTIES = struct.Struct("N128x16s32x")
SHIM = "libgpumem_torch.so"
# The frameworks that allocate from gpumem.
in_use: set[str] = set()


@functools.cache
def shim() -> ctypes.CDLL:
    """Its symbols and the library's are made global, for PyTorch's extension to find."""
    library()
    loaded = ctypes.CDLL(locate(SHIM), mode=os.RTLD_GLOBAL)
    loaded.gpumem_torch_exchange_region.argtypes = [ctypes.c_void_p]
    loaded.gpumem_torch_exchange_region.restype = ctypes.c_void_p
    return loaded


def address_of(function: object) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value  # type: ignore[arg-type]


def _is_on_host_back_end() -> bool:
    if get_setting("backend") != "auto":
        return get_setting("backend") == "host"
    try:
        set_setting("backend", "cuda")
    except Error:
        # gpumem has chosen already, so asking it starts nothing.
        read = library().gpumem_get_device_properties
        return bool(read_struct(_PROPERTIES, lambda out: read(out, 0))[0].startswith(b"host"))
    return False


def prepare_for(framework: str) -> None:
    """Chooses the settings that a framework needs. It leaves CUDA unstarted."""
    if _is_on_host_back_end():
        message = f"gpumem: {framework}'s kernels cannot use the host back end's memory"
        raise Error(f"{message}; set GPUMEM_BACKEND=cuda", UNSUPPORTED)
    is_chosen = "segment_source" in chosen_settings or any(
        name.upper() == "GPUMEM_SEGMENT_SOURCE" and value.strip()
        for name, value in os.environ.items()
    )
    # NCCL, and CUDA's copies between GPUs, do not reach gpumem's pages on another GPU.
    if not is_chosen and get_setting("segment_source") == "mapped":
        # It is fixed once gpumem has used a device.
        with contextlib.suppress(Error):
            set_setting("segment_source", "auto")
