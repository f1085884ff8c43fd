"""What PyTorch asks of an allocator beyond memory: figures, limits, workspaces and checkpoints."""

import subprocess
import sys

import pytest
import torch
import transformers

import gpumem

gpumem.use_for_torch()

MIB = 1 << 20


def bytes_on_gpu(count):
    return torch.empty(count, dtype=torch.uint8, device="cuda")


@pytest.mark.parametrize("module", [torch.cuda, torch.accelerator])
def test_the_figures_follow_tensors_in_both_allocators(module):
    bytes_on_gpu(1)
    module.reset_peak_memory_stats()
    before, pool = module.memory_allocated(), torch.cuda.MemPool()
    bytes_on_gpu(100 * MIB)
    ordinary = bytes_on_gpu(60 * MIB + 1)
    with torch.cuda.use_mem_pool(pool):
        pooled = bytes_on_gpu(64 * MIB)
    assert module.memory_allocated() - before == 124 * MIB + 512
    assert module.memory_reserved() == gpumem.stats().reserved_bytes + 64 * MIB
    addresses = {segment["address"] for segment in torch.cuda.memory_snapshot()}
    assert {ordinary.data_ptr(), pooled.data_ptr()} <= addresses
    del ordinary, pooled, pool
    assert module.max_memory_allocated() - before == 124 * MIB + 512
    module.empty_cache()
    assert module.memory_reserved() < 60 * MIB
    assert "Allocated memory" in torch.cuda.memory_summary()


def test_the_profiler_sees_allocations():
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        bytes_on_gpu(3 * MIB)
    assert max(event.device_memory_usage for event in profile.events()) == 3 * MIB


def test_a_fraction_caps_both_allocators_together():
    torch.cuda.empty_cache()
    total, pool = torch.cuda.mem_get_info()[1], torch.cuda.MemPool()
    torch.cuda.set_per_process_memory_fraction(1024 * MIB / total)
    try:
        with torch.cuda.use_mem_pool(pool):
            pooled = bytes_on_gpu(600 * MIB)
        with pytest.raises(torch.OutOfMemoryError):
            bytes_on_gpu(600 * MIB)
        ordinary = bytes_on_gpu(300 * MIB)
        with torch.cuda.use_mem_pool(pool), pytest.raises(torch.OutOfMemoryError):
            bytes_on_gpu(300 * MIB)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert bytes_on_gpu(2048 * MIB).numel() > pooled.numel() + ordinary.numel()


@pytest.mark.parametrize("tunes", [False, True])
def test_a_convolution_finds_a_workspace_that_fits(tunes):
    layer = torch.nn.Conv2d(64, 64, 3, padding=1, bias=False, device="cuda").requires_grad_(False)
    images = torch.ones(64 - tunes, 64, 256, 256, device="cuda")
    torch.cuda.empty_cache()
    gpumem.set_limit(0, gpumem.stats().reserved_bytes + 1434 * MIB)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=tunes):
            middle = layer(images)[0, :, 9, 9]
    finally:
        gpumem.set_limit(0, None)
    torch.testing.assert_close(middle, layer.weight.sum((1, 2, 3)), atol=0.01, rtol=0.01)


def test_compiled_graphs_branch_and_restore_their_pool():
    @torch.compile(mode="reduce-overhead")
    def branching(x):
        y = x * x + 1
        return (y.cos() if y.sum() > 2000 else y.sin()) * y

    for value in [0.5, 0.5, 0.5, 2.0, 2.0, 2.0, 0.5, 2.0]:
        x = torch.full((1000,), value, device="cuda")
        y = x * x + 1
        torch.testing.assert_close(branching(x), (y.cos() if value > 1 else y.sin()) * y)


def test_a_pretrained_model_loads_onto_the_device(tmp_path):
    config = transformers.LlamaConfig(
        hidden_size=64, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2
    )
    saved = transformers.LlamaForCausalLM(config)
    saved.save_pretrained(tmp_path)
    loaded = transformers.LlamaForCausalLM.from_pretrained(tmp_path, device_map="cuda")
    assert gpumem.stats().live_bytes >= loaded.lm_head.weight.nbytes
    assert torch.equal(loaded.lm_head.weight.cpu(), saved.lm_head.weight)


def test_what_cannot_work_raises():
    with pytest.raises(RuntimeError, match="another process"):
        bytes_on_gpu(1).untyped_storage()._share_cuda_()
    with pytest.raises(RuntimeError, match="GPUMEM_TRACE"):
        torch.cuda.memory._record_memory_history()


def run_python(code):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result


def test_switching_leaves_cuda_unstarted():
    run_python("""
import os, torch, gpumem
gpumem.use_for_torch()
if os.fork() == 0:
    os._exit(int(torch.ones(3, device="cuda").sum()))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
os.environ["CUDA_VISIBLE_DEVICES"] = ""
assert not torch.cuda.is_available()
""")


def test_without_a_compiler_the_hooks_serve_and_warn_once(tmp_path):
    result = run_python(f"""
import os, pytest, torch, gpumem
os.environ.update(CXX="false", TORCH_EXTENSIONS_DIR={str(tmp_path)!r})
gpumem.use_for_torch()
gpumem.use_for_torch()
tensor = torch.ones(1 << 20, device="cuda")
assert gpumem.stats().live_bytes == tensor.nbytes
for refused in (torch.cuda.memory_allocated, torch.accelerator.memory_allocated,
                torch.accelerator.empty_cache,
                lambda: torch.cuda.set_per_process_memory_fraction(0.5)):
    pytest.raises(RuntimeError, refused)
""")
    assert result.stderr.count("plain hooks, without") == 1
