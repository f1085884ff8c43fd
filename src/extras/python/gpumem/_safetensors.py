"""Loads a safetensors file straight onto the device."""

import ctypes
import os
import struct
from importlib import import_module
from typing import Any

from ._library import check, library
from ._safetensors_header import DTYPES, Entry, read_header

_FILE_RANGE = struct.Struct("PQN")


def load_safetensors(path: "str | os.PathLike[str]", device: Any = "cuda") -> dict[str, Any]:
    """The file's tensors by name, as from safetensors.torch.load_file. Complete on return.

    They come from whichever allocator PyTorch has. A damaged file raises ValueError.
    """
    with open(path, "rb") as file:
        try:
            entries = read_header(file)
            forms = [_form(entry) for entry in entries]
        except ValueError as error:
            raise ValueError(f"gpumem: cannot load {os.fsdecode(path)}: {error}") from None
        torch = import_module("torch")
        tensors = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in forms]
        if torch.device(device).type == "cuda":
            ranges = b"".join(
                _FILE_RANGE.pack(tensor.data_ptr(), entry.offset, entry.size)
                for tensor, entry in zip(tensors, entries, strict=True)
            )
            with torch.cuda.device(device):
                stream = torch.cuda.current_stream().cuda_stream
                check(
                    library().gpumem_read_file_ranges(ranges, len(entries), file.fileno(), stream)
                )
        elif torch.device(device).type == "cpu":
            for tensor, entry in zip(tensors, entries, strict=True):
                memory = (ctypes.c_char * entry.size).from_address(tensor.data_ptr())
                if file.readinto(memory) != entry.size:
                    raise ValueError(f"gpumem: {os.fsdecode(path)} shrank while it was read")
        else:
            raise ValueError(f"gpumem: {device} is neither a CUDA device nor the CPU")
    return {entry.name: tensor for tensor, entry in zip(tensors, entries, strict=True)}


def _form(entry: Entry) -> tuple[list[int], Any]:
    dtype = getattr(import_module("torch"), DTYPES[entry.dtype][1] or "", None)
    if dtype is None:
        raise ValueError(f"this PyTorch has no type for the {entry.dtype} of {entry.name!r:.200}")
    if entry.dtype != "F4":
        return entry.shape, dtype
    # PyTorch's element is a pair of these.
    if entry.shape[-1] % 2:
        raise ValueError(f"PyTorch cannot hold the odd rows of F4 in {entry.name!r:.200}")
    return [*entry.shape[:-1], entry.shape[-1] // 2], dtype
