"""Usage: training.py pytorch|gpumem|pool

Trains a small transformer in three ways on that allocator, and prints losses and figures as JSON.
"""

import contextlib
import gc
import json
import os
import statistics
import subprocess
import sys
import time

import torch
import torch.utils.deterministic

import gpumem

WAYS = ("plain", "side stream", "graph")
WARM_UP, STEPS = 3, 40
BATCH = (32, 128, 256)


def trained_by(allocator):
    """This script's result, from a process of its own."""
    return json.loads(subprocess.check_output([sys.executable, __file__, allocator]))


def make_step():
    torch.manual_seed(0)
    layers = [torch.nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True) for _ in range(4)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, capturable=True)

    def step(batch):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), batch.roll(1, 2))
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def plain(step, _pool):
    return lambda: step(torch.randn(BATCH, device="cuda"))


def side_stream(step, _pool):
    """Makes each batch on another stream, as a data loader does."""
    loader = torch.cuda.Stream()

    def run():
        with torch.cuda.stream(loader):
            batch = torch.randn(BATCH, device="cuda")
        torch.cuda.current_stream().wait_stream(loader)
        batch.record_stream(torch.cuda.current_stream())
        return step(batch)

    return run


def graph(step, pool):
    batch = torch.randn(BATCH, device="cuda")
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(batch)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, pool and pool.id, stream):
        loss = step(batch)

    def run(keep_alive=step):
        batch.normal_()
        captured.replay()
        return loss.clone()

    return run


def start_afresh():
    torch._C._cuda_clearCublasWorkspaces()
    gc.collect()
    torch.cuda.empty_cache()
    gpumem.trim()
    gpumem.reset_peaks()
    torch.cuda.reset_peak_memory_stats()


def train(way, pool):
    run = way(make_step(), pool)
    losses, seconds = [run() for _ in range(WARM_UP)], []
    # Several steps between waits, so that the host runs ahead as it does in earnest.
    for _ in range(STEPS // 5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        losses += [run() for _ in range(5)]
        torch.cuda.synchronize()
        seconds.append((time.perf_counter() - start) / 5)
    ours = gpumem.stats().peak_reserved_bytes
    # Under use_for_torch a graph and the warm-up before it have their peaks at different times.
    peak = torch.cuda.memory_reserved() if way is graph else torch.cuda.max_memory_reserved()
    return {
        "step_ms": round(statistics.median(seconds) * 1000, 2),
        "peak_reserved_mib": peak >> 20,
        "from_gpumem_mib": ours >> 20,
        "losses": [loss.item() for loss in losses],
    }


def main(allocator):
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    if allocator == "gpumem":
        gpumem.use_for_torch()
    # A pool serves only the thread that entered it.
    torch.autograd.set_multithreading_enabled(False)
    torch.cuda.init()
    results = {}
    for name, way in zip(WAYS, (plain, side_stream, graph), strict=True):
        start_afresh()
        pool = gpumem.torch_mem_pool() if allocator == "pool" else None
        # A capture is given its pool as an argument.
        is_entered = pool and way is not graph
        with torch.cuda.use_mem_pool(pool) if is_entered else contextlib.nullcontext():
            results[name] = train(way, pool)
        del pool
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
