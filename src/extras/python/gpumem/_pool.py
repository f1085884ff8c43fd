"""The pool's figures, limits, labels and settings. A `device` of -1 is the current one."""

import contextlib
import ctypes
import itertools
import operator
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from ._library import c_text, check, library, read_struct

_STATS = struct.Struct("7N48x")
_LABEL_STATS = struct.Struct("3N2Q")
_DEVICE_MEMORY = 0
chosen_settings: set[str] = set()


class Stats(NamedTuple):
    """The leading fields of gpumem_stats_t."""

    live_bytes: int
    cached_bytes: int
    reserved_bytes: int
    pending_bytes: int
    peak_live_bytes: int
    peak_reserved_bytes: int


class LabelStats(NamedTuple):
    """The fields of gpumem_label_stats_t."""

    live_bytes: int
    peak_live_bytes: int
    live_blocks: int
    allocations: int


def stats(device: int = -1) -> Stats:
    """gpumem's figures for the memory of `device`, by default the current one."""
    return Stats(
        *read_struct(_STATS, lambda out: library().gpumem_get_stats(out, _DEVICE_MEMORY, device))
    )


def reset_peaks(device: int = -1) -> None:
    """Sets the peaks of the device and of its labels to the present figures."""
    check(library().gpumem_reset_peaks(device))


def set_limit(device: int, limit_bytes: int | None) -> None:
    """Caps the memory that gpumem reserves on `device`. None goes back to `memory_limit`."""
    check(
        library().gpumem_set_limit(
            device, 0 if limit_bytes is None else checked_size(limit_bytes, 1)
        )
    )


def checked_size(value: int, least: int) -> int:
    # ctypes would wrap a number that is out of range.
    if not least <= operator.index(value) < 1 << 64:
        raise ValueError(f"gpumem: {value} is not a size of at least {least} bytes")
    return operator.index(value)


@contextlib.contextmanager
def label(text: str) -> Iterator[None]:
    """Labels what this thread allocates within the `with` block."""
    check(library().gpumem_push_label(c_text(text)))
    try:
        yield
    finally:
        library().gpumem_pop_label()


def label_stats(device: int = -1) -> dict[str, LabelStats]:
    """The figures of every label that has been used."""

    def of(name: bytes) -> LabelStats:
        read = library().gpumem_get_label_stats
        return LabelStats(
            *read_struct(_LABEL_STATS, lambda out: read(out, name, _DEVICE_MEMORY, device))
        )

    names = itertools.takewhile(bool, map(library().gpumem_label_name, itertools.count()))
    return {name.decode(): of(name) for name in names}


def set_setting(name: str, value: "str | int | bool | os.PathLike[str] | None") -> None:
    """Changes a setting, as its environment variable would. None restores the default."""
    check(library().gpumem_set_setting(c_text(name), None if value is None else c_text(str(value))))
    chosen_settings.add(name.strip().lower().removeprefix("gpumem_"))


def get_setting(name: str) -> str:
    """The value in force."""
    value = ctypes.create_string_buffer(4096)
    check(library().gpumem_get_setting(value, len(value), c_text(name)))
    return os.fsdecode(value.value)
