"""Reads and checks a safetensors header: a length of 8 bytes, and then that much JSON."""

import json
import os
from typing import Any, BinaryIO, NamedTuple

# The format's own limit.
_LONGEST_HEADER = 100_000_000
# The bits of each type, and its name in PyTorch if it has one.
DTYPES: dict[str, tuple[int, str | None]] = {
    "BOOL": (8, "bool"),
    "F4": (4, "float4_e2m1fn_x2"),
    "F6_E2M3": (6, None),
    "F6_E3M2": (6, None),
    "F8_E4M3": (8, "float8_e4m3fn"),
    "F8_E4M3FNUZ": (8, "float8_e4m3fnuz"),
    "F8_E5M2": (8, "float8_e5m2"),
    "F8_E5M2FNUZ": (8, "float8_e5m2fnuz"),
    "F8_E8M0": (8, "float8_e8m0fnu"),
    "BF16": (16, "bfloat16"),
    "C64": (64, "complex64"),
    **{f"F{bits}": (bits, f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": (bits, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": (bits, f"uint{bits}") for bits in (8, 16, 32, 64)},
}


class Entry(NamedTuple):
    offset: int  # in the file
    size: int
    name: str
    dtype: str
    shape: list[int]


def read_header(file: BinaryIO) -> list[Entry]:
    """The tensors, in the order of their bytes. Raises ValueError for a damaged file."""
    file_bytes = os.fstat(file.fileno()).st_size
    if file_bytes < 8:
        raise ValueError(f"its {file_bytes} bytes are too few for a header")
    length = int.from_bytes(file.read(8), "little")
    if length > min(_LONGEST_HEADER, file_bytes - 8):
        raise ValueError(
            f"its header claims {length} bytes, but the file has {file_bytes} "
            f"and the format allows {_LONGEST_HEADER}"
        )
    try:
        header = json.loads(file.read(length).decode())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its header is not JSON: {error}") from None
    if not isinstance(header, dict):
        raise ValueError("its header is not a JSON object")

    header.pop("__metadata__", None)
    end = 8 + length
    entries = sorted(_entry(name, fields, end) for name, fields in header.items())
    for entry in entries:
        if entry.offset + entry.size > file_bytes:
            raise ValueError(f"{entry.name!r:.200} lies outside the file of {file_bytes} bytes")
        if entry.offset != end:
            raise ValueError(f"{entry.name!r:.200} overlaps another tensor, or follows a gap")
        end += entry.size
    if end != file_bytes:
        raise ValueError(f"its last {file_bytes - end} bytes belong to no tensor")
    return entries


def _are_sizes(values: Any) -> bool:
    return isinstance(values, list) and all(
        type(each) is int and 0 <= each < 1 << 63 for each in values
    )


def _entry(name: str, fields: Any, data_offset: int) -> Entry:
    shown = f"{name!r:.200}"
    if not isinstance(fields, dict):
        raise ValueError(f"{shown} is not a JSON object")
    dtype, shape, offsets = (fields.get(key, "") for key in ("dtype", "shape", "data_offsets"))
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise ValueError(f"{shown} has the unknown dtype {dtype!r:.40}")
    if not _are_sizes(shape) or not _are_sizes(offsets) or len(offsets) != 2:
        raise ValueError(f"{shown} has no valid shape and data_offsets")
    size = offsets[1] - offsets[0]
    bits = DTYPES[dtype][0]
    for extent in shape:
        # The cap keeps a long list of huge numbers from taking for ever.
        bits = min(bits * extent, 1 << 70)
    if bits != 8 * size:
        raise ValueError(f"{shown} has {size} bytes, which is not what its shape and dtype need")
    return Entry(data_offset + offsets[0], size, name, dtype, shape)
