"""Loads libgpumem.so and declares the calls that this package makes."""

import ctypes
import functools
import os
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import NamedTuple

OUT_OF_MEMORY = 2
_UNSUPPORTED = 4
_SONAME = "libgpumem.so.1"
_ARGUMENTS = {
    "gpumem_get_device_properties": [c_void_p, c_int],
    "gpumem_enable_peer_access": [c_int, c_int],
    "gpumem_malloc": [c_void_p, c_size_t, c_void_p],
    "gpumem_malloc_ex": [c_void_p, c_void_p],
    "gpumem_free_deferred": [c_void_p],
    "gpumem_h2d": [c_void_p, c_void_p, c_size_t, c_void_p],
    "gpumem_d2h": [c_void_p, c_void_p, c_size_t, c_void_p],
    "gpumem_get_stats": [c_void_p, c_int, c_int],
}


class Error(RuntimeError):
    """A call to gpumem failed. `status` is its gpumem_status_t."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type["Error"], tuple[str, int]]:
        return Error, (str(self), self.status)


class Stats(NamedTuple):
    """The leading fields of gpumem_stats_t."""

    live_bytes: int
    cached_bytes: int
    reserved_bytes: int
    pending_bytes: int
    peak_live_bytes: int
    peak_reserved_bytes: int


class _Properties(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", ctypes.c_char * 128),
        ("backend", ctypes.c_char * 16),
        ("total_bytes", c_size_t),
        ("versions", ctypes.c_int32 * 4),
        ("features", ctypes.c_uint64),
    )


def locate(name: str) -> str:
    """The library installed with this package, or else its bare name for the dynamic linker."""
    chosen = os.environ.get("GPUMEM_LIBRARY", "").strip()
    if chosen and name == _SONAME:
        return chosen
    folders = [Path(chosen).parent] if chosen else []
    folders.append(Path(__file__).resolve().parent.parent.parent)
    return next((str(folder / name) for folder in folders if (folder / name).exists()), name)


@functools.cache
def library() -> ctypes.CDLL:
    """The copy that the process has loaded already, if any, so that there is one pool."""
    try:
        loaded = ctypes.CDLL(_SONAME, mode=os.RTLD_NOLOAD)
    except OSError:
        try:
            loaded = ctypes.CDLL(locate(_SONAME))
        except OSError as error:
            message = f"{error}; install gpumem, or set GPUMEM_LIBRARY to its file"
            raise Error(message, _UNSUPPORTED) from None
    for name, arguments in _ARGUMENTS.items():
        getattr(loaded, name).argtypes = arguments
    loaded.gpumem_last_error.restype = c_char_p
    return loaded


def last_error() -> str:
    return str(library().gpumem_last_error().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        raise Error(last_error(), status)


def require_cuda(framework: str) -> None:
    properties = _Properties(ctypes.sizeof(_Properties))
    check(library().gpumem_get_device_properties(ctypes.byref(properties), 0))
    if properties.backend != b"cuda":
        message = f"gpumem: {framework}'s kernels cannot use the host back end's memory"
        raise Error(f"{message}; set GPUMEM_BACKEND=cuda", _UNSUPPORTED)


def stats(device: int = -1) -> Stats:
    """gpumem's figures for the memory of `device`, by default the current one."""
    fields = (c_size_t * 13)()
    fields[0] = ctypes.sizeof(fields)
    check(library().gpumem_get_stats(fields, 0, device))
    return Stats(*fields[1 : 1 + len(Stats._fields)])
