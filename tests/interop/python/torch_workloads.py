"""The workloads of torch_speed.py. Each prepares itself, and returns a round to be timed."""

import os
import random
import tempfile

import cupy
import safetensors.torch
import torch
import torchvision
import transformers

import gpumem

GIB = 1 << 30


def llama(hidden, layers):
    config = transformers.LlamaConfig(
        hidden_size=hidden,
        intermediate_size=hidden * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=hidden // 128,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(config).bfloat16()


def repeated(count, step):
    def run():
        for _ in range(count):
            step()

    return run


def resnet(_is_gpumem):
    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    images = torch.utils.data.TensorDataset(torch.zeros(512, 3, 224, 224, dtype=torch.uint8))
    loader = torch.utils.data.DataLoader(
        images, 128, num_workers=2, pin_memory=True, persistent_workers=True
    )

    def run():
        for (batch,) in loader:
            optimizer.zero_grad()
            with torch.autocast("cuda"):
                model(batch.cuda(non_blocking=True).float()).mean().backward()
            optimizer.step()

    return run


def generate(_is_gpumem):
    model, prompt = llama(1024, 8), torch.ones(4, 64, dtype=torch.long, device="cuda")
    return lambda: model.generate(prompt, min_new_tokens=16, max_new_tokens=16, pad_token_id=0)


def trainer(_is_gpumem):
    tokens = torch.ones(512, dtype=torch.long)
    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(),
        max_steps=8,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        skip_memory_metrics=False,
    )
    samples = [{"input_ids": tokens, "labels": tokens}] * 64
    return transformers.Trainer(llama(1024, 4), arguments, train_dataset=samples).train


def perceptron(width=2048):
    layers = [torch.nn.Sequential(torch.nn.Linear(width, width), torch.nn.GELU()) for _ in range(4)]
    return torch.nn.Sequential(*layers).cuda()


def compiled(mode):
    model, batch = perceptron(), torch.randn(1024, 2048, device="cuda")
    forward = torch.compile(model, mode=mode)

    def step():
        model.zero_grad()
        forward(batch).sum().backward()

    return repeated(40, step)


def varying_lengths(headroom):
    model = llama(2048, 8)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    lengths = random.Random(0)

    def step(length):
        tokens = torch.ones(4, length, dtype=torch.long, device="cuda")
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()

    if headroom:
        step(2048)
        step(2048)
        allowed = torch.cuda.max_memory_allocated() * (1 + headroom)
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    return repeated(8, lambda: step(lengths.randint(128, 2048)))


def captured(steps):
    """Replays a graph of each step. All share one pool."""
    stream, graphs = torch.cuda.Stream(), []
    for step in steps:
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, graphs[0].pool() if graphs else None, stream):
            step()
        graphs.append(graph)
    return lambda keep_alive=steps: [graph.replay() for graph in graphs]


def training_graph(_is_gpumem):
    model, batch = perceptron(), torch.randn(16384, 2048, device="cuda")
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)

    def step():
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    return captured([step])


def inference_graphs(_is_gpumem):
    model, batch = perceptron().requires_grad_(False), torch.randn(16384, 2048, device="cuda")
    return captured([lambda rows=rows: model(batch[:rows]) for rows in range(16384, 0, -2048)])


def small_arrays(is_gpumem):
    if is_gpumem:
        gpumem.use_for_cupy()
    x = cupy.ones(1000)
    return repeated(3000, lambda: x * x + x)


def safetensors_file(is_gpumem):
    with tempfile.NamedTemporaryFile(delete=False) as file:
        safetensors.torch.save_file({str(i): torch.ones(GIB // 256) for i in range(128)}, file.name)
    kept = os.open(file.name, os.O_RDONLY)
    os.remove(file.name)
    load = gpumem.load_safetensors if is_gpumem else safetensors.torch.load_file
    return lambda: load(f"/proc/self/fd/{kept}", "cuda")


def sleep_and_wake(is_gpumem):
    def weights():
        return torch.nn.ParameterList(torch.ones(GIB // 64, device="cuda") for _ in range(128))

    if not is_gpumem:
        model = weights()
        return lambda: model.cpu().cuda()
    with gpumem.Region() as region:
        model = weights()
    return lambda keep_alive=model: (region.sleep(), region.wake())


# Each with its rounds, and what gpumem is to reach.
WORKLOADS = {
    "resnet": (resnet, 5, "speed 0.98"),
    "generate": (generate, 7, "speed 0.98"),
    "trainer": (trainer, 3, "speed 0.98"),
    "compile": (lambda _: compiled("default"), 7, "speed 0.98"),
    "compile-graphs": (lambda _: compiled("reduce-overhead"), 7, "speed 0.98"),
    "lengths": (lambda _: varying_lengths(None), 5, "reserved over live 1.25"),
    "lengths-25%": (lambda _: varying_lengths(0.25), 5, "speed 0.97"),
    "lengths-8%": (lambda _: varying_lengths(0.08), 5, "speed 0.97"),
    "training-graph": (training_graph, 1, "memory 1.15"),
    "inference-graphs": (inference_graphs, 1, "memory 1.15"),
    "cupy": (small_arrays, 9, "speed 0.95"),
    "safetensors": (safetensors_file, 2, "speed 6"),
    "sleep": (sleep_and_wake, 1, "speed 4"),
}
