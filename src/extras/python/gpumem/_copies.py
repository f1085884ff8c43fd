"""Copies between arrays on the host and arrays on the device."""

import contextlib
import math
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from ._library import check, library


class _Array(NamedTuple):
    address: int
    is_read_only: bool
    shape: tuple[int, ...]
    element: str  # NumPy and PyTorch name the types that they share alike
    item_bytes: int
    strides: tuple[int, ...] | None  # in bytes; None for C's order


def upload(dst: Any, src: Any, stream: int | None = None) -> None:
    """Copies `src` into `dst` on the device, and returns when that is complete.

    `src` is a NumPy array or a CPU tensor. `dst` is a PyTorch tensor or has a
    __cuda_array_interface__. They have one shape and type, and lie in memory in one order and
    without gaps. The copy runs after the earlier work on `stream`, a cudaStream_t as an integer;
    by default that is the current stream of the framework that `dst` is from.
    """
    with _on_device(dst, stream) as (array, chosen):
        check(library().gpumem_h2d(*_extent(array, _on_host(src)), chosen))


def download(dst: Any, src: Any, stream: int | None = None) -> None:
    """Copies `src` on the device into `dst` on the host, by the same rules as upload."""
    with _on_device(src, stream) as (array, chosen):
        check(library().gpumem_d2h(*_extent(_on_host(dst), array), chosen))


def _is_a(array: Any, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def _of_tensor(tensor: Any) -> _Array:
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("gpumem: call resolve_conj() and resolve_neg() on this tensor first")
    if tensor.is_quantized or tensor.is_nested or str(tensor.layout) != "torch.strided":
        raise ValueError("gpumem: a sparse, nested or quantized tensor cannot be copied as bytes")
    item_bytes = tensor.element_size()
    strides = tuple(stride * item_bytes for stride in tensor.stride())
    element = str(tensor.dtype).removeprefix("torch.")
    return _Array(tensor.data_ptr(), False, tuple(tensor.shape), element, item_bytes, strides)


def _of_interface(interface: Mapping[str, Any], dtype: Any = None) -> _Array:
    if dtype is None:
        # Records of one size all have the same typestr.
        fields = interface.get("descr") or ()
        is_record = any(field[0] for field in fields)
        parse = import_module("numpy.lib.format").descr_to_dtype
        dtype = parse(list(fields) if is_record else interface["typestr"])
    if dtype.hasobject:
        raise ValueError("gpumem: Python objects cannot be copied as bytes")
    address, is_read_only = interface["data"]
    element = str(dtype.descr if dtype.names else dtype)
    return _Array(
        address,
        is_read_only,
        tuple(interface["shape"]),
        element,
        dtype.itemsize,
        interface.get("strides"),
    )


def _on_host(array: Any) -> _Array:
    if _is_a(array, "torch", "Tensor") and array.is_cpu:
        return _of_tensor(array)
    # Scalars and images have the interface too, but describe a temporary copy with it.
    if _is_a(array, "numpy", "ndarray"):
        return _of_interface(array.__array_interface__, array.dtype)
    raise TypeError(f"gpumem: this {type(array).__name__} is not a NumPy array or a CPU tensor")


@contextlib.contextmanager
def _on_device(array: Any, stream: int | None) -> Iterator[tuple[_Array, int | None]]:
    """The array and the stream, with its device current: default streams need that."""
    if _is_a(array, "torch", "Tensor") and array.is_cuda:
        cuda = sys.modules["torch"].cuda
        with cuda.device(array.device):
            yield _of_tensor(array), cuda.current_stream().cuda_stream if stream is None else stream
        return
    is_cupys = _is_a(array, "cupy", "ndarray")
    with array.device if is_cupys else contextlib.nullcontext():
        interface = getattr(array, "__cuda_array_interface__", None)
        if interface is None:
            raise TypeError(f"gpumem: this {type(array).__name__} is not on a GPU")
        described = _of_interface(interface, array.dtype if is_cupys else None)
        yield described, interface.get("stream") if stream is None else stream


def _extent(dst: _Array, src: _Array) -> tuple[int, int, int]:
    """The two addresses and the size in bytes."""
    dst_form, src_form = ((side.shape, side.element) for side in (dst, src))
    if dst_form != src_form:
        raise ValueError(f"gpumem: the source is {src_form} and the destination {dst_form}")
    if dst.is_read_only:
        raise ValueError("gpumem: the destination is read-only")
    size = math.prod(src.shape) * src.item_bytes
    if size and (_order(src) is None or _order(src) != _order(dst)):
        raise ValueError("gpumem: both arrays must be contiguous, and in the same order")
    return dst.address, src.address, size


def _order(array: _Array) -> list[int] | None:
    """The axes that are longer than one, innermost first. None if there are gaps or repeats."""
    axes = [axis for axis, extent in enumerate(array.shape) if extent > 1][::-1]
    if not array.strides:
        return axes
    axes.sort(key=array.strides.__getitem__)
    step = array.item_bytes
    for axis in axes:
        if array.strides[axis] != step:
            return None
        step *= array.shape[axis]
    return axes
