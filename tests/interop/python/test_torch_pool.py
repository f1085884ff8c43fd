"""PyTorch's own allocator, with a MemPool on gpumem."""

import pytest
import torch

import gpumem


def test_only_the_pools_tensors_come_from_gpumem_and_go_back_with_it():
    pool = gpumem.torch_mem_pool()
    outside = torch.ones(1 << 24, device="cuda")
    assert gpumem.stats().live_bytes == 0
    with torch.cuda.use_mem_pool(pool):
        inside = outside + 1
    assert gpumem.stats().live_bytes == inside.nbytes
    assert inside[-1] == 2
    del inside, pool
    torch.cuda.empty_cache()
    assert gpumem.stats().live_bytes == 0


def test_out_of_memory_is_pytorchs_own_error():
    pool = gpumem.torch_mem_pool()
    with torch.cuda.use_mem_pool(pool), pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 48, device="cuda")


def test_its_tensors_are_not_sent_to_other_processes():
    pool = gpumem.torch_mem_pool()
    with torch.cuda.use_mem_pool(pool):
        inside = torch.ones(8, device="cuda")
    with pytest.raises(RuntimeError, match="another process"):
        torch.multiprocessing.reductions.reduce_tensor(inside)
    assert torch.multiprocessing.reductions.reduce_tensor(inside.clone())


def test_it_is_too_late_for_the_global_allocator():
    torch.ones(1, device="cuda")
    with pytest.raises(RuntimeError, match="already initialized"):
        gpumem.use_for_torch()
