"""Limits, labels, settings and regions, on the host back end."""

import ctypes
import gc

import numpy
import pytest

import gpumem
from device_array import DeviceArray
from gpumem._adaptors import in_use, shim

MIB = 1 << 20


def test_a_limit_a_trim_and_the_peaks():
    gpumem.set_limit(0, 8 * MIB)
    DeviceArray(6 * MIB, "u1")
    with pytest.raises(gpumem.Error, match=r"limit 8\.0 MiB"):
        DeviceArray(9 * MIB, "u1")
    gpumem.set_limit(0, None)
    DeviceArray(9 * MIB, "u1")
    gpumem.trim()
    assert gpumem.stats().reserved_bytes == 0 < gpumem.stats().peak_reserved_bytes
    gpumem.reset_peaks()
    assert gpumem.stats().peak_reserved_bytes == 0
    for wrong in -1, 0, 1 << 64:
        with pytest.raises(ValueError):
            gpumem.set_limit(0, wrong)
    with pytest.raises(TypeError):
        gpumem.set_limit(0, 0.5)


def test_labels_nest_and_end_with_an_exception():
    with pytest.raises(KeyError), gpumem.label("größe"):
        with gpumem.label("inner"):
            DeviceArray(10, "u1")
        kept = DeviceArray(300, "u1")
        raise KeyError
    DeviceArray(5, "u1")
    assert gpumem.label_stats() == {"größe": (300, 300, 1, 1), "inner": (0, 10, 0, 1)}
    del kept
    with pytest.raises(ValueError, match="null"), gpumem.label("a\0b"):
        pass


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [("cache_limit", " 2 gb", "2GiB"), ("Cache_Limit", MIB, "1MiB"), ("graph_reuse", False, "off")],
)
def test_settings(name, value, shown):
    gpumem.set_setting(name, value)
    assert gpumem.get_setting(name) == shown
    gpumem.set_setting(name, None)
    assert gpumem.get_setting(name) != shown
    with pytest.raises(gpumem.Error):
        gpumem.set_setting(name, "plenty")


def as_pytorch_allocates(count):
    array = DeviceArray(0, "u1")
    malloc = shim().gpumem_torch_malloc
    malloc.restype = ctypes.c_void_p
    array.block = ctypes.c_void_p(malloc(ctypes.c_size_t(count), 0, None))
    array.__cuda_array_interface__.update(shape=(count,), data=(array.block.value, False))
    return array


@pytest.fixture
def framework():
    in_use.add("test")
    yield
    in_use.clear()


@pytest.mark.usefixtures("framework")
def test_a_region_sleeps_wakes_and_lasts_as_long_as_its_arrays():
    sent, received = numpy.arange(3 * MIB).astype("u1"), numpy.zeros(3 * MIB, "u1")
    with gpumem.Region() as region:
        with gpumem.Region(discard=True) as scratch:
            temporary = as_pytorch_allocates(MIB)
        array = as_pytorch_allocates(sent.size)
    outside = as_pytorch_allocates(1)
    assert region.info().live_bytes == sent.size
    gpumem.upload(array, sent)
    for each in region, scratch, region:
        each.sleep()
        assert each.info().device_bytes == 0
    with pytest.raises(gpumem.Error):
        region.__enter__()
    with pytest.raises(gpumem.Error):
        gpumem.download(received, array)
    assert (region.wake(), scratch.wake()) == (True, False)

    del region, scratch, each, temporary, outside
    gc.collect()
    gpumem.download(received, array)
    assert numpy.array_equal(received, sent)
    del array
    gpumem.trim()
    assert gpumem.stats().reserved_bytes == 0


def test_a_region_that_nothing_would_go_in_is_refused():
    with pytest.raises(gpumem.Error, match="use_for_torch"), gpumem.Region():
        pass
