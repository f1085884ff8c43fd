"""Regions: memory that can sleep on the host, and wake at the same addresses."""

import ctypes
import struct
import threading
import weakref
from typing import NamedTuple

from ._adaptors import in_use, shim
from ._library import CONTENTS_LOST, INVALID_STATE, Error, c_text, check, library, read_struct
from ._pool import checked_size

_OPTIONS = struct.Struct("NiiPQ")
_INFO = struct.Struct("Ni4xNQ4N16x")
_ON_DEVICE = 0x10000


class RegionInfo(NamedTuple):
    """The sizes of gpumem_region_info_t."""

    device: int
    live_bytes: int
    live_blocks: int
    device_bytes: int
    evicted_bytes: int
    pinned_bytes: int
    pageable_bytes: int


def _info(handle: int) -> RegionInfo:
    return RegionInfo(
        *read_struct(_INFO, lambda out: library().gpumem_region_get_info(out, handle))
    )


# Regions whose object is gone. Each lasts as long as a tensor or an array is in it.
_orphans: list[int] = []


def destroy_orphans(*more: int) -> None:
    # Taking them one by one is safe on any thread, and inside the garbage collector.
    mine = list(more)
    try:
        while True:
            mine.append(_orphans.pop())
    except IndexError:
        pass
    for handle in mine:
        if _info(handle).live_blocks:
            _orphans.append(handle)
        else:
            # The release fails for one that is asleep, which needs none.
            library().gpumem_region_release(handle, None)
            library().gpumem_region_destroy(handle)


class _Entered(threading.local):
    def __init__(self) -> None:
        self.outer: list[int | None] = []


_entered = _Entered()


class Region:
    """What PyTorch and CuPy allocate on this thread within `with region:` goes in the region.

    It is awake until sleep(). With `discard`, sleep keeps no copy. `handle` is its gpumem_region_t.
    """

    def __init__(
        self, device: int = -1, *, discard: bool = False, label: str | None = None
    ) -> None:
        destroy_orphans()
        text = None if label is None else ctypes.create_string_buffer(c_text(label))
        address = 0 if text is None else ctypes.addressof(text)
        options = _OPTIONS.pack(_OPTIONS.size, _ON_DEVICE + device, 0, address, discard)
        created = ctypes.c_void_p()
        check(library().gpumem_region_create(ctypes.byref(created), options))
        self.handle = created.value or 0
        self.is_awake = False
        weakref.finalize(self, destroy_orphans, self.handle).atexit = False
        self.wake()

    def __enter__(self) -> "Region":
        if not in_use:
            raise Error(
                "gpumem: call use_for_torch or use_for_cupy before entering a region", INVALID_STATE
            )
        if not self.is_awake:
            raise Error("gpumem: the region is asleep; wake it first", INVALID_STATE)
        _entered.outer.append(shim().gpumem_torch_exchange_region(self.handle))
        return self

    def __exit__(self, *_exception: object) -> None:
        shim().gpumem_torch_exchange_region(_entered.outer.pop())

    def sleep(self) -> None:
        """Waits for the device, and moves the memory off it. Use none of it until wake()."""
        if not self.is_awake:
            return
        # The frameworks do not say on which streams they have used it.
        check(library().gpumem_device_synchronize(self.info().device))
        check(library().gpumem_region_release(self.handle, None))
        self.is_awake = False
        try:
            check(library().gpumem_region_evict(self.handle))
        except Error:
            self.wake()
            raise

    def wake(self) -> bool:
        """Brings the memory back for every stream. False if its contents were discarded."""
        if self.is_awake:
            return True
        status = library().gpumem_region_acquire(self.handle, None)
        if status != CONTENTS_LOST:
            check(status)
        self.is_awake = True
        check(library().gpumem_device_synchronize(self.info().device))
        return bool(status != CONTENTS_LOST)

    def info(self) -> RegionInfo:
        """Its figures."""
        return _info(self.handle)


def trim(device: int = -1, keep_bytes: int = 0) -> None:
    """Waits for the device, and gives cached memory beyond `keep_bytes` back to the driver."""
    destroy_orphans()
    check(library().gpumem_trim(device, checked_size(keep_bytes, 0)))
