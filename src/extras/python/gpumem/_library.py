"""Loads libgpumem.so and declares the calls that this package makes."""

import ctypes
import functools
import os
import struct
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

OUT_OF_MEMORY = 2
UNSUPPORTED = 4
INVALID_STATE = 6
CONTENTS_LOST = 11
_SONAME = "libgpumem.so.1"
_PACKAGE = Path(__file__).resolve().parent
_IS_WHEEL = (_PACKAGE / "lib").is_dir()
_ARGUMENTS = {
    "gpumem_set_setting": [c_char_p, c_char_p],
    "gpumem_get_setting": [c_void_p, c_size_t, c_char_p],
    "gpumem_get_device_properties": [c_void_p, c_int],
    "gpumem_device_synchronize": [c_int],
    "gpumem_malloc": [c_void_p, c_size_t, c_void_p],
    "gpumem_free_deferred": [c_void_p],
    "gpumem_trim": [c_int, c_size_t],
    "gpumem_set_limit": [c_int, c_size_t],
    "gpumem_h2d": [c_void_p, c_void_p, c_size_t, c_void_p],
    "gpumem_d2h": [c_void_p, c_void_p, c_size_t, c_void_p],
    "gpumem_read_file_ranges": [c_void_p, c_size_t, c_int, c_void_p],
    "gpumem_get_pointer_info": [c_void_p, c_void_p],
    "gpumem_get_stats": [c_void_p, c_int, c_int],
    "gpumem_reset_peaks": [c_int],
    "gpumem_push_label": [c_char_p],
    "gpumem_label_name": [c_size_t],
    "gpumem_get_label_stats": [c_void_p, c_char_p, c_int, c_int],
    "gpumem_region_create": [c_void_p, c_void_p],
    "gpumem_region_destroy": [c_void_p],
    "gpumem_region_acquire": [c_void_p, c_void_p],
    "gpumem_region_release": [c_void_p, c_void_p],
    "gpumem_region_evict": [c_void_p],
    "gpumem_region_get_info": [c_void_p, c_void_p],
}


class Error(RuntimeError):
    """A call to gpumem failed. `status` is its gpumem_status_t."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type["Error"], tuple[str, int]]:
        return Error, (str(self), self.status)


def install_prefix() -> Path:
    """The folder with gpumem's bin, include and lib, for CMAKE_PREFIX_PATH."""
    return (
        _PACKAGE
        if _IS_WHEEL
        else next(
            (
                folder
                for folder in _PACKAGE.parents[2:4]
                if (folder / "include" / "gpumem").is_dir()
            ),
            _PACKAGE.parents[1],
        )
    )


def locate(name: str) -> str:
    """The library installed with this package, or else its bare name for the dynamic linker."""
    chosen = os.environ.get("GPUMEM_LIBRARY", "").strip()
    if chosen and name == _SONAME:
        return chosen
    folders = [Path(chosen).parent] if chosen else []
    folders.append(_PACKAGE / "lib" if _IS_WHEEL else _PACKAGE.parents[1])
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
            raise Error(message, UNSUPPORTED) from None
    for name, arguments in _ARGUMENTS.items():
        # An older library lacks some, and the rest of the package still works on it.
        if hasattr(loaded, name):
            getattr(loaded, name).argtypes = arguments
    loaded.gpumem_last_error.restype = loaded.gpumem_label_name.restype = c_char_p
    return loaded


def last_error() -> str:
    return str(library().gpumem_last_error().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        raise Error(last_error(), status)


def read_struct(layout: struct.Struct, read: Callable[[Any], int]) -> tuple[Any, ...]:
    """The fields after struct_size of a struct that `read` fills."""
    memory = (c_size_t * (layout.size // ctypes.sizeof(c_size_t)))(layout.size)
    check(read(memory))
    return layout.unpack(bytes(memory))[1:]


def c_text(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"gpumem: {text!r} has a null character")
    return os.fsencode(text)
