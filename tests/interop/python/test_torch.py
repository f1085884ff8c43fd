"""PyTorch with gpumem as its global allocator."""

import cupy
import numpy
import pytest
import torch

import gpumem

gpumem.use_for_torch()

COUNT = 1 << 24
SLOW_CYCLES = 400_000_000


def test_tensors_come_from_gpumem_and_empty_cache_returns_them():
    gpumem.use_for_torch()
    before = gpumem.stats().live_bytes
    tensor = torch.ones(COUNT, device="cuda")
    assert gpumem.stats().live_bytes == before + tensor.nbytes
    del tensor
    assert gpumem.stats().cached_bytes >= 4 * COUNT
    torch.cuda.empty_cache()
    assert gpumem.stats().cached_bytes < 4 * COUNT


def test_empty_tensors():
    first, second = torch.empty(0, device="cuda"), torch.empty(0, 3, device="cuda")
    first.record_stream(torch.cuda.Stream())
    assert first.sum() + second.sum() + first.unique().numel() == 0


def test_out_of_memory_raises_and_pytorch_goes_on():
    with pytest.raises(torch.OutOfMemoryError, match=r"CUDA out of memory.*never fit"):
        torch.empty(1 << 48, device="cuda")
    assert torch.ones(3, device="cuda").sum() == 3


@pytest.mark.parametrize("is_recorded", [False, True])
def test_record_stream_protects_later_work_on_that_stream(is_recorded):
    side = torch.cuda.Stream()
    torch.cuda._sleep(1)
    copy = torch.full((COUNT,), 0.0, device="cuda")
    torch.cuda.empty_cache()
    tensor = torch.full((COUNT,), 1.0, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    if is_recorded:
        tensor.record_stream(side)
    with torch.cuda.stream(side):
        torch.cuda._sleep(SLOW_CYCLES)
        copy.copy_(tensor)
    del tensor
    torch.full((COUNT,), 2.0, device="cuda")
    torch.cuda.synchronize()
    assert copy[-1] == (1 if is_recorded else 2)


def test_record_stream_protects_a_tensor_in_a_pool():
    side, pool = torch.cuda.Stream(), torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        tensor = torch.ones(COUNT, device="cuda")
        address = tensor.data_ptr()
        with torch.cuda.stream(side):
            torch.cuda._sleep(SLOW_CYCLES)
        tensor.record_stream(side)
        del tensor
        assert torch.empty(COUNT, device="cuda").data_ptr() != address
    torch.cuda.synchronize()


def test_graphs_share_a_pool_and_it_goes_with_them():
    source = torch.ones(COUNT, device="cuda")
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    graphs, sums = [torch.cuda.CUDAGraph() for _ in range(4)], []
    for factor, graph in enumerate(graphs):
        with torch.cuda.graph(graph, pool=graphs[0].pool() if factor else None):
            sums.append(((source + 1) * factor).max())
    assert 0 < torch.cuda.memory_reserved() - before < 3 * source.nbytes
    bystanders = [torch.zeros(COUNT, device="cuda") for _ in range(3)]
    for factor, graph in enumerate(graphs):
        graph.replay()
        assert sums[factor] == 2 * factor
    assert not any(tensor.any() for tensor in bystanders)
    del graph, graphs, sums, bystanders
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() - before < source.nbytes


def test_a_convolution_matches_the_hosts():
    layer, images = torch.nn.Conv2d(3, 8, 3).double(), torch.randn(2, 3, 16, 16).double()
    expected = layer(images)
    torch.testing.assert_close(layer.cuda()(images.cuda()).cpu(), expected)


def test_cupy_reuses_what_pytorch_has_freed():
    gpumem.use_for_cupy()
    torch.cuda.empty_cache()
    address = torch.empty(COUNT, device="cuda").data_ptr()
    assert cupy.empty(COUNT, "f4").data.ptr == address


def test_copies_follow_the_current_stream():
    sent, received = numpy.ones(COUNT, "f4"), numpy.zeros(COUNT, "f4")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(COUNT, device="cuda").add_(1)
        gpumem.upload(tensor, sent)
        torch.cuda._sleep(SLOW_CYCLES)
        gpumem.download(received, tensor.add_(1).requires_grad_())
    assert (received == 2).all()
    with pytest.raises(TypeError, match="not on a GPU"):
        gpumem.upload(torch.zeros(COUNT), sent)
    with pytest.raises(ValueError, match="resolve_conj"):
        gpumem.upload(torch.empty(1, dtype=torch.complex64, device="cuda").conj(), sent)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.bool, torch.cfloat])
@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
def test_copies_take_cpu_tensors(dtype, order):
    sent = torch.randn(2, 3, 5, 7).relu().to(dtype, memory_format=order)
    tensor, received = torch.empty_like(sent, device="cuda"), torch.empty_like(sent)
    gpumem.upload(tensor, sent)
    gpumem.download(received, tensor)
    assert tensor.cpu().tolist() == received.tolist() == sent.tolist()


def test_copies_mix_numpy_and_tensors_of_one_order():
    sent = numpy.arange(6, dtype="i2").reshape(2, 3).T
    tensor = torch.empty(2, 3, dtype=torch.int16, device="cuda").T
    gpumem.upload(tensor, sent)
    assert tensor.tolist() == sent.tolist()
    with pytest.raises(ValueError, match="same order"):
        gpumem.upload(tensor.contiguous(), sent)


def test_a_model_sleeps_and_its_graph_still_replays():
    gpumem.use_for_cupy()
    with gpumem.Region(label="weights") as weights:
        model = torch.nn.Linear(4096, 4096, device="cuda").requires_grad_(False)
        array = cupy.arange(COUNT)
    batch, graph = torch.randn(8, 4096, device="cuda"), torch.cuda.CUDAGraph()
    expected = model(batch)
    with torch.cuda.graph(graph):
        result = model(batch)
    assert gpumem.label_stats()["weights"].live_bytes >= model.weight.nbytes + array.nbytes
    weights.sleep()
    assert weights.info().device_bytes == 0
    assert weights.info().evicted_bytes >= model.weight.nbytes
    torch.full((4 * COUNT,), 7.0, device="cuda")
    assert weights.wake()
    graph.replay()
    torch.testing.assert_close(result, expected)
    del weights
    assert array[-1] == COUNT - 1
