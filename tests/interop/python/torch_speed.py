"""Usage: torch_speed.py [PATTERN]

Runs the workloads whose names match on PyTorch's allocator, its expandable segments and gpumem.
Each allocator has a process, and they take turns. A time is the median of the rounds after a
warm-up, and "speed" is gpumem's over the better of the other two. The models have random weights.
"""

import gc
import multiprocessing
import os
import re
import statistics
import sys
import time

ALLOCATORS = ("default", "expandable", "gpumem")
# Where PyTorch's setting makes no difference, or a round takes seconds.
WITHOUT_EXPANDABLE = ("cupy", "safetensors", "sleep")


def serve(allocator, pipe):
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if allocator == "expandable":
        os.environ["PYTORCH_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    import gpumem

    if allocator == "gpumem":
        gpumem.use_for_torch()
    multiprocessing.set_start_method("fork", force=True)
    from torch_workloads import WORKLOADS

    pipe.send({name: rest for name, (_, *rest) in WORKLOADS.items()})
    run = None
    while request := pipe.recv():
        try:
            if request in WORKLOADS:
                run = None
                torch.compiler.reset()
                torch._C._cuda_clearCublasWorkspaces()
                gc.collect()
                torch.cuda.set_per_process_memory_fraction(1.0)
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
                run = WORKLOADS[request][0](allocator == "gpumem")
            start = time.perf_counter()
            run()
            torch.cuda.synchronize()
            seconds = time.perf_counter() - start
            spread = torch.cuda.max_memory_reserved() / max(torch.cuda.max_memory_allocated(), 1)
            pipe.send((seconds, spread, torch.cuda.memory_reserved() >> 20))
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {str(error)[:300]}")


def measure(name, rounds, pipes):
    """For each allocator, its figures or its first error."""
    for pipe in pipes.values():
        pipe.send(name)
    answers = {allocator: [pipe.recv()] for allocator, pipe in pipes.items()}
    for _ in range(rounds):
        for allocator, pipe in pipes.items():
            pipe.send("again")
            answers[allocator].append(pipe.recv())
    return {
        allocator: next((each for each in given if isinstance(each, str)), None)
        or (statistics.median(each[0] for each in given[1:]), *given[-1][1:])
        for allocator, given in answers.items()
    }


def verdict(target, results):
    kind, bound = target.rsplit(" ", 1)
    ours = results["gpumem"]
    others = [
        each for name, each in results.items() if name != "gpumem" and not isinstance(each, str)
    ]
    if isinstance(ours, str) or not others:
        return "no comparison"
    if kind == "speed":
        figure = min(each[0] for each in others) / ours[0]
    else:
        figure = ours[2] / min(each[2] for each in others) if kind == "memory" else ours[1]
    is_met = figure >= float(bound) if kind == "speed" else figure <= float(bound)
    return f"{kind} {figure:.2f}, target {bound}: {'met' if is_met else 'missed'}"


def main(pattern=""):
    context, pipes = multiprocessing.get_context("spawn"), {}
    for allocator in ALLOCATORS:
        pipes[allocator], theirs = context.Pipe()
        context.Process(target=serve, args=(allocator, theirs)).start()
        theirs.close()
    workloads = [pipe.recv() for pipe in pipes.values()].pop()
    for name, (rounds, target) in workloads.items():
        if not re.search(pattern, name):
            continue
        left_out = "expandable" if name in WITHOUT_EXPANDABLE else None
        results = measure(name, rounds, {key: pipes[key] for key in pipes if key != left_out})
        print(f"{name}: {verdict(target, results)}")
        for allocator, result in results.items():
            form = "{:.4f} s, peak reserved over live {:.2f}, {} MiB reserved"
            print(
                f"  {allocator}: {result if isinstance(result, str) else form.format(*result)}",
                flush=True,
            )
    for pipe in pipes.values():
        pipe.send(None)


if __name__ == "__main__":
    main(*sys.argv[1:])
